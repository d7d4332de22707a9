//! A worker's side of the lab: one errand, carried out and reported.

use std::time::Instant;

use baselines::Reading;
use engine::Host;
use serde::{Deserialize, Serialize};

use super::Lab;
use super::blueprint::Seat;
use super::cells::Cell;
use super::trial::{Order, Outcome};
use super::watch::Watch;
use crate::commands::Invocation;
use crate::crew::allocation::Allocation;
use crate::crew::errand::{Ending, Errand, Report, Start, Subject, Work};
use crate::error::{Error, Result};
use crate::signals;

/// One trial as it came out.
#[derive(Serialize, Deserialize)]
pub struct Measured {
    pub(super) started_at: i64,
    pub(super) seconds: f64,
    pub(super) outcome: Outcome,
    /// It failed, and nothing that has worked could be started to see whether the machine is why.
    pub(super) lacks_a_control: bool,
}

impl Measured {
    /// Something in it would count against its version.
    fn went_badly(&self) -> bool {
        let lost_requests = |reading: &Reading| {
            reading.measurement.failed > Some(0)
                || metrics::parity::unusable(&reading.measurement).is_some()
        };
        self.outcome.failure.is_some() || self.outcome.readings.iter().any(lost_requests)
    }
}

impl Watch {
    /// The order's log starts empty.
    pub(super) fn measure(&mut self, lab: &Lab<'_>, order: &Order<'_>) -> Result<Measured> {
        let (log, folder) = (order.log, order.log.parent().unwrap_or(order.log));
        std::fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, &cause))?;
        std::fs::write(log, "").map_err(|cause| Error::io("write", log, &cause))?;
        let (started_at, begun) = (baselines::now_ms(), Instant::now());
        let outcome = self.trial(lab, order)?;
        Ok(Measured {
            started_at,
            seconds: begun.elapsed().as_secs_f64(),
            outcome,
            lacks_a_control: false,
        })
    }
}

/// What a worker keeps from one errand to the next.
pub struct Station<'a> {
    invocation: &'a Invocation,
    host: Host,
    seat: Seat,
    allocation: Option<Allocation>,
    watch: Watch,
}

impl<'a> Station<'a> {
    pub fn new(
        invocation: &'a Invocation,
        host: Host,
        seat: Seat,
        allocation: Option<Allocation>,
    ) -> Self {
        Self {
            invocation,
            host,
            seat,
            allocation,
            watch: Watch::new(),
        }
    }

    /// `tell` gets the report after each trial. Where the job itself is ending, the error is an
    /// interruption, and whatever failed because of that is in no report.
    pub fn carry_out(
        &mut self,
        errand: Errand,
        tell: impl Fn(&Report) -> Result<()>,
    ) -> Result<()> {
        let mut report = Report::default();
        let lab = Lab::from_blueprint(
            self.invocation,
            errand.blueprint,
            self.host.clone(),
            self.seat.clone(),
        );
        let ending = lab.and_then(|lab| match errand.work {
            Work::Build(subject) => self.build(&lab, &subject, &mut report),
            Work::Measure { survey, starts } => {
                let matrix = lab.wish.cells(survey.as_ref())?;
                for start in &starts {
                    let Some(measured) = self.measure(&lab, start, &matrix)? else {
                        let Subject {
                            version, variant, ..
                        } = &start.subject;
                        return Ok(Ending::Unbuilt(variant.build_id(version)));
                    };
                    report.trials.push(measured);
                    tell(&report)?;
                    self.clear_the_other_nodes()?;
                }
                Ok(Ending::Done)
            }
        });
        report.ending = Some(match ending {
            Ok(ending) => ending,
            Err(error) if error.kind == crate::error::Kind::Interrupted => return Err(error),
            Err(error) => {
                self.require_a_sound_job()?;
                Ending::Failed(error)
            }
        });
        tell(&report)
    }

    fn build(&self, lab: &Lab<'_>, subject: &Subject, report: &mut Report) -> Result<Ending> {
        lab.check(&subject.variant)?;
        let (_, record) = lab.obtain(subject, true)?;
        if record.failure.is_some() {
            if self.allocation.is_some() {
                // The job may be killed before it can tell whether it was the cause.
                lab.supply
                    .discard_failure(&subject.version, &subject.variant)?;
            }
            self.require_a_sound_job()?;
        }
        report.built = Some(record);
        Ok(Ending::Done)
    }

    /// Gives nothing where the build is gone: a machine that measures does not build unasked.
    fn measure(
        &mut self,
        lab: &Lab<'_>,
        start: &Start,
        matrix: &[Cell],
    ) -> Result<Option<Measured>> {
        lab.check(&start.subject.variant)?;
        let (Some(build), _) = lab.obtain(&start.subject, false)? else {
            return Ok(None);
        };
        let named = |name: &String| matrix.iter().find(|cell| cell.name == *name);
        let order = Order {
            build: &build,
            variant: &start.subject.variant,
            cells: &start.cells.iter().filter_map(named).collect::<Vec<_>>(),
            matrix,
            survey: start.survey,
            traces: start.traces.as_deref(),
            log: &start.log,
            activity: &start.subject.version.short,
        };
        loop {
            signals::was_resumed();
            let measured = self.watch.measure_with(&start.control, lab, &order)?;
            if measured.went_badly() {
                self.require_a_sound_job()?;
            }
            // A job that Slurm suspended has timed its own suspension.
            if !signals::was_resumed() {
                return Ok(Some(measured));
            }
            signals::check()?;
            self.clear_the_other_nodes()?;
        }
    }

    fn require_a_sound_job(&self) -> Result<()> {
        match self.allocation.as_ref().is_none_or(Allocation::is_sound) {
            true => signals::check(),
            false => Err(Error::interrupted()),
        }
    }

    fn clear_the_other_nodes(&self) -> Result<()> {
        match self.allocation.as_ref().is_none_or(Allocation::end_steps) {
            true => Ok(()),
            false => Err(Error::interrupted()),
        }
    }
}
