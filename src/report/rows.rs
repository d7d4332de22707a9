//! Every workload and metric on two sides, as `compare` and a run's matrix show them.

use bisect::{Doubt, Judgement, Side};
use metrics::{Change, Direction, WorkloadLabel};
use serde::Serialize;

use super::page::{Table, Tone};
use super::words;
use crate::evidence::series::SeriesId;
use crate::evidence::sides::Sides;
use crate::hunt::conclusion::at_least;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Regressed,
    Improved,
    Unchanged,
    Inconclusive,
    NotComparable,
}

impl From<Judgement> for Verdict {
    fn from(judgement: Judgement) -> Self {
        match judgement {
            Judgement::Regressed => Self::Regressed,
            Judgement::Improved => Self::Improved,
            Judgement::Unchanged => Self::Unchanged,
            Judgement::Inconclusive => Self::Inconclusive,
        }
    }
}

/// What a row's 95% interval says of a change that is confirmed already. It describes and accuses
/// nobody, so it needs neither a verdict's many trials nor its correction across rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shows {
    Worse,
    Better,
    /// It excludes a change as large as the culprit's.
    NoSuchGap,
    Unclear,
}

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub workload: WorkloadLabel,
    pub metric: String,
    pub unit: &'static str,
    pub verdict: Verdict,
    pub change: Option<Change>,
    /// Medians over the trials of each side.
    pub before: Option<f64>,
    pub after: Option<f64>,
    /// A regression of this size or more is ruled out.
    pub ruled_out: Option<f64>,
    /// The loss that a noisy secondary metric is held to, in place of the minimum effect.
    pub wider_bound: Option<f64>,
    /// Only across a culprit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shows: Option<Shows>,
    #[serde(skip)]
    pub doubt: Option<Doubt>,
    /// There is one run a side.
    #[serde(skip)]
    pub from_one_run: bool,
    /// Of each trial, by side.
    #[serde(skip)]
    pub values: [Vec<f64>; 2],
    #[serde(skip)]
    better: Direction,
}

impl Row {
    pub fn new(
        workload: &WorkloadLabel,
        metric: &metrics::Metric,
        judged: &bisect::Row,
        values: [&[f64]; 2],
    ) -> Self {
        Self {
            workload: workload.clone(),
            metric: metric.name().to_owned(),
            unit: metric.unit(),
            verdict: judged.verdict.into(),
            change: judged.change,
            before: metrics::median(values[0]),
            after: metrics::median(values[1]),
            ruled_out: judged.ruled_out,
            wider_bound: judged.wider_bound,
            doubt: judged.doubt,
            shows: None,
            from_one_run: false,
            values: values.map(<[f64]>::to_vec),
            better: metric.better(),
        }
    }

    /// None unless the gap's interval lies to one side of zero, as a recovery may prevent.
    pub fn of_a_confirmed_gap(
        series: &SeriesId,
        gap: Change,
        values: [Vec<f64>; 2],
    ) -> Option<Self> {
        let (rose, fell) = (gap.low? > 0.0, gap.high? < 0.0);
        let better = series.metric.better();
        (rose || fell).then(|| Self {
            workload: series.label.clone(),
            metric: series.metric.name().to_owned(),
            unit: series.metric.unit(),
            verdict: match rose == (better == Direction::Lower) {
                true => Verdict::Regressed,
                false => Verdict::Improved,
            },
            change: Some(gap),
            before: metrics::median(&values[0]),
            after: metrics::median(&values[1]),
            ruled_out: None,
            wider_bound: None,
            doubt: None,
            shows: None,
            from_one_run: false,
            values,
            better,
        })
    }

    pub fn not_comparable(self) -> Self {
        Self {
            verdict: Verdict::NotComparable,
            ruled_out: None,
            wider_bound: None,
            ..self
        }
    }

    /// The values that are there can show a loss, and cannot rule one out.
    pub fn note_missing_values(&mut self) {
        if ![Verdict::Regressed, Verdict::NotComparable].contains(&self.verdict) {
            (self.verdict, self.doubt) = (Verdict::Inconclusive, Some(Doubt::NoValues));
            (self.ruled_out, self.wider_bound) = (None, None);
        }
    }

