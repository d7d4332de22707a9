//! The versions and figures that a run's report lists beneath its answer.

mod untestable;

use std::collections::BTreeSet;

use bisect::{Finding, Kind, Verdict};
use engine::Version;
use metrics::{Change, Direction, Metric, WorkloadLabel};

use super::charts::{Chart, TwoSides};
use super::rows::{self, Row, Shows};
use super::run::{BeforeAfter, Measured, Untestable};
use crate::evidence::series::{SeriesId, is_sound};
use crate::evidence::sides::Sides;
use crate::hunt::assess::{Assessment, Standing};
use crate::hunt::plan::Plan;
use crate::hunt::record::Record;
use crate::hunt::trail::Trail;
pub use untestable::untestable;

/// The figures that stand beside a culprit, after the one that was searched on.
const BEFORE_AND_AFTER: [&str; 7] = [
    "ttft.median",
    "ttft.p99",
    "tpot.median",
    "itl.median",
    "e2el.median",
    "throughput",
    "acceptance_length",
];

pub fn before_and_after(trail: &Trail<'_>, finding: &Finding) -> Vec<BeforeAfter> {
    let searched = &trail.series.metric;
    let others = BEFORE_AND_AFTER
        .iter()
        .filter_map(|name| name.parse::<Metric>().ok())
        .filter(|metric| metric != searched);
    let row = |metric: Metric| {
        let median = |position: usize| {
            let points = trail.at(position).filter(|point| point.value.is_ok());
            let readings =
                points.filter_map(|point| trail.series.usable_reading(&point.round).ok());
            let values: Vec<f64> = readings
                .filter(|reading| {
                    metric == *searched || is_sound(&reading.measurement, metric.name())
                })
                .filter_map(|reading| reading.measurement.metrics.get(metric.name()).copied())
                .collect();
            metrics::median(&values)
        };
        let (before, after) = (
            median(finding.suspects.start() - 1)?,
            median(*finding.suspects.end())?,
        );
        Some(BeforeAfter {
            metric: metric.name().to_owned(),
            unit: metric.unit(),
            before,
            after,
        })
    };
    [searched.clone()]
        .into_iter()
        .chain(others)
        .filter_map(row)
        .collect()
}

/// Across the largest culprit as far as that has been measured, and else between the ends.
pub fn curves(
    plan: &Plan,
    assessment: &Assessment<'_>,
    largest: Option<&Finding>,
    workload: Option<&WorkloadLabel>,
) -> Vec<Chart> {
    let ends = TwoSides::measured(&assessment.ends, [plan.name(0), plan.name(plan.bad())]);
    let (Standing::Searching { trail, .. }, Some(largest)) = (&assessment.standing, largest) else {
        return ends.curves(workload);
    };
    let positions = [largest.suspects.start() - 1, *largest.suspects.end()];
    let names = positions.map(|at| plan.name(at));
    let frontier = (assessment.matrix.as_ref())
        .and_then(|sides| TwoSides::measured(sides, names).frontier())
        .or_else(|| ends.frontier());
    let mut curves = TwoSides::searched(trail, positions, names).curves(workload);
    curves.extend(frontier);
    curves
}

/// `number` is from a subject's `(#N)`. On GitLab that is an issue's, so the commit is linked, whose
/// page names its merge request.
fn pull_request_page(web: &str, number: u64, commit: &str) -> String {
    let host = web.split('/').nth(2).unwrap_or_default();
    let is = |name: &str| host.split('.').any(|label| label == name);
    if is("gitlab") {
        format!("{web}/commit/{commit}")
    } else if is("codeberg") || is("gitee") {
        format!("{web}/pulls/{number}")
    } else {
        format!("{web}/pull/{number}")
    }
}

/// Scouting stops once it has a lead, which may be short of a verdict. The search then measures
/// that series on the ends further, and its gap is the one that counts.
pub fn between_the_ends(plan: &Plan, assessment: &Assessment<'_>) -> Vec<Row> {
    let settings = plan.settings(Direction::Lower);
    let mut rows = rows::of_sides(&assessment.ends, &settings);
    if let Standing::Searching { trail, verdict } = &assessment.standing
        && let Some(gap) = verdict.gap.filter(|_| !verdict.culprits.is_empty())
    {
        let searched = searched_row(trail, gap, [0, plan.bad()]);
        let at = (assessment.ends.series.iter()).position(|series| *series == trail.series);
        match (searched, at) {
            (Some(row), Some(at)) if rows[at].verdict == rows::Verdict::Inconclusive => {
                rows[at] = row;
            }
            // The search went on in a shorter form of a workload.
            (Some(row), None) => rows.push(row),
            _ => {}
        }
        // Where the ends are the culprit's two sides, these rows stand in for its matrix.
        if let [only] = &verdict.culprits[..]
            && only.suspects == (1..=plan.bad())
        {
            let is_open = |row: &&mut Row| row.verdict == rows::Verdict::Inconclusive;
            for row in rows.iter_mut().filter(is_open) {
                *row = (row.clone()).beside_a_culprit(&only.change, settings.min_effect);
            }
        }
    }
    rows
}

