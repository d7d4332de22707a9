//! Tables that are a tool's own, and those that must be turned before a row is a result.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::numbers::{is_missing, marks_of, quantity_in};
use super::{MOST_COLUMNS, Row, Table, llama_tests, wide};
use crate::names::{metric_named, milliseconds_in, states_unit, statistic, words};
use crate::quantity::Marks;
use crate::roles::{Role, key, role};
use crate::structured::within_limit;
use crate::tools::{self, Fields, Reader};
use crate::{BenchResult, ReadError};

const TOOLS: [Reader; 3] = [
    tools::llama_bench::read,
    tools::hyperfine::read,
    tools::inferencex::read,
];
const SPREADS: [&str; 7] = ["std", "stddev", "stdev", "std_dev", "sd", "error", "range"];
const CHANGES: [&str; 8] = [
    "change",
    "delta",
    "diff",
    "difference",
    "percent",
    "speedup",
    "ratio",
    "δ",
];

pub(super) fn read(
    mut table: Table,
    warnings: &mut Vec<String>,
) -> Result<Vec<BenchResult>, ReadError> {
    // A sheet need not start in its first column.
    let is_margin =
        |at: &usize| table.header.cells[*at].is_empty() && table.cells(*at).all(str::is_empty);
    let margin = (0..table.header.cells.len().saturating_sub(1))
        .take_while(is_margin)
        .count();
    for row in table.rows.iter_mut().chain([&mut table.header]) {
        row.cells.drain(..margin);
    }

    let keys: Vec<String> = table
        .header
        .cells
        .iter()
        .map(|heading| key(heading))
        .collect();
    if let Some(results) = of_a_tool(&table, &keys)? {
        return Ok(results);
    }
    let find = |names: &[&str]| {
        names
            .iter()
            .find_map(|name| keys.iter().position(|key| key == name))
    };
    if keys[0] == "timeslice" {
        return Err(table.header.refuse(
            "the rows are slices of one run, and so no results".to_owned(),
            "give profile_export_aiperf.json or profile_export_aiperf.csv",
        ));
    }
    let unit = find(&["unit", "units"]);
    let names_metrics = |at: &usize| {
        table
            .cells(*at)
            .take(200)
            .any(|cell| metric_named(cell).is_some())
    };
    let metric = find(&["metric", "metric_name", "measure", "measurement"])
        .or(find(&["name"]).filter(names_metrics));
    let is_wide = table
        .header
        .cells
        .iter()
        .any(|heading| metric_named(heading).is_some());
    let statistics = (0..keys.len()).filter(|&at| statistic(&keys[at]).is_some());
    let values: Vec<usize> = find(&["value", "result"])
        .into_iter()
        .chain(statistics)
        .collect();
    let turned = match metric
        .or(Some(0).filter(|at| names_metrics(at) && role(&keys[0]) != Some(Role::Workload)))
    {
        Some(metric) if !is_wide && !values.is_empty() => {
            from_long(&table, &keys, metric, &values, unit)?
        }
        Some(0) if !is_wide => transposed(&table, unit)?,
        _ => llama_tests::in_rows(&table).unwrap_or(table),
    };
    wide::read(&turned, warnings)
}

/// A cell as a tool's JSON would hold it.
pub(super) fn plain(cell: &str, row: &Row, marks: Marks) -> Result<Value, ReadError> {
    Ok(
        match quantity_in(cell).filter(|number| number.unit.is_empty()) {
            Some(number) => row.value(number, marks, false)?.to_string().into(),
            None if is_missing(cell) => Value::Null,
            None => cell.into(),
        },
    )
}

fn of_a_tool(table: &Table, keys: &[String]) -> Result<Option<Vec<BenchResult>>, ReadError> {
    // Exports of InferenceX's database flatten its `metrics` object.
    let names = keys
        .iter()
        .map(|key| key.strip_prefix("metrics_").unwrap_or(key).to_owned());
    let object = |cells: Vec<Value>| Value::Object(names.clone().zip(cells).collect());
    let ones = object(vec![1.into(); keys.len()]);
    let Some(reader) = TOOLS.iter().find(|reader| reader(Fields(&ones)).is_some()) else {
        return Ok(None);
    };
    // A commit such as `1234e56` must stay text.
    let textual = |key: &String| {
        key.starts_with("parameter_")
            || key == "tensor_split"
            || matches!(role(key), Some(Role::Commit | Role::Version | Role::Date))
    };
    let textual: Vec<bool> = keys.iter().map(textual).collect();
    let figures = (0..keys.len()).filter(|&at| !textual[at]);
    let marks = marks_of(figures.flat_map(|at| table.cells(at)), table.delimiter);
    let result = |row: &Row| {
        let cells = row.cells.iter().zip(&textual);
        let cells = cells.map(|(cell, &textual)| {
            if textual {
                Ok(cell.as_str().into())
            } else {
                plain(cell, row, marks)
            }
        });
        let mut result = reader(Fields(&object(cells.collect::<Result<_, _>>()?))).ok_or_else(|| {
            row.refuse("the row does not say what was tested: expected numbers for its lengths or concurrency".to_owned(), super::WHOLE_FILE)
        })?;
        result.lines = Some(row.lines);
        Ok(result.finish())
    };
    table
        .rows
        .iter()
        .map(result)
        .collect::<Result<_, _>>()
        .map(Some)
}

