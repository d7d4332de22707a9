//! `baseline` and `check`, on scripted values.

use serde_json::{Value, json};

use crate::world::{BENCH, BUILD, Call, SERVE, SMALL_LOAD, World, assert_mentions, step};

/// A world with the baseline `main`, of version `old` at a TPOT of 10 ms.
fn with_a_baseline() -> World {
    let world = World::new();
    world.script("old", "echo tpot=10; echo ttft=100");
    on_the_list(&world, "baseline save main old --trials 3")
        .json()
        .exits(0);
    world
}

fn on_the_list<'w>(world: &'w World, line: &str) -> Call<'w> {
    world
        .perfbisect(line)
        .args("--versions old,new")
        .flag("--bench", BENCH)
}

fn check(world: &World) -> Call<'_> {
    on_the_list(world, "check new --baseline main")
}

fn speeds(world: &World, old: f64, new: f64) {
    world.script("old", &format!("echo tpot={old}; echo ttft=100"));
    world.script("new", &format!("echo tpot={new}; echo ttft=100"));
}

#[test]
fn a_shift_of_the_machine_neither_fails_the_gate_nor_hides_a_regression() {
    let world = with_a_baseline();
    speeds(&world, 13.0, 13.0);
    let report = check(&world).json().judges("unchanged");
    assert_eq!(report["rests_on"], "interleaved");
    assert_mentions(&report["warnings"], &["machine has shifted", "+30.0%"]);

    speeds(&world, 8.0, 10.0);
    let report = check(&world).json().judges("regressed");
    assert!((report["rows"][0]["change"]["estimate"].as_f64().unwrap() - 0.25).abs() < 0.005);
    assert_mentions(
        &report["next"],
        &["perfbisect run --good old --bad new --versions old,new --bench"],
    );
    world.perfbisect("report").json().judges("regressed");
}

#[test]
fn a_baseline_that_no_longer_runs_is_compared_by_its_stored_numbers() {
    let world = with_a_baseline();
    for (tpot, verdict) in [(12.0, "regressed"), (10.0, "unchanged")] {
        speeds(&world, 10.0, tpot);
        world.script("old", "exit 125");
        let report = check(&world).json().judges(verdict);
        assert_eq!(
            (&report["rests_on"], &report["next"]),
            (&json!("stored"), &Value::Null)
        );
        assert_mentions(
            &report["warnings"],
            &["stored numbers alone", "can no longer be measured"],
        );
    }
}

