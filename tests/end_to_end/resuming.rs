//! What is kept from one invocation to the next: trials and builds.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::json;

use crate::world::{World, assert_mentions, step};

#[test]
fn a_resume_after_sigkill_repeats_only_the_trial_in_flight() {
    let unbroken = World::new();
    unbroken.run_on_list(&step(12, 7)).json().blames(&["v7"]);
    let trials = unbroken.lines("benched");

    for in_flight in [1, 2, trials.len() / 2, trials.len()] {
        let world = World::new();
        let run = world.run_on_list(&step(12, 7));
        world.hold_trial(in_flight, &run).stop_with(Signal::KILL);
        let status = world.perfbisect("status").json().exits(0).document();
        assert_eq!(status["state"], "unfinished");
        assert_eq!(status["cost"]["trials"], in_flight - 1);

        let report = run.json().blames(&["v7"]);
        assert_eq!(report["id"], status["id"]);
        assert_eq!(report["cost"]["trials"], trials.len());
        assert_eq!(
            world.lines("benched"),
            [&trials[..in_flight], &trials[in_flight - 1..]].concat()
        );
        world.assert_ended(&["held"]);
    }
}

#[test]
fn a_build_cut_short_by_sigkill_is_made_again() {
    let world = World::new();
    let build = r#"if [ "$PB_VERSION" = v3 ] && [ ! -e "$WORLD/held" ]; then echo $$ >"$WORLD/held"; exec sleep 120; fi
        echo "$PB_VERSION" >>"$WORLD/built""#;
    let run = world.run_on_list(&step(4, 2)).flag("--build", build);
    let mut running = run.start();
    running.wait_until(|| !world.lines("held").is_empty());
    running.stop_with(Signal::KILL);

    assert_eq!(run.json().blames(&["v2"])["untestable"], json!([]));
    assert_eq!(world.lines("built")[..2], ["v0", "v3"]);
    world.assert_ended(&["held"]);
}

#[test]
fn an_interrupted_run_keeps_its_finished_trials() {
    let world = World::new();
    let run = world.run_on_list(&step(12, 7));
    let outcome = world.hold_trial(4, &run.as_json()).stop_with(Signal::INT);
    outcome.fails(130, "interrupted", &["interrupted"], &["same command"]);
    world.assert_ended(&["held"]);
    let so_far = world.perfbisect("report").json().concludes("inconclusive");
    assert_eq!(so_far["cost"]["trials"], 3);

    let report = run.json().blames(&["v7"]);
    assert_eq!(report["cost"]["trials"], world.lines("benched").len() - 1);
}

#[test]
fn a_run_stopped_by_its_limit_goes_on_with_a_larger_one() {
    let world = World::new();
    let run = world.run_on_list(&step(12, 7));
    let stopped = run.args("--max-trials 5").json().concludes("inconclusive");
    assert_mentions(&stopped["reason"], &["limit of 5 trials"]);
    assert_mentions(&stopped["hint"], &["--max-trials"]);
    assert_eq!(
        (&stopped["culprits"], world.lines("benched").len()),
        (&json!([]), 5)
    );
    assert_mentions(
        &run.args("--budget 1ms").json().concludes("inconclusive")["reason"],
        &["budget"],
    );

    let report = run.json().blames(&["v7"]);
    assert_eq!(report["id"], stopped["id"]);
    assert_eq!(report["cost"]["trials"], world.lines("benched").len());
}

#[test]
fn a_finished_run_measures_nothing_and_says_so() {
    let world = World::new();
    let hashes = world.repository(&step(8, 3), &[]);
    let first = world.run_on_repository().json().blames(&[&hashes[3]]);
    let work = [world.lines("built"), world.lines("benched")];

    // The same ends under other names are the same question.
    let again = world
        .run_on_repository()
        .flag("--bad", "main")
        .json()
        .blames(&[&hashes[3]]);
    assert_eq!(
        [&again["id"], &again["cost"]],
        [&first["id"], &first["cost"]]
    );
    assert_mentions(
        &again["warnings"],
        &["nothing was measured", " ago", "--fresh"],
    );
    world
        .run_on_repository()
        .text()
        .exits(0)
        .prints(&["nothing was measured", " ago", "--fresh"]);
    assert_eq!([world.lines("built"), world.lines("benched")], work);
}

#[test]
fn fresh_reuses_no_trial() {
    let world = World::new();
    let first = world.run_on_list(&step(8, 3)).json().blames(&["v3"]);
    world.remove("benched");
    world.remove("turns");

    let run = world.run_on_list(&step(8, 6));
    let fresh = run.args("--fresh").json().blames(&["v6"]);
    assert_ne!(fresh["id"], first["id"]);
    assert_eq!(fresh["cost"]["trials"], world.lines("benched").len());
    assert_eq!(run.json().blames(&["v6"])["id"], fresh["id"]);
}

#[test]
fn other_server_settings_reuse_no_trial() {
    let world = World::new();
    world.run_on_list(&step(8, 3)).json().blames(&["v3"]);
    let report = world
        .run_on_list(&step(8, 6))
        .args("--env MODE=eager")
        .json()
        .blames(&["v6"]);
    assert_eq!(report["reused_trials"], 0);
}

#[test]
fn a_version_with_declared_inputs_is_built_once_across_runs() {
    let world = World::new();
    let hashes = world.repository(&step(8, 3), &[]);
    let run = world.run_on_repository().args("--build-inputs /dev/null");
    let first = run.json().blames(&[&hashes[3]]);
    let second = run.args("--min-effect 3%").json().blames(&[&hashes[3]]);
    assert!(second["reused_trials"].as_u64() > Some(0), "{second:#}");

    let built = world.lines("built");
    assert_eq!(
        built.iter().collect::<BTreeSet<_>>().len(),
        built.len(),
        "{built:?}"
    );
    let counted = [first, second].map(|report| report["cost"]["builds"].as_u64().unwrap() as usize);
    assert_eq!(counted[0] + counted[1], built.len());
}

#[test]
fn a_tiny_disk_limit_still_gives_the_answer() {
    let world = World::new();
    let hashes = world.repository(&step(8, 3), &[]);
    world
        .run_on_repository()
        .args("--disk-limit 1B")
        .json()
        .blames(&[&hashes[3]]);
    let kept = world.perfbisect("clean --dry-run").json().document()["builds"]
        .as_u64()
        .unwrap();
    assert!(
        kept < 4,
        "the ends, the culprit and its parent are all still there"
    );
}
