//! The report of a run: the model that its JSON and its page are made from.

use baselines::Mark;
use bisect::{Find, Finding, Kind};
use engine::Version;
use metrics::{Change, Direction, WorkloadLabel};
use serde::Serialize;

use super::charts::Chart;
use super::dependencies::Dependency;
use super::follow_ups::FollowUp;
use super::follow_ups::merges::{AtMerge, searches_a_branch};
use super::rows::Row;
use super::run_evidence::{
    across_a_culprit, before_and_after, between_the_ends, curves, untestable, versions,
};
use super::{Output, caveats, leads, run_page, words};
use crate::cli::options::Method;
use crate::differences::Lead;
use crate::error::Exit;
use crate::evidence::cost::Cost;
use crate::hunt::assess::{Assessment, Standing, assess};
use crate::hunt::conclusion::{Conclusion, Outcome};
use crate::hunt::dependencies::Inside;
use crate::hunt::record::Record;
use crate::hunt::trail::Trail;

#[derive(Serialize)]
pub struct RunReport {
    pub id: String,
    pub outcome: Outcome,
    pub reason: String,
    /// False while the same command would measure more.
    pub finished: bool,
    pub simulated: bool,
    pub find: Find,
    pub good: End,
    pub bad: End,
    pub metric: Option<String>,
    pub workload: Option<WorkloadLabel>,
    /// From the good end to the bad end.
    pub gap: Option<Change>,
    pub ruled_out: Option<f64>,
    pub noise: Option<f64>,
    pub culprits: Vec<Culprit>,
    pub recoveries: Vec<Culprit>,
    /// Commits on the good end's own branch whose absence makes the gap. The change is that of taking each away.
    pub good_only: Vec<Culprit>,
    pub follow_ups: Vec<FollowUp>,
    /// Those that the culprits move, likeliest first.
    pub dependencies: Vec<Dependency>,
    /// Set where all versions here are a dependency's.
    pub dependency: Option<Inside>,
    /// What differs between the ends, the likeliest cause first.
    pub leads: Vec<Lead>,
    pub unexplained: Option<f64>,
    pub narrowed: Option<Narrowed>,
    pub untestable: Vec<Untestable>,
    /// Probed versions that have no prebuilt package, which is no fault of theirs.
    pub unavailable: Vec<String>,
    /// Every workload and metric, from the good end to the bad end.
    pub scouting: Vec<Row>,
    /// Every workload and metric, across the largest culprit.
    pub matrix: Vec<Row>,
    /// Those that were measured, tried, marked or named above, oldest first.
    pub versions: Vec<Measured>,
    pub cost: Cost,
    pub reused_trials: usize,
    pub first_trial_at: Option<String>,
    pub last_trial_at: Option<String>,
    pub command: String,
    pub next: String,
    pub hint: Option<String>,
    pub host: engine::Host,
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub notes: Vec<String>,
    /// The log whose end shows the cause.
    #[serde(skip)]
    pub log: Option<String>,
    /// Suspects on merged branches, which have no place among `versions`.
    #[serde(skip)]
    pub on_branches: Vec<Measured>,
    #[serde(skip)]
    pub curves: Vec<Chart>,
}

#[derive(Serialize)]
pub struct End {
    pub given: String,
    pub version: String,
}

#[derive(Clone, Serialize)]
pub struct Culprit {
    pub kind: Kind,
    pub suspects: Vec<String>,
    pub probability: f64,
    pub change: Change,
    pub share: f64,
    /// The last version without the change.
    pub parent: String,
    pub before_after: Vec<BeforeAfter>,
    /// What differs between the parent and the last suspect.
    pub leads: Vec<Lead>,
    pub merge: Option<AtMerge>,
}

/// Medians over all trials of the parent and of the last suspect.
#[derive(Clone, Serialize)]
pub struct BeforeAfter {
    pub metric: String,
    pub unit: &'static str,
    pub before: f64,
    pub after: f64,
}

#[derive(Clone, Serialize)]
pub struct Narrowed {
    pub suspects: Vec<String>,
    pub probability: f64,
}

