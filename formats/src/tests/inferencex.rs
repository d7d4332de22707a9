use super::*;

#[test]
fn inferencex_gives_milliseconds_and_totals() {
    let results = all(r#"[
        {"hw": "h200", "conc": 64, "isl": 1024, "osl": 128, "image": "e:v1", "spec_decoding": "none", "tp": 4, "pp": 2,
         "tput_per_gpu": 100, "output_tput_per_gpu": 10, "median_ttft": 0.25, "p99_intvty": 7},
        {"conc": 8, "spec_decoding": "mtp", "is_multinode": true, "num_prefill_gpu": 4, "num_decode_gpu": 16,
         "tput_per_gpu": 100, "output_tput_per_gpu": 25, "input_tput_per_gpu": 400},
        {"conc": 8, "is_multinode": true, "num_prefill_gpu": 4, "num_decode_gpu": 16,
         "tput_per_gpu": 100, "output_tput_per_gpu": 20, "input_tput_per_gpu": 80}]"#);
    assert_eq!(
        metrics(&results[0]),
        "throughput=80 total_throughput=800 ttft.median=250"
    );
    assert_eq!(load(&results[0]), [Some(64), Some(1024), Some(128)]);
    assert_eq!(results[0].version.as_deref(), Some("e:v1"));
    assert_eq!(
        [results[0].workload.spec, results[1].workload.spec],
        [Some(false), Some(true)]
    );
    for staged in &results[1..] {
        assert_eq!(metrics(staged), "throughput=400 total_throughput=2000");
    }
}

/// A point with these keys, and its total, input and output rates for each GPU.
fn point(layout: &str, [total, input, output]: [u32; 3]) -> BenchResult {
    one(&format!(
        r#"{{"conc": 8, {layout}, "metrics": {{"tput_per_gpu": {total}, "input_tput_per_gpu": {input}, "output_tput_per_gpu": {output}}}}}"#
    ))
}

#[test]
fn gpus_listed_under_both_stages_count_once() {
    for layout in [
        r#""disagg": false, "decode_tp": 4, "num_prefill_gpu": 4, "num_decode_gpu": 4"#,
        r#""disagg": false, "is_multinode": true, "prefill_num_workers": 1, "num_prefill_gpu": 4, "num_decode_gpu": 4"#,
        r#""disagg": true, "is_multinode": false, "prefill_num_workers": 0, "decode_tp": 4, "num_prefill_gpu": 16, "num_decode_gpu": 16"#,
    ] {
        let read = metrics(&point(layout, [100, 80, 20]));
        assert_eq!(read, "throughput=80 total_throughput=400", "{layout}");
    }
    let two_stages = r#""disagg": true, "num_prefill_gpu": 4, "num_decode_gpu": 4"#;
    assert_eq!(
        metrics(&point(two_stages, [50, 80, 20])),
        "throughput=80 total_throughput=400"
    );
}

#[test]
fn the_database_keeps_pipeline_parallelism_among_the_figures() {
    let result = one(
        r#"{"conc": 8, "is_multinode": false, "decode_tp": 4, "metrics": {"pp": 2, "tput_per_gpu": 100}}"#,
    );
    assert_eq!(metrics(&result), "total_throughput=800");
    assert_eq!(settings(&result), "decode_tp=4 pp=2");
}

#[test]
fn unstated_decode_gpus_follow_from_the_three_rates_or_are_not_guessed() {
    assert_eq!(
        metrics(&point(r#""tp": 20"#, [100, 400, 25])),
        "throughput=400 total_throughput=2000"
    );
    let unsettled = point(r#""tp": 20"#, [100, 40, 25]);
    assert_eq!(
        metrics(&unsettled),
        "output_tput_per_gpu=25 total_throughput=2000"
    );
    assert!(unsettled.measurement.warnings[0].contains("stays per GPU"));
}

#[test]
fn an_agentic_replay_has_no_itl_and_states_its_totals() {
    let of_a_job = r#"{"conc": 8, "tp": 99, "num_requests_total": 14, "num_requests_successful": 10, "request_accounting": {"records_error_dropped": 1},
        "request_metrics": {"qps": {"mean": 0.5}, "latency": {"ttft": {"p50": 0.25}, "itl": {"mean": 0.01}, "tpot": {"mean": 0.01}},
        "throughput": {"output": {"tokens_per_second": 50}, "total": {"tokens_per_second": 550}}}}"#;
    let of_the_database = r#"{"conc": 8, "benchmark_type": "agentic_traces", "isl": null, "metrics": {"tput_per_gpu": 1, "mean_qps": 0.5,
        "median_ttft": 0.25, "mean_itl": 0.01, "output_tput_tps": 50, "total_tput_tps": 550, "total_requests_completed": 10}}"#;
    for (text, failed) in [(of_a_job, Some(1)), (of_the_database, None)] {
        let result = one(text);
        assert_eq!(
            metrics(&result),
            "request_throughput=0.5 throughput=50 total_throughput=550 tpot.mean=10 ttft.median=250"
        );
        assert_eq!(result.workload.name.as_deref(), Some("agentic"));
        let measured = result.measurement;
        assert_eq!((measured.completed, measured.failed), (Some(10), failed));
    }
}

#[test]
fn an_export_with_flattened_metrics_is_converted() {
    let result = one(
        "conc,is_multinode,decode_tp,metrics_p99.9_tpot,metrics_tput_per_gpu\n8,False,4,0.02,100\n",
    );
    assert_eq!(metrics(&result), "total_throughput=400 tpot.p99.9=20");
}
