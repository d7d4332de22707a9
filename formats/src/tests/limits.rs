//! Input that is built to cost much, and what fuzzing has found.

use super::refusal;
use crate::read_pasted;

#[test]
fn a_small_table_cannot_stand_for_a_huge_one() {
    let text = format!(
        "version,tpot_ms{}\n{}",
        ",".repeat(1990),
        "a,1\n".repeat(11_000)
    );
    assert!(refusal(&text).contains("over 20000000 cells"));
}

#[test]
fn a_text_past_the_limit_is_not_searched() {
    let read = read_pasted(&"tpot=1\n".repeat(10_000_000));
    assert!(read.results.is_empty() && read.warnings[0].contains("limit of 64 MiB"));
}

#[test]
fn a_table_that_gives_no_result_is_refused() {
    let text = "Metric,0.10,0.)inter_chunk_latency\nmain\t230.1\t4.311,Change\nMean TTFT (ms),10";
    let read = crate::read(text);
    assert!(read.is_err_and(|error| error.to_string().contains("no row of the table")));
}