#[derive(Clone, Serialize)]
pub struct Untestable {
    pub version: String,
    /// Absent only for a version that the user skipped.
    pub log: Option<String>,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Measured {
    pub version: String,
    pub name: String,
    #[serde(skip)]
    pub short: String,
    /// How it was obtained, if it was.
    pub how: Option<String>,
    /// The good end is 0.
    pub position: usize,
    pub subject: Option<String>,
    pub author: Option<String>,
    pub date: Option<String>,
    pub pr: Option<u64>,
    pub url: Option<String>,
    pub mark: Option<Mark>,
    /// Of the metric that was searched on, oldest first.
    pub values: Vec<f64>,
}

pub fn output(record: &Record) -> Output {
    let report = RunReport::of(record);
    let exit = match report.outcome {
        Outcome::Found | Outcome::NoRegression => Exit::Answered,
        Outcome::Inconclusive | Outcome::NotComparable => Exit::Undecided,
    };
    Output::new(
        &report,
        run_page::page(&report, record),
        report.warnings.clone(),
        exit,
    )
    .noting(&report.notes)
    .labelled(report.simulated)
}

impl RunReport {
    pub fn of(record: &Record) -> Self {
        let assessment = assess(record, &[]);
        let mut report = Self::new(record, &assessment, &Conclusion::of(record, &assessment));
        let mut on_branches = Vec::new();
        for (link, inner) in &record.follow_ups {
            if link.dependency.is_some() {
                report.absorb_dependency(link, Self::of(inner));
            } else if searches_a_branch(&record.plan, link, &inner.plan) {
                on_branches.push((link, inner, Self::of(inner)));
            } else {
                report.absorb(link, Self::of(inner));
            }
        }
        if let Standing::Searching { trail, verdict } = &assessment.standing {
            report.settle_merges(record, trail, &verdict.culprits, on_branches);
        }
        report.warnings.extend(
            record
                .plan
                .follow_ups
                .iter()
                .filter(|link| link.run.is_none())
                .map(|link| link.why.clone()),
        );
        let held = report
            .dependency
            .as_ref()
            .map(|inside| format!("The engine was held at {}.", inside.at.short));
        let mut sentences = vec![
            report.found(),
            report.reason.trim().to_owned(),
            held.unwrap_or_default(),
            report.found_in_dependencies(),
        ];
        sentences.retain(|sentence| !sentence.is_empty());
        report.reason = sentences.join(" ");
        if report.outcome == Outcome::Found && report.culprits.is_empty() {
            report.outcome = Outcome::Inconclusive;
            if report.reason.is_empty() {
                report.reason = match report.finished {
                    true => "The only change found is one that both ends have.",
                    false => "A follow-up search is not finished.",
                }
                .to_owned();
            }
            report.hint.get_or_insert("No commit of the bad end is shown to be at fault. Search from a --good on the bad end's own line, or port what only the good end has.".to_owned());
        }
        if let (Some(culprit), Some(engine), Method::Release, None) = (
            report.culprits.first(),
            &record.plan.engine,
            record.plan.method,
            &record.plan.inside,
        ) {
            let ends = words::shell_line([
                "--engine",
                engine,
                "--good",
                &culprit.parent,
                "--bad",
                &culprit.suspects[culprit.suspects.len() - 1],
            ]);
            report.hint = Some(format!(
                "A release holds many commits. To name the one, run `perfbisect run {ends}` with the same model and load."
            ));
        }
        report.next = report.next_step(record).1;
        report
    }

