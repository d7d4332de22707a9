//! `verify` and `explain` on real `llama-server`.

use crate::real::{SERVED, on_the_history};
use crate::world::World;

#[test]
#[ignore = "needs llama.cpp and a model from scripts/real/setup.sh"]
fn a_cheaper_draft_model_is_measured_as_a_partial_fix() {
    let world = World::new();
    let verify = on_the_history(
        &world,
        "verify --good spec-good --bad spec-bad --spec=--speculate --spec-only",
    );
    let verify = verify
        .args(SERVED)
        .args("--metric tpot --confidence 0.9 --max-trials 24");
    let outcome = verify
        .flag("--fix", "--model-draft smollm2-q8_0.gguf")
        .json();
    println!(
        "{}{}",
        outcome.stderr,
        world.perfbisect("report").text().stdout
    );
    let report = outcome.exits(0).document();
    let share = report["recovered"]["estimate"].as_f64().unwrap();
    assert!(
        report["verdict"] == "partial" && (0.1..0.9).contains(&share),
        "{report:#}"
    );
}

#[test]
#[ignore = "needs llama.cpp and a model from scripts/real/setup.sh"]
fn the_one_slow_flag_of_ten_is_picked_out() {
    let world = World::new();
    let good = "--timeout 600 --threads-http 2 --cache-ram 0 --seed 1 --keep 0 --slot-prompt-similarity 0.1 --webui --poll 50 --ubatch-size 512";
    let bad = "--timeout 300 --threads-http 3 --cache-ram 64 --seed 2 --keep 1 --slot-prompt-similarity 0.2 --no-webui --poll 40 --ubatch-size 256 --model smollm2-q4_0.gguf";
    let explain =
        on_the_history(&world, "explain spec-good --min-effect 50% --metric tpot").args(SERVED);
    let report = explain
        .flag("--good-args", good)
        .flag("--bad-args", bad)
        .json()
        .concludes("found");
    let causes = report["causes"].as_array().unwrap();
    assert!(
        causes.len() == 1 && causes[0]["items"] == serde_json::json!(["--model smollm2-q4_0.gguf"]),
        "{report:#}"
    );
}