    /// By how much it got worse, as a fraction. It is negative for a gain.
    pub fn loss(&self) -> f64 {
        let change = self.change.map_or(0.0, |change| change.estimate);
        match self.better {
            Direction::Lower => change,
            Direction::Higher => -change,
        }
    }

    /// The wider bound, where the verdict rests on it.
    pub fn held_to(&self) -> Option<f64> {
        self.wider_bound
            .filter(|_| self.verdict == Verdict::Unchanged && self.shows.is_none())
    }

    pub fn verdict_with_its_bound(&self) -> String {
        let bound = self
            .held_to()
            .map(|bound| format!(" of {}", at_least(bound)));
        format!("{}{}", self.verdict_in_words(), bound.unwrap_or_default())
    }

    pub fn beside_a_culprit(mut self, culprit: &Change, min_effect: f64) -> Self {
        let bounds = self
            .change
            .and_then(|change| Some([change.low?, change.high?].map(f64::ln_1p)));
        let worsening = bounds.map(|[low, high]| {
            if self.better == Direction::Lower {
                [low, high]
            } else {
                [-high, -low]
            }
        });
        let (matters, size) = (min_effect.ln_1p(), culprit.estimate.ln_1p().abs());
        self.shows = Some(match worsening {
            Some([least, _]) if least > matters => Shows::Worse,
            Some([_, most]) if most < -matters => Shows::Better,
            Some([least, most]) if -size < least && most < size => Shows::NoSuchGap,
            _ => Shows::Unclear,
        });
        self
    }

    /// Good or bad only where [`Self::verdict_in_words`] says so, and in doubt where only the interval does.
    pub fn tone(&self) -> Tone {
        match (self.verdict, self.shows) {
            (Verdict::NotComparable, _) => Tone::Neutral,
            (_, Some(Shows::Worse)) | (Verdict::Regressed, None) => Tone::Bad,
            (_, Some(Shows::Better)) | (Verdict::Improved, None) => Tone::Good,
            (Verdict::Inconclusive, None) if self.leans_worse() => Tone::Doubt,
            _ => Tone::Neutral,
        }
    }

    fn leans_worse(&self) -> bool {
        self.leans(match self.better {
            Direction::Lower => Direction::Higher,
            Direction::Higher => Direction::Lower,
        })
    }

    /// Whether the whole interval lies on that side of zero.
    fn leans(&self, way: Direction) -> bool {
        self.change.is_some_and(|change| match way {
            Direction::Higher => change.low.is_some_and(|low| low > 0.0),
            Direction::Lower => change.high.is_some_and(|high| high < 0.0),
        })
    }

    /// A remark for a row whose change is not what its two medians suggest. The change rests on
    /// pairs of neighbouring trials, so a drifting machine moves the medians and not the change.
    fn remark_on_medians(&self) -> Option<String> {
        let (before, change) = (
            self.before.filter(|before| *before != 0.0)?,
            self.change?.estimate,
        );
        let plain = (self.after? - before) / before.abs();
        let is_apart = (plain - change).abs() > (plain.abs().max(change.abs()) / 4.0).max(0.02);
        is_apart.then(|| format!("(the medians alone give {})", words::signed_percent(plain)))
    }

