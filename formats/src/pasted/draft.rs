//! A result while it is read, and the rules that every form shares.

use std::ops::Range;

use super::field::{Count, Field};
use super::figure::cell_figures;
use super::text::{Text, brief};
use crate::names::{is_stage_rate, metric_named, states_unit};
use crate::quantity::{Marks, Meaning, Quantity, scaled};
use crate::{BenchResult, Results};

const MAX_RESULTS: usize = 100_000;
/// For one result, and for the text as a whole.
const MAX_WARNINGS: usize = 50;

#[derive(Clone, Default)]
pub struct Draft {
    pub result: BenchResult,
    /// In the cleaned text.
    pub span: Range<usize>,
    /// The tool prints its arguments before its result.
    pub follows_arguments: bool,
}

/// Where a value stands.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub line: usize,
    pub heading: &'a str,
    pub marks: Marks,
}

fn note(warnings: &mut Vec<String>, warning: &str) {
    if warnings.len() < MAX_WARNINGS && !warnings.iter().any(|known| known == warning) {
        warnings.push(warning.to_owned());
        if warnings.len() == MAX_WARNINGS {
            warnings.push(format!("Only the first {MAX_WARNINGS} doubts are listed."));
        }
    }
}

impl Draft {
    pub fn new(tool: &str, span: Range<usize>) -> Self {
        let mut draft = Self {
            span,
            ..Self::default()
        };
        draft.result.tool = tool.to_owned();
        draft
    }

    pub fn warn(&mut self, line: usize, doubt: &str) {
        let warnings = &mut self.result.measurement.warnings;
        note(warnings, &format!("Line {line}: {doubt}."));
    }

    pub fn label(&mut self, label: &str) {
        self.result.label = Some(brief(label)).filter(|label| !label.is_empty());
    }

    pub fn setting(&mut self, key: &str, value: &str) {
        let value = brief(value);
        // `10.00` in a block and `10.0` in its arguments are one rate.
        let number = value.trim_end_matches(" req/s").parse::<f64>().ok();
        let number = number.filter(|_| ["request_rate", "burstiness"].contains(&key));
        if !value.is_empty() {
            let value = number.map_or(value, |number| number.to_string());
            self.result.settings.insert(brief(key), value);
        }
    }

    pub fn number(&mut self, figure: Quantity, place: Place, is_count: bool) -> Option<f64> {
        let (value, doubt) = match figure.read(place.marks, is_count) {
            Meaning::Plain(value) if value.is_finite() && value >= 0.0 => return Some(value),
            Meaning::Unclear { likelier, other } if likelier >= 0.0 => {
                let guess = &mut self.result.guess;
                guess.get_or_insert_with(|| figure.doubt(place.line, likelier, other));
                let doubt =
                    format!("may have a decimal or a thousands mark, and was read as {likelier}");
                (Some(likelier), doubt)
            }
            _ => (
                None,
                "is no finite number of 0 or more, and was left out".to_owned(),
            ),
        };
        let (digits, heading) = (brief(figure.digits), brief(place.heading));
        self.warn(place.line, &format!("`{digits}` for `{heading}` {doubt}"));
        value
    }

    /// Zero is what tools print for an empty sample; only goodput can truly be zero.
    pub fn metric(&mut self, name: &str, value: f64) {
        if value.is_finite() && (value > 0.0 || name == "goodput") {
            let metrics = &mut self.result.measurement.metrics;
            metrics.insert(name.to_owned(), value.abs());
        }
    }

    pub fn set(&mut self, field: &Field, figure: Quantity, place: Place) {
        let is_count = matches!(field, Field::Count(_));
        if let Field::Setting(key) = field {
            return self.setting(key, figure.digits);
        }
        let Some(value) = self.number(figure, place, is_count) else {
            return;
        };
        match field {
            Field::Metric(name, factor) => self.measured(name, *factor, value, figure, place),
            Field::Count(_) if figure.scale != 1.0 => {
                let digits = brief(figure.digits);
                let doubt = format!("`{digits}k` may count in 1,000s or 1,024s, and was left out");
                self.warn(place.line, &doubt);
            }
            Field::Count(count) => self.count(*count, value),
            Field::Seconds => {
                let factor = figure.milliseconds().map_or(1.0, |ms| ms / 1e3);
                self.result.measurement.seconds = Some(scaled(value, factor));
            }
            Field::AcceptanceRate => self.result.workload.spec = Some(true),
            Field::Setting(_) => {}
        }
    }

    fn measured(&mut self, name: &str, factor: f64, value: f64, figure: Quantity, place: Place) {
        let is_time = ["ttft.", "tpot.", "itl.", "e2el.", "startup"]
            .iter()
            .any(|prefix| name.starts_with(prefix));
        let with_unit = || metric_named(&format!("{} {}", place.heading, figure.unit));
        let named = match (is_time, figure.milliseconds()) {
            _ if figure.unit.is_empty() => Some((name.to_owned(), factor)),
            (true, Some(ms)) if name == "startup" => Some((name.to_owned(), ms / 1e3)),
            (true, Some(ms)) => Some((name.to_owned(), ms)),
            (false, None) if is_stage_rate(name) => Some((name.to_owned(), 1.0)),
            (false, None) => with_unit(),
            _ => None,
        };
        let Some((name, factor)) = named else {
            let (unit, heading) = (figure.unit, brief(place.heading));
            let doubt = format!("`{unit}` is no unit of `{heading}`, so its value was left out");
            return self.warn(place.line, &doubt);
        };
        if figure.unit.is_empty() {
            self.note_assumed_unit(&name, is_time, place);
        }
        self.metric(&name, scaled(value, factor));
    }

