//! A table with a result in each row and a metric in each column.

use std::collections::{BTreeMap, HashMap};

use super::columns::{Column, columns, lacks_unit};
use super::numbers::{is_missing, marks_of, quantity_in};
use super::{Row, Table, llama_tests};
use crate::dates::{self, Order, Unread};
use crate::names::{is_latency, metric_named, milliseconds_in, names_output, words};
use crate::quantity::Marks;
use crate::roles::Role;
use crate::structured::quoted;
use crate::{BenchResult, ReadError};

pub(super) const TOOL: &str = "csv";
const SIZES: [Role; 7] = [
    Role::Concurrency,
    Role::InputLen,
    Role::OutputLen,
    Role::Completed,
    Role::Failed,
    Role::InputTokens,
    Role::OutputTokens,
];

struct Layout {
    headings: Vec<String>,
    columns: Vec<Column>,
    marks: Marks,
    /// The first column of dates, and their order.
    date: Option<(usize, Option<Order>)>,
    /// Most of its cells are dates, so one that is not says nothing against the table.
    is_dated: bool,
}

pub(super) fn read(
    table: &Table,
    warnings: &mut Vec<String>,
) -> Result<Vec<BenchResult>, ReadError> {
    let columns = columns(table, warnings)?;
    let position = |role: Role| {
        columns
            .iter()
            .position(|column| matches!(column, Column::Other(own) if *own == role))
    };
    let (run, request) = (position(Role::Run), position(Role::Request));
    let figures = (0..columns.len()).filter(|&at| matches!(columns[at], Column::Metric(..)));
    let is_dated = |at| {
        let is_date = |cell: &&str| dates::read(cell, None) != Err(Unread::NoDate);
        let sample = table.cells(at).take(200);
        2 * sample.clone().filter(is_date).count() >= sample.count()
    };
    let layout = Layout {
        headings: table.header.cells.clone(),
        is_dated: position(Role::Date).is_some_and(is_dated),
        marks: marks_of(figures.flat_map(|at| table.cells(at)), table.delimiter),
        date: position(Role::Date).map(|at| (at, dates::order(table.cells(at)))),
        columns,
    };
    let mut results = table
        .rows
        .iter()
        .map(|row| layout.result(row))
        .collect::<Result<Vec<_>, _>>()?;
    let is_bare_rate = |(column, heading): (&Column, &String)| {
        matches!(column, Column::Metric(name, _) if name == "throughput") && !names_output(heading)
    };
    if layout
        .columns
        .iter()
        .zip(&table.header.cells)
        .any(is_bare_rate)
    {
        results.iter_mut().for_each(llama_tests::name_rate);
    }
    if request.is_some() {
        let runs = table
            .rows
            .iter()
            .map(|row| run.map_or("", |at| &row.cells[at]));
        results = by_run(results, runs);
        warnings.push(format!(
            "The rows from line {} on are single requests, so each run's were summed up as one result.",
            table.rows[0].lines.0
        ));
    }
    Ok(results.into_iter().map(BenchResult::finish).collect())
}

impl Layout {
    fn result(&self, row: &Row) -> Result<BenchResult, ReadError> {
        let mut result = BenchResult::of(TOOL);
        result.lines = Some(row.lines);
        result.date = self.date(row, &mut result)?;
        let mut commit = None;
        for ((column, heading), cell) in (self.columns.iter().zip(&self.headings))
            .zip(&row.cells)
            .filter(|(_, cell)| !is_missing(cell))
        {
            match column {
                Column::Metric(name, factor) => match quantity_in(cell) {
                    Some(number) => {
                        let value = row.value(number, self.marks, false)?;
                        put(&mut result, (name, *factor), heading, value, number.unit);
                    }
                    None => result.put_unreadable(name, cell),
                },
                Column::Other(Role::Commit) => commit = commit.or(Some(cell.clone())),
                Column::Other(Role::Date) | Column::Clock => {}
                Column::Other(role) if SIZES.contains(role) => match self.size(row, cell)? {
                    Some(size) => result.describe(role, &size.to_string()),
                    None if ["none", "inf", "not set"].contains(&cell.to_lowercase().as_str()) => {}
                    None => {
                        let cause = format!(
                            "{} is no count: expected a number such as 1024",
                            quoted(cell)
                        );
                        return Err(row.refuse(cause, "correct the cell, or leave it empty"));
                    }
                },
                Column::Other(role) => result.describe(role, cell),
            }
        }
        result.version = commit.or(result.version);
        Ok(result)
    }

    /// A count of tokens or requests, where `8k` is 8192.
    fn size(&self, row: &Row, cell: &str) -> Result<Option<f64>, ReadError> {
        let (digits, factor) = cell
            .strip_suffix(['k', 'K'])
            .map_or((cell, 1.0), |digits| (digits, 1024.0));
        let Some(number) = quantity_in(digits) else {
            return Ok(None);
        };
        // A size may be a mean, such as 7.998, so only a comma that cannot be a decimal one makes it whole.
        let is_count = digits.contains(',') && !self.marks.suggest_a_decimal_comma();
        Ok(Some(row.value(number, self.marks, is_count)? * factor))
    }

