//! The report of a comparison.

use bisect::Doubt;
use serde::Serialize;

use super::page::{Page, Tone};
use super::rows::{self, Row, Verdict};
use super::run::End;
use super::{Output, caveats, words};
use crate::duel::Record;
use crate::error::Exit;
use crate::evidence::cost::Cost;
use crate::evidence::round::Trial;
use crate::hunt::conclusion::{LESS_NOISE, at_least};

#[derive(Serialize)]
pub struct Comparison {
    /// Absent where nothing was measured.
    pub id: Option<String>,
    pub verdict: Verdict,
    pub reason: String,
    pub good: End,
    pub bad: End,
    pub rows: Vec<Row>,
    pub cost: Option<Cost>,
    pub hint: Option<String>,
    #[serde(skip)]
    pub names: [String; 2],
    #[serde(skip)]
    pub log: Option<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// What to run next, and what for.
    #[serde(skip)]
    pub next: Option<(&'static str, String)>,
}

impl Comparison {
    pub fn of_duel(record: &Record) -> Self {
        let (plan, sides) = (&record.plan, record.sides());
        let settings = plan.question.settings();
        let rows = rows::of_sides(&sides, &settings);
        let verdict = if rows.is_empty() {
            Verdict::Inconclusive
        } else {
            sides.so_far(&settings).verdict.into()
        };
        let [good, bad] = plan.sides.each_ref().map(|side| End {
            given: side.given.clone(),
            version: side.version.clone(),
        });
        let mut report = Self {
            id: Some(record.run.id.clone()),
            cost: Some(record.cost()),
            warnings: plan
                .question
                .notes
                .iter()
                .cloned()
                .chain(sides.warnings())
                .collect(),
            ..Self::new(
                verdict,
                rows,
                [good, bad],
                plan.names(),
                &sides.primary_metrics(),
            )
        };
        let command = words::shell_line(plan.question.command.iter().map(String::as_str));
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
        } else if let (Some(mismatch), false) = (
            sides.mismatches.iter().find(|mismatch| !mismatch.optional),
            verdict == Verdict::Regressed,
        ) {
            let place = if plan.question.cell_names().len() > 1 {
                format!(" in {}", mismatch.cell)
            } else {
                String::new()
            };
            report.verdict = Verdict::NotComparable;
            report.reason = format!(
                "The sides did not do the same work{place}: {}.",
                mismatch.reason
            );
            report.hint = Some(mismatch.hint().to_owned());
            report.log = mismatch.failed.as_ref().map(|trial| trial.log.clone());
        } else if record.next().is_some() && verdict != Verdict::Regressed {
            report.verdict = Verdict::Inconclusive;
            report.reason = format!(
                "{} {}.",
                unsettled(plan.names()),
                plan.question
                    .stopped
                    .as_deref()
                    .unwrap_or("The comparison is not finished")
            );
            report.hint = Some(format!(
                "A larger --budget or --max-trials continues from here. {LESS_NOISE}"
            ));
            report.next = Some(("To go on", command));
        }
        let left_out = sides
            .mismatches
            .iter()
            .filter(|mismatch| !report.reason.contains(&mismatch.reason))
            .map(|mismatch| mismatch.left_out());
        report.warnings.extend(left_out.collect::<Vec<_>>());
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
        let largest = |wanted: Verdict| {
            let size = |row: &Row| {
                (
                    primary.contains(&row.metric.as_str()),
                    row.change
                        .map_or(0.0, |change| change.estimate.ln_1p().abs()),
                )
            };
            let row = rows
                .iter()
                .filter(|row| row.verdict == wanted)
                .max_by(|a, b| {
                    size(a)
                        .partial_cmp(&size(b))
                        .unwrap_or(std::cmp::Ordering::Equal)
                })?;
            let workload = words::workload(&row.workload);
            let place = if workload.is_empty() {
                workload
            } else {
                format!(" at {workload}")
            };
            Some(format!(
                ": {} {}{place}",
                row.metric,
                words::change(&row.change?)
            ))
        };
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
                "{after} is better than {before}{}.",
                largest(verdict).unwrap_or_default()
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
                    "{after} is no worse than {before}{}.",
                    bound.unwrap_or_default()
                )
            }
            Verdict::Inconclusive | Verdict::NotComparable => unsettled(names),
        };
        let too_noisy = verdict == Verdict::Inconclusive
            && rows.iter().any(|row| row.doubt == Some(Doubt::TooNoisy));
        let hint = too_noisy.then(|| LESS_NOISE.to_owned());
        Self {
            id: None,
            verdict,
            reason,
            good,
            bad,
            rows,
            cost: None,
            hint,
            names: names.map(str::to_owned),
            log: None,
            warnings: Vec::new(),
            next: None,
        }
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
        if let Some(log) = &self.log {
            page.log(log);
        }
        page.table(rows::table(
            "",
            self.names.each_ref().map(String::as_str),
            &self.rows,
        ));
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
            ("run", self.id.clone().unwrap_or_default()),
        ]);
        if let Some(hint) = &self.hint {
            page.text(hint);
        }
        if let Some((purpose, line)) = &self.next {
            page.command(*purpose, line);
        }
        Output::new(self, page, self.warnings.clone(), exit)
    }
}

fn unsettled([before, after]: [&str; 2]) -> String {
    format!("A regression from {before} to {after} is neither shown nor ruled out.")
}
