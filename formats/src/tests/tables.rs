use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    for text in [
        "commit,conc,p99_ttft_ms,Output tok/s\nabc,8,1500,1234.5\n",
        "\u{feff}Nightly runs;;;\r\n\r\nCommit;Concurrency;P99 TTFT (s);Output tok/s\r\nabc;8;1,500;1.234,5\r\n;;;\r\n",
        "Owner,infra\nRows,1\nsha, conc, \"TTFT (ms, p99)\", throughput,\nabc, 8, \"1,500\", \"1,234.5\",\nTotal,8,1500,1234.5,",
        "commit\tconc\tTTFT p99\tThroughput\rabc\t8.0\t1.5 s\t1 234.5 tok/s\r",
        "commit|conc|TTFT|Throughput\n||p99 ms|tok/s\nabc|8|1500|1234.5\n",
        "See:\n```csv\ncommit,conc,metric,value,unit\nabc,8,ttft.p99,1.5,s\nabc,8,throughput,1234.5,tok/s\n```\nThanks",
    ] {
        let result = one(text);
        assert_eq!(
            metrics(&result),
            "throughput=1234.5 ttft.p99=1500",
            "{text}"
        );
        assert_eq!(
            (result.version.as_deref(), load(&result)[0]),
            (Some("abc"), Some(8)),
            "{text}"
        );
    }
}

#[test]
fn the_export_of_history_reads_back() {
    let results = all(
        "version,date,workload,concurrency,input_len,output_len,spec,tpot.median,size\n0.10,2026-03-01T12:00:00Z,'=a,4,32,0,true,1.5,\n0.11,,,,,,false,,0\n",
    );
    assert_eq!(
        [metrics(&results[0]), metrics(&results[1])],
        ["tpot.median=1.5", "size=0"]
    );
    assert_eq!(
        (
            results[0].version.as_deref(),
            results[0].workload.name.as_deref()
        ),
        (Some("0.10"), Some("=a"))
    );
    assert_eq!(
        (load(&results[0]), load(&results[1])),
        ([Some(4), Some(32), Some(0)], [None; 3])
    );
    assert_eq!(
        [results[0].workload.spec, results[1].workload.spec],
        [Some(true), Some(false)]
    );
    assert_eq!(results[1].lines, Some((3, 3)));
}

#[test]
fn unknown_columns_are_metrics_or_settings() {
    let results = all(
        "index,timestamp,commit,Load Accepted,branch,notes\n0,1772366400,1234567,26705,main,x\n1,1772366401,abc,OOM,main,y\n",
    );
    assert_eq!(
        (
            metrics(&results[0]).as_str(),
            settings(&results[0]).as_str()
        ),
        ("load_accepted=26705", "branch=main")
    );
    assert_eq!(date(&results[0]), "2026-03-01T12:00:00Z");
    assert!(results[1].measurement.warnings[0].contains("`OOM`"));
}

#[test]
fn a_long_table_starts_a_new_result_when_a_metric_comes_again() {
    let results = all("version,metric,value\na,tpot_ms,1\nb,tpot_ms,2\na,size,3\na,tpot_ms,4\n");
    let read: Vec<String> = results.iter().map(metrics).collect();
    assert_eq!(
        read,
        ["size=3 tpot.median=1", "tpot.median=2", "tpot.median=4"]
    );
}

#[test]
fn a_first_row_without_its_value_is_not_taken_for_a_header() {
    for text in [
        "metric,value,unit\nMean TTFT,,ms\nMean TPOT,2,ms\n",
        "metric,value\nMean TTFT,n/a\nMean TPOT (ms),2\n",
    ] {
        assert_eq!(metrics(&one(text)), "tpot.mean=2", "{text}");
    }
}

#[test]
fn of_two_columns_for_one_thing_the_explicit_one_is_read() {
    let read =
        read("concurrency,max_concurrency,throughput,output_throughput\n7,8,900,100\n").unwrap();
    assert_eq!(
        (
            metrics(&read.results[0]).as_str(),
            load(&read.results[0])[0]
        ),
        ("throughput=100", Some(8))
    );
    assert!(read.warnings[0].contains("only `output_throughput` was read"));
}

#[test]
fn a_table_in_prose_ends_and_hides_no_later_result() {
    let results = all(
        "version\toutput tok/s\nv1\t307.4\n\nThen we ran\n2\nThroughput: 1.5 requests/s, 20 total tokens/s, 10 output tokens/s\n",
    );
    let read: Vec<f64> = results
        .iter()
        .map(|result| result.measurement.metrics["throughput"])
        .collect();
    assert_eq!(read, [307.4, 10.0]);
}

#[test]
fn a_column_for_each_result_is_read_without_the_changes() {
    let results =
        all("Metric,0.10,0.11,Change\nMean TTFT (ms),10,12,0.2\nOutput tok/s,100,90,-0.1\n");
    let read: Vec<String> = results.iter().map(metrics).collect();
    assert_eq!(
        read,
        ["throughput=100 ttft.mean=10", "throughput=90 ttft.mean=12"]
    );
    assert_eq!(results[1].label.as_deref(), Some("0.11"));
}

