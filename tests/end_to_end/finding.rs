//! The answers of `run`.

use serde_json::{Value, json};

use crate::world::{BENCH, BUILD, SERVE, SMALL_LOAD, World, assert_mentions, step};

fn untestable(report: &Value) -> Vec<(&str, String)> {
    let entries = report["untestable"].as_array().unwrap().iter();
    let log = |entry: &Value| std::fs::read_to_string(entry["log"].as_str().unwrap()).unwrap();
    entries
        .map(|entry| (entry["version"].as_str().unwrap(), log(entry)))
        .collect()
}

#[test]
fn the_json_report_has_the_promised_keys() {
    let world = World::new();
    let hashes = world.repository(&step(12, 7), &[]);
    let run = world
        .run_on_repository()
        .args("--concurrency 4 --input-len 32 --output-len 16");
    let report = run.json().blames(&[&hashes[7]]);

    assert!(report["id"].is_string() && report["reason"].is_string());
    assert_eq!(
        report["good"],
        json!({ "given": "v1.0", "version": hashes[0] })
    );
    assert_eq!(
        report["bad"],
        json!({ "given": "v2.0", "version": hashes[11] })
    );
    assert_eq!(report["metric"], "tpot.median");
    assert_eq!(
        report["workload"],
        json!({ "name": null, "concurrency": 4, "input_len": 32, "output_len": 16, "spec": false })
    );
    assert_eq!(
        [&report["recoveries"], &report["untestable"]],
        [&json!([]); 2]
    );

    let number = |path: &str| report.pointer(path).and_then(Value::as_f64).expect(path);
    let [low, estimate, high] =
        ["low", "estimate", "high"].map(|key| number(&format!("/culprits/0/change/{key}")));
    assert!(
        (estimate - 0.5).abs() < 1e-6 && low <= estimate && estimate <= high,
        "{report:#}"
    );
    assert!((0.99..=1.0).contains(&number("/culprits/0/probability")));
    assert!((number("/culprits/0/share") - 1.0).abs() < 1e-6);
    assert!(number("/cost/seconds") > 0.0);
    assert_eq!(report["cost"]["builds"], world.lines("built").len());
    assert_eq!(report["cost"]["trials"], world.lines("benched").len());
}

#[test]
fn the_text_report_leads_with_the_answer() {
    let world = World::new();
    let hashes = world.repository(&step(12, 7), &[]);
    let outcome = world.run_on_repository().text().exits(0);
    assert_mentions(
        outcome.stdout.trim().lines().next().unwrap(),
        &["Found", &hashes[7][..7], "Make change 7"],
    );
    assert_mentions(&outcome.stderr, &["building", "trial 1", "suspect"]);
    let outcome = outcome.prints(&[
        &hashes[7],
        "Simulated history",
        "#107",
        "+50",
        "before and after",
        "◀ culprit",
    ]);
    outcome.prints(&[
        "builds",
        "trials",
        "perfbisect run --repo engine --good v1.0 --bad v2.0",
    ]);
}

#[test]
fn a_dirty_checkout_is_left_as_it_is() {
    let world = World::new();
    let hashes = world.repository(&step(8, 3), &[]);
    world.write("engine/LAST_CHANGE", "staged");
    world.git("-C engine add LAST_CHANGE");
    world.write("engine/engine.toml", "broken = true");
    world.write("engine/notes.txt", "untracked");
    let before = world.files("engine");

    let outcome = world.run_on_repository().json();
    assert!(!outcome.stderr.contains("uncommitted"), "it is said twice");
    let report = outcome.blames(&[&hashes[3]]);
    assert_mentions(&report["warnings"], &["uncommitted"]);
    assert!(
        world.files("engine") == before,
        "a file of the checkout, or under its .git, changed"
    );
}

#[test]
fn a_culprit_is_found_at_every_place_in_a_list() {
    for culprit in 1..6 {
        let report = World::new()
            .run_on_list(&step(6, culprit))
            .json()
            .blames(&[format!("v{culprit}")]);
        assert_eq!(report["good"], json!({ "given": "v0", "version": "v0" }));
        assert_eq!(report["bad"], json!({ "given": "v5", "version": "v5" }));
    }
}

