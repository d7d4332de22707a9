//! A comparison of two sides, measured in turn until the answer is clear.

use baselines::{BuildRecord, Run, Store};
use bisect::{CompareStep, Purpose, Side};
use engine::Version;
use serde::{Deserialize, Serialize};

use crate::cli::options::DecisionOptions;
use crate::error::Result;
use crate::evidence::cost::Cost;
use crate::evidence::question::Question;
use crate::evidence::round::{Stage, Trial, rounds};
use crate::evidence::sides::{Sides, Tolerance};
use crate::lab::Variant;
use crate::lab::checks::check_metrics;
use crate::lab::journal::{Journal, Step};

pub const KIND: &str = "compare";

/// The store keeps this as JSON: a field is never renamed, and a new one needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The good side, then the bad side.
    pub sides: [PlannedSide; 2],
    pub question: Question,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedSide {
    pub given: String,
    pub version: String,
    /// Tells the sides apart even where they are one version.
    pub name: String,
}

impl Plan {
    pub fn names(&self) -> [&str; 2] {
        self.sides.each_ref().map(|side| side.name.as_str())
    }
}

/// One side, ready to be measured.
pub struct Contender {
    pub version: Version,
    pub variant: Variant,
}

pub struct Record {
    pub run: Run,
    pub plan: Plan,
    pub trials: Vec<Trial>,
    pub builds: Vec<BuildRecord>,
}

pub struct Request {
    side: Side,
    cells: Vec<String>,
    stage: Stage,
    purpose: Purpose,
}

impl Record {
    pub fn load(store: &Store, run: Run) -> Result<Self> {
        Ok(Self {
            plan: store.plan(&run.id)?,
            trials: store.trials(&run.id)?,
            builds: store.builds(&run.id)?,
            run,
        })
    }

    pub fn sides(&self) -> Sides<'_> {
        let question = &self.plan.question;
        let counted = rounds(&self.trials).into_iter().filter(|round| {
            round.first().step >= question.retry_from_step || !round.had_a_failure()
        });
        let sided = counted.filter_map(|round| Some((round.pairing().side?, round)));
        Sides::new(
            sided.collect(),
            self.plan.names(),
            question,
            Tolerance::Strict,
        )
    }

    /// The side whose latest build failed, and that build.
    pub fn unbuilt(&self) -> Option<(&PlannedSide, &BuildRecord)> {
        self.plan.sides.iter().find_map(|side| {
            let latest = self
                .builds
                .iter()
                .rfind(|build| build.version == side.version)?;
            latest.failure.is_some().then_some((side, latest))
        })
    }

    pub fn next(&self) -> Option<Request> {
        let (question, sides) = (&self.plan.question, self.sides());
        let mut cells = question.cell_names();
        cells.retain(|cell| sides.is_comparable(cell));
        if self.unbuilt().is_some() || cells.is_empty() {
            return None;
        }
        if question.awaits_survey() {
            return Some(Request {
                side: Side::Good,
                cells,
                stage: Stage::Fit,
                purpose: Purpose::Search,
            });
        }
        match sides.next_step(&question.settings()) {
            CompareStep::Measure { side, purpose } => Some(Request {
                side,
                cells,
                stage: Stage::Compare,
                purpose,
            }),
            CompareStep::Done(_) => None,
        }
    }

    pub fn cost(&self) -> Cost {
        Cost::of(&self.builds, &self.trials)
    }
}

/// Goes on until the comparison is finished or a limit is reached.
pub fn drive(
    journal: &mut Journal<'_>,
    contenders: &[Contender; 2],
    limits: &DecisionOptions,
) -> Result<Record> {
    loop {
        let record = Record::load(&journal.store, journal.run.clone())?;
        check_metrics(&record.plan.question, &record.trials)?;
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
        plan.question.stopped =
            journal.limit_before(&step, &plan.question, record.cost(), limits)?;
        if plan.question.stopped.is_some() {
            journal.save_plan(&plan)?;
            return Record::load(&journal.store, journal.run.clone());
        }
        if journal.pin(&contenders[0].version, names[0])?
            && journal.pin(&contenders[1].version, names[1])?
        {
            journal.take(&step, &mut plan.question, &record.trials)?;
        }
        if record.plan.question.awaits_survey() {
            journal.save_plan(&plan)?;
        }
    }
}

/// Takes up a stored comparison. A side that failed gets another chance. Returns its trials so far.
pub fn resume(
    journal: &mut Journal<'_>,
    asked_again: Plan,
    contenders: &[Contender; 2],
) -> Result<usize> {
    let record = Record::load(&journal.store, journal.run.clone())?;
    let mut plan = Plan {
        sides: asked_again.sides,
        question: record.plan.question.clone(),
    };
    plan.question.resume(asked_again.question);
    if record.unbuilt().is_some() {
        for (contender, name) in contenders.iter().zip(plan.names()) {
            journal.pin(&contender.version, name)?;
        }
    }
    if record.next().is_none()
        && record
            .sides()
            .mismatches
            .iter()
            .any(|mismatch| mismatch.failed.is_some())
    {
        plan.question.retry_after(&record.trials);
    }
    journal.save_plan(&plan)?;
    Ok(record.trials.len())
}
