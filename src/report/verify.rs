//! The report of a verification: how much of a gap a fix recovers, and what else it does.

mod measured;
mod stored;
mod unapplied;

pub use bisect::Recovered;
use bisect::{Extent, Recovery};
use metrics::{Change, Metric, WorkloadLabel};
use serde::{Deserialize, Serialize};
pub use unapplied::unapplied;

use super::compare_results::Basis;
use super::page::{Page, Tone};
use super::rows::{self, Row};
use super::run::End;
use super::words::at_workload as at;
use super::{Output, words};
use crate::duel::PlannedSide;
use crate::error::Exit;
use crate::evidence::cost::Cost;
use crate::evidence::series::standard_order;

const MOST_NAMED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Fixed,
    Partial,
    NotFixed,
    NoGap,
    Inconclusive,
    NotComparable,
}

/// Each side's mean, outliers aside.
#[derive(Clone, Copy, Serialize)]
pub struct Values {
    good: f64,
    bad: f64,
    fix: f64,
}

#[derive(Serialize)]
pub struct Verification {
    /// Absent where nothing was measured.
    pub id: Option<String>,
    pub simulated: bool,
    pub verdict: Verdict,
    /// A sentence that stands on its own.
    pub reason: String,
    /// False while the same command would measure more.
    pub finished: bool,
    pub recovered: Option<Recovered>,
    pub metric: Option<String>,
    unit: &'static str,
    pub workload: Option<WorkloadLabel>,
    good: End,
    bad: End,
    fix: End,
    values: Option<Values>,
    /// From the good side to the bad side.
    gap: Option<Change>,
    /// From the bad side to the fix.
    rows: Vec<Row>,
    /// Those of `rows` that regressed, apart from the gap itself growing.
    pub worsened: Vec<Row>,
    pub cost: Option<Cost>,
    rests_on: Basis,
    hint: Option<String>,
    next: Option<String>,
    #[serde(skip)]
    purpose: &'static str,
    #[serde(skip)]
    names: [String; 3],
    #[serde(skip)]
    log: Option<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub notes: Vec<String>,
}

fn whole_percent(fraction: f64) -> String {
    // Adding zero turns -0.0 into 0.0.
    format!("{:.0}%", (fraction * 100.0).round() + 0.0)
}

/// Such as `tpot.median +12.0% at c8`: each workload's largest loss, in a usual metric if there is one.
fn named(rows: &[Row]) -> String {
    let one = |rows: &[Row]| {
        let is_usual = |row: &Row| standard_order(&row.metric).is_some();
        let row = rows
            .iter()
            .max_by(|a, b| (is_usual(a).cmp(&is_usual(b))).then(a.loss().total_cmp(&b.loss())))?;
        let change = words::signed_percent(row.change?.estimate);
        Some(format!("{} {change}{}", row.metric, at(&row.workload)))
    };
    let workloads = rows.chunk_by(|a, b| a.workload == b.workload);
    words::listed(workloads.filter_map(one).collect(), MOST_NAMED)
}

impl Verification {
    fn new(sides: [&PlannedSide; 3], rows: Vec<Row>, rests_on: Basis) -> Self {
        let [good, bad, fix] = sides.map(PlannedSide::end);
        let names = sides.map(|side| side.name.clone());
        Self {
            id: None,
            simulated: false,
            verdict: Verdict::Inconclusive,
            reason: format!(
                "A gap from {} to {} is neither shown nor ruled out.",
                names[0], names[1]
            ),
            finished: true,
            recovered: None,
            metric: None,
            unit: "",
            workload: None,
            good,
            bad,
            fix,
            values: None,
            gap: None,
            rows,
            worsened: Vec::new(),
            cost: None,
            rests_on,
            hint: None,
            next: None,
            purpose: "",
            names,
            log: None,
            warnings: Vec::new(),
            notes: Vec::new(),
        }
    }

    fn note_the_gap(&mut self, workload: &WorkloadLabel, metric: &Metric, gap: Option<Change>) {
        (self.metric, self.unit) = (Some(metric.name().to_owned()), metric.unit());
        (self.workload, self.gap) = (Some(workload.clone()), gap);
        self.reason = format!(
            "How much of the gap {} recovers is not known yet.",
            self.names[2]
        );
    }

    fn note_the_recovery(&mut self, recovery: &Recovery) {
        let (
            Recovered {
                estimate,
                low,
                high,
            },
            [good, bad, fix],
        ) = (recovery.recovered, recovery.values);
        (self.recovered, self.values) = (Some(recovery.recovered), Some(Values { good, bad, fix }));
        let interval = low.zip(high).map(|(low, high)| {
            format!(
                " (95% interval {} to {})",
                whole_percent(low),
                whole_percent(high)
            )
        });
        let ending;
        (self.verdict, ending) = match recovery.extent {
            Some(Extent::Fixed) => (Verdict::Fixed, ""),
            Some(Extent::Partial) => (Verdict::Partial, ", a partial fix"),
            Some(Extent::NotFixed) if high.unwrap_or(estimate) < 0.0 => {
                (Verdict::NotFixed, ": it widens it")
            }
            Some(Extent::NotFixed) => (Verdict::NotFixed, ""),
            None => (
                Verdict::Inconclusive,
                ", and whether that closes it is open",
            ),
        };
        self.reason = format!(
            "{} recovers {} of the gap{}{ending}.",
            self.names[2],
            whole_percent(estimate),
            interval.unwrap_or_default()
        );
        if recovery.outliers > 0 {
            self.warnings.push(format!(
                "The share leaves out {}.",
                words::count(recovery.outliers, "gross outlier")
            ));
        }
    }

