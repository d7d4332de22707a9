//! Finds a build that installs outside its folder by its effect: the first version's level moves to
//! the second's once that is built. It needs no name of a file, and costs nothing unless the level moves.

use baselines::Reading;
use bisect::Purpose;
use engine::Version;
use metrics::{Direction, median};
use serde::{Deserialize, Serialize};

use super::Variant;
use super::control::has_worked;
use super::installs::shared_install;
use super::journal::{Journal, Step};
use crate::error::Result;
use crate::evidence::question::Question;
use crate::evidence::round::{Pairing, Stage, Trial};
use crate::evidence::series::judged;

/// A move is suspicious from this many standard deviations, which is far since few trials show the noise.
const DEVIATIONS: f64 = 8.0;
const SMALLEST_MOVE: f64 = 0.02;
/// The later trials of both versions that are needed to know the noise.
const FEWEST_TRIALS: usize = 5;
/// The trials that must return to the first level after the first version is built again.
const CONFIRMATIONS: usize = 2;

/// The store keeps this as JSON, so nothing here is ever renamed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LevelCheck {
    #[default]
    Unneeded,
    /// This many trials were made before the second version was built.
    Due(usize),
    Failed,
}

/// A metric of the first version that was better before the second was built. Levels are logarithms.
struct Move {
    first: Reading,
    metric: String,
    before: f64,
    after: f64,
}

fn level(trial: &Trial, like: &Reading, metric: &str) -> Option<f64> {
    let is_alike = |own: &&Reading| (&own.cell, &own.workload) == (&like.cell, &like.workload);
    let reading = trial.readings.iter().find(is_alike)?;
    let value = reading.measurement.metrics.get(metric)?;
    (has_worked(trial) && *value > 0.0).then(|| value.ln())
}

/// A cold first start is worse than the later ones, so only a better one counts.
fn moved(early: &Trial, later: &[Trial], question: &Question) -> Option<Move> {
    let of = |first: &Reading, metric: &metrics::Metric| {
        let [own, others] = [true, false].map(|is_own| -> Vec<f64> {
            let trials = later.iter().filter(|trial| trial.cells == early.cells);
            let chosen = trials.filter(|trial| (trial.version == early.version) == is_own);
            chosen
                .filter_map(|trial| level(trial, first, metric.name()))
                .collect()
        });
        let (before, after) = (level(early, first, metric.name())?, median(&own)?);
        let all = [own.as_slice(), &others].concat();
        // Taken over both versions, so a gap between them rules a move out.
        let variance = all.iter().map(|value| (value - after).powi(2)).sum::<f64>()
            / (all.len() - 1).max(1) as f64;
        let loss = match metric.better() {
            Direction::Lower => after - before,
            Direction::Higher => before - after,
        };
        let is_clear = all.len() >= FEWEST_TRIALS
            && !others.is_empty()
            && loss > (DEVIATIONS * variance.sqrt()).max(SMALLEST_MOVE);
        is_clear.then(|| Move {
            first: first.clone(),
            metric: metric.name().to_owned(),
            before,
            after,
        })
    };
    early.readings.iter().find_map(|first| {
        let mut metrics = judged(first, question).into_iter();
        metrics.find_map(|(metric, _)| of(first, &metric))
    })
}

impl Journal<'_> {
    /// Whether the first version gets a trial before the second is built. Under Slurm that would hold
    /// a GPU through a build.
    pub fn measures_before_building(&self, second: &Version, trials: &[Trial]) -> bool {
        self.lab.has_own_build()
            && !self.lab.options.cluster.on_slurm()
            && trials
                .iter()
                .all(|trial| trial.pairing.stage == Stage::Fit && has_worked(trial))
            && self.lab.supply.state(second) == engine::BuildState::Absent
    }

    /// Call as a version is built.
    pub(super) fn note_second_build(&self) -> Result<()> {
        let builds = self.store.builds(&self.run.id)?.len();
        let trials = self.store.trials::<Pairing>(&self.run.id)?.len();
        match builds == 1 && trials > 0 && self.lab.has_own_build() {
            true => self.save_check(LevelCheck::Due(trials)),
            false => Ok(()),
        }
    }

    fn save_check(&self, check: LevelCheck) -> Result<()> {
        let mut basis = self.basis.borrow_mut();
        basis.level_check = check;
        Ok(self.store.update_inputs(&self.run.id, &*basis)?)
    }

    /// Call at each turn of a loop. Where the first version's level has moved, this builds it once more
    /// to see whether that brings the level back. Returns whether trials were made for that.
    pub fn check_levels(
        &mut self,
        (version, name, variant): (&Version, &str, &Variant),
        question: &Question,
        trials: &[Trial],
    ) -> Result<bool> {
        let refusal = || {
            shared_install(
                "one place outside its folder (a version's speed changes when another is built)",
            )
        };
        let check = self.basis.borrow().level_check;
        let (early, later) = match check {
            LevelCheck::Unneeded => return Ok(false),
            LevelCheck::Failed => return Err(refusal()),
            LevelCheck::Due(count) => trials.split_at(count.min(trials.len())),
        };
        let suspicion = early
            .last()
            .and_then(|early| Some((early, moved(early, later, question)?)));
        let Some((early, shift)) = suspicion else {
            return Ok(false);
        };
        let question = &mut question.clone();
        while self.has_workers() && self.is_measuring() {
            self.await_news(Some(question))?;
        }
        self.lab.progress.say(&format!(
            "{name} was faster before the next version was built, so it is built again to see why."
        ));
        let is_built = self.lab.supply.build_again(version)?.is_none();
        self.save_check(LevelCheck::Unneeded)?;
        let step = Step {
            version,
            name,
            variant,
            cells: &early.cells,
            stage: Stage::Bench,
            purpose: Purpose::Search,
            side: None,
            standing: "checking the build".to_owned(),
        };
        let mut stored: Vec<Trial> = self.store.trials(&self.run.id)?;
        for _ in 0..CONFIRMATIONS {
            self.take(&step, question, &stored)
                .or_else(|error| self.save_check(check).and(Err(error)))?;
            stored = self.store.trials(&self.run.id)?;
            let now = stored
                .last()
                .and_then(|trial| level(trial, &shift.first, &shift.metric));
            let is_back =
                now.is_some_and(|now| 2.0 * (now - shift.before).abs() < (now - shift.after).abs());
            if !(is_built && is_back) {
                return Ok(true);
            }
        }
        self.save_check(LevelCheck::Failed)?;
        Err(refusal())
    }
}
