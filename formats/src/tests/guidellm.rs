use super::*;

#[test]
fn guidellms_inter_token_latency_is_our_tpot() {
    let figures = r#""inter_token_latency_ms": {"successful": {"mean": 28, "percentiles": {"p999": 30}}},
        "time_per_output_token_ms": {"successful": {"mean": 49}},
        "request_latency": {"successful": {"median": 0.75}},
        "output_tokens_per_second": {"successful": {"mean": 20, "median": 33}}"#;
    let totals = r#""request_totals": {"successful": 4, "errored": 1, "incomplete": 2}"#;
    let strategy = r#""strategy": {"type_": "concurrent", "streams": 8}"#;
    for text in [
        format!(
            r#"{{"benchmarks": [{{"args": {{{strategy}}}, "request_loader": {{"data": "prompt_tokens=32,output_tokens_min=2,output_tokens=16"}}, {totals}, "metrics": {{{figures}}}}}]}}"#
        ),
        format!(
            r#"{{"config": {{"spec": {{"data": [{{"prompt_tokens": 32, "output_tokens": 16}}]}}}}, "benchmarks": [{{"config": {{{strategy}}}, "metrics": {{{totals}, {figures}}}}}]}}"#
        ),
    ] {
        let result = one(&text);
        assert_eq!(
            metrics(&result),
            "e2el.median=750 throughput=20 tpot.mean=28 tpot.p99.9=30"
        );
        assert_eq!(load(&result), [Some(8), Some(32), Some(16)]);
        assert_eq!(
            (result.measurement.completed, result.measurement.failed),
            (Some(4), Some(1))
        );
    }
}

#[test]
fn the_built_in_ceiling_is_no_concurrency_at_a_set_rate() {
    for (strategy, asked, concurrency) in [
        (r#""constant", "rate": 5"#, "null", None),
        (r#""constant", "rate": 5"#, "512", Some(512)),
        (r#""throughput""#, "null", Some(512)),
    ] {
        let result = one(&format!(
            r#"{{"config": {{"strategy": {{"type_": {strategy}, "max_concurrency": 512}}, "profile": {{"max_concurrency": {asked}}}}},
            "metrics": {{"request_latency": {{"successful": {{"mean": 1}}}}}}}}"#
        ));
        assert_eq!(result.workload.concurrency, concurrency, "{strategy}");
    }
}

const CSV: &str = r#"Run Info,Run Info,Run Info,Benchmark,Request Counts,Request Counts,Request Latency,Request Latency,Time per Output Token,Inter Token Latency,Token Throughput
Run Index,Profile,Requests,Strategy,Successful,Errored,Successful Sec,Successful Sec,Successful ms,Successful ms,Successful Output Tokens/Sec
,,,,,,Mean,Percentiles,Mean,Mean,Mean
0,"{""completed_strategies"": [{""type_"": ""concurrent"", ""streams"": 4}]}","{""data"": ""prompt_tokens=32,output_tokens=16""}",concurrent,9,1,1.5,"[0, 0, 0, 0, 0, 0, 0, 2, 0, 3, 4]",49,28,20
"#;

#[test]
fn every_layout_of_its_csv_gives_what_its_json_would() {
    let one_header = r#"Name,Successful Requests,Errored Requests,Successful Request latency mean,"Successful Request latency [min, 0.1, 1, 5, 10, 25, 75, 90, 95, 99, max]",Successful Inter token latency ms mean,Successful Output tokens per second mean,Total Request latency mean,Request Loader
concurrent@4,9,1,1.5,"[0, 0, 0, 0, 0, 0, 0, 2, 0, 3, 4]",28,20,7,"{""data"": ""prompt_tokens=32,output_tokens=16""}"
"#;
    let named = CSV
        .replace("completed_strategies", "other")
        .replace(",concurrent,", ",concurrent@4,");
    for text in [CSV, &named, one_header] {
        let result = one(text);
        assert_eq!(
            metrics(&result),
            "e2el.max=4000 e2el.mean=1500 e2el.p90=2000 e2el.p99=3000 throughput=20 tpot.mean=28"
        );
        assert_eq!(load(&result), [Some(4), Some(32), Some(16)]);
        let measured = result.measurement;
        assert_eq!((measured.completed, measured.failed), (Some(9), Some(1)));
    }
}

#[test]
fn a_row_that_does_not_fit_the_header_is_refused() {
    assert!(refusal(&CSV.replace(",49,", ",49,50,")).starts_with("line 4: the row has 12 cells"));
}

#[test]
fn its_csv_is_read_after_a_spreadsheet_saved_it() {
    let text = "NAME;SUCCESSFUL REQUEST LATENCY MEAN\nsynchronous;1,5\nTotal;1,5\n";
    assert_eq!(metrics(&one(text)), "e2el.mean=1500");
}
