//! `status`, `report`, `mark` and `clean`.

use serde_json::{Value, json};

use crate::world::{World, assert_mentions, step};

fn id(report: &Value) -> &str {
    report["id"].as_str().unwrap()
}

#[test]
fn an_empty_home_says_how_to_start() {
    let world = World::new();
    world
        .perfbisect("status")
        .text()
        .exits(0)
        .prints(&["no run"]);
    assert_eq!(
        world.perfbisect("status").json().exits(0).document()["runs"],
        json!([])
    );
    for line in ["report", "mark v1 good"] {
        world
            .perfbisect(line)
            .json()
            .fails(2, "usage", &["no run"], &["perfbisect run"]);
    }
    assert_eq!(
        world.perfbisect("clean").json().exits(0).document()["builds"],
        0
    );
}

#[test]
fn status_and_report_take_the_latest_run_or_an_id() {
    let world = World::new();
    let run = world.run_on_list(&step(8, 3));
    let found = run.json().blames(&["v3"]);
    let flat = run.args("--good v4").json().concludes("no_regression");

    let status = world.perfbisect("status").json().exits(0).document();
    assert!(
        status["id"] == flat["id"] && status["state"] == "finished",
        "{status:#}"
    );
    world
        .perfbisect("status")
        .text()
        .exits(0)
        .prints(&[id(&found), id(&flat), "no regression"]);
    assert_eq!(
        world
            .perfbisect("status")
            .args(id(&found))
            .json()
            .document()["outcome"],
        "found"
    );
    assert_eq!(
        world.perfbisect("report").json().concludes("no_regression")["id"],
        flat["id"]
    );
    assert_eq!(
        world
            .perfbisect("report")
            .args(id(&found))
            .json()
            .blames(&["v3"])["cost"],
        found["cost"]
    );
    world.perfbisect("report nonesuch").json().fails(
        2,
        "usage",
        &["nonesuch"],
        &["perfbisect status"],
    );
}

#[test]
fn a_report_needs_neither_the_repository_nor_the_builds() {
    let world = World::new();
    let hashes = world.repository(&step(8, 3), &[]);
    let report = world.run_on_repository().json().blames(&[&hashes[3]]);
    std::fs::remove_dir_all(world.path("engine")).unwrap();
    world.perfbisect("clean --all").text().exits(0);
    assert_eq!(
        world.perfbisect("report").json().exits(0).document(),
        report
    );
}

#[test]
fn a_skipped_version_stays_a_suspect_until_the_mark_is_taken_back() {
    let world = World::new();
    let hashes = world.repository(&step(8, 4), &[]);
    let run = world.run_on_repository();
    run.args("--max-trials 2").json().concludes("inconclusive");
    let marked = world.perfbisect("mark v1.0 skip").json();
    marked.fails(2, "usage", &["is an end"], &["--good"]);

    assert_eq!(
        world
            .perfbisect("mark main~3 skip")
            .json()
            .exits(0)
            .document()["version"],
        hashes[4]
    );
    run.json().blames(&hashes[4..=5]);
    assert!(!world.lines("built").contains(&hashes[4]));

    world
        .perfbisect("mark none")
        .args(&hashes[4][..10])
        .text()
        .exits(0);
    run.json().blames(&[&hashes[4]]);
}

#[test]
fn marks_narrow_the_search_and_the_report_names_them() {
    let world = World::new();
    let run = world.run_on_list(&step(16, 12));
    run.args("--max-trials 2").json().concludes("inconclusive");
    world
        .perfbisect("mark v9 good")
        .text()
        .exits(0)
        .prints(&["v9 is marked good"]);
    world
        .perfbisect("mark v13 bad")
        .text()
        .exits(0)
        .prints(&["v13 is marked bad"]);
    let report = run.json().blames(&["v12"]);
    assert_mentions(
        &report["warnings"],
        &["v9 is marked good", "v13 is marked bad"],
    );
    let (benched, open) = (world.lines("benched"), ["v0", "v10", "v11", "v12", "v15"]);
    assert!(
        benched
            .iter()
            .all(|version| open.contains(&version.as_str())),
        "{benched:?}"
    );
}

