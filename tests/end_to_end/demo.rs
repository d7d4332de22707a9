//! `demo`: the whole job, with nothing set up.

use crate::world::{SMALL_LOAD, World};

#[test]
fn the_demo_finds_its_planted_commit_and_says_that_it_is_simulated() {
    let world = World::new();
    let known = sim::write_demo_history(&world.path("same history")).unwrap();
    world.write("perfbisect.toml", "another project's file");
    let report = world.perfbisect("demo").json().blames(&[&known.planted]);
    assert_eq!(report["simulated"], true);
    let untestable = report["untestable"].as_array().unwrap();
    assert!(
        !untestable.is_empty(),
        "the search never met the broken stretch"
    );
    assert!(untestable.iter().all(|entry| {
        known
            .broken
            .iter()
            .any(|broken| entry["version"] == *broken)
    }));

    world.remove("perfbisect.toml");
    let page = world.perfbisect("report").text().exits(0);
    assert!(
        page.stdout.trim_start().starts_with("[simulated] Found"),
        "{page}"
    );
    let html = world.perfbisect("report --format html").text().exits(0);
    html.prints(&["Simulated: these timings", "Latency distributions"]);
}

#[test]
fn every_report_on_the_simulated_engine_says_so_and_no_other_does() {
    let world = World::new();
    let calls = [
        "bench 4",
        "run --max-trials 2",
        "compare 4 6 --max-trials 2",
        "explain 4 6 --max-trials 2",
        "verify --good 4 --bad 6 --fix 5 --max-trials 3",
    ];
    for line in calls {
        let call = |flag: &str, command: &str| {
            (world.perfbisect(line))
                .args("--versions 4,5,6")
                .flag(flag, command)
        };
        let served =
            || call("--serve", "perfbisect sim serve --set tpot_ms=$PB_VERSION").args(SMALL_LOAD);
        assert_eq!(served().json().document()["simulated"], true, "{line}");
        let page = served().text();
        assert!(
            page.stdout.trim_start().starts_with("[simulated]"),
            "{page}"
        );
        let scripted = call("--bench", "echo tpot=$PB_VERSION").json();
        assert_eq!(scripted.document()["simulated"], false, "{line}");
    }
}
