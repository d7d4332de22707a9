//! The loop of a run: read the record, assess it, take the next step.

use engine::{BuildState, Version};

use super::assess::{Assessment, Request, Standing, assess};
use super::conclusion::LESS_NOISE;
use super::forecast::{Forecast, typical_build_seconds};
use super::plan::Plan;
use super::record::Record;
use crate::cli::options::DecisionOptions;
use crate::error::Result;
use crate::evidence::series::SeriesId;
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
    let (mut narrator, plain) = (Narrator::default(), Variant::default());
    loop {
        // Read afresh each time, so that a mark made meanwhile takes effect.
        let record = Record::load(&journal.store, journal.run.clone())?;
        let plan = &record.plan;
        let bad = &versions[plan.bad()];
        let is_early = record.failed_builds().is_empty()
            && journal.measures_before_building(bad, &record.trials);
        if journal.has_workers() && !is_early {
            return super::parallel::drive(journal, versions, limits);
        }
        check_metrics(&plan.question, &record.trials)?;
        if journal.check_levels(
            (&versions[0], plan.name(0), &plain),
            &plan.question,
            &record.trials,
        )? {
            continue;
        }
        let assessment = assess(&record, &build_seconds(journal, &record, versions));
        let Some(next) = &assessment.next else {
            drop(assessment);
            return Ok(record);
        };
        let mut step = step_of(next, plan, versions, &plain);
        let mut plan = plan.clone();
        let limit = journal.limit_before(&step, &plan.question, record.cost(), limits)?;
        plan.question.stop_at(limit);
        if plan.question.stopped.is_some() {
            journal.save_plan(&plan)?;
            return Record::load(&journal.store, journal.run.clone());
        }
        // Both ends are built first, so that one that does not build costs one trial at most.
        if !(journal.pin(&versions[0], plan.name(0))?
            && (is_early || journal.pin(bad, plan.name(plan.bad()))?))
        {
            continue;
        }
        step.standing = narrator.narrate(journal, &record, &assessment, next, limits);
        journal.take(&step, &mut plan.question, &record.trials)?;
        if record.plan.question.awaits_survey() {
            journal.save_plan(&plan)?;
        }
    }
}

pub(super) fn step_of<'a>(
    request: &'a Request,
    plan: &'a Plan,
    versions: &'a [Version],
    variant: &'a Variant,
) -> Step<'a> {
    Step {
        version: &versions[request.version],
        name: plan.name(request.version),
        variant,
        cells: &request.cells,
        stage: request.stage.clone(),
        purpose: request.purpose,
        side: None,
        standing: String::new(),
    }
}

/// Says, once each, what the search is on and what it will cost.
#[derive(Default)]
pub(super) struct Narrator {
    focus: Option<SeriesId>,
    has_forecast: bool,
}

impl Narrator {
    /// Returns where the run stands, in a few words.
    pub fn narrate(
        &mut self,
        journal: &Journal<'_>,
        record: &Record,
        assessment: &Assessment<'_>,
        next: &Request,
        limits: &DecisionOptions,
    ) -> String {
        let (progress, mut forecast) =
            (journal.lab.progress, Forecast::of(record, assessment, next));
        // The forecast is for one trial after another.
        if journal.has_workers() && journal.crew().options().jobs > 1 {
            forecast.trials_left = None;
        }
        if let Standing::Searching { trail, .. } = &assessment.standing
            && assessment.ends.series.len() > 1
            && self.focus.replace(trail.series.clone()).as_ref() != Some(&trail.series)
        {
            progress.say(&format!(
                "The gap shows most cheaply in {}{}.",
                trail.series.metric.name(),
                words::at_whole_workload(&trail.series.label)
            ));
        }
        if !self.has_forecast
            && let Some(line) = early_forecast(record, assessment, &forecast, limits)
        {
            progress.say(&line);
            self.has_forecast = true;
        }
        forecast.in_words()
    }
}

pub(super) fn build_seconds(
    journal: &Journal<'_>,
    record: &Record,
    versions: &[Version],
) -> Vec<f64> {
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
    if limits.spent_before.trials + record.trials.len() + trials > limits.max_trials {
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
