use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const BLOCK: &str = "\
============ Serving Benchmark Result ============
Successful requests:                     8
Benchmark duration (s):                  2.50
Total input tokens:                      8004
Total generated tokens:                  3200
Output token throughput (tok/s):         1280.25
Peak output token throughput (tok/s):    1400.00
---------------Time to First Token----------------
Mean TTFT (ms):                          91.75
P99.9 TTFT (ms):                         120.55
Median ITL (ms):                         -0.00
==================================================
";
const VALUES: &str = "throughput=1280.25 ttft.mean=91.75 ttft.p99.9=120.55";

#[test]
fn a_block_gives_its_values_workload_and_lines() {
    reads(BLOCK, &[VALUES]);
    let result = &read_pasted(&format!("log\r 50%\rdone\n{BLOCK}")).results[0];
    assert_eq!(load(result), [None, Some(1001), Some(400)]);
    assert_eq!(
        (result.lines, result.measurement.seconds),
        (Some((2, 13)), Some(2.5))
    );
}

#[test]
fn arguments_hold_for_the_next_block_only() {
    let arguments = "Namespace(model='m', num_prompts=9, dataset_name='random', random_in\nput_len=1024, max_concurrency=4, request_rate=inf)";
    let text = format!("{arguments}\n{BLOCK}{BLOCK}Maximum request concurrency: 16\n{BLOCK}");
    let results = read_pasted(&text).results;
    let loads: Vec<_> = results
        .iter()
        .map(|result| load(result)[..2].to_vec())
        .collect();
    assert_eq!(
        loads,
        [
            [Some(4), Some(1024)],
            [None, Some(1001)],
            [Some(16), Some(1001)]
        ]
    );
    assert_eq!(
        (
            results[0].measurement.failed,
            &*results[0].settings["model"]
        ),
        (Some(1), "m")
    );
    assert!(results[1].settings.is_empty());
    warns(
        &format!("{}\n{BLOCK}", arguments.replace("=9", "=2")),
        &[VALUES],
        "does not fit",
    );
}

#[test]
fn sglang_is_told_apart_and_a_steady_state_is_no_result() {
    let text = "== Serving Benchmark Result ==\nBackend: sglang\nMax reqeuest concurrency: not set\n\
        Concurrency: 2.00\nAccept length: 3.10\nMean E2E Latency (ms): 7.00\n==========\n\
        ==== Steady-State Metrics ====\nMean TTFT (ms):   1.00\nMean TPOT (ms):   2.00\n==========";
    reads(text, &["acceptance_length=3.1 e2el.mean=7"]);
    let result = &read_pasted(text).results[0];
    assert_eq!(
        (&*result.tool, load(result)[0], result.workload.spec),
        ("sglang", None, Some(true))
    );
}

#[test]
fn nothing_unmeasured_becomes_a_metric() {
    warns(
        &BLOCK.replace(" 8\n", " 0\n"),
        &[""],
        "No request completed",
    );
    warns(
        &BLOCK.replace("91.75", "nan"),
        &["throughput=1280.25 ttft.p99.9=120.55"],
        "Line 9: `nan`",
    );
}

#[test]
fn a_block_cut_anywhere_gives_no_wrong_value_and_says_so() {
    for cut in BLOCK.find("Successful").unwrap()..BLOCK.len() - 42 {
        for text in [
            BLOCK[..cut].to_owned(),
            format!("{}\n```\nmore", &BLOCK[..cut]),
        ] {
            assert!(
                values(&text)
                    .iter()
                    .flat_map(|result| result.split(' '))
                    .all(|value| VALUES.split(' ').any(|known| known == value)),
                "{text}"
            );
            assert!(doubts(&text).contains("cut off"), "{text}");
        }
    }
    let cut = &BLOCK[..BLOCK.find("P99").unwrap()];
    let results = read_pasted(&format!("{cut}Maximum request concurrency: 4\n{BLOCK}")).results;
    assert_eq!(
        [load(&results[0])[0], load(&results[1])[0]],
        [None, Some(4)]
    );
}

#[test]
fn unclear_numbers_and_repeated_labels_are_named() {
    reads(
        &BLOCK
            .replace("1280.25", "1.280,25")
            .replace("91.75", "91,75"),
        &[VALUES],
    );
    warns(
        "Mean TTFT (ms): 1,234\n",
        &["ttft.mean=1234"],
        "decimal or a thousands mark",
    );
    warns(
        "Mean ITL (ms): 3,5\nMean TTFT (ms): 1.234",
        &["itl.mean=3.5 ttft.mean=1234"],
        "`1.234`",
    );
    warns(
        &BLOCK.replace("1280.25", "1 280.25"),
        &["ttft.mean=91.75 ttft.p99.9=120.55"],
        "not one number",
    );
    let twice = BLOCK.replace(
        "Median ITL (ms):                         -0.00",
        "Mean TTFT (ms): 5.00",
    );
    warns(
        &twice,
        &[VALUES, "ttft.mean=5"],
        "Line 11: `Mean TTFT (ms)` repeats line 9",
    );
}

