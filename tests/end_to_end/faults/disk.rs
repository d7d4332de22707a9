//! A full disk stops the run, blames no version, and costs no trial that was finished.

use std::fs::File;
use std::process::Command;

use super::{
    Dice, after, finds_only, injecting, outcome_of, processes_left, reported_trials, stored_trials,
};
use crate::world::{BENCH, World, step};

#[test]
fn the_disk_may_fill_at_any_write() {
    let (world, mut dice) = (World::new(), Dice::new(1));
    let hashes = world.repository(&step(4, 3), &[]);
    let run = world.run_on_repository();
    let (mut stops, mut kept) = (0, Vec::new());
    // Each try gets a little further, so one run meets a full disk at every stage.
    for round in 0.. {
        let room = 1 + 12 * round + dice.below(12);
        let outcome = injecting(&run, "FAULT_FULL", &room.to_string()).json();
        let stored = stored_trials(&world);
        assert!(
            stored.starts_with(&kept) && reported_trials(&outcome).last() <= Some(&stored.len())
        );
        assert_eq!(processes_left(&world), [""; 0]);
        kept = stored;
        if outcome.code == Some(0) {
            break;
        }
        outcome.fails(4, "machine", &[], &["free some disk"]);
        stops += 1;
    }
    assert!(stops > 5, "only {stops} tries met a full disk");
    finds_only(&run, &hashes[3]);
}

#[test]
fn a_limit_on_the_size_of_files_is_the_machines_trouble_whoever_meets_it() {
    let big = r#"if [ "$PB_VERSION" = v2 ]; then head -c 2000000 /dev/zero >big || exit; fi"#;
    let noisy = r#"if [ "$PB_VERSION" = v2 ]; then seq 200000; fi"#;
    for (blocks, build, cause) in [
        (16, "true", "store cannot be written"),
        (1000, big, "limit on its size"),
        (1000, noisy, "file too large"),
    ] {
        let world = World::new();
        let run = world.run_on_list(&step(4, 2)).flag("--build", build);
        outcome_of(&mut after(&format!("ulimit -f {blocks}"), &run.as_json())).fails(
            4,
            "machine",
            &[cause],
            &[],
        );
        assert_eq!(processes_left(&world), [""; 0]);
        finds_only(&run, "v2");
        stored_trials(&world);
    }
}

#[test]
fn a_report_that_cannot_be_written_is_an_error_and_can_be_had_again() {
    let world = World::new();
    let run = world.run_on_list(&step(4, 2));
    let full = File::options().write(true).open("/dev/full").unwrap();
    let outcome = outcome_of(run.command().stdout(full)).exits(4);
    assert!(
        outcome.stderr.contains("could not write the result"),
        "{outcome}"
    );
    world.perfbisect("report").json().blames(&["v2"]);
}

/// Runs itself again in a mount namespace of its own, with a small tmpfs for its worlds.
#[test]
#[ignore = "needs root, to mount a tmpfs"]
fn a_real_disk_fills_in_a_build_or_a_trial() {
    if std::env::var_os("SMALL_DISK").is_none() {
        let folder = tempfile::tempdir().unwrap();
        let mount = r#"mount -t tmpfs -o size=24m tmpfs "$SMALL_DISK" && exec "$@""#;
        let mut inner = Command::new("unshare");
        inner
            .args(["--mount", "sh", "-c", mount, "sh"])
            .arg(std::env::current_exe().unwrap())
            .args([
                "--ignored",
                "--exact",
                std::thread::current().name().unwrap(),
            ])
            .env("SMALL_DISK", folder.path());
        outcome_of(&mut inner).exits(0).prints(&["1 passed"]);
        return;
    }
    let small = std::path::PathBuf::from(std::env::var_os("SMALL_DISK").unwrap());
    let fill = r#"if [ "$PB_VERSION" = v2 ] && [ -e "$WORLD/fill" ]; then head -c 30000000 /dev/zero >"$SMALL_DISK/filler" 2>/dev/null; fi"#;
    let product = r#"cp "$WORLD/script/$PB_VERSION" product 2>/dev/null"#;
    for (case, (build, bench)) in [
        (format!("{fill}; {product}"), ". ./product".to_owned()),
        // A careless script, which reports success.
        (format!("{fill}; {product}; true"), ". ./product".to_owned()),
        (
            product.to_owned(),
            format!("{fill}; cat product >result && . ./result"),
        ),
        (product.to_owned(), format!("{fill}; {BENCH}")),
    ]
    .into_iter()
    .enumerate()
    {
        let (world, home) = (World::new(), small.join(case.to_string()));
        std::fs::create_dir(&home).unwrap();
        std::os::unix::fs::symlink(&home, world.path("home")).unwrap();
        world.write("fill", "");
        let run = world
            .run_on_list(&step(4, 2))
            .flag("--build", &build)
            .flag("--bench", &bench);
        let outcome = run.json();
        let reported = reported_trials(&outcome);
        outcome.fails(4, "machine", &[], &["free some disk"]);
        assert!(!reported.is_empty() && stored_trials(&world).len() >= reported.len());
        assert_eq!(processes_left(&world), [""; 0]);
        world.perfbisect("status").json().exits(0);
        world.perfbisect("clean").json().exits(0);

        world.remove("fill");
        std::fs::remove_file(small.join("filler")).unwrap();
        finds_only(&run, "v2");
    }
}
