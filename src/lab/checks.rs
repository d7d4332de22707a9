//! Mistakes in a question that no flag shows by itself.

use super::own_bench::NO_NUMBER;
use super::project::Project;
use crate::cli::options::{EngineOptions, Method};
use crate::error::{Error, Kind, Result};
use crate::evidence::question::Question;
use crate::evidence::round::Trial;
use crate::evidence::series::judged;
use crate::report::words;

/// A command that has never printed a number is wrong, and no version is to blame for that.
pub(super) fn no_number(trial: &Trial, name: &str) -> Error {
    let reason = trial
        .failure
        .as_ref()
        .map_or(NO_NUMBER, |failure| &failure.reason);
    let tail = engine::log_tail(std::path::Path::new(&trial.log), 5);
    let printed = if tail.is_empty() {
        "It printed nothing.".to_owned()
    } else {
        format!("The end of {}:\n{tail}", trial.log)
    };
    Error::usage(
        format!("on {name}, {reason}. {printed}"),
        "make it print a line such as tpot=12.5, or anything that `perfbisect import` reads, on stdout, or exit 125 for a version that it cannot measure",
    )
}

/// What a cluster's nodes cannot do.
pub(super) fn check_cluster(options: &EngineOptions, project: &Project) -> Result<()> {
    let cluster = &options.cluster;
    if cluster.on_slurm() && (options.image.is_some() || project.method == Method::Image) {
        return Err(Error::usage(
            "--image and --from image need Docker, which is not used through Slurm",
            "for one fixed image use --container-image; for a list of images, let --serve call `srun --container-image=\"$PB_VERSION\"`",
        ));
    }
    if cluster.container().is_some() && cluster.nodes > 1 && !cluster.has_builders() {
        return Err(Error::usage(
            "with several nodes the trials' job stays outside the container, so it cannot build in it",
            "add --build-partition",
        ));
    }
    Ok(())
}

pub fn unmeasured(version: &engine::Version, cause: &str, log: &str) -> Error {
    let tail = engine::log_tail(std::path::Path::new(log), 12);
    Error::new(
        Kind::Untestable,
        format!("{} could not be measured: {cause}\n{tail}", version.short),
        format!("read {log}"),
    )
}

/// Refuses a question that names a metric which the trials do not give, or can name none.
pub fn check_metrics(question: &Question, trials: &[Trial]) -> Result<()> {
    let finished = crate::evidence::round::rounds(trials);
    let Some(round) = finished
        .iter()
        .find(|round| !round.had_a_failure() && round.readings().next().is_some())
    else {
        return Ok(());
    };
    let mut given: Vec<&str> = round
        .readings()
        .flat_map(|reading| reading.measurement.metrics.keys())
        .map(String::as_str)
        .collect();
    given.sort_unstable();
    given.dedup();
    let listed = words::shorten(&given.join(", "), 400);
    if let Some(missing) = question
        .metrics
        .iter()
        .find(|metric| !given.contains(&metric.name()))
    {
        let hint = match missing.name() {
            "goodput" if !question.own_bench => {
                "state its limits, as in --goodput ttft:500,tpot:50".to_owned()
            }
            "acceptance_length" if !question.own_bench => {
                "turn speculation on with --spec, on a server that exposes its counters".to_owned()
            }
            _ => format!("choose one that it gave with --metric: {listed}"),
        };
        return Err(Error::usage(
            format!("the trial gave no number for `{}`", missing.name()),
            hint,
        ));
    }
    if round
        .readings()
        .all(|reading| judged(reading, question).is_empty())
    {
        let example = given
            .iter()
            .find(|name| **name != "startup")
            .unwrap_or(&"NAME");
        return Err(Error::usage(
            format!("--bench printed no standard metric, only: {listed}"),
            format!("say which to use and which way is better, as in --metric {example}:lower"),
        ));
    }
    Ok(())
}
