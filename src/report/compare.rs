//! The report of a comparison.

pub(super) mod unjudged;

use std::collections::BTreeSet;

use bisect::Doubt;
use serde::Serialize;

use super::charts::{self, Chart, TwoSides};
use super::compare_results::{Basis, Difference};
use super::page::{Page, Tone, links_to_ends};
use super::rows::{self, Row, Verdict};
use super::run::End;
use super::{Output, caveats, leads, words};
use crate::cli::{carry, values};
use crate::differences::Lead;
use crate::duel::stored::BaselineUsed;
use crate::duel::{Plan, Record};
use crate::error::Exit;
use crate::evidence::cost::Cost;
use crate::evidence::round::Trial;
use crate::hunt::conclusion::{LESS_NOISE, at_least};

const MOST_BOUNDS_NAMED: usize = 5;

#[derive(Serialize)]
pub struct Comparison {
    /// Absent where nothing was measured.
    pub id: Option<String>,
    pub simulated: bool,
    pub verdict: Verdict,
    pub reason: String,
    pub good: End,
    pub bad: End,
    pub rows: Vec<Row>,
    /// Metrics that are not in `rows`, and moved clearly.
    pub unjudged: Vec<unjudged::Moved>,
    pub cost: Option<Cost>,
    pub hint: Option<String>,
    pub rests_on: Basis,
    pub baseline: Option<BaselineUsed>,
    pub differences: Vec<Difference>,
    /// What else differs between the sides, the likeliest cause first.
    pub leads: Vec<Lead>,
    #[serde(skip)]
    pub names: [String; 2],
    #[serde(skip)]
    pub log: Option<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub notes: Vec<String>,
    #[serde(skip)]
    charts: Vec<Chart>,
    #[serde(skip)]
    curves: Vec<Chart>,
    #[serde(skip)]
    links: Vec<(String, String)>,
    /// What to run next, and what for.
    #[serde(serialize_with = "only_the_command")]
    pub next: Option<(&'static str, String)>,
}

fn only_the_command<S: serde::Serializer>(
    next: &Option<(&str, String)>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    next.as_ref().map(|(_, line)| line).serialize(serializer)
}

impl Comparison {
    pub fn of_duel(record: &Record) -> Self {
        let (plan, sides) = (&record.plan, record.sides());
        let settings = plan.question.settings();
        let mut report = match record
            .stands_alone()
            .and_then(|stored| record.against_stored(stored))
        {
            Some((paired, step)) => Self::of_results(
                &paired,
                &step.comparison,
                &settings,
                plan.ends(),
                plan.names(),
            ),
            None => {
                let rows = rows::of_whole_sides(&sides, &settings);
                let verdict = sides.so_far(&settings).verdict.into();
                let primary = sides.primary_metrics();
                let mut report = Self::new(verdict, rows, plan.ends(), plan.names(), &primary);
                report.draw(&TwoSides::measured(&sides, plan.names()), &primary);
                report.note_unjudged(unjudged::of_sides(&sides, &settings));
                report
            }
        };
        let verdict = report.verdict;
        report.simulated = plan.question.simulated;
        report.leads = leads::of_duel(record);
        report.links = links_to_ends(
            plan.question.web.as_deref(),
            plan.sides
                .each_ref()
                .map(|side| (side.name.as_str(), side.version.as_str())),
        );
        (report.id, report.cost) = (Some(record.run.id.clone()), Some(record.cost()));
        report.notes = plan.question.sizing_notes();
        report.warnings.extend(plan.question.warnings());
        report.warnings.extend(sides.warnings());
        if let Some(stored) = &plan.stored {
            report.note_the_stored_side(stored, record, &sides);
        }
        if let Some(flags) = report.search_flags(plan) {
            let line = carry::command_line(&plan.question.command, "run", &flags, &[]);
            report.next = Some((
                "To find the change",
                words::shell_line(line.iter().map(String::as_str)),
            ));
        }
        let mut obstacles = record.obstacles(&sides);
        if let Some((side, build)) = record.unbuilt() {
            report.verdict = Verdict::Inconclusive;
            report.reason = format!(
                "{} does not build: {}.",
                side.name,
                build.failure.as_deref().unwrap_or_default()
            );
            report.hint = Some(
                "Mend --build, or choose another version. The same command tries the build again."
                    .to_owned(),
            );
            report.log = Some(build.log.clone());
        } else if !obstacles.is_empty() && verdict != Verdict::Regressed {
            let obstacle = obstacles.remove(0);
            report.refuse(obstacle.reason, obstacle.hint);
            report.log = obstacle.log;
        } else if record.next().is_some() && verdict != Verdict::Regressed {
            report.verdict = Verdict::Inconclusive;
            report.reason = format!(
                "{} {}.",
                unsettled(plan.names(), &report.rows),
                plan.question
                    .stopped
                    .as_deref()
                    .unwrap_or("The comparison is not finished")
            );
            report.hint = Some(format!("{} {LESS_NOISE}", plan.question.how_to_go_on()));
            report.next = Some(("To go on", plan.question.line_to_go_on()));
        }
        let unsaid = obstacles.into_iter().map(|obstacle| obstacle.reason);
        let excused = sides.mismatches.iter().filter(|mismatch| mismatch.optional);
        (report.warnings).extend(unsaid.chain(excused.map(|mismatch| mismatch.left_out())));
        let name = |trial: &Trial| {
            plan.names()[usize::from(trial.pairing.side == Some(bisect::Side::Bad))]
        };
        report
            .warnings
            .extend(caveats::translations(&record.trials, name));
        report
            .warnings
            .extend(caveats::unused_patches(&plan.question, &record.builds));
        report.warnings.extend(caveats::other_method(
            &record.builds,
            plan.sides
                .each_ref()
                .map(|side| (side.version.as_str(), side.name.as_str())),
        ));
        report
    }

