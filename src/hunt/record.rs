//! Everything that the store holds about one run.

use std::collections::{BTreeMap, HashMap};

use baselines::{BuildRecord, Mark, Run, Store};
use bisect::Side;

use super::plan::{Link, Plan};
use crate::error::Result;
use crate::evidence::cost::Cost;
use crate::evidence::limit::{self, Raised};
use crate::evidence::round::{Round, Trial, rounds, single_rounds};
use crate::evidence::sides::{Sides, Tolerance};

pub struct Record {
    pub run: Run,
    pub plan: Plan,
    pub trials: Vec<Trial>,
    /// Trials of earlier runs, on these versions and under the same conditions.
    pub reused: Vec<Trial>,
    pub builds: Vec<BuildRecord>,
    pub marks: BTreeMap<String, Mark>,
    /// With the links that lead to them.
    pub follow_ups: Vec<(Link, Record)>,
    positions: HashMap<String, usize>,
}

impl Record {
    /// The command line that takes the run further, past a limit that it or a follow-up has reached.
    pub fn line_to_go_on(&self) -> String {
        limit::line_with(&self.plan.question.command, self.raised_limits())
    }

    fn raised_limits(&self) -> &[Raised] {
        let inner = self
            .follow_ups
            .iter()
            .map(|(_, inner)| inner.raised_limits());
        let mut all = std::iter::once(&self.plan.question.raised[..]).chain(inner);
        all.find(|raised| !raised.is_empty()).unwrap_or_default()
    }

    pub fn load(store: &Store, run: Run) -> Result<Self> {
        let plan: Plan = store.plan(&run.id)?;
        let positions: HashMap<String, usize> = plan
            .versions
            .iter()
            .map(|version| version.id.clone())
            .zip(0..)
            .collect();
        let conditions: Vec<_> = plan
            .question
            .cells
            .iter()
            .map(|cell| cell.conditions.clone())
            .collect();
        let mut reused: Vec<Trial> = store.reusable_trials(&run.id, &conditions)?;
        reused.retain(|trial| positions.contains_key(&trial.version));
        let mut follow_ups = Vec::new();
        for link in &plan.follow_ups {
            if let Some(inner) = store
                .runs()?
                .into_iter()
                .find(|other| Some(&other.id) == link.run.as_ref())
            {
                follow_ups.push((link.clone(), Self::load(store, inner)?));
            }
        }
        Ok(Self {
            follow_ups,
            trials: store.trials(&run.id)?,
            builds: store.builds(&run.id)?,
            marks: store.marks(&run.id)?,
            reused,
            positions,
            plan,
            run,
        })
    }

    pub fn position(&self, version: &str) -> Option<usize> {
        self.positions.get(version).copied()
    }

    pub fn rounds(&self) -> Vec<Round<'_>> {
        let is_end = |round: &Round<'_>| {
            self.position(round.version())
                .is_some_and(|at| at == 0 || at == self.plan.bad())
        };
        let set_aside = |round: &Round<'_>| {
            round.first().step < self.plan.question.retry_from_step
                && round.had_a_failure()
                && is_end(round)
        };
        let is_a_machines_fault = |round: &Round<'_>| {
            let mut faults = self.plan.question.set_aside.iter();
            faults.any(|fault| round.trials().iter().any(|trial| fault.covers(trial)))
        };
        rounds(&self.trials)
            .into_iter()
            .filter(|round| !set_aside(round) && !is_a_machines_fault(round))
            .collect()
    }

    pub fn reused_rounds(&self) -> Vec<Round<'_>> {
        single_rounds(&self.reused)
    }

    /// The versions whose latest build failed, by position.
    pub fn failed_builds(&self) -> BTreeMap<usize, &BuildRecord> {
        let placed = self
            .builds
            .iter()
            .filter_map(|build| Some((self.position(&build.version)?, build)));
        let mut latest = BTreeMap::new();
        latest.extend(placed);
        latest.retain(|_, build| build.failure.is_some());
        latest
    }

    /// Rounds on two versions, the earlier one being the good side.
    pub fn sides<'a>(&'a self, rounds: Vec<(Side, Round<'a>)>, positions: [usize; 2]) -> Sides<'a> {
        Sides::new(
            rounds,
            positions.map(|position| self.plan.name(position)),
            &self.plan.question,
            Tolerance::Flaky,
        )
    }

    /// With that of its follow-ups.
    pub fn total_cost(&self) -> Cost {
        let mut cost = self.cost();
        self.follow_ups
            .iter()
            .for_each(|(_, inner)| cost += inner.total_cost());
        cost
    }

    pub fn cost(&self) -> Cost {
        Cost::of(&self.builds, &self.trials)
    }
}
