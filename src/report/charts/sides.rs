//! Charts of what two sides measured: their trials, their latencies, and speed against load.

use std::collections::BTreeMap;

use bisect::Side;
use metrics::{Measurement, QUANTILES, WorkloadLabel, median};

use super::{Chart, Curve, CurvePoint, Figure, Panel};
use crate::evidence::results::Paired;
use crate::evidence::sides::Sides;
use crate::hunt::trail::Trail;
use crate::report::rows::Row;
use crate::report::{plot, words};

const LATENCIES: [(&str, &str); 4] = [
    ("ttft", "Time to first token"),
    ("tpot", "Time per output token"),
    ("itl", "Inter-token latency"),
    ("e2el", "End-to-end latency"),
];
/// What other tools' results state of a distribution.
const STATED: [(&str, f64); 3] = [("median", 50.0), ("p90", 90.0), ("p99", 99.0)];

/// The workloads in which both sides did the same work. No other is drawn.
pub struct TwoSides<'a> {
    names: [&'a str; 2],
    workloads: Vec<Workload<'a>>,
}

struct Workload<'a> {
    label: &'a WorkloadLabel,
    trials: [Vec<&'a Measurement>; 2],
}

impl<'a> TwoSides<'a> {
    pub fn measured(sides: &'a Sides<'a>, names: [&'a str; 2]) -> Self {
        let workloads = (sides.series)
            .chunk_by(|a, b| a.cell == b.cell && a.label == b.label)
            .map(|series| &series[0])
            .filter(|series| sides.is_comparable(&series.cell))
            .map(|series| Workload {
                label: &series.label,
                trials: [Side::Good, Side::Bad].map(|side| {
                    let rounds = sides.rounds.iter().filter(|(on, _)| *on == side);
                    rounds
                        .filter_map(|(_, round)| series.usable_reading(round).ok())
                        .map(|reading| &reading.measurement)
                        .collect()
                }),
            });
        Self {
            names,
            workloads: workloads.collect(),
        }
    }

    /// Two versions of a search, in the one workload that it measured.
    pub fn searched(trail: &'a Trail<'a>, positions: [usize; 2], names: [&'a str; 2]) -> Self {
        let trials = positions.map(|position| {
            let points = trail.at(position).filter(|point| point.value.is_ok());
            points
                .filter_map(|point| trail.series.usable_reading(&point.round).ok())
                .map(|reading| &reading.measurement)
                .collect()
        });
        let label = &trail.series.label;
        Self {
            names,
            workloads: vec![Workload { label, trials }],
        }
    }

    pub fn stored(paired: &'a Paired, names: [&'a str; 2]) -> Self {
        let pairs = paired.pairs.iter().filter(|pair| pair.mismatch.is_none());
        let workloads = pairs.map(|pair| Workload {
            label: &pair.label,
            trials: (pair.sides.each_ref()).map(|side| side.measurements().collect()),
        });
        Self {
            names,
            workloads: workloads.collect(),
        }
    }

    /// The values behind one row of their table.
    pub fn trials(&self, row: &Row) -> Option<Chart> {
        let strip = |(name, values): (&&str, &Vec<f64>)| plot::Row {
            label: (*name).to_owned(),
            values: values.clone(),
            note: String::new(),
        };
        Chart::strips(
            format!("{}{} (a dot is a trial)", row.metric, at(&row.workload)),
            &row.metric,
            self.names.iter().zip(&row.values).map(strip).collect(),
        )
    }

    /// The latencies of `workload`, or else of the first one, and then all workloads together.
    pub fn curves(&self, workload: Option<&WorkloadLabel>) -> Vec<Chart> {
        let chosen = self.workloads.iter().find(|it| Some(it.label) == workload);
        let latencies = chosen
            .or(self.workloads.first())
            .and_then(|workload| self.latencies(workload));
        latencies.into_iter().chain(self.frontier()).collect()
    }

    fn chart(&self, title: String, note: &str, panels: Vec<Panel>) -> Option<Chart> {
        let sides = self.names.map(str::to_owned);
        (!panels.is_empty()).then(|| Chart::new(title, note, Figure::Panels { sides, panels }))
    }

    fn latencies(&self, workload: &Workload<'_>) -> Option<Chart> {
        let panel = |(family, name): (&str, &str)| {
            let curve = |side: usize| {
                let point = |(percent, ms): (f64, f64)| CurvePoint {
                    x: ms,
                    y: percent,
                    label: String::new(),
                    detail: format!(
                        "{}: p{percent} is {} ms",
                        self.names[side],
                        words::number(ms)
                    ),
                };
                let known = percentiles(&workload.trials[side], family);
                (known.len() > 1).then(|| Curve {
                    side,
                    points: known.into_iter().map(point).collect(),
                })
            };
            Some(Panel {
                x_title: format!("{name} (ms)"),
                y_title: "percentile".to_owned(),
                curves: vec![curve(0)?, curve(1)?],
            })
        };
        self.chart(
            format!("Latency distributions{}", at(workload.label)),
            "Further left is faster. A point is the median of that percentile over a side's trials.",
            LATENCIES.into_iter().filter_map(panel).collect(),
        )
    }

    /// A line joins workloads that differ only in their concurrency.
    pub fn frontier(&self) -> Option<Chart> {
        let mut lines: BTreeMap<_, Vec<(u32, [CurvePoint; 2])>> = BTreeMap::new();
        for (number, workload) in self.workloads.iter().enumerate() {
            let point = |side: usize| {
                let tpot = typical(&workload.trials[side], "tpot.median").filter(|ms| *ms > 0.0)?;
                let (x, y) = (
                    1000.0 / tpot,
                    typical(&workload.trials[side], "throughput")?,
                );
                Some(CurvePoint {
                    x,
                    y,
                    label: match (&workload.label.name, workload.label.concurrency) {
                        (Some(_), _) => words::workload_in_brief(workload.label),
                        (None, Some(streams)) => format!("c{streams}"),
                        (None, None) => String::new(),
                    },
                    detail: format!(
                        "{}{}: {} tok/s in all, {} for each user",
                        self.names[side],
                        at(workload.label),
                        words::number(y),
                        words::number(x)
                    ),
                })
            };
            let (Some(before), Some(after)) = (point(0), point(1)) else {
                continue;
            };
            let label = workload.label;
            let alone = label.concurrency.is_none().then_some(number);
            lines
                .entry((label.input_len, label.output_len, label.spec, alone))
                .or_default()
                .push((label.concurrency.unwrap_or(0), [before, after]));
        }
        if lines.values().map(Vec::len).sum::<usize>() < 2 {
            return None;
        }
        let curves = lines.into_values().flat_map(|mut line| {
            line.sort_by_key(|(streams, _)| *streams);
            [0, 1].map(|side| Curve {
                side,
                points: line.iter().map(|(_, both)| both[side].clone()).collect(),
            })
        });
        self.chart(
            "Throughput against interactivity".to_owned(),
            "Up and right is better. A point is a workload, and a line joins those of the same lengths.",
            vec![Panel {
                x_title: "Interactivity: 1000 / tpot.median (tok/s for each user)".to_owned(),
                y_title: "throughput (tok/s)".to_owned(),
                curves: curves.collect(),
            }],
        )
    }
}

fn at(label: &WorkloadLabel) -> String {
    match words::workload(label) {
        workload if workload.is_empty() => workload,
        workload => format!(" at {workload}"),
    }
}

fn typical(trials: &[&Measurement], metric: &str) -> Option<f64> {
    let values = trials.iter().filter_map(|trial| trial.metrics.get(metric));
    median(&values.copied().collect::<Vec<_>>())
}

/// Pairs of a percentile and its milliseconds: those that were kept, or else those that are stated.
fn percentiles(trials: &[&Measurement], family: &str) -> Vec<(f64, f64)> {
    let kept = |(at, percent): (usize, f64)| {
        let values = trials
            .iter()
            .filter_map(|trial| trial.quantiles.get(family)?.get(at).copied());
        Some((percent, median(&values.collect::<Vec<_>>())?))
    };
    let kept: Vec<_> = QUANTILES.into_iter().enumerate().filter_map(kept).collect();
    if !kept.is_empty() {
        return kept;
    }
    let stated = |(statistic, percent): (&str, f64)| {
        let metric = format!("{family}.{statistic}");
        let is_thin = trials.iter().any(|trial| trial.thin.contains_key(&metric));
        Some((percent, typical(trials, &metric).filter(|_| !is_thin)?))
    };
    STATED.into_iter().filter_map(stated).collect()
}