#[test]
fn two_versions_are_enough() {
    World::new().run_on_list(&step(2, 1)).json().blames(&["v1"]);
}

#[test]
fn a_list_file_is_read_as_windows_saves_it() {
    let world = World::new();
    for (version, throughput) in [
        ("0.9", 900),
        ("0.10", 900),
        ("0.11 rc1", 600),
        ("0.11", 600),
    ] {
        world.script(version, &format!("echo throughput={throughput}"));
    }
    world.write(
        "releases.txt",
        "\u{feff}# releases\r\n0.9\r\n0.10\r\n0.11 rc1\r\n0.11\r\n",
    );
    let run = world
        .perfbisect("run --versions-file releases.txt")
        .flag("--bench", BENCH);
    let report = run.json().blames(&["0.11 rc1"]);
    assert!(
        report["culprits"][0]["change"]["estimate"]
            .as_f64()
            .unwrap()
            < -0.3
    );
}

#[test]
fn noisy_values_give_the_same_culprit() {
    let world = World::new();
    let run = world.run_on_list(&step(16, 11));
    for at in 0..16 {
        let base = if at < 11 { 1000 } else { 1200 };
        let noise = r#"($(grep -c '' "$WORLD/benched") * 37 % 41 - 20)"#;
        world.script(
            &format!("v{at}"),
            &format!("echo tpot=$(({base} + {noise}))"),
        );
    }
    run.json().blames(&["v11"]);
}

#[test]
fn the_built_in_load_finds_a_slower_server() {
    let world = World::new();
    let hashes = world.repository(&[10.0, 10.0, 50.0, 50.0], &[]);
    let run =
        world.perfbisect("run --repo engine --good v1.0 --bad v2.0 --metric tpot --min-effect 90%");
    let run = run
        .args(SMALL_LOAD)
        .args("--server-args '--set worker=leaves_group'");
    let report = run
        .flag("--build", BUILD)
        .flag("--serve", SERVE)
        .json()
        .blames(&[&hashes[2]]);
    assert_eq!(
        report["cost"]["trials"],
        world.lines("servers").len(),
        "each trial has its own start"
    );
    world.assert_ended(&["servers", "workers"]);
}

#[test]
fn no_gap_is_no_regression_and_builds_only_the_ends() {
    let world = World::new();
    world.repository(&[10.0; 8], &[]);
    let report = world.run_on_repository().json().concludes("no_regression");
    assert_eq!(report["culprits"], json!([]));
    assert_eq!(world.lines("built").len(), 2);
    world
        .run_on_repository()
        .text()
        .exits(0)
        .prints(&["No regression between v1.0 and v2.0"]);
}

#[test]
fn a_faster_bad_end_is_no_regression() {
    let world = World::new();
    let run = world.run_on_list(&[15.0, 15.0, 10.0, 10.0]);
    assert_mentions(
        &run.json().concludes("no_regression")["hint"],
        &["--find improvement"],
    );
    run.args("--find improvement").json().blames(&["v2"]);
}

#[test]
fn the_search_goes_round_a_broken_stretch() {
    let world = World::new();
    let hashes = world.repository(&step(12, 9), &[4, 5, 6]);
    world.run_on_repository().json().blames(&[&hashes[9]]);
}

#[test]
fn a_culprit_inside_a_broken_stretch_is_a_range_with_logs() {
    let world = World::new();
    let hashes = world.repository(&step(12, 5), &[4, 5, 6]);
    let report = world.run_on_repository().json().blames(&hashes[4..=7]);
    let (versions, logs): (Vec<&str>, Vec<String>) = untestable(&report).into_iter().unzip();
    assert_eq!(versions, hashes[4..=6]);
    logs.iter().for_each(|log| assert_mentions(log, &["error"]));

    let log = report["untestable"][0]["log"].as_str().unwrap();
    world
        .perfbisect("report")
        .text()
        .exits(0)
        .prints(&["one of the 4 versions", log]);
}