/// The CSV of AIPerf and GenAI-Perf: a block of distributions, then one of single values.
pub(super) fn aiperf(records: &[Row], delimiter: char) -> Result<Option<BenchResult>, ReadError> {
    let is_figure = |heading: &str| {
        let key = key(heading);
        statistic(&key).is_some() || ["value", "std", "sum", "count"].contains(&key.as_str())
    };
    // The column of names, in a header.
    let names_at = |row: &Row| {
        let at = row.cells.iter().position(|cell| key(cell) == "metric")?;
        row.cells.iter().any(|cell| is_figure(cell)).then_some(at)
    };
    let has = |row: &Row, start: &str| row.cells.iter().any(|cell| key(cell).starts_with(start));
    let Some((mut header, mut names)) = records
        .first()
        .filter(|row| has(row, "avg"))
        .and_then(|row| Some((row, names_at(row)?)))
    else {
        return Ok(None);
    };
    // An unknown column may tell a long table's results apart. Beside the second block it is a remark.
    let is_known = |cell: &String| {
        is_figure(cell)
            || key(cell) == "metric"
            || matches!(role(&key(cell)), Some(Role::Note | Role::Status))
    };
    let is_second_header = |row: &Row| has(row, "value") && names_at(row).is_some();
    // Other scripts write `Metric,Avg` too, and mean other things by the same names.
    let is_own_row = |row: &Row| has(row, "output_token_throughput") || has(row, "output_sequence");
    if !(header.cells.iter().all(is_known) || records[1..].iter().any(is_second_header))
        || !(header.cells.iter().any(|cell| cell == "avg") || records.iter().any(is_own_row))
        || !records
            .iter()
            .any(|row| has(row, "request_latency") || has(row, "inter_token_latency"))
    {
        return Ok(None);
    }
    let marks = marks_of(
        records
            .iter()
            .flat_map(|row| &row.cells)
            .map(String::as_str),
        delimiter,
    );
    let (mut figures, mut last) = (Map::new(), header.lines.1);
    for row in records {
        if let Some(at) = names_at(row) {
            // Telemetry follows, with a row for each device or server.
            if has(row, "gpu") || has(row, "endpoint") {
                break;
            }
            (header, names) = (row, at);
            continue;
        }
        let last_figure = header.cells.iter().rposition(|cell| is_figure(cell));
        let needed = last_figure.unwrap_or(0).max(names) + 1;
        if row.cells.len() < needed {
            let cause = format!(
                "the row has {} cells: expected {needed}, as in the header",
                row.cells.len()
            );
            return Err(row.refuse(cause, super::WHOLE_FILE));
        }
        let (name, unit) = row.cells[names]
            .rsplit_once('(')
            .unwrap_or((&row.cells[names], ""));
        let mut figure = Map::from_iter([("unit".to_owned(), unit.trim_end_matches(')').into())]);
        for (heading, cell) in
            (header.cells.iter().zip(&row.cells)).filter(|(heading, _)| is_figure(heading))
        {
            figure.insert(
                key(heading).replace("value", "avg"),
                plain(cell, row, marks)?,
            );
        }
        if figures.insert(key(name), figure.into()).is_some() {
            return Err(row.refuse(
                "the table states this metric a second time".to_owned(),
                "keep each run in a file of its own",
            ));
        }
        last = row.lines.1;
    }
    let result = tools::aiperf::read(Fields(&figures.into()));
    let is_forerunner = has(&records[0], "p99") && !has(&records[0], "std");
    Ok(result.map(|result| BenchResult {
        tool: if is_forerunner {
            "GenAI-Perf"
        } else {
            "AIPerf"
        }
        .to_owned(),
        lines: Some((records[0].lines.0, last)),
        ..result.finish()
    }))
}

/// A metric's heading, with the unit or statistic that stands beside it.
fn heading(name: &str, statistic: &str, unit: &str) -> String {
    let whole = format!("{name} {statistic} {unit}");
    let named = |heading: &str| metric_named(heading).is_some();
    let bare = format!("{name} {statistic}").trim().to_owned();
    // A unit is dropped only where it repeats the name's own, or the metric is the user's.
    let repeats = format!("_{}", key(name)).contains(&format!("_{}", key(unit)));
    if named(&whole) || named(&bare) && !repeats {
        whole.trim().to_owned()
    } else {
        bare
    }
}

