//! Storing what workers return: once, in order, and never a machine's fault as a version's.

use super::control::has_worked;
use super::journal::{Entry, Journal};
use crate::crew::desk::Role;
use crate::crew::errand::{Ending, Slip, Ticket};
use crate::crew::{Returned, Worker};
use crate::error::{Error, Kind, Result};
use crate::evidence::question::Question;
use crate::evidence::round::{Pairing, Trial};

impl Journal<'_> {
    /// Returns whether any errand was closed.
    pub(super) fn gather(&mut self, mut question: Option<&mut Question>) -> Result<bool> {
        let mut returned = self.crew().returned();
        returned.retain(|it| question.is_some() || matches!(it.ticket, Ticket::Build { .. }));
        if returned.is_empty() {
            return Ok(false);
        }
        let mut stored: Vec<Trial> = self.store.trials(&self.run.id)?;
        // While nothing has worked, a failure waits for the other machines' first results.
        let is_a_trial = |ticket: &&Ticket| matches!(ticket, Ticket::Measure(_));
        let is_early = self.crew().tickets().filter(is_a_trial).count()
            > returned
                .iter()
                .map(|one| &one.ticket)
                .filter(is_a_trial)
                .count();
        if is_early && !stored.iter().any(has_worked) {
            returned.retain(|one| !lacks_a_control(one));
        }
        if returned.is_empty() {
            return Ok(false);
        }
        // A controller that was killed while it stored an errand's trials must finish those first.
        let last_log = stored.last().map(|trial| trial.log.clone());
        returned.sort_by_key(|it| {
            let mut logs = slips(it).iter().flat_map(|slip| &slip.starts);
            (
                !logs.any(|(_, log)| Some(log) == last_log.as_ref()),
                lacks_a_control(it),
            )
        });
        for mut one in returned {
            match (&one.ticket, question.as_deref_mut()) {
                (Ticket::Build { .. }, _) => self.store_build(&mut one)?,
                (Ticket::Measure(_), Some(question)) => {
                    self.store_trials(&mut one, question, &mut stored)?
                }
                _ => {}
            }
            let note = self.close(one)?;
            question
                .iter_mut()
                .for_each(|question| question.notes.extend(note.clone()));
        }
        Ok(true)
    }

    /// A failure is believed at once only from a node that has built something, and is alone.
    fn store_build(&mut self, returned: &mut Returned) -> Result<()> {
        let (Ticket::Build { id, name, is_mixed }, Some(record)) =
            (&returned.ticket, returned.report.built.take())
        else {
            return Ok(());
        };
        let (crew, host) = (self.crew(), &returned.host);
        let role = crew.builders();
        let failed_before = self
            .orders
            .failed_on
            .get(id)
            .filter(|it| it.0 != *host)
            .cloned();
        let is_elsewhere = |it: &Worker| {
            it.desk.role == role
                && it.is_employed()
                && it.place().is_some_and(|place| place.0 != host)
        };
        let is_doubted = record.failure.is_some()
            && !record.origin.unavailable
            && crew.options().on_slurm()
            && failed_before.is_none()
            && (!self.orders.have_built.contains(host) || crew.workers.iter().any(is_elsewhere))
            && crew.has_another_machine(role, host);
        if is_doubted {
            self.lab.progress.say(&format!(
                "{name} did not build on {host}, and is tried on another node."
            ));
            self.orders
                .failed_on
                .insert(id.clone(), (host.clone(), returned.device.clone()));
            return Ok(());
        }
        let is_built = record.failure.is_none();
        self.orders.settled.insert(id.clone(), is_built);
        self.orders.needed.retain(|wanted| wanted.id != *id);
        self.orders.failed_on.remove(id);
        self.orders
            .have_built
            .extend(is_built.then(|| host.clone()));
        self.note_build(record, name, *is_mixed)?;
        match failed_before.filter(|_| is_built) {
            Some((other, device)) => {
                let cause = Error::machine(
                    format!("{name} builds on {host}, and not on {other}"),
                    "mend that node, or keep the jobs off it",
                );
                self.crew_mut().retire(role, &other, &device, cause)
            }
            None => Ok(()),
        }
    }

    fn store_trials(
        &mut self,
        returned: &mut Returned,
        question: &mut Question,
        stored: &mut Vec<Trial>,
    ) -> Result<()> {
        let mut measured = std::mem::take(&mut returned.report.trials).into_iter();
        for slip in slips(returned) {
            let is_own = |trial: &&Trial| slip.starts.iter().any(|(_, log)| *log == trial.log);
            let step = match stored.iter().find(is_own) {
                Some(begun) => begun.step,
                None => stored.last().map_or(0, |trial| trial.step + 1),
            };
            for ((cells, log), measured) in slip.starts.iter().zip(&mut measured) {
                if stored.iter().any(|trial| trial.log == *log) {
                    continue;
                }
                if measured.lacks_a_control && self.doubts_the_machine(returned, stored, log)? {
                    return Ok(());
                }
                let entry = Entry {
                    version: &slip.version,
                    name: &slip.name,
                    step,
                    pairing: &slip.pairing,
                    cells: cells.clone(),
                    log: log.clone(),
                    place: [&returned.host, &returned.device],
                    activity: format!(
                        "trial {}, {}, {}",
                        stored.len() + 1,
                        slip.name,
                        returned.title
                    ),
                };
                match self.commit(entry, measured, question, stored) {
                    Ok(trial) => {
                        if trial.failure.is_none() {
                            self.crew_mut().note_progress();
                        }
                        stored.push(trial);
                    }
                    Err(mistake) if mistake.kind == Kind::Usage => {
                        // Left on the desk, it would stop the mended command too.
                        self.crew_mut().settle(&returned.desk, None);
                        return Err(mistake);
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        if matches!(returned.report.ending, Some(Ending::Done)) {
            self.finished_errands += 1;
        }
        Ok(())
    }

    /// Whether a failure that had no control is dropped, so that the trial is asked for again: on this
    /// machine once some version has worked, or on another where nothing has worked here.
    fn doubts_the_machine(
        &mut self,
        returned: &Returned,
        stored: &[Trial],
        log: &str,
    ) -> Result<bool> {
        let (host, device) = (&returned.host, &returned.device);
        let is_here = |trial: &Trial| (&trial.host, &trial.device) == (host, device);
        if stored.iter().any(has_worked) {
            return Ok(self.doubted.insert([host.clone(), device.clone()]));
        }
        let is_alone = !stored.is_empty()
            && stored
                .iter()
                .all(|trial| is_here(trial) && !has_worked(trial))
            && self.crew().retired.is_empty()
            && self.crew().has_another_machine(Role::Trials, host);
        if is_alone {
            let message = format!(
                "nothing has worked in {}. No version is blamed. See {log}",
                returned.title
            );
            let cause =
                Error::machine(message, "mend that machine, and run the same command again");
            self.crew_mut().retire(Role::Trials, host, device, cause)?;
        }
        Ok(is_alone)
    }

    /// Frees the worker, and acts on how its errand ended. Returns a warning if its machine is given up.
    pub(super) fn close(&mut self, returned: Returned) -> Result<Option<String>> {
        self.crew_mut()
            .settle(&returned.desk, returned.report.ending.as_ref());
        match &returned.report.ending {
            None | Some(Ending::Done) => Ok(None),
            Some(Ending::Unbuilt(id)) => {
                self.orders.settled.remove(id);
                self.pinned.remove(id);
                self.crew_mut().note_setback(Error::machine(
                    format!("{} cannot find the build of {id}", returned.title),
                    "keep the home on a file system that every node sees, and raise --disk-limit",
                ))?;
                Ok(None)
            }
            // The user may have mended its cause since.
            Some(Ending::Failed(_)) if returned.is_inherited => Ok(None),
            Some(Ending::Failed(error)) if error.kind != Kind::Machine => Err(error.clone()),
            Some(Ending::Failed(error)) => {
                let error = Error {
                    message: format!("in {}, {}", returned.title, error.message),
                    ..error.clone()
                };
                let stored: Vec<Trial> = self.store.trials(&self.run.id)?;
                let (crew, here) = (self.crew(), (&returned.host, &returned.device));
                let is_left = |trial: &Trial| {
                    let mut out = crew
                        .retired
                        .iter()
                        .map(|it| (&it.host, &it.device))
                        .chain([here]);
                    trial.failure.is_none()
                        && out.all(|place| place != (&trial.host, &trial.device))
                };
                // Trouble on a second machine, with none that works, is trouble everywhere.
                if !(crew.retired.is_empty() || self.is_measuring() || stored.iter().any(is_left)) {
                    return Err(error);
                }
                let role = match returned.ticket {
                    Ticket::Build { .. } => crew.builders(),
                    _ => Role::Trials,
                };
                let told = format!("A machine failed, and got no more work: {}", error.message);
                self.crew_mut().retire(role, here.0, here.1, error)?;
                self.lab.progress.say(&told);
                Ok(Some(told))
            }
        }
    }

    /// Ends the workers, and stores the trials that they had finished. Returns whether there were any.
    pub fn disband(&mut self, question: &mut Question) -> Result<bool> {
        if self.crew.is_none() {
            return Ok(false);
        }
        let before = self.store.trials::<Pairing>(&self.run.id)?.len();
        self.orders.needed.clear();
        self.crew_mut().disband();
        self.gather(Some(question))?;
        Ok(self.store.trials::<Pairing>(&self.run.id)?.len() > before)
    }
}

fn lacks_a_control(returned: &Returned) -> bool {
    let mut trials = returned.report.trials.iter();
    trials.any(|trial| trial.lacks_a_control)
}

fn slips(returned: &Returned) -> &[Slip] {
    match &returned.ticket {
        Ticket::Measure(slips) => slips,
        _ => &[],
    }
}
