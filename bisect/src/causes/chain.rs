//! The first stage: switching one item after another makes a history, which `search` can take.

use std::collections::BTreeMap;

use super::switches::{Set, which_run};
use super::types::{MixTrial, Puzzle};
use crate::{Candidate, Purpose, Settings, Step, Trial, Verdict, search, verdict_so_far};

/// The stage ends after this many trials, whatever they show.
const MOST_TRIALS: usize = 400;

/// Version `n` has the first `n` switches at the bad side's value.
pub(super) struct Chain {
    candidates: Vec<Candidate>,
    pub trials: Vec<Trial>,
    pub runs: BTreeMap<Set, bool>,
}

pub(super) fn set_of(version: usize) -> Set {
    (0..version).collect()
}

fn version_of(set: &Set) -> Option<usize> {
    (set.last().map_or(0, |last| last + 1) == set.len()).then_some(set.len())
}

impl Chain {
    pub fn new(puzzle: Puzzle, trials: &[(Set, &MixTrial)]) -> Self {
        let runs = which_run(trials.iter());
        let candidate = |version: usize| Candidate {
            weight: 1.0 / (version.max(1) as f64).sqrt(),
            ..Candidate::default()
        };
        let mut candidates: Vec<Candidate> = (0..=puzzle.switches()).map(candidate).collect();
        // Between two that fail, an item most likely waits for another. Trying every version there
        // would be slow, and the second stage can take the stretch apart in another order.
        let mut failing_since = None;
        for (set, &ran) in &runs {
            let Some(version) = version_of(set) else {
                continue;
            };
            if !ran {
                for candidate in &mut candidates[failing_since.unwrap_or(version)..=version] {
                    candidate.untestable = true;
                }
            }
            failing_since = (!ran).then_some(version);
        }
        let on_chain = |(set, trial): &(Set, &MixTrial)| {
            Some(Trial {
                machine: trial.machine,
                sitting: trial.sitting,
                ..Trial::new(version_of(set)?, trial.measured(), trial.purpose)
            })
        };
        Self {
            candidates,
            trials: trials.iter().filter_map(on_chain).collect(),
            runs,
        }
    }

    /// The verdict, or the trial that it waits for.
    pub fn search(&self, settings: &Settings) -> Result<Verdict, (Set, Purpose)> {
        match search(settings, &self.candidates, &self.trials).step {
            Step::Done(verdict) => Ok(*verdict),
            Step::Measure { .. } if self.trials.len() >= MOST_TRIALS => Ok(self.so_far(settings)),
            Step::Measure { version, purpose } => Err((set_of(version), purpose)),
        }
    }

    pub fn so_far(&self, settings: &Settings) -> Verdict {
        verdict_so_far(settings, &self.candidates, &self.trials)
    }
}
