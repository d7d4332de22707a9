//! The example gate's own commands, on the merge that GitHub would check out.

use rustix::process::Signal;

use crate::world::{Call, SUMMING_BENCH, World, assert_mentions};

const GATE: &str = include_str!("../../examples/gate.yml");

/// Main has become 20% faster since the pull request left it, and the pull request adds `cost`.
fn merged<'w>(world: &'w World, cost: &str, config: &str) -> Call<'w> {
    let repo = world.repo();
    repo.commit("Start", &[("perfbisect.toml", config)]);
    repo.git("checkout --quiet -b proposed");
    repo.commit("Propose", &[("cost-proposed", cost)]);
    repo.git("checkout --quiet main");
    repo.commit("Speed up", &[("cost-main", "-20 ")]);
    repo.git("checkout --quiet --detach");
    repo.git("merge --quiet --no-ff --no-edit proposed");
    let mut commands = GATE
        .lines()
        .filter_map(|line| line.trim().strip_prefix("run: "));
    let command = commands.next_back().unwrap();
    let summary = world.path("summary.md");
    (world.shell(&format!("cd engine\n{command}\n:")))
        .env("GITHUB_STEP_SUMMARY", summary.to_str().unwrap())
}

#[test]
fn the_gate_judges_a_pull_request_by_its_own_change() {
    for (cost, exit, verdict) in [("+12 ", 1, "regressed"), ("+0 ", 0, "Unchanged")] {
        let world = World::new();
        let step = merged(&world, cost, &format!("bench = '''{SUMMING_BENCH}'''"));
        step.text().exits(exit);
        assert_mentions(world.lines("summary.md").join("\n"), &[verdict]);
    }
}

#[test]
fn a_cancelled_gate_runs_its_teardown() {
    let world = World::new();
    let config = r#"bench = 'touch "$WORLD/began"; sleep 100'
teardown = 'touch "$WORLD/torn-down"'"#;
    let mut step = merged(&world, "+0 ", config).start();
    step.wait_until(|| world.path("began").exists());
    step.stop_with(Signal::INT).exits(130);
    assert!(world.path("torn-down").exists());
}

#[test]
fn the_gate_fails_a_fork_before_its_checkout_and_is_never_skipped() {
    let (job, steps) = GATE.split_once("steps:").unwrap();
    assert!(!job.contains(" if:"));
    let (first, _) = steps.split_once("actions/checkout").unwrap();
    assert!(first.contains("head.repo.full_name != github.repository"));
    let (_, script) = first.split_once("run: |").unwrap();
    let script = script.split("      #").next().unwrap();
    World::new().shell(script).text().exits(1);
}
