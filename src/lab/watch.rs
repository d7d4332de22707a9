//! Whether the machine had other work around a trial.

use std::time::{Duration, Instant};

use engine::CpuMeter;

use super::Lab;
use super::trial::{Order, Outcome};
use crate::error::Result;
use crate::report::words;

/// How long the machine is watched for other work, and how seldom, so that it costs about 1%.
const WATCH: Duration = Duration::from_millis(200);
const WATCH_EVERY: Duration = Duration::from_secs(20);
/// Shares of the machine beyond which others disturb a measurement.
const BUSY_SHARE: f64 = 0.25;
const STOLEN_SHARE: f64 = 0.05;

pub struct Watch {
    last: Instant,
}

impl Watch {
    pub fn new() -> Self {
        Self {
            last: Instant::now(),
        }
    }

    /// The trial, with a warning on its readings if the machine had other work.
    pub fn trial(&mut self, lab: &Lab<'_>, order: &Order<'_>) -> Result<Outcome> {
        let mut warnings = Vec::new();
        if self.last.elapsed() >= WATCH_EVERY {
            let idle = CpuMeter::start();
            std::thread::sleep(WATCH);
            self.last = Instant::now();
            let cores = lab.host.cores;
            let busy = idle
                .read()
                .filter(|usage| usage.other_cores > (BUSY_SHARE * cores as f64).max(0.75));
            warnings.extend(busy.map(|usage| format!("The machine is busy: other programs used {:.1} of its {cores} cores just before a trial.", usage.other_cores)));
        }
        let meter = CpuMeter::start();
        let mut outcome = lab.trial(order)?;
        let throttled = meter
            .read()
            .filter(|usage| usage.seconds >= 1.0 && usage.steal > STOLEN_SHARE);
        warnings.extend(throttled.map(|usage| {
            format!(
                "The machine is throttled: its hypervisor took {} of the CPU during a trial.",
                words::percent(usage.steal)
            )
        }));
        outcome
            .readings
            .iter_mut()
            .for_each(|reading| reading.measurement.warnings.extend(warnings.clone()));
        Ok(outcome)
    }
}
