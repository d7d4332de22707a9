mod blocks;
mod headings;
mod lookalikes;
mod tables;

use super::read_pasted;
use crate::BenchResult;

fn line_of(result: &BenchResult) -> String {
    let metrics = result.measurement.metrics.iter();
    let label = result.label.iter().map(|label| format!("[{label}]"));
    let name = result.workload.name.iter().map(|name| format!("<{name}>"));
    let parts = label
        .chain(name)
        .chain(metrics.map(|(name, value)| format!("{name}={value}")));
    parts.collect::<Vec<_>>().join(" ")
}

fn doubts(text: &str) -> String {
    let read = read_pasted(text);
    let own = read
        .results
        .into_iter()
        .flat_map(|result| result.measurement.warnings);
    own.chain(read.warnings).collect::<Vec<_>>().join("\n")
}

/// Each result as `[label] <name> metric=value`.
fn values(text: &str) -> Vec<String> {
    read_pasted(text).results.iter().map(line_of).collect()
}

#[track_caller]
fn reads(text: &str, expected: &[&str]) {
    assert_eq!(values(text), expected, "{text}");
    assert_eq!(doubts(text), "", "{text}");
}

#[track_caller]
fn warns(text: &str, expected: &[&str], cause: &str) {
    assert_eq!(values(text), expected, "{text}");
    assert!(doubts(text).contains(cause), "{text}\n{}", doubts(text));
}

fn load(result: &BenchResult) -> [Option<u32>; 3] {
    let workload = &result.workload;
    [
        workload.concurrency,
        workload.input_len,
        workload.output_len,
    ]
}