    fn no_gap(&mut self, evidence: &str) {
        self.verdict = Verdict::NoGap;
        self.reason = format!(
            "{} is no worse than {}, so there is nothing to recover: {evidence}.",
            self.names[1], self.names[0]
        );
        self.hint = Some("Check that --good and --bad are not swapped, and use the workload and --metric in which the slowdown was seen.".to_owned());
    }

    /// No share is given: one that was won by failing would be quoted all the same.
    fn refuse(&mut self, reason: String, hint: &str) {
        (self.verdict, self.reason) = (Verdict::NotComparable, reason);
        (self.recovered, self.values, self.hint) = (None, None, Some(hint.to_owned()));
    }

    fn refuse_for_lack_of(&mut self, workload: &WorkloadLabel, metric: &Metric) {
        self.refuse(
            format!(
                "The gap is in {}{}, and {} has no such result.",
                metric.name(),
                at(workload),
                self.names[2]
            ),
            "Measure the same workloads and metrics on all three sides.",
        );
    }

    /// `is_glaring` admits a row that has no repeats to give it a verdict.
    fn note_what_is_worsened(&mut self, is_glaring: impl Fn(&Row) -> bool) {
        let is_the_gap = |row: &Row| {
            Some(&row.workload) == self.workload.as_ref()
                && Some(&row.metric) == self.metric.as_ref()
        };
        let is_worse = |row: &Row| row.verdict == rows::Verdict::Regressed || is_glaring(row);
        self.worsened = (self.rows.iter())
            .filter(|row| is_worse(row) && !is_the_gap(row))
            .cloned()
            .collect();
        if !self.worsened.is_empty() && self.verdict != Verdict::NotComparable {
            self.reason += &format!(" The fix makes this worse: {}.", named(&self.worsened));
        }
    }

    pub fn suggest(&mut self, purpose: &'static str, line: String) {
        (self.purpose, self.next) = (purpose, Some(line));
    }

    pub fn output(&self) -> Output {
        let (tone, lead, exit) = match self.verdict {
            Verdict::Fixed if self.worsened.is_empty() => (Tone::Good, "Fixed:", Exit::Answered),
            Verdict::Fixed => (Tone::Doubt, "Fixed, at a price:", Exit::Answered),
            Verdict::Partial | Verdict::NotFixed => (Tone::Bad, "Not fixed:", Exit::Answered),
            Verdict::NoGap => (Tone::Doubt, "No gap:", Exit::Undecided),
            Verdict::Inconclusive => (Tone::Doubt, "Inconclusive.", Exit::Undecided),
            Verdict::NotComparable => (Tone::Doubt, "Not comparable.", Exit::Undecided),
        };
        let mut page = Page::default();
        page.headline(tone, format!("{lead} {}", self.reason));
        if let Some(log) = &self.log {
            page.log(log);
        }
        let values = self
            .values
            .map(|Values { good, bad, fix }| [good, bad, fix]);
        let side = |at: usize| match values {
            Some(values) => format!(
                "{}, {}",
                words::quantity(values[at], self.unit),
                self.names[at]
            ),
            None => self.names[at].clone(),
        };
        page.facts(vec![
            ("metric", self.metric.clone().unwrap_or_default()),
            (
                "workload",
                self.workload
                    .as_ref()
                    .map(words::workload)
                    .unwrap_or_default(),
            ),
            ("good", side(0)),
            ("bad", side(1)),
            ("fix", side(2)),
            (
                "gap",
                self.gap.as_ref().map(words::change).unwrap_or_default(),
            ),
            (
                "cost",
                self.cost.map(|cost| cost.to_string()).unwrap_or_default(),
            ),
            ("run", self.id.clone().unwrap_or_default()),
        ]);
        let shown = rows::in_brief(&self.rows, self.metric.as_deref());
        if shown.iter().any(|row| row.after.is_some()) {
            page.table(rows::table("What the fix changes", ["bad", "fix"], &shown));
        }
        if let Some(hint) = &self.hint {
            page.text(hint);
            page.lead = Some(hint.clone());
        }
        if let Some(line) = &self.next {
            page.command(self.purpose, line);
        }
        Output::new(self, page, self.warnings.clone(), exit)
            .noting(&self.notes)
            .labelled(self.simulated)
    }
}
