//! Real `llama-server` and a real model. Run `scripts/real/setup.sh`, then
//! `cargo test --test end_to_end -- --ignored --test-threads 1`.

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::world::World;

fn releases_history() -> String {
    let script = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/scripts/real/releases-history.sh"
    );
    let output = Command::new(script)
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success(), "run scripts/real/setup.sh first");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
#[ignore = "needs llama.cpp and a model from scripts/real/setup.sh"]
fn the_planted_slowdown_of_llama_server_is_found() {
    let (world, repository) = (World::new(), releases_history());
    let hash = |tag: &str| {
        world.git(&format!(
            "-C {} rev-parse {tag}^{{commit}}",
            shlex::try_quote(&repository).unwrap()
        ))
    };
    let mut run = world
        .perfbisect("run --good good --bad bad --build ./build.sh --serve ./serve.sh")
        .args("--concurrency 1 --input-len 8 --output-len 16 --requests 1 --min-effect 50%")
        .flag("--repo", &repository)
        .allow(Duration::from_secs(20 * 60));
    if let Ok(folder) = std::env::var("PERFBISECT_REAL_DIR") {
        run = run.env("PERFBISECT_REAL_DIR", &folder);
    }
    let outcome = run.json();
    println!(
        "{}{}",
        outcome.stderr,
        world.perfbisect("report").text().stdout
    );

    let report = outcome.blames(&[hash("planted")]);
    let untestable = report["untestable"].as_array().unwrap();
    assert!(
        untestable
            .iter()
            .all(|entry| entry["version"] == hash("missing-release")),
        "{report:#}"
    );
}

#[test]
#[ignore = "needs micromamba, and a model from scripts/real/setup.sh"]
fn the_llama_cpp_preset_runs_over_releases_from_conda_forge() {
    let folder = std::env::var("PERFBISECT_REAL_DIR")
        .unwrap_or_else(|_| format!("{}/.cache/perfbisect-real", std::env::var("HOME").unwrap()));
    let world = World::new();
    let run = world.perfbisect("run --engine llama.cpp --from release --good b8646 --bad 9222 --variant cpu --server-args '-t 1'");
    let run = run
        .args(crate::world::SMALL_LOAD)
        .args("--min-effect 90%")
        .flag("--model", &format!("{folder}/models/smollm2-q8_0.gguf"));
    let report = run
        .allow(Duration::from_secs(600))
        .json()
        .concludes("no_regression");
    assert!(
        report["good"]["version"] == "8646" && report["versions"][1]["how"] == "release",
        "{report:#}"
    );
}
