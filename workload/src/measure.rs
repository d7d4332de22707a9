//! One workload against one running server: prompts, warm-up, clearing, the measured requests.

use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use metrics::{Measurement, Work};

use crate::clearing::try_clearing;
use crate::driver::{Abort, Load, Outcome, drive};
use crate::file_limit::FileLimit;
use crate::prompts::{Batch, Seeds, Source};
use crate::request::Template;
use crate::summary::Summary;
use crate::wire::{Dialer, Failure};
use crate::{Error, Length, Server, Workload, arrivals};

/// The output of a warm-up request, unless the workload states its warm-up.
pub(crate) const SHORT_WARMUP_TOKENS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Prompts,
    Warmup,
    Measuring,
}

/// Requests of the current phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub phase: Phase,
    pub done: usize,
    pub total: usize,
}

#[derive(Clone, Copy)]
pub struct Control<'a> {
    /// Decides lengths, arrivals and prompts.
    pub seed: u64,
    /// Changes the prompts' words and nothing else. Give each repeat against one server start its
    /// own, to miss the prefix cache. Different workloads miss it anyway.
    pub salt: u64,
    pub stop: &'a AtomicBool,
    /// Called about ten times a second from the thread that takes the times: it must not block.
    pub progress: &'a dyn Fn(Progress),
}

impl<'a> Control<'a> {
    pub fn new(seed: u64, stop: &'a AtomicBool) -> Self {
        Self {
            seed,
            salt: 0,
            stop,
            progress: &|_| {},
        }
    }
}

pub(crate) struct Sender<'a> {
    server: &'a Server,
    workload: &'a Workload,
    control: &'a Control<'a>,
    dialer: Rc<Dialer>,
    pub template: Template,
    warnings: Vec<String>,
}

impl<'a> Sender<'a> {
    pub fn new(
        server: &'a Server,
        workload: &'a Workload,
        control: &'a Control<'a>,
    ) -> Result<Self, Error> {
        Ok(Self {
            server,
            workload,
            control,
            dialer: Rc::new(Dialer::new(server.root())?),
            template: Template::new(server, server.model(), workload),
            warnings: Vec::new(),
        })
    }

    pub fn send(
        &mut self,
        phase: Phase,
        batch: &Rc<Batch>,
        due: &[Duration],
    ) -> Result<Outcome, Error> {
        let total = batch.len();
        let report = |done| (self.control.progress)(Progress { phase, done, total });
        loop {
            let load = Load {
                dialer: Rc::clone(&self.dialer),
                template: self.template.clone(),
                batch: Rc::clone(batch),
                due: due.to_vec(),
                concurrency: self.workload.concurrency,
                stall_timeout: Duration::from_secs_f64(self.workload.stall_timeout),
            };
            let outcome = drive(load, self.control.stop, &report)?;
            match &outcome.abort {
                Some(Abort::Refused(failure)) => {
                    self.warnings.extend(self.template.drop_refused(failure));
                }
                _ => return Ok(outcome),
            }
        }
    }

    fn explain(&self, failure: &Failure) -> String {
        let hint = match failure.status {
            Some(401 | 403) => " (check the API key)",
            Some(404) if self.workload.chat() => {
                " (check the model's name, or drop the chat template)"
            }
            Some(404) => " (check the URL and the model's name)",
            _ => "",
        };
        format!("{}{hint}", self.server.quotable(&failure.message))
    }
}

/// Failed requests, and a server that hangs or dies, are in the measurement and not errors: ask
/// [`metrics::parity::unusable`] before using its numbers.
pub fn measure(
    server: &Server,
    workload: &Workload,
    control: &Control,
) -> Result<Measurement, Error> {
    workload.check_values()?;
    let (count, warmups) = (workload.request_count(), workload.warmup_count());
    let _room = FileLimit::raise_for(workload.concurrency.min(count.max(warmups)))?;
    let mut sender = Sender::new(server, workload, control)?;
    (control.progress)(Progress {
        phase: Phase::Prompts,
        done: 0,
        total: count as usize,
    });
    let seeds = Seeds::new(workload, control.seed, control.salt);
    let source = Source::new(server, server.model(), workload, seeds, control.stop);
    let batch = Rc::new(source.batch(Phase::Measuring, count, u32::MAX)?);

    let mut warmup = Outcome::default();
    if warmups > 0 {
        let most = workload.warmup.map_or(SHORT_WARMUP_TOKENS, |_| u32::MAX);
        let batch = Rc::new(source.batch(Phase::Warmup, warmups, most)?);
        warmup = sender.send(Phase::Warmup, &batch, &vec![Duration::ZERO; batch.len()])?;
        server.note_streams_served(workload.concurrency.min(warmups));
    }
    let mut warmup_failed = u64::from(warmups) - warmup.records.len() as u64;
    if warmup_failed == 0
        && let Some(failed) = try_clearing(server, workload, control)?
    {
        (warmup, warmup_failed) = (failed, 1);
    }
    let mut work = Work {
        warmup_failed,
        first_error: warmup
            .first_error
            .as_ref()
            .map(|failure| sender.explain(failure)),
        stalled: warmup.stalled(),
        ..Work::default()
    };
    if work.stalled {
        return Ok(Measurement {
            completed: Some(0),
            failed: Some(count.into()),
            work,
            ..Measurement::default()
        });
    }

    let burstiness = workload.burstiness.unwrap_or(1.0);
    let due = arrivals::schedule(count, workload.rate(), burstiness, &mut seeds.arrivals());
    let before = server.counters();
    let mut outcome = sender.send(Phase::Measuring, &batch, &due)?;
    server.note_streams_served(workload.concurrency.min(count));
    work.stalled = outcome.stalled();
    let counters = before
        .filter(|_| !work.stalled)
        .and_then(|before| Some(server.counters()?.since(before)));
    outcome.records.sort_unstable_by_key(|record| record.index);
    let summary = Summary {
        workload,
        batch: &batch,
        outcome: &outcome,
        counters: counters.unwrap_or_default(),
        greedy: sender.template.greedy(),
    };
    let mut measurement = summary.measurement();
    let error = outcome
        .first_error
        .as_ref()
        .map(|failure| sender.explain(failure));
    measurement.work.first_error = work.first_error.or(error);
    measurement.work.warmup_failed = work.warmup_failed;
    measurement.work.stalled = work.stalled;
    if !outcome.records.is_empty() {
        measurement.warnings.append(&mut sender.warnings);
    }
    Ok(measurement)
}

/// A real, tiny request: an engine can report health and then die on its first prompt.
/// `chat` chooses the route, for servers that have only one.
pub fn first_request(
    server: &Server,
    chat: bool,
    timeout: Duration,
    stop: &AtomicBool,
) -> Result<(), Error> {
    let workload = Workload {
        concurrency: 1,
        input_len: Length::fixed(4),
        output_len: Length::fixed(2),
        requests: Some(1),
        chat_template: Some(chat),
        cold: true,
        stall_timeout: timeout.as_secs_f64().clamp(0.001, 86_400.0),
        ..Workload::default()
    };
    match measure(server, &workload, &Control::new(0, stop))?
        .work
        .first_error
    {
        Some(cause) => Err(Error::Server(format!("the first request failed: {cause}"))),
        None => Ok(()),
    }
}

/// False for a model without a chat template, or a server without the chat route.
pub fn accepts_chat(server: &Server, stop: &AtomicBool) -> Result<bool, Error> {
    let timeout = Duration::from_secs_f64(Workload::default().stall_timeout);
    match first_request(server, true, timeout, stop) {
        Err(Error::Server(_)) => Ok(false),
        other => other.map(|()| true),
    }
}