    fn new(record: &Record, assessment: &Assessment<'_>, conclusion: &Conclusion) -> Self {
        let plan = &record.plan;
        let (trail, verdict) = match &assessment.standing {
            Standing::Searching { trail, verdict } => (Some(trail), Some(verdict.as_ref())),
            _ => (None, None),
        };
        let ids = |range: &std::ops::RangeInclusive<usize>| {
            range
                .clone()
                .map(|at| plan.versions[plan.commit_at(at)].id.clone())
                .collect()
        };
        let named = |findings: Option<&Vec<Finding>>, on_own_branch: bool| -> Vec<Culprit> {
            let culprit = |(finding, trail): (&Finding, &Trail<'_>)| Culprit {
                kind: finding.kind,
                suspects: ids(&finding.suspects),
                probability: finding.probability,
                change: finding.change,
                share: finding.share,
                parent: plan.versions[finding.suspects.start() - 1].id.clone(),
                before_after: before_and_after(trail, finding),
                leads: leads::of_run(
                    record,
                    [finding.suspects.start() - 1, *finding.suspects.end()],
                ),
                merge: None,
            };
            findings
                .into_iter()
                .flatten()
                .filter(|finding| {
                    (*finding.suspects.end() <= plan.fork) == on_own_branch
                        && plan.twin_of(finding).is_none()
                })
                .filter_map(|finding| Some((finding, trail?)))
                .map(culprit)
                .collect()
        };
        let settings = plan.settings(Direction::Lower);
        let untestable = untestable(record, assessment);
        // Where nothing was searched, the first series stands for the comparison of the ends.
        let series = trail
            .map(|trail| &trail.series)
            .or(assessment.ends.series.first());
        let scouting = between_the_ends(plan, assessment);
        let largest = verdict.and_then(|verdict| {
            verdict
                .culprits
                .iter()
                .max_by(|a, b| a.share.total_cmp(&b.share))
        });
        let matrix = match (&assessment.matrix, trail, largest) {
            (Some(sides), Some(trail), Some(largest)) => {
                across_a_culprit(sides, trail, largest, &settings)
            }
            _ => Vec::new(),
        };
        let end = |given: &str, version: &Version| End {
            given: given.to_owned(),
            version: version.id.clone(),
        };
        Self {
            id: record.run.id.clone(),
            outcome: conclusion.outcome,
            reason: conclusion.reason.clone(),
            finished: assessment.next.is_none(),
            simulated: plan.question.simulated,
            find: plan.find,
            good: end(&plan.good_given, &plan.versions[0]),
            bad: end(&plan.bad_given, &plan.versions[plan.bad()]),
            metric: series
                .map(|series| &series.metric)
                .or(plan.question.metrics.first())
                .map(|metric| metric.name().to_owned()),
            workload: series.map(|series| series.label.clone()),
            gap: verdict.map_or(scouting.first().and_then(|row| row.change), |verdict| {
                verdict.gap
            }),
            ruled_out: conclusion.ruled_out,
            noise: verdict.and_then(|verdict| verdict.noise),
            culprits: named(verdict.map(|verdict| &verdict.culprits), false),
            good_only: named(verdict.map(|verdict| &verdict.culprits), true),
            follow_ups: Vec::new(),
            dependencies: plan.dependencies.iter().map(Dependency::from).collect(),
            dependency: plan.inside.clone(),
            leads: leads::of_run(record, [0, plan.bad()]),
            unavailable: record
                .failed_builds()
                .into_values()
                .filter(|build| build.origin.unavailable)
                .map(|build| build.version.clone())
                .collect(),
            recoveries: named(verdict.map(|verdict| &verdict.recoveries), false),
            unexplained: verdict.and_then(|verdict| verdict.unexplained),
            narrowed: verdict
                .and_then(|verdict| verdict.narrowed.as_ref())
                .map(|narrowed| Narrowed {
                    suspects: ids(&narrowed.suspects),
                    probability: narrowed.probability,
                }),
            versions: versions(record, trail, verdict, &untestable),
            untestable,
            scouting,
            matrix,
            cost: record.cost(),
            reused_trials: trail.map_or(0, |trail| {
                trail.points.iter().filter(|point| point.reused).count()
            }),
            first_trial_at: record
                .trials
                .first()
                .and_then(|trial| words::timestamp(trial.started_at)),
            last_trial_at: record
                .trials
                .last()
                .and_then(|trial| words::timestamp(trial.started_at)),
            command: words::shell_line(plan.question.command.iter().map(String::as_str)),
            next: String::new(),
            hint: conclusion.hint.clone(),
            host: plan.question.host.clone(),
            warnings: caveats::of_run(record, assessment),
            notes: plan.question.sizing_notes(),
            log: conclusion.log.clone(),
            on_branches: Vec::new(),
            curves: curves(plan, assessment, largest, series.map(|it| &it.label)),
        }
    }

    pub fn version(&self, id: &str) -> Option<&Measured> {
        let inner = || {
            self.follow_ups
                .iter()
                .find_map(|inner| inner.report.version(id))
        };
        self.versions
            .iter()
            .find(|version| version.version == id)
            .or_else(inner)
            .or_else(|| self.on_branches.iter().find(|commit| commit.version == id))
    }
}
