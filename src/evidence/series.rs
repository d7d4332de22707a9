//! A series is one metric of one workload. This chooses which ones are worth judging.

use baselines::Reading;
use metrics::{Metric, WorkloadLabel, parity};
use serde::{Deserialize, Serialize};

use super::question::Question;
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

/// The metrics of a reading that are judged, each with whether it is primary.
pub fn judged(reading: &Reading, question: &Question) -> Vec<(Metric, bool)> {
    let measurement = &reading.measurement;
    let has = |metric: &Metric| measurement.metrics.contains_key(metric.name());
    if !question.metrics.is_empty() {
        return question
            .metrics
            .iter()
            .filter(|metric| has(metric))
            .map(|metric| (metric.clone(), true))
            .collect();
    }
    let mut standard: Vec<Metric> = measurement
        .metrics
        .keys()
        .filter_map(|name| name.parse().ok())
        .collect();
    if question.own_bench {
        // The lab adds it to whatever the command prints.
        standard.retain(|metric| metric.name() != "startup" || measurement.metrics.len() == 1);
    }
    let rank = |metric: &Metric| USUAL.iter().position(|name| *name == metric.name());
    standard.sort_by_key(|metric| rank(metric).unwrap_or(USUAL.len()));
    if question.own_bench && standard.len() <= MOST_HAND_PICKED {
        return standard.into_iter().map(|metric| (metric, true)).collect();
    }
    if standard.iter().any(|metric| rank(metric).is_some()) {
        // A tail of too few requests is only their maximum. A median of one is still a fair figure for the start.
        let is_sound =
            |name: &str| name.ends_with(".median") || !measurement.thin.contains_key(name);
        standard.retain(|metric| rank(metric).is_some() && is_sound(metric.name()));
    }
    let has_primary = standard
        .iter()
        .any(|metric| PRIMARY.contains(&metric.name()));
    standard
        .into_iter()
        .map(|metric| {
            (
                metric.clone(),
                !has_primary || PRIMARY.contains(&metric.name()),
            )
        })
        .collect()
}
