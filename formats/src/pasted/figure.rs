//! Numbers as people write them: grouped, with a unit, a spread, a remark or an arrow.

use crate::names::milliseconds_in;

/// More values than this in one row of a block or one cell are no comparison.
pub const MAX_SIDES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure<'a> {
    pub digits: &'a str,
    /// Of time or of a rate; empty without one.
    pub unit: &'a str,
    /// 1,000 after a `k`.
    pub scale: f64,
}

#[derive(Debug, Default)]
pub struct Figures<'a> {
    pub values: Vec<Figure<'a>>,
    pub has_arrow: bool,
    /// What follows the last value and its remarks.
    pub rest: &'a str,
}

fn figure(text: &str) -> Option<(Figure<'_>, &str)> {
    let number = pattern!(
        r"^(?:-?(?:[0-9]+(?:[.,'’_\u{202f}\u{2009}][0-9]+)*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?",
        r"|-?(?i-u:nan|infinity|inf)(?-u:\b))"
    );
    let unit = pattern!(
        r"^(?:[kK](?-u:\b))? *(?:(?:(?i-u:(?:(?:total|output) )?(?:tokens?|toks?|t|requests?|reqs?) ?/ ?(?:sec|s)|tps|rps",
        r"|(?:ms|s)/tok(?:en)?|(?:milli)?seconds?|secs?|ms|us|ns|s)|[µμ]s)(?-u:\b))?"
    );
    let spread = pattern!(r"^ *(?:±|\+/?-|Â±|\u{fffd}) *[0-9][0-9.,]*%?");
    let text = text.trim_start_matches(['~', '≈', '*', '_']);
    let digits = number.find(text)?.as_str();
    let rest = &text[digits.len()..];
    let rest = &rest[spread.find(rest).map_or(0, |found| found.end())..];
    let suffix = unit
        .find(rest)
        .map_or("", |found| found.as_str().trim_end());
    let rest = &rest[suffix.len()..];
    let rest = &rest[spread.find(rest).map_or(0, |found| found.end())..];
    // Such as `5%`, `1.2x`, `12:30`, `3/4`, `1-2`, and `8,3…` where a narrow terminal cut it.
    let goes_on = pattern!(r"^(?:[0-9A-Za-z×/:]|-[0-9]| ?%|[.,]?(?:…|\.\.))");
    let figure = Figure {
        digits,
        unit: suffix.trim_start_matches(['k', 'K']).trim(),
        scale: if suffix.starts_with(['k', 'K']) {
            1e3
        } else {
            1.0
        },
    };
    (!goes_on.is_match(rest)).then_some((figure, rest))
}

/// The values at the start of a text.
pub fn figures(text: &str) -> Figures<'_> {
    let between = pattern!(
        r"^(?:\([^()]{0,80}\)|[+-]?[0-9][0-9.,]* ?(?:%|x(?-u:\b)|×)|[ \t|*_]|[^\x00-\x7f→⇒➜➔⟶])*"
    );
    let arrow = pattern!(r"^(?:-{1,2}>|={1,2}>|[→⇒➜➔⟶]|vs\.? ) *");
    let mut read = Figures {
        rest: text.trim(),
        ..Figures::default()
    };
    let (mut next, mut after_arrow) = (read.rest, false);
    while let Some((value, rest)) = figure(next).filter(|_| read.values.len() < MAX_SIDES) {
        read.values.push(value);
        read.has_arrow |= after_arrow;
        read.rest = &rest[between.find(rest).map_or(0, |found| found.end())..];
        let skipped = arrow.find(read.rest).map_or(0, |found| found.end());
        (next, after_arrow) = (&read.rest[skipped..], skipped > 0);
    }
    // In `12 -> 15 s`, the unit is both sides'.
    let unit = read.values.last().map_or("", |last| last.unit);
    for value in read.values.iter_mut().filter(|value| value.unit.is_empty()) {
        value.unit = unit;
    }
    read
}

