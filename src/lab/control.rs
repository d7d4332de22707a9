//! Telling a sick machine from a broken version.
//!
//! A failure counts against a version only once a control has passed on the same machine: a start of
//! a version that has worked, or a build of one that has built. A machine's failures are never stored.

use baselines::{BuildRecord, FailureKind, Reading};
use engine::Version;
use serde::{Deserialize, Serialize};

use super::cells::Cell;
use super::errands::Measured;
use super::journal::{Journal, Step};
use super::trial::Order;
use super::watch::Watch;
use super::{Lab, Variant};
use crate::crew::errand::Subject;
use crate::error::{Error, Result};
use crate::evidence::round::Trial;
use crate::report::words;

/// The control's failures in a row after which a machine is sick. An engine that crashes now and then gets up to twice as many.
const CONTROL_STARTS: usize = 3;
/// How often a trial is made again because the machine was sick for a moment.
const REPEATS: usize = 2;
/// A build is dear, so only this many failures in a row call for a control.
const SUSPICIOUS_BUILDS: usize = 3;
const MEND: &str = "mend the machine, as by freeing its GPU, and run the same command again: finished trials are kept";

/// What is done if a trial fails.
#[derive(Clone, Serialize, Deserialize)]
pub enum Control {
    Start {
        subject: Box<Subject>,
        name: String,
        cell: String,
        most_starts: usize,
    },
    /// The version's last failure had a control, so this one would stand on the other side of a success.
    Passed,
    /// Nothing has worked yet.
    Unavailable,
}

/// A version, with its variant, that a run has been asked to build or measure.
#[derive(Clone)]
pub(super) struct Known {
    pub version: Version,
    pub variant: Variant,
    pub name: String,
}

fn is_usable(reading: &Reading) -> bool {
    metrics::parity::unusable(&reading.measurement).is_none()
}

pub(super) fn has_worked(trial: &Trial) -> bool {
    trial.failure.is_none() && trial.readings.iter().all(is_usable)
}

impl Measured {
    /// Why it failed, where the machine could be the cause.
    fn doubtful_failure(&self) -> Option<String> {
        let (outcome, failure) = (&self.outcome, self.outcome.failure.as_ref());
        if outcome.refused_a_flag || failure.is_some_and(|own| own.kind == FailureKind::Untestable)
        {
            return None;
        }
        let mut measurements = outcome.readings.iter().map(|reading| &reading.measurement);
        (failure.map(|own| own.reason.clone()))
            .or_else(|| measurements.find_map(metrics::parity::unusable))
    }
}

impl Watch {
    /// A trial whose failure, if any, is the version's own. The controls' time counts as the trial's.
    pub(super) fn measure_with(
        &mut self,
        control: &Control,
        lab: &Lab<'_>,
        order: &Order<'_>,
    ) -> Result<Measured> {
        let (mut spent, mut repeats) = (0.0, 0);
        loop {
            let mut measured = self.measure(lab, order)?;
            let mut was_sick = false;
            if let Some(failure) = measured.doubtful_failure() {
                match self.start_control(control, lab, order, &failure)? {
                    Some(starts) => {
                        spent += starts.iter().sum::<f64>();
                        was_sick = starts.len() > 1;
                    }
                    None if matches!(control, Control::Passed) => {}
                    None => {
                        measured.outcome.trouble.take().map_or(Ok(()), Err)?;
                        measured.lacks_a_control = true;
                    }
                }
            }
            spent += measured.seconds;
            if !was_sick || repeats == REPEATS {
                measured.seconds = spent;
                return Ok(measured);
            }
            lab.progress.say(&format!(
                "{} is made again, since the machine has recovered.",
                order.activity
            ));
            repeats += 1;
        }
    }

    /// The seconds of each start up to the first that works, or nothing if there is no control to start.
    fn start_control(
        &mut self,
        control: &Control,
        lab: &Lab<'_>,
        failed: &Order<'_>,
        failure: &str,
    ) -> Result<Option<Vec<f64>>> {
        let Control::Start {
            subject,
            name,
            cell,
            most_starts,
        } = control
        else {
            return Ok(None);
        };
        let cell: Option<&Cell> = failed.matrix.iter().find(|known| known.name == *cell);
        let (Some(cell), (Some(build), _)) = (cell, lab.obtain(subject, false)?) else {
            return Ok(None);
        };
        lab.check(&subject.variant)?;
        let activity = format!(
            "{} failed, so the machine is checked with {name}",
            failed.activity
        );
        lab.progress.starting(&activity);
        let order = Order {
            build: &build,
            variant: &subject.variant,
            cells: &[cell],
            log: &failed.log.with_extension("control.log"),
            activity: &activity,
            ..*failed
        };
        let mut seconds = Vec::new();
        loop {
            let measured = self.measure(lab, &order)?;
            seconds.push(measured.seconds);
            match measured.doubtful_failure() {
                None => return Ok(Some(seconds)),
                Some(_) if seconds.len() < *most_starts => {}
                Some(cause) => {
                    let cause = if cause == failure {
                        format!("in the same way: {cause}")
                    } else {
                        format!("as {cause}")
                    };
                    let message = format!(
                        "{name} has worked before, and has now failed {} in a row, {cause}. No version is blamed. See {}",
                        words::count(seconds.len(), "time"),
                        order.log.display()
                    );
                    return Err(Error::machine(message, MEND));
                }
            }
        }
    }
}

