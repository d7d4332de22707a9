//! What forks and neighbours of the tools print.

use super::*;

#[test]
fn llama_benchy_gives_the_rate_of_all_requests() {
    let text = "\
| model | test      | t/s (total) | t/s (req) | peak t/s | peak t/s (req) | e2e_ttft (ms) |
| tiny  | pp64 (c2) | 900 ± 1     | 450 ± 1   |          |                | 70 ± 1        |
| tiny  | tg8 (c2)  | 40 ± 1      | 20 ± 1    | 50 ± 1   | 25 ± 1         |               |";
    reads(
        text,
        &[
            "<pp64> total_throughput=900 ttft.mean=70",
            "<tg8> throughput=40",
        ],
    );
    assert_eq!(
        load(&read_pasted(text).results[1]),
        [Some(2), Some(0), Some(8)]
    );
}

#[test]
fn noise_is_no_side_and_depth_belongs_to_the_test() {
    reads(
        "| Test | a | Noise |\n| tg8 (t/s) | 40.5 | 0.01 |",
        &["[a] <tg8> throughput=40.5"],
    );
    for text in [
        "| depth | tg8 t/s |\n| 2,048 | 40.5 |",
        "| GPU | tg8@2k t/s |\n| A | 40.5 |",
    ] {
        reads(text, &["<tg8 @ d2048> throughput=40.5"]);
    }
}

#[test]
fn inferencexs_summary_gives_the_throughput_of_all_gpus() {
    let rates = "E2EL (s) | TPUT per GPU | Output TPUT per GPU | Input TPUT per GPU |";
    reads(
        &format!("| Hardware | TP | Conc | {rates}\n| H1 | 4 | 8 | 2.5 | 30 | 10 | 20 |"),
        &["e2el.median=2500 throughput=40 total_throughput=120"],
    );
    reads(
        &format!(
            "| Hardware | Prefill GPUs | Decode GPUs | Conc | {rates}\n| H1 | 1 | 3 | 8 | 2.5 | 30 | 10 | 90 |"
        ),
        &["e2el.median=2500 throughput=30 total_throughput=120"],
    );
}

#[test]
fn a_block_goes_on_after_a_section_and_takes_its_ramp() {
    let text = "\
Traffic ramp-up strategy: linear.
Will increase RPS from 2 to 50 RPS over the duration of the benchmark.
============ Serving Benchmark Result ============
Mean E2EL (ms):                          10.50
================== Text Result ===================
Output token throughput (tok/s):         20.50
==================================================";
    reads(text, &["e2el.mean=10.5 throughput=20.5"]);
    let settings = &read_pasted(text).results[0].settings;
    assert_eq!(Vec::from_iter(settings.values()), ["50", "2", "linear"]);
}
