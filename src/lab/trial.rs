//! One trial: a fresh server start, its workloads, and the end of everything that it started.

use std::path::Path;
use std::time::{Duration, Instant};

use baselines::{Failure, FailureKind, Reading};
use engine::{Build, Context, Probe, ServerSpec};
use metrics::{Measurement, WorkloadLabel, parity};
use workload::Readiness;

use super::cells::Cell;
use super::client::Client;
use super::profile::Capture;
use super::{Lab, Variant};
use crate::error::{Error, Result};
use crate::evidence::question::Survey;
use crate::report::words;
use crate::signals;

/// Each try is a new process, which would otherwise compete with the starting server.
const PAUSE_BETWEEN_READY_COMMANDS: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub build: &'a Build,
    pub variant: &'a Variant,
    /// They can share a start.
    pub cells: &'a [&'a Cell],
    /// The whole matrix, since a server is sized the same whichever of its workloads it gets.
    pub matrix: &'a [Cell],
    /// Ask what the server can do, in place of measuring.
    pub survey: bool,
    /// Have the engine write a trace into this folder, in place of measuring.
    pub traces: Option<&'a Path>,
    pub log: &'a Path,
    /// Leads the progress line.
    pub activity: &'a str,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Outcome {
    pub readings: Vec<Reading>,
    pub failure: Option<Failure>,
    pub survey: Option<Survey>,
    pub capture: Option<Capture>,
    /// The server never got ready, and never ended either.
    pub timed_out: bool,
    /// The build does not know a flag that cannot be left out.
    pub refused_a_flag: bool,
    /// What the failure says of the machine. It is believed where there is no control to start.
    pub trouble: Option<Error>,
}

impl Outcome {
    pub(super) fn fail(&mut self, kind: FailureKind, reason: String) {
        self.failure = Some(Failure { kind, reason });
    }
}