#[test]
fn a_baseline_that_no_longer_builds_says_so_and_a_version_that_does_not_build_is_no_pass() {
    let world = World::new();
    world.repository(&step(3, 2), &[1]);
    let call = |line: &str| {
        world
            .perfbisect(line)
            .args("--repo engine")
            .flag(
                "--build",
                &format!(r#"[ ! -e "$WORLD/no-$PB_VERSION" ] && {{ {BUILD}; }}"#),
            )
            .flag("--bench", BENCH)
    };
    let saved = call("baseline save main v1.0 --trials 3")
        .json()
        .exits(0)
        .document();
    call("check v2.0^ --baseline main")
        .json()
        .judges("inconclusive");
    world.perfbisect("clean").json().exits(0);
    world.write(&format!("no-{}", saved["version"].as_str().unwrap()), "");
    let report = call("check v2.0 --baseline main")
        .json()
        .judges("regressed");
    assert_mentions(&report["warnings"], &["can no longer be built"]);
}

#[test]
fn an_engine_without_versions_is_held_against_the_stored_trials() {
    let world = World::new();
    let call = |line: &str, tpot: &str| {
        world
            .perfbisect(line)
            .flag("--bench", "echo tpot=$TPOT")
            .env("TPOT", tpot)
    };
    call("baseline save main --trials 3", "10").json().exits(0);
    assert_eq!(
        call("check --baseline main", "12")
            .json()
            .judges("regressed")["rests_on"],
        "stored"
    );
    call("check --baseline main", "10")
        .json()
        .judges("unchanged");
}

#[test]
fn other_settings_or_hardware_are_named_and_nothing_is_measured() {
    let world = with_a_baseline();
    let report = check(&world)
        .args("--env MODE=fast --concurrency 4")
        .json()
        .judges("not_comparable");
    assert_mentions(
        &report["reason"],
        &["env.MODE was unset and is `fast`", "workload.concurrency"],
    );

    let exported = world
        .perfbisect("baseline export main")
        .text()
        .exits(0)
        .stdout;
    world.write(
        "other.json",
        exported.replace(r#""arch": ""#, r#""arch": "not-"#),
    );
    let report = check(&world)
        .args("--baseline other.json")
        .json()
        .judges("not_comparable");
    assert_eq!(report["differences"][0]["field"], "arch");
    assert_eq!(world.lines("benched").len(), 3);
}

#[test]
fn each_metric_can_have_its_own_threshold() {
    let world = with_a_baseline();
    world.script("new", "echo tpot=10; echo ttft=108");
    check(&world).json().judges("regressed");
    check(&world)
        .args("--threshold ttft=20%")
        .json()
        .judges("unchanged");
    world.write(
        "perfbisect.toml",
        "min_effect = '20%'\nthreshold = { ttft.median = '5%' }",
    );
    assert_mentions(
        &check(&world).json().judges("regressed")["next"],
        &["--metric ttft.median --min-effect 0.05"],
    );
    check(&world).args("--threshold tpoot=5%").json().fails(
        2,
        "usage",
        &["did you mean `tpot"],
        &["--metric"],
    );
}

#[test]
fn a_failure_goes_on_to_the_culprit_and_into_the_job_s_files() {
    let world = World::new();
    let hashes = world.repository(&step(8, 5), &[]);
    let call = |line: &str| {
        world
            .perfbisect(line)
            .args("--repo engine")
            .flag("--bench", BENCH)
    };
    call("baseline save '<a|b> @team' v1.0 --trials 2")
        .json()
        .exits(0);
    world.write("summary.md", "An earlier step's text\n");
    let report =
        call("check v2.0 --baseline '<a|b> @team' --bisect --junit out.xml --summary summary.md")
            .json()
            .judges("regressed");
    assert_eq!(
        report["bisection"]["culprits"][0]["suspects"],
        json!([hashes[5]])
    );

    let summary = world.lines("summary.md").join("\n");
    assert_mentions(
        &summary,
        &[
            "An earlier step's text ### Regressed.",
            "Found:",
            "| tpot.median |",
        ],
    );
    assert!(
        !summary.contains("@team") && !summary.contains("<a"),
        "{summary}"
    );
    assert_mentions(
        world.lines("out.xml").join("\n"),
        &[
            r#"tests="2" failures="2" errors="0""#,
            "&lt;a|b&gt;",
            r#"name="tpot.median""#,
        ],
    );
    call("check v2.0 --baseline main --junit no/out.xml")
        .json()
        .fails(2, "usage", &["no folder"], &["create it"]);
}

#[test]
fn a_baseline_moves_between_homes_whole_and_is_never_replaced_unasked() {
    let world = with_a_baseline();
    on_the_list(&world, "baseline save main old").json().fails(
        2,
        "usage",
        &["already"],
        &["--force"],
    );
    world
        .perfbisect("baseline export main main.json")
        .json()
        .exits(0);
    let exported = world.lines("main.json");
    let elsewhere = |line: &str| world.perfbisect(line).args("--home elsewhere");
    world.write("crlf.json", format!("\u{feff}{}", exported.join("\r\n")));
    for file in ["main.json", "crlf.json"] {
        elsewhere("baseline import").args(file).json().exits(0);
    }
    assert_eq!(
        elsewhere("baseline export main")
            .text()
            .stdout
            .lines()
            .collect::<Vec<_>>(),
        exported
    );
    assert_eq!(
        elsewhere("baseline list").json().document()["baselines"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(
        elsewhere("baseline show main").json().document()["results"][0]["values"]["tpot.median"],
        json!([10.0, 10.0, 10.0])
    );

    world.write("edited.json", exported.join("\n").replace("100.0", "101.0"));
    elsewhere("baseline import edited.json")
        .json()
        .fails(2, "usage", &["already"], &["--force"]);
    elsewhere("baseline import edited.json --force")
        .json()
        .exits(0);
    elsewhere("baseline rm main").json().exits(0);
    elsewhere("baseline show main").json().fails(
        2,
        "usage",
        &["no baseline `main`"],
        &["baseline save"],
    );
}

#[test]
fn a_file_of_each_format_opens_and_a_newer_or_cut_one_is_refused() {
    let (world, first) = (
        World::new(),
        include_str!("../fixtures/baseline-format-1.json"),
    );
    world.write("1.json", first);
    world.perfbisect("baseline import 1.json").json().exits(0);
    assert_eq!(
        world.perfbisect("baseline export main").text().stdout,
        first
    );
    for (text, cause) in [
        (
            first.replace(r#""baseline_format": 1"#, r#""baseline_format": 99"#),
            "format 99",
        ),
        (first[..900].to_owned(), "at line"),
    ] {
        world.write("bad.json", text);
        world
            .perfbisect("baseline import bad.json --name other")
            .json()
            .fails(2, "usage", &["bad.json", cause], &["perfbisect"]);
    }
}

#[test]
fn failed_requests_make_no_baseline_and_no_pass() {
    let world = World::new();
    let serve = format!(r#"set -- --set "$PB_VERSION"; {SERVE}"#);
    let call = |line: &str| {
        world
            .perfbisect(line)
            .args("--versions tpot_ms=1,fault=error_event")
            .args(SMALL_LOAD)
            .flag("--serve", &serve)
    };
    call("baseline save main fault=error_event").json().fails(
        3,
        "untestable",
        &["failed"],
        &["read"],
    );
    call("baseline save main tpot_ms=1 --trials 2")
        .json()
        .exits(0);
    call("check fault=error_event --baseline main")
        .json()
        .judges("not_comparable");
}

#[test]
fn an_interrupted_save_keeps_its_trials() {
    let world = World::new();
    world.script("old", "echo tpot=10");
    let save = on_the_list(&world, "baseline save main old --trials 4");
    world
        .hold_trial(3, &save)
        .stop_with(rustix::process::Signal::INT)
        .exits(130);
    assert_eq!(save.json().exits(0).document()["trials"], 4);
    assert_eq!(world.lines("benched").len(), 5);
}
