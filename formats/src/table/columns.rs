//! What each column of a wide table holds.

use std::collections::HashMap;

use metrics::Metric;

use super::numbers::{is_missing, quantity_in};
use super::{Row, Table};
use crate::names::{metric_named, states_unit, sureness, words};
use crate::quantity::Quantity;
use crate::roles::{Role, count_beside_metrics, key, role};
use crate::structured::quoted;
use crate::{ReadError, dates, ending};

#[derive(PartialEq)]
pub(super) enum Column {
    /// Its name, and the factor to our unit.
    Metric(String, f64),
    Other(Role),
    /// The time of day that belongs to the date.
    Clock,
}

impl Table {
    /// The cells of a column that hold anything.
    pub(super) fn cells(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows
            .iter()
            .map(move |row| row.cells[column].as_str())
            .filter(|cell| !is_missing(cell))
    }
}

/// A standard metric's own name, such as `tpot.median`, implies its unit.
pub(super) fn lacks_unit(heading: &str, metric: &str) -> bool {
    !states_unit(heading, metric) && !heading.eq_ignore_ascii_case(metric)
}

/// The name of a metric of the user's own. `history` writes its direction after a colon.
fn own_name(heading: &str) -> String {
    let name = heading
        .strip_suffix(":lower")
        .or(heading.strip_suffix(":higher"))
        .unwrap_or(heading);
    Metric::canonical_name(name).unwrap_or_else(|_| key(name))
}

fn column(table: &Table, at: usize, has_standard: bool) -> Column {
    let heading = &table.header.cells[at];
    let mostly = |holds: &dyn Fn(&str) -> bool| {
        let sample = || table.cells(at).take(200);
        2 * sample().filter(|cell| holds(cell)).count() >= sample().count().max(1)
    };
    let numeric = mostly(&|cell| quantity_in(cell).is_some());
    let dated = || mostly(&|cell| dates::read(cell, None) != Err(dates::Unread::NoDate));
    let of_time = words(heading)
        .iter()
        .any(|word| ["time", "date", "timestamp", "ts"].contains(&word.as_str()));
    let is_measured = || {
        table
            .header
            .cells
            .iter()
            .any(|other| key(other) == "max_concurrency")
            || mostly(&|cell| cell.parse().is_ok_and(|mean: f64| mean.fract() != 0.0))
    };
    if let Some((name, factor)) = metric_named(heading) {
        return Column::Metric(name, factor);
    }
    let is_whole = |cell: &str| {
        cell.parse()
            .is_ok_and(|number: f64| number >= 0.0 && number.fract() == 0.0)
    };
    let count =
        count_beside_metrics(heading).filter(|_| has_standard && table.cells(at).all(is_whole));
    let ending = ending::role_of(heading, table.cells(at));
    match count.or(ending).or(role(heading)) {
        // `start_time` and `day` may be durations or counts.
        Some(Role::Date) if numeric && !dated() && !key(heading).contains("date") => {
            Column::Other(Role::Note)
        }
        // SGLang's `concurrency` is the measured mean, and no limit.
        Some(Role::Concurrency) if key(heading) == "concurrency" && is_measured() => {
            Column::Other(Role::Note)
        }
        Some(role) => Column::Other(role),
        None if key(heading) == "time"
            && mostly(&|cell| cell.contains(':') && cell.len() <= 12) =>
        {
            Column::Clock
        }
        None if of_time
            && (!numeric || ["time", "ts"].contains(&key(heading).as_str()))
            && dated() =>
        {
            Column::Other(Role::Date)
        }
        None if numeric => Column::Metric(own_name(heading), 1.0),
        None => Column::Other(Role::Setting(key(heading))),
    }
}

pub(super) fn columns(table: &Table, warnings: &mut Vec<String>) -> Result<Vec<Column>, ReadError> {
    let headings = &table.header.cells;
    let has_standard = headings
        .iter()
        .any(|heading| metric_named(heading).is_some());
    let mut columns: Vec<Column> = (0..headings.len())
        .map(|at| column(table, at, has_standard))
        .collect();
    drop_repeated(table, &mut columns, warnings)?;
    let mut unitless = Vec::new();
    for (at, column) in columns.iter().enumerate() {
        let Column::Metric(name, _) = column else {
            continue;
        };
        let is_bare = |number: Quantity| number.unit.is_empty();
        if lacks_unit(&headings[at], name) && table.cells(at).filter_map(quantity_in).any(is_bare) {
            unitless.push(quoted(&headings[at]));
        }
    }
    if !unitless.is_empty() {
        let (line, names) = (table.header.lines.0, unitless.join(", "));
        warnings.push(format!(
            "Line {line} gives no unit for {names}, so such values are shown as ms or output tok/s, and held only against those under the same heading."
        ));
    }
    if !columns
        .iter()
        .any(|column| matches!(column, Column::Metric(..)))
    {
        let cause = "no column of the table holds a metric: expected numbers under a heading such as `tpot_ms`";
        return Err(table
            .header
            .refuse(cause.to_owned(), crate::structured::WHAT_IS_READ));
    }
    Ok(columns)
}

/// Of two columns for one metric, keeps the surer.
fn drop_repeated(
    table: &Table,
    columns: &mut [Column],
    warnings: &mut Vec<String>,
) -> Result<(), ReadError> {
    let headings = &table.header.cells;
    let mut chosen = HashMap::new();
    for at in 0..columns.len() {
        let Column::Metric(name, _) = &columns[at] else {
            continue;
        };
        let first = *chosen.entry(name.clone()).or_insert(at);
        let is_alone = |row: &Row| row.cells[first].is_empty() || row.cells[at].is_empty();
        let rows = || table.rows.iter();
        if rows().all(|row| row.cells[first] == row.cells[at]) || rows().all(is_alone) {
            continue;
        }
        let order = sureness(&headings[first], name).cmp(&sureness(&headings[at], name));
        let (kept, dropped) = if order.is_gt() {
            (first, at)
        } else {
            (at, first)
        };
        let [one, other] = [first, at].map(|at| quoted(&headings[at]));
        if order.is_eq() {
            let cause = format!(
                "the columns {one} and {other} both stand for {name}, with different values"
            );
            return Err(table.header.refuse(cause, "rename or remove one of them"));
        }
        let (line, used) = (table.header.lines.0, quoted(&headings[kept]));
        warnings.push(format!(
            "In line {line}, {one} and {other} could both be {name}; only {used} was read."
        ));
        chosen.insert(name.clone(), kept);
        columns[dropped] = Column::Other(Role::Note);
    }
    Ok(())
}