impl Lab<'_> {
    /// One start, with these very arguments.
    pub(super) fn attempt(
        &self,
        order: &Order<'_>,
        args: &[String],
        context: Context,
    ) -> Result<Outcome> {
        let script = self.commands.taking(args)?;
        let mut outcome = Outcome::default();
        let logged = std::fs::metadata(order.log).map_or(0, |log| log.len());
        let warning = if self.commands.serve.is_some() {
            let teardown = self.commands.teardown.clone();
            // Only a server that something can stop may outlive its command.
            let may_detach = teardown.is_some();
            let spec = ServerSpec {
                serve: script,
                teardown,
                context,
                log: order.log.to_owned(),
                may_detach,
            };
            self.progress
                .doing(&format!("{}: starting the server", order.activity));
            let mut server = engine::Server::start(&self.supervisor, spec)?;
            let measured = self.against(&mut server, order, &mut outcome);
            // Dropping it would end it too, but with the full grace even after Ctrl-C.
            let ended = server.shut_down(signals::stop_flag());
            if let (Err(_), Ok(Some(warning))) = (&measured, &ended) {
                self.progress.say(warning);
            }
            measured.and(ended.map_err(Error::from))?
        } else {
            let context = context.with_port(engine::fresh_port()?);
            let measured = self.own_bench(&script, &context, order, &mut outcome);
            let warning = self
                .commands
                .teardown
                .as_ref()
                .and_then(|script| self.supervisor.tear_down(script, &context, order.log));
            measured?;
            warning
        };
        outcome
            .readings
            .iter_mut()
            .for_each(|reading| reading.measurement.warnings.extend(warning.clone()));
        self.note_choices(order.log, logged, &mut outcome.readings);
        // A shutdown signals every process at once, and what then fails is not the version.
        if let Some(failure) = &mut outcome.failure {
            signals::check()?;
            let has_ended = !outcome.timed_out && failure.kind != FailureKind::Requests;
            let (cause, trouble) = engine::first_exception(order.log, logged, has_ended);
            let is_explained = failure.kind == FailureKind::Untestable
                || failure.reason.starts_with(super::own_bench::NO_NUMBER);
            if let Some(cause) =
                cause.filter(|cause| !is_explained && !failure.reason.contains(cause))
            {
                failure.reason = format!("{} ({})", failure.reason, words::shorten(&cause, 300));
            }
            outcome.trouble = trouble.map(Error::from);
        }
        Ok(outcome)
    }

    fn against(
        &self,
        server: &mut engine::Server,
        order: &Order<'_>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let stop = signals::stop_flag();
        let startup = match server.wait_ready(self.options.start_timeout, stop, |server| {
            self.probe(server, order.log)
        })? {
            Ok(seconds) => seconds,
            Err(failure) => {
                outcome.timed_out = failure.kind == engine::FailureKind::StartTimeout;
                outcome.fail(FailureKind::Start, failure.reason);
                return Ok(());
            }
        };
        let target = self.client.aim_at(&server.url())?.started_by_us();
        let workload = &order.cells[0].workload;
        // An engine can say that it is healthy and then die on its first prompt.
        let proven = if workload.cold || self.commands.ready.is_some() {
            Ok(())
        } else {
            Client::first_request(&target, workload, self.options.start_timeout)?
        };
        match (proven, &self.commands.bench) {
            (Err(cause), _) => outcome.fail(FailureKind::Requests, cause),
            (Ok(()), _) if let Some(folder) = order.traces => {
                self.traced(server, &target, order, folder, outcome)?
            }
            (Ok(()), Some(bench)) => {
                self.own_bench(bench, &server.context().outside(), order, outcome)?
            }
            (Ok(()), None) if order.survey => {
                match self.client.survey(&target, &self.wish, startup)? {
                    Ok(survey) => outcome.survey = Some(survey),
                    Err(cause) => outcome.fail(FailureKind::Requests, cause),
                }
            }
            (Ok(()), None) => self.built_in_load(&target, order, outcome)?,
        }
        if let Some(failure) = &mut outcome.failure
            && let Some(death) = server.died(stop)?
        {
            failure.reason = format!("{} ({})", death.reason, failure.reason);
        }
        for reading in &mut outcome.readings {
            reading
                .measurement
                .metrics
                .entry("startup".to_owned())
                .or_insert(startup);
        }
        Ok(())
    }

    fn probe(&self, server: &engine::Server, log: &Path) -> Result<Probe, Error> {
        let Some(ready) = &self.commands.ready else {
            return Ok(match self.client.probe(&server.url())? {
                Readiness::Ready => Probe::Ready,
                Readiness::Loading => Probe::NotYet("it still says that it is loading".to_owned()),
                Readiness::Unreachable(cause) => {
                    Probe::NotYet(format!("nothing answers on $PB_PORT ({cause})"))
                }
            });
        };
        let finished = self.supervisor.run(
            ready,
            &server.context().outside(),
            log,
            self.options.start_timeout,
            signals::stop_flag(),
        )?;
        if finished.success() {
            return Ok(Probe::Ready);
        }
        // It is meant to fail while the server is not there, so only a missing program is trouble.
        if finished.ending == engine::Ending::Exit(127)
            && let Some(error) = finished.trouble(ready)
        {
            return Err(error.into());
        }
        std::thread::sleep(PAUSE_BETWEEN_READY_COMMANDS);
        Ok(Probe::NotYet(format!("--ready {}", finished.ending)))
    }

    fn built_in_load(
        &self,
        target: &workload::Server,
        order: &Order<'_>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        for cell in order.cells {
            let begun = Instant::now();
            let activity = if order.cells.len() > 1 {
                format!("{}, {}", order.activity, cell.name)
            } else {
                order.activity.to_owned()
            };
            let measurement =
                self.client
                    .measure(target, &cell.workload, 0, self.progress, &activity)?;
            let unusable = parity::unusable(&measurement);
            let is_gone = unusable.is_some()
                && (measurement.work.stalled || target.readiness() != Readiness::Ready);
            outcome.readings.push(self.reading(
                cell,
                order,
                cell.label.clone(),
                measurement,
                begun.elapsed().as_secs_f64(),
            )?);
            if let Some(cause) = unusable.filter(|_| is_gone || order.cells.len() == 1) {
                outcome.fail(FailureKind::Requests, cause);
                break;
            }
        }
        Ok(())
    }

    fn own_bench(
        &self,
        bench: &engine::Script,
        context: &Context,
        order: &Order<'_>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        self.progress
            .doing(&format!("{}: running --bench", order.activity));
        let (cell, begun) = (order.cells[0], Instant::now());
        match self.run_bench(bench, context, order.log)? {
            Err(failure) => outcome.failure = Some(failure),
            Ok(results) => {
                let seconds = begun.elapsed().as_secs_f64() / results.len() as f64;
                for (printed, measurement) in results {
                    let label = if printed == WorkloadLabel::default() {
                        cell.label.clone()
                    } else {
                        WorkloadLabel {
                            spec: cell.label.spec,
                            concurrency: printed.concurrency.or(cell.label.concurrency),
                            name: printed.name.clone().or(cell.label.name.clone()),
                            ..printed
                        }
                    };
                    outcome.readings.push(self.reading(
                        cell,
                        order,
                        label,
                        measurement,
                        seconds,
                    )?);
                }
            }
        }
        Ok(())
    }

    fn reading(
        &self,
        cell: &Cell,
        order: &Order<'_>,
        workload: WorkloadLabel,
        measurement: Measurement,
        seconds: f64,
    ) -> Result<Reading> {
        Ok(Reading {
            cell: cell.name.clone(),
            conditions: self.conditions(cell, order.variant)?,
            workload,
            seconds,
            measurement,
        })
    }
}