    pub fn verdict_in_words(&self) -> &'static str {
        match self
            .shows
            .filter(|_| self.verdict != Verdict::NotComparable)
        {
            Some(Shows::Worse) => return "WORSE",
            Some(Shows::Better) => return "better",
            Some(Shows::NoSuchGap) if self.leans(self.better) => return "smaller gain",
            Some(Shows::NoSuchGap) if self.leans_worse() => return "smaller loss",
            Some(Shows::NoSuchGap) => return "no such gap",
            Some(Shows::Unclear) => return "unclear",
            None => {}
        }
        match (self.verdict, self.doubt) {
            (Verdict::Regressed, _) => "REGRESSED",
            (Verdict::Improved, _) => "improved",
            (Verdict::Unchanged, _) => "no regression",
            (Verdict::NotComparable, _) => "not comparable",
            (Verdict::Inconclusive, Some(Doubt::TooNoisy)) => "too noisy to say",
            (Verdict::Inconclusive, Some(Doubt::NoValues)) => "values missing",
            (Verdict::Inconclusive, Some(Doubt::ZeroBaseline)) => "starts from zero",
            (Verdict::Inconclusive, _) if self.from_one_run => "noise unknown",
            (Verdict::Inconclusive, _) => "unsettled",
        }
    }
}

/// The rows as things stand, by workload and then in the metrics' usual order.
pub fn of_sides(sides: &Sides<'_>, settings: &bisect::Settings) -> Vec<Row> {
    let comparison = sides.so_far(settings);
    let rows = sides
        .series
        .iter()
        .zip(&comparison.rows)
        .map(|(series, judged)| {
            let [good, bad] = [Side::Good, Side::Bad].map(|side| sides.values(series, side));
            let mut row = Row::new(&series.label, &series.metric, judged, [&good, &bad]);
            if sides
                .mismatches
                .iter()
                .any(|mismatch| mismatch.cell == series.cell)
            {
                row.verdict = Verdict::NotComparable;
            }
            row
        });
    rows.collect()
}

/// The same where a verdict speaks for every trial, so that one without a value leaves its row open.
pub fn of_whole_sides(sides: &Sides<'_>, settings: &bisect::Settings) -> Vec<Row> {
    let mut rows = of_sides(sides, settings);
    for (row, series) in rows.iter_mut().zip(&sides.series) {
        if !sides.is_whole(series) {
            row.note_missing_values();
        }
    }
    rows
}

/// Of a long table, the main metrics and whatever else has moved for certain. The JSON holds all of it.
pub fn in_brief(all: &[Row], searched: Option<&str>) -> Vec<Row> {
    const LONGEST: usize = 20;
    let is_main = |row: &Row| {
        ["tpot.median", "throughput", "acceptance_length"].contains(&row.metric.as_str())
            || searched == Some(&row.metric)
    };
    let is_whole = all.len() <= LONGEST || !all.iter().any(is_main);
    let has_moved = |row: &Row| [Verdict::Regressed, Verdict::Improved].contains(&row.verdict);
    all.iter()
        .filter(|row| is_whole || is_main(row) || has_moved(row))
        .cloned()
        .collect()
}

pub fn table(title: &str, names: [&str; 2], rows: &[Row]) -> Table {
    let several = rows.iter().any(|row| row.workload != rows[0].workload);
    let mut previous = None;
    let line = |row: &Row| {
        let label = words::workload(&row.workload);
        let repeated = previous.replace(label.clone()).as_ref() == Some(&label);
        let workload = if repeated {
            String::new()
        } else {
            words::workload_in_brief(&row.workload)
        };
        let value = |value: Option<f64>| {
            value
                .map(|value| words::quantity(value, row.unit))
                .unwrap_or_default()
        };
        let cells = [
            workload,
            row.metric.clone(),
            value(row.before),
            value(row.after),
            row.change
                .map(|change| words::signed_percent(change.estimate))
                .unwrap_or_default(),
            row.change
                .as_ref()
                .and_then(words::interval)
                .unwrap_or_default(),
            match row.remark_on_medians() {
                Some(remark) => format!("{} {remark}", row.verdict_with_its_bound()),
                None => row.verdict_with_its_bound(),
            },
        ];
        cells.into_iter().skip(usize::from(!several)).collect()
    };
    let [before, after] = names.map(|name| format!(">{}", words::shorten(name, 20)));
    let header = [
        "workload",
        "metric",
        &before,
        &after,
        ">change",
        "95% interval",
        "",
    ];
    Table::new(
        title,
        &header[usize::from(!several)..],
        rows.iter().map(line).collect(),
    )
}