    /// `primary` are the metrics in which an `unchanged` verdict rules a regression out.
    pub fn new(
        verdict: Verdict,
        rows: Vec<Row>,
        [good, bad]: [End; 2],
        names: [&str; 2],
        primary: &[&str],
    ) -> Self {
        let [before, after] = names;
        let largest = |wanted: Verdict| largest(&rows, wanted, primary);
        let bound = rows
            .iter()
            .filter(|row| primary.contains(&row.metric.as_str()))
            .filter_map(|row| row.ruled_out)
            .reduce(f64::max);
        let reason = match verdict {
            Verdict::Regressed => format!(
                "{after} is worse than {before}{}.",
                largest(verdict).unwrap_or_default()
            ),
            Verdict::Improved => format!(
                "{after} is better than {before}{}.{}",
                largest(verdict).unwrap_or_default(),
                wider_bounds(&rows)
            ),
            Verdict::Unchanged => {
                let bound = bound.map(|bound| {
                    format!(
                        ": a loss of {} or more in {} is ruled out",
                        at_least(bound),
                        primary.join(" or ")
                    )
                });
                format!(
                    "{after} is no worse than {before}{}.{}",
                    bound.unwrap_or_default(),
                    wider_bounds(&rows)
                )
            }
            Verdict::Inconclusive | Verdict::NotComparable => unsettled(names, &rows),
        };
        let too_noisy = verdict == Verdict::Inconclusive
            && rows.iter().any(|row| row.doubt == Some(Doubt::TooNoisy));
        let hint = too_noisy.then(|| LESS_NOISE.to_owned());
        Self {
            id: None,
            simulated: false,
            verdict,
            reason,
            good,
            bad,
            rows,
            unjudged: Vec::new(),
            cost: None,
            hint,
            rests_on: Basis::Interleaved,
            baseline: None,
            differences: Vec::new(),
            leads: Vec::new(),
            names: names.map(str::to_owned),
            log: None,
            warnings: Vec::new(),
            notes: Vec::new(),
            charts: Vec::new(),
            curves: Vec::new(),
            links: Vec::new(),
            next: None,
        }
    }

    pub(super) fn note_unjudged(&mut self, moved: Vec<unjudged::Moved>) {
        self.warnings.extend(unjudged::warning(&moved));
        self.unjudged = moved;
    }

    pub fn passes(&self) -> bool {
        [Verdict::Unchanged, Verdict::Improved].contains(&self.verdict)
    }

    /// The trials and latencies drawn are those of the row that the verdict names.
    pub(super) fn draw(&mut self, sides: &TwoSides<'_>, primary: &[&str]) {
        let named = largest_row(&self.rows, self.verdict, primary);
        let trials = named.and_then(|row| sides.trials(row));
        let heat = charts::heat_map("The change by workload and metric", &self.rows);
        self.curves = sides.curves(named.map(|row| &row.workload));
        self.charts = trials.into_iter().chain(heat).collect();
    }

    /// What `run` needs to search between the two sides, where a regression lies between two versions.
    pub fn search_flags(&self, plan: &Plan) -> Option<Vec<String>> {
        let [good, bad] = &plan.sides;
        if self.verdict != Verdict::Regressed
            || self.rests_on == Basis::Stored
            || plan.unsearchable
            || good.version == bad.version
        {
            return None;
        }
        let mut flags = ["--good", &good.version, "--bad", &bad.version]
            .map(str::to_owned)
            .to_vec();
        // A metric with a threshold of its own may be one that the search would not look at, or not so closely.
        let regressed = || {
            self.rows
                .iter()
                .filter(|row| row.verdict == Verdict::Regressed)
        };
        let thresholds = &plan.question.thresholds;
        if let Some(row) = regressed()
            .next()
            .filter(|_| regressed().all(|row| thresholds.contains_key(&row.metric)))
        {
            let named = plan
                .question
                .metrics
                .iter()
                .find(|metric| metric.name() == row.metric);
            flags.extend([
                "--metric".to_owned(),
                named.map_or(row.metric.clone(), ToString::to_string),
                "--min-effect".to_owned(),
                values::as_percentage(thresholds[&row.metric]),
            ]);
        }
        Some(flags)
    }

