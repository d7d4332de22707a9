//! The seeded kills, in full.

use crate::faults::kills::survive_all;

/// `KILL_SEEDS=17..18` picks others. `--nocapture` shows where the kills landed.
#[test]
#[ignore = "takes minutes"]
fn two_hundred_killed_runs_resume_to_the_right_answer() {
    let seeds = std::env::var("KILL_SEEDS").unwrap_or("0..236".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    survive_all(first.parse().unwrap()..end.parse().unwrap());
}
