//! The workers of one run, as Slurm jobs or as processes on this machine. They build and measure;
//! only the controller writes the store. `docs/cluster.md` says what a user can rely on.

pub mod allocation;
pub mod desk;
pub mod errand;
pub mod leftovers;
pub mod machine;
mod retiring;
mod roll_call;
mod slurm;
mod worker;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use engine::Host;

use crate::cli::cluster_options::ClusterOptions;
use crate::error::Result;
use crate::home::Home;
use crate::progress::Progress;
use crate::report::words;
use crate::signals;
use desk::{Desk, Role};
use errand::{Ending, Errand, Report, Ticket};
use slurm::{Job, Submitter};
use worker::Duty;
pub use worker::Worker;

pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
pub const PAUSE: Duration = Duration::from_millis(40);
/// Still this very build once an upgrade has replaced its file.
const THIS_PROGRAM: &str = "/proc/self/exe";
const CANCELLED: &str = "cancelled";
const PAUSE_AFTER_A_REFUSAL: Duration = Duration::from_secs(15);
/// A server has 10 s to end, and a teardown a minute.
const TIME_TO_LEAVE: Duration = Duration::from_secs(90);

pub struct Crew<'a> {
    folder: PathBuf,
    submitter: Submitter,
    progress: &'a Progress,
    pub workers: Vec<Worker>,
    /// What the run was planned for.
    expected: Option<Host>,
    /// The same command would go on from here, so its jobs may outlast this process.
    pub can_be_taken_over: bool,
    /// The GPUs of each local worker.
    pub shares: Vec<String>,
    pub retired: Vec<retiring::Retired>,
    /// Since a trial last went well.
    setbacks: u32,
    /// A node that the next builder keeps off.
    shunned: Option<String>,
    longest_batch: Duration,
    longest_build: Duration,
    asked: Option<Instant>,
    silent_since: Option<Instant>,
    /// When sbatch first, and last, turned a job down for the time being.
    refused: Option<[Instant; 2]>,
    was_cancelled: bool,
    _in_charge: File,
}

/// An errand that has come to its end, or whose worker has.
pub struct Returned {
    pub desk: String,
    pub ticket: Ticket,
    pub report: Report,
    pub host: String,
    pub device: String,
    pub title: String,
    pub is_inherited: bool,
}

impl<'a> Crew<'a> {
    /// Takes over the workers that an earlier controller left in `folder`. The caller holds the run's lock.
    pub fn open(
        home: &Home,
        folder: &Path,
        options: &ClusterOptions,
        expected: Option<Host>,
        progress: &'a Progress,
    ) -> Result<Self> {
        drop(std::fs::remove_file(folder.join(CANCELLED)));
        let mut crew = Self {
            submitter: Submitter {
                options: options.clone(),
                program: PathBuf::new(),
                home: home.root().to_owned(),
                root: crate::lab::current_folder()?,
            },
            workers: Desk::all_in(folder).into_iter().map(Worker::at).collect(),
            folder: folder.to_owned(),
            progress,
            expected,
            can_be_taken_over: false,
            shunned: None,
            _in_charge: leftovers::take_charge(folder)?,
            shares: Vec::new(),
            retired: Vec::new(),
            setbacks: 0,
            longest_batch: Duration::ZERO,
            longest_build: Duration::ZERO,
            asked: None,
            silent_since: None,
            refused: None,
            was_cancelled: false,
        };
        crew.dismiss(|worker| {
            let is_wanted = worker.desk.slot < options.jobs
                && (worker.desk.role == Role::Trials || options.has_builders());
            worker.is_local() || !options.on_slurm() || (!is_wanted && worker.duty.is_none())
        });
        crew.call_the_roll()?;
        crew.setbacks = 0;
        let running = crew.workers.iter().filter(|it| it.is_employed()).count();
        if running > 0 {
            progress.say(&format!(
                "Taking over {} that went on meanwhile.",
                words::count(running, "job")
            ));
        }
        if options.on_slurm() {
            leftovers::abandoned(home)
                .iter()
                .for_each(|line| progress.say(line));
        }
        Ok(crew)
    }

    /// Whether an earlier controller left workers, or results of theirs.
    pub fn was_left_in(folder: &Path) -> bool {
        !Desk::all_in(folder).is_empty()
    }

    pub fn options(&self) -> &ClusterOptions {
        &self.submitter.options
    }

