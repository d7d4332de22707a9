//! Simulated ends that differ in many items, with known causes.

use bisect::{
    CauseStep, Explained, Explanation, MixTrial, Purpose, Puzzle, Settings, Setup, causes_so_far,
    find_causes,
};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{MAX_TRIALS, Machine, Noise};

/// The truth, in terms of roles. Each seed deals the roles out to other items.
#[derive(Clone, Copy, Default)]
pub struct Plot<'a> {
    pub items: usize,
    /// The change, as a fraction, that shows when all of these stand at the bad side's value.
    pub effects: &'a [(&'a [usize], f64)],
    /// A mix with the first and without the second does not start.
    pub needs: &'a [(usize, usize)],
    /// The change made by code that differs.
    pub code: Option<f64>,
    pub noise: Noise,
    /// The chance that a trial crashes.
    pub crashes: f64,
}

pub struct Mixes<'a> {
    plot: Plot<'a>,
    /// The item in each role.
    pub cast: Vec<usize>,
    pub trials: Vec<MixTrial>,
    machine: Machine,
    random: ChaCha8Rng,
}

impl<'a> Mixes<'a> {
    pub fn new(plot: Plot<'a>, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut cast: Vec<usize> = (0..plot.items).collect();
        cast.shuffle(&mut random);
        Self {
            plot,
            cast,
            trials: Vec::new(),
            machine: Machine::new(plot.noise, &mut random),
            random,
        }
    }

    pub fn puzzle(&self) -> Puzzle {
        Puzzle {
            items: self.plot.items,
            good_differs: self.plot.code.is_some(),
        }
    }

    /// The true causes, sorted. Each takes in the items that it does not run without.
    pub fn truth(&self) -> Vec<Vec<usize>> {
        let cause = |&(roles, _): &(&[usize], f64)| {
            let needs = self.plot.needs.iter().filter(|(a, _)| roles.contains(a));
            let roles = roles.iter().chain(needs.map(|(_, needed)| needed));
            sorted(roles.map(|&role| self.cast[role]).collect())
        };
        sorted(self.plot.effects.iter().map(cause).collect())
    }

    /// The logarithm of the true value over the good end's. `None` if it does not start.
    fn level(&self, setup: &Setup) -> Option<f64> {
        let Setup::Mix(items) = setup else {
            return Some(0.0);
        };
        let on = |role: &usize| items.contains(&self.cast[*role]);
        let shown = (self.plot.effects.iter()).filter(|(roles, _)| roles.iter().all(on));
        let changes = shown.map(|&(_, change)| change).chain(self.plot.code);
        let starts = self.plot.needs.iter().all(|(a, b)| !on(a) || on(b));
        starts.then(|| changes.map(f64::ln_1p).sum())
    }

    pub fn measure(&mut self, setup: Setup, purpose: Purpose) -> Option<f64> {
        let level = self.level(&setup);
        let slower = self.machine.draw(&mut self.random);
        let crashed = self.random.random_bool(self.plot.crashes);
        let value = (level.filter(|_| !crashed)).map(|level| 100.0 * (level + slower).exp());
        self.trials.push(MixTrial {
            setup,
            value,
            untestable: level.is_none(),
            purpose,
            machine: 0,
            sitting: 0,
        });
        value
    }

    /// Searches until it is done or the trials number `MAX_TRIALS`.
    pub fn explain(&mut self, settings: &Settings) -> Explanation {
        loop {
            match find_causes(settings, self.puzzle(), &self.trials) {
                CauseStep::Done(explanation) => return explanation,
                _ if self.trials.len() >= MAX_TRIALS => {
                    return causes_so_far(settings, self.puzzle(), &self.trials);
                }
                CauseStep::Measure { setup, purpose } => self.measure(setup, purpose),
            };
        }
    }

    /// Exactly the true causes, under the true outcome.
    pub fn is_right(&self, explanation: &Explanation) -> bool {
        let outcome = match (self.plot.effects, self.plot.code) {
            ([], None) => Explained::NoGap,
            ([], Some(_)) => Explained::Unexplained,
            _ => Explained::Found,
        };
        let named = explanation.causes.iter().map(|cause| cause.items.clone());
        explanation.outcome == outcome && sorted(named.collect()) == self.truth()
    }

    /// An innocent item is blamed, or a real gap is denied.
    pub fn is_wrong(&self, explanation: &Explanation) -> bool {
        let guilty = self.truth().concat();
        let mut named = explanation.causes.iter().flat_map(|cause| &cause.items);
        let gap = self.level(&Setup::Mix((0..self.plot.items).collect()));
        named.any(|item| !guilty.contains(item))
            || explanation.outcome == Explained::NoGap
                && gap >= Some(Settings::default().min_effect)
    }
}

pub fn sorted<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort();
    values.dedup();
    values
}
