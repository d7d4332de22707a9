use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const SERVE: &str = r#"{"date": "20260301-120000", "backend": "openai", "model_id": "m", "tokenizer_id": "/t", "num_prompts": 8, "commit": "abc1234", "gpu": "H100", "precision": "fp8", "request_rate": "inf", "burstiness": 1.0, "max_concurrency": 2, "duration": 4.0, "completed": 7, "total_input_tokens": 224, "total_output_tokens": 110, "request_goodput:": null, "output_throughput": 27.5, "itls": [[0.1, NaN], []], "generated_texts": ["a \"] {\\"], "errors": ["", "Traceback\nOSError: reset"], "mean_ttft_ms": 371.5, "std_ttft_ms": 9.0, "p50_tpot_ms": 56.5, "p99.9_e2el_ms": 2773.0, "mean_itl_ms": 0.0, "steady_state": {"mean_ttft_ms": 1.0}}"#;

#[test]
fn vllm_bench_serve_gives_its_figures_workload_and_metadata() {
    let result = one(SERVE);
    assert_eq!(
        metrics(&result),
        "e2el.p99.9=2773 throughput=27.5 tpot.median=56.5 ttft.mean=371.5"
    );
    assert_eq!(load(&result), [Some(2), Some(32), Some(16)]);
    assert_eq!(
        settings(&result),
        "backend=openai burstiness=1 hardware=H100 model=m num_prompts=8 precision=fp8 request_rate=inf"
    );
    assert_eq!(result.version.as_deref(), Some("abc1234"));
    assert_eq!(date(&result), "2026-03-01T12:00:00Z");
    let measured = result.measurement;
    assert_eq!(
        (measured.completed, measured.failed, measured.seconds),
        (Some(7), Some(1), Some(4.0))
    );
    assert_eq!(measured.work.first_error.as_deref(), Some("OSError: reset"));
    assert_eq!(measured.deviations["ttft"], 9.0);
}

#[test]
fn results_are_found_however_they_are_wrapped() {
    for text in [
        format!("\u{feff}{SERVE}\r\n\r\n{SERVE}\r\n"),
        format!("{SERVE}{SERVE}"),
        format!("[\n{SERVE},\nloading the model\n{SERVE}\n]"),
        format!(
            "[INFO] args {{\"a\": <b>}} {{'c': 1}}\n```json\n{SERVE}\n```\n12:00 saved {SERVE}\nseed=3"
        ),
        format!("{{\"runs\": [{SERVE}, {SERVE}]}}"),
        format!("{SERVE}\n{SERVE}\nthroughput=27.50\n"),
    ] {
        let read: Vec<String> = all(&text).iter().map(metrics).collect();
        assert_eq!(read, [metrics(&one(SERVE)), metrics(&one(SERVE))], "{text}");
    }
    assert_eq!(
        all(&format!("log\n{SERVE}\n\n{SERVE}"))[1].lines,
        Some((4, 4))
    );
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let whole = format!("{SERVE}\n{SERVE}");
    for cut in (1..whole.len()).filter(|cut| ![SERVE.len(), SERVE.len() + 1].contains(cut)) {
        assert!(read(&whole[..cut]).is_err(), "{}", &whole[..cut]);
    }
    assert!(refusal(&format!("[{SERVE},\n{SERVE}\n")).contains("expected another result or `]`"));
    assert_eq!(
        refusal(&format!("{SERVE}\n{{\"date\": 1")),
        "line 2, column 11: the JSON is cut off: expected `}`"
    );
}

#[test]
fn a_fault_is_placed_in_the_file_and_not_in_its_trimmed_copy() {
    let text = "{\"num_prompts\": NaN, \"itls\": [1,\n2], \"a\" 1}";
    assert!(
        refusal(text).starts_with("line 2, column 9: "),
        "{}",
        refusal(text)
    );
    assert!(
        refusal("\n{\"size\": 1}").starts_with("line 2: the JSON object that starts with `size`")
    );
    assert!(refusal(&format!("{{\"results\": {}", "[".repeat(99))).contains("nested over 64"));
    assert!(refusal("tpot=1,234").contains("=1,234` was ignored"));
    assert!(refusal(" \n").contains("empty"));
}

