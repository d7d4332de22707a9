//! `check` against a stale baseline, beside its targets and the gates that trust stored numbers.

use std::ops::Range;

use bisect::{Comparison, Judgement, Repeats, Series, Settings, compare_repeats};
use metrics::{Direction, mean, median};

use crate::tally::{middle, percent};
use crate::world::{Check, Noise};
use crate::{heading, row};

#[derive(Clone, Copy)]
enum Target {
    /// Unchanged code rarely fails.
    Quiet,
    /// It also passes.
    Passes,
    /// And in few trials.
    PassesSoon,
    Catches,
    /// Worse code rarely passes.
    Stops,
    None,
}

#[derive(Default)]
struct Outcomes {
    failed: usize,
    passed: usize,
    trials: Vec<f64>,
}

impl Outcomes {
    fn of(seeds: &Range<u64>, gate: impl Fn(u64) -> (Judgement, usize)) -> Self {
        let mut outcomes = Self::default();
        for (verdict, trials) in seeds.clone().map(gate) {
            match verdict {
                Judgement::Regressed => outcomes.failed += 1,
                Judgement::Unchanged | Judgement::Improved => outcomes.passed += 1,
                Judgement::Inconclusive => {}
            }
            outcomes.trials.push(trials as f64);
        }
        outcomes
    }

    fn cell(&self) -> String {
        let [failed, passed] = [self.failed, self.passed].map(|n| percent(n, self.trials.len()));
        format!("{failed} / {passed} / {}", middle(&self.trials))
    }

    fn against(&self, target: Target) -> String {
        let runs = self.trials.len();
        let quiet = 100 * self.failed <= runs;
        let (text, met) = match target {
            Target::Quiet => ("fails ≤ 1%", quiet),
            Target::Passes => (
                "fails ≤ 1%, passes ≥ 95%",
                quiet && 100 * self.passed >= 95 * runs,
            ),
            Target::PassesSoon => (
                "fails ≤ 1%, passes ≥ 95%, ≤ 30 trials",
                quiet && 100 * self.passed >= 95 * runs && median(&self.trials) <= Some(30.0),
            ),
            Target::Stops => ("passes ≤ 2%", 100 * self.passed <= 2 * runs),
            Target::Catches => (
                "fails ≥ 95%, ≤ 12 trials",
                100 * self.failed >= 95 * runs && median(&self.trials) <= Some(12.0),
            ),
            Target::None => return String::new(),
        };
        format!("{text}: {}", if met { "met" } else { "MISSED" })
    }
}

fn with(mut check: Check, change: impl Fn(&mut Check)) -> Check {
    change(&mut check);
    check
}

fn slower(series: usize) -> Check {
    with(Check::new(series), |c| c.shift = 0.05)
}

fn faster(series: usize, worse: usize) -> Check {
    with(Check::new(series), |c| {
        (c.shift, c.changed) = (-0.05, (worse, 0.05));
    })
}

fn wild(check: Check) -> Check {
    with(check, |c| c.shared.outliers = 0.08)
}

fn independent(check: Check) -> Check {
    with(check, |c| {
        (c.shared, c.own) = (Noise::default(), Noise::normal(0.015));
    })
}

fn mixed(check: Check) -> Check {
    with(check, |c| c.primary = 4)
}

#[rustfmt::skip]
fn targets() -> Vec<(&'static str, Check, Target)> {
    vec![
        ("1 series, unchanged", slower(1), Target::Passes),
        ("20 series, unchanged", slower(20), Target::Passes),
        ("20 series, unchanged, 8% outliers", wild(slower(20)), Target::Passes),
        ("The same, 16 of them secondary", mixed(wild(slower(20))), Target::Passes),
        ("1 series, 5% worse", faster(1, 1), Target::Catches),
        ("20 series, all 5% worse", faster(20, 20), Target::Catches),
        ("20 series, one 5% worse", faster(20, 1), Target::Catches),
        ("The same, 16 of them secondary", mixed(faster(20, 1)), Target::Catches),
        ("TTFT with 10% noise, unchanged", with(Check::with_a_noisy_ttft(), |c| c.shift = 0.05), Target::PassesSoon),
        ("TPOT 10% better, that TTFT 30% worse", with(Check::with_a_gain_and_a_noisy_loss(), |c| c.shift = -0.05), Target::Stops),
    ]
}

