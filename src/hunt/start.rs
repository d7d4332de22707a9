//! Starts or takes up a run, sees it through, and follows its leads.

use bisect::Find;
use engine::{Range, Version};
use serde_json::json;

use super::assess::{Standing, assess};
use super::dependencies::Inside;
use super::drive::drive;
use super::follow::follow_up;
use super::plan::{KIND, Plan};
use super::record::Record;
use crate::cli::load_options::LoadOptions;
use crate::cli::options::{DecisionOptions, EngineOptions};
use crate::commands::Invocation;
use crate::error::Result;
use crate::evidence::series::SeriesId;
use crate::lab::Lab;
use crate::lab::journal::Journal;
use crate::report::words;

/// Images, then wheels, then source, then a merge within a merge.
const DEEPEST: usize = 5;

/// What stays the same from a run to its follow-ups.
pub struct Hunt<'a> {
    pub invocation: &'a Invocation,
    pub load: &'a LoadOptions,
    pub find: Find,
    pub fresh: bool,
    /// Search the dependencies that a culprit moves.
    pub descend: bool,
}

impl Hunt<'_> {
    /// `parent` is the run that this one follows up, and the series in which that one found the change.
    pub fn plan(
        &self,
        lab: &Lab<'_>,
        range: &Range,
        [good_given, bad_given]: [String; 2],
        decision: &DecisionOptions,
        parent: Option<(&Record, &SeriesId)>,
    ) -> Result<Plan> {
        let (history, versions) = (lab.history(), &range.versions);
        let ids: Vec<&str> = versions.iter().map(|version| version.id.as_str()).collect();
        let mut question = lab.question(
            decision,
            json!([
                KIND,
                ids,
                self.find,
                parent.map(|(parent, series)| (&parent.run.id, series))
            ]),
        )?;
        question.notes.extend(range.note.clone());
        if let Some((parent, series)) = parent {
            question.survey = parent.plan.question.survey.clone();
            question.cells = lab.plan_cells(question.survey.as_ref())?;
            question.cells.retain(|cell| cell.name == series.cell);
            question
                .cells
                .iter_mut()
                .for_each(|cell| (cell.shortens, cell.optional) = (None, false));
            question.metrics = vec![series.metric.clone()];
        }
        let mut plan = Plan {
            versions: versions.clone(),
            fork: range.fork,
            unlikely: Vec::new(),
            twins: Vec::new(),
            repo: history
                .default_ends()
                .is_none()
                .then(|| history.identity().to_owned()),
            good_given,
            bad_given,
            web: history
                .commit_url(&versions[0])
                .and_then(|url| Some(url.rsplit_once("/commit/")?.0.to_owned())),
            find: self.find,
            method: lab.supply.method,
            engine: lab.preset().map(|preset| preset.name.clone()),
            follow_ups: Vec::new(),
            dependencies: Vec::new(),
            merges: super::merges::in_range(history, range),
            inside: lab.supply.project.held.as_ref().map(|held| Inside {
                name: held.dependency.clone(),
                at: held.engine.clone(),
            }),
            question,
        };
        plan.unlikely = (1..versions.len())
            .filter(|at| history.touches_only_docs_or_tests(&versions[plan.commit_at(*at)]))
            .collect();
        let twin = |own: usize| {
            Some((
                own,
                (range.fork + 1..versions.len())
                    .find(|at| history.are_twins(&versions[own - 1], &versions[*at]))?,
            ))
        };
        plan.twins = (1..=range.fork).filter_map(twin).collect();
        Ok(plan)
    }

    /// Returns the record, and whether anything was measured now.
    pub fn pursue(
        &self,
        lab: &Lab<'_>,
        plan: Plan,
        options: &EngineOptions,
        limits: &DecisionOptions,
    ) -> Result<(Record, bool)> {
        let journal = Journal::open(lab, KIND, &plan.question.key, &plan, self.fresh)?;
        let bad = plan.versions[plan.bad()].clone();
        self.see_through(
            journal,
            plan,
            Level {
                options,
                limits: limits.clone(),
                bad: &bad,
                depth: 0,
            },
        )
    }

    pub(super) fn see_through(
        &self,
        mut journal: Journal<'_>,
        plan: Plan,
        level: Level<'_>,
    ) -> Result<(Record, bool)> {
        let versions = plan.versions.clone();
        let (id, candidates) = (&journal.run.id, words::count(plan.bad(), "candidate"));
        let verb = if journal.resumed {
            "Taking up"
        } else {
            "Starting"
        };
        self.invocation.progress.say(&format!(
            "{verb} run {id}: {candidates} after {}, up to {}.",
            plan.name(0),
            plan.name(plan.bad())
        ));
        let trials_before = if journal.resumed {
            resume(&mut journal, plan, &versions)?
        } else {
            0
        };
        let mut record = drive(&mut journal, &versions, &level.limits)?;
        while let Some(at) = unbuilt_suspect(&record)
            && journal.retry_build(&versions[at], record.plan.name(at))?
        {
            record = drive(&mut journal, &versions, &level.limits)?;
        }
        record = Record::load(&journal.store, journal.run.clone())?;
        super::pins::note_pins(&journal, &mut record, &versions)?;
        journal.step_aside();
        let followed = level.depth < DEEPEST && follow_up(self, &journal, &record, &level)?;
        let measured = followed || record.trials.len() > trials_before;
        Ok((Record::load(&journal.store, journal.run.clone())?, measured))
    }
}

/// What differs from a run to its follow-ups.
pub(super) struct Level<'a> {
    pub options: &'a EngineOptions,
    pub limits: DecisionOptions,
    /// The user's own bad end.
    pub bad: &'a Version,
    pub depth: usize,
}

/// The first version that a finished search could not clear because it did not build.
fn unbuilt_suspect(record: &Record) -> Option<usize> {
    let assessment = assess(record, &[]);
    let (Standing::Searching { verdict, .. }, None) = (&assessment.standing, &assessment.next)
    else {
        return None;
    };
    let is_suspect = |at: &usize| {
        verdict
            .culprits
            .iter()
            .any(|finding| finding.suspects.contains(at))
    };
    record.failed_builds().into_keys().find(is_suspect)
}

/// Returns how many trials the run had. An end that failed gets another chance.
fn resume(journal: &mut Journal<'_>, asked_again: Plan, versions: &[Version]) -> Result<usize> {
    let record = Record::load(&journal.store, journal.run.clone())?;
    let assessment = assess(&record, &[]);
    let mut plan = Plan {
        good_given: asked_again.good_given,
        bad_given: asked_again.bad_given,
        ..record.plan.clone()
    };
    plan.question.resume(asked_again.question);
    let end_failed = match &assessment.standing {
        Standing::EndUnbuilt(end) => journal
            .pin(&versions[*end], plan.name(*end))
            .map(|_| false)?,
        Standing::NothingComparable => assessment
            .mismatches
            .iter()
            .any(|mismatch| mismatch.failed.is_some()),
        Standing::Searching { verdict, .. } => verdict.reason == bisect::Reason::EndUntestable,
        _ => false,
    };
    if end_failed {
        plan.question.retry_after(&record.trials);
    }
    journal.save_plan(&plan)?;
    Ok(record.trials.len())
}