#[test]
fn two_sides_in_one_block_are_two_results() {
    let slower = BLOCK
        .replace("1280.25", "1100.50")
        .replace("91.75", "99.25");
    let both = [
        VALUES,
        "throughput=1100.5 ttft.mean=99.25 ttft.p99.9=120.55",
    ];
    let beside = |right: &str, between: &str| {
        let (mut left, lines) = (BLOCK.lines(), right.lines());
        lines
            .map(|right| format!("{:52}{between}{right}\n", left.next().unwrap_or_default()))
            .collect::<String>()
    };
    reads(&beside(&slower, ""), &both);
    reads(&beside(&slower, "| "), &both);
    reads(
        &beside(
            &slower.replace("Benchmark d", "Failed requests: 0\nBenchmark d"),
            "",
        ),
        &both,
    );
    let arrows = BLOCK
        .replace("1280.25", "1280.25 -> 1100.50 (-14%)")
        .replace("91.75", "91.75 → 99.25");
    reads(
        &arrows
            .replace("120.55", "120.55 => 120.55")
            .replace("-0.00", "0 -> 0"),
        &both,
    );
    warns(
        &arrows,
        &[
            "throughput=1280.25 ttft.mean=91.75",
            "throughput=1100.5 ttft.mean=99.25",
        ],
        "has one value",
    );
    let diff = BLOCK
        .lines()
        .zip(slower.lines())
        .map(|(old, new)| match old == new {
            true => format!(" {old}\n"),
            false => format!("-{old}\n+{new}\n"),
        });
    reads(&diff.collect::<String>(), &both);
    reads(
        "- TPOT: 1.005 -> 2 s\n- Output: 9 -> 8 tok/s",
        &[
            "throughput=9 tpot.median=1005",
            "throughput=8 tpot.median=2000",
        ],
    );
    reads(
        &format!("Before:\n```\n{BLOCK}```\n## After\n{slower}"),
        &[
            &format!("[Before] {VALUES}"),
            &format!("[After] {}", both[1]),
        ],
    );
}

#[test]
fn prose_and_logs_hold_no_result() {
    for text in [
        "after the fix, Mean TTFT (ms): 16.87, and before it Mean TTFT (ms): 19.55",
        "It could get 17096.80 Output token throughput (tok/s), see the Serving Benchmark Result.",
        "INFO Avg prompt throughput: 10.0 tokens/s, Avg generation throughput: 5.0 tokens/s",
        "goodput:\n  ttft: 100\n  tpot: 10\n",
        "Per-user output token throughput (tok/s): 12.00",
    ] {
        reads(text, &[]);
    }
}

const THROUGHPUT: &str = "Throughput: 2.00 requests/s, 1,200.50 total tokens/s, 600.25 output tokens/s\nTotal num prompt tokens:  300\n";
const RATES: &str = "request_throughput=2 throughput=600.25 total_throughput=1200.5";
const LATENCY: &str = "Avg latency: 1.005 seconds\n50% percentile latency: 0.5 seconds\n";
const HYPERFINE: &str = "Benchmark 1: ./a -n 1\n  Time (mean ± σ):      1.126 s ±  0.101 s    [User: 1.0 ms, System: 2.5 ms]\n  Range (min … max):   944.2 ms …  1.5 s    10 runs\n";

#[test]
fn offline_benchmarks_are_read_in_order() {
    let text =
        format!("{LATENCY}{THROUGHPUT}{HYPERFINE}Throughput: 1.00 requests/s, 50.00 tokens/s\n");
    let hyperfine = "<./a -n 1> e2el.max=1500 e2el.mean=1126 e2el.min=944.2";
    reads(
        &text,
        &[
            "e2el.mean=1005 e2el.median=500",
            RATES,
            hyperfine,
            "request_throughput=1 total_throughput=50",
        ],
    );
    warns(
        &THROUGHPUT[..58],
        &["request_throughput=2 total_throughput=1200.5"],
        "cut off",
    );
    warns(
        &LATENCY[..LATENCY.len() - 9],
        &["e2el.mean=1005"],
        "Line 2: the latency lacks",
    );
}

#[test]
fn named_numbers_stand_alone_or_follow_the_only_result() {
    reads("loading\nsize=3\n", &["size=3"]);
    let text = format!(
        "seed=1\n{THROUGHPUT}\nHOME=/root\nSHLVL=1\n\nOMP_NUM_THREADS=4\n\nsize=3\nx=1, y=2\n"
    );
    reads(
        &text,
        &[&RATES.replace(" throughput", " size=3 throughput")],
    );
    reads(
        &format!("{THROUGHPUT}{THROUGHPUT}size=3\n"),
        &[RATES, RATES],
    );
    warns(
        &format!("{THROUGHPUT}throughput=5\n"),
        &[RATES],
        "`throughput=5` was ignored",
    );
}

