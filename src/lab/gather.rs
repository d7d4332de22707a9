//! Storing what workers return: once, in order, and never a machine's fault as a version's.

use super::journal::{Entry, Journal};
use crate::crew::Returned;
use crate::crew::errand::{Ending, Slip, Ticket};
use crate::error::{Error, Kind, Result};
use crate::evidence::question::Question;
use crate::evidence::round::{Pairing, Stage, Trial};
use crate::report::words;

/// Whether a failure on a machine that has yet to succeed at anything is that machine's.
enum Doubt {
    None,
    /// Another machine's trials may yet tell.
    Open,
    Machine,
}

impl Journal<'_> {
    /// Returns whether any errand was closed.
    pub(super) fn gather(&mut self, mut question: Option<&mut Question>) -> Result<bool> {
        let mut returned = self.crew().returned();
        returned.retain(|it| question.is_some() || matches!(it.ticket, Ticket::Build { .. }));
        if returned.is_empty() {
            return Ok(false);
        }
        let mut stored: Vec<Trial> = self.store.trials(&self.run.id)?;
        // A controller that was killed while it stored an errand's trials must finish those first.
        let last_log = stored.last().map(|trial| trial.log.clone());
        returned.sort_by_key(|it| {
            let mut logs = slips(it).iter().flat_map(|slip| &slip.starts);
            let was_begun = logs.any(|(_, log)| Some(log) == last_log.as_ref());
            (
                !was_begun,
                it.report.trials.iter().any(|trial| trial.went_badly()),
            )
        });
        let others_go_on = self
            .crew()
            .tickets()
            .filter(|it| matches!(it, Ticket::Measure(_)))
            .count()
            > returned.iter().filter(|it| !slips(it).is_empty()).count();
        let mut has_closed = false;
        for mut one in returned {
            match (&one.ticket, question.as_deref_mut()) {
                (Ticket::Build { id, name, is_mixed }, _) => {
                    if let Some(record) = one.report.built.take() {
                        self.orders
                            .settled
                            .insert(id.clone(), record.failure.is_none());
                        self.orders.needed.retain(|wanted| wanted.id != *id);
                        self.note_build(record, name, *is_mixed)?;
                    }
                }
                (Ticket::Measure(_), Some(question)) => match doubt(&one, &stored, others_go_on) {
                    Doubt::Open => continue,
                    Doubt::Machine => {
                        let log = slips(&one).first().and_then(|slip| slip.starts.first());
                        let error = Error::machine(
                            format!(
                                "a version fails there that works elsewhere; see {}",
                                log.map_or("", |it| &it.1)
                            ),
                            "mend that machine, or keep the jobs off it",
                        );
                        one.report.ending = Some(Ending::Failed(error));
                    }
                    Doubt::None => self.store_trials(&mut one, question, &mut stored)?,
                },
                _ => {}
            }
            self.close(one)?;
            has_closed = true;
        }
        Ok(has_closed)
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
                    Ok(trial) => stored.push(trial),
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

    /// Frees the worker, and acts on how its errand ended.
    pub(super) fn close(&mut self, returned: Returned) -> Result<()> {
        self.crew_mut()
            .settle(&returned.desk, returned.report.ending.as_ref());
        match &returned.report.ending {
            None | Some(Ending::Done) => Ok(()),
            Some(Ending::Unbuilt(id)) => {
                self.orders.settled.remove(id);
                self.pinned.remove(id);
                self.crew_mut().note_setback(Error::machine(
                    format!("{} cannot find the build of {id}", returned.title),
                    "keep the home on a file system that every node sees, and raise --disk-limit",
                ))
            }
            // The user may have mended its cause since.
            Some(Ending::Failed(_)) if returned.is_inherited => Ok(()),
            Some(Ending::Failed(error)) => {
                let stored: Vec<Trial> = self.store.trials(&self.run.id)?;
                let retired = &self.crew().retired;
                let is_another = |trial: &Trial| {
                    let mut out = retired
                        .iter()
                        .map(|it| (&it.0, &it.1))
                        .chain([(&returned.host, &returned.device)]);
                    out.all(|place| place != (&trial.host, &trial.device))
                };
                let can_go_on = stored
                    .iter()
                    .any(|trial| succeeded(trial) && is_another(trial));
                if error.kind != Kind::Machine || !can_go_on {
                    return Err(error.clone());
                }
                self.lab.progress.say(&format!(
                    "{} is given no more work, and no version is blamed: {}",
                    words::capitalised(&returned.title),
                    error.message
                ));
                self.crew_mut().retire(&returned);
                self.crew_mut().note_setback(error.clone())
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

fn slips(returned: &Returned) -> &[Slip] {
    match &returned.ticket {
        Ticket::Measure(slips) => slips,
        _ => &[],
    }
}

fn succeeded(trial: &Trial) -> bool {
    trial.failure.is_none() && !trial.readings.is_empty()
}

/// Only in a search: elsewhere one version runs under many arguments, and a single worker does it all.
fn doubt(returned: &Returned, stored: &[Trial], others_go_on: bool) -> Doubt {
    let trials = &returned.report.trials;
    let is_here =
        |trial: &Trial| (&trial.host, &trial.device) == (&returned.host, &returned.device);
    let is_proven = trials.iter().any(|trial| !trial.went_badly())
        || stored
            .iter()
            .any(|trial| succeeded(trial) && is_here(trial));
    let in_a_search = |slip: &Slip| {
        matches!(
            slip.pairing.stage,
            Stage::Scout { .. }
                | Stage::Search { .. }
                | Stage::Shorten { .. }
                | Stage::Matrix { .. }
        )
    };
    if is_proven || trials.is_empty() || !slips(returned).iter().all(in_a_search) {
        return Doubt::None;
    }
    let tried = slips(returned)
        .iter()
        .flat_map(|slip| slip.starts.iter().map(move |start| (slip, &start.0)));
    let works_elsewhere = tried.take(trials.len()).any(|(slip, cells)| {
        (stored.iter()).any(|trial| {
            succeeded(trial) && trial.version == slip.version && trial.cells.contains(&cells[0])
        })
    });
    match (
        works_elsewhere,
        others_go_on && !stored.iter().any(succeeded),
    ) {
        (true, _) => Doubt::Machine,
        (false, true) => Doubt::Open,
        (false, false) => Doubt::None,
    }
}
