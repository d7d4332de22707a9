//! Results as terminals print them and people paste them.

mod aiperf;
mod block;
mod block_rows;
mod context;
mod draft;
mod field;
mod figure;
mod grid;
mod guidellm;
mod hyperfine;
mod inferencex;
mod llama;
mod offline;
mod table;
#[cfg(test)]
mod tests;
pub(crate) mod text;

use metrics::Metric;

use crate::document::without_strings;
use crate::name_number::read_named_numbers;
use crate::{BenchResult, Results};
use draft::Found;
use text::Text;

/// A longer text is a file that a tool wrote, and nobody pasted.
const MAX_BYTES: usize = 10_000_000;
/// What is searched for printed results: as much as a bench command may print.
const MAX_SEARCHED_BYTES: usize = 64 << 20;

/// Without the quote marks and log prefixes that pasting puts on each line.
pub(crate) fn bare(raw: &str) -> Option<String> {
    let text = (raw.len() <= MAX_BYTES).then(|| Text::new(&without_strings(raw)))?;
    // Otherwise this would only pick whole objects out of a file that is cut off.
    let is_wrapped = text.lines().all(|line| {
        line.text.is_empty() || line.body() != line.text && !line.text.starts_with('{')
    });
    is_wrapped.then(|| {
        text.lines()
            .map(|line| line.body())
            .collect::<Vec<_>>()
            .join("\n")
    })
}

/// The results that a log holds outside the strings of its data.
pub(crate) fn read_printed(log: &str) -> Results {
    match log.len() > MAX_SEARCHED_BYTES {
        true => read_pasted(log),
        false => read_pasted(&without_strings(log)),
    }
}

/// Every result that stands anywhere in the text. Text with none gives none.
pub fn read_pasted(raw: &str) -> Results {
    if raw.len() > MAX_SEARCHED_BYTES {
        let limit = MAX_SEARCHED_BYTES >> 20;
        return Results {
            results: Vec::new(),
            warnings: vec![format!(
                "Text that is neither JSON nor a table is over the limit of {limit} MiB, and was not searched."
            )],
        };
    }
    let text = Text::new(raw);
    let mut found = Found::default();
    offline::read(&text, &mut found);
    hyperfine::read_text(&text, &mut found);
    llama::read_sql(&text, &mut found);
    block::read(&text, &mut found);
    read_tables(&text, &mut found);
    found.drafts.sort_by_key(|draft| draft.span.start);
    // The lines under GenAI-Perf's table also pass for a list.
    found.drafts.dedup_by(|list, table| {
        (list.result.tool == block::LIST && table.result.tool == aiperf::FORERUNNER)
            && list.span.end <= table.span.end
    });
    context::apply(&text, &mut found.drafts);
    aiperf::mark_incomplete(&text, &mut found.drafts);
    let mut read = found.finish(&text);
    match &mut read.results[..] {
        [] => named_numbers_alone(raw, &mut read),
        [only] if only.measurement.completed != Some(0) => add_named_numbers(&text, only),
        _ => {}
    }
    read
}

/// The rows of `llama-bench`'s SQL, and nothing that its strings hold.
pub(crate) fn read_sql(raw: &str) -> Results {
    let text = Text::new(if raw.len() > MAX_SEARCHED_BYTES {
        ""
    } else {
        raw
    });
    let mut found = Found::default();
    llama::read_sql(&text, &mut found);
    found.finish(&text)
}

/// Whether a rule follows the header. With a prefix on each line or no outer border, a Markdown
/// table otherwise passes for a CSV file.
pub(crate) fn starts_drawn_table(text: &str) -> bool {
    let rule = pattern!(r"-:? ?\| ?:?--");
    text.lines().take(4).any(|line| rule.is_match(line))
}