#[rustfmt::skip]
fn strains() -> Vec<(&'static str, Check, Target)> {
    let few = |check| with(check, |c| c.stored = 2);
    let uneven = with(slower(20), |c| {
        (c.shared, c.own, c.unevenness) = (Noise::normal(0.002), Noise::normal(0.002), 25.0);
        c.primary = 10;
    });
    vec![
        ("1 series, twice as noisy as stored", with(slower(1), |c| c.noisier = 2.0), Target::Quiet),
        ("1 series, 4%: four times as noisy", with(slower(1), |c| (c.noisier, c.own.deviation) = (4.0, 0.038)), Target::Quiet),
        ("20 series, twice as noisy as stored", with(slower(20), |c| c.noisier = 2.0), Target::Quiet),
        ("20 series, 3%: twice as noisy, none shared", with(independent(mixed(slower(20))), |c| (c.noisier, c.own.deviation) = (2.0, 0.03)), Target::Quiet),
        ("20 series, noise from 0.3% to 5%", uneven, Target::Quiet),
        ("20 series, the machine swings by ±4%", with(slower(20), |c| c.shared.drift = 0.04), Target::Quiet),
        ("20 series, each with its own 8% outliers", with(slower(20), |c| c.own.outliers = 0.08), Target::Quiet),
        ("20 series, 2 stored trials", few(slower(20)), Target::Quiet),
        ("20 series, 12 of them 3% better, no noise shared", with(independent(slower(20)), |c| (c.changed, c.rest) = ((8, 0.0), -0.03)), Target::Quiet),
        ("One of 20 worse, no noise shared", independent(faster(20, 1)), Target::None),
        ("One of 20 worse, 8% outliers", wild(faster(20, 1)), Target::None),
        ("One of 20 worse, 2 stored trials", few(faster(20, 1)), Target::None),
        ("TTFT with 10% noise, unchanged, no stored trials", with(Check::with_a_noisy_ttft(), |c| c.stored = 0), Target::Passes),
        ("TPOT 10% better, that TTFT 30% worse, no stored trials", with(Check::with_a_gain_and_a_noisy_loss(), |c| c.stored = 0), Target::Stops),
        ("1 series, 2% worse", with(faster(1, 1), |c| c.changed.1 = 0.02), Target::None),
    ]
}

/// Fails if any mean of as many new trials as are stored is worse by the minimum effect.
fn naive(check: Check, seed: u64) -> (Judgement, usize) {
    let limit = 1.0 + Settings::default().min_effect;
    let worse = |r: &Repeats| mean(&r.bad) > mean(&r.good).map(|stored| stored * limit);
    if check.repeats(check.stored, seed).iter().any(worse) {
        (Judgement::Regressed, check.stored)
    } else {
        (Judgement::Unchanged, check.stored)
    }
}

fn verdict((comparison, trials): (Comparison, usize)) -> (Judgement, usize) {
    (comparison.verdict, trials)
}

fn gates(title: &str, cases: Vec<(&str, Check, Target)>, seeds: &Range<u64>) {
    let columns = [
        "Case",
        "`check`",
        "Target",
        "Naive gate",
        "Stored only",
        "Stored only, no shift",
    ];
    heading(title, &columns);
    for (name, check, target) in cases {
        let ours = Outcomes::of(seeds, |seed| verdict(check.interleaved(seed)));
        let naive = Outcomes::of(seeds, |seed| naive(check, seed));
        let [shifted, steady] = [check, with(check, |c| c.shift = 0.0)]
            .map(|check| Outcomes::of(seeds, |seed| verdict(check.stored_only(seed))).cell());
        let target = ours.against(target);
        row(name, [ours.cell(), target, naive.cell(), shifted, steady]);
    }
}

/// Folders of result files: one series, and nothing to measure.
fn folders(seeds: &Range<u64>) {
    let worse = with(Check::new(1), |c| c.changed = (1, 0.05));
    let cases = [
        ("Unchanged", Check::new(1)),
        (
            "Unchanged, 5% noise",
            with(Check::new(1), |c| c.shared.deviation = 0.049),
        ),
        ("Unchanged, 8% outliers", wild(Check::new(1))),
        ("5% worse", worse),
        ("5% worse, 8% outliers", wild(worse)),
    ];
    let sizes = [(2, 2), (30, 2), (5, 5), (10, 10), (30, 30)];
    let names = sizes.map(|(good, bad)| format!("{good} and {bad}"));
    let names = ["Files"]
        .into_iter()
        .chain(names.iter().map(String::as_str));
    heading(
        "Result files: percent failed / passed",
        &names.collect::<Vec<_>>(),
    );
    let (settings, series) = (Settings::default(), [Series::new(Direction::Lower)]);
    for (name, check) in cases {
        let cell = |(stored, trials): (usize, usize)| {
            let repeats = |seed| Check { stored, ..check }.repeats(trials, seed);
            let gate = |seed| {
                (
                    compare_repeats(&settings, &series, &repeats(seed)).verdict,
                    0,
                )
            };
            let Outcomes {
                failed,
                passed,
                trials,
            } = Outcomes::of(seeds, gate);
            [failed, passed]
                .map(|count| percent(count, trials.len()))
                .join(" / ")
        };
        row(name, sizes.map(cell));
    }
}

pub fn print(seeds: &Range<u64>) {
    let title = "`check`: percent failed / percent passed / median trials. The machine has become 5% \
                 slower under unchanged code, and 5% faster under worse code";
    gates(title, targets(), seeds);
    let (many, lone) = strains().into_iter().partition(|case| case.1.series > 1);
    gates("The same, where assumptions fail", lone, seeds);
    // These are the slowest cases by far.
    let fewer = seeds.start..seeds.start + (seeds.end - seeds.start).div_ceil(4);
    gates(&format!("The same, on seeds {fewer:?} only"), many, &fewer);
    folders(seeds);
}
