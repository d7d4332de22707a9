//! `llama-bench`'s tests in a table of the user's own, named in its rows or in its headings.

use super::{Row, Table};
use crate::BenchResult;
use crate::names::{llama_bench, llama_test, metric_named};
use crate::roles::{Role, role};

/// With a row for each rate, where headings such as `pp512` are the only known metrics.
pub(super) fn in_rows(table: &Table) -> Option<Table> {
    let headings = &table.header.cells;
    let (tests, others): (Vec<usize>, Vec<usize>) =
        (0..headings.len()).partition(|&at| llama_test(&headings[at]).is_some());
    let is_taken =
        |heading: &String| metric_named(heading).is_some() || role(heading) == Some(Role::Workload);
    let cells = table.rows.len() * tests.len() * (others.len() + 2);
    if tests.is_empty() || headings.iter().any(is_taken) || cells > super::MOST_CELLS {
        return None;
    }
    let row = |row: &Row, test: &str, rate: &str| Row {
        lines: row.lines,
        cells: (others.iter().map(|&at| row.cells[at].clone()))
            .chain([test.to_owned(), rate.to_owned()])
            .collect(),
    };
    let rates = (table.rows.iter())
        .flat_map(|own| tests.iter().map(move |&at| (own, at)))
        .filter(|(own, at)| !super::numbers::is_missing(&own.cells[*at]));
    Some(Table {
        header: row(&table.header, "test", "t/s"),
        rows: rates
            .map(|(own, at)| row(own, &headings[at], &own.cells[at]))
            .collect(),
        delimiter: table.delimiter,
    })
}

/// Makes a result whose workload is a test, and whose rate does not say which tokens it counts,
/// the same as `llama-bench`'s own.
pub(super) fn name_rate(result: &mut BenchResult) {
    let (load, metrics) = (&mut result.workload, &mut result.measurement.metrics);
    let test = load.name.as_deref().and_then(llama_test);
    let (Some(test), Some(&rate)) = (test, metrics.get("throughput")) else {
        return;
    };
    if metrics.contains_key("total_throughput") {
        return;
    }
    let (named, rates) = llama_bench(test.0, test.1, test.2, rate);
    metrics.remove("throughput");
    let unconverted = &mut result.measurement.unconverted;
    if let Some(heading) = unconverted.remove("throughput") {
        unconverted.extend(rates.keys().map(|name| (name.clone(), heading.clone())));
    }
    metrics.extend(rates);
    load.name = named.name;
    load.concurrency = load.concurrency.or(named.concurrency);
    load.input_len = load.input_len.or(named.input_len);
    load.output_len = load.output_len.or(named.output_len);
}
