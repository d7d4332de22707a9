//! What a reader cannot be sure of never passes for a plain value.

use metrics::parity::unusable;

use super::*;

fn unconverted(text: &str) -> Vec<String> {
    let headings = |result: BenchResult| result.measurement.unconverted.into_values();
    all(text).into_iter().flat_map(headings).collect()
}

#[test]
fn a_value_without_a_unit_keeps_its_heading_in_every_layout() {
    for (text, heading) in [
        ("commit,Median TPOT\na,0.02\n", "median_tpot"),
        ("commit,tpot\na,20 ms\nb,0.02\n", "tpot"),
        ("commit,tput\na,4\n", "tput"),
        ("commit,metric,value,unit\na,tpot,0.02,\n", "tpot"),
        ("Metric,main\nTPOT,0.02\nTTFT (s),1\n", "tpot"),
        ("| run | TPOT |\n|---|---|\n| a | 0.02 |\n", "tpot"),
        ("| run | Throughput |\n|---|---|\n| a | 4 |\n", "throughput"),
        ("commit,load,tpot_ms\na,4 s,1\n", "load_s"),
    ] {
        assert_eq!(unconverted(text), [heading], "{text}");
    }
    assert_eq!(unconverted("run,req,tpot\n0,0,1\n0,1,2\n").len(), 2);
    for text in [
        "tpot=12.5\n",
        "commit,tpot.median,throughput\na,1,2\n",
        "commit,MeanTtftMs,tok/s\na,1,2\n",
        "commit,metric,value,unit\na,tpot,20,ms\n",
    ] {
        assert_eq!(unconverted(text), [""; 0], "{text}");
    }
}

#[test]
fn a_cell_in_another_quantity_s_unit_is_left_out() {
    let result = one("commit,throughput,tpot_ms,ttft_ms\na,4 req/s,5%,2 s\n");
    assert_eq!(metrics(&result), "ttft.median=2000");
}

/// One result with these two latencies, as a list, a drawn table and a CSV file.
fn in_each_form(ttft: &str, itl: &str) -> [String; 3] {
    [
        format!("Mean ITL (ms): {itl}\nMean TTFT (ms): {ttft}\n"),
        format!("| Mean TTFT (ms) | Mean ITL (ms) |\n| {ttft} | {itl} |\n"),
        format!("Mean TTFT (ms),Mean ITL (ms)\n\"{ttft}\",\"{itl}\"\n"),
    ]
}

#[test]
fn a_number_with_two_readings_is_refused_in_every_form() {
    for text in in_each_form("1,234", "3") {
        let refusal = refusal(&text);
        assert!(
            refusal.starts_with("line 2: `1,234` could be 1234 or 1.234"),
            "{refusal}"
        );
    }
}

#[test]
fn a_number_means_the_same_in_every_form() {
    for (ttft, itl, expected) in [
        ("1,234", "3.50", "1234"),
        ("1,234", "3,50", "1.234"),
        ("1.234", "3.50", "1.234"),
        ("1.234,50", "3,50", "1234.5"),
        ("1'234,567", "3.50", "1234.567"),
        ("1.2e3", "3,50", "1200"),
    ] {
        for text in in_each_form(ttft, itl) {
            let expected = format!("itl.mean=3.5 ttft.mean={expected}");
            assert_eq!(metrics(&one(&text)), expected, "{text}");
        }
    }
}

#[test]
fn a_spread_after_a_damaged_sign_is_no_second_result() {
    for sign in ["\u{fffd}", "Â±"] {
        let text = format!("Mean ITL (ms): 3.50 {sign} 0.20\nMean TTFT (ms): 12.50 {sign} 1.10\n");
        assert_eq!(metrics(&one(&text)), "itl.mean=3.5 ttft.mean=12.5");
    }
}

#[test]
fn a_comma_in_a_count_separates_thousands() {
    for text in [
        "Successful requests: 1,234\nMean ITL (ms): 3\nMean TTFT (ms): 5\n",
        "completed,tpot_ms\n\"1,234\",3\n",
    ] {
        assert_eq!(one(text).measurement.completed, Some(1234), "{text}");
    }
}