    fn date(&self, row: &Row, result: &mut BenchResult) -> Result<Option<i64>, ReadError> {
        let Some((at, order)) = self.date.filter(|(at, _)| !is_missing(&row.cells[*at])) else {
            return Ok(None);
        };
        let day = &row.cells[at];
        if let Some(time) = dates::from_spreadsheet(day) {
            return Ok(Some(time));
        }
        let clock = self
            .columns
            .iter()
            .position(|column| *column == Column::Clock);
        let timed =
            clock.and_then(|clock| dates::read(&format!("{day} {}", row.cells[clock]), order).ok());
        let read = timed.map_or_else(|| dates::read(day, order), Ok);
        if self.is_dated && read == Err(Unread::NoDate) {
            result.warn(format!(
                "{} is no date, so the result has none.",
                quoted(day)
            ));
            return Ok(None);
        }
        read.map(Some).map_err(|unread| {
            let cause = match unread {
                Unread::Ambiguous => {
                    "could have the day or the month first, and the other dates do not settle it"
                }
                Unread::NoDate => "is no date that can be read",
            };
            row.refuse(
                format!("{} {cause}", quoted(day)),
                "write dates as 2026-03-01 or 2026-03-01T12:00:00Z",
            )
        })
    }
}

/// A cell's own unit overrules its heading's.
fn put(result: &mut BenchResult, metric: (&str, f64), heading: &str, value: f64, unit: &str) {
    let (name, factor) = metric;
    let counts_requests = ["request_throughput", "goodput"].contains(&name);
    let factor = match milliseconds_in(&words(unit).concat()) {
        _ if unit.is_empty() => {
            if lacks_unit(heading, name) {
                result.leave_unconverted(name, heading);
            } else if heading.eq_ignore_ascii_case(name) && metric_named(heading).is_some() {
                result.measurement.implied.insert(name.to_owned());
            }
            factor
        }
        Some(time) if is_latency(name) => time,
        Some(time) if name == "startup" => time / 1e3,
        _ if metric_named(heading).is_none() => {
            result.leave_unconverted(name, &format!("{name} {unit}"));
            factor
        }
        None if unit != "%"
            && (name.ends_with("throughput") || counts_requests)
            && counts_requests == unit.starts_with(['r', 'R']) =>
        {
            factor
        }
        _ => {
            let unit = quoted(unit);
            return result.warn(format!("{unit} is no unit of {name}, so it was left out."));
        }
    };
    result.put(name, value * factor);
}

/// Requests within a run are no repeats, so they become one result.
fn by_run<'a>(requests: Vec<BenchResult>, runs: impl Iterator<Item = &'a str>) -> Vec<BenchResult> {
    let (mut groups, mut places) = (Vec::<Vec<BenchResult>>::new(), HashMap::new());
    for (request, run) in requests.into_iter().zip(runs) {
        let load = &request.workload;
        let identity = (
            run,
            request.version.clone(),
            load.name.clone(),
            load.concurrency,
        );
        let at = *places.entry(identity).or_insert(groups.len());
        groups.resize_with(groups.len().max(at + 1), Vec::new);
        groups[at].push(request);
    }
    groups.iter().map(|requests| summary(requests)).collect()
}

fn summary(requests: &[BenchResult]) -> BenchResult {
    let mut result = requests[0].clone();
    result.measurement = Default::default();
    result.measurement.completed = Some(requests.len() as u64);
    result.lines = result
        .lines
        .zip(requests[requests.len() - 1].lines)
        .map(|(first, last)| (first.0, last.1));
    let total = |length: fn(&BenchResult) -> Option<u32>| {
        requests
            .iter()
            .map(|request| length(request).map(u64::from))
            .sum()
    };
    result.measurement.work.input_tokens = total(|request| request.workload.input_len);
    result.measurement.work.output_tokens = total(|request| request.workload.output_len);
    (result.workload.input_len, result.workload.output_len) = (None, None);
    let mut samples = BTreeMap::<&str, Vec<f64>>::new();
    for request in requests {
        result
            .settings
            .retain(|key, value| request.settings.get(key) == Some(value));
        result
            .measurement
            .warnings
            .extend_from_slice(&request.measurement.warnings);
        let summed = &mut result.measurement;
        summed.incomplete = (summed.incomplete.take()).or(request.measurement.incomplete.clone());
        summed.implied.extend(request.measurement.implied.clone());
        for (name, heading) in &request.measurement.unconverted {
            for name in [name.clone(), name.replace(".median", ".mean")] {
                summed.unconverted.insert(name, heading.clone());
            }
        }
        for (name, value) in &request.measurement.metrics {
            samples.entry(name).or_default().push(*value);
        }
    }
    for (name, values) in samples {
        result.put(name, metrics::median(&values).unwrap_or(f64::NAN));
        if let Some(family) = name.strip_suffix(".median") {
            result.put(
                &format!("{family}.mean"),
                metrics::mean(&values).unwrap_or(f64::NAN),
            );
        }
    }
    result
}
