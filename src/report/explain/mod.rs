//! The report of an `explain`.

mod conclusion;

use bisect::{Setup, Side};
use metrics::{Change, WorkloadLabel};
use serde::Serialize;
use serde_json::json;

use super::charts::{self, Chart, TwoSides};
use super::page::{Page, Table, Tone, links_to_ends};
use super::profile::Profile;
use super::rows::{self, Row};
use super::run::End;
use super::{Output, caveats, leads, plot, words};
use crate::differences::{self, Lead};
use crate::error::Exit;
use crate::evidence::cost::Cost;
use crate::explain::factors::{Factor, Kind};
use crate::explain::{Plan, Record, Search, Workaround};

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
    /// No mix with only some of its items would run, so any of them may be innocent.
    pub inseparable: bool,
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
    pub simulated: bool,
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
    #[serde(skip)]
    notes: Vec<String>,
    #[serde(skip)]
    curves: Vec<Chart>,
    #[serde(skip)]
    links: Vec<(String, String)>,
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
            simulated: plan.question.simulated,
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
            links: links_to_ends(
                plan.question.web.as_deref(),
                plan.sides
                    .each_ref()
                    .map(|side| (side.name.as_str(), side.version.as_str())),
            ),
            curves: TwoSides::measured(&assessment.ends, plan.names())
                .curves(search.map(|search| &search.series.label)),
            notes: plan.question.sizing_notes(),
            warnings: [
                plan.question.warnings(),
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

    pub fn output(&self) -> Output {
        let (tone, lead, exit) = match self.outcome {
            Outcome::Found | Outcome::Unexplained => (Tone::Neutral, "", Exit::Answered),
            Outcome::NoRegression => (Tone::Good, "", Exit::Answered),
            Outcome::Inconclusive => (Tone::Doubt, "Inconclusive. ", Exit::Undecided),
            Outcome::NotComparable => (Tone::Doubt, "Not comparable. ", Exit::Undecided),
        };
        let mut page = Page::default();
        page.headline(tone, format!("{lead}{}", self.reason));
        page.links.clone_from(&self.links);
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
        let mut leads = self.leads.clone();
        leads.retain(|lead| {
            self.outcome != Outcome::Found
                || !matches!(
                    lead.kind,
                    differences::Kind::Flag | differences::Kind::Env | differences::Kind::Package
                )
        });
        page.table(leads::table("What differs", &leads));
        let row = |mix: &Mix| plot::Row {
            label: mix.name.clone(),
            values: mix.values.clone(),
            note: if mix.untestable { "untestable" } else { "" }.to_owned(),
        };
        match &self.metric {
            Some(metric) => {
                let rows: Vec<plot::Row> = self.mixes.iter().map(row).collect();
                let in_characters = plot::dots(&rows);
                let title = format!("{metric} by mix (a dot is a trial)");
                page.charts(Chart::strips(title, metric, rows).map(|chart| Chart {
                    in_characters,
                    ..chart
                }));
            }
            None => page.table(rows::table(
                "The two sides",
                self.names.each_ref().map(String::as_str),
                &rows::in_brief(&self.rows, None),
            )),
        }
        if self
            .rows
            .iter()
            .any(|row| row.workload != self.rows[0].workload)
        {
            page.charts(charts::heat_map("The change between the sides", &self.rows));
        }
        page.charts(self.curves.clone());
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
            .noting(&self.notes)
            .labelled(self.simulated)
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