#[test]
fn a_report_with_a_tabbed_table_is_no_damaged_csv() {
    let table = "version\toutput tok/s\tITL (ms)\nmain\t230.1\t4.32\nfix\t307.4\t3.22\n\nIt helps.\nSee 2 logs:\n";
    let read = crate::read(&format!("{table}{THROUGHPUT}")).unwrap();
    assert_eq!((read.results.len(), read.warnings.len()), (3, 0));
}

#[test]
fn our_own_block_reads_back() {
    let own = format!(
        "{:40} 12.50\n{:40} 3.25\nMedian",
        "size:", "First-wave TTFT (ms):"
    );
    let text = format!(
        "Workload: chat (concurrency 4, 64 in, with speculation)\n{}",
        BLOCK.replace("Median", &own)
    );
    let text = text + "\nAll workloads\nworkload  failed  throughput\nchat  0  1280 tok/s\n";
    reads(
        &text,
        &[
            "<chat> size=12.5 throughput=1280.25 ttft.first_wave=3.25 ttft.mean=91.75 ttft.p99.9=120.55",
        ],
    );
    assert_eq!(
        load(&read_pasted(&text).results[0]),
        [Some(4), Some(64), Some(400)]
    );
}

const PREFIXES: [&str; 9] = [
    "",
    "> > ",
    "# ",
    "    ",
    "2026-03-01T12:00:00.123Z ",
    "[pod/bench-7d9/main] ",
    "\x1b[0;36m(Bench pid=35)\x1b[0m INFO 03-01 12:00:00 [serve.py:88] ",
    "bench-1  | ",
    "job\tstep\t2026-03-01T12:00:00.1Z ",
];
const STRAYS: [&str; 3] = [
    "INFO Avg generation throughput: 5.0 tokens/s, Running: 1 reqs",
    " 50%|█████     | 4/8 [00:01<00:01,  3.10it/s]\r",
    "",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn decoration_changes_no_value(
        form in 0..4_usize,
        prefix in 0..PREFIXES.len(),
        stray in proptest::option::of((2..4_usize, 0..STRAYS.len())),
        ending in 0..4_usize,
        [collapsed, bold, commas, in_json] in any::<[bool; 4]>(),
    ) {
        let clean = [BLOCK, LATENCY, tables::LLAMA, tables::BY_ROWS][form];
        let mut lines: Vec<String> = clean.lines().map(|line| format!("{}{line}", PREFIXES[prefix])).collect();
        // A table on one line can be taken apart only where nothing stands between its rows.
        let is_plain = prefix == 0 && stray.is_none();
        let ending = ["\n", "\r\n", "\r", if form < 2 || is_plain { " " } else { "\n" }][ending];
        if let Some((at, stray)) = stray {
            lines.insert(at.min(lines.len()), STRAYS[stray].to_owned());
        }
        let mut text = lines.join(ending) + "\n";
        if collapsed {
            text = pattern!(" +").replace_all(&text, " ").into_owned();
        }
        if bold {
            text = text.replace("91.75", "**91.75**").replace("Mean TTFT (ms)", "\x1b[1mMean TTFT (ms)\x1b[0m");
        }
        if commas {
            text = text.replace("1280.25", "1,280.25").replace("8004", "8,004");
        }
        if in_json {
            text = serde_json::json!({"body": text}).to_string();
        }
        prop_assert_eq!(values(&text), values(clean), "{}", text);
        prop_assert_eq!(doubts(&text), "", "{}", text);
        let expected = (!in_json).then(|| read_pasted(&text));
        prop_assert_eq!(crate::read(&text).ok(), expected, "{}", text);
    }

    #[test]
    fn damaged_text_gives_only_finite_values(
        form in 0..8_usize,
        edits in proptest::collection::vec((0..900_usize, 0..30_usize, "[|\n\t =:é0-9,.>-]{0,4}"), 1..4),
    ) {
        let forms = [BLOCK, THROUGHPUT, HYPERFINE, tables::LLAMA, tables::BY_ROWS, tables::AIPERF, tables::GUIDELLM, tables::SQL];
        let mut letters: Vec<char> = forms[form].chars().collect();
        for (at, length, noise) in edits {
            let at = at % (letters.len() + 1);
            letters.splice(at..(at + length).min(letters.len()), noise.chars());
        }
        for result in read_pasted(&letters.into_iter().collect::<String>()).results {
            prop_assert!(result.measurement.metrics.values().all(|value| value.is_finite()));
        }
    }
}
