//! A comparison of two sides, measured in turn until the answer is clear.

pub mod obstacles;
pub mod stored;

use crate::evidence;
use baselines::{BuildRecord, FailureKind, Reading};
use bisect::{CompareStep, Judgement, Purpose, Side};
use engine::Version;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cli::options::DecisionOptions;
use crate::error::{Error, Result};
use crate::evidence::question::Question;
use crate::evidence::round::{Stage, rounds};
use crate::evidence::series::{gated, require};
use crate::evidence::sides::{Mismatch, Sides, Tolerance};
use crate::lab::checks::check_metrics;
use crate::lab::journal::{Journal, Step};
use crate::lab::{Lab, Variant};
use crate::report::run::End;
use stored::Stored;

pub const KIND: &str = "compare";
pub const CHECK_KIND: &str = "check";
pub const KINDS: [&str; 2] = [KIND, CHECK_KIND];

/// The store keeps this as JSON: a field is never renamed, and a new one needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The good side, then the bad side.
    pub sides: [PlannedSide; 2],
    pub question: Question,
    #[serde(default)]
    pub stored: Option<Stored>,
    /// `run` could not search between the sides: one has settings of its own, or no range joins them.
    #[serde(default)]
    pub unsearchable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedSide {
    pub given: String,
    pub version: String,
    /// Tells the sides apart even where they are one version.
    pub name: String,
}

impl PlannedSide {
    pub fn end(&self) -> End {
        End {
            given: self.given.clone(),
            version: self.version.clone(),
        }
    }
}

impl Plan {
    pub fn ends(&self) -> [End; 2] {
        self.sides.each_ref().map(PlannedSide::end)
    }

    pub fn names(&self) -> [&str; 2] {
        self.sides.each_ref().map(|side| side.name.as_str())
    }
}

/// One side, ready to be measured.
#[derive(Clone)]
pub struct Contender {
    pub version: Version,
    pub variant: Variant,
}

pub type Record = evidence::record::Record<Plan>;

pub struct Request {
    side: Side,
    cells: Vec<String>,
    stage: Stage,
    purpose: Purpose,
}