#[test]
fn requests_of_one_run_are_one_result() {
    let results = all("run,req,ttft_ms,in_tok\n0,0,1,30\n0,1,2,32\n0,2,6,34\n1,0,5,32\n");
    assert_eq!(
        (results.len(), metrics(&results[0]).as_str()),
        (2, "ttft.mean=3 ttft.median=2")
    );
    assert_eq!(
        (results[0].measurement.completed, load(&results[0])[1]),
        (Some(3), Some(32))
    );
}

#[test]
fn dates_are_read_in_every_unambiguous_spelling() {
    for spelling in [
        "2026-03-13 12:00",
        "2026-03-13T13:00:00+0100",
        "20260313-120000",
        "1773403200000",
        "13.03.2026 12:00:00",
        "13/03/2026 12:00",
        "3/13/26 12:00 PM",
        "2026/03/13 12:00 UTC",
        "\"Fri, 13 Mar 2026 12:00:00 +0000\"",
        "Fri Mar 13 05:00:00 2026 -0700",
        "13-Mar-26 12:00",
        "46094.5",
    ] {
        assert_eq!(
            date(&one(&format!("date,tpot_ms\n{spelling},1\n"))),
            "2026-03-13T12:00:00Z",
            "{spelling}"
        );
    }
    assert_eq!(
        date(&all("date,time,tpot_ms\n01/02/2026,08:30,1\n13/02/2026,09:00,1\n")[0]),
        "2026-02-01T08:30:00Z"
    );
}

#[test]
fn what_is_ambiguous_or_cut_is_refused_with_its_line() {
    for (text, expected) in [
        (
            "date,tpot_ms\n01/02/2026,1\n",
            "line 2: `01/02/2026` could have the day or the month first",
        ),
        ("date,tpot_ms\nsoon,1\n", "line 2: `soon` is no date"),
        (
            "commit;tpot_ms\na;1.234\n",
            "line 2: `1.234` could be 1.234 or 1234",
        ),
        (
            "commit,tpot_ms\na,\"1,234\"\n",
            "line 2: `1,234` could be 1234 or 1.234",
        ),
        (
            "commit,tpot_ms,size\na,1,2\nb,1,234,5\n",
            "line 3: the row has 4 cells: expected 3",
        ),
        (
            "commit,tpot_ms,size\na,1,2\nb,1",
            "line 3: the row has 2 cells",
        ),
        (
            "commit,tpot_ms,size\na,1,2\nbc",
            "line 3: the row has 1 cell",
        ),
        (
            "commit,tpot_ms\na,1\nb,\"1.2",
            "line 3: the row is cut off in a cell",
        ),
        (
            "commit,tpot_ms\na,1\n\ncommit,ttft_ms\na,2\n",
            "line 4: a second table",
        ),
        (
            "tpot_ms,TPOT (s)\n1,2\n",
            "line 1: the columns `tpot_ms` and `TPOT (s)` both stand for",
        ),
    ] {
        assert!(refusal(text).starts_with(expected), "{}", refusal(text));
    }
}

#[test]
fn a_latency_without_a_unit_is_named_in_a_warning() {
    assert!(
        read("commit,mean_ttft\na,0.2\n").unwrap().warnings[0].contains("no unit for `mean_ttft`")
    );
    assert!(
        read("commit,ttft.mean\na,0.2\n")
            .unwrap()
            .warnings
            .is_empty()
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_written_number_reads_back_exactly(value in 1e-6..1e9_f64, delimiter in "[,\t|]") {
        let result = one(&format!("commit{delimiter}tpot_ms\na{delimiter}{value}\n"));
        prop_assert_eq!(result.measurement.metrics["tpot.median"], value);
    }

    #[test]
    fn any_table_gives_an_error_or_results(text in r#"((metric|value|date|req|avg|tpot_ms|unit|conc|request_latency|),){1,4}size\n(([0-9.,;"é :/-]{0,5}|ttft|nan)[,\n]){0,12}"#) {
        if let Ok(read) = read(&text) {
            prop_assert!(!read.results.is_empty());
            prop_assert!(read.results.iter().flat_map(|result| result.measurement.metrics.values()).all(|value| value.is_finite()));
        }
    }
}

#[test]
fn metrics_in_rows_may_start_in_any_column() {
    let results =
        all(",Metric,v1,v2,Change\n,Median TPOT (ms),8.1,10.5,+30%\n,Output tok/s,90,70,-22%\n");
    assert_eq!(metrics(&results[1]), "throughput=70 tpot.median=10.5");
}

#[test]
fn a_long_tables_column_of_statistics_names_the_metric() {
    let result = one("metric,unit,stat,value\nttft,ms,avg,40\nttft,ms,p99,90\nttft,ms,std,5\n");
    assert_eq!(metrics(&result), "ttft.mean=40 ttft.p99=90 ttft_std=5");
}

#[test]
fn a_scripts_summary_gives_its_failures_lengths_and_request_latency() {
    let result = one(
        "error_requests,req_latency_mean_s,prompt_tokens_mean,output_tokens_mean\n2,1.5,64,8\n",
    );
    assert_eq!(metrics(&result), "e2el.mean=1500");
    assert_eq!(load(&result), [None, Some(64), Some(8)]);
    assert_eq!(result.measurement.failed, Some(2));
}