    fn note_assumed_unit(&mut self, name: &str, is_time: bool, place: Place) {
        let assumed = match is_time {
            _ if place.heading == name && name.contains('.') || name == "startup" => return,
            _ if states_unit(place.heading, name) => return,
            true => "milliseconds",
            false if place.heading != name => "output tokens a second",
            _ => return,
        };
        let heading = brief(place.heading);
        let doubt = format!(
            "`{heading}` states no unit, so it is shown as {assumed} and held only against values under the same heading"
        );
        self.warn(place.line, &doubt);
        self.result.leave_unconverted(name, &heading);
    }

    pub fn count(&mut self, count: Count, value: f64) {
        let (workload, measurement) = (&mut self.result.workload, &mut self.result.measurement);
        let whole = Some(value.round() as u64);
        let small = u32::try_from(value.round() as u64).ok();
        match count {
            Count::Completed => measurement.completed = whole,
            Count::Failed => measurement.failed = whole,
            Count::InputTokens => measurement.work.input_tokens = whole,
            Count::OutputTokens => measurement.work.output_tokens = whole,
            // A limit is whole; SGLang's `Concurrency` is a measured mean.
            Count::Concurrency if value.fract() != 0.0 || value == 0.0 => {}
            Count::Concurrency => workload.concurrency = small,
            Count::InputLen => workload.input_len = small,
            Count::OutputLen => workload.output_len = small,
        }
    }

    /// Sets a field from a cell that should hold one value.
    pub fn set_cell(&mut self, field: &Field, cell: &str, place: Place) {
        match (field, &cell_figures(cell)[..]) {
            (Field::Setting(key), _) => self.setting(key, cell),
            (Field::AcceptanceRate, _) if cell.contains(|c: char| ('1'..='9').contains(&c)) => {
                self.result.workload.spec = Some(true);
            }
            (_, &[figure]) => self.set(field, figure, place),
            (Field::Count(count @ (Count::Completed | Count::Failed)), _)
                if let Some((some, sent)) = cell.split_once('/').or(cell.split_once(" of "))
                    && let (Ok(some), Ok(sent)) =
                        (some.trim().parse::<u64>(), sent.trim().parse::<u64>()) =>
            {
                let measurement = &mut self.result.measurement;
                (measurement.completed, measurement.failed) = match count {
                    Count::Completed => (Some(some), sent.checked_sub(some)),
                    _ => (sent.checked_sub(some), Some(some)),
                };
            }
            _ => self.unreadable(cell, place),
        }
    }

    /// A cell without a digit, such as `N/A` or `OOM`, states no value and needs no warning.
    pub fn unreadable(&mut self, cell: &str, place: Place) {
        if cell.contains(|c: char| c.is_ascii_digit()) {
            let cause = match cell.ends_with('…') {
                true => "was cut short by a narrow terminal",
                false => "is not one number",
            };
            let (cell, heading) = (brief(cell), brief(place.heading));
            let doubt = format!("`{cell}` for `{heading}` {cause}, and was left out");
            self.warn(place.line, &doubt);
        }
    }

    /// Takes the workload from perfbisect's own words for one, or from `c=8, ISL=1024` and the like.
    /// Returns whether the text says nothing else.
    pub fn describe(&mut self, words: &str) -> bool {
        let fact = pattern!(
            r"(?i-u)\b(?:(concurrency|conc|c|isl|osl) ?[=:]? ?([0-9]{1,9})|([0-9]{1,9}) (in|out)",
            r"|with speculation)\b"
        );
        for found in fact.captures_iter(words) {
            let part = |one, other| {
                found
                    .get(one)
                    .or(found.get(other))
                    .map(|group| group.as_str())
            };
            match (
                part(1, 4).and_then(Field::named),
                part(2, 3).map(str::parse),
            ) {
                (Some(Field::Count(count)), Some(Ok(value))) => self.count(count, value),
                _ => self.result.workload.spec = Some(true),
            }
        }
        !fact.replace_all(words, "").contains(char::is_alphanumeric)
    }

    fn finish(mut self, text: &Text) -> BenchResult {
        let last = self.span.end.saturating_sub(1).max(self.span.start);
        self.result.lines = Some((text.number_at(self.span.start), text.number_at(last)));
        self.result.finish()
    }
}

#[derive(Default)]
pub struct Found {
    pub drafts: Vec<Draft>,
    /// What has been read, whether or not it gave a result.
    pub taken: Vec<Range<usize>>,
    warnings: Vec<String>,
    is_full: bool,
}

impl Found {
    pub fn warn(&mut self, warning: &str) {
        note(&mut self.warnings, warning);
    }

    /// A draft with nothing to report leaves only its warnings.
    pub fn add(&mut self, draft: Draft) {
        self.taken.push(draft.span.clone());
        let measurement = &draft.result.measurement;
        if measurement.metrics.is_empty() && measurement.completed != Some(0) {
            (measurement.warnings.iter()).for_each(|warning| self.warn(warning));
        } else if self.drafts.len() < MAX_RESULTS {
            self.drafts.push(draft);
        } else {
            self.is_full = true;
        }
    }

    pub fn finish(mut self, text: &Text) -> Results {
        if self.is_full {
            self.warnings.push(format!(
                "The text holds more than {MAX_RESULTS} results, and the others were left out: split it."
            ));
        }
        Results {
            results: (self.drafts.into_iter().map(|draft| draft.finish(text))).collect(),
            warnings: self.warnings,
        }
    }
}
