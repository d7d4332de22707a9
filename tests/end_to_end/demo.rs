//! `demo`: the whole job, with nothing set up.

use crate::world::World;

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
