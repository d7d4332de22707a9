//! The loop of a run: read the record, assess it, take the next step.

use engine::{BuildState, Version};

use super::assess::{Assessment, Standing, assess};
use super::conclusion::LESS_NOISE;
use super::forecast::{Forecast, typical_build_seconds};
use super::record::Record;
use crate::cli::options::DecisionOptions;
use crate::error::Result;
use crate::lab::Variant;
use crate::lab::checks::check_metrics;
use crate::lab::journal::{Journal, Step};
use crate::report::words;

/// A forecast of more trials than this is worth a line of advice.
const MANY_TRIALS: usize = 40;
/// The noise is little more than a guess before this many trials.
const TRIALS_BEFORE_FORECAST: usize = 6;

/// Goes on until the run is finished or a limit is reached. `versions` are the plan's, unmasked.
pub fn drive(
    journal: &mut Journal<'_>,
    versions: &[Version],
    limits: &DecisionOptions,
) -> Result<Record> {
    let mut forecast_given = false;
    let mut focus_given = None;
    loop {
        // Read afresh each time, so that a mark made meanwhile takes effect.
        let record = Record::load(&journal.store, journal.run.clone())?;
        let plan = &record.plan;
        check_metrics(&plan.question, &record.trials)?;
        let assessment = assess(&record, &build_seconds(journal, &record, versions));
        let Some(next) = &assessment.next else {
            drop(assessment);
            return Ok(record);
        };
        let forecast = Forecast::of(&record, &assessment, next);
        let step = Step {
            version: &versions[next.version],
            name: plan.name(next.version),
            variant: &Variant::default(),
            cells: &next.cells,
            stage: next.stage.clone(),
            purpose: next.purpose,
            side: None,
            standing: forecast.in_words(),
        };
        let mut plan = plan.clone();
        plan.question.stopped =
            journal.limit_before(&step, &plan.question, record.cost(), limits)?;
        if plan.question.stopped.is_some() {
            journal.save_plan(&plan)?;
            return Record::load(&journal.store, journal.run.clone());
        }
        // Both ends are built first, so that one that does not build costs no trial.
        if !(journal.pin(&versions[0], plan.name(0))?
            && journal.pin(&versions[plan.bad()], plan.name(plan.bad()))?)
        {
            continue;
        }
        if let Standing::Searching { trail, .. } = &assessment.standing
            && assessment.ends.series.len() > 1
            && focus_given.replace(trail.series.clone()).as_ref() != Some(&trail.series)
        {
            let (metric, workload) = (
                trail.series.metric.name(),
                words::workload(&trail.series.label),
            );
            journal.lab.progress.say(&format!(
                "The gap shows most cheaply in {metric}, at {workload}."
            ));
        }
        if !forecast_given
            && let Some(line) = early_forecast(&record, &assessment, &forecast, limits)
        {
            journal.lab.progress.say(&line);
            forecast_given = true;
        }
        journal.take(&step, &mut plan.question, &record.trials)?;
        if record.plan.question.awaits_survey() {
            journal.save_plan(&plan)?;
        }
    }
}

fn build_seconds(journal: &Journal<'_>, record: &Record, versions: &[Version]) -> Vec<f64> {
    let typical = typical_build_seconds(record)
        .or(journal.pinned_build_seconds())
        .unwrap_or(0.0);
    let still_to_pay = |version| match journal.lab.supply.state(version) {
        BuildState::Absent => typical,
        BuildState::Built | BuildState::Failed(_) => 0.0,
    };
    versions.iter().map(still_to_pay).collect()
}

fn early_forecast(
    record: &Record,
    assessment: &Assessment<'_>,
    forecast: &Forecast,
    limits: &DecisionOptions,
) -> Option<String> {
    let noise = assessment
        .progress?
        .noise
        .filter(|_| record.trials.len() >= TRIALS_BEFORE_FORECAST)?;
    let (trials, seconds) = (forecast.trials_left?, forecast.seconds_left?);
    let mut line = format!(
        "Trials vary by about {}, so expect about {} more, or {}.",
        words::percent(noise),
        words::count(trials, "trial"),
        words::duration(seconds)
    );
    if record.trials.len() + trials > limits.max_trials {
        line.push_str(&format!(
            " That is beyond --max-trials {}.",
            limits.max_trials
        ));
    }
    Some(if trials > MANY_TRIALS {
        format!("{line} {LESS_NOISE}")
    } else {
        line
    })
}
