//! Numbers in cells, with either decimal mark, separators of thousands and a unit.

use std::sync::LazyLock;

use regex::Regex;

use super::Row;
use crate::ReadError;
use crate::structured::quoted;

pub(super) fn is_missing(cell: &str) -> bool {
    let marks = ["", "-", "--", "–", "—", "na", "n/a", "#n/a", "null"];
    marks.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
}

/// A cell's value under each decimal mark.
#[derive(Clone, Copy)]
pub(super) struct Number<'a> {
    point: Option<f64>,
    comma: Option<f64>,
    pub unit: &'a str,
}

fn with_mark(digits: &str, mark: char) -> Option<f64> {
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let mut groups = whole
        .trim_start_matches(['-', '+'])
        .split(['.', ',', ' ', '\'', '’', '\u{a0}', '\u{202f}']);
    let first = groups.next()?;
    let rest: Vec<&str> = groups.collect();
    let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
    if !(rest.is_empty() || leads && rest.iter().all(|group| group.len() == 3)) {
        return None;
    }
    let sign = if whole.starts_with('-') { "-" } else { "" };
    let point = if digits.contains(mark) { "." } else { "" };
    format!("{sign}{first}{}{point}{fraction}", rest.concat())
        .parse()
        .ok()
}

impl<'a> Number<'a> {
    pub fn of(cell: &'a str) -> Option<Self> {
        static WITH_UNIT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)^(.*?\d)\s*(?:(?:±|\+/-)\s*[\d.,]+\s*)?([nuµμm]?s|sec|%|(?:t|tok|tokens|req|requests)/s(?:ec)?)?$")
                .expect("a valid pattern")
        });
        if !cell.starts_with(|first: char| first.is_ascii_digit() || "+-−.".contains(first)) {
            let value = cell.parse().ok()?;
            return Some(Self {
                point: Some(value),
                comma: Some(value),
                unit: "",
            });
        }
        let plain = cell
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.');
        let (digits, unit) = match (!plain).then(|| WITH_UNIT.captures(cell)).flatten() {
            Some(parts) => (
                parts.get(1)?.as_str(),
                parts.get(2).map_or("", |unit| unit.as_str()),
            ),
            None => (cell, ""),
        };
        let digits = digits.replace('−', "-");
        let (point, comma) = (with_mark(&digits, '.'), with_mark(&digits, ','));
        point.or(comma).map(|_| Self { point, comma, unit })
    }
}

/// Which decimal marks some cells prove.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    point: bool,
    comma: bool,
    /// Semicolons between cells come from countries that write a decimal comma.
    semicolons: bool,
}

impl Marks {
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>, delimiter: char) -> Self {
        let mut marks = Self {
            semicolons: delimiter == ';',
            ..Self::default()
        };
        for number in cells.filter_map(Number::of) {
            marks.point |= number.comma.is_none();
            marks.comma |= number.point.is_none();
        }
        marks
    }

    pub fn value(self, number: Number, row: &Row, cell: &str) -> Result<f64, ReadError> {
        let (Some(point), Some(comma)) = (number.point, number.comma) else {
            return Ok(number.point.or(number.comma).unwrap_or(f64::NAN));
        };
        match (self.point, self.comma) {
            _ if point.total_cmp(&comma).is_eq() => Ok(point),
            (true, false) => Ok(point),
            (false, true) => Ok(comma),
            (false, false) if !self.semicolons && !cell.contains(',') => Ok(point),
            (true, true) if !self.semicolons && !cell.contains(',') => Ok(point),
            _ => Err(row.refuse(
                format!("{} could be {point} or {comma}, and the other numbers do not settle it", quoted(cell)),
                "save the table with commas between cells, a decimal point and no separator of thousands",
            )),
        }
    }
}