#[test]
fn a_right_mark_does_not_stand_in_for_trials() {
    let world = World::new();
    let run = world.run_on_list(&step(8, 5));
    run.args("--max-trials 2").json().concludes("inconclusive");
    world.perfbisect("mark v4 good").text().exits(0);
    let report = run.json().blames(&["v5"]);
    assert!(world.lines("benched").contains(&"v4".to_owned()));
    assert!(!report["warnings"].to_string().contains("set aside"));
}

#[test]
fn a_wrong_mark_is_set_aside() {
    let cases: [&[&str]; 4] = [
        &["v9 good"],
        &["v7 good"],
        &["v6 bad"],
        &["v2 bad", "v9 good"],
    ];
    for (marks, trials) in cases.into_iter().zip([200, 2, 2, 2]) {
        let world = World::new();
        let run = world.run_on_list(&step(12, 7));
        run.args(&format!("--max-trials {trials}")).json();
        for mark in marks {
            world.perfbisect("mark").args(mark).text().exits(0);
        }
        let warnings = run.json().blames(&["v7"])["warnings"].to_string();
        assert_eq!(warnings.matches("set aside").count(), marks.len());
    }
}

#[test]
fn marks_that_cannot_hold_are_explained() {
    let world = World::new();
    let run = world.run_on_list(&step(8, 4));
    run.json().blames(&["v4"]);
    world.perfbisect("mark v3 slow").json().fails(
        2,
        "usage",
        &["`slow` is no mark"],
        &["good, bad, skip"],
    );
    world
        .perfbisect("mark v33 bad")
        .json()
        .fails(2, "usage", &["v33"], &["`v3`"]);
}

#[test]
fn clean_removes_builds_and_keeps_trials_and_logs() {
    let world = World::new();
    let hashes = world.repository(&step(8, 5), &[4]);
    let run = world.run_on_repository();
    let report = run.json().blames(&hashes[4..=5]);
    let planned = world
        .perfbisect("clean --dry-run")
        .json()
        .exits(0)
        .document();
    let cleaned = world.perfbisect("clean").json().exits(0).document();
    assert!(
        cleaned["builds"] == planned["builds"] && cleaned["freed_bytes"].as_u64() > Some(0),
        "{cleaned:#}"
    );
    assert!(
        world
            .path(report["untestable"][0]["log"].as_str().unwrap())
            .exists()
    );

    world.remove("built");
    assert_eq!(run.json().blames(&hashes[4..=5])["cost"], report["cost"]);
    assert!(world.lines("built").is_empty());
    run.args("--fresh").json().blames(&hashes[4..=5]);
    assert!(world.lines("built").contains(&hashes[0]));
}

#[test]
fn clean_forgets_a_run_that_it_is_given() {
    let world = World::new();
    let report = world.run_on_list(&step(8, 3)).json().blames(&["v3"]);
    world
        .perfbisect("clean --run")
        .args(id(&report))
        .text()
        .exits(0);
    assert_eq!(
        world.perfbisect("status").json().document()["runs"],
        json!([])
    );
    world.run_on_list(&step(8, 6)).json().blames(&["v6"]);
}

#[test]
fn clean_leaves_a_run_in_progress_alone() {
    let world = World::new();
    let hashes = world.repository(&step(8, 3), &[]);
    let running = world.hold_trial(2, &world.run_on_repository().as_json());
    let cleaned = world.perfbisect("clean --all").json().exits(0).document();
    assert_eq!([&cleaned["builds"], &cleaned["clones"]], [0, 0]);
    let status = world.perfbisect("status").json().document();
    world
        .perfbisect("clean --run")
        .args(id(&status))
        .json()
        .fails(4, "in_progress", &["in progress"], &["stop it"]);

    world.release_trial(2);
    running.finish().blames(&[&hashes[3]]);
}
