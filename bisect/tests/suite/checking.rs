//! A candidate against stored trials.

use bisect::{
    Comparison, Judgement, KnownNoise, PairedTrial, Purpose, Repeats, Series, Settings, Side,
    compare_repeats, compare_so_far, compare_with_stored,
};
use metrics::{Direction, median};

use crate::world::{Check, Noise, Sides};

const STEADY: [f64; 8] = [100.0, 100.4, 99.7, 100.1, 99.5, 100.3, 99.9, 100.2];

fn failures(seeds: u64, gate: impl Fn(u64) -> Comparison) -> usize {
    let fails = |&seed: &u64| gate(seed).verdict == Judgement::Regressed;
    (0..seeds).filter(fails).count()
}

fn files(good: &[f64], bad: &[f64]) -> Judgement {
    let (good, bad) = (good.to_vec(), bad.to_vec());
    let series = [Series::new(Direction::Lower)];
    compare_repeats(&Settings::default(), &series, &[Repeats { good, bad }]).verdict
}

/// Measures `factor` times the steady values on one side, and counts the trials.
fn against(series: Series, stored: &[f64], measured: Side, factor: f64) -> (Judgement, usize) {
    let mut values = Vec::new();
    loop {
        let (good, bad) = match measured {
            Side::Good => (values.clone(), stored.to_vec()),
            Side::Bad => (stored.to_vec(), values.clone()),
        };
        let repeats = [Repeats { good, bad }];
        let step = compare_with_stored(&Settings::default(), &[series], &repeats, measured);
        if step.done {
            return (step.comparison.verdict, values.len());
        }
        values.push(factor * STEADY[values.len() % STEADY.len()]);
        assert!(values.len() <= 12);
    }
}

#[test]
fn known_noise_ignores_outliers_and_needs_some_scatter() {
    let clean = KnownNoise::of(&STEADY);
    assert!(clean.is_some());
    assert_eq!(KnownNoise::of(&[&STEADY[..], &[f64::NAN]].concat()), clean);
    for outlier in [140.0, 60.0] {
        assert_eq!(KnownNoise::of(&[5.0, 5.0, 5.0, 5.0, outlier / 20.0]), None);
    }
    for values in [&[][..], &[3.0], &[0.1; 8], &[0.0; 8]] {
        assert_eq!(KnownNoise::of(values), None);
    }
}

#[test]
fn a_shift_of_the_machine_neither_fails_a_check_nor_hides_a_regression() {
    let slower = Check {
        shift: 0.05,
        ..Check::new(1)
    };
    assert!(failures(30, |seed| slower.interleaved(seed).0) <= 1);
    let faster = Check {
        shift: -0.05,
        changed: (1, 0.05),
        ..Check::new(1)
    };
    assert_eq!(failures(30, |seed| faster.interleaved(seed).0), 30);
}

#[test]
fn a_gain_does_not_pass_a_loss_in_a_noisy_secondary_series() {
    let check = Check::with_a_gain_and_a_noisy_loss();
    assert!(failures(50, |seed| check.interleaved(seed).0) >= 49);
}

#[test]
fn a_noisy_secondary_series_is_held_to_about_twice_its_noise() {
    let check = Check::with_a_noisy_ttft();
    let mut bounds = Vec::new();
    for seed in 0..40 {
        let (comparison, _) = check.interleaved(seed);
        if comparison.verdict == Judgement::Unchanged {
            let rows = comparison.rows;
            assert!(rows.iter().all(|row| row.verdict == Judgement::Unchanged));
            assert_eq!(rows[0].wider_bound, None);
            bounds.extend(rows[2].wider_bound);
        }
    }
    assert!(bounds.len() >= 38, "{bounds:?}");
    assert!((0.17..0.27).contains(&median(&bounds).unwrap()));
}

#[test]
fn an_erratic_candidate_does_not_widen_its_own_bound() {
    let series = [Series {
        secondary: true,
        ..Series::new(Direction::Lower)
    }];
    let good: Vec<f64> = STEADY.into_iter().cycle().take(24).collect();
    let bad: Vec<f64> = [70.0, 100.0, 170.0].into_iter().cycle().take(24).collect();
    let pairs = (0..)
        .zip(good.iter().zip(&bad))
        .flat_map(|(pair, (good, bad))| {
            [(Side::Good, *good), (Side::Bad, *bad)].map(|(side, value)| {
                PairedTrial::new(side, vec![Some(value)], Purpose::Reproduce { pair })
            })
        });
    let (settings, trials) = (Settings::default(), pairs.collect::<Vec<_>>());
    let paired = compare_so_far(&settings, &series, &trials);
    let stored = compare_repeats(&settings, &series, &[Repeats { good, bad }]);
    assert_eq!(
        [paired.verdict, stored.verdict],
        [Judgement::Inconclusive; 2]
    );
}

