//! What `history` found: each series with its points and its changes.

use std::collections::{BTreeMap, BTreeSet};

use bisect::Shift;
use metrics::{Change, Direction, Metric, WorkloadLabel};
use serde::Serialize;

use super::words;
use crate::cli::options::HistoryOptions;
use crate::history::command::Narrowing;
use crate::history::order::{Order, Ordered};
use crate::history::records::Record;

/// What `run` takes when it is given none.
const DEFAULT_MIN_EFFECT: f64 = 0.02;

pub struct Asked<'a> {
    /// The user's own metrics whose direction is known.
    pub directions: Vec<Metric>,
    pub min_effect: f64,
    pub confidence: f64,
    pub history: &'a HistoryOptions,
}

#[derive(Serialize)]
pub struct HistoryReport<'a> {
    pub results: usize,
    pub min_effect: f64,
    pub series: Vec<Series<'a>>,
}

#[derive(Serialize)]
pub struct Series<'a> {
    pub workload: &'a WorkloadLabel,
    pub metric: &'a str,
    pub unit: &'static str,
    pub better: Option<Direction>,
    pub tool: &'a str,
    pub settings: &'a BTreeMap<String, String>,
    /// What differs from other series of this workload.
    pub set_apart_by: &'a BTreeMap<String, String>,
    pub order: Order,
    pub points: Vec<Point<'a>>,
    pub changes: Vec<Found<'a>>,
    pub drifts: Vec<Found<'a>>,
}

#[derive(Serialize)]
pub struct Point<'a> {
    pub version: Option<&'a str>,
    pub date: Option<String>,
    /// The median of its repeats.
    pub value: f64,
    /// Only where there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repeats: Vec<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outlier: bool,
}

#[derive(Serialize)]
pub struct Found<'a> {
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
    /// The indexes of those two among the points, which need have no versions.
    pub range: [usize; 2],
    /// The index of the point that most likely has a step first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub likeliest: Option<usize>,
    pub change: Change,
    pub verdict: Verdict,
    pub command: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Regressed,
    /// Nobody has said which way is better.
    Changed,
    Improved,
}

impl<'a> HistoryReport<'a> {
    pub fn new(groups: &[Ordered<'a>], asked: &Asked<'_>) -> Self {
        let mut series = Vec::new();
        for ordered in groups {
            let names: BTreeSet<&String> = ordered
                .group
                .records
                .iter()
                .flat_map(|record| record.metrics.keys())
                .collect();
            let date = |repeats: &Vec<&Record>| {
                words::timestamp(repeats.iter().filter_map(|record| record.date).min()?)
            };
            let dates: Vec<Option<String>> = ordered.versions.iter().map(date).collect();
            series.extend(
                names
                    .into_iter()
                    .map(|name| Series::new(ordered, name, &dates, asked)),
            );
        }
        Self {
            results: groups
                .iter()
                .map(|ordered| ordered.group.records.len())
                .sum(),
            min_effect: asked.min_effect,
            series,
        }
    }
}

fn values_of(repeats: &[&Record], metric: &str) -> Vec<f64> {
    let values = repeats.iter().flat_map(|record| {
        let runs = record.runs.get(metric).filter(|runs| !runs.is_empty());
        runs.map(Vec::as_slice)
            .or_else(|| record.metrics.get(metric).map(std::slice::from_ref))
    });
    values
        .flatten()
        .copied()
        .filter(|value| value.is_finite())
        .collect()
}

impl<'a> Series<'a> {
    fn new(
        ordered: &Ordered<'a>,
        metric: &'a str,
        dates: &[Option<String>],
        asked: &Asked<'_>,
    ) -> Self {
        let (mut points, values): (Vec<Point<'a>>, Vec<Vec<f64>>) =
            (ordered.versions.iter().zip(dates))
                .filter_map(|(repeats, date)| {
                    let values = values_of(repeats, metric);
                    let point = Point {
                        version: repeats[0].version.as_deref(),
                        date: date.clone(),
                        value: metrics::median(&values)?,
                        repeats: if values.len() > 1 {
                            values.clone()
                        } else {
                            Vec::new()
                        },
                        outlier: false,
                    };
                    Some((point, values))
                })
                .unzip();
        let changes = bisect::find_changes(&values, asked.min_effect, asked.confidence);
        changes
            .outliers
            .iter()
            .for_each(|at| points[*at].outlier = true);

        let stated = || {
            asked
                .directions
                .iter()
                .find(|own| own.name() == metric)
                .cloned()
        };
        let known: Option<Metric> = metric.parse().ok().or_else(stated);
        let narrowing = std::cell::LazyCell::new(|| {
            let min_effect = Some(asked.min_effect).filter(|share| *share != DEFAULT_MIN_EFFECT);
            Narrowing::new(ordered, asked.history, min_effect)
        });
        let found = |shift: &Shift| {
            let rose = shift.change.estimate > 0.0;
            let verdict = match &known {
                None => Verdict::Changed,
                Some(known) if rose == (known.better() == Direction::Lower) => Verdict::Regressed,
                Some(_) => Verdict::Improved,
            };
            // `run` finds the same commit whichever way is better, so an unknown direction is taken as against the change.
            let against = || {
                format!("{metric}:{}", if rose { "lower" } else { "higher" })
                    .parse()
                    .ok()
            };
            let (before, after) = (points[shift.before].version, points[shift.after].version);
            let command = before.zip(after).zip(known.clone().or_else(against));
            Found {
                before,
                after,
                range: [shift.before, shift.after],
                likeliest: shift.likeliest,
                change: shift.change,
                verdict,
                command: command.map(|(ends, metric)| {
                    narrowing.line(ends.into(), &metric, verdict == Verdict::Improved)
                }),
            }
        };
        let group = ordered.group;
        Self {
            workload: &group.workload,
            metric,
            unit: known.as_ref().map_or("", Metric::unit),
            better: known.as_ref().map(Metric::better),
            tool: &group.tool,
            settings: &group.settings,
            set_apart_by: &group.set_apart_by,
            order: ordered.order,
            changes: changes.steps.iter().map(found).collect(),
            drifts: changes.drifts.iter().map(found).collect(),
            points,
        }
    }
}
