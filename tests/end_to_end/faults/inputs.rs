//! What is measured is what is named: no build or trial outlives a change in what it read.

use rustix::process::Signal;
use serde_json::Value;

use crate::world::{BENCH, Call, World, assert_mentions, step};

const READS_BUILT: &str = r#"echo "$PB_VERSION" >>"$WORLD/benched"; echo "tpot=$(cat built)""#;

fn compare<'w>(world: &'w World, bench: &str) -> Call<'w> {
    let call = world.perfbisect("compare old new --versions old,new");
    call.flag("--bench", bench)
}

/// A bench under which `new` is slower only where `condition` holds.
fn slower_if(condition: &str) -> String {
    format!(
        r#"if [ "$PB_VERSION" = new ] && {condition}; then echo tpot=13; else echo tpot=10; fi"#
    )
}

fn builds(report: &Value) -> u64 {
    report["cost"]["builds"].as_u64().unwrap()
}

#[test]
fn a_later_run_does_not_mix_its_builds_with_those_of_an_earlier_one() {
    let world = World::new();
    // Nothing in the command shows what it reads.
    let build = r#"cat "$(echo "$WORLD/LEVEL" | sed s/LEVEL$/level/)" >built"#;
    let run = |last: usize| {
        let versions: Vec<String> = (0..=last).map(|at| format!("v{at}")).collect();
        let call = world
            .perfbisect("run")
            .flag("--versions", &versions.join(","));
        call.flag("--build", build)
            .flag("--bench", READS_BUILT)
            .json()
    };
    world.write("level", "10");
    run(7).concludes("no_regression");
    world.write("level", "13");
    assert_eq!(run(15).concludes("no_regression")["reused_trials"], 0);
}

