//! One pass over a trace's spans in order of time: each name's own time, and the gaps.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Fault;
use super::spool::{Span, Spool};

/// Over all threads.
const MAX_OPEN_SPANS: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// Anything that runs on the device, copies included.
    Kernel,
    Operator,
    /// The host waits for the device. That time is the kernels', and not the calling operator's.
    Blocked,
}

/// In nanoseconds.
pub struct Totals {
    /// By the name's number.
    pub times: Vec<f64>,
    pub device_idle: f64,
    pub host_idle: f64,
    pub devices: usize,
}

#[derive(Clone, Default)]
struct Gaps {
    busy_until: Option<i64>,
    total: f64,
}

impl Gaps {
    fn add(&mut self, span: Span) {
        let until = self.busy_until.unwrap_or(span.start);
        self.total += span.start.saturating_sub(until).max(0) as f64;
        self.busy_until = Some(until.max(span.end.0));
    }
}

/// A thread's time goes to the innermost span that is open.
#[derive(Clone, Default)]
struct Thread {
    /// Each ends before the one under it.
    open: Vec<Span>,
    now: i64,
}

impl Thread {
    fn advance(&mut self, to: i64, times: &mut [f64]) {
        while let Some(inner) = self.open.last() {
            let until = inner.end.0.min(to);
            times[inner.name as usize] += (until - self.now) as f64;
            self.now = until;
            if inner.end.0 > to {
                break;
            }
            self.open.pop();
        }
        self.now = to;
    }

    fn enter(&mut self, span: Span, times: &mut [f64]) {
        self.advance(span.start, times);
        // Rounding makes neighbours overlap. What ends inside this span gets no more time.
        while self
            .open
            .pop_if(|outer| outer.end.0 <= span.end.0)
            .is_some()
        {}
        self.open.push(span);
    }
}

pub fn add_up(
    spool: Spool,
    roles: &[Role],
    lanes: usize,
    stop: &AtomicBool,
) -> Result<Totals, Fault> {
    let mut times = vec![0.0; roles.len()];
    let mut threads = vec![Thread::default(); lanes];
    let mut devices = vec![Gaps::default(); lanes];
    let (mut host, mut open) = (Gaps::default(), 0);
    let visit = |span: Span| {
        if roles[span.name as usize] == Role::Kernel {
            times[span.name as usize] += (span.end.0 - span.start) as f64;
            devices[span.lane as usize].add(span);
        } else {
            let thread = &mut threads[span.lane as usize];
            open -= thread.open.len();
            thread.enter(span, &mut times);
            open += thread.open.len();
            host.add(span);
        }
        open <= MAX_OPEN_SPANS && !stop.load(Relaxed)
    };
    spool.drain(visit).map_err(Fault::Scratch)?;
    if stop.load(Relaxed) {
        return Err(Fault::Interrupted);
    }
    if open > MAX_OPEN_SPANS {
        return Err(Fault::Limit(format!(
            "more than {MAX_OPEN_SPANS} operators run at once"
        )));
    }
    for thread in &mut threads {
        thread.advance(i64::MAX, &mut times);
    }
    devices.retain(|device| device.busy_until.is_some());
    Ok(Totals {
        times,
        device_idle: devices.iter().fold(0.0, |sum, device| sum + device.total),
        host_idle: host.total,
        devices: devices.len(),
    })
}
