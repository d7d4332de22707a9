//! `perfbisect run`: reproduce, search, confirm and report.

use engine::{History, Range, Version};
use serde_json::json;

use super::Invocation;
use crate::cli::load_options::LoadOptions;
use crate::cli::options::{DecisionOptions, EngineOptions, HistoryOptions, RangeOptions};
use crate::error::{Error, Result};
use crate::evidence::round::Trial;
use crate::hunt::assess::{Standing, assess};
use crate::hunt::drive::drive;
use crate::hunt::plan::{KIND, Plan};
use crate::hunt::record::Record;
use crate::lab::journal::Journal;
use crate::lab::{self, Lab};
use crate::report::{self, Output, words};

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(flatten)]
    pub range: RangeOptions,
    #[command(flatten)]
    pub history: HistoryOptions,
    #[command(flatten)]
    pub engine: EngineOptions,
    #[command(flatten)]
    pub load: LoadOptions,
    #[command(flatten)]
    pub decision: DecisionOptions,
    /// Start a new run that reuses no trial, and try failed builds again
    #[arg(long)]
    pub fresh: bool,
    /// List what would be measured, and build nothing
    #[arg(long)]
    pub dry_run: bool,
}

pub struct Ends {
    /// As the user gave them.
    pub given: [String; 2],
    pub range: Range,
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    search(args, invocation, false)
}

pub fn search(args: &Args, invocation: &Invocation, simulated: bool) -> Result<Output> {
    let history = lab::open_history(&args.history, invocation)?;
    let Ends {
        given: [good_given, bad_given],
        range,
    } = ends(&history, &args.range)?;
    let lab = Lab::open(invocation, history, &args.engine, &args.load, args.fresh)?;
    let ids: Vec<&str> = range
        .versions
        .iter()
        .map(|version| version.id.as_str())
        .collect();
    let mut question = lab.question(&args.decision, json!([KIND, ids, args.range.find]))?;
    question.notes.extend(range.note.clone());
    let plan = Plan {
        versions: range.versions.clone(),
        jumps: range.jumps.clone(),
        repo: lab
            .history
            .default_ends()
            .is_none()
            .then(|| lab.history.identity().to_owned()),
        good_given,
        bad_given,
        web: lab
            .history
            .commit_url(&range.versions[0])
            .and_then(|url| Some(url.rsplit_once("/commit/")?.0.to_owned())),
        find: args.range.find,
        simulated,
        question,
    };

    if args.dry_run {
        return lab.dry_run(&format!(
            "on {} after {}, up to {}",
            words::count(plan.bad(), "candidate"),
            plan.name(0),
            plan.name(plan.bad())
        ));
    }
    let mut journal = Journal::open(&lab, KIND, &plan.question.key, &plan, args.fresh)?;
    let (id, candidates) = (&journal.run.id, words::count(plan.bad(), "candidate"));
    let verb = if journal.resumed {
        "Taking up"
    } else {
        "Starting"
    };
    lab.progress.say(&format!(
        "{verb} run {id}: {candidates} after {}, up to {}.",
        plan.name(0),
        plan.name(plan.bad())
    ));
    let trials_before = if journal.resumed {
        resume(&mut journal, plan, &range.versions)?
    } else {
        0
    };
    let record = drive(&mut journal, &range.versions, &args.decision)?;

    let assessment = assess(&record, &[]);
    let mut output = report::run::output(&record, &assessment);
    if assessment.next.is_none() && record.trials.len() == trials_before {
        output.warnings.extend(nothing_measured(&record.trials));
    }
    Ok(output)
}

pub fn ends(history: &History, options: &RangeOptions) -> Result<Ends> {
    let defaults = history
        .default_ends()
        .map_or([None, None], |(first, last)| [Some(first), Some(last)]);
    let [good, bad] = defaults;
    let end = |given: &Option<String>, default: Option<Version>, flag: &str| match (given, default)
    {
        (Some(given), _) => Ok((given.trim().to_owned(), history.resolve(given)?)),
        (None, Some(version)) => Ok((version.id.clone(), version)),
        (None, None) => Err(Error::usage(
            format!("{flag} is missing"),
            "name both ends, as in --good v0.19 --bad v0.20",
        )),
    };
    let (good, bad) = (
        end(&options.good, good, "--good")?,
        end(&options.bad, bad, "--bad")?,
    );
    Ok(Ends {
        range: history.range(&good.1, &bad.1)?,
        given: [good.0, bad.0],
    })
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

pub fn nothing_measured(trials: &[Trial]) -> Option<String> {
    let (oldest, newest) = (
        words::age(trials.first()?.started_at),
        words::age(trials.last()?.started_at),
    );
    Some(format!(
        "Nothing was measured: this was answered already, by trials made between {oldest} and {newest} ago. --fresh measures again."
    ))
}