impl Record {
    pub fn sides(&self) -> Sides<'_> {
        let question = &self.plan.question;
        let counted = rounds(&self.trials).into_iter().filter(|round| {
            round.first().step >= question.retry_from_step || !round.had_a_failure()
        });
        let sided = counted.filter_map(|round| Some((round.pairing().side?, round)));
        let sided = sided.filter(|(side, _)| self.is_measured(*side)).collect();
        let metrics = |reading: &Reading| gated(&reading.measurement, question);
        Sides::judging(
            sided,
            self.plan.names(),
            question,
            Tolerance::Strict,
            metrics,
        )
        .requiring_what_the_good_side_runs()
        .with_known_noise(|series| self.plan.stored.as_ref()?.noise(series))
    }

    fn is_measured(&self, side: Side) -> bool {
        self.stands_alone().is_none_or(|stored| stored.side != side)
    }

    /// Why a baseline's version cannot be measured again after all, as a clause.
    fn baseline_failure(&self) -> Option<String> {
        let stored = self
            .plan
            .stored
            .as_ref()
            .filter(|stored| stored.alone.is_none())?;
        let [ours, theirs] = &self.plan.sides;
        if let Some((_, build)) = self
            .unbuilt()
            .filter(|(side, _)| side.version == ours.version && ours.version != theirs.version)
        {
            return Some(format!(
                "the baseline's version can no longer be built: {}",
                build.failure.as_ref()?
            ));
        }
        let mismatches = self.sides().mismatches;
        let does_not_run = |mismatch: &&Mismatch| {
            !mismatch.optional
                && mismatch.failure_kind() != Some(FailureKind::Requests)
                && mismatch
                    .failed
                    .as_ref()
                    .is_some_and(|trial| trial.pairing.side == Some(stored.side))
        };
        mismatches.iter().find(does_not_run).map(|mismatch| {
            format!(
                "the baseline's version can no longer be measured: {}",
                mismatch.reason
            )
        })
    }

    /// The side whose latest build failed, and that build.
    pub fn unbuilt(&self) -> Option<(&PlannedSide, &BuildRecord)> {
        let sides = [Side::Good, Side::Bad].into_iter().zip(&self.plan.sides);
        sides
            .filter(|(side, _)| self.is_measured(*side))
            .find_map(|(_, side)| Some((side, self.failed_build(&side.version)?)))
    }

    pub fn next(&self) -> Option<Request> {
        let (question, sides) = (&self.plan.question, self.sides());
        let mut cells = question.cell_names();
        cells.retain(|cell| sides.is_comparable(cell));
        let more_for_failures = self.failures_call_for_more(&sides);
        if self.unbuilt().is_some() || cells.is_empty() || more_for_failures == Some(false) {
            return None;
        }
        let first = self
            .stands_alone()
            .map_or(Side::Good, Stored::measured_side);
        if question.awaits_survey() {
            return Some(Request {
                side: first,
                cells,
                stage: Stage::Fit,
                purpose: Purpose::Search,
            });
        }
        if let Some(stored) = self.stands_alone() {
            let is_done = self
                .against_stored(stored)
                .is_some_and(|(_, step)| step.done);
            let purpose = Purpose::Reproduce {
                pair: sides.rounds.len() as u32,
            };
            return (!is_done).then_some(Request {
                side: first,
                cells,
                stage: Stage::Compare,
                purpose,
            });
        }
        let (side, purpose) = match sides.next_step(&question.settings()) {
            CompareStep::Measure { side, purpose } => (side, purpose),
            CompareStep::Done(comparison)
                if more_for_failures == Some(true)
                    && [Judgement::Unchanged, Judgement::Improved]
                        .contains(&comparison.verdict) =>
            {
                bisect::next_in_turn(&question.settings(), &sides.paired())
            }
            CompareStep::Done(_) => return None,
        };
        Some(Request {
            side,
            cells,
            stage: Stage::Compare,
            purpose,
        })
    }

    /// Whether a failure left it without an answer. Its other trials must not give a pass without that one.
    fn is_spoilt(&self) -> bool {
        let sides = self.sides();
        self.next().is_none()
            && (self.obstacles(&sides).iter()).any(|obstacle| obstacle.log.is_some())
            && sides.so_far(&self.plan.question.settings()).verdict != Judgement::Regressed
    }

    /// Refuses a threshold that guards nothing, once each side has shown what it gives.
    fn check_thresholds(&self) -> Result<()> {
        let sides = self.sides();
        let has_worked = |side: Side| {
            let mut own = sides.rounds.iter().filter(|(on, _)| *on == side);
            !self.is_measured(side)
                || own.any(|(_, round)| !round.had_a_failure() && round.readings().next().is_some())
        };
        if !(has_worked(Side::Good) && has_worked(Side::Bad)) {
            return Ok(());
        }
        let readings = self.trials.iter().flat_map(|trial| &trial.readings);
        let stored = self.plan.stored.iter().flat_map(|stored| &stored.results);
        let measurements = (readings.map(|reading| &reading.measurement))
            .chain(stored.map(|result| &result.measurement));
        require(&self.plan.question.criteria(), measurements)
    }
}

/// Whether this question has been asked before, and answered.
pub fn is_finished(lab: &Lab<'_>, plan: &Plan) -> Result<bool> {
    Ok(earlier::<Plan>(lab, &plan.question)?.is_some_and(|record| record.next().is_none()))
}

/// The newest run that asked this question.
pub fn earlier<P: DeserializeOwned>(
    lab: &Lab<'_>,
    question: &Question,
) -> Result<Option<evidence::record::Record<P>>> {
    let store = lab.home.store()?;
    let run = store.run_with_key(&question.key)?;
    run.map(|run| evidence::record::Record::load(&store, run))
        .transpose()
}

