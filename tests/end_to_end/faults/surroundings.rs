//! The clock, the file system, the pipes and the server do not behave.

use std::fs;
use std::process::Stdio;

use rustix::io::Errno;
use rustix::process::Signal;

use super::{after, finds_only, injecting, outcome_of, processes_left, stored_trials};
use crate::world::{BENCH, World, step};

const YEAR: i64 = 365 * 86_400;

#[test]
fn a_clock_that_jumps_ends_no_trial_and_changes_no_answer() {
    for jump in [YEAR, -YEAR, 7200, -7200] {
        let world = World::new();
        let clock = world.path("clock").display().to_string();
        let bench = format!(
            r#"case $(grep -c '' "$WORLD/benched") in 2) echo {jump} >"$WORLD/clock"; sleep 0.05 ;; 6) echo 0 >"$WORLD/clock" ;; esac; {BENCH}"#
        );
        let run = world
            .run_on_list(&step(8, 3))
            .flag("--bench", &bench)
            .args("--budget 1h");
        let report = finds_only(&injecting(&run, "FAULT_CLOCK", &clock), "v3");
        let seconds = report["cost"]["seconds"].as_f64().unwrap();
        assert!((0.0..600.0).contains(&seconds), "{report:#}");
        assert_eq!(stored_trials(&world).len(), world.lines("benched").len());
    }
}

#[test]
fn after_the_clock_goes_back_the_latest_run_is_still_the_latest() {
    let world = World::new();
    world.write("clock", YEAR.to_string());
    let clock = world.path("clock").display().to_string();
    let earlier = finds_only(
        &injecting(&world.run_on_list(&step(4, 1)), "FAULT_CLOCK", &clock),
        "v1",
    );
    assert!(world.perfbisect("status").json().document()["id"] == earlier["id"]);
    finds_only(&world.run_on_list(&step(5, 3)).args("--fresh"), "v3");
    world.perfbisect("report").json().blames(&["v3"]);
}

#[test]
fn a_home_that_behaves_like_nfs_serves_a_run_a_kill_and_a_clean() {
    let world = World::new();
    let hashes = world.repository(&step(6, 4), &[]);
    let on_nfs = |call| injecting(&call, "FAULT_NFS", "1");
    let run = on_nfs(
        world
            .run_on_repository()
            .flag("--build", "mkdir lib; echo >lib/.nfs0001"),
    );
    let running = world.hold_trial(3, &run);
    assert_eq!(
        on_nfs(world.perfbisect("status")).json().document()["state"],
        "running"
    );
    running.stop_with(Signal::KILL);
    finds_only(&run, &hashes[4]);
    assert_eq!(processes_left(&world), [""; 0]);

    let cleaned = on_nfs(world.perfbisect("clean")).json().exits(0).document();
    let left = world.files("home/builds");
    assert_eq!(
        cleaned["builds"],
        left.len(),
        "only the busy files stay: {left:?}"
    );
    finds_only(&run.args("--fresh"), &hashes[4]);
    // Once they are let go of, they go too.
    world.perfbisect("clean").json().exits(0);
    assert_eq!(world.files("home/builds"), []);
}

#[test]
fn a_file_system_without_locks_is_named_before_anything_runs() {
    let world = World::new();
    world.repository(&step(4, 2), &[]);
    for error in [Errno::NOLCK, Errno::NOSYS] {
        for call in [
            world.run_on_repository(),
            world.run_on_list(&step(4, 2)),
            world.perfbisect("status"),
        ] {
            let outcome = injecting(&call, "FAULT_LOCKS", &error.raw_os_error().to_string()).json();
            outcome.fails(4, "machine", &[], &["file system with locks", "--home"]);
        }
    }
    assert_eq!([world.lines("built"), world.lines("benched")], [[""; 0]; 2]);
    assert_eq!(processes_left(&world), [""; 0]);
}

#[test]
fn a_run_whose_readers_have_gone_is_finished_all_the_same() {
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    for format in ["text", "json"] {
        let world = World::new();
        let run = world
            .run_on_list(&step(8, 3))
            .args("--verbose")
            .flag("--format", format);
        outcome_of(run.command().stdout(closed()).stderr(closed())).exits(0);
        world.perfbisect("report").json().blames(&["v3"]);
        outcome_of(&mut after("exec <&- >&- 2>&-", &run.args("--fresh"))).exits(0);
        assert_eq!(stored_trials(&world).len(), world.lines("benched").len());
        for (line, code) in [
            ("report", 0),
            ("--help", 0),
            ("presets", 0),
            ("report no-such-run", 2),
            ("--no-such-flag", 2),
        ] {
            let mut command = world.perfbisect(line).command();
            outcome_of(command.stdout(closed()).stderr(closed())).exits(code);
        }
    }
}

#[test]
fn output_without_end_takes_bounded_disk_and_memory() {
    let world = World::new();
    let peak = r#"awk '/^VmHWM/ { print $2 }' /proc/$PPID/status >>"$WORLD/peaks""#;
    // One line that never ends, and then many.
    let flood = r#"head -c 30000000 /dev/zero | tr '\0' x; yes "$(printf %0200d 0)" | head -c 30000000; echo; echo the end"#;
    let build = format!(r#"if [ "$PB_VERSION" = v0 ]; then {peak}; {flood}; {peak}; fi"#);
    finds_only(
        &world.run_on_list(&step(2, 1)).flag("--build", &build),
        "v1",
    );

    let logs = world.files("home/logs/builds");
    let longest = logs
        .iter()
        .map(|(_, log)| log)
        .max_by_key(|log| log.len())
        .unwrap();
    assert!((8 << 20..=32 << 20).contains(&longest.len()) && longest.ends_with(b"the end\n"));
    let kib: Vec<u64> = world
        .lines("peaks")
        .iter()
        .map(|it| it.parse().unwrap())
        .collect();
    assert!(kib[1] - kib[0] < 20 << 10, "{kib:?}");
}

#[test]
fn a_server_that_ignores_term_in_a_session_of_its_own_is_ended() {
    let world = World::new();
    let serve = r#"trap '' TERM; setsid perfbisect sim serve >/dev/null 2>&1 & echo $! >>"$WORLD/servers"; wait"#;
    let running = world.hold_trial(1, &world.run_on_list(&step(2, 1)).flag("--serve", serve));
    let status =
        fs::read_to_string(format!("/proc/{}/status", world.living("servers")[0])).unwrap();
    let ignored = status
        .lines()
        .find_map(|line| line.strip_prefix("SigIgn:\t"));
    assert_ne!(
        u64::from_str_radix(ignored.unwrap(), 16).unwrap() & 1 << 14,
        0
    );
    running.stop_with(Signal::TERM).exits(130);
    assert_eq!(processes_left(&world), [""; 0]);
}