fn too_many(row: &Row) -> ReadError {
    row.refuse(
        format!("the table names over {MOST_COLUMNS} metrics"),
        "remove the rows that are not needed",
    )
}

/// A row holds one metric. Rows that agree in all else are one result, until a metric comes again.
fn from_long(
    table: &Table,
    keys: &[String],
    metric: usize,
    values: &[usize],
    unit: Option<usize>,
) -> Result<Table, ReadError> {
    let statistics = keys
        .iter()
        .position(|key| key == "stat" || key == "statistic")
        .filter(|&at| at != metric);
    let describes = |&at: &usize| {
        at != metric
            && Some(at) != statistics
            && Some(at) != unit
            && !values.contains(&at)
            && !SPREADS.contains(&keys[at].as_str())
            && role(&keys[at]) != Some(Role::Note)
    };
    let kept: Vec<usize> = (0..keys.len()).filter(describes).collect();
    let mut headings: Vec<String> = kept
        .iter()
        .map(|&at| table.header.cells[at].clone())
        .collect();
    let (mut columns, mut open) = (HashMap::new(), HashMap::new());
    let mut rows: Vec<Row> = Vec::new();
    for row in &table.rows {
        let identity: Vec<String> = kept.iter().map(|&at| row.cells[at].clone()).collect();
        for &value in values.iter().filter(|&&at| !is_missing(&row.cells[at])) {
            let statistic = statistic(&keys[value])
                .or(statistics.map(|at| row.cells[at].clone()))
                .unwrap_or_default();
            let name = heading(
                &row.cells[metric],
                &statistic,
                unit.map_or("", |at| &row.cells[at]),
            );
            // Rows may state one metric in different units, which then go into the cells.
            let (name, cell) = match metric_named(&name) {
                Some((metric, 1e3)) => (metric, format!("{} s", row.cells[value])),
                Some((metric, 1.0)) if unit.is_some() && states_unit(&name, &metric) => {
                    (metric, row.cells[value].clone())
                }
                None if let Some(at) = unit
                    && quantity_in(&row.cells[value]).is_some_and(|own| own.unit.is_empty())
                    && milliseconds_in(&row.cells[at]).is_some()
                    && let cell = format!("{} {}", row.cells[value], row.cells[at])
                    && quantity_in(&cell).is_some() =>
                {
                    (name, cell)
                }
                _ => (name, row.cells[value].clone()),
            };
            let column = *columns.entry(name.clone()).or_insert_with(|| {
                headings.push(name);
                headings.len() - 1
            });
            if column >= MOST_COLUMNS {
                return Err(too_many(row));
            }
            within_limit(rows.len(), row.lines.0)?;
            row.within_cells(rows.len(), headings.len())?;
            let is_free = |&at: &usize| rows[at].cells.get(column).is_none_or(String::is_empty);
            let at = open
                .get(&identity)
                .copied()
                .filter(is_free)
                .unwrap_or(rows.len());
            if at == rows.len() {
                open.insert(identity.clone(), at);
                rows.push(Row {
                    lines: row.lines,
                    cells: identity.clone(),
                });
            }
            rows[at].cells.resize(headings.len(), String::new());
            rows[at].cells[column] = cell;
            rows[at].lines.1 = row.lines.1;
        }
    }
    rows.iter_mut()
        .for_each(|row| row.cells.resize(headings.len(), String::new()));
    Ok(Table {
        header: Row {
            lines: table.header.lines,
            cells: headings,
        },
        rows,
        delimiter: table.delimiter,
    })
}

/// A row holds one metric, and a column one result.
fn transposed(table: &Table, unit: Option<usize>) -> Result<Table, ReadError> {
    if let Some(row) = table.rows.get(MOST_COLUMNS) {
        return Err(too_many(row));
    }
    let lines = (
        table.header.lines.0,
        table.rows.last().map_or(0, |row| row.lines.1),
    );
    let names = table
        .rows
        .iter()
        .map(|row| heading(&row.cells[0], "", unit.map_or("", |at| &row.cells[at])));
    let is_result = |&at: &usize| {
        let is_change = words(&table.header.cells[at])
            .iter()
            .any(|word| CHANGES.contains(&word.as_str()));
        let is_figure = |cell| quantity_in(cell).is_some_and(|number| number.unit != "%");
        !is_change && table.cells(at).any(is_figure)
    };
    let column = |at: usize| Row {
        lines,
        cells: [&table.header]
            .into_iter()
            .chain(&table.rows)
            .map(|row| row.cells[at].clone())
            .collect(),
    };
    Ok(Table {
        header: Row {
            lines,
            cells: ["label".to_owned()].into_iter().chain(names).collect(),
        },
        rows: (1..table.header.cells.len())
            .filter(is_result)
            .map(column)
            .collect(),
        delimiter: table.delimiter,
    })
}
