//! Regressions that show in one corner only, found with no workload named. Each runs the quick suite
//! a dozen times on the simulated engine.

use std::time::Duration;

use serde_json::Value;
use sim::Commit;

use crate::world::{SERVE, World};

/// The report of a run on a history whose fourth commit adds these lines to the engine's profile.
fn found(change: &str) -> Value {
    let world = World::new();
    let commit = |at: usize| {
        Commit::new(
            format!("Make change {at}"),
            format!(
                "max_model_len = 16384\n{}",
                if at < 3 { "" } else { change }
            ),
        )
    };
    let hashes = sim::write_history(
        &world.path("engine"),
        &(0..6).map(commit).collect::<Vec<_>>(),
    )
    .unwrap();
    let run = world
        .perfbisect("run --repo engine --spec=--spec")
        .flag("--good", &hashes[0])
        .flag("--bad", &hashes[5]);
    let outcome = run
        .flag("--serve", SERVE)
        .allow(Duration::from_secs(20 * 60))
        .json();
    println!(
        "{}{}",
        outcome.stderr,
        world.perfbisect("report").text().stdout
    );
    outcome.blames(&[&hashes[3]])
}

/// The workloads in which the culprit is shown to have worsened this metric by a quarter or more.
fn worsened<'r>(report: &'r Value, metric: &str) -> Vec<&'r Value> {
    let rows = report["matrix"].as_array().unwrap().iter();
    let is_large = |row: &Value| row["change"]["estimate"].as_f64().unwrap().abs() > 0.25;
    let rows =
        rows.filter(|row| row["metric"] == metric && row["shows"] == "worse" && is_large(row));
    rows.map(|row| &row["workload"]).collect()
}

#[track_caller]
fn assert_corner(report: &Value, metric: &str, holds: fn(&Value) -> bool) {
    let workloads = worsened(report, metric);
    assert!(
        holds(&report["workload"]) && !workloads.is_empty() && workloads.into_iter().all(holds),
        "{report:#}"
    );
}

#[test]
#[ignore = "takes minutes"]
fn only_at_low_concurrency() {
    let report = found("slowdown = [{tpot_factor = 2, max_streams = 12}]");
    assert_corner(&report, "tpot.median", |workload| {
        workload["concurrency"].as_u64() <= Some(8)
    });
}

#[test]
#[ignore = "takes minutes"]
fn only_at_512_with_speculation() {
    let report = found("slowdown = [{tpot_factor = 3, min_streams = 300, only_with_spec = true}]");
    assert_corner(&report, "tpot.median", |workload| {
        workload["concurrency"] == 512 && workload["spec"] == true
    });
}

#[test]
#[ignore = "takes minutes"]
fn only_at_long_context() {
    let report = found("slowdown = [{tpot_factor = 2, min_prompt_tokens = 8000}]");
    assert_corner(&report, "tpot.median", |workload| {
        workload["input_len"].as_u64() > Some(8000)
    });
}

#[test]
#[ignore = "takes minutes"]
fn only_in_the_tail_of_ttft() {
    let report = found("slowdown = [{stall_ms = 150, every_requests = 40}]");
    assert_eq!(report["metric"], "ttft.p99", "{report:#}");
    assert!(worsened(&report, "tpot.median").is_empty(), "{report:#}");
}

#[test]
#[ignore = "takes minutes"]
fn only_through_lower_acceptance() {
    let report = found("acceptance_length = 1.8");
    assert_corner(&report, "acceptance_length", |workload| {
        workload["spec"] == true
    });
    crate::world::assert_mentions(&report["warnings"], &["acceptance"]);
}

/// The report of a run whose load takes over ten seconds. Each version is a setting of the engine.
fn searched_at_length(metric: &str) -> Value {
    let versions = ["tpot_ms=8", "tpot_ms=8.0", "tpot_ms=12", "tpot_ms=12.0"];
    let world = World::new();
    let run = world.perfbisect("run --concurrency 2 --input-len 16 --output-len 1300 --requests 2 --warmup 0 --min-effect 20%");
    let outcome = run
        .args(metric)
        .flag("--versions", &versions.join(","))
        .flag(
            "--serve",
            r#"exec perfbisect sim serve --set "$PB_VERSION""#,
        )
        .allow(Duration::from_secs(20 * 60))
        .json();
    println!("{}", outcome.stderr);
    outcome.blames(&[versions[2]])
}

#[test]
#[ignore = "takes minutes"]
fn a_long_load_is_shortened_for_one_metric() {
    let report = searched_at_length("--metric tpot");
    assert_eq!(report["workload"]["output_len"], 256, "{report:#}");
}

#[test]
#[ignore = "takes minutes"]
fn a_long_load_is_shortened_for_the_metric_that_scouting_picks() {
    let report = searched_at_length("");
    assert_eq!(report["workload"]["output_len"], 256, "{report:#}");
}
