//! The user's own client: one run of `--bench`, and what it printed.

use std::path::Path;

use baselines::{Failure, FailureKind};
use engine::{Context, Ending, Script};
use metrics::{Measurement, WorkloadLabel};

use super::Lab;
use crate::error::Result;
use crate::signals;

/// As for `git bisect run`.
const UNTESTABLE: i32 = 125;
pub const NO_NUMBER: &str = "--bench printed no number";

impl Lab<'_> {
    /// Each result has as much of a label as the command's output gave it.
    pub(super) fn run_bench(
        &self,
        bench: &Script,
        context: &Context,
        log: &Path,
    ) -> Result<Result<Vec<(WorkloadLabel, Measurement)>, Failure>> {
        let finished = self.supervisor.run(
            bench,
            context,
            log,
            self.options.bench_timeout,
            signals::stop_flag(),
        )?;
        let failed = |kind, reason| Ok(Err(Failure { kind, reason }));
        // Docker has the same status for its own failures, so its words are looked at first.
        let is_declared = finished.ending == Ending::Exit(UNTESTABLE);
        if let Some(error) = finished
            .trouble(bench)
            .filter(|_| !is_declared || self.supply.in_a_container())
        {
            return Err(error.into());
        }
        if is_declared {
            return failed(
                FailureKind::Untestable,
                format!("--bench exited with status {UNTESTABLE}, which means untestable"),
            );
        }
        if !finished.success() {
            return failed(FailureKind::Bench, format!("--bench {}", finished.ending));
        }
        if finished.stdout_truncated {
            return failed(
                FailureKind::Bench,
                "--bench printed more than 64 MiB".to_owned(),
            );
        }
        let read = formats::read_named_numbers(&finished.stdout);
        if read.values.is_empty() {
            let doubts = read
                .warnings
                .first()
                .map(|warning| format!(" ({})", warning.trim_end_matches('.')));
            return failed(
                FailureKind::Bench,
                format!("{NO_NUMBER}{}", doubts.unwrap_or_default()),
            );
        }
        let measurement = Measurement {
            metrics: read.values,
            warnings: read.warnings,
            ..Measurement::default()
        };
        Ok(Ok(vec![(WorkloadLabel::default(), measurement)]))
    }
}
