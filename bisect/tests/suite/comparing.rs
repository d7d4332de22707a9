//! Two sides in many series.

use bisect::{
    Comparison, Doubt, Judgement, PairedTrial, Repeats, Series, Settings, compare_repeats,
    compare_so_far,
};
use metrics::Direction;

use crate::world::{Noise, Sides};

fn compare(truth: &[(f64, f64)], seed: u64) -> Comparison {
    let series = vec![Series::new(Direction::Lower); truth.len()];
    Sides::independent(truth, seed).compare(&Settings::default(), &series)
}

#[test]
fn each_verdict_follows_the_truth() {
    for seed in 0..10 {
        for (change, verdict) in [
            (0.1, Judgement::Regressed),
            (0.0, Judgement::Unchanged),
            (-0.1, Judgement::Improved),
        ] {
            let comparison = compare(&[(change, 0.005)], seed);
            assert_eq!(comparison.verdict, verdict);
            assert!((comparison.rows[0].change.unwrap().estimate - change).abs() < 0.02);
        }
    }
}

#[test]
fn one_regression_among_many_series_is_singled_out() {
    let mut truth = [(0.0, 0.01); 20];
    truth[13].0 = 0.1;
    for seed in 0..5 {
        let rows = compare(&truth, seed).rows;
        let regressed = (0..20).filter(|&i| rows[i].verdict == Judgement::Regressed);
        assert_eq!(regressed.collect::<Vec<_>>(), [13]);
    }
}

#[test]
fn many_unchanged_series_rarely_raise_an_alarm() {
    let settings = Settings {
        confidence: 0.8,
        ..Settings::default()
    };
    let series = [Series::new(Direction::Lower); 40];
    let (mut together, mut one_by_one) = (0, 0);
    for seed in 0..20 {
        let mut sides = Sides::independent(&[(0.0, 0.03); 40], seed);
        sides.measure_pairs(6);
        let alarm = |series: &[Series], trials: &[PairedTrial]| {
            compare_so_far(&settings, series, trials).verdict == Judgement::Regressed
        };
        let alone = |index: usize| {
            let mut trials = sides.trials.clone();
            trials
                .iter_mut()
                .for_each(|t| t.values = vec![t.values[index]]);
            alarm(&series[..1], &trials)
        };
        together += usize::from(alarm(&series, &sides.trials));
        one_by_one += usize::from((0..40).any(alone));
    }
    assert!(together <= 2 && one_by_one >= 6, "{together}, {one_by_one}");
}

#[test]
fn a_drifting_machine_raises_no_alarm() {
    let drift = Noise {
        drift: 0.08,
        ..Noise::default()
    };
    for seed in 0..20 {
        let mut sides = Sides::new(drift, &[(0.0, Noise::normal(0.005))], seed);
        let comparison = sides.compare(&Settings::default(), &[Series::new(Direction::Lower)]);
        assert_eq!(comparison.verdict, Judgement::Unchanged);
    }
}

#[test]
fn a_hopeless_series_is_given_up_and_not_passed() {
    let comparison = compare(&[(0.0, 0.002), (0.0, 0.3)], 0);
    assert_eq!(comparison.verdict, Judgement::Inconclusive);
    assert_eq!(comparison.rows[0].verdict, Judgement::Unchanged);
    assert_eq!(comparison.rows[1].doubt, Some(Doubt::TooNoisy));
}

#[test]
fn stored_repeats_need_more_than_one_value_a_side() {
    let verdict = |good: &[f64], bad: &[f64]| {
        let repeats = Repeats {
            good: good.to_vec(),
            bad: bad.to_vec(),
        };
        let series = [Series::new(Direction::Higher)];
        compare_repeats(&Settings::default(), &series, &[repeats]).verdict
    };
    let steady = [100.0, 100.2, 99.8];
    assert_eq!(verdict(&steady, &[90.0, 90.3, 89.9]), Judgement::Regressed);
    assert_eq!(verdict(&steady, &steady), Judgement::Unchanged);
    assert_eq!(verdict(&[100.0], &[90.0]), Judgement::Inconclusive);
}
