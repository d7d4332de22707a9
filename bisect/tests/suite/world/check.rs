//! A baseline stored on one day, and a candidate checked against it on another.

use bisect::{
    CompareStep, Comparison, KnownNoise, Purpose, Repeats, Series, Settings, Side, compare,
    compare_so_far, compare_with_stored,
};
use metrics::Direction;

use super::{MAX_TRIALS, Noise, Sides};

/// Keeps a baseline's random numbers apart from those of every check.
const BASELINE_SEEDS: u64 = 1 << 63;

#[derive(Clone, Copy)]
pub struct Check {
    pub series: usize,
    /// The series after the first this many are secondary.
    pub primary: usize,
    /// How many of the first series change, and by what fraction.
    pub changed: (usize, f64),
    /// The change of all other series.
    pub rest: f64,
    pub shared: Noise,
    pub own: Noise,
    /// The last series' own noise is this many times the first one's.
    pub unevenness: f64,
    /// Each series' change and own noise, in place of all that the fields above say of those.
    pub listed: &'static [(f64, f64)],
    pub stored: usize,
    /// Since the baseline, the machine has become slower by this fraction, and this many times as noisy.
    pub shift: f64,
    pub noisier: f64,
}

impl Check {
    /// Each series has 1.5% noise in all, and any two correlate by 0.64.
    pub fn new(series: usize) -> Self {
        Self {
            series,
            primary: series,
            changed: (0, 0.0),
            rest: 0.0,
            shared: Noise::normal(0.012),
            own: Noise::normal(0.009),
            unevenness: 1.0,
            listed: &[],
            stored: 8,
            shift: 0.0,
            noisier: 1.0,
        }
    }

    /// A server's TPOT and throughput with 0.3% noise, and its secondary metrics with far more: the
    /// median TTFT with 10%, and the tails of TTFT and ITL with 14% and 5%.
    pub fn with_a_noisy_ttft() -> Self {
        Self {
            primary: 2,
            shared: Noise::default(),
            listed: &[
                (0.0, 0.003),
                (0.0, 0.003),
                (0.0, 0.1),
                (0.0, 0.14),
                (0.0, 0.05),
            ],
            ..Self::new(5)
        }
    }

    /// The same, where TPOT and throughput gain 10% and only the median TTFT loses, by 30%.
    pub fn with_a_gain_and_a_noisy_loss() -> Self {
        Self {
            listed: &[
                (-0.1, 0.003),
                (-0.1, 0.003),
                (0.3, 0.1),
                (0.0, 0.14),
                (0.0, 0.05),
            ],
            ..Self::with_a_noisy_ttft()
        }
    }

    fn sides(&self, loudness: f64, seed: u64) -> Sides {
        let scaled = |noise: Noise, factor: f64| Noise {
            deviation: noise.deviation * factor * loudness,
            ..noise
        };
        let truth = |index: usize| {
            if let Some(&(change, deviation)) = self.listed.get(index) {
                return (change, scaled(Noise::normal(deviation), 1.0));
            }
            let (count, change) = self.changed;
            let place = index as f64 / (self.series.max(2) - 1) as f64;
            let own = scaled(self.own, self.unevenness.powf(place));
            (if index < count { change } else { self.rest }, own)
        };
        let truth: Vec<(f64, Noise)> = (0..self.series).map(truth).collect();
        Sides::new(scaled(self.shared, 1.0), &truth, seed)
    }

    /// The stored values, as the good side.
    fn baseline(&self, seed: u64) -> Vec<Repeats> {
        let mut sides = self.sides(self.noisier.recip(), seed ^ BASELINE_SEEDS);
        (0..self.stored).for_each(|_| sides.measure(Side::Good, Purpose::Search));
        let repeats = |index: usize| Repeats {
            good: (sides.trials.iter())
                .filter_map(|trial| Some(trial.values[index]? / (1.0 + self.shift)))
                .collect(),
            bad: Vec::new(),
        };
        (0..self.series).map(repeats).collect()
    }

    fn weighed(&self, baseline: &[Repeats]) -> Vec<Series> {
        let series = |(index, stored): (usize, &Repeats)| Series {
            secondary: index >= self.primary,
            known_noise: KnownNoise::of(&stored.good),
            ..Series::new(Direction::Lower)
        };
        baseline.iter().enumerate().map(series).collect()
    }

    /// Both versions are measured in pairs. Returns the new trials of both, too.
    pub fn interleaved(&self, seed: u64) -> (Comparison, usize) {
        let (settings, series) = (Settings::default(), self.weighed(&self.baseline(seed)));
        let mut sides = self.sides(1.0, seed);
        while sides.trials.len() < MAX_TRIALS {
            match compare(&settings, &series, &sides.trials) {
                CompareStep::Done(comparison) => return (comparison, sides.trials.len()),
                // Half a pair decides nothing, so asking in between would only double the time.
                CompareStep::Measure { side, purpose } => {
                    let other = [Side::Bad, Side::Good][usize::from(side == Side::Bad)];
                    sides.measure(side, purpose);
                    sides.measure(other, purpose);
                }
            }
        }
        let comparison = compare_so_far(&settings, &series, &sides.trials);
        (comparison, MAX_TRIALS)
    }

    /// Only the candidate is measured.
    pub fn stored_only(&self, seed: u64) -> (Comparison, usize) {
        let (mut repeats, mut sides) = (self.baseline(seed), self.sides(1.0, seed));
        let series = self.weighed(&repeats);
        loop {
            let step = compare_with_stored(&Settings::default(), &series, &repeats, Side::Bad);
            if step.done {
                return (step.comparison, sides.trials.len());
            }
            add_candidate_trial(&mut sides, &mut repeats);
        }
    }

    /// The stored values, and this many of the candidate.
    pub fn repeats(&self, trials: usize, seed: u64) -> Vec<Repeats> {
        let (mut repeats, mut sides) = (self.baseline(seed), self.sides(1.0, seed));
        (0..trials).for_each(|_| add_candidate_trial(&mut sides, &mut repeats));
        repeats
    }
}

fn add_candidate_trial(sides: &mut Sides, repeats: &mut [Repeats]) {
    sides.measure(Side::Bad, Purpose::Search);
    let values = sides.trials.last().into_iter().flat_map(|t| &t.values);
    for (repeats, value) in repeats.iter_mut().zip(values) {
        repeats.bad.extend(value);
    }
}
