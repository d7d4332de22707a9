//! How far a run has come, and what is still to pay.

use bisect::Phase;

use super::assess::{Assessment, Request};
use super::record::Record;
use crate::evidence::round::Stage;
use crate::report::words::{count, duration};

pub struct Forecast {
    pub phase: &'static str,
    pub suspects: usize,
    /// Unknown until the search has seen the noise.
    pub trials_left: Option<usize>,
    pub seconds_left: Option<f64>,
}

impl Forecast {
    pub fn of(record: &Record, assessment: &Assessment<'_>, next: &Request) -> Self {
        let phase = match (&next.stage, next.purpose.phase()) {
            (Stage::Matrix { .. }, _) => "measuring the change in every workload",
            (Stage::Fit, _) => "sizing the workloads",
            (Stage::Shorten { .. }, _) => "trying a shorter workload",
            (_, Phase::Reproduce) => "reproducing",
            (_, Phase::Confirm) => "confirming",
            (_, Phase::Search | Phase::Done) => "searching",
        };
        let progress = assessment
            .progress
            .filter(|progress| progress.phase != Phase::Done);
        let suspects = assessment
            .progress
            .map_or(record.plan.bad(), |progress| progress.suspects);
        let trials_left = progress
            .filter(|progress| progress.noise.is_some())
            .map(|progress| progress.trials_left);
        let alone: Vec<f64> = record
            .rounds()
            .iter()
            .filter_map(|round| round.seconds_alone(next.cells.first()?))
            .collect();
        // Each halving of the suspects takes about one new build.
        let builds_left = (suspects.max(1) as f64).log2().ceil();
        let seconds_left = trials_left
            .zip(metrics::median(&alone))
            .map(|(trials, each)| {
                trials as f64 * each + builds_left * typical_build_seconds(record).unwrap_or(0.0)
            });
        Self {
            phase,
            suspects,
            trials_left,
            seconds_left,
        }
    }

    pub fn in_words(&self) -> String {
        let suspects =
            (self.suspects > 0).then(|| format!("{} left", count(self.suspects, "suspect")));
        let time = self
            .trials_left
            .zip(self.seconds_left)
            .map(|(trials, seconds)| {
                format!(
                    "about {} and {} to go",
                    count(trials, "trial"),
                    duration(seconds)
                )
            });
        [Some(self.phase.to_owned()), suspects, time]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", ")
    }
}

/// The first build often fills a compiler cache, so the later ones say more about the next.
pub fn typical_build_seconds(record: &Record) -> Option<f64> {
    let built: Vec<f64> = record
        .builds
        .iter()
        .filter(|build| build.failure.is_none())
        .filter_map(|build| build.seconds)
        .collect();
    metrics::median(built.get(1..).unwrap_or_default()).or(built.first().copied())
}
