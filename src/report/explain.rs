//! The report of an `explain`.

use bisect::{Explained, Setup, Side};
use metrics::{Change, WorkloadLabel};
use serde::Serialize;
use serde_json::json;

use super::page::{Page, Table, Tone};
use super::profile::Profile;
use super::rows::{self, Row};
use super::run::End;
use super::{Output, caveats, leads, plot, words};
use crate::cli::carry;
use crate::differences::{self, Lead};
use crate::error::Exit;
use crate::evidence::cost::Cost;
use crate::explain::factors::{Factor, Kind};
use crate::explain::{Assessment, Plan, Record, Search, Workaround};
use crate::hunt::conclusion::{LESS_NOISE, at_least};

/// A smaller rest is within what the shares' own noise leaves.
const WORTH_NAMING: f64 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Found,
    /// There is a gap, and nothing that could be switched carries it.
    Unexplained,
    NoRegression,
    Inconclusive,
    NotComparable,
}

#[derive(Serialize)]
pub struct Cause {
    pub kind: Kind,
    /// What the bad side does. Several matter only together.
    pub items: Vec<String>,
    pub share: f64,
    pub change: Change,
    pub differences: Vec<Factor>,
}

/// One mix that was measured.
#[derive(Serialize)]
pub struct Mix {
    pub name: String,
    /// What it has of the bad side's.
    pub items: Vec<String>,
    pub values: Vec<f64>,
    pub untestable: bool,
}

#[derive(Serialize)]
pub struct Explanation {
    pub id: String,
    pub outcome: Outcome,
    pub reason: String,
    pub finished: bool,
    pub good: End,
    pub bad: End,
    pub metric: Option<String>,
    pub workload: Option<WorkloadLabel>,
    pub gap: Option<Change>,
    pub causes: Vec<Cause>,
    pub unexplained: Option<f64>,
    pub workarounds: Vec<Workaround>,
    pub leads: Vec<Lead>,
    pub profile: Option<Profile>,
    pub mixes: Vec<Mix>,
    /// Every workload and metric on the two sides.
    pub rows: Vec<Row>,
    pub cost: Cost,
    pub hint: Option<String>,
    pub next: Option<String>,
    #[serde(skip)]
    next_is_for: &'static str,
    #[serde(skip)]
    names: [String; 2],
    #[serde(skip)]
    log: Option<String>,
    #[serde(skip)]
    warnings: Vec<String>,
}

impl Explanation {
    pub fn of(record: &Record) -> Self {
        let (plan, assessment) = (&record.plan, record.assess());
        let search = assessment.search.as_ref();
        let mut cost = record.cost();
        plan.workarounds
            .iter()
            .for_each(|workaround| cost += workaround.cost);
        let mut report = Self {
            id: record.run.id.clone(),
            outcome: Outcome::Inconclusive,
            reason: String::new(),
            finished: assessment.next.is_none(),
            good: plan.sides[0].end(),
            bad: plan.sides[1].end(),
            metric: search.map(|search| search.series.metric.name().to_owned()),
            workload: search.map(|search| search.series.label.clone()),
            gap: search.and_then(|search| search.explanation.gap),
            causes: Vec::new(),
            unexplained: search.and_then(|search| search.explanation.unexplained),
            workarounds: plan.workarounds.clone(),
            leads: record.leads(),
            profile: plan.profile.clone(),
            mixes: search.map(|search| mixes(plan, search)).unwrap_or_default(),
            rows: rows::of_sides(&assessment.ends, &plan.question.settings()),
            cost,
            hint: None,
            next: None,
            next_is_for: "",
            names: plan.names().map(str::to_owned),
            log: None,
            warnings: [
                plan.question.notes.clone(),
                assessment.ends.warnings(),
                plan.profile_warnings.clone(),
            ]
            .concat(),
        };
        search.inspect(|search| report.name_causes(plan, search));
        report.conclude(record, &assessment);
        report.suggest(plan);
        let left_out = assessment
            .ends
            .mismatches
            .iter()
            .filter(|mismatch| !report.reason.contains(&mismatch.reason));
        report.warnings.extend(
            left_out
                .map(|mismatch| mismatch.left_out())
                .collect::<Vec<_>>(),
        );
        report.warnings.extend(caveats::other_method(
            &record.builds,
            plan.sides
                .each_ref()
                .map(|side| (side.version.as_str(), side.name.as_str())),
        ));
        report
    }

