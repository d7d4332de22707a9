//! The size of a drop that no benchmark printed: in sentences, lists, tables and logs.

use super::{block, ends, percent};
use crate::*;

fn drop_in(body: &str) -> Option<(String, i32)> {
    let report = read(&format!("vLLM got slower from v0.7.3 to v0.8.1\n{body}"));
    assert_eq!(ends(&report), ["v0.7.3", "v0.8.1"], "{body}");
    let metric = report.size.as_ref()?.metric.clone().unwrap_or_default();
    Some((metric, percent(&report)?))
}

fn assert_drop(metric: &str, percent: i32, bodies: &[&str]) {
    for body in bodies {
        assert_eq!(drop_in(body), Some((metric.to_owned(), percent)), "{body}");
    }
}

#[test]
fn a_row_of_a_list_is_compared_with_its_like() {
    assert_drop(
        "throughput",
        -20,
        &[
            "v0.7.3\nbs=16: 900 tok/s\nbs=1: 50 tok/s\nv0.8.1\nbs=1: 40 tok/s\nbs=16: 720 tok/s",
            "v0.7.3\nchat: 90 tok/s\ncode: 50 tok/s\nv0.8.1\ncode: 40 tok/s\nchat: 90 tok/s",
            "v0.7.3\n90 tok/s\n50 tok/s\nv0.8.1\n90 tok/s\n40 tok/s",
            "v0.7.3: 500 tok/s, v0.8.1: 400 tok/s, v0.8.1 in eager mode: 100 tok/s",
            "Small\nv0.7.3: 500 t/s\nLarge\nv0.7.3: 50 t/s\nv0.8.1: 40 t/s",
            "Throughput: 50 tok/s (v0.7.3)\nThroughput: 40 tok/s (v0.8.1)",
            "Throughput: 50 tok/s (v0.7.3) vs 40 tok/s (v0.8.1)",
            "I get 50 t/s on 0.7.3, but just 40 on 0.8.1.",
            "v0.7.3 on H100: 900 tok/s\nv0.7.3 on L4: 50 tok/s\nv0.8.1 on L4: 40 tok/s",
        ],
    );
    let other_rows = "v0.7.3\n128 words: 90 tok/s\n256 words: 80 tok/s\nv0.8.1\n4000 words: 9 tok/s\n8000 words: 8 tok/s";
    let other_causes = "As the context grows it goes from 50 t/s to 9 t/s.";
    let other_setups = "That is from 0.7.3 to 0.8.1. Two cards give 50 t/s, and one gives 30 t/s.";
    for body in [other_rows, other_causes, other_setups] {
        assert_eq!(drop_in(body), None, "{body}");
    }
}

#[test]
fn joined_figures_may_stand_in_either_order() {
    assert_drop(
        "throughput",
        -20,
        &[
            "It fell to 40 t/s from 50 t/s.",
            "Going from 0.7.3 to 0.8.1 gives 40 t/s instead of 50 t/s.",
            "We had 50 t/s now just 40 t/s.",
            "It is slower, at 40 t/s vs 50 t/s.",
        ],
    );
}

#[test]
fn a_unit_or_a_name_may_stand_on_either_side() {
    assert_drop(
        "throughput",
        -20,
        &[
            "0.7.3: 900 tok/s prefill, 50 tok/s decode\n0.8.1: 901 tok/s prefill, 40 tok/s decode",
            "0.7.3\nstep tokensPerSec 50.0\n0.8.1\nstep tokensPerSec 40.0",
        ],
    );
    assert_drop(
        "e2el.median",
        50,
        &["The job takes 4 minutes on 0.7.3 and 6 minutes on 0.8.1."],
    );
}

#[test]
fn the_length_of_a_whole_run_is_no_latency() {
    assert_drop(
        "duration",
        50,
        &["0.7.3\nFinished in 20 s\n0.8.1\nFinished in 30 s"],
    );
}

#[test]
fn a_loose_table_is_read_by_rows_or_by_columns() {
    assert_drop(
        "throughput",
        -20,
        &[
            "| users | 0.7.3 | 0.8.1 |\n|--|--|--|\n| 1 | 50 t/s | 40 t/s |\n| 9 | 300 t/s | 240 t/s |",
            "In tokens per second:\n| model | 0.7.3 | 0.8.1 |\n|--|--|--|\n| tiny | 50 | 40 |",
            "| vLLM | torch | tok/s |\n|--|--|--|\n| 0.7.3 | 1.12.0 | 50 |\n| 0.8.1 | 1.13.0 | 40 |",
            "| | idle | busy |\n|--|--|--|\n| 0.7.3 | 50 t/s | 500 t/s |\n| 0.8.1 | 40 t/s | 400 t/s |",
        ],
    );
    assert_drop(
        "e2el.median",
        50,
        &[
            "| tag | batch | time (s) |\n|--|--|--|\n| 0.7.3 | 1 | 2 |\n| 0.7.3 | 8 | 4 |\n| 0.8.1 | 8 | 6 |",
        ],
    );
    let memory = "Throughput aside:\n| | 0.7.3 | 0.8.1 |\n|--|--|--|\n| free memory | 50 | 40 |";
    assert_eq!(drop_in(memory), None);
}