    pub fn output(&self) -> Output {
        let (tone, lead, exit) = match self.verdict {
            Verdict::Regressed => (Tone::Bad, "Regressed", Exit::Regression),
            Verdict::Improved => (Tone::Good, "Improved", Exit::Answered),
            Verdict::Unchanged => (Tone::Good, "Unchanged", Exit::Answered),
            Verdict::Inconclusive => (Tone::Doubt, "Inconclusive", Exit::Undecided),
            Verdict::NotComparable => (Tone::Doubt, "Not comparable", Exit::Undecided),
        };
        let mut page = Page::default();
        page.headline(tone, format!("{lead}. {}", self.reason));
        page.links.clone_from(&self.links);
        if let Some(log) = &self.log {
            page.log(log);
        }
        page.charts(self.charts.clone());
        page.table(rows::table(
            "",
            self.names.each_ref().map(String::as_str),
            &rows::in_brief(&self.rows, None),
        ));
        page.table(leads::table("What differs", &self.leads));
        page.charts(self.curves.clone());
        let one_workload = self
            .rows
            .first()
            .filter(|first| self.rows.iter().all(|row| row.workload == first.workload));
        page.facts(vec![
            (
                "workload",
                one_workload
                    .map(|row| words::workload(&row.workload))
                    .unwrap_or_default(),
            ),
            (
                "cost",
                self.cost.map(|cost| cost.to_string()).unwrap_or_default(),
            ),
            (
                "basis",
                self.baseline
                    .as_ref()
                    .filter(|_| self.rests_on == Basis::Interleaved && self.id.is_some())
                    .map(|_| {
                        format!(
                            "{} was measured again, in turn with {}",
                            self.good.given, self.names[1]
                        )
                    })
                    .unwrap_or_default(),
            ),
            ("run", self.id.clone().unwrap_or_default()),
        ]);
        if let Some(hint) = &self.hint {
            page.text(hint);
            page.lead = Some(hint.clone());
        }
        if let Some((purpose, line)) = &self.next {
            page.command(*purpose, line);
        }
        Output::new(self, page, self.warnings.clone(), exit)
            .noting(&self.notes)
            .labelled(self.simulated)
    }
}

/// It names the open row that looks worst.
fn unsettled([before, after]: [&str; 2], rows: &[Row]) -> String {
    let open = rows
        .iter()
        .filter(|row| row.verdict == Verdict::Inconclusive);
    let worst = open.max_by(|a, b| a.loss().total_cmp(&b.loss()));
    let place = worst.map(|row| format!(" in {}{}", row.metric, words::at_workload(&row.workload)));
    format!(
        "A regression from {before} to {after} is neither shown nor ruled out{}.",
        place.unwrap_or_default()
    )
}

/// A sentence to follow another, with each noisy metric's widest bound. Empty if there is none.
fn wider_bounds(rows: &[Row]) -> String {
    let mut bounds: Vec<(&str, f64)> = rows
        .iter()
        .filter_map(|row| Some((row.metric.as_str(), row.held_to()?)))
        .collect();
    if bounds.is_empty() {
        return String::new();
    }
    bounds.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut seen = BTreeSet::new();
    bounds.retain(|(metric, _)| seen.insert(*metric));
    let named = (bounds.iter()).map(|(metric, bound)| format!("{metric} {}", at_least(*bound)));
    format!(
        " Noisy metrics were held to a wider bound, of about twice their noise: {}.",
        words::listed(named.collect(), MOST_BOUNDS_NAMED)
    )
}

/// The row with this verdict that moved most, a primary one if there is one.
fn largest_row<'r>(rows: &'r [Row], wanted: Verdict, primary: &[&str]) -> Option<&'r Row> {
    let size = |row: &Row| {
        (
            primary.contains(&row.metric.as_str()),
            row.change
                .map_or(0.0, |change| change.estimate.ln_1p().abs()),
        )
    };
    rows.iter()
        .filter(|row| row.verdict == wanted)
        .max_by(|a, b| {
            size(a)
                .partial_cmp(&size(b))
                .unwrap_or(std::cmp::Ordering::Equal)
        })
}

/// That row in words, such as `: tpot.median +12% at c8`.
pub(super) fn largest(rows: &[Row], wanted: Verdict, primary: &[&str]) -> Option<String> {
    let row = largest_row(rows, wanted, primary)?;
    let place = words::at_whole_workload(&row.workload);
    Some(format!(
        ": {} {}{place}",
        row.metric,
        words::change(&row.change?)
    ))
}
