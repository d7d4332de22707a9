//! Makes a baseline: the same workloads on one version, over several fresh starts.

use bisect::{Purpose, Side};
use engine::Version;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::fit::INCIDENTAL;
use super::{Baseline, FORMAT, SavedReading, SavedTrial};
use crate::cli::options::DecisionOptions;
use crate::error::{Error, Kind, Result};
use crate::evidence::cost::Cost;
use crate::evidence::question::Question;
use crate::evidence::round::{Stage, Trial, rounds};
use crate::evidence::sides::{Sides, Tolerance};
use crate::lab::checks::{check_metrics, unmeasured};
use crate::lab::journal::{Journal, Step};
use crate::lab::{Lab, Variant};
use crate::report::words;

const KIND: &str = "baseline";

/// The store keeps this as JSON: a field is never renamed, and a new one needs a default.
#[derive(Serialize, Deserialize)]
struct Plan {
    question: Question,
    /// It made its baseline or failed, so that the same command starts anew.
    ended: bool,
}

pub struct Order<'a> {
    pub name: &'a str,
    pub given: &'a str,
    pub version: &'a Version,
    /// Of each workload.
    pub starts: usize,
    pub limits: &'a DecisionOptions,
}

/// Returns the baseline and what its reader should know. An interrupted call is taken up by the next.
pub fn measure(lab: &Lab<'_>, order: &Order<'_>) -> Result<(Baseline, Vec<String>)> {
    let question = lab.question(order.limits, json!([KIND, order.name, order.version.id]))?;
    let store = lab.home.store()?;
    let earlier = store
        .run_with_key(&question.key)?
        .map(|run| store.plan::<Plan>(&run.id))
        .transpose()?;
    // An engine that has no version may have changed meanwhile.
    let earlier = earlier.filter(|plan| !plan.ended && !lab.supply.project.unversioned);
    let fresh = earlier.is_none();
    let mut plan = earlier.unwrap_or(Plan {
        question,
        ended: false,
    });
    let mut journal = Journal::open(lab, KIND, &plan.question.key, &plan, fresh)?;
    journal.require(order.version)?;
    loop {
        let trials: Vec<Trial> = store.trials(&journal.run.id)?;
        check_metrics(&plan.question, &trials)?;
        let counted = rounds(&trials)
            .into_iter()
            .filter(|round| round.pairing().side.is_some());
        let sides = Sides::new(
            counted.map(|round| (Side::Good, round)).collect(),
            [&order.version.short; 2],
            &plan.question,
            Tolerance::Strict,
        );
        let mut cells = plan.question.cell_names();
        cells.retain(|cell| sides.is_comparable(cell));
        let worked = |cell: &String| {
            sides
                .rounds
                .iter()
                .filter(|(_, round)| round.outcome_of(cell) == Some(Ok(())))
                .count()
        };
        let done = cells.iter().map(worked).min().unwrap_or(0);
        let failure = sides.mismatches.iter().find(|mismatch| !mismatch.optional);
        if failure.is_some() || done >= order.starts {
            plan.ended = true;
            journal.save_plan(&plan)?;
            if let Some(failure) = failure {
                return Err(unmeasured(
                    order.version,
                    &failure.reason,
                    failure.failed.as_ref().map_or("", |trial| &trial.log),
                ));
            }
            let left_out = sides.mismatches.iter().map(|mismatch| mismatch.left_out());
            let warnings = plan
                .question
                .warnings()
                .into_iter()
                .chain(left_out)
                .chain(sides.warnings())
                .collect();
            return Ok((gather(&journal, order, &plan.question, &sides)?, warnings));
        }
        let step = Step {
            version: order.version,
            name: &order.version.short,
            variant: &Variant::default(),
            cells: &cells,
            stage: if plan.question.awaits_survey() {
                Stage::Fit
            } else {
                Stage::Bench
            },
            purpose: Purpose::Search,
            side: Some(Side::Good),
            standing: format!("start {} of {}", done + 1, order.starts),
        };
        let cost = Cost::of(&store.builds(&journal.run.id)?, &trials);
        if let Some(limit) = journal.limit_before(&step, &plan.question, cost, order.limits)? {
            return Err(Error::new(
                Kind::Untestable,
                format!(
                    "{} after {done} of {}, so nothing was saved",
                    limit.reason,
                    words::count(order.starts, "start")
                ),
                "raise --budget or --max-trials, or lower --trials: the finished trials are kept",
            ));
        }
        journal.take(&step, &mut plan.question, &trials)?;
        journal.save_plan(&plan)?;
    }
}

fn gather(
    journal: &Journal<'_>,
    order: &Order<'_>,
    question: &Question,
    sides: &Sides<'_>,
) -> Result<Baseline> {
    let mut workloads = question.cells.clone();
    workloads.retain(|cell| cell.shortens.is_none());
    for cell in &mut workloads {
        INCIDENTAL
            .iter()
            .for_each(|field| cell.conditions.set(*field, ""));
    }
    let trials = sides.rounds.iter().flat_map(|(_, round)| {
        let saved = move |trial: &Trial| SavedTrial {
            started_at: words::timestamp(trial.started_at).unwrap_or_default(),
            seconds: trial.seconds,
            readings: trial
                .readings
                .iter()
                .filter(|reading| {
                    sides.is_comparable(&reading.cell)
                        && round.outcome_of(&reading.cell) == Some(Ok(()))
                })
                .map(|reading| SavedReading {
                    cell: reading.cell.clone(),
                    workload: reading.workload.clone(),
                    measurement: reading.measurement.clone(),
                })
                .collect(),
        };
        round.trials().iter().map(saved)
    });
    Ok(Baseline {
        baseline_format: FORMAT,
        name: order.name.to_owned(),
        saved_at: words::timestamp(baselines::now_ms()).unwrap_or_default(),
        given: order.given.to_owned(),
        version: (!journal.lab.supply.project.unversioned).then(|| order.version.clone()),
        origin: journal
            .store
            .builds(&journal.run.id)?
            .pop()
            .map(|build| build.origin)
            .unwrap_or_default(),
        host: question.host.clone(),
        survey: question.survey.clone(),
        workloads,
        trials: trials.filter(|trial| !trial.readings.is_empty()).collect(),
    })
}
