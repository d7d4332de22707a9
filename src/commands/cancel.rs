//! `perfbisect cancel`: ends a run's workers, whether or not its controller runs.

use baselines::{Run, Store};
use serde_json::json;

use super::Invocation;
use crate::crew::leftovers;
use crate::error::{Error, Result};
use crate::hunt::plan::{FOLLOW_UP_KIND, KIND, Plan};
use crate::report::{Output, words};

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The run's id, or the start of it [default: the one that has jobs]
    run: Option<String>,
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    let home = invocation.open_home()?;
    let mut ids = leftovers::runs_with_workers(&home);
    if let Some(given) = &args.run {
        let store = home.store()?;
        let runs = store.runs()?;
        let kinds: Vec<&str> = runs.iter().map(|run| run.kind.as_str()).collect();
        let family = match super::find_run(&store, Some(given), &kinds) {
            Ok(named) => with_follow_ups(&store, named, &runs)?,
            Err(_) if ids.contains(given) => Vec::new(),
            Err(error) => return Err(error),
        };
        ids.retain(|id| id == given || family.iter().any(|run| run.id == *id));
    }
    if args.run.is_none() && ids.len() > 1 {
        return Err(Error::usage(
            format!("several runs have jobs: {}", ids.join(", ")),
            "name the one to cancel",
        ));
    }
    let mut jobs = Vec::new();
    for id in &ids {
        jobs.extend(leftovers::cancel(&home.jobs(id))?);
    }
    let kept = "Finished trials are kept, and the run's own command goes on from them.";
    let sentence = match (ids.is_empty(), jobs.len()) {
        (true, _) => {
            "There are no jobs to cancel. A run without workers is stopped with Ctrl-C.".to_owned()
        }
        (false, 0) => format!(
            "Run {} is stopped, and had no job in Slurm's queue. {kept}",
            ids.join(", ")
        ),
        (false, count) => format!(
            "Cancelled {} of run {}: {}. {kept}",
            words::count(count, "job"),
            ids.join(", "),
            jobs.join(", ")
        ),
    };
    Ok(Output::said(
        &json!({ "runs": ids, "jobs": jobs }),
        sentence,
    ))
}

fn with_follow_ups(store: &Store, run: Run, all: &[Run]) -> Result<Vec<Run>> {
    let mut family = vec![run];
    let mut next = 0;
    while let Some(run) = family.get(next) {
        if [KIND, FOLLOW_UP_KIND].contains(&run.kind.as_str()) {
            let plan: Plan = store.plan(&run.id)?;
            let is_linked = |other: &&Run| {
                plan.follow_ups
                    .iter()
                    .any(|link| link.run.as_ref() == Some(&other.id))
            };
            family.extend(all.iter().filter(is_linked).cloned());
        }
        next += 1;
    }
    Ok(family)
}