    /// Who builds.
    pub fn builders(&self) -> Role {
        match self.options().has_builders() {
            true => Role::Builds,
            false => Role::Trials,
        }
    }

    pub fn idle(&self, role: Role) -> impl Iterator<Item = &Worker> {
        (self.workers.iter()).filter(move |worker| worker.desk.role == role && worker.is_idle())
    }

    pub fn tickets(&self) -> impl Iterator<Item = &Ticket> {
        self.workers.iter().filter_map(Worker::ticket)
    }

    /// Sees to it that `count` workers of this role run or are queued, as far as --jobs allows.
    pub fn hire(&mut self, role: Role, count: usize) -> Result<()> {
        let options = self.options().clone();
        for slot in 0..options.jobs {
            let ours = || self.workers.iter().filter(|it| it.desk.role == role);
            if ours().filter(|it| it.is_employed()).count() >= count {
                break;
            }
            // A local worker that is leaving still has its GPUs.
            let holds_it =
                |it: &Worker| it.desk.slot == slot && (it.is_employed() || it.is_local());
            let is_retired = !options.on_slurm() && self.retired.iter().any(|it| it.slot == slot);
            let must_wait = self
                .refused
                .is_some_and(|[_, last]| last.elapsed() < PAUSE_AFTER_A_REFUSAL);
            if ours().any(holds_it) || is_retired || must_wait {
                continue;
            }
            signals::check()?;
            let desk = Desk::create(&self.folder, options.executor, role, slot)?;
            let hired = match options.on_slurm() {
                true => self.submit(desk.clone()),
                false => Worker::start_here(
                    desk.clone(),
                    &self.submitter.home,
                    self.shares.get(slot as usize),
                ),
            };
            self.workers.push(hired.inspect_err(|_| desk.remove())?);
        }
        Ok(())
    }

    fn submit(&mut self, desk: Desk) -> Result<Worker> {
        self.submitter.program = machine::program_for_nodes(&self.submitter.home)?;
        let excluded = self.excluded(desk.role);
        let mut worker = Worker::at(desk);
        match self.submitter.submit(&worker.desk, &excluded)? {
            Ok(id) => {
                let purpose = match worker.desk.role {
                    Role::Trials => " for trials",
                    Role::Builds => " for builds",
                    Role::Look => "",
                };
                self.progress.say(&format!("Submitted job {id}{purpose}."));
                let job = Job {
                    id,
                    state: "PENDING".to_owned(),
                    time_left: None,
                    reason: String::new(),
                };
                (worker.job, self.refused) = (Some((job, Instant::now())), None);
            }
            Err(said) => {
                if self.refused.is_none() {
                    self.progress.say(&format!(
                        "Slurm takes no job now, and will be asked again: {said}"
                    ));
                }
                let first = self.refused.map_or_else(Instant::now, |[first, _]| first);
                self.refused = Some([first, Instant::now()]);
                if !self.workers.iter().any(|it| it.is_employed()) {
                    roll_call::give_up_after(first, &said)?;
                }
                // Should it have been queued after all, it leaves as it starts.
                worker.desk.dismiss();
                worker.is_dismissed = true;
            }
        }
        Ok(worker)
    }

    /// What one allocation for trials has.
    fn look(&mut self) -> Result<Host> {
        loop {
            self.hire(Role::Look, 1)?;
            self.call_the_roll()?;
            if let Some(hello) = self.workers.iter().find_map(|it| it.hello.as_ref()) {
                return Ok(hello.host.clone());
            }
            for worker in self
                .workers
                .extract_if(.., |it| it.end.is_some())
                .collect::<Vec<_>>()
            {
                worker.desk.remove();
                if !worker.is_dismissed {
                    self.note_loss(worker.title(), worker.end, &worker.desk.log())?;
                }
            }
            std::thread::sleep(PAUSE);
        }
    }

    pub fn give(&mut self, desk: &str, errand: &Errand, ticket: Ticket) -> Result<()> {
        if let Some(worker) = self.workers.iter_mut().find(|it| it.desk.name == desk) {
            let id = desk::token();
            worker.desk.give(&id, errand, &ticket)?;
            worker.duty = Some(Duty {
                id,
                ticket,
                since: Instant::now(),
                is_inherited: false,
            });
        }
        Ok(())
    }