#[test]
fn a_run_that_did_not_end_well_is_unusable() {
    let aiperf = |end: &str| format!(r#"{{"request_latency": {{"unit": "ms", "avg": 5}}, {end}}}"#);
    let guidellm = |limit: &str| {
        format!(
            r#"{{"metrics": {{"request_latency": {{"successful": {{"mean": 1}}}}}},
            "scheduler_state": {{"end_processing_constraints": {{"{limit}": {{}}}}}}}}"#
        )
    };
    let console = "| Metric | avg | min | max | p99 |\n|---|---|---|---|---|\n\
        | Request Latency (ms) | 5.00 | 4.00 | 6.00 | 6.00 |\n";
    let cancelled = "The profile run was cancelled early. Results shown may be incomplete.\n";
    for (text, expected) in [
        (aiperf(r#""was_cancelled": true"#), vec![true]),
        (aiperf(r#""is_complete": false"#), vec![true]),
        (aiperf(r#""is_complete": true"#), vec![false]),
        (guidellm("over_saturation"), vec![true]),
        (guidellm("max_duration"), vec![false]),
        (
            format!("{console}\n{cancelled}\n{console}"),
            vec![true, false],
        ),
        (
            format!("{console}\nNVIDIA AIPerf | INCOMPLETE RESULTS\n\n{console}"),
            vec![false, true],
        ),
        (
            "commit,status,tpot_ms\na,ok,5\nb,Timeout,2\n".to_owned(),
            vec![false, true],
        ),
        (
            "version,tpot_ms\nv1,5\nv2,\nv3,crashed\nv4,0\n".to_owned(),
            vec![false, true, true, true],
        ),
    ] {
        let is_unusable = |result: &BenchResult| unusable(&result.measurement).is_some();
        let found: Vec<bool> = all(&text).iter().map(is_unusable).collect();
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn only_a_known_word_is_a_good_end() {
    for (heading, good, bad) in [
        ("status", "COMPLETED", "NODE_FAIL"),
        ("status", "✅ ok", "running"),
        ("Status", "0", "137"),
        ("state", "done", "PREEMPTED"),
        ("conclusion", "success", "cancelled"),
        ("was_cancelled", "False", "true"),
        ("success", "true", "false"),
        ("success", "1", "0"),
        ("exit_code", "0", "137"),
        ("error", "", "OOM"),
    ] {
        let line = |end| format!("{{\"median_tpot_ms\": 5, \"{heading}\": \"{end}\"}}\n");
        for text in [
            format!("commit,tpot_ms,{heading}\na,5,{good}\nb,4,{bad}\n"),
            format!("|run|TPOT (ms)|{heading}|\n|---|---|---|\n|a|5|{good}|\n|b|4|{bad}|\n"),
            line(good) + &line(bad),
        ] {
            let is_unusable = |result: &BenchResult| unusable(&result.measurement).is_some();
            let found: Vec<bool> = all(&text).iter().map(is_unusable).collect();
            assert_eq!(found, [false, true], "{text}");
        }
    }
    let other = one("commit,tpot_ms,success,state,error\na,5,200,warm,0.3\n");
    assert_eq!(metrics(&other), "error=0.3 success=200 tpot.median=5");
    assert_eq!(
        (settings(&other).as_str(), unusable(&other.measurement)),
        ("state=warm", None)
    );
}

#[test]
fn a_version_with_no_metric_is_a_run_that_failed() {
    let table = "date,commit,concurrency,tpot_ms\n2026-03-06,v6,8,5\n2026-03-07,v7";
    let result = |version| format!("{{\"commit\": \"{version}\", \"median_tpot_ms\": 5}}\n");
    let record = |more| format!("{}{{\"commit\": \"v7\"{more}}}\n", result("v6"));
    for text in [
        format!("{table}\n"),
        format!("{table},CRASHED\n"),
        record(""),
        record(r#", "status": "crashed""#),
    ] {
        let [_, failed] = all(&text).try_into().unwrap();
        assert_eq!(failed.version.as_deref(), Some("v7"), "{text}");
        assert!(unusable(&failed.measurement).is_some(), "{text}");
    }
    let announced = all(&(record(r#", "status": "running""#) + &result("v7")));
    assert_eq!(
        announced.iter().map(metrics).collect::<Vec<_>>(),
        ["tpot.median=5"; 2]
    );
}

#[test]
fn a_unit_that_only_the_name_gives_is_implied() {
    for (text, count) in [
        ("tpot=12.5\nsize=3\n", 1),
        ("commit,tpot.median,Throughput,ttft_ms\na,1,2,3\n", 2),
        ("commit,tpot.median\na,1 s\n", 0),
    ] {
        assert_eq!(one(text).measurement.implied.len(), count, "{text}");
    }
}
