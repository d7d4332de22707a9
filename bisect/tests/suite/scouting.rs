//! The choice of the series on which to search.

use bisect::{ScoutStep, Series, Settings, scout};
use metrics::Direction;

use crate::world::{MAX_TRIALS, Sides};

const LOWER: Direction = Direction::Lower;

fn finish(truth: &[(f64, f64)], series: &[Series], seed: u64) -> ScoutStep {
    let mut sides = Sides::independent(truth, seed);
    for _ in 0..MAX_TRIALS {
        match scout(&Settings::default(), series, &sides.trials).step {
            ScoutStep::Measure { side, purpose } => sides.measure(side, purpose),
            step => return step,
        }
    }
    panic!("the scout did not end");
}

#[test]
fn the_series_with_the_gap_gets_the_focus() {
    let mut truth = [(0.0, 0.005); 12];
    truth[7].0 = 0.15;
    for seed in 0..5 {
        let step = finish(&truth, &[Series::new(LOWER); 12], seed);
        assert_eq!(step, ScoutStep::Focus(7));
    }
}

#[test]
fn a_cheaper_workload_wins_unless_it_is_excluded() {
    let mut series = [Series::new(LOWER); 2];
    series[0].seconds = 300.0;
    assert_eq!(finish(&[(0.2, 0.0); 2], &series, 0), ScoutStep::Focus(1));
    series[1].excluded = true;
    assert_eq!(finish(&[(0.2, 0.0); 2], &series, 0), ScoutStep::Focus(0));
}

#[test]
fn equal_ends_have_no_gap() {
    let step = finish(&[(0.0, 0.003); 6], &[Series::new(LOWER); 6], 0);
    assert!(matches!(step, ScoutStep::NoGap { ruled_out } if ruled_out <= 0.02));
}

/// The scout accepts a risk of one in ten over all series.
#[test]
fn many_unchanged_series_rarely_get_a_focus() {
    let focused = (0..20).filter(|&seed| {
        let mut sides = Sides::independent(&[(0.0, 0.03); 40], seed);
        sides.measure_pairs(6);
        let scouting = scout(
            &Settings::default(),
            &[Series::new(LOWER); 40],
            &sides.trials,
        );
        matches!(scouting.step, ScoutStep::Focus(_))
    });
    assert!(focused.count() <= 2);
}