#[test]
fn an_answer_is_not_given_again_once_a_file_that_it_names_has_changed() {
    for (bench, file) in [
        (r#"sh "$WORLD/b.sh""#, "b.sh"),
        (r#"cd "$PB_ROOT" && nice sh b.sh"#, "b.sh"),
        ("outer", "programs/inner.sh"),
        (r#". "$PB_MODEL/weights""#, "model/weights"),
        (r#". "$1""#, "given as an argument"),
    ] {
        let world = World::new();
        world.program("outer", r#". "$(dirname "$0")/inner.sh""#);
        let argument = shlex::try_quote(world.path(file).to_str().unwrap())
            .unwrap()
            .into_owned();
        let call = compare(&world, &format!(r#": "$@"; {bench}"#))
            .flag("--model", world.path("model").to_str().unwrap())
            .flag(
                "--bad-args",
                if bench.contains("$1") { &argument } else { "-" },
            )
            .flag(
                "--good-args",
                if bench.contains("$1") { &argument } else { "-" },
            );
        world.write(file, slower_if("false"));
        let first = call.json().judges("unchanged");
        assert_eq!(call.json().judges("unchanged")["id"], first["id"]);

        world.write(file, slower_if("true"));
        let outcome = call.json();
        assert_mentions(&outcome.stderr, &["a new run", file]);
        outcome.judges("regressed");

        world.write(file, slower_if("false"));
        assert_eq!(call.json().judges("unchanged")["id"], first["id"]);
    }
}

#[test]
fn a_variable_counts_if_the_commands_or_the_code_name_it() {
    let world = World::new();
    let repo = world.repo();
    let start = "#!/bin/sh\n. ./$(echo engine)";
    repo.commit("Start", &[("start", start), ("engine", "echo tpot=10")]);
    repo.commit("Add a mode", &[("engine", "echo tpot=$((10 + SLOW_MODE))")]);
    let call = world.perfbisect("compare HEAD^ HEAD --repo engine --bench 'sh start'");
    let first = call.env("SLOW_MODE", "0").json().judges("unchanged");

    let elsewhere = (call.env("SLOW_MODE", "0").env("SOME_SHELL_S_OWN", "7"))
        .env("TERM", "other")
        .env("HF_TOKEN", "another-token");
    assert_eq!(elsewhere.json().judges("unchanged")["id"], first["id"]);

    let outcome = call.env("SLOW_MODE", "3").json();
    assert_mentions(&outcome.stderr, &["the variable SLOW_MODE"]);
    outcome.judges("regressed");
}

#[test]
fn two_secrets_are_told_apart_and_a_service_s_token_is_no_condition() {
    let world = World::new();
    let call = compare(&world, &slower_if(r#"[ "$TIER_API_KEY" = second-key-2 ]"#));
    let with = |flags: &str| call.args(flags).json();
    let first =
        with("--env TIER_API_KEY=first-key-1 --env HF_TOKEN=token-one-1").judges("unchanged");
    let again =
        with("--env TIER_API_KEY=first-key-1 --env HF_TOKEN=token-two-2").judges("unchanged");
    assert_eq!(again["id"], first["id"]);
    with("--env TIER_API_KEY=second-key-2").judges("regressed");
    with("--bad-env TIER_API_KEY=first-key-1").judges("unchanged");
    with("--bad-env TIER_API_KEY=second-key-2").judges("regressed");

    let flags = "--versions old,new --bench 'echo tpot=10' --env TIER_API_KEY=first-key-1";
    let save = world.perfbisect("baseline save main old --env HF_TOKEN=token-one-1");
    save.args(flags).json().exits(0);
    let check = world.perfbisect("check new --baseline main");
    check.args(flags).json().judges("unchanged");
}

#[test]
fn what_the_commands_write_is_no_reason_to_start_again() {
    let world = World::new();
    let bench = format!(r#"date +%N | tee "$WORLD/last.json" "$WORLD/made.yaml" >&2; {BENCH}"#);
    let run = world.run_on_list(&step(12, 7)).flag("--bench", &bench);
    world.hold_trial(5, &run).stop_with(Signal::KILL);
    let report = run.json().blames(&["v7"]);
    assert_eq!(report["cost"]["trials"], world.lines("benched").len() - 1);
    assert_eq!(run.json().blames(&["v7"])["id"], report["id"]);
}

#[test]
fn a_script_that_changes_during_a_run_stops_it() {
    let world = World::new();
    world.program("scale", "true");
    let run = world
        .run_on_list(&step(12, 7))
        .flag("--bench", &format!("scale; {BENCH}"));
    let running = world.hold_trial(4, &run.as_json());
    world.program("scale", "true # edited");
    world.release_trial(4);
    let changed = ["programs/scale has changed during the run"];
    running
        .finish()
        .fails(2, "usage", &changed, &["put the file back"]);

    world.program("scale", "true");
    let report = run.json().blames(&["v7"]);
    assert_eq!(report["cost"]["trials"], world.lines("benched").len() - 1);
}

#[test]
fn declared_inputs_keep_builds_across_runs_until_one_changes_or_fresh_is_given() {
    let world = World::new();
    world.write("recipe/level", "10");
    let call = compare(&world, READS_BUILT).flag("--build", r#"cp "$WORLD/recipe/level" built"#);
    let made = |flags: &str| builds(&call.args(flags).json().judges("unchanged"));
    assert_eq!([made("--seed 1"), made("--seed 2")], [2, 2]);

    let declared = |flags: &str| made(&format!("--build-inputs recipe {flags}"));
    assert_eq!([declared("--seed 3"), declared("--seed 4")], [2, 0]);
    assert_eq!([declared("--seed 4 --fresh"), declared("--seed 5")], [2, 0]);
    world.write("recipe/level", "11");
    assert_eq!([declared("--seed 5"), declared("--seed 6")], [2, 0]);

    let missing = call.args("--build-inputs no-such").json();
    missing.fails(
        2,
        "usage",
        &["--build-inputs", "no-such"],
        &["outside its checkout"],
    );
}

#[test]
fn the_follow_ups_of_a_run_keep_its_builds() {
    let world = World::new();
    let hashes = world.repository(&step(8, 3), &[]);
    let flags = |line: String| {
        let call = world.perfbisect(&line).args("--repo engine");
        call.flag("--build", crate::world::BUILD)
            .flag("--bench", BENCH)
    };
    let built_twice = || {
        let mut built = world.lines("built");
        built.sort();
        built.windows(2).any(|pair| pair[0] == pair[1])
    };
    flags("baseline save main v1.0".into()).json().exits(0);
    world.remove("built");
    let checked = flags("check v2.0 --baseline main --bisect".into())
        .json()
        .judges("regressed");
    assert_eq!(
        checked["bisection"]["culprits"][0]["suspects"][0],
        hashes[3]
    );
    flags(format!("explain {}", hashes[3])).json().document();
    let verified = flags("verify --good v1.0 --bad v2.0 --fix v1.0".into()).json();
    assert_eq!(verified.exits(0).document()["verdict"], "fixed");
    assert!(!built_twice(), "{:?}", world.lines("built"));

    flags("run --good v1.0 --bad v2.0 --fresh".into())
        .json()
        .blames(&[&hashes[3]]);
    assert!(built_twice());
}

#[test]
fn a_name_that_moves_is_built_and_measured_anew() {
    let world = World::new();
    let build = r#"cat "$(echo "$WORLD/LEVEL" | sed "s/LEVEL$/$(printenv PB_VERSION)/")" >built"#;
    for (command, unchanged) in [
        ("compare stable nightly", "unchanged"),
        ("run", "no_regression"),
    ] {
        let call = world.perfbisect(command).args("--versions stable,nightly");
        let call = call.flag("--build", build).flag("--bench", READS_BUILT);
        ["stable", "nightly"]
            .iter()
            .for_each(|name| world.write(name, "10"));
        call.json().exits(0).prints(&[unchanged]);
        world.write("nightly", "13");
        let report = call.json().document();
        assert!(
            report["verdict"] == "regressed" || report["outcome"] == "found",
            "{report:#}"
        );
    }
}

#[test]
fn a_build_that_installs_outside_its_folder_is_refused_every_time() {
    for jobs in ["1", "2"] {
        let world = World::new();
        let repo = world.repo();
        let scripts = [
            ("install.sh", r#"cp level "$PB_ROOT/installed""#),
            ("bench.sh", r#"echo "tpot=$(cat "$PB_ROOT/installed")""#),
            ("level", "10"),
        ];
        repo.commit("Start", &scripts);
        repo.commit("Slow down", &[("level", "13")]);
        let run = world
            .perfbisect("run --repo engine --good HEAD^ --bad HEAD")
            .flag("--jobs", jobs);
        let run = run.args("--build 'sh install.sh' --bench 'sh bench.sh'");
        for call in [&run, &run, &run.args("--build-inputs /dev/null")] {
            call.json()
                .fails(2, "usage", &["installed", "built last"], &["$PB_DIR"]);
        }
    }
}

#[test]
fn a_shared_install_that_no_command_names_shows_in_the_levels() {
    let hidden = r#""$(echo "$WORLD/PLACE" | sed s/PLACE$/place/)""#;
    for line in ["run", "run --jobs 2", "compare 10 13"] {
        let world = World::new();
        let call = (world.perfbisect(line).args("--versions 10,11,13"))
            .flag("--build", &format!("echo tpot=$PB_VERSION >{hidden}"))
            .flag("--bench", &format!("cat {hidden}"));
        for _ in 0..2 {
            call.json().fails(
                2,
                "usage",
                &["speed changes when another is built"],
                &["$PB_DIR"],
            );
        }
    }
}

#[test]
fn a_lucky_first_trial_and_a_shared_log_are_no_shared_install() {
    let world = World::new();
    let bench = r#"if [ -e "$WORLD/begun" ]; then echo tpot=13; else echo tpot=10; fi; : >"$WORLD/begun"; wc "$WORLD/log.txt" >&2"#;
    let call = compare(&world, bench).flag("--build", r#"echo "$PB_VERSION" >>"$WORLD/log.txt""#);
    let outcome = call.json();
    assert_mentions(&outcome.stderr, &["built again to see why"]);
    outcome.judges("unchanged");
}

#[test]
fn a_build_of_the_user_s_own_checkout_is_refused() {
    let world = World::new();
    world.repository(&step(4, 2), &[]);
    let run = world
        .run_on_repository()
        .flag("--build", r#"cp -r "$PB_ROOT/engine/." source"#);
    run.json()
        .fails(2, "usage", &["your own checkout"], &["$PB_DIR"]);
}

#[test]
fn every_version_needs_an_image_of_its_own() {
    let world = World::new();
    let docker = r#"case $1 in
        build) echo "tpot=$PB_VERSION" >"$(cat "$0.images")/$3" ;;
        run) cat "$(cat "$0.images")/$2" ;;
        image) cat "$(cat "$0.images")/$5" ;;
    esac"#;
    world.program("docker", docker);
    let images = tempfile::tempdir().unwrap();
    world.write("programs/docker.images", images.path().to_str().unwrap());
    let tagged = |tag: &str| {
        (world.perfbisect("compare 10 13 --versions 10,13"))
            .flag("--build", &format!("docker build -t {tag} ."))
            .flag("--bench", &format!("docker run {tag}"))
            .json()
    };
    tagged("engine:dev").fails(2, "usage", &["the image engine:dev"], &["$PB_VERSION"]);
    tagged("engine:$PB_VERSION").judges("regressed");
}

#[test]
fn a_change_to_a_script_that_both_sides_would_share_does_not_pass() {
    let world = World::new();
    let repo = world.repo();
    repo.commit("Start", &[("flags.mk", "all:\n\techo 10 >built\n")]);
    repo.commit(
        "Build with other flags",
        &[("flags.mk", "all:\n\techo 13 >built\n")],
    );
    let call = world
        .perfbisect("compare HEAD^ HEAD --repo engine")
        .flag("--bench", READS_BUILT);
    let shared = call
        .flag("--build", r#"sed -n 2p "$PB_ROOT/engine/flags.mk" | sh"#)
        .json();
    shared.fails(3, "untestable", &["flags.mk", "differs"], &["own folder"]);
    call.flag("--build", "sed -n 2p flags.mk | sh")
        .json()
        .judges("regressed");
}