    /// Each is returned again until it is [settled](Self::settle).
    pub fn returned(&self) -> Vec<Returned> {
        let of = |worker: &Worker| {
            let duty = worker.duty.as_ref()?;
            let report: Report = worker.desk.report(&duty.id).unwrap_or_default();
            let (host, device) = worker.place().unwrap_or_default();
            (report.ending.is_some() || worker.end.is_some()).then(|| Returned {
                desk: worker.desk.name.clone(),
                ticket: duty.ticket.clone(),
                report,
                host: host.to_owned(),
                device: device.to_owned(),
                title: worker.title(),
                is_inherited: duty.is_inherited,
            })
        };
        self.workers.iter().filter_map(of).collect()
    }

    /// Call once an errand's results are in the store.
    pub fn settle(&mut self, desk: &str, ending: Option<&Ending>) {
        let Some(worker) = self.workers.iter_mut().find(|it| it.desk.name == desk) else {
            return;
        };
        let Some(duty) = worker.duty.take() else {
            return;
        };
        worker.desk.forget_errand(&duty.id);
        if let Some(Ending::Done) = ending {
            worker.has_worked = true;
            let longest = match duty.ticket {
                Ticket::Build { .. } => &mut self.longest_build,
                _ => &mut self.longest_batch,
            };
            *longest = duty.since.elapsed().max(*longest);
        }
        self.relieve_the_expiring();
    }

    /// A trial has gone well, so whatever went wrong before was no lasting trouble.
    pub fn note_progress(&mut self) {
        self.setbacks = 0;
    }

    /// Where partitions share nodes, or a user may run few jobs, idle builders would keep the trials waiting.
    pub fn make_room_for_trials(&mut self) {
        let for_trials = || {
            self.workers
                .iter()
                .filter(|it| it.desk.role == Role::Trials && it.is_employed())
        };
        let is_held_up = |it: &Worker| {
            it.hello.is_none() && it.job.as_ref().is_some_and(|(job, _)| job.is_held_up())
        };
        if for_trials().next().is_some() && for_trials().all(is_held_up) {
            self.dismiss(|it| it.desk.role == Role::Builds && it.is_idle());
        }
    }

    pub fn dismiss(&mut self, chosen: impl Fn(&Worker) -> bool) {
        let is_due = |worker: &&mut Worker| worker.is_employed() && chosen(worker);
        let mut jobs = Vec::new();
        for worker in self.workers.iter_mut().filter(is_due) {
            worker.desk.dismiss();
            worker.is_dismissed = true;
            match &worker.child {
                // Until it is waited for, the id can be nobody else's.
                Some(child) => drop(rustix::process::kill_process(
                    rustix::process::Pid::from_child(child),
                    rustix::process::Signal::TERM,
                )),
                None => jobs.extend((!worker.is_local()).then_some(&worker.desk)),
            }
        }
        if let Err(error) = slurm::cancel(jobs.into_iter()) {
            self.progress.say(&format!(
                "{}: {}.",
                words::capitalised(&error.message),
                error.hint
            ));
        }
    }

    /// Ends every worker. Errands that were under way are then [returned](Self::returned), as far as they got.
    pub fn disband(&mut self) {
        self.dismiss(|_| true);
        let begun = Instant::now();
        for worker in &mut self.workers {
            while worker.is_local() && worker.end.is_none() && begun.elapsed() < TIME_TO_LEAVE {
                worker.look_for_its_process();
                std::thread::sleep(Duration::from_millis(5));
            }
            if let Some(child) = &mut worker.child {
                drop(child.kill().and_then(|()| child.wait()));
            }
            worker.end.get_or_insert_with(|| "dismissed".to_owned());
        }
        if self.workers.iter().any(Worker::is_local) {
            drop(engine::clean_up_orphans(
                &self.submitter.home,
                &Default::default(),
            ));
        }
    }
}

impl Drop for Crew<'_> {
    fn drop(&mut self) {
        let goes_on = |it: &&Worker| it.is_employed() && !it.is_local();
        let running = self.workers.iter().filter(goes_on).count();
        if signals::asks_only_this_process_to_stop()
            && self.can_be_taken_over
            && !self.was_cancelled
            && running > 0
        {
            return self.progress.say(&format!(
                "Left {} running. The same command takes over from here, and `perfbisect cancel` ends them.",
                words::count(running, "job")
            ));
        }
        self.disband();
        let is_empty = |worker: &&Worker| worker.duty.is_none();
        self.workers
            .iter()
            .filter(is_empty)
            .for_each(|it| it.desk.remove());
    }
}
