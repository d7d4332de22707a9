//! A machine that fails for a while is never blamed on a version, in any command.

use rusqlite::Connection;
use serde_json::json;

use crate::world::{BENCH, Call, SERVE, SMALL_LOAD, World, assert_mentions, step};

/// Every start fails from the one of this number on, until the file `mended` is there.
fn sick_from(start: usize) -> String {
    format!(
        r#"echo >>"$WORLD/starts"
        [ "$(wc -l <"$WORLD/starts")" -lt {start} ] || [ -e "$WORLD/mended" ] || exit 1
        {BENCH}"#
    )
}

fn on_a_list<'w>(world: &'w World, line: &str, bench: &str) -> Call<'w> {
    let call = world.perfbisect(line).args("--versions v0,v1,v2,v3,v4,v5");
    call.flag("--bench", bench)
}

#[test]
fn an_outage_stops_every_command_and_leaves_no_version_untestable() {
    for (line, code) in [
        ("run", 0),
        ("compare v0 v5", 1),
        ("verify --good v0 --bad v5 --fix v1", 0),
        ("explain v0 v0 --bad-env SLOW=1", 0),
        ("baseline save main v0", 0),
    ] {
        for jobs in ["1", "2"] {
            let world = World::new();
            world.run_on_list(&step(6, 3));
            world.script("v0", "echo tpot=$((10 + 5 * SLOW))");
            let call = on_a_list(&world, line, &sick_from(4)).flag("--jobs", jobs);
            call.json().fails(
                4,
                "machine",
                &["has worked before", "No version is blamed"],
                &["mend"],
            );
            world.write("mended", "");
            call.json().exits(code);
            let store = Connection::open(world.path("home/store.sqlite")).unwrap();
            let mut failures = store
                .prepare("SELECT 1 FROM trials WHERE failure IS NOT NULL")
                .unwrap();
            assert!(!failures.exists([]).unwrap(), "{line} --jobs {jobs}");
        }
    }
}

#[test]
fn a_short_outage_is_outlasted() {
    let world = World::new();
    let bench = format!(
        r#"echo >>"$WORLD/starts"; case $(wc -l <"$WORLD/starts") in 4 | 5) exit 1 ;; esac; {BENCH}"#
    );
    world.run_on_list(&[10.0; 6]);
    let outcome = on_a_list(&world, "compare v0 v5", &bench).json();
    assert_mentions(&outcome.stderr, &["the machine has recovered"]);
    outcome.judges("unchanged");
}

#[test]
fn every_other_crash_has_a_control_and_the_first_exception_is_quoted() {
    let world = World::new();
    let run = world.run_on_list(&step(3, 2));
    let crash =
        "echo 'Traceback:'; echo 'KeyError: rope'; seq 300; echo 'RuntimeError: it failed'; exit 1";
    world.script("v1", crash);
    let report = run.json().blames(&["v1", "v2"]);
    assert_mentions(&report["untestable"], &["v1"]);
    assert_mentions(&report, &["KeyError: rope"]);
    let benched = world.lines("benched");
    let crashes = benched.iter().filter(|version| *version == "v1").count();
    assert_eq!(
        report["cost"]["trials"],
        benched.len() - crashes.div_ceil(2)
    );
}

#[test]
fn a_busy_gpu_is_recognised_far_above_the_end_of_the_first_log() {
    let world = World::new();
    let busy = "ValueError: Free memory on device (1.1/80 GiB) on startup is less than desired GPU memory utilization";
    let serve = format!(
        "echo '{busy}'; seq 300; echo 'RuntimeError: Engine core initialization failed.'; exit 1"
    );
    let run = world.perfbisect("run --versions a,b").args(SMALL_LOAD);
    let outcome = run.flag("--serve", &serve).json();
    outcome.fails(
        4,
        "machine",
        &["GPU is taken", "Free memory on device"],
        &["CUDA_VISIBLE_DEVICES"],
    );
}

#[test]
fn builds_that_fail_for_a_while_are_forgotten() {
    let world = World::new();
    let build =
        r#"echo >>"$WORLD/built"; [ "$(wc -l <"$WORLD/built")" -le 2 ] || [ -e "$WORLD/mended" ]"#;
    let run = world.run_on_list(&step(16, 9)).flag("--build", build);
    run.json().fails(
        4,
        "machine",
        &["has built before", "No version is blamed"],
        &["mend"],
    );
    world.write("mended", "");
    assert_eq!(run.json().blames(&["v9"])["untestable"], json!([]));
}

#[test]
fn a_suspect_that_failed_to_build_gets_a_second_try() {
    let world = World::new();
    let build = r#"[ "$PB_VERSION" != v9 ] || ! mkdir "$WORLD/failed once""#;
    let run = world.run_on_list(&step(16, 9)).flag("--build", build);
    assert_eq!(run.json().blames(&["v9"])["untestable"], json!([]));
}

#[test]
fn a_version_that_asks_too_much_of_a_sound_gpu_is_untestable() {
    let world = World::new();
    let run = world.run_on_list(&step(3, 2));
    world.script(
        "v1",
        "echo 'ValueError: 70 GiB is less than desired GPU memory utilization'; exit 1",
    );
    run.json().blames(&["v1", "v2"]);
}

#[test]
fn a_check_on_a_machine_that_fails_from_the_start_blames_neither_side() {
    let world = World::new();
    world.run_on_list(&[10.0; 6]);
    let bench = sick_from(4);
    on_a_list(&world, "baseline save main v0 --trials 3", &bench)
        .json()
        .exits(0);
    let check = on_a_list(&world, "check v1 --baseline main", &bench);
    check.json().fails(
        4,
        "machine",
        &["both sides fail", "No version is blamed"],
        &["mend"],
    );
    world.write("mended", "");
    check.json().judges("unchanged");
}

#[test]
fn another_server_on_the_port_is_not_measured() {
    let world = World::new();
    let waits = r#"echo "$PB_PORT" >>"$WORLD/ports"; [ "$(wc -l <"$WORLD/ports")" -gt 1 ] || exec sleep 120"#;
    let call = world.perfbisect("bench").args(SMALL_LOAD).as_json();
    let mut running = call.flag("--serve", &format!("{waits}; {SERVE}")).start();
    running.wait_until(|| !world.lines("ports").is_empty());
    let _other = (world.perfbisect("sim serve"))
        .env("PB_PORT", &world.lines("ports")[0])
        .start();
    running.finish().exits(0);
    assert_eq!(
        [world.lines("ports").len(), world.lines("servers").len()],
        [2, 1]
    );
}
