//! `perfbisect run`: reproduce, search, confirm and report.

use engine::{Range, Version};

use super::Invocation;
use crate::cli::load_options::LoadOptions;
use crate::cli::options::{DecisionOptions, EngineOptions, HistoryOptions, RangeOptions};
use crate::error::{Error, Result};
use crate::evidence::round::Trial;
use crate::hunt::assess::assess;
use crate::hunt::outlook::Outlook;
use crate::hunt::record::Record;
use crate::hunt::start::Hunt;
use crate::lab::project::Project;
use crate::lab::{Lab, Task};
use crate::report::{self, Output, dry_run, words};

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
    /// Where a culprit moves a dependency, go on to search that dependency
    #[arg(long, help_heading = None, conflicts_with = "dependency")]
    pub descend: bool,
    /// Search this package's releases, or this pinned repository's commits: --good and --bad are then its versions
    #[arg(long, help_heading = None, value_name = "NAME", requires = "at")]
    pub dependency: Option<String>,
    /// The engine's version, held fixed while --dependency is searched
    #[arg(long, help_heading = None, value_name = "VERSION", requires = "dependency")]
    pub at: Option<String>,
    /// Start a new run that reuses no trial and no build
    #[arg(long, help_heading = None)]
    pub fresh: bool,
    /// List what would be measured, and build nothing
    #[arg(long, help_heading = None)]
    pub dry_run: bool,
}

pub struct Ends {
    /// As the user gave them.
    pub given: [String; 2],
    pub range: Range,
    /// What loose names were taken to mean.
    pub notes: Vec<String>,
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    let project = project(args, invocation)?;
    let Ends {
        given,
        range,
        notes,
    } = ends(&project, &args.range, invocation)?;
    let task = Task {
        project,
        engine: &args.engine,
        load: &args.load,
        versions: &range.versions,
        fresh: args.fresh,
        only_looking: args.dry_run,
    };
    let mut lab = Lab::open(invocation, task)?;
    lab.notes.extend(notes);
    let mut hunt = Hunt {
        invocation,
        load: &args.load,
        find: args.range.find,
        fresh: args.fresh,
        descend: args.descend,
    };
    let plan = hunt.plan(&lab, &range, given, &args.decision, None)?;
    if args.dry_run {
        let mut listed = lab.dry_run(format!(
            "on {} after {}, up to {}",
            words::count(plan.bad(), "candidate"),
            plan.name(0),
            plan.name(plan.bad())
        ))?;
        listed.outlook = Some(Outlook::of(&lab, &plan, &listed, args.engine.disk_limit)?);
        listed.warnings = plan.question.notes;
        return Ok(dry_run::output(listed));
    }
    hunt.fresh |= lab.has_a_moving_version() && is_finished(&lab, &plan.question.key)?;
    let (record, measured) = hunt.pursue(&lab, plan, &args.engine, &args.decision)?;
    let mut output = report::run::output(&record);
    if !measured && assess(&record, &[]).next.is_none() {
        output.warnings.extend(nothing_measured(&record.trials));
    }
    Ok(output)
}

fn is_finished(lab: &Lab<'_>, key: &str) -> Result<bool> {
    let store = lab.home.store()?;
    let earlier = store
        .run_with_key(key)?
        .map(|run| Record::load(&store, run));
    Ok((earlier.transpose()?).is_some_and(|record| assess(&record, &[]).next.is_none()))
}

pub fn project(args: &Args, invocation: &Invocation) -> Result<Project> {
    let named: Vec<&str> = [&args.range.good, &args.range.bad]
        .into_iter()
        .flatten()
        .map(String::as_str)
        .collect();
    let Some((dependency, at)) = args.dependency.as_ref().zip(args.at.as_deref()) else {
        return Project::open(invocation, &args.history, &args.engine, Some(&named));
    };
    let ends = named.try_into().map_err(|_| {
        Error::usage(
            "--dependency needs both --good and --bad",
            "name two of the dependency's own versions, as in --good 2.8.0 --bad 2.9.0",
        )
    })?;
    let (project, engine) =
        Project::with_version(invocation, &args.history, &args.engine, Some(at))?;
    project.holding(engine, dependency, ends, invocation)
}

pub fn ends(project: &Project, options: &RangeOptions, invocation: &Invocation) -> Result<Ends> {
    let [first, last] = project
        .searched()
        .default_ends()
        .map_or([None, None], |(first, last)| [Some(first), Some(last)]);
    let mut notes = Vec::new();
    let mut end =
        |given: &Option<String>, default: Option<Version>, flag: &str| match (given, default) {
            (Some(given), _) => {
                let resolved = project.resolve(given, invocation)?;
                notes.extend(resolved.note);
                Ok((given.trim().to_owned(), resolved.version))
            }
            (None, Some(version)) => Ok((version.id.clone(), version)),
            (None, None) => Err(Error::usage(
                format!("{flag} is missing"),
                "name both ends, as in --good v0.19 --bad v0.20",
            )),
        };
    let (good, bad) = (
        end(&options.good, first, "--good")?,
        end(&options.bad, last, "--bad")?,
    );
    Ok(Ends {
        range: project.searched().range(&good.1, &bad.1)?,
        given: [good.0, bad.0],
        notes,
    })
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
