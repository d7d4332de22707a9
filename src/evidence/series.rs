//! A series is one metric of one workload. This chooses which ones are worth judging.

use baselines::Reading;
use metrics::{Metric, WorkloadLabel, parity};
use serde::{Deserialize, Serialize};

use super::question::{Criteria, Question};
use super::round::Round;

/// Tried where the user names no metric, in the order in which a search prefers them.
const USUAL: [&str; 9] = [
    "tpot.median",
    "throughput",
    "ttft.median",
    "itl.median",
    "acceptance_length",
    "goodput",
    "ttft.p99",
    "ttft.first_wave",
    "itl.p99",
];
/// `no_regression` rules a change out in these. The others can show a regression, but are often
/// too noisy to rule out a small one at any sensible cost.
const PRIMARY: [&str; 2] = ["tpot.median", "throughput"];
/// A bench command that prints more standard metrics than this prints all that it has, and not
/// what its author cares about.
const MOST_HAND_PICKED: usize = 4;

/// The store keeps this as JSON, inside a trial's pairing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeriesId {
    pub cell: String,
    /// Tells apart several results that one bench command prints.
    pub label: WorkloadLabel,
    pub metric: Metric,
}

impl SeriesId {
    pub fn is_tail(&self) -> bool {
        [".p90", ".p99", ".first_wave", ".steady"]
            .iter()
            .any(|ending| self.metric.name().ends_with(ending))
    }

    fn reading<'a>(&self, round: &Round<'a>) -> Option<&'a Reading> {
        let mut in_cell = round.readings().filter(|reading| reading.cell == self.cell);
        in_cell.find(|reading| reading.workload == self.label)
    }

    /// False where the round left this workload out, or the server was gone before its turn.
    pub fn was_tried(&self, round: &Round<'_>) -> bool {
        round.outcome_of(&self.cell).is_some()
    }

    pub fn usable_reading<'a>(&self, round: &Round<'a>) -> Result<&'a Reading, String> {
        round.outcome_of(&self.cell).unwrap_or(Ok(()))?;
        let reading = self
            .reading(round)
            .ok_or("the trial gave no result for this workload")?;
        parity::unusable(&reading.measurement).map_or(Ok(reading), Err)
    }

    pub fn value(&self, round: &Round<'_>) -> Result<f64, String> {
        let metrics = &self.usable_reading(round)?.measurement.metrics;
        metrics
            .get(self.metric.name())
            .copied()
            .ok_or_else(|| format!("the trial gave no {}", self.metric.name()))
    }
}

/// A metric's place among those that are tried where the user names none.
pub fn standard_order(name: &str) -> Option<usize> {
    USUAL.iter().position(|usual| *usual == name)
}

/// The metrics of a reading that are judged, each with whether it is primary.
pub fn judged(reading: &Reading, question: &Question) -> Vec<(Metric, bool)> {
    let measurement = &reading.measurement;
    let mut metrics = question.metrics.clone();
    if metrics.is_empty() {
        metrics.extend(
            measurement
                .metrics
                .keys()
                .filter_map(|name| name.parse().ok()),
        );
        let has_threshold = |metric: &Metric| question.thresholds.contains_key(metric.name());
        if question.own_bench {
            // The lab adds it to whatever the command prints.
            metrics.retain(|metric| {
                metric.name() != "startup"
                    || measurement.metrics.len() == 1
                    || has_threshold(metric)
            });
        }
        if question.own_bench && metrics.len() <= MOST_HAND_PICKED {
            let ordered = primary_among(metrics, &question.criteria());
            return ordered
                .into_iter()
                .map(|(metric, _)| (metric, true))
                .collect();
        }
        if metrics
            .iter()
            .any(|metric| standard_order(metric.name()).is_some())
        {
            // A tail of too few requests is only their maximum. A median of one is still a fair figure for the start.
            let is_sound =
                |name: &str| name.ends_with(".median") || !measurement.thin.contains_key(name);
            metrics.retain(|metric| {
                has_threshold(metric)
                    || (standard_order(metric.name()).is_some() && is_sound(metric.name()))
            });
        }
    }
    metrics.retain(|metric| measurement.metrics.contains_key(metric.name()));
    primary_among(metrics, &question.criteria())
}

/// The metrics in their usual order, each with whether a change in it must be ruled out.
pub fn primary_among(mut metrics: Vec<Metric>, criteria: &Criteria) -> Vec<(Metric, bool)> {
    let is_named = !criteria.metrics.is_empty();
    if !is_named {
        metrics.sort_by_key(|metric| standard_order(metric.name()).unwrap_or(USUAL.len()));
    }
    let all = is_named
        || !metrics
            .iter()
            .any(|metric| PRIMARY.contains(&metric.name()));
    let is_primary =
        |name: &str| all || PRIMARY.contains(&name) || criteria.thresholds.contains_key(name);
    metrics
        .into_iter()
        .map(|metric| (metric.clone(), is_primary(metric.name())))
        .collect()
}
