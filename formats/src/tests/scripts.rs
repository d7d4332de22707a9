//! Files that people's own scripts and sweeps write.

use super::*;

#[test]
fn llama_benchs_tests_are_workloads_in_rows_or_headings() {
    for text in [
        "build,test,tok_s\na,pp64,900\na,tg8,40\n",
        "build,pp64,tg8_tps,tg16\na,900,40,\n",
    ] {
        let [prompt, generation] = all(text).try_into().unwrap();
        assert_eq!(metrics(&prompt), "total_throughput=900");
        assert_eq!(metrics(&generation), "throughput=40");
        assert_eq!(load(&generation), [Some(1), Some(0), Some(8)]);
    }
    assert_eq!(
        metrics(&one("test,output_tps\npp64+tg8,40\n")),
        "throughput=40"
    );
}

#[test]
fn counts_and_settings_are_no_metrics() {
    let result = one("Client Count,MaxNumSeqs,ctx,requests,errors,tpot_ms\n8,4,2048,10,1,5\n");
    assert_eq!(metrics(&result), "tpot.median=5");
    assert_eq!(settings(&result), "ctx=2048 max_num_seqs=4 num_prompts=10");
    assert_eq!(
        (load(&result)[0], result.measurement.failed),
        (Some(8), Some(1))
    );
    assert_eq!(metrics(&one("commit,errors\na,3\n")), "errors=3");
    assert_eq!(
        settings(&one("tpot_ms,errors\n5,timeout\n")),
        "errors=timeout"
    );
}

#[test]
fn one_odd_date_costs_only_its_own_row_the_date() {
    let results = all("date,tpot_ms\n2026-03-01,1\nlast week,2\n");
    assert_eq!(date(&results[0]), "2026-03-01T00:00:00Z");
    assert_eq!(results[1].date, None);
    assert!(results[1].measurement.warnings[0].contains("is no date"));
}

#[test]
fn another_scripts_statistics_are_not_genai_perfs() {
    let result =
        one("Metric,Avg,p99\nInter Token Latency (ms),2,3\nTokens Per Second,40,\nThroughput,4,\n");
    assert_eq!(result.tool, "csv");
    assert_eq!(metrics(&result), "itl.mean=2 itl.p99=3 throughput=40");
}

#[test]
fn the_parameters_of_a_sweep_are_settings() {
    let result = one(
        r#"[{"mean_ttft_ms": 5, "rtfx": 0, "run_number": 1, "enforce_eager": true, "swap_space": 4}]"#,
    );
    assert_eq!(settings(&result), "enforce_eager=true swap_space=4");
}

#[test]
fn a_count_may_have_a_decimal_point() {
    let result = one("errors,tpot_ms\n2.0,5\n");
    assert_eq!(metrics(&result), "tpot.median=5");
    assert_eq!(result.measurement.failed, Some(2));
}

#[test]
fn a_repeated_unit_a_broken_first_row_and_capitals_change_nothing() {
    for text in [
        "notes,MaxNumSeqs,Mean TTFT (s),tok/s\n,-,s,tok/s\na,4,0.25,90\n",
        "notes,MaxNumSeqs,Mean TTFT (s),tok/s\n\"two\nlines\",4,0.25,90\n",
        "NOTES,MAXNUMSEQS,MEAN TTFT (S),TOK/S\na,4,0.25,90\n",
    ] {
        let result = one(text);
        assert_eq!(metrics(&result), "throughput=90 ttft.mean=250", "{text}");
        assert_eq!(settings(&result), "max_num_seqs=4", "{text}");
    }
}

#[test]
fn joined_files_may_each_start_with_a_byte_order_mark() {
    for (text, count) in [
        ("\u{feff}tpot=5\n\u{feff}tpot=5\n", 1),
        (
            "\u{feff}commit,tpot_ms\na,5\n\u{feff}commit,tpot_ms\nb,6\n",
            2,
        ),
    ] {
        let read = crate::read(text).unwrap();
        assert_eq!(
            (read.results.len(), read.warnings),
            (count, Vec::new()),
            "{text}"
        );
    }
}