impl Journal<'_> {
    /// Makes a version available as a control.
    pub(super) fn know(&mut self, version: &Version, name: &str, variant: &Variant) {
        let is_new = |known: &Known| (&known.version, &known.variant) != (version, variant);
        if self.known.iter().all(is_new) {
            self.known.push(Known {
                version: version.clone(),
                variant: variant.clone(),
                name: name.to_owned(),
            });
        }
    }

    /// The control for one of a step's trials: if possible another version, under the same workload.
    pub(super) fn control_for(
        &self,
        step: &Step<'_>,
        cells: &[&Cell],
        matrix: &[Cell],
        stored: &[Trial],
    ) -> Result<Control> {
        let id = Variant::default().build_id(step.version);
        let is_alike = |trial: &&Trial| {
            trial.version == id
                && (&trial.pairing.stage, trial.pairing.side) == (&step.stage, step.side)
                && trial.cells.first() == cells.first().map(|cell| &cell.name)
        };
        if stored
            .iter()
            .filter(is_alike)
            .filter(|trial| !has_worked(trial))
            .count()
            % 2
            == 1
        {
            return Ok(Control::Passed);
        }
        let has_a_reading = |id: &str, wanted: &dyn Fn(&Reading) -> bool| {
            let own = stored
                .iter()
                .filter(|trial| trial.version == id && trial.failure.is_none());
            own.flat_map(|trial| &trial.readings)
                .any(|reading| is_usable(reading) && wanted(reading))
        };
        let is_flaky =
            |trial: &&Trial| !has_worked(trial) && has_a_reading(&trial.version, &|_| true);
        let crashes = stored.iter().filter(is_flaky).count();
        let mut candidates: Vec<&Known> = self.known.iter().collect();
        candidates
            .sort_by_key(|known| (&known.version, &known.variant) == (step.version, step.variant));
        for cell in cells.iter().copied().chain(matrix) {
            for known in &candidates {
                let id = Variant::default().build_id(&known.version);
                if !has_a_reading(&id, &|reading| reading.cell == cell.name) {
                    continue;
                }
                let conditions = self.lab.conditions(cell, &known.variant)?;
                if has_a_reading(&id, &|reading| reading.conditions == conditions) {
                    return Ok(Control::Start {
                        subject: Box::new(self.subject(&known.version, &known.variant)?),
                        name: known.name.clone(),
                        cell: cell.name.clone(),
                        most_starts: CONTROL_STARTS + crashes.min(CONTROL_STARTS),
                    });
                }
            }
        }
        Ok(Control::Unavailable)
    }

    /// Call with a build that has just failed, before it is stored. After several in a row, one that
    /// has built is built again. If that fails too, the failures are forgotten and the run stops.
    pub(super) fn check_builder(
        &self,
        failed: &mut BuildRecord,
        earlier: &[BuildRecord],
    ) -> Result<()> {
        let made = earlier.iter().rev().filter(|build| build.seconds.is_some());
        let mut streak: Vec<&BuildRecord> =
            made.take_while(|build| build.failure.is_some()).collect();
        let is_built = |known: &&Known| self.pinned.contains_key(&known.version.id);
        let (Some(control), 0) = (
            self.known.iter().find(is_built),
            (streak.len() + 1) % SUSPICIOUS_BUILDS,
        ) else {
            return Ok(());
        };
        let (name, begun) = (&control.name, std::time::Instant::now());
        self.lab.progress.say(&format!(
            "{SUSPICIOUS_BUILDS} builds in a row have failed, so the machine is checked by building {name} again."
        ));
        let Some(failure) = self.lab.supply.build_again(&control.version)? else {
            failed.seconds = failed
                .seconds
                .map(|own| own + begun.elapsed().as_secs_f64());
            return Ok(());
        };
        streak.truncate(SUSPICIOUS_BUILDS - 1);
        for build in streak.into_iter().chain([&*failed]) {
            engine::Cache::new(self.lab.home.root()).forget(std::path::Path::new(&build.log))?;
            self.store
                .remove_failed_builds(&self.run.id, &build.version)?;
        }
        let message = format!(
            "{name} has built before, and now {}. No version is blamed. See {}",
            failure.reason,
            failure.log.display()
        );
        Err(Error::machine(
            message,
            "mend the machine or its tools, and run the same command again: finished builds and trials are kept",
        ))
    }
}
