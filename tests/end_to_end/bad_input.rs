//! Mistakes in the question: each names its cause and the next step.

use crate::world::{BENCH, World, step};

#[test]
fn an_unknown_ref_gets_suggestions() {
    let world = World::new();
    world.repository(&step(4, 2), &[]);
    let run = world.run_on_repository().flag("--bad", "v2.O");
    run.json().fails(
        2,
        "usage",
        &["unknown version", "v2.O"],
        &["did you mean `v2.0`"],
    );
    assert!(world.lines("built").is_empty());

    let as_text = run.text().exits(2);
    assert!(
        as_text.stdout.is_empty() && as_text.stderr.contains("hint:"),
        "{as_text}"
    );
}

#[test]
fn an_unknown_item_of_a_list_gets_suggestions() {
    let world = World::new();
    let run = world
        .perfbisect("run --versions 0.19.0,0.19.1,1.0 --good 0.19.O")
        .flag("--bench", BENCH);
    run.json().fails(
        2,
        "usage",
        &["unknown version", "0.19.O"],
        &["did you mean `0.19.0`"],
    );
}

#[test]
fn swapped_ends_are_refused() {
    let world = World::new();
    world.repository(&step(4, 2), &[]);
    let in_git = world.run_on_repository().args("--good v2.0 --bad v1.0");
    let in_a_list = world.run_on_list(&step(4, 2)).args("--good v3 --bad v1");
    for run in [in_git, in_a_list] {
        run.json()
            .fails(2, "usage", &["swapped"], &["--good is the older"]);
    }
    assert!(world.lines("built").is_empty() && world.lines("benched").is_empty());
}

#[test]
fn equal_ends_are_refused_however_they_are_spelt() {
    let world = World::new();
    let hashes = world.repository(&step(4, 2), &[]);
    for good in ["v2.0", "main", &hashes[3][..10]] {
        let run = world.run_on_repository().flag("--good", good);
        run.json()
            .fails(2, "usage", &["same version"], &["before the slowdown"]);
    }
}

#[test]
fn a_missing_end_is_asked_for() {
    let world = World::new();
    world.repository(&step(4, 2), &[]);
    let run = world
        .perfbisect("run --repo engine --good v1.0")
        .flag("--bench", BENCH);
    run.json()
        .fails(2, "usage", &["--bad is missing"], &["both ends"]);
}

#[test]
fn a_shallow_clone_says_how_to_deepen_it_and_then_works() {
    let world = World::new();
    let hashes = world.repository(&step(8, 3), &[]);
    world.git("clone --quiet --no-local --depth 2 engine shallow");
    let run = world.run_on_repository().flag("--repo", "shallow");
    run.json().fails(
        2,
        "usage",
        &["v1.0"],
        &["shallow clone", "git fetch --unshallow"],
    );

    // Both ends are there now, and the commits between them are not.
    world.git("-C shallow fetch --quiet --depth 1 origin tag v1.0");
    run.json()
        .fails(2, "usage", &["shallow clone"], &["git fetch --unshallow"]);

    world.git("-C shallow fetch --quiet --unshallow");
    run.json().blames(&[&hashes[3]]);
}

#[test]
fn a_bench_that_prints_no_number_blames_no_version() {
    let world = World::new();
    let run = world.run_on_list(&step(4, 2));
    for version in ["v0", "v3"] {
        world.script(version, "echo all done");
    }
    run.json().fails(
        2,
        "usage",
        &["printed no number", "all done"],
        &["tpot=12.5"],
    );
    assert_eq!(world.lines("benched").len(), 1);

    world.run_on_list(&step(4, 2)).json().blames(&["v2"]);
}

#[test]
fn a_metric_of_ones_own_needs_a_direction() {
    let world = World::new();
    let run = world.run_on_list(&step(4, 2));
    for (version, size) in [("v0", 70), ("v1", 90), ("v2", 90), ("v3", 90)] {
        world.script(version, &format!("echo build_size={size}"));
    }
    run.json()
        .fails(2, "usage", &["build_size"], &["--metric build_size:lower"]);
    run.args("--metric ttft")
        .json()
        .fails(2, "usage", &["no number", "ttft"], &["build_size"]);
    run.args("--metric build_size:lower").json().blames(&["v1"]);
}

#[test]
fn a_bad_command_line_is_a_json_error_too() {
    let world = World::new();
    world
        .perfbisect("run --godo v1")
        .json()
        .fails(2, "usage", &["--godo"], &["--good"]);
    world.perfbisect("run --versions a,b").json().fails(
        2,
        "usage",
        &["nothing to measure"],
        &["--serve", "--bench"],
    );
}

#[test]
fn a_missing_program_is_the_machines_trouble() {
    let world = World::new();
    let run = world
        .run_on_list(&step(4, 2))
        .flag("--build", "no-such-compiler --fast");
    run.json()
        .fails(4, "machine", &["no-such-compiler"], &["install"]);
}

#[test]
fn the_same_run_is_refused_twice_while_another_proceeds() {
    let world = World::new();
    let run = world.run_on_list(&step(8, 5));
    let first = world.hold_trial(3, &run.as_json());

    run.json().fails(
        4,
        "in_progress",
        &["already in progress"],
        &["perfbisect status"],
    );
    run.args("--fresh").json().fails(
        4,
        "in_progress",
        &["already in progress"],
        &["perfbisect status"],
    );
    assert_eq!(world.lines("benched").len(), 3);
    let status = world.perfbisect("status").json().document();
    assert!(
        status["state"] == "running" && status["cost"]["trials"] == 2,
        "{status:#}"
    );

    run.args("--good v2").json().blames(&["v5"]);
    assert_eq!(
        world.living("held").len(),
        1,
        "the other run ended this one's trial"
    );

    world.release_trial(3);
    first.finish().blames(&["v5"]);
}
