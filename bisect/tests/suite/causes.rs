//! The search for causes among the items that differ between two ends.

use bisect::{
    CauseStep, Explained, Explanation, MixTrial, Purpose, Puzzle, Settings, Setup, causes_so_far,
    find_causes,
};
use metrics::Direction;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use proptest::{collection, option, sample};

use crate::world::Noise;
use crate::world::mixes::{Mixes, Plot};

fn plot<'a>(effects: &'a [(&'a [usize], f64)]) -> Plot<'a> {
    Plot {
        items: 12,
        effects,
        ..Plot::default()
    }
}

/// Asserts the right answer for several placings of the causes, and returns the last.
fn solve(plot: Plot) -> Explanation {
    let solve = |seed| {
        let mut mixes = Mixes::new(plot, seed);
        let explanation = mixes.explain(&Settings::default());
        assert!(
            mixes.is_right(&explanation),
            "seed {seed}, cast {:?}: {explanation:?}",
            mixes.cast
        );
        explanation
    };
    (0..8).map(solve).collect::<Vec<_>>().remove(7)
}

/// Runs to the end. A value of `None` is a crash.
fn script(
    settings: &Settings,
    puzzle: Puzzle,
    value: impl Fn(&Setup) -> Option<f64>,
) -> (Explanation, Vec<MixTrial>) {
    let mut trials = Vec::new();
    loop {
        assert!(trials.len() <= 1000);
        match find_causes(settings, puzzle, &trials) {
            CauseStep::Done(explanation) => return (explanation, trials),
            CauseStep::Measure { setup, purpose } => trials.push(MixTrial {
                value: value(&setup),
                setup,
                untestable: false,
                purpose,
                machine: 0,
                sitting: 0,
            }),
        }
    }
}

fn has(setup: &Setup, item: usize) -> bool {
    matches!(setup, Setup::Mix(items) if items.contains(&item))
}

fn named(explanation: &Explanation) -> Vec<&[usize]> {
    explanation
        .causes
        .iter()
        .map(|cause| &cause.items[..])
        .collect()
}

fn puzzle(items: usize, good_differs: bool) -> Puzzle {
    Puzzle {
        items,
        good_differs,
    }
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!((value - expected).abs() < 0.01, "{value}, not {expected}");
}

#[test]
fn shares_are_logarithmic_and_a_help_is_negative() {
    let explanation = solve(plot(&[(&[0], 0.44), (&[1], 1.0 / 1.2 - 1.0)]));
    assert_near(explanation.causes[0].change.estimate, 0.44);
    assert_near(explanation.causes[0].share, 2.0);
    assert_near(explanation.causes[1].share, -1.0);
    assert_near(explanation.unexplained.unwrap(), 0.0);
}

#[test]
fn items_that_matter_only_together_are_one_cause() {
    solve(plot(&[(&[0, 1], 0.1), (&[2], 0.1)]));
    solve(plot(&[(&[0, 1, 2], 0.1)]));
}

#[test]
fn the_codes_part_stays_unexplained() {
    let code = Some(0.1);
    let explanation = solve(Plot {
        code,
        ..plot(&[(&[0], 0.1)])
    });
    assert_near(explanation.unexplained.unwrap(), 0.5);
    for items in [0, 1, 12] {
        assert_eq!(
            solve(Plot {
                code,
                items,
                ..plot(&[])
            })
            .unexplained,
            Some(1.0)
        );
    }
}

#[test]
fn equal_ends_have_no_gap() {
    assert!(solve(plot(&[])).ruled_out.is_some());
    solve(Plot {
        items: 0,
        ..plot(&[])
    });
}

#[test]
fn items_that_do_not_run_apart_are_one_cause_or_gone_round() {
    for needs in [&[(0, 1)][..], &[(0, 1), (1, 0)], &[(1, 2), (2, 1)]] {
        solve(Plot {
            needs,
            ..plot(&[(&[0], 0.1)])
        });
    }
}

#[test]
fn a_large_gap_is_explained_under_loud_noise() {
    let noise = Noise {
        outliers: 0.08,
        drift: 0.04,
        ..Noise::normal(0.1)
    };
    solve(Plot {
        noise,
        ..plot(&[(&[0, 1], 2.0)])
    });
}

#[test]
fn an_item_that_every_mix_needs_is_not_blamed() {
    for (needed, slow) in [(1, 4), (4, 1)] {
        let (explanation, trials) = script(&Settings::default(), puzzle(6, true), |setup| {
            let runs = *setup == Setup::Good || has(setup, needed);
            runs.then_some(if has(setup, slow) { 12.0 } else { 10.0 })
        });
        assert_eq!(named(&explanation), [[slow]]);
        assert!(!explanation.untestable.is_empty());
        for setup in &explanation.untestable {
            assert_eq!(trials.iter().filter(|t| t.setup == *setup).count(), 2);
        }
    }
}

#[test]
fn one_crashing_mix_does_not_make_a_partner() {
    let (explanation, _) = script(&Settings::default(), puzzle(6, false), |setup| {
        (*setup != Setup::Mix(vec![4])).then_some(if has(setup, 4) { 12.0 } else { 10.0 })
    });
    assert_eq!(named(&explanation), [[4]]);
}

#[test]
fn two_items_are_crossed_and_either_may_suffice() {
    let settings = Settings {
        better: Direction::Higher,
        ..Settings::default()
    };
    for slow in [&[0][..], &[1], &[0, 1]] {
        let (explanation, trials) = script(&settings, puzzle(2, false), |setup| {
            let slowed = slow.iter().any(|&item| has(setup, item));
            Some(if slowed { 80.0 } else { 100.0 })
        });
        assert_eq!(explanation.causes.len(), slow.len());
        for item in slow {
            let cause = explanation.causes.iter().find(|c| c.items == [*item]);
            assert_near(cause.unwrap().change.estimate, -0.2);
        }
        for item in [0, 1] {
            assert!(trials.iter().any(|t| t.setup == Setup::Mix(vec![item])));
        }
    }
}

#[test]
fn scouted_pairs_count_and_nothing_is_named_before_fresh_ones() {
    let settings = Settings::default();
    let mut mixes = Mixes::new(plot(&[(&[0], 0.1)]), 0);
    for pair in 0..3 {
        mixes.measure(Setup::Good, Purpose::Reproduce { pair });
        mixes.measure(Setup::Mix((0..12).collect()), Purpose::Reproduce { pair });
    }
    let explanation = mixes.explain(&settings);
    assert!(mixes.is_right(&explanation));
    assert_eq!(mixes.trials[6].purpose, Purpose::Search);
    let confirms = |trial: &MixTrial| matches!(trial.purpose, Purpose::Confirm { .. });
    for count in 0..mixes.trials.iter().position(confirms).unwrap() + 3 {
        let early = causes_so_far(&settings, mixes.puzzle(), &mixes.trials[..count]);
        assert_eq!(
            (early.outcome, early.causes),
            (Explained::Inconclusive, Vec::new())
        );
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 32,
        max_shrink_iters: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn no_innocent_is_blamed(
        items in 6..40_usize,
        effects in collection::vec((collection::vec(0..6_usize, 1..3), 0.08..0.5), 0..3),
        need in option::of((0..6_usize, 0..6_usize)),
        code in option::of(0.05..0.2),
        deviation in sample::select(&[0.0, 0.01][..]),
        seed: u64,
    ) {
        let effects: Vec<_> = effects.iter().map(|(roles, by)| (&roles[..], *by)).collect();
        let (needs, noise) = (need.as_slice(), Noise::normal(deviation));
        let mut mixes = Mixes::new(Plot { items, needs, code, noise, ..plot(&effects) }, seed);
        let explanation = mixes.explain(&Settings::default());
        prop_assert!(!mixes.is_wrong(&explanation), "{:?}: {explanation:?}", mixes.cast);
        prop_assert_ne!(explanation.outcome, Explained::Inconclusive);
        for trial in &mixes.trials {
            let spelled_twice = code.is_none() && trial.setup == Setup::Mix(Vec::new());
            prop_assert!(!spelled_twice);
        }
    }

    #[test]
    fn it_ends_whatever_each_mix_measures(
        items in 0..7_usize,
        good_differs: bool,
        values in collection::vec(
            sample::select(&[None, Some(f64::NAN), Some(0.0), Some(-3.0), Some(1.0), Some(2.0), Some(1e300)][..]),
            64,
        ),
    ) {
        let puzzle = puzzle(items, good_differs);
        let (explanation, trials) = script(&Settings::default(), puzzle, |setup| match setup {
            Setup::Good => Some(1.0),
            Setup::Mix(on) if on.len() == items => Some(2.0),
            Setup::Mix(on) => values[on.iter().map(|item| 1 << item).sum::<usize>()],
        });
        prop_assert!(explanation.causes.iter().all(|cause| cause.share.is_finite()));
        prop_assert_eq!(causes_so_far(&Settings::default(), puzzle, &trials), explanation);
    }
}