/// A text with both a table and a tool's own output is a report, and not a damaged CSV file.
pub(crate) fn read_report(text: &str) -> Option<Results> {
    let read = (text.len() <= MAX_BYTES).then(|| read_printed(text))?;
    let tools = || read.results.iter().map(|result| result.tool.as_str());
    let has_output = tools().any(|tool| ![table::TOOL, block::LIST].contains(&tool));
    (has_output && tools().any(|tool| tool == table::TOOL)).then_some(read)
}

fn read_tables(text: &Text, found: &mut Found) {
    let taken = std::mem::take(&mut found.taken);
    let follows_results = !found.drafts.is_empty();
    let mut guidellm = guidellm::Tables::default();
    let builds = llama::Builds::find(text);
    for grid in grid::find(text, taken) {
        // `perfbisect bench` ends a sweep with a summary of its blocks.
        if follows_results && grid.header.cells.starts_with(&["workload", "failed"]) {
            continue;
        }
        let is_read = guidellm.read(text, &grid, found)
            || llama::read_table(&builds, &grid, found)
            || hyperfine::read_table(&grid, found)
            || aiperf::read(text, &grid, found)
            || inferencex::read(&grid, found)
            || table::read(&grid, found);
        if is_read {
            grid.faults.iter().for_each(|fault| found.warn(fault));
        }
    }
    guidellm.finish(found);
}

fn named_numbers_alone(raw: &str, read: &mut Results) {
    let named = read_named_numbers(raw);
    read.warnings.extend(named.warnings);
    if !named.values.is_empty() {
        let mut result = BenchResult {
            tool: "NAME=NUMBER".to_owned(),
            lines: named.lines,
            ..BenchResult::default()
        };
        let measurement = &mut result.measurement;
        measurement.metrics = named.values;
        // Beside no standard metric, these may be the very thing that is measured.
        if measurement
            .metrics
            .keys()
            .any(|name| name.parse::<Metric>().is_ok())
        {
            let mut count = |name: &str| measurement.metrics.remove(name).map(|count| count as u64);
            (measurement.completed, measurement.failed) = (count("completed"), count("failed"));
        }
        let names = measurement.metrics.keys().cloned();
        measurement.implied = names
            .filter(|name| name.parse::<Metric>().is_ok())
            .collect();
        read.results.push(result);
    }
}

/// What a script prints after the tool that it wraps.
fn add_named_numbers(text: &Text, result: &mut BenchResult) {
    let Some((first, mut last)) = result.lines else {
        return;
    };
    let after: Vec<_> = (text.lines().filter(|line| line.number > last))
        .map(|line| (line.number, line.text.trim().split_once('=')))
        .collect();
    let is_upper = |name: &str| !name.contains(char::is_lowercase);
    let mut kept = String::new();
    for run in after.chunk_by(|one, next| one.1.is_some() == next.1.is_some()) {
        let pairs = || run.iter().filter_map(|(at, pair)| Some((*at, (*pair)?)));
        let is_number = |value: &str| value.trim().parse::<f64>().is_ok();
        let is_environment = pairs().any(|(_, (name, value))| {
            let is_variable = is_upper(name) && name.contains(char::is_alphabetic);
            is_variable
                && name.parse::<Metric>().is_err()
                && (name.contains('_') || !is_number(value))
        });
        for (number, (name, value)) in pairs() {
            let is_named = Metric::canonical_name(name).is_ok();
            if is_named && is_number(value) && !(is_environment && is_upper(name)) {
                kept += &format!("{name}={value}\n");
                last = number;
            }
        }
    }
    let named = read_named_numbers(&kept);
    let measurement = &mut result.measurement;
    measurement.warnings.extend(named.warnings);
    for (name, value) in named.values {
        if !measurement.metrics.contains_key(&name) && name.parse::<Metric>().is_ok() {
            measurement.implied.insert(name.clone());
        }
        let stated = *measurement.metrics.entry(name.clone()).or_insert(value);
        if stated != value {
            measurement.warnings.push(format!(
                "`{name}={value}` was ignored: the result at line {first} states {stated}."
            ));
        }
    }
    result.lines = Some((first, last));
}