/// The matrix has few trials a workload. Where they leave the searched series open, the search's count.
pub fn across_a_culprit(
    sides: &Sides<'_>,
    trail: &Trail<'_>,
    culprit: &Finding,
    settings: &bisect::Settings,
) -> Vec<Row> {
    let positions = [culprit.suspects.start() - 1, *culprit.suspects.end()];
    let describe = |(row, series): (Row, &SeriesId)| {
        let row = row.beside_a_culprit(&culprit.change, settings.min_effect);
        let is_open = *series == trail.series
            && row.verdict != rows::Verdict::NotComparable
            && row.shows == Some(Shows::Unclear);
        let searched = searched_row(trail, culprit.change, positions).filter(|_| is_open);
        searched.map_or(row, |mut row| {
            row.shows = Some(match row.verdict {
                rows::Verdict::Regressed => Shows::Worse,
                _ => Shows::Better,
            });
            row
        })
    };
    let rows = rows::of_sides(sides, settings).into_iter();
    rows.zip(&sides.series).map(describe).collect()
}

fn searched_row(trail: &Trail<'_>, change: Change, positions: [usize; 2]) -> Option<Row> {
    let values = positions.map(|at| {
        let values = trail.at(at).filter_map(|point| point.value.clone().ok());
        values.collect()
    });
    Row::of_a_confirmed_gap(&trail.series, change, values)
}

pub fn versions(
    record: &Record,
    trail: Option<&Trail<'_>>,
    verdict: Option<&Verdict>,
    untestable: &[Untestable],
) -> Vec<Measured> {
    let plan = &record.plan;
    let mut positions = BTreeSet::from([0, plan.bad()]);
    positions.extend(
        trail
            .iter()
            .flat_map(|trail| &trail.points)
            .map(|point| point.position),
    );
    let by_id = untestable
        .iter()
        .map(|entry| &entry.version)
        .chain(record.marks.keys());
    positions.extend(by_id.filter_map(|version| record.position(version)));
    if let Some(verdict) = verdict {
        for finding in verdict.culprits.iter().chain(&verdict.recoveries) {
            positions.extend([
                plan.commit_at(*finding.suspects.end()),
                finding.suspects.start() - 1,
                *finding.suspects.start(),
                *finding.suspects.end(),
            ]);
            positions.extend(
                finding
                    .suspects
                    .clone()
                    .filter(|_| finding.kind == Kind::Step),
            );
        }
        positions.extend(
            verdict
                .narrowed
                .iter()
                .flat_map(|narrowed| [*narrowed.suspects.start(), *narrowed.suspects.end()])
                .map(|at| plan.commit_at(at)),
        );
    }
    let measured = |position: usize| {
        let version = &plan.versions[position];
        Measured {
            name: plan.name(position).to_owned(),
            how: record
                .builds
                .iter()
                .rfind(|build| build.version == version.id && build.failure.is_none())
                .map(|build| build.origin.how.clone()),
            position,
            mark: record.marks.get(&version.id).copied(),
            values: trail
                .iter()
                .flat_map(|trail| trail.at(position))
                .filter_map(|point| point.value.clone().ok())
                .collect(),
            ..unmeasured(plan, version)
        }
    };
    positions.into_iter().map(measured).collect()
}

/// What the history says of a version, whether or not it is among the plan's.
pub fn unmeasured(plan: &Plan, version: &Version) -> Measured {
    Measured {
        version: version.id.clone(),
        name: version.short.clone(),
        short: version.short.clone(),
        how: None,
        position: 0,
        subject: version.subject.clone(),
        author: version.author.clone(),
        date: version.date.clone(),
        pr: version.pr,
        url: plan.web.as_ref().map(|web| match version.pr {
            Some(number) => pull_request_page(web, number, &version.id),
            None => format!("{web}/commit/{}", version.id),
        }),
        mark: None,
        values: Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_request_is_linked_as_its_host_spells_it() {
        for (web, rest) in [
            ("https://github.com/gitlab/r", "pull/7"),
            ("https://gitlab.example.org/o/r", "commit/abc"),
            ("https://codeberg.org/o/r", "pulls/7"),
            ("https://gitee.com/o/r", "pulls/7"),
        ] {
            assert_eq!(pull_request_page(web, 7, "abc"), format!("{web}/{rest}"));
        }
    }
}
