//! An end that cannot be measured: the run blames nobody, and goes on once the end is mended.

use serde_json::{Value, json};

use crate::world::{Call, SERVE, SMALL_LOAD, World, assert_mentions, step};

/// The simulated engine has this fault at the bad end only.
fn run_with_fault<'w>(world: &'w World, fault: &str) -> Call<'w> {
    let serve = format!(
        r#"[ "$PB_VERSION" = old ] || set -- --set fault={fault}; {SERVE} --set worker=plain"#
    );
    world
        .perfbisect("run --versions old,new")
        .args(SMALL_LOAD)
        .flag("--serve", &serve)
}

/// Returns the end's log.
#[track_caller]
fn assert_untestable(report: &Value, end: &str, cause: &[&str], next_step: &[&str]) -> String {
    assert_mentions(&report["reason"], cause);
    assert_mentions(&report["hint"], next_step);
    assert_eq!(report["culprits"], json!([]));
    assert_eq!(report["untestable"][0]["version"], end, "{report:#}");
    std::fs::read_to_string(report["untestable"][0]["log"].as_str().unwrap()).unwrap()
}

/// A first failure is followed by one start of the other end.
const CONTROLS: usize = 1;

#[test]
fn an_end_that_does_not_build_costs_one_trial_at_most() {
    for (end, side, flag) in [(0, "good end", "--good"), (3, "bad end", "--bad")] {
        let world = World::new();
        let hashes = world.repository(&step(4, 2), &[end]);
        let report = world.run_on_repository().json().concludes("inconclusive");
        let log = assert_untestable(
            &report,
            &hashes[end],
            &[side, "does not build"],
            &["--build", flag],
        );
        assert_eq!(world.lines("benched").len(), usize::from(end > 0));

        let complaint = log.lines().find(|line| line.contains("error")).unwrap();
        world
            .run_on_repository()
            .text()
            .exits(3)
            .prints(&["does not build", complaint.trim()]);
    }
}

#[test]
fn the_same_command_builds_a_failed_end_again() {
    let world = World::new();
    let run = world
        .run_on_list(&step(4, 2))
        .flag("--build", r#"test -e "$WORLD/mended""#);
    run.json().concludes("inconclusive");
    world.write("mended", "");
    assert_eq!(run.json().blames(&["v2"])["untestable"], json!([]));
}

#[test]
fn a_server_that_never_gets_ready_is_timed_out() {
    let world = World::new();
    let report = run_with_fault(&world, "never_ready")
        .args("--start-timeout 3s")
        .json()
        .concludes("inconclusive");
    assert_untestable(
        &report,
        "new",
        &["on new", "not ready within 3 s"],
        &["--start-timeout"],
    );
    world.assert_ended(&["servers", "workers"]);
}

#[test]
fn a_server_that_dies_as_it_starts_leaves_its_log() {
    let world = World::new();
    let report = run_with_fault(&world, "die_at_start")
        .json()
        .concludes("inconclusive");
    let log = assert_untestable(
        &report,
        "new",
        &["on new", "before it was ready"],
        &["--serve"],
    );
    assert_mentions(log, &["while loading the model"]);
    world.assert_ended(&["servers", "workers"]);
}

#[test]
fn a_server_that_dies_mid_stream_is_not_comparable() {
    let world = World::new();
    let report = run_with_fault(&world, "die_mid_stream")
        .json()
        .concludes("not_comparable");
    assert_untestable(&report, "new", &["on new", "cut short"], &["tries again"]);
    assert_eq!(
        report["cost"]["trials"],
        world.lines("servers").len() - CONTROLS
    );
    world.assert_ended(&["servers", "workers"]);
}

#[test]
fn a_server_that_hangs_mid_stream_is_not_comparable() {
    let world = World::new();
    let report = run_with_fault(&world, "hang_mid_stream")
        .args("--stall-timeout 2s")
        .json()
        .concludes("not_comparable");
    assert_untestable(
        &report,
        "new",
        &["on new", "hung", "2 s"],
        &["--stall-timeout"],
    );
    assert_eq!(
        report["cost"]["trials"],
        world.lines("servers").len() - CONTROLS
    );
    world.assert_ended(&["servers", "workers"]);
}

#[test]
fn errors_under_http_200_are_not_comparable() {
    let world = World::new();
    let report = run_with_fault(&world, "error_event")
        .json()
        .concludes("not_comparable");
    assert_untestable(&report, "new", &["on new", "failed"], &["tries again"]);
}

#[test]
fn shorter_replies_are_not_taken_for_speed() {
    let world = World::new();
    let report = run_with_fault(&world, "end_early")
        .json()
        .concludes("not_comparable");
    assert_mentions(&report["reason"], &["replies ended early"]);
}

#[test]
fn a_mended_end_is_measured_again_and_no_trial_is_lost() {
    for failure in ["exit 1", "exit 125"] {
        let world = World::new();
        let run = world.run_on_list(&step(6, 2));
        let lack = format!("echo no such dataset >&2; {failure}");
        world.script(
            "v5",
            &format!(r#"[ -e "$WORLD/mended" ] || {{ {lack}; }}; echo tpot=15"#),
        );
        let report = run.json().concludes("inconclusive");
        let log = assert_untestable(&report, "v5", &["on v5", "--bench"], &["tries again"]);
        assert_mentions(log, &["no such dataset"]);

        world.write("mended", "");
        let mended = run.json().blames(&["v2"]);
        assert_eq!(mended["id"], report["id"]);
        let controls = if failure == "exit 1" { CONTROLS } else { 0 };
        assert_eq!(
            mended["cost"]["trials"],
            world.lines("benched").len() - controls
        );
    }
}
