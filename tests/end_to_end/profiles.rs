//! Where the time went: two trace files, and `explain --profile` on the simulated engine.

use serde_json::{Value, json};

use crate::world::{BENCH, Call, SERVE, SMALL_LOAD, World, assert_mentions};

/// One rank's trace of two steps, with these milliseconds in each.
fn trace(rank: u32, gemm: u32, all_reduce: u32) -> String {
    let event = |category: &str, name: &str, start: u32, length: u32| json!({"ph": "X", "cat": category, "name": name, "pid": rank, "tid": 7, "ts": start * 1000, "dur": length * 1000});
    let step = |start: u32| {
        [
            event(
                "user_annotation",
                "ProfilerStep#1",
                start,
                gemm + all_reduce,
            ),
            event("kernel", "gemm", start, gemm),
            event(
                "kernel",
                "ncclDevKernel_AllReduce",
                start + gemm,
                all_reduce,
            ),
        ]
    };
    let events = [step(0), step(gemm + all_reduce)].concat();
    json!({"distributedInfo": {"rank": rank, "world_size": 2}, "traceEvents": events}).to_string()
}

fn slower_decoding(world: &World) -> Call<'_> {
    let explain = world.perfbisect("explain --profile --max-trials 4 --good-args '--set tpot_ms=4' --bad-args '--set tpot_ms=12'");
    explain.args(SMALL_LOAD)
}

fn assert_decoding_is_first(report: &Value) {
    let (profile, row) = (&report["profile"], &report["profile"]["rows"][0]);
    assert_eq!(
        (&row["name"], &row["status"]),
        (&json!("simulated_decode"), &json!("slower")),
        "{report:#}"
    );
    assert_eq!(
        (&profile["per"], &profile["counts"], &profile["simulated"]),
        (&json!("token"), &json!([16, 16]), &json!(true))
    );
    // Seven of a reply's eight tokens take a step, and the warm-up is not in the trace.
    assert!(
        (row["after"].as_f64().unwrap() - 10.5).abs() < 0.01,
        "{row}"
    );
}

#[test]
fn folders_of_ranks_name_the_straggler_and_its_kernel() {
    let world = World::new();
    for (name, rank, gemm, all_reduce) in [
        ("old/a", 0, 10, 2),
        ("old/b", 1, 10, 2),
        ("new/a", 0, 10, 8),
        ("new/b", 1, 16, 2),
    ] {
        world.write(&format!("{name}.json"), trace(rank, gemm, all_reduce));
    }
    let explain = world.perfbisect("explain old new");
    let row = &explain.json().exits(0).document()["profile"]["rows"][0];
    assert_eq!(
        row,
        &json!({"name": "gemm", "kind": "kernel", "rank": 1, "before": 10.0, "after": 16.0, "status": "slower"})
    );
    explain
        .text()
        .prints(&["kernel gemm on rank 1", "ms a step", "straggler rank 1"]);
    world
        .perfbisect("explain old old")
        .text()
        .exits(0)
        .prints(&["nothing on the device is notably slower"]);
}

#[test]
fn a_cut_trace_is_compared_in_total_and_another_file_is_refused() {
    let world = World::new();
    let whole = trace(0, 10, 2);
    world.write("whole.json", &whole);
    world.write("cut.json", &whole[..whole.len() - 30]);
    world.write("result.json", r#"{"median_tpot_ms": 12}"#);
    let report = world
        .perfbisect("explain whole.json cut.json")
        .json()
        .exits(0)
        .document();
    assert_eq!(report["profile"]["per"], "trace");
    assert_mentions(&report["warnings"], &["cut.json is cut off"]);
    world
        .perfbisect("explain whole.json result.json")
        .json()
        .fails(
            2,
            "usage",
            &["result.json", "no PyTorch trace"],
            &["Chrome trace"],
        );
}

#[test]
fn each_side_is_traced_once_in_a_start_that_is_no_trial() {
    let world = World::new();
    let serve = format!(
        r#"echo "${{PB_PROFILE_DIR:+on}} ${{VLLM_TORCH_PROFILER_DIR:+on}}" >>"$WORLD/profiler"; {SERVE}"#
    );
    let explain = slower_decoding(&world).flag("--serve", &serve);
    let report = explain.json().document();
    assert_decoding_is_first(&report);
    let starts = world.lines("profiler");
    let (trials, traced) = starts.split_at(starts.len() - 2);
    assert!(
        traced == ["on on"; 2] && trials.len() <= 4 && trials.iter().all(|line| line == " "),
        "{starts:?}"
    );
    assert_eq!(
        world
            .files(report["profile"]["traces"][1].as_str().unwrap())
            .len(),
        1
    );
    explain
        .text()
        .prints(&["Where the time went (simulated), in ms a token"]);
    assert_eq!(world.lines("profiler"), starts);
    world.assert_ended(&["servers"]);
}

#[test]
fn a_version_that_refuses_the_preset_s_flag_is_traced_without_it() {
    let world = World::new();
    let serve = format!(r#"echo "$*" >>"$WORLD/arguments"; {SERVE}"#);
    world.write("perfbisect.toml", format!("[presets.mine]\nserve = '{serve}'\nprime = true\nprofile.args = ['--traces', '{{dir}}']\n"));
    assert_decoding_is_first(
        &slower_decoding(&world)
            .args("--engine mine")
            .json()
            .document(),
    );
    assert_mentions(
        world.lines("arguments").join("\n"),
        &["--traces /", "/profile-bad"],
    );
}

#[test]
fn without_routes_or_a_server_the_rest_of_the_report_still_appears() {
    let world = World::new();
    world.script("a", "echo tpot=10");
    world.script("b", "echo tpot=20");
    let cases = [
        (
            slower_decoding(&world)
                .flag("--serve", SERVE)
                .flag("--server-args", "--set profiler=false"),
            "no /start_profile route",
        ),
        (
            world
                .perfbisect("explain a b --versions a,b --profile")
                .flag("--bench", BENCH),
            "there is no --serve",
        ),
    ];
    for (explain, cause) in cases {
        let report = explain.json().document();
        assert!(
            report["profile"].is_null() && report["causes"].is_array(),
            "{report:#}"
        );
        assert_mentions(&report["warnings"], &["There is no profile", cause]);
    }
}