#[test]
fn known_noise_saves_trials() {
    let trials = |stored: usize| {
        let check = Check {
            stored,
            changed: (1, 0.1),
            ..Check::new(1)
        };
        (0..40).map(|seed| check.interleaved(seed).1).sum::<usize>()
    };
    assert!(trials(8) < trials(0), "{} and {}", trials(8), trials(0));
}

#[test]
fn a_machine_that_has_grown_noisier_raises_few_alarms() {
    let check = Check {
        shared: Noise::normal(0.08),
        noisier: 6.0,
        ..Check::new(1)
    };
    assert!(failures(200, |seed| check.interleaved(seed).0) <= 5);
    assert!(failures(200, |seed| check.stored_only(seed).0) <= 5);
}

#[test]
fn shared_noise_speeds_up_one_regression_among_many() {
    let trials = |shared: f64, own: f64| {
        let (shared, own) = (Noise::normal(shared), Noise::normal(own));
        let check = Check {
            changed: (1, 0.05),
            shared,
            own,
            ..Check::new(12)
        };
        let trials: Vec<f64> = (0..15).map(|s| check.interleaved(s).1 as f64).collect();
        median(&trials)
    };
    assert!(trials(0.0145, 0.004) < trials(0.0, 0.015));
}

#[test]
fn a_series_is_not_regressed_because_the_others_improved() {
    let check = Check {
        changed: (4, 0.0),
        rest: -0.1,
        ..Check::new(12)
    };
    assert_eq!(failures(10, |seed| check.interleaved(seed).0), 0);
}

#[test]
fn outliers_are_no_reason_to_give_up() {
    let outliers = Noise {
        outliers: 0.12,
        ..Noise::default()
    };
    let passes = |&seed: &u64| {
        let mut sides = Sides::new(outliers, &[(0.0, Noise::normal(0.012))], seed);
        let comparison = sides.compare(&Settings::default(), &[Series::new(Direction::Lower)]);
        comparison.verdict == Judgement::Unchanged
    };
    let passed = (0..60).filter(passes).count();
    assert!(passed >= 57, "{passed}");
}

#[test]
fn a_measured_side_is_judged_against_a_stored_one() {
    let series = Series::new(Direction::Lower);
    let with_outlier = [&STEADY[..7], &[135.0]].concat();
    for stored in [&STEADY[..], &with_outlier] {
        let verdict = |series, side, factor| against(series, stored, side, factor).0;
        assert_eq!(verdict(series, Side::Bad, 1.1), Judgement::Regressed);
        assert_eq!(verdict(series, Side::Good, 1.1), Judgement::Improved);
        assert_eq!(verdict(series, Side::Bad, 1.0), Judgement::Unchanged);
        let lenient = Series {
            min_effect: Some(0.2),
            ..series
        };
        assert_eq!(verdict(lenient, Side::Bad, 1.1), Judgement::Unchanged);
    }
}

#[test]
fn measuring_stops_where_the_stored_side_cannot_carry_a_verdict() {
    let series = Series::new(Direction::Lower);
    for (stored, factor) in [(&[100.0][..], 1.5), (&[100.0], 1.0), (&[85.0, 118.0], 1.0)] {
        let outcome = against(series, stored, Side::Bad, factor);
        assert_eq!(outcome, (Judgement::Inconclusive, 3));
    }
}

#[test]
fn result_files_survive_an_outlier_and_trust_no_lone_value() {
    let slower = STEADY.map(|value| 1.05 * value);
    let with_outlier = [&STEADY[..4], &[135.0]].concat();
    assert_eq!(files(&with_outlier, &slower), Judgement::Regressed);
    assert_eq!(files(&STEADY, &with_outlier), Judgement::Unchanged);
    assert_eq!(files(&STEADY, &[135.0]), Judgement::Inconclusive);
}

#[test]
fn two_files_that_agree_by_chance_prove_nothing() {
    let noisy: Vec<f64> = (0..30)
        .map(|i| 100.0 + 12.0 * (STEADY[i % 8] - 100.0))
        .collect();
    assert_eq!(files(&noisy, &[104.0, 104.01]), Judgement::Inconclusive);
}

#[test]
fn many_unchanged_series_of_files_raise_few_alarms() {
    let series = [Series::new(Direction::Lower); 20];
    let (shared, own) = (Noise::default(), Noise::normal(0.05));
    for (stored, trials) in [(2, 2), (3, 3), (30, 2), (6, 6), (30, 30)] {
        let check = Check {
            shared,
            own,
            stored,
            ..Check::new(20)
        };
        let gate =
            |seed| compare_repeats(&Settings::default(), &series, &check.repeats(trials, seed));
        let failed = failures(200, gate);
        assert!(failed <= 6, "{failed} with {stored} and {trials}");
    }
}
