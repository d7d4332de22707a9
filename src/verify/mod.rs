//! A good side, a bad side and a fix, measured in turn until it is clear how much the fix recovers.

pub mod assess;
pub mod files;
pub mod fix;

use crate::evidence;
use baselines::BuildRecord;
use bisect::Role;
use serde::{Deserialize, Serialize};

use crate::cli::options::DecisionOptions;
use crate::commands::run::nothing_measured;
use crate::duel::{Contender, PlannedSide, earlier};
use crate::error::Result;
use crate::evidence::question::Question;
use crate::lab::checks::check_metrics;
use crate::lab::journal::{Journal, Step};
use crate::lab::{Lab, Variant};
use crate::report::verify::Verification;
use assess::Assessment;

pub const KIND: &str = "verify";

/// The store keeps this as JSON: a field is never renamed, and a new one needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// Good, bad, fix.
    pub sides: [PlannedSide; 3],
    pub question: Question,
    /// The good or the bad side has arguments or variables of its own.
    pub varied: bool,
    /// No version was named: the sides are the engine as the commands find it.
    #[serde(default)]
    pub unversioned: bool,
    /// All that the fix's trials get beyond the common ones, for the next command.
    pub fix_args: Vec<String>,
    /// Each as `NAME=VALUE`.
    pub fix_env: Vec<String>,
}

impl Plan {
    pub fn names(&self) -> [&str; 3] {
        self.sides.each_ref().map(|side| side.name.as_str())
    }
}

pub type Record = evidence::record::Record<Plan>;

impl Record {
    /// A side whose latest build failed, and that build.
    pub fn unbuilt(&self) -> Option<(&PlannedSide, &BuildRecord)> {
        self.plan
            .sides
            .iter()
            .find_map(|side| Some((side, self.failed_build(&side.version)?)))
    }
}

/// Starts or takes up the verification, and goes on until it is finished or a limit is reached.
/// Sides and contenders come as good, bad, fix.
pub fn pursue(
    lab: &Lab<'_>,
    sides: [PlannedSide; 3],
    contenders: &[Contender; 3],
    question: Question,
    limits: &DecisionOptions,
    fresh: bool,
) -> Result<Verification> {
    let [good, bad, fix] = contenders.each_ref().map(|contender| &contender.variant);
    let assignments = fix
        .env
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let plan = Plan {
        sides,
        question,
        varied: [good, bad].iter().any(|own| **own != Variant::default()),
        unversioned: lab.supply.project.unversioned,
        fix_args: fix.args.clone(),
        fix_env: assignments.collect(),
    };
    let earlier = earlier(lab, &plan.question)?;
    let fresh = fresh || earlier.is_some_and(|record| Assessment::of(&record).is_spoilt());
    let mut journal = Journal::open(lab, KIND, &plan.question.key, &plan, fresh)?;
    let trials_before = match journal.resumed {
        true => resume(&mut journal, plan, contenders)?,
        false => 0,
    };
    let record = drive(&mut journal, contenders, limits)?;
    let mut report = Verification::of_record(&record);
    if report.finished && record.trials.len() == trials_before {
        report.warnings.extend(nothing_measured(&record.trials));
    }
    Ok(report)
}

fn drive(
    journal: &mut Journal<'_>,
    contenders: &[Contender; 3],
    limits: &DecisionOptions,
) -> Result<Record> {
    loop {
        let record = Record::load(&journal.store, journal.run.clone())?;
        check_metrics(&record.plan.question, &record.trials)?;
        let Some(next) = Assessment::of(&record).next() else {
            return Ok(record);
        };
        let (names, at) = (record.plan.names(), next.role as usize);
        let step = Step {
            version: &contenders[at].version,
            name: names[at],
            variant: &contenders[at].variant,
            cells: &next.cells,
            stage: next.stage,
            purpose: next.purpose,
            side: None,
            standing: format!("verifying {}", names[Role::Fix as usize]),
        };
        let mut plan = record.plan.clone();
        let limit = journal.limit_before(&step, &plan.question, record.cost(), limits)?;
        plan.question.stop_at(limit);
        if plan.question.stopped.is_some() {
            journal.save_plan(&plan)?;
            return Record::load(&journal.store, journal.run.clone());
        }
        if build_all(journal, contenders, names)? {
            journal.take(&step, &mut plan.question, &record.trials)?;
        }
        if record.plan.question.awaits_survey() {
            journal.save_plan(&plan)?;
        }
    }
}

/// False once one does not build. The fix goes first, being the likeliest to fail.
fn build_all(
    journal: &mut Journal<'_>,
    contenders: &[Contender; 3],
    names: [&str; 3],
) -> Result<bool> {
    let is_new = |at: &usize| {
        contenders[..*at]
            .iter()
            .all(|earlier| earlier.version.id != contenders[*at].version.id)
    };
    for at in (0..3).rev().filter(is_new) {
        if !journal.pin(&contenders[at].version, names[at])? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A side that did not build gets another chance. Returns the number of trials so far.
fn resume(
    journal: &mut Journal<'_>,
    asked_again: Plan,
    contenders: &[Contender; 3],
) -> Result<usize> {
    let record = Record::load(&journal.store, journal.run.clone())?;
    let mut plan = Plan {
        sides: asked_again.sides,
        ..record.plan.clone()
    };
    plan.question.resume(asked_again.question);
    if record.unbuilt().is_some() {
        build_all(journal, contenders, plan.names())?;
    }
    journal.save_plan(&plan)?;
    Ok(record.trials.len())
}