#[test]
fn nothing_that_was_not_measured_becomes_a_metric() {
    let result = one(
        r#"{"completed": 2, "output_throughput": Infinity, "mean_ttft_ms": NaN, "mean_tpot_ms": 0.0, "p99_itl_ms": -Infinity, "mean_e2el_ms": 5}"#,
    );
    assert_eq!(metrics(&result), "e2el.mean=5");
    assert_eq!(result.measurement.warnings.len(), 3);
    let result =
        one(r#"{"completed": 0, "num_prompts": 4, "total_input_tokens": 9, "mean_ttft_ms": 3}"#);
    assert_eq!(
        (metrics(&result).as_str(), result.measurement.failed),
        ("", Some(4))
    );
    assert!(result.measurement.warnings[0].starts_with("No request completed"));
}

#[test]
fn sglang_states_requested_lengths_only_for_random_data() {
    let text = r#"{"dataset_name": "random", "request_rate": Infinity, "max_concurrency": null, "random_input_len": 1024, "random_output_len": 64, "server_info": {"version": "0.5.9", "tp_size": 2, "api_key": "k"}, "completed": 2, "total_input_tokens": 1000, "total_output_tokens": 60, "total_throughput": 77, "mean_e2e_latency_ms": 12, "concurrency": 1.9, "accept_length": 2.5}"#;
    let result = one(text);
    assert_eq!(
        metrics(&result),
        "acceptance_length=2.5 e2el.mean=12 total_throughput=77"
    );
    assert_eq!(load(&result), [None, Some(1024), Some(64)]);
    assert_eq!(settings(&result), "dataset=random request_rate=inf tp=2");
    assert_eq!(
        (result.workload.spec, result.version.as_deref()),
        (Some(true), Some("0.5.9"))
    );
    assert_eq!(
        load(&one(&text.replace("\"random\"", "\"sharegpt\""))),
        [None, Some(500), Some(30)]
    );
}

#[test]
fn the_keys_of_early_serving_clients_are_read() {
    let sglang = one(
        r#"{"dataset_name": "sharegpt", "completed": 4, "total_input": 400, "total_output": 80, "median_e2e_latency": 900, "median_ttft": 70.5,
        "output_token_throughput": 55, "sharegpt_output_len": null, "random_input_len": 1024, "benchmark_duration": 2}"#,
    );
    assert_eq!(
        metrics(&sglang),
        "e2el.median=900 throughput=55 ttft.median=70.5"
    );
    assert_eq!(
        (sglang.tool.as_str(), load(&sglang)),
        ("sglang", [None, Some(100), Some(20)])
    );
    let vllm = one(r#"{"version": "N/A", "request_inthroughput": 5, "mean_ttft_ms": 30}"#);
    assert_eq!(metrics(&vllm), "request_throughput=5 ttft.mean=30");
    assert_eq!(vllm.version, None);
}

#[test]
fn metadata_is_kept_beside_the_clients_own_setting() {
    let result = one(
        r#"{"backend": "openai", "framework": "sglang", "model_id": "m", "model_name": "m", "mean_ttft_ms": 30}"#,
    );
    assert_eq!(settings(&result), "backend=openai framework=sglang model=m");
}

#[test]
fn vllms_offline_benchmarks_are_converted() {
    let result = one(
        r#"{"elapsed_time": 2, "num_requests": 4, "requests_per_second": 2, "tokens_per_second": 96}"#,
    );
    assert_eq!(metrics(&result), "request_throughput=2 total_throughput=96");
    let result =
        one(r#"{"avg_latency": 1.5, "latencies": [1, 2], "percentiles": {"50": 1.25, "99": 2}}"#);
    assert_eq!(
        metrics(&result),
        "e2el.mean=1500 e2el.median=1250 e2el.p99=2000"
    );
    assert!(result.runs.is_empty());
}

#[test]
fn llama_bench_gives_the_same_from_json_and_csv() {
    let json = one(
        r#"{"build_commit": "0123e45", "cpu_info": "A, B", "flash_attn": false, "tensor_split": "0.00", "n_prompt": 0, "n_gen": 16, "test_time": "2026-03-01T12:00:00Z", "avg_ts": 59.428, "samples_ts": [56.6, 62.2]}"#,
    );
    let csv = one(
        "init: found 1 device\nbuild_commit,cpu_info,flash_attn,tensor_split,n_prompt,n_gen,test_time,avg_ts\n  Device 0: G, capability 8.9, VMM: yes\n\"0123e45\",\"A, B\",\"0\",\"0.00\",\"0\",\"16\",\"2026-03-01T12:00:00Z\",\"59.428\"\n",
    );
    assert_eq!(metrics(&json), "throughput=59.428");
    assert_eq!(
        (json.workload.name.as_deref(), json.version.as_deref()),
        (Some("tg16"), Some("0123e45"))
    );
    assert_eq!(
        BenchResult {
            lines: json.lines,
            ..csv
        },
        json
    );
}

#[test]
fn aiperf_and_genai_perf_are_read_in_the_units_that_they_state() {
    let result = one(
        r#"{"request_latency": {"unit": "ns", "avg": "2000000"}, "inter_token_latency": {"unit": "ms", "avg": 3, "p50": 4},
        "inter_chunk_latency": {"unit": "sec", "avg": 0.5}, "input_sequence_length": {"avg": 200.85},
        "input_config": {"subcommand": "profile", "model": ["m"], "concurrency": 100, "output_tokens_mean": 500}}"#,
    );
    assert_eq!(
        metrics(&result),
        "e2el.mean=2 itl.mean=500 tpot.mean=3 tpot.median=4"
    );
    assert_eq!(
        (result.tool.as_str(), load(&result)),
        ("GenAI-Perf", [Some(100), Some(201), Some(500)])
    );
    let result = one(r#"{"error_request_count": {"unit": "requests", "avg": 4.0}}"#);
    assert_eq!(
        (result.measurement.completed, result.measurement.failed),
        (Some(0), Some(4))
    );
    let result = one(
        "Metric,avg,p99\nRequest Latency (ms),\"1,652.30\",\"2,000.00\"\nInter Token Latency (ms),2.81,2.87\n\nMetric,Value\nOutput Token Throughput (tokens/sec),598.78\n\nGPU,Metric,avg\n0,Power (W),300\n",
    );
    assert_eq!(
        metrics(&result),
        "e2el.mean=1652.3 e2el.p99=2000 throughput=598.78 tpot.mean=2.81 tpot.p99=2.87"
    );
}

#[test]
fn aiperfs_dataset_and_a_run_without_streaming_are_settings() {
    let result = one(
        r#"{"request_latency": {"unit": "ms", "avg": 9}, "input_config": {"endpoint": {"streaming": false}, "datasets": [{"type": "public", "dataset": "traces"}]}}"#,
    );
    assert_eq!(settings(&result), "dataset=traces streaming=false");
}

#[test]
fn aiperfs_csv_names_its_tool_and_its_exact_totals() {
    let csv = |last: &str| {
        one(&format!(
            "Metric,avg,p99,{last}\nRequest Latency (ms),9,10,1\nWait (TTFB) (ms),1,1,1\nWait (DNS) (ms),1,1,1\nInput Sequence Length (tokens),10.33,11,1\n\n\
             Metric,Value\nRequest Count,3000\nTotal Input Sequence Length (tokens),31000\n"
        ))
    };
    assert_eq!([csv("std").tool, csv("p25").tool], ["AIPerf", "GenAI-Perf"]);
    assert_eq!(csv("std").measurement.work.input_tokens, Some(31000));
}

#[test]
fn slices_of_one_run_are_no_repeats() {
    let slice = r#"{"request_latency": {"unit": "ms", "avg": 9}}"#;
    assert!(read(&format!(r#"{{"timeslices": [{slice}, {slice}]}}"#)).is_err());
    let csv = "Timeslice,Metric,Unit,Stat,Value\n0,Request Latency,ms,avg,9\n1,Request Latency,ms,avg,8\n";
    assert!(refusal(csv).contains("slices of one run"));
}

#[test]
fn a_tools_csv_is_read_beside_json_unless_it_repeats_it() {
    let text = |rate: &str| {
        format!(
            "```csv\nbuild_commit,n_prompt,n_gen,avg_ts\nabc1234,0,16,{rate}\n```\n\
             {{\"build_commit\": \"abc1234\", \"n_prompt\": 0, \"n_gen\": 16, \"avg_ts\": 50.5}}\n"
        )
    };
    let read: Vec<String> = all(&text("60.5")).iter().map(metrics).collect();
    assert_eq!(read, ["throughput=60.5", "throughput=50.5"]);
    assert_eq!(metrics(&one(&text("50.5"))), "throughput=50.5");
}

#[test]
fn remarks_in_aiperfs_csv_lose_no_block() {
    for [first, second, remark] in [
        [",Checked by", "", ""],
        ["", ",Checked by", ",the night shift"],
        [",Remark", ",Remark", ",metric looks low"],
        [",Notes", ",Notes", ",12"],
    ] {
        let text = format!(
            "Metric,avg,p99{first}\nInter Token Latency (ms),2.81,2.87{remark}\n\n\
             Metric,Value{second}\nOutput Token Throughput (tokens/sec),598.78{remark}\n"
        );
        assert_eq!(
            metrics(&one(&text)),
            "throughput=598.78 tpot.mean=2.81 tpot.p99=2.87",
            "{text}"
        );
    }
}

#[test]
fn a_trailing_comma_is_named() {
    for text in [
        r#"{"mean_tpot_ms": 1, "completed": 3,}"#,
        r#"{"mean_tpot_ms": 1, "errors": ["",]}"#,
        "{\n  \"mean_tpot_ms\": 1,\n  \"completed\": 3,\n}\n",
    ] {
        assert!(refusal(text).contains("trailing comma"), "{text}");
    }
}

#[test]
fn an_excerpt_of_aiperfs_csv_keeps_its_meaning() {
    assert_eq!(
        metrics(&one("avg,Metric\n2.5,Inter Token Latency (ms)\n")),
        "tpot.mean=2.5"
    );
}

#[test]
fn hyperfines_times_are_runs() {
    for text in [
        r#"{"results": [{"command": "a", "mean": 0.5, "median": 0.5, "times": [0.25, 0.75], "exit_codes": [0, null], "parameters": {"commit": "abc"}}]}"#,
        r#"{"results": [{"command": "./a", "name": "a", "parameters": {"commit": {"value": "abc"}}, "measurements": [
            {"time_wall_clock": {"value": 0.25, "unit": "second"}, "exit_code": 0}, {"time_wall_clock": {"value": 0.75, "unit": "second"}, "exit_code": 1}]}]}"#,
    ] {
        let result = one(text);
        assert_eq!(metrics(&result), "e2el.mean=500 e2el.median=500");
        assert_eq!(result.runs["e2el.median"], [250.0, 750.0]);
        assert_eq!(
            (result.measurement.failed, result.version.as_deref()),
            (Some(1), Some("abc"))
        );
    }
    for text in [
        "command,mean,stddev,median,user,system\na,0.5,0.1,0.25,0,0\n",
        "command,time_wall_clock_unit,time_wall_clock_mean,time_wall_clock_median\na,ms,500,250\n",
    ] {
        assert_eq!(metrics(&one(text)), "e2el.mean=500 e2el.median=250");
    }
}

#[test]
fn our_own_json_reads_back() {
    let result = one(
        r#"{"schema": 1, "results": [{"workload": {"name": "chat", "concurrency": 4, "input_len": null, "spec": false},
        "completed": 8, "failed": 0, "metrics": {"tpot.median": 42.69, "size": 0}, "version": "v1", "settings": {"tp": "2"}}], "warnings": []}"#,
    );
    assert_eq!(
        (metrics(&result).as_str(), settings(&result).as_str()),
        ("size=0 tpot.median=42.69", "tp=2")
    );
    assert_eq!(
        (load(&result), result.workload.spec),
        ([Some(4), None, None], Some(false))
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_result_gives_an_error_or_finite_values(at in 0..SERVE.len(), length in 0..9_usize, noise in r#"[\]\[{}",:\\NIé0-9e\n-]{0,4}"#) {
        let text = format!("{}{noise}{}", &SERVE[..at], &SERVE[(at + length).min(SERVE.len())..]);
        for result in read(&text).into_iter().flat_map(|read| read.results) {
            prop_assert!(result.measurement.metrics.values().all(|value| value.is_finite()));
        }
    }
}

#[test]
fn json_is_read_quoted_or_prefixed() {
    let json =
        "{\n  \"completed\": 2,\n  \"output_throughput\": 90.5,\n  \"median_tpot_ms\": 8.5\n}\n";
    let prefixed = |prefix: &str| {
        json.lines()
            .map(|line| format!("{prefix}{line}\n"))
            .collect::<String>()
    };
    for text in [prefixed("> "), prefixed("2026-01-02T03:04:05.678Z ")] {
        assert_eq!(
            metrics(&one(&text)),
            "throughput=90.5 tpot.median=8.5",
            "{text}"
        );
    }
}

#[test]
fn a_script_s_counts_are_counts_and_a_latency_of_zero_is_no_value() {
    let result = one("completed=0\nfailed=3\ntpot=10\nttft=0\n");
    assert_eq!(
        (
            result.measurement.completed,
            result.measurement.failed,
            metrics(&result).as_str()
        ),
        (Some(0), Some(3), "tpot.median=10")
    );
}
