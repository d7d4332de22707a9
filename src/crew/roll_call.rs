//! Finding out which workers have arrived, which are gone, and what follows from that.

use std::time::{Duration, Instant};

use super::desk::Role;
use super::{CANCELLED, Crew, RELEASE, slurm};
use crate::error::{Error, Kind, Result};
use crate::report::words;
use crate::signals;

/// Results come through the desks, so Slurm is asked only to learn of a job's sudden end.
const ASK_SLURM_EVERY: Duration = Duration::from_secs(5);
/// Jobs run on while slurmctld is down, and so does the run.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(3600);

impl Crew<'_> {
    /// Returns whether a worker has come or gone.
    pub fn call_the_roll(&mut self) -> Result<bool> {
        signals::check()?;
        if self.folder.join(CANCELLED).exists() {
            self.was_cancelled = true;
            return Err(Error {
                message: "cancelled by `perfbisect cancel`".to_owned(),
                ..Error::interrupted()
            });
        }
        let living = |crew: &Self| crew.workers.iter().filter(|it| it.end.is_none()).count();
        let before = living(self);
        self.ask_slurm()?;
        let mut has_changed = false;
        for at in 0..self.workers.len() {
            let worker = &mut self.workers[at];
            if worker.end.is_none() && worker.is_local() {
                worker.look_for_its_process();
            } else if worker.end.is_none() && worker.desk.was_left() {
                worker.end = Some("left".to_owned());
            }
            // An errand holds secrets, and must not outlast a worker that never read it.
            while worker.end.is_some() && worker.desk.take_errand().is_some() {}
            if worker.hello.is_none() {
                worker.hello = worker.desk.hello();
                has_changed |= worker.hello.is_some();
                self.welcome(at)?;
            }
        }
        has_changed |= living(self) != before;
        self.relieve_the_expiring();
        Ok(self.strike_off_the_ended()? || has_changed)
    }

    fn ask_slurm(&mut self) -> Result<()> {
        if self
            .asked
            .is_some_and(|asked| asked.elapsed() < ASK_SLURM_EVERY)
        {
            return Ok(());
        }
        // The reason that Slurm gives is then only one partition's.
        let partitions = [&self.options().partition, &self.options().build_partition];
        let has_a_choice = partitions.into_iter().flatten().any(|it| it.contains(','));
        let mut submitted: Vec<_> = (self.workers.iter_mut())
            .filter(|worker| !worker.is_local() && worker.end.is_none())
            .collect();
        let listed = slurm::jobs(submitted.iter().map(|worker| &worker.desk));
        // A shutdown signals squeue too.
        signals::check()?;
        self.asked = Some(Instant::now());
        let mut jobs = match listed? {
            Ok(jobs) => jobs,
            Err(said) => {
                if self.silent_since.is_none() {
                    self.progress.say(&format!(
                        "Slurm does not answer, and will be asked again: {said}"
                    ));
                }
                let since = self.silent_since.get_or_insert_with(Instant::now);
                return give_up_after(*since, &said);
            }
        };
        self.silent_since = None;
        for worker in &mut submitted {
            let Some(job) = jobs.remove(&worker.desk.job_name()) else {
                worker.end = Some("Slurm no longer lists it".to_owned());
                continue;
            };
            let is_news = worker
                .job
                .as_ref()
                .is_none_or(|(known, _)| known.reason != job.reason);
            if job.has_ended() {
                worker.end = Some(job.state.clone());
            } else if job.can_never_start() && !has_a_choice {
                return Err(Error::usage(
                    format!("job {} can never start: {}", job.id, job.reason),
                    "ask for less with --time-limit, --nodes, --gres or --sbatch-args; `scontrol show partition` gives the limits",
                ));
            } else if job.is_held_up() && is_news {
                self.progress.say(&format!(
                    "Job {} waits in the queue: {}.",
                    job.id, job.reason
                ));
            }
            worker.job = Some((job, Instant::now()));
        }
        Ok(())
    }

    fn welcome(&mut self, at: usize) -> Result<()> {
        let worker = &self.workers[at];
        let (Some(hello), Some(expected)) = (&worker.hello, &self.expected) else {
            return Ok(());
        };
        let (found, expected) = (hello.host.hardware_key(), expected.hardware_key());
        let fields: &[&str] = match worker.desk.role {
            Role::Trials => &["arch", "devices"],
            _ => &["arch"],
        };
        if let Some(field) = fields
            .iter()
            .find(|field| found[**field] != expected[**field])
        {
            let hint = match worker.is_local() {
                true => "leave only GPUs of one model in CUDA_VISIBLE_DEVICES",
                false => {
                    "hold the jobs to one kind of node, with --gres or --sbatch-args '--constraint NAME'; if the partition itself has changed, use --fresh"
                }
            };
            let cause = Error::new(
                Kind::Usage,
                format!(
                    "{} has other hardware than this run: its {field} is {}, not {}",
                    worker.title(),
                    found[*field],
                    expected[*field]
                ),
                hint,
            );
            if worker.is_local() {
                return Err(cause);
            }
            let (role, host, device) = (
                worker.desk.role,
                hello.host.name.clone(),
                hello.device.clone(),
            );
            self.progress
                .say(&format!("{}.", words::capitalised(&cause.message)));
            return self.retire(role, &host, &device, cause);
        }
        if !worker.is_local() && worker.is_employed() {
            self.progress
                .say(&format!("Working in {}.", worker.title()));
        }
        Ok(())
    }

    /// An allocation that could not see another errand through is given up before it wastes one.
    pub(super) fn relieve_the_expiring(&mut self) {
        let (batch, build, builders) = (self.longest_batch, self.longest_build, self.builders());
        self.dismiss(|worker| {
            let longest = match worker.desk.role {
                Role::Builds => build,
                role if role == builders => batch.max(build),
                _ => batch,
            };
            let left = (worker.job.as_ref())
                .and_then(|(job, seen)| Some(job.time_left?.saturating_sub(seen.elapsed())));
            let is_of_another_release = worker
                .hello
                .as_ref()
                .is_some_and(|it| it.release != RELEASE);
            worker.is_idle()
                && (is_of_another_release
                    || (worker.has_worked && left.is_some_and(|left| left < longest)))
        });
    }

    /// One with an errand stays until its results are stored.
    fn strike_off_the_ended(&mut self) -> Result<bool> {
        let is_over = |worker: &mut super::Worker| {
            worker.end.is_some() && worker.duty.is_none() && worker.desk.role != Role::Look
        };
        let ended: Vec<_> = self.workers.extract_if(.., is_over).collect();
        for worker in &ended {
            let is_expected = worker.is_dismissed || worker.desk.was_left();
            worker.desk.remove();
            if worker.is_local() {
                engine::clean_up_orphans(&self.submitter.home, signals::stop_flag())?;
            }
            if !is_expected {
                self.note_loss(worker.title(), worker.end.clone(), &worker.desk.log())?;
            }
        }
        Ok(!ended.is_empty())
    }

    pub(super) fn note_loss(
        &mut self,
        title: String,
        end: Option<String>,
        log: &std::path::Path,
    ) -> Result<()> {
        let what = format!("{title} ended early ({})", end.unwrap_or_default());
        self.progress.say(&format!(
            "{}. No version is blamed, and what it had not finished is done again.",
            words::capitalised(&what)
        ));
        let tail = engine::log_tail(log, 6);
        let (message, hint) = match log.exists() {
            true => (
                format!(
                    "{what}, like those before it. The end of {}:\n{tail}",
                    log.display()
                ),
                "a job must last for a build and for two trials: check --time-limit, and the memory in --sbatch-args",
            ),
            false => (
                format!("{what} and wrote no log, like those before it"),
                "every node must see the home and the current folder at the same paths: choose a --home on a shared file system",
            ),
        };
        self.note_setback(Error::machine(message, hint))
    }
}

pub(super) fn give_up_after(since: Instant, said: &str) -> Result<()> {
    if since.elapsed() < LONGEST_SILENCE {
        return Ok(());
    }
    Err(Error::machine(
        format!("Slurm has not served for an hour: {said}"),
        "run the same command again once `squeue` answers: finished trials are kept",
    ))
}
