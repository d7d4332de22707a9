//! What each column of a wide table holds.

use std::collections::HashMap;

use metrics::Metric;

use super::Table;
use super::numbers::{Number, is_missing};
use crate::names::{metric_named, milliseconds_in, words};
use crate::roles::{Role, key, role};
use crate::structured::quoted;
use crate::{ReadError, dates};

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

/// The name of a metric of the user's own. `history` writes its direction after a colon.
fn own_name(heading: &str) -> String {
    let name = heading
        .strip_suffix(":lower")
        .or(heading.strip_suffix(":higher"))
        .unwrap_or(heading);
    Metric::canonical_name(name).unwrap_or_else(|_| key(name))
}

fn column(table: &Table, at: usize) -> Column {
    let heading = &table.header.cells[at];
    let mostly = |holds: &dyn Fn(&str) -> bool| {
        let sample = || table.cells(at).take(200);
        2 * sample().filter(|cell| holds(cell)).count() >= sample().count().max(1)
    };
    let numeric = mostly(&|cell| Number::of(cell).is_some());
    let dated = || mostly(&|cell| dates::read(cell, None) != Err(dates::Unread::NoDate));
    let of_time = words(heading)
        .iter()
        .any(|word| ["time", "date", "timestamp", "ts"].contains(&word.as_str()));
    if let Some((name, factor)) = metric_named(heading) {
        return Column::Metric(name, factor);
    }
    match role(heading) {
        // `start_time` and `day` may be durations or counts.
        Some(Role::Date) if numeric && !dated() && !key(heading).contains("date") => {
            Column::Other(Role::Note)
        }
        Some(role) => Column::Other(role),
        None if key(heading) == "time"
            && mostly(&|cell| cell.contains(':') && cell.len() <= 12) =>
        {
            Column::Clock
        }
        None if of_time && (!numeric || key(heading) == "time") && dated() => {
            Column::Other(Role::Date)
        }
        None if numeric => Column::Metric(own_name(heading), 1.0),
        None => Column::Other(Role::Setting(key(heading))),
    }
}

pub(super) fn columns(table: &Table, warnings: &mut Vec<String>) -> Result<Vec<Column>, ReadError> {
    let headings = &table.header.cells;
    let mut columns: Vec<Column> = (0..headings.len()).map(|at| column(table, at)).collect();
    let mut first_of = HashMap::new();
    let mut unitless = Vec::new();
    for (at, column) in columns.iter_mut().enumerate() {
        let Column::Metric(name, _) = column else {
            continue;
        };
        let first = *first_of.entry(name.clone()).or_insert(at);
        if first != at && !table.cells(first).eq(table.cells(at)) {
            let cause = format!(
                "the columns {} and {} both stand for {name}, with different values",
                quoted(&headings[first]),
                quoted(&headings[at])
            );
            return Err(table.header.refuse(cause, "rename or remove one of them"));
        }
        let stated = words(&headings[at])
            .iter()
            .any(|word| milliseconds_in(word).is_some())
            || table
                .cells(at)
                .filter_map(Number::of)
                .take(1)
                .any(|number| !number.unit.is_empty());
        if is_latency(name) && !stated && headings[at] != *name {
            unitless.push(quoted(&headings[at]));
        }
    }
    if !unitless.is_empty() {
        let (line, names) = (table.header.lines.0, unitless.join(", "));
        warnings.push(format!(
            "Line {line} gives no unit for {names}, so milliseconds were assumed."
        ));
    }
    if first_of.is_empty() {
        let cause = "no column of the table holds a metric: expected numbers under a heading such as `tpot_ms`";
        return Err(table
            .header
            .refuse(cause.to_owned(), crate::structured::WHAT_IS_READ));
    }
    Ok(columns)
}

pub(super) fn is_latency(metric: &str) -> bool {
    ["ttft.", "tpot.", "itl.", "e2el."]
        .iter()
        .any(|family| metric.starts_with(family))
}