    fn name_causes(&mut self, plan: &Plan, search: &Search) {
        for cause in &search.explanation.causes {
            let differences: Vec<Factor> = cause
                .items
                .iter()
                .map(|at| plan.factors[*at].clone())
                .collect();
            match differences
                .iter()
                .find(|factor| factor.kind != Kind::Source)
            {
                Some(first) => self.causes.push(Cause {
                    kind: first.kind,
                    items: differences.iter().map(Factor::text).collect(),
                    share: cause.share,
                    change: cause.change,
                    differences,
                }),
                // Which commit it is, is a question for `run`.
                None => self.unexplained = Some(self.unexplained.unwrap_or(0.0) + cause.share),
            }
        }
        self.causes.sort_by(|a, b| b.share.total_cmp(&a.share));
    }

    fn conclude(&mut self, record: &Record, assessment: &Assessment<'_>) {
        let (plan, [good, bad]) = (&record.plan, record.plan.names());
        let explanation = assessment.search.as_ref().map(|search| &search.explanation);
        let gap = self
            .gap
            .zip(self.metric.as_ref())
            .map(|(gap, metric)| format!("{metric} {}", words::signed_percent(gap.estimate)))
            .unwrap_or_default();
        let mismatch = assessment
            .ends
            .mismatches
            .iter()
            .find(|mismatch| !mismatch.optional);
        let outcome = explanation.map(|explanation| explanation.outcome);
        let no_gap = assessment.no_gap.or(explanation
            .filter(|_| outcome == Some(Explained::NoGap))
            .map(|explanation| explanation.ruled_out.unwrap_or(plan.question.min_effect)));
        (self.outcome, self.reason) = if let Some(side) = plan.unbuilt {
            let build = record.builds.iter().rfind(|build| build.failure.is_some());
            self.log = build.map(|build| build.log.clone());
            self.hint = Some(
                "Mend --build, or choose another version. The same command tries the build again."
                    .to_owned(),
            );
            let cause = build
                .and_then(|build| build.failure.as_deref())
                .unwrap_or_default();
            (
                Outcome::Inconclusive,
                format!(
                    "{} does not build: {cause}.",
                    if side == Side::Good { good } else { bad }
                ),
            )
        } else if let (Some(mismatch), false) = (
            mismatch,
            matches!(outcome, Some(Explained::Found | Explained::Unexplained)),
        ) {
            (self.log, self.hint) = (
                mismatch.failed.as_ref().map(|trial| trial.log.clone()),
                Some(mismatch.hint().to_owned()),
            );
            (
                Outcome::NotComparable,
                format!("The sides did not do the same work: {}.", mismatch.reason),
            )
        } else if !self.causes.is_empty() {
            let said = |cause: &Cause| {
                format!(
                    "{} carries {}",
                    cause
                        .items
                        .iter()
                        .map(|item| format!("`{item}`"))
                        .collect::<Vec<_>>()
                        .join(" together with "),
                    share(cause.share)
                )
            };
            (
                Outcome::Found,
                format!(
                    "Found: {} of the gap ({gap}).",
                    self.causes
                        .iter()
                        .map(said)
                        .collect::<Vec<_>>()
                        .join(", and ")
                ),
            )
        } else if let (Some(ruled_out), true) = (no_gap, self.finished) {
            (
                Outcome::NoRegression,
                format!(
                    "There is no gap to explain: {bad} is not worse than {good} by {} or more.",
                    at_least(ruled_out)
                ),
            )
        } else if self.finished
            && matches!(outcome, Some(Explained::Found | Explained::Unexplained))
        {
            let place = if self.good.version == self.bad.version {
                "no one difference is shown to carry it"
            } else {
                "the engine's own change carries it"
            };
            let tried = if plan.factors.is_empty() {
                "The command lines are identical and no package differs, so"
            } else {
                "The differences were measured, and"
            };
            (
                Outcome::Unexplained,
                format!("{bad} is worse than {good} ({gap}). {tried} {place}."),
            )
        } else {
            let stopped = plan
                .question
                .stopped
                .as_ref()
                .map(|limit| format!(" {limit}."))
                .unwrap_or_default();
            self.hint = Some(LESS_NOISE.to_owned());
            (
                Outcome::Inconclusive,
                format!("No cause is shown, and none is ruled out.{stopped}"),
            )
        };
        if let Some((workaround, recovered)) = self.best_workaround() {
            self.reason = format!(
                "{} Workaround: `{}` recovers {} of the gap.",
                self.reason,
                line(&workaround.args),
                share(recovered)
            );
        }
    }

