//! `compare` as a gate: how often it fails, and after how many trials.

use std::ops::Range;

use bisect::{Judgement, Series, Settings};
use metrics::Direction;

use crate::tally::{middle, percent};
use crate::world::{Noise, Sides};
use crate::{heading, row};

pub fn print(seeds: Range<u64>) {
    // Each series has 1.5% noise in all, and any two correlate by 0.64.
    let (calm, own) = (Noise::normal(0.012), Noise::normal(0.009));
    let wild = Noise {
        outliers: 0.08,
        ..calm
    };
    let cases = [
        ("1 series, unchanged", calm, 1, 0),
        ("1 series, 5% worse", calm, 1, 1),
        ("20 series, unchanged", calm, 20, 0),
        ("20 series, unchanged, 8% outliers", wild, 20, 0),
        ("20 series, one 5% worse", calm, 20, 1),
        ("20 series, all 5% worse", calm, 20, 20),
    ];
    let columns = ["Case", "Regressed, %", "Passed, %", "Median trials"];
    heading("`compare` under 1.5% noise", &columns);
    for (name, shared, count, worse) in cases {
        let change = |index: usize| if index < worse { 0.05 } else { 0.0 };
        let truth: Vec<(f64, Noise)> = (0..count).map(|index| (change(index), own)).collect();
        let series = vec![Series::new(Direction::Lower); count];
        let (mut regressed, mut passed, mut trials) = (0, 0, Vec::new());
        for seed in seeds.clone() {
            let mut sides = Sides::new(shared, &truth, seed);
            match sides.compare(&Settings::default(), &series).verdict {
                Judgement::Regressed => regressed += 1,
                Judgement::Unchanged | Judgement::Improved => passed += 1,
                Judgement::Inconclusive => {}
            }
            trials.push(sides.trials.len() as f64);
        }
        let [regressed, passed] = [regressed, passed].map(|count| percent(count, trials.len()));
        row(name, [regressed, passed, middle(&trials)]);
    }
}
