//! The histories of the benchmark, and what counts as right in them.

use std::ops::RangeInclusive;

use rand::RngExt;

use crate::world::{Noise, World};

/// 128 candidates after the good version.
pub const VERSIONS: usize = 129;

#[derive(Clone, Default)]
pub struct Scenario {
    pub name: &'static str,
    /// Each at a version of its own, drawn uniformly.
    pub steps: &'static [f64],
    /// A rise of this size across 20-80 versions.
    pub ramp: Option<f64>,
    pub noise: Noise,
    /// The share of versions that do not build, in stretches of 1-12.
    pub broken: f64,
    pub crashes: f64,
    pub rounded: bool,
    /// Every version is off by up to this much, for good.
    pub jitter: f64,
    /// Further machines, by how much slower each is.
    pub machines: &'static [f64],
    /// In place of the default.
    pub min_effect: Option<f64>,
}

fn plain(name: &'static str, steps: &'static [f64], deviation: f64) -> Scenario {
    Scenario {
        name,
        steps,
        noise: Noise::normal(deviation),
        ..Scenario::default()
    }
}

impl Scenario {
    fn with(mut self, twist: impl FnOnce(&mut Self)) -> Self {
        twist(&mut self);
        self
    }
}

/// Those on which the peers run too.
pub fn contested() -> Vec<Scenario> {
    vec![
        plain("clean", &[0.2], 0.01),
        plain("typical", &[0.05], 0.015),
        plain("small", &[0.03], 0.015),
        plain("outliers", &[0.1], 0.02).with(|s| s.noise.outliers = 0.08),
        plain("drift", &[0.06], 0.01).with(|s| s.noise.drift = 0.04),
        plain("broken", &[0.1], 0.015).with(|s| s.broken = 0.35),
        plain("two", &[0.12, 0.06], 0.01),
        plain("null", &[], 0.015),
        plain("null-drift", &[], 0.01).with(|s| s.noise.drift = 0.04),
        plain("memory", &[0.25], 0.05).with(|s| s.noise.memory = 0.5),
        plain("recorded", &[0.5], 0.0).with(|s| s.noise.recorded = true),
        plain("one-percent", &[0.01], 0.005).with(|s| s.min_effect = Some(0.01)),
        plain("ramp", &[], 0.01).with(|s| s.ramp = Some(0.15)),
    ]
}

/// Mostly noise and histories that the model does not assume.
pub fn further() -> Vec<Scenario> {
    let coarse = |s: &mut Scenario| s.min_effect = Some(0.1);
    let memory = |s: &mut Scenario| s.noise.memory = 0.5;
    let recorded = |s: &mut Scenario| s.noise.recorded = true;
    let stalls = |s: &mut Scenario| (s.noise.memory, s.noise.stalls) = (0.5, 0.04);
    vec![
        plain("exact", &[0.05], 0.0),
        plain("exact-null", &[], 0.0),
        plain("exact-ramp", &[], 0.0).with(|s| s.ramp = Some(0.15)),
        plain("ties", &[0.04], 0.004).with(|s| s.rounded = true),
        plain("ties-null", &[], 0.004).with(|s| s.rounded = true),
        plain("tenfold", &[9.0], 0.05),
        plain("three", &[0.15, 0.1, 0.05], 0.01),
        plain("unequal", &[0.2, 0.03], 0.01),
        plain("recovery", &[0.2, -0.08], 0.01),
        plain("step-and-ramp", &[0.1], 0.01).with(|s| s.ramp = Some(0.1)),
        plain("jitter", &[0.1], 0.002).with(|s| s.jitter = 0.007),
        plain("crashes", &[0.1], 0.015).with(|s| s.crashes = 0.2),
        plain("machines", &[0.1], 0.015).with(|s| s.machines = &[0.15, -0.07]),
        plain("heavy-tails", &[0.08], 0.015).with(|s| s.noise.heavy_tails = true),
        plain("two-mode", &[0.1], 0.01).with(|s| s.noise.mode = (0.3, 0.08)),
        plain("two-mode-null", &[], 0.005).with(|s| s.noise.mode = (0.3, 0.05)),
        plain("jumps", &[0.08], 0.01).with(|s| s.noise.jumps = (0.05, 0.06)),
        plain("jumps-null", &[], 0.01).with(|s| s.noise.jumps = (0.05, 0.06)),
        plain("null-drift-1.5", &[], 0.015).with(|s| s.noise.drift = 0.04),
        plain("memory-15", &[0.15], 0.05).with(memory).with(coarse),
        plain("memory-null", &[], 0.05).with(memory).with(coarse),
        plain("stalls", &[0.3], 0.1).with(stalls),
        plain("stalls-null", &[], 0.1).with(stalls).with(coarse),
        plain("recorded-15", &[0.15], 0.0)
            .with(recorded)
            .with(coarse),
        plain("recorded-null", &[], 0.0).with(recorded).with(coarse),
    ]
}

