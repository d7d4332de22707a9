//! Finds the quantities in pasted text: grouped, with a unit, a spread, a remark or an arrow.

use crate::quantity::Quantity;

/// More values than this in one row of a block or one cell are no comparison.
pub const MAX_SIDES: usize = 16;

#[derive(Debug, Default)]
pub struct Figures<'a> {
    pub values: Vec<Quantity<'a>>,
    pub has_arrow: bool,
    /// What follows the last value and its remarks.
    pub rest: &'a str,
}

fn figure(text: &str) -> Option<(Quantity<'_>, &str)> {
    let number = pattern!(
        r"^(?:-?(?:[0-9]+(?:[.,'’_\u{202f}\u{2009}][0-9]+)*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?",
        r"|-?(?i-u:nan|infinity|inf)(?-u:\b))"
    );
    let unit = pattern!(
        r"^(?:[kK](?-u:\b))? *(?:(?:(?i-u:(?:(?:total|output) )?(?:tokens?|toks?|t|requests?|reqs?) ?/ ?(?:sec|s)|tps|rps",
        r"|(?:ms|s)/tok(?:en)?|(?:milli)?seconds?|secs?|ms|us|ns|s)|[µμ]s)(?-u:\b))?"
    );
    let spread = pattern!(r"^ *(?:±|\+/?-) *[0-9][0-9.,]*%?");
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
    let figure = Quantity {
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
    // The number after a `±` or a damaged character may be a spread, so it starts no other side.
    let between = pattern!(
        r"^(?:\([^()]{0,80}\)|[+-]?[0-9][0-9.,]* ?(?:%|x(?-u:\b)|×)|[ \t|*_]|[^\x00-\x7f→⇒➜➔⟶±\u{fffd}])*"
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
pub fn cell_figures(cell: &str) -> Vec<Quantity<'_>> {
    let grouped = pattern!(r"^[0-9]{1,3}(?: [0-9]{3})+(?:[.,][0-9]+)?$");
    if grouped.is_match(cell) {
        return vec![Quantity::plain(cell)];
    }
    let read = figures(cell);
    let is_whole = read.rest.is_empty() || ["tokens", "tok"].contains(&read.rest);
    match is_whole && (read.has_arrow || read.values.len() == 1) {
        true => read.values,
        false => Vec::new(),
    }
}
