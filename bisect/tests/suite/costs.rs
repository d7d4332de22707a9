//! The search spends seconds, not only trials.

use bisect::{Phase, Settings, Trial};

use crate::world::{MAX_TRIALS, Noise, World};

fn history(seed: u64) -> World {
    let mut world = World::new(129, Noise::normal(0.015), seed);
    world.plant(77..=77, 0.08);
    world
}

fn culprit(world: &mut World) -> usize {
    let verdict = world.search(&Settings::default(), MAX_TRIALS);
    *verdict.culprits[0].suspects.end()
}

#[test]
fn a_built_version_is_preferred_only_when_builds_are_dear() {
    let first_probe = |build_cost: f64| {
        let mut world = history(0);
        world.build_cost = build_cost;
        world.build(40);
        world.search(&Settings::default(), 12);
        let mut versions = world.trials.iter().map(|trial| trial.version);
        versions.find(|version| (1..128).contains(version)).unwrap()
    };
    assert_eq!(first_probe(20.0), 40);
    assert!((56..=72).contains(&first_probe(0.0)));
}

#[test]
fn stored_trials_shorten_the_search_but_confirm_nothing() {
    let (mut alone, mut helped) = (0, 0);
    for seed in 0..8 {
        let mut earlier = history(seed);
        assert_eq!(culprit(&mut earlier), 77);
        let mut world = history(seed + 100);
        world
            .trials
            .extend(earlier.trials.iter().map(|trial| Trial {
                reused: true,
                sitting: 1,
                ..*trial
            }));
        assert_eq!(culprit(&mut world), 77);
        let fresh = &world.trials[earlier.trials.len()..];
        let confirming = fresh.iter().filter(|t| t.purpose.phase() == Phase::Confirm);
        assert!(confirming.count() >= 4);
        alone += earlier.trials.len();
        helped += fresh.len();
    }
    assert!(3 * helped < 2 * alone, "{helped} against {alone}");
}

#[test]
fn stored_trials_that_mislead_blame_no_innocent() {
    for seed in 0..4 {
        let mut earlier = World::new(129, Noise::normal(0.015), seed);
        earlier.plant(30..=30, 0.08);
        culprit(&mut earlier);
        let mut world = history(seed + 100);
        world
            .trials
            .extend(earlier.trials.iter().map(|trial| Trial {
                reused: true,
                sitting: 1,
                ..*trial
            }));
        let verdict = world.search(&Settings::default(), MAX_TRIALS);
        let mut findings = verdict.culprits.iter().chain(&verdict.recoveries);
        assert!(findings.all(|f| f.suspects.contains(&77)), "{verdict:?}");
    }
}