    fn best_workaround(&self) -> Option<(&Workaround, f64)> {
        let shown = self.workarounds.iter().filter_map(|workaround| {
            let recovered = workaround.recovered.as_ref()?;
            recovered
                .low
                .is_some_and(|low| low > 0.0)
                .then_some((workaround, recovered.estimate))
        });
        shown.max_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn suggest(&mut self, plan: &Plan) {
        let command = |target: &str, own: &[&str]| {
            line(&carry::command_line(
                &plan.question.command,
                target,
                own,
                &[],
            ))
        };
        let ends = ["--good", &self.good.version, "--bad", &self.bad.version];
        let package = self
            .causes
            .first()
            .and_then(|cause| match &cause.differences[..] {
                [
                    Factor {
                        kind: Kind::Package,
                        name,
                        good: Some(good),
                        bad: Some(bad),
                    },
                ] => Some((name, good.rsplit("==").next()?, bad.rsplit("==").next()?)),
                _ => None,
            });
        let has_a_gap = matches!(self.outcome, Outcome::Found | Outcome::Unexplained);
        let code_matters = has_a_gap
            && self.good.version != self.bad.version
            && self.unexplained.is_none_or(|rest| rest >= WORTH_NAMING);
        (self.next_is_for, self.next) = if !self.finished {
            (
                "To go on, with a larger --budget or --max-trials if one was reached",
                Some(line(&plan.question.command)),
            )
        } else if let Some((name, good, bad)) = package {
            (
                "To find the release",
                Some(command(
                    "run",
                    &[
                        "--dependency",
                        name,
                        "--at",
                        &self.bad.version,
                        "--good",
                        good,
                        "--bad",
                        bad,
                    ],
                )),
            )
        } else if code_matters && plan.is_one_commit {
            (
                "To measure a fix, such as its revert",
                Some(command(
                    "verify",
                    &[
                        &ends[..],
                        &["--fix", &format!("revert:{}", self.bad.version)],
                    ]
                    .concat(),
                )),
            )
        } else if code_matters && !plan.is_adjacent {
            (
                "To find the commit",
                Some(command(
                    "run",
                    &["--good", &self.good.given, "--bad", &self.bad.given],
                )),
            )
        } else {
            (
                "For a report to forward",
                has_a_gap.then(|| command("report", &[&self.id, "--format", "markdown"])),
            )
        };
    }

    pub fn output(&self) -> Output {
        let (tone, lead, exit) = match self.outcome {
            Outcome::Found | Outcome::Unexplained => (Tone::Neutral, "", Exit::Answered),
            Outcome::NoRegression => (Tone::Good, "", Exit::Answered),
            Outcome::Inconclusive => (Tone::Doubt, "Inconclusive. ", Exit::Undecided),
            Outcome::NotComparable => (Tone::Doubt, "Not comparable. ", Exit::Undecided),
        };
        let mut page = Page::default();
        page.headline(tone, format!("{lead}{}", self.reason));
        let measured = self
            .gap
            .as_ref()
            .zip(self.metric.as_ref())
            .map(|(gap, metric)| {
                format!(
                    "From {} to {}: {metric} {}, in {}.",
                    self.names[0],
                    self.names[1],
                    words::change(gap),
                    words::count(self.cost.trials, "trial")
                )
            });
        page.lead = self.hint.clone().or(measured);
        self.log.iter().for_each(|log| page.log(log));
        page.table(self.causes_table());
        let workaround = |workaround: &Workaround| {
            vec![
                line(&workaround.args),
                workaround.choice.clone(),
                workaround.reason.clone(),
            ]
        };
        page.table(Table::new(
            "Changed defaults, put back",
            &["arguments", "restore", "result"],
            self.workarounds.iter().map(workaround).collect(),
        ));
        if let Some(profile) = &self.profile {
            page.lead = Some(profile.headline());
            page.headline(Tone::Neutral, profile.headline());
            profile.show(&mut page);
        }
        page.table(leads::table("What differs", &self.leads));
        let row = |mix: &Mix| plot::Row {
            label: mix.name.clone(),
            values: mix.values.clone(),
            note: if mix.untestable { "untestable" } else { "" }.to_owned(),
        };
        match &self.metric {
            Some(metric) => page.verbatim(
                format!("{metric} by mix (a dot is a trial)"),
                plot::dots(&self.mixes.iter().map(row).collect::<Vec<_>>()),
            ),
            None => page.table(rows::table(
                "The two sides",
                self.names.each_ref().map(String::as_str),
                &rows::in_brief(&self.rows, None),
            )),
        }
        page.facts(vec![
            (
                "workload",
                self.workload
                    .as_ref()
                    .map(words::workload)
                    .unwrap_or_default(),
            ),
            (
                "gap",
                self.gap.as_ref().map(words::change).unwrap_or_default(),
            ),
            ("cost", self.cost.to_string()),
            ("run", self.id.clone()),
        ]);
        self.hint.iter().for_each(|hint| page.text(hint));
        self.next
            .iter()
            .for_each(|next| page.command(self.next_is_for, next));
        Output::new(self, page, self.warnings.clone(), exit)
    }

    fn causes_table(&self) -> Table {
        let mut rows = Vec::new();
        for cause in &self.causes {
            for (at, factor) in cause.differences.iter().enumerate() {
                let figures = if at == 0 {
                    [share(cause.share), words::change(&cause.change)]
                } else {
                    ["with the above".to_owned(), String::new()]
                };
                rows.push(sides_of(factor).into_iter().chain(figures).collect());
            }
        }
        let rest = self.unexplained.filter(|_| !rows.is_empty());
        rows.extend(rest.map(|rest| {
            vec![
                String::new(),
                "unexplained".to_owned(),
                share(rest),
                String::new(),
            ]
        }));
        Table::new(
            "Measured causes",
            &["good side", "bad side", ">share", "change"],
            rows,
        )
    }
}

fn sides_of(factor: &Factor) -> [String; 2] {
    [&factor.good, &factor.bad]
        .map(|side| words::shorten(side.as_deref().unwrap_or("(not set)"), 60))
}

fn share(fraction: f64) -> String {
    format!("{:.0}%", (fraction * 100.0).round() + 0.0)
}

fn line(command: &[String]) -> String {
    words::shell_line(command.iter().map(String::as_str))
}

/// From the good side to the bad side.
fn mixes(plan: &Plan, search: &Search) -> Vec<Mix> {
    let place = |setup: &Setup| match (plan.side_of(setup), setup) {
        (Some(Side::Good), _) | (_, Setup::Good) => None,
        (_, Setup::Mix(at_bad)) => Some((at_bad.len(), at_bad.clone())),
    };
    let mut trials: Vec<_> = search.trials.iter().collect();
    trials.sort_by_key(|trial| place(&trial.setup));
    let mix = |trials: &[&bisect::MixTrial]| Mix {
        name: plan.name_of(&trials[0].setup),
        items: place(&trials[0].setup)
            .iter()
            .flat_map(|(_, at_bad)| at_bad)
            .map(|at| plan.factors[*at].text())
            .collect(),
        values: trials.iter().filter_map(|trial| trial.value).collect(),
        untestable: trials.iter().all(|trial| trial.value.is_none()),
    };
    trials
        .chunk_by(|a, b| place(&a.setup) == place(&b.setup))
        .map(mix)
        .collect()
}

pub fn dry_run(plan: &Plan) -> Output {
    let unbuilt = [0, 1].map(|_| differences::End {
        origin: None,
        readings: Vec::new(),
    });
    let leads = differences::between(unbuilt, plan.pins(), &plan.question);
    let mut page = Page::default();
    page.headline(Tone::Neutral, format!("What differs from {} to {}. Packages show only after a build, and the engine's choices after a start.", plan.names()[0], plan.names()[1]));
    page.table(Table::new(
        "Would be measured",
        &["good side", "bad side"],
        plan.factors
            .iter()
            .map(|factor| sides_of(factor).to_vec())
            .collect(),
    ));
    page.table(leads::table("Pins", &leads));
    Output::new(
        &json!({ "dry_run": true, "causes": [], "differences": plan.factors, "leads": leads }),
        page,
        plan.question.notes.clone(),
        Exit::Answered,
    )
}
