//! The headings and cells of tables that people make.

use super::*;

#[test]
fn statistics_between_slashes_are_one_metric_each() {
    let both = ["ttft.median=1500 ttft.p99=2500"];
    reads("| c | TTFT P50/P99 (s) |\n| 4 | 1.5 / 2.5 |", &both);
    reads("| c | TTFT p50 / p99 |\n| 4 | 1.5/2.5 s |", &both);
    reads("| c | TTFT med/p99 |\n| 4 | 1500 ms / 2.5 s |", &both);
    reads("| Metric | Value |\n| TTFT p50/p99 ms | 1500/2500 |", &both);
    for cell in ["7", "7 / 8 / 9"] {
        let text = format!("| tok/s | TTFT p50/p99 (ms) |\n| 4 | {cell} |");
        warns(&text, &["throughput=4"], "is not one number");
    }
}

#[test]
fn sides_between_slashes_are_named_by_one_heading() {
    reads(
        "| c | tok/s, main / PR | TPOT (ms) |\n| 4 | 90 / 80 | 5 / 6 |",
        &[
            "[main] throughput=90 tpot.median=5",
            "[PR] throughput=80 tpot.median=6",
        ],
    );
    warns("| c | TPOT (ms) |\n| 4 | 5 / 6 |", &[], "is not one number");
}

#[test]
fn headings_may_be_chinese_or_wrapped() {
    let text = "| 输入/输出 | 并发数 | 输出吞吐 tok/s | 总吞吐 tok/s | 单卡吞吐 tok/s | TTFT均值 ms |\n\
        | 64/8 | 4 | 10 | 90 | 5 | 7 |";
    reads(text, &["throughput=10 total_throughput=90 ttft.mean=7"]);
    assert_eq!(
        load(&read_pasted(text).results[0]),
        [Some(4), Some(64), Some(8)]
    );
    reads("| c | Mean TTFT<br>(s) |\n| 4 | 2 |", &["ttft.mean=2000"]);
}

#[test]
fn the_rates_of_prefill_and_decode_keep_their_own_names() {
    reads(
        "| c | Prefill (tok/s) | Decode |\n| 4 | 500 | 15 tok/s |",
        &["decode_tok_per_s=15 prefill_tok_per_s=500"],
    );
}

#[test]
fn a_unit_in_one_cell_is_that_of_the_others() {
    let both = ["[a] ttft.mean=2000", "[b] ttft.mean=3000"];
    reads("| | a | b |\n| Mean TTFT | 2 s | 3 |", &both);
    reads("| run | Mean TTFT |\n| a | 2 s |\n| b | 3 |", &both);
    let unlike = ["[a] ttft.mean=2000", "[b] ttft.mean=900"];
    warns(
        "| | a | b |\n| Mean TTFT | 2 s | 900 |",
        &unlike,
        "states no unit",
    );
}

#[test]
fn of_two_columns_for_one_metric_the_surer_is_read() {
    let text = "| c | TTFT (s) | P50 TTFT (ms) |\n| 4 | 1 | 900 |";
    warns(text, &["ttft.median=900"], "only `P50 TTFT (ms)` was read");
    reads(
        "| c | Median TTFT (ms) | P50 TTFT (ms) |\n| 4 | 9 | 9 |",
        &["ttft.median=9"],
    );
}

#[test]
fn errors_are_counted() {
    for cell in ["3 of 10", "3/10"] {
        let read = read_pasted(&format!("| tok/s | errors |\n| 4 | {cell} |"));
        let measured = &read.results[0].measurement;
        assert_eq!((measured.completed, measured.failed), (Some(7), Some(3)));
    }
}