#[test]
fn a_server_s_log_gives_its_middle_rate_under_one_load() {
    let log = |lines: &[(u32, u32)]| -> String {
        let line = |(rate, running): &(u32, u32)| {
            format!("INFO Avg generation throughput: {rate}.0 tokens/s, Running: {running} reqs\n")
        };
        lines.iter().map(line).collect()
    };
    let (good, bad) = (
        log(&[(900, 30), (3, 1), (50, 1), (51, 1)]),
        log(&[(41, 1), (40, 1), (7, 1)]),
    );
    assert_drop(
        "throughput",
        -20,
        &[&format!("v0.7.3\n{good}v0.8.1\n{bad}")],
    );
}

#[test]
fn a_ratio_is_of_the_noun_next_to_it() {
    assert_drop(
        "throughput",
        -50,
        &[
            "Throughput has halved.",
            "Speed is only 50% of what it was.",
            "On 8x H100 there is a 2x throughput drop.",
        ],
    );
    assert_drop(
        "ttft.median",
        40,
        &["Memory use rose by 15% and TTFT went up 40%."],
    );
    assert_drop("", -20, &["0.7.3 is 25% faster."]);
    for body in [
        "It is slower for 30% of the requests.",
        "The cache makes it 25% faster.",
    ] {
        assert_eq!(drop_in(body), None, "{body}");
    }
}

#[test]
fn the_title_chooses_the_metric() {
    let with_ttft = |throughput, ttft| {
        block(8, throughput).replace("Output", &format!("Mean TTFT (ms): {ttft}\nOutput"))
    };
    let (good, bad) = (with_ttft(500.0, 100), with_ttft(520.0, 300));
    let report = read(&format!("TTFT regression\nv0.7.3\n{good}v0.8.1\n{bad}"));
    assert_eq!(percent(&report), Some(200));
}

#[test]
fn a_long_link_does_not_hide_a_list_s_heading() {
    let link = format!("[the log](https://ci.example.org/{})", "job/".repeat(40));
    let body = format!("* {link} of v0.7.3\n  * TTFT 100ms\n* {link} of v0.8.1\n  * TTFT 150ms");
    assert_drop("ttft.median", 50, &[&body]);
}

fn two_llama_tables(layers: [i32; 2]) -> Report {
    let table = |layers: i32, decode: f64, build: &str| {
        format!(
            "| model | ngl | test | t/s |\n| --- | --: | --: | --: |\n\
             | llama 8B Q4_0 | {layers} | pp512 | 900.00 ± 1.00 |\n\
             | llama 8B Q4_0 | {layers} | tg128 | {decode:.2} ± 0.10 |\n\nbuild: {build}\n"
        )
    };
    let good = table(layers[0], 50.0, "1a2b3c4d5 (7000)");
    let bad = table(layers[1], 30.0, "5d4c3b2a1 (8000)");
    read(&format!(
        "llama.cpp has a performance regression\n{good}{bad}"
    ))
}

#[test]
fn two_spellings_of_every_layer_are_one_setting() {
    let report = two_llama_tables([99, -1]);
    assert_eq!(report.verdict, Verdict::Bisectable);
    assert_eq!(percent(&report), Some(-40));
}

#[test]
fn sides_that_differ_in_flags_still_suggest_the_load_that_lost() {
    let report = two_llama_tables([99, 20]);
    assert_eq!(report.verdict, Verdict::NeedsInfo);
    assert_eq!(report.load, two_llama_tables([99, 99]).load);
}

#[test]
fn a_number_with_two_readings_is_warned_of_unless_its_neighbours_settle_it() {
    let forms = [
        "It went from 1,234 tok/s on v0.7.3 to SLOW tok/s on v0.8.1.",
        "| version | speed |\n|---|---|\n| v0.7.3 | 1,234 |\n| v0.8.1 | SLOW |",
        "| metric | v0.7.3 | v0.8.1 |\n|---|---|---|\n| Output token throughput (tok/s) | 1,234 | SLOW |",
    ];
    for form in forms {
        for (slow, is_settled) in [("617", false), ("617.0", true), ("0,617", true)] {
            let body = form.replace("SLOW", slow);
            let report = read(&format!("vLLM got slower from v0.7.3 to v0.8.1\n{body}"));
            assert_eq!(percent(&report).map(i32::abs), Some(50), "{body}");
            let doubts = report.warnings.concat();
            assert_eq!(
                doubts.contains("`1,234` could be 1234 or 1.234"),
                !is_settled,
                "{body}"
            );
        }
    }
}
