//! The home is private, and nothing of the user's is changed or removed.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::world::{World, step};

/// A user's files, in the places where a home has its own.
const OWN_FILES: [&str; 11] = [
    "builds/20260101120000000000/log",
    "clones/0123456789abcdef0123/notes",
    "programs/tool/main.c",
    "programs/perfbisect-notes",
    "processes/flow.json",
    "builds/nightly/log",
    "builds/.removed-drafts/a",
    "clones/mine.json",
    "runs/20240101/loss.csv",
    "logs/server.log",
    "demo-engine/main.c",
];

fn mode(world: &World, name: &str) -> u32 {
    fs::metadata(world.path(name)).unwrap().permissions().mode() & 0o777
}

fn open_to_all(world: &World, name: &str) {
    fs::set_permissions(world.path(name), Permissions::from_mode(0o755)).unwrap();
}

fn run_and_clean(world: &World) {
    let report = world
        .run_on_list(&step(2, 1))
        .args("--build true")
        .json()
        .blames(&["v1"]);
    let forget = format!("clean --run {}", report["id"].as_str().unwrap());
    for line in ["clean", "clean --all", "clean --imports", &forget] {
        world.perfbisect(line).text().exits(0);
    }
}

#[test]
fn a_folder_of_the_user_s_is_left_as_it_is_and_given_a_private_subfolder() {
    let world = World::new();
    for name in OWN_FILES.iter().chain(&[
        "store.sqlite",
        "store.lock",
        "builds/0123456789abcdef0123/a",
    ]) {
        world.write(&format!("home/{name}"), "mine");
    }
    open_to_all(&world, "home");
    let before = world.files("home");
    run_and_clean(&world);
    assert_eq!(
        (mode(&world, "home"), mode(&world, "home/perfbisect-home")),
        (0o755, 0o700)
    );
    fs::remove_dir_all(world.path("home/perfbisect-home")).unwrap();
    assert_eq!(world.files("home"), before);
}

#[test]
fn files_that_were_put_into_a_home_outlast_every_run_and_clean() {
    let world = World::new();
    world.perfbisect("status").text().exits(0);
    for name in OWN_FILES {
        world.write(&format!("home/{name}"), "mine");
    }
    world.write("elsewhere/data", "mine");
    symlink(
        world.path("elsewhere"),
        world.path("home/builds/0123456789abcdef0123"),
    )
    .unwrap();
    run_and_clean(&world);
    world
        .perfbisect("demo")
        .json()
        .fails(2, "usage", &["demo-engine"], &["move it"]);
    for name in OWN_FILES {
        assert_eq!(world.lines(&format!("home/{name}")), ["mine"], "{name}");
    }
    assert_eq!(world.lines("elsewhere/data"), ["mine"]);
}

#[test]
fn an_open_home_is_closed_and_one_among_the_user_s_files_entry_by_entry() {
    let world = World::new();
    let report = world.run_on_list(&step(2, 1)).json().blames(&["v1"]);
    assert_eq!(mode(&world, "home"), 0o700);
    open_to_all(&world, "home");
    world.perfbisect("report").json().blames(&["v1"]);
    assert_eq!(mode(&world, "home"), 0o700);

    world.write("home/notes.txt", "mine");
    let logs = format!("home/runs/{}", report["id"].as_str().unwrap());
    let entries = ["home", "home/notes.txt", "home/store.sqlite", &logs];
    entries.iter().for_each(|name| open_to_all(&world, name));
    world.perfbisect("report").json().blames(&["v1"]);
    assert_eq!(
        entries.map(|name| mode(&world, name)),
        [0o755, 0o755, 0o700, 0o700]
    );
}

#[test]
fn what_is_made_in_a_home_that_stays_open_is_closed_from_the_start() {
    let world = World::new();
    world.perfbisect("status").text().exits(0);
    for name in ["notes.txt", "builds/mine.txt", "runs/mine.txt"] {
        world.write(&format!("home/{name}"), "mine");
    }
    open_to_all(&world, "home");
    let run = world.run_on_list(&step(2, 1)).args("--build true");
    run.json().blames(&["v1"]);
    for shelf in ["home/builds", "home/runs", "home/logs/builds"] {
        let entries = fs::read_dir(world.path(shelf)).unwrap();
        let mut made: Vec<_> = entries.map(Result::unwrap).collect();
        made.retain(|entry| entry.file_name() != "mine.txt");
        assert!(!made.is_empty());
        for entry in made {
            let mode = entry.metadata().unwrap().permissions().mode();
            assert_eq!(mode & 0o077, 0, "{entry:?}");
        }
    }
}

#[test]
fn a_build_goes_if_either_its_lock_file_or_its_record_is_left() {
    for loss in ["rm home/builds/*.json", "rm -r home/locks"] {
        let world = World::new();
        let run = world.run_on_list(&step(2, 1)).args("--build true");
        run.json().blames(&["v1"]);
        let mut shell = std::process::Command::new("sh");
        let lost = shell.args(["-c", loss]).current_dir(world.path(""));
        assert!(lost.status().unwrap().success());
        world.perfbisect("clean --all").text().exits(0);
        assert_eq!(fs::read_dir(world.path("home/builds")).unwrap().count(), 0);
    }
}

#[test]
fn an_empty_id_names_no_run() {
    let world = World::new();
    world.run_on_list(&step(2, 1)).json().blames(&["v1"]);
    for id in ["", " "] {
        let clean = world.perfbisect("clean").flag("--run", id);
        clean.json().fails(2, "usage", &["empty"], &["status"]);
    }
    world.perfbisect("report").json().blames(&["v1"]);
}

#[test]
fn a_file_is_not_replaced_in_silence() {
    let world = World::new();
    let save = world.perfbisect("baseline save main a --versions a");
    save.flag("--bench", "echo tpot=10").text().exits(0);
    let export = || {
        world
            .perfbisect("baseline export main main.json")
            .text()
            .exits(0)
            .stderr
    };
    assert_eq!([export(), export()], ["", "Replacing main.json.\n"]);
}