pub struct Truth {
    pub steps: Vec<usize>,
    pub ramp: Option<RangeInclusive<usize>>,
}

/// What a rule says: ranges of suspects, each a ramp or not, or that there is no regression.
pub enum Answer {
    Named(Vec<(RangeInclusive<usize>, bool)>),
    NoRegression,
    /// With what it has named so far.
    Inconclusive(Vec<(RangeInclusive<usize>, bool)>),
}

#[derive(PartialEq)]
pub enum Grade {
    Right,
    Wrong,
    Neither,
}

impl Scenario {
    pub fn draw(&self, seed: u64) -> (World, Truth) {
        let name = self
            .name
            .bytes()
            .fold(0_u64, |sum, byte| sum.wrapping_mul(257) ^ u64::from(byte));
        let mut world = World::new(VERSIONS, self.noise, name.wrapping_add(seed));
        world.crashes = self.crashes;
        world.rounded = self.rounded;
        world.machines.extend(self.machines);
        let mut steps = Vec::new();
        while let Some(&change) = self.steps.get(steps.len()) {
            let version = world.random.random_range(1..VERSIONS);
            if !steps.contains(&version) {
                world.plant(version..=version, change);
                steps.push(version);
            }
        }
        let ramp = self.ramp.map(|change| {
            let length = world.random.random_range(20..=80);
            let first = world.random.random_range(1..=VERSIONS - length);
            let versions = first..=first + length - 1;
            world.plant(versions.clone(), change);
            versions
        });
        while (world.broken.iter().filter(|&&b| b).count() as f64) < self.broken * VERSIONS as f64 {
            let first = world.random.random_range(1..VERSIONS - 1);
            let end = (first + world.random.random_range(1..=12)).min(VERSIONS - 1);
            world.broken[first..end].fill(true);
        }
        for level in &mut world.levels {
            *level += self.jitter * world.random.random_range(-1.0..1.0);
        }
        (world, Truth { steps, ramp })
    }
}

impl Truth {
    /// A step's suspects must hold a planted step, and a ramp's half of the planted ramp.
    pub fn is_guilty(&self, suspects: &RangeInclusive<usize>, ramp: bool) -> bool {
        if ramp {
            self.ramp_share(suspects) >= 0.5
        } else {
            self.steps.iter().any(|step| suspects.contains(step))
        }
    }

    fn ramp_share(&self, suspects: &RangeInclusive<usize>) -> f64 {
        self.ramp.clone().map_or(0.0, |ramp| {
            let inside = ramp.clone().filter(|version| suspects.contains(version));
            inside.count() as f64 / ramp.count() as f64
        })
    }

    /// Right: every change is named as narrowly as the broken builds allow, and a ramp as a ramp
    /// with three quarters of its versions. Wrong: an innocent is blamed, a ramp is pinned on one
    /// commit, or a real regression is denied.
    pub fn grade(&self, answer: &Answer, broken: &[bool]) -> Grade {
        let (named, finished) = match answer {
            Answer::NoRegression if self.steps.is_empty() && self.ramp.is_none() => {
                return Grade::Right;
            }
            Answer::NoRegression => return Grade::Wrong,
            Answer::Named(named) => (named, true),
            Answer::Inconclusive(named) => (named, false),
        };
        if !(named.iter()).all(|(suspects, ramp)| self.is_guilty(suspects, *ramp)) {
            return Grade::Wrong;
        }
        let narrow = |step: &usize| {
            named.iter().any(|(suspects, ramp)| {
                let inside = &broken[*suspects.start()..*suspects.end()];
                !ramp && suspects.contains(step) && inside.iter().all(|&broken| broken)
            })
        };
        let ramps = named.iter().filter(|(_, ramp)| *ramp);
        let covered: f64 = ramps.map(|(suspects, _)| self.ramp_share(suspects)).sum();
        if finished && self.steps.iter().all(narrow) && (self.ramp.is_none() || covered >= 0.75) {
            Grade::Right
        } else {
            Grade::Neither
        }
    }
}