/// The values of a table's cell: one, or several with arrows between them. Empty for anything else.
pub fn cell_figures(cell: &str) -> Vec<Figure<'_>> {
    let grouped = pattern!(r"^[0-9]{1,3}(?: [0-9]{3})+(?:[.,][0-9]+)?$");
    if grouped.is_match(cell) {
        return vec![Figure::plain(cell)];
    }
    let read = figures(cell);
    let is_whole = read.rest.is_empty() || ["tokens", "tok"].contains(&read.rest);
    match is_whole && (read.has_arrow || read.values.len() == 1) {
        true => read.values,
        false => Vec::new(),
    }
}

/// Which decimal marks the numbers of one block or table plainly use.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    point: bool,
    comma: bool,
}

impl Marks {
    /// Of a tool that prints the same in every locale.
    pub const POINT: Self = Self {
        point: true,
        comma: false,
    };

    pub fn of<'a>(figures: impl IntoIterator<Item = Figure<'a>>) -> Self {
        let mut marks = Self::default();
        for figure in figures {
            let mark = figure.decimal_mark();
            marks.point |= mark == Some('.');
            marks.comma |= mark == Some(',');
        }
        marks
    }
}

pub enum Reading {
    Plain(f64),
    /// The likelier of a decimal and a thousands mark.
    Unclear(f64),
    Malformed,
}

impl<'a> Figure<'a> {
    pub fn plain(digits: &'a str) -> Self {
        Self {
            digits,
            unit: "",
            scale: 1.0,
        }
    }

    pub fn milliseconds(&self) -> Option<f64> {
        let time = self.unit.split('/').next()?.to_lowercase();
        milliseconds_in(&time.replace(['µ', 'μ'], "u"))
    }

    pub fn decimals(&self) -> usize {
        let mark = self.digits.rfind(['.', ',']);
        mark.map_or(0, |at| self.digits.len() - at - 1)
    }

    /// `None` for `1234`, and for `1,234` and `1.234`, which can be read in two ways.
    fn decimal_mark(&self) -> Option<char> {
        let at = self.digits.rfind(['.', ','])?;
        let (mark, other) = match &self.digits[at..=at] {
            "." => ('.', ','),
            _ => (',', '.'),
        };
        let whole = self.digits[..at].trim_start_matches('-');
        let could_group = (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        match whole.contains(mark) {
            true => Some(other),
            false => (!could_group || self.decimals() != 3).then_some(mark),
        }
    }

    pub fn read(&self, marks: Marks, is_count: bool) -> Reading {
        let (has_point, has_comma) = (self.digits.contains('.'), self.digits.contains(','));
        let (mark, is_clear) = match self.decimal_mark() {
            Some(mark) => (mark, true),
            None if is_count && has_point => (',', marks.comma && !marks.point),
            None if is_count || !(has_point || has_comma) => ('.', true),
            None if marks.comma && marks.point => ('.', false),
            None if marks.comma => (',', has_comma),
            None => ('.', has_point || marks.point),
        };
        let (whole, fraction) = self.digits.split_once(mark).unwrap_or((self.digits, ""));
        let mut groups = whole.split(['.', ',', '\'', '’', '_', ' ', '\u{202f}', '\u{2009}']);
        let joined: String = groups.clone().collect();
        groups.next();
        let value = match fraction {
            "" => joined.parse::<f64>(),
            _ => format!("{joined}.{fraction}").parse(),
        };
        match value {
            Ok(value) if groups.all(|group| group.len() == 3) => match is_clear {
                true => Reading::Plain(scaled(value, self.scale)),
                false => Reading::Unclear(scaled(value, self.scale)),
            },
            _ => Reading::Malformed,
        }
    }
}

/// A product without the stray last digit that makes 1.005 s into 1004.9999999999999 ms.
pub fn scaled(value: f64, factor: f64) -> f64 {
    match factor == 1.0 {
        true => value,
        false => format!("{:.14e}", value * factor)
            .parse()
            .unwrap_or(f64::NAN),
    }
}