#[test]
fn exit_125_makes_a_version_untestable_at_once() {
    let world = World::new();
    let run = world.run_on_list(&step(8, 4));
    world.script(
        "v4",
        "echo cannot load the model >&2; echo tpot=10; exit 125",
    );
    let report = run.json().blames(&["v4", "v5"]);
    let untestable = untestable(&report);
    assert!(
        matches!(untestable.as_slice(), [("v4", log)] if log.contains("cannot load the model")),
        "{report:#}"
    );
    assert_eq!(
        world
            .lines("benched")
            .iter()
            .filter(|version| *version == "v4")
            .count(),
        1
    );
}

#[test]
fn a_version_whose_bench_fails_stays_a_suspect() {
    for failure in ["exit 1", "echo no number today"] {
        let world = World::new();
        let run = world.run_on_list(&step(8, 5));
        world.script("v4", failure);
        let report = run.json().blames(&["v4", "v5"]);
        assert_eq!(untestable(&report)[0].0, "v4");
    }
}

#[test]
fn every_version_that_the_search_moved_on_from_is_reported() {
    // The last way to fail gives a result, and not the one that is searched on.
    for (failure, limit) in [("exit 1", 200), ("exit 1", 7), ("echo ttft=5", 200)] {
        let world = World::new();
        let run = world.run_on_list(&step(80, 70));
        let broken: Vec<String> = (10..60).map(|at| format!("v{at}")).collect();
        for version in &broken {
            world.script(version, &format!("echo this is {version}; {failure}"));
        }
        let run = run.args(&format!("--max-trials {limit}"));
        let (report, benched) = (run.json().document(), world.lines("benched"));
        let tried: Vec<&String> = broken.iter().filter(|v| benched.contains(v)).collect();
        let (versions, logs): (Vec<&str>, Vec<String>) = untestable(&report).into_iter().unzip();
        assert!(!tried.is_empty());
        assert_eq!(versions, tried, "{report:#}");
        for (version, log) in versions.iter().zip(logs) {
            assert_mentions(log, &[&format!("this is {version}")]);
        }
    }
}

#[test]
fn a_long_list_of_untestable_versions_is_printed_whole() {
    let world = World::new();
    let run = world.run_on_list(&step(26, 12));
    (1..25).for_each(|at| world.script(&format!("v{at}"), "exit 125"));
    let report = run.json().concludes("found");
    let entries = report["untestable"].as_array().unwrap().iter();
    let logs: Vec<&str> = entries
        .map(|entry| entry["log"].as_str().unwrap())
        .collect();
    assert_eq!(logs.len(), 24);
    world.perfbisect("report").text().prints(&logs);
}

#[test]
fn no_table_doubts_the_change_that_the_search_confirmed() {
    // Scouting and the matrix get too few of these trials for a verdict of their own.
    let noisy = |versions: &str, slow: u32, noise: u32| {
        format!(
            r#"run --versions {versions} --workload c1 --workload c8 --bench 'echo >>"$WORLD/n"
            [ "$PB_VERSION" = v2 ] && base={slow} || base=1000
            echo tpot=$((base + $(cksum <"$WORLD/n" | cut -d" " -f1) % 11 * {noise}))'"#
        )
    };
    let world = World::new();
    let run = world.perfbisect(&noisy("v0,v1,v2", 1300, 25));
    let report = run.json().blames(&["v2"]);
    assert_eq!(report["scouting"][0]["verdict"], "regressed");
    assert_eq!(report["scouting"][0]["change"], report["gap"]);
    assert_eq!(report["scouting"][1]["verdict"], "inconclusive");
    assert_eq!(report["matrix"][0]["shows"], "worse");
    assert_eq!(report["matrix"][1]["shows"], "unclear");

    // With nothing between the ends, there is no matrix.
    let world = World::new();
    let outcome = world.perfbisect(&noisy("v1,v2", 2000, 60)).text();
    assert_mentions(&outcome.stdout, &["The two ends", "REGRESSED", "WORSE"]);
    assert!(!outcome.stdout.contains("unsettled"), "{outcome}");
}
