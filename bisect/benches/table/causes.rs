//! The search for causes among flags, beside testing them one at a time.

use std::ops::Range;

use bisect::{Purpose, Settings, Setup};
use metrics::median;

use crate::tally::{middle, percent};
use crate::world::Noise;
use crate::world::mixes::{Mixes, Plot, sorted};
use crate::{heading, row};

/// Whether an answer is right, and whether it is wrong.
type Score = (bool, bool);

fn search(mixes: &mut Mixes) -> Score {
    let explanation = mixes.explain(&Settings::default());
    (mixes.is_right(&explanation), mixes.is_wrong(&explanation))
}

/// Puts each flag of the bad end back in turn, and blames those that move the median by half of
/// the gap. It need not tell which of them belong together.
fn one_at_a_time(mixes: &mut Mixes, runs: usize) -> Score {
    let (items, guilty) = (mixes.puzzle().items, sorted(mixes.truth().concat()));
    let has_gap = !guilty.is_empty() || mixes.puzzle().good_differs;
    let mut level = |setup: Setup| {
        let values = (0..runs).filter_map(|_| mixes.measure(setup.clone(), Purpose::Search));
        median(&values.collect::<Vec<_>>()).map(f64::ln)
    };
    let (Some(good), Some(bad)) = (level(Setup::Good), level(Setup::Mix((0..items).collect())))
    else {
        return (false, false);
    };
    if bad - good < Settings::default().min_effect {
        return (!has_gap, has_gap);
    }
    let moves = |&item: &usize| {
        let rest = Setup::Mix((0..items).filter(|&other| other != item).collect());
        level(rest).is_some_and(|level| (bad - level).abs() > (bad - good) / 2.0)
    };
    let blamed: Vec<usize> = (0..items).filter(moves).collect();
    let wrong = blamed.iter().any(|item| !guilty.contains(item));
    (has_gap && blamed == guilty, wrong)
}

fn cell(plot: Plot, seeds: Range<u64>, rule: impl Fn(&mut Mixes) -> Score) -> String {
    let (mut right, mut wrong, mut trials) = (0, 0, Vec::new());
    for seed in seeds {
        let mut mixes = Mixes::new(plot, seed);
        let score = rule(&mut mixes);
        right += usize::from(score.0);
        wrong += usize::from(score.1);
        trials.push(mixes.trials.len() as f64);
    }
    let [right, wrong] = [right, wrong].map(|count| percent(count, trials.len()));
    format!("{right} / {wrong} / {}", middle(&trials))
}

#[rustfmt::skip]
fn harder(one: Plot<'static>, pair: Plot<'static>) -> Vec<(&'static str, Plot<'static>)> {
    let wild = Noise { outliers: 0.08, ..one.noise };
    let drifting = Noise { drift: 0.04, ..one.noise };
    let recorded = Noise { recorded: true, ..Noise::default() };
    let tied = &[(0, 1), (1, 0)];
    vec![
        ("No gap", Plot { effects: &[], ..one }),
        ("One among 300", Plot { items: 300, ..one }),
        ("Two causes, 12% and 6%", Plot { effects: &[(&[0], 0.12), (&[1], 0.06)], ..one }),
        ("A pair beside a single cause", Plot { effects: &[(&[0, 1], 0.1), (&[2], 0.1)], ..one }),
        ("Three that matter only together", Plot { effects: &[(&[0, 1, 2], 0.1)], ..one }),
        ("20%, and one that helps by 8%", Plot { effects: &[(&[0], 0.2), (&[1], -0.08)], ..one }),
        ("The code alone", Plot { effects: &[], code: Some(0.1), ..one }),
        ("The code and one flag, 10% each", Plot { code: Some(0.1), ..one }),
        ("The cause needs another to start", Plot { needs: &[(0, 1)], ..one }),
        ("The cause is two that do not run apart", Plot { needs: tied, ..one }),
        ("Two innocents do not run apart", Plot { needs: &[(1, 2), (2, 1)], ..one }),
        ("A tenth of trials crash", Plot { crashes: 0.1, ..one }),
        ("One cause, 8% outliers", Plot { noise: wild, ..one }),
        ("A pair, 8% outliers", Plot { noise: wild, ..pair }),
        ("A pair, the machine swings by ±4%", Plot { noise: drifting, ..pair }),
        ("A pair, no noise", Plot { noise: Noise::default(), ..pair }),
        ("One of 200%, 10% noise", Plot { effects: &[(&[0], 2.0)], noise: Noise::normal(0.1), ..one }),
        ("One of 200%, recorded noise", Plot { effects: &[(&[0], 2.0)], noise: recorded, ..one }),
    ]
}

pub fn print(seeds: &Range<u64>) {
    let one = Plot {
        items: 30,
        effects: &[(&[0], 0.1)],
        noise: Noise::normal(0.01),
        ..Plot::default()
    };
    let pair = Plot {
        effects: &[(&[0, 1], 0.1)],
        ..one
    };
    let fewer = seeds.start..seeds.start + (seeds.end - seeds.start).div_ceil(5);
    heading(
        &format!(
            "Causes: percent right / percent wrong / median trials. 30 flags, changes of 10% and 1% noise, unless stated. Rows without a target take seeds {fewer:?}."
        ),
        &[
            "Case",
            "Target",
            "perfbisect",
            "One at a time, 1 run",
            "One at a time, 3 runs",
        ],
    );
    let print = |name: &str, target: &str, plot: Plot, seeds: &Range<u64>| {
        let peer = |runs| cell(plot, seeds.clone(), |mixes| one_at_a_time(mixes, runs));
        let own = cell(plot, seeds.clone(), search);
        row(name, [target.to_owned(), own, peer(1), peer(3)]);
    };
    print("One cause", "≥ 97 / ≤ 1 / ≤ 24", one, seeds);
    print(
        "A pair that matters only together",
        "≥ 97 / ≤ 1 / ≤ 50",
        pair,
        seeds,
    );
    for (name, plot) in harder(one, pair) {
        print(name, "", plot, &fewer);
    }
}