/// Starts or takes up the comparison. Returns the record, and whether anything was measured now.
pub fn pursue(
    lab: &Lab<'_>,
    kind: &str,
    mut plan: Plan,
    contenders: &[Contender; 2],
    limits: &DecisionOptions,
    fresh: bool,
) -> Result<(Record, bool)> {
    let [good, bad] = contenders.each_ref().map(|side| &side.version);
    plan.question.pins.note(lab.history(), good, bad);
    let is_outdated = |record: Record| {
        record.is_spoilt() || lab.has_a_moving_version() && record.next().is_none()
    };
    let fresh = fresh || earlier::<Plan>(lab, &plan.question)?.is_some_and(is_outdated);
    let mut journal = Journal::open(lab, kind, &plan.question.key, &plan, fresh)?;
    let trials_before = if journal.resumed {
        resume(&mut journal, plan, contenders)?
    } else {
        0
    };
    let record = drive(&mut journal, contenders, limits)?;
    record.require_a_sound_machine()?;
    let measured = record.trials.len() > trials_before;
    Ok((record, measured))
}

/// Goes on until the comparison is finished or a limit is reached.
fn drive(
    journal: &mut Journal<'_>,
    contenders: &[Contender; 2],
    limits: &DecisionOptions,
) -> Result<Record> {
    loop {
        let record = Record::load(&journal.store, journal.run.clone())?;
        check_metrics(&record.plan.question, &record.trials)?;
        record.check_thresholds()?;
        let good = (
            &contenders[0].version,
            record.plan.names()[0],
            &contenders[0].variant,
        );
        if journal.check_levels(good, &record.plan.question, &record.trials)? {
            continue;
        }
        if let Some(cause) = record.baseline_failure() {
            let mut plan = record.plan;
            plan.stored
                .iter_mut()
                .for_each(|stored| stored.alone = Some(cause.clone()));
            journal.save_plan(&plan)?;
            continue;
        }
        let Some(next) = record.next() else {
            return Ok(record);
        };
        let (names, index) = (record.plan.names(), usize::from(next.side == Side::Bad));
        let step = Step {
            version: &contenders[index].version,
            name: names[index],
            variant: &contenders[index].variant,
            cells: &next.cells,
            stage: next.stage,
            purpose: next.purpose,
            side: Some(next.side),
            standing: format!("comparing {} and {}", names[0], names[1]),
        };
        let mut plan = record.plan.clone();
        let limit = journal.limit_before(&step, &plan.question, record.cost(), limits)?;
        plan.question.stop_at(limit);
        if plan.question.stopped.is_some() {
            journal.save_plan(&plan)?;
            return Record::load(&journal.store, journal.run.clone());
        }
        let is_early = next.side == Side::Good
            && journal.measures_before_building(&contenders[1].version, &record.trials);
        let mut is_built = |side: Side, index: usize| {
            Ok::<_, Error>(
                !record.is_measured(side)
                    || journal.pin(&contenders[index].version, names[index])?,
            )
        };
        if is_built(Side::Good, 0)? && (is_early || is_built(Side::Bad, 1)?) {
            journal.take(&step, &mut plan.question, &record.trials)?;
        }
        if record.plan.question.awaits_survey() {
            journal.save_plan(&plan)?;
        }
    }
}

/// Takes up a stored comparison. A side that did not build gets another chance. Returns its trials so far.
fn resume(
    journal: &mut Journal<'_>,
    asked_again: Plan,
    contenders: &[Contender; 2],
) -> Result<usize> {
    let record = Record::load(&journal.store, journal.run.clone())?;
    let mut plan = Plan {
        sides: asked_again.sides,
        ..record.plan.clone()
    };
    plan.question.resume(asked_again.question);
    if record.unbuilt().is_some() {
        for (contender, name) in contenders.iter().zip(plan.names()) {
            journal.pin(&contender.version, name)?;
        }
    }
    journal.save_plan(&plan)?;
    Ok(record.trials.len())
}
