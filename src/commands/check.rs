//! `perfbisect check`: the CI gate. It measures a version in turn with a baseline's own.

use std::io::Write;
use std::path::{Path, PathBuf};

use bisect::Side;
use clap::ValueHint;
use engine::Version;
use serde_json::json;

use super::{Invocation, check_writable, write_file};
use crate::baseline::Baseline;
use crate::baseline::fit::{RECIPE, fit};
use crate::cli::load_options::LoadOptions;
use crate::cli::options::{DecisionOptions, EngineOptions, GateOptions, HistoryOptions, Method};
use crate::duel::stored::{BaselineUsed, Stored};
use crate::duel::{self, CHECK_KIND, Contender, Plan, PlannedSide};
use crate::error::{Error, Kind, Result};
use crate::lab::project::Project;
use crate::lab::{Lab, Task, Variant};
use crate::report::compare::Comparison;
use crate::report::compare_results::Difference;
use crate::report::rows::Verdict;
use crate::report::{Format, Output, dry_run, junit};

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The version under test [default: the engine as your commands find it]
    version: Option<String>,
    /// A stored baseline, or an exported file
    #[arg(long, value_name = "NAME|FILE", value_hint = ValueHint::AnyPath)]
    baseline: String,
    /// After a regression, go on to find the change
    #[arg(long)]
    bisect: bool,
    /// Also add the report to this file as Markdown, such as to $GITHUB_STEP_SUMMARY
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    summary: Option<PathBuf>,
    /// Also write the verdicts as JUnit XML
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    junit: Option<PathBuf>,
    /// Start anew and build again, even if this check was interrupted
    #[arg(long)]
    fresh: bool,
    /// List what would be measured, and build nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    history: HistoryOptions,
    #[command(flatten)]
    engine: EngineOptions,
    #[command(flatten)]
    load: LoadOptions,
    #[command(flatten)]
    decision: DecisionOptions,
    #[command(flatten)]
    gate: GateOptions,
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    let junit = args.junit.as_deref().filter(|_| !args.dry_run);
    if let Some(path) = junit {
        // It is written first, so that not even a kill leaves an earlier pass in place.
        void_junit(path, "The check did not finish.".to_owned())?;
    }
    check(args, invocation).inspect_err(|error| {
        if let Some(path) = junit {
            drop(void_junit(path, format!("{error} ({}).", error.hint)));
        }
    })
}

/// The same for a `check` whose flags or config file were refused, and which so never ran.
pub fn void_junit_of(typed: &[String]) {
    let paths = typed.windows(2).filter_map(|pair| match pair[0].as_str() {
        "--junit" => Some(pair[1].as_str()),
        _ => pair[1].strip_prefix("--junit="),
    });
    // Nothing has vouched for this command line, so only a report of ours is replaced.
    for path in paths.map(Path::new) {
        if path.is_file() && std::fs::read_to_string(path).is_ok_and(|text| junit::is_ours(&text)) {
            let message = "The check's flags or config file were refused.";
            drop(void_junit(path, message.to_owned()));
        }
    }
}

/// Puts an error in a JUnit file's place. A pipe or a device keeps nothing, and gets only the last report.
fn void_junit(path: &Path, message: String) -> Result<()> {
    check_writable(path)?;
    let is_a_stream = path.is_symlink() && path.starts_with("/dev");
    if is_a_stream || (path.exists() && !path.is_file()) {
        return Ok(());
    }
    let xml = junit::render_error(message).map_err(|cause| Error::io("write", path, &cause))?;
    write_file(path, &xml)
}

fn check(args: &Args, invocation: &Invocation) -> Result<Output> {
    args.summary.as_deref().map_or(Ok(()), check_writable)?;
    let baseline = Baseline::find(&invocation.open_home()?.store()?, &args.baseline)?;
    let (project, version) = Project::with_version(
        invocation,
        &args.history,
        &args.engine,
        args.version.as_deref(),
    )?;
    let earlier = version_again(&baseline, &project)?;
    let versions: Vec<Version> = earlier.iter().chain([&version]).cloned().collect();
    let task = Task {
        project,
        engine: &args.engine,
        load: &args.load,
        versions: &versions,
        fresh: args.fresh,
        only_looking: args.dry_run,
    };
    let lab = Lab::open(invocation, task)?;
    let (plan, differences) = plan(args, &lab, &baseline, &earlier, &version)?;
    let (comparison, search) = if !differences.is_empty() {
        (other_conditions(&plan, differences), None)
    } else if args.dry_run {
        return lab
            .dry_run(format!("on {}", plan.names().join(" and ")))
            .map(dry_run::output);
    } else {
        let contenders = [&versions[0], &version].map(|version| Contender {
            version: version.clone(),
            variant: Variant::default(),
        });
        // A gate that is run again is meant to measure again.
        let fresh = args.fresh || lab.supply.project.unversioned || duel::is_finished(&lab, &plan)?;
        let (record, _) = duel::pursue(&lab, CHECK_KIND, plan, &contenders, &args.decision, fresh)?;
        (Comparison::of_duel(&record), Some(record))
    };
    drop(lab);

    let mut output = comparison.output();
    if args.bisect && comparison.verdict == Verdict::Regressed {
        match search
            .as_ref()
            .and_then(|record| comparison.search_flags(&record.plan))
        {
            Some(flags) => match invocation.start("run", &flags) {
                Ok(found) => output.append("bisection", found),
                Err(error) if error.kind == Kind::Interrupted => return Err(error),
                Err(error) => output.warnings.push(format!(
                    "The search for the change could not be made: {error} ({}).",
                    error.hint
                )),
            },
            None => output.warnings.push(
                "No search was made: it needs two versions that can both be built, the baseline's being the earlier one in the history.".to_owned(),
            ),
        }
    }
    write_reports(args, &comparison, &mut output);
    Ok(output)
}

/// The baseline's version in today's history. The inner error says why it is not to be had, as a clause.
fn version_again(baseline: &Baseline, project: &Project) -> Result<Result<Version, String>> {
    let Some(version) = &baseline.version else {
        return Ok(Err("the baseline was saved without a version".to_owned()));
    };
    if project.unversioned {
        return Ok(Err(
            "no version was named, so the commands can run only the engine that they find"
                .to_owned(),
        ));
    }
    if project.history.default_ends().is_some() {
        // A list's item needs no place in today's list. An image's tag may have moved.
        let digest = baseline
            .origin
            .image
            .clone()
            .filter(|_| project.method == Method::Image);
        return Ok(Ok(Version {
            id: digest.unwrap_or(version.id.clone()),
            ..version.clone()
        }));
    }
    match project
        .history
        .resolve(&version.id, crate::signals::stop_flag())
        .map_err(Error::from)
    {
        Ok(resolved) => Ok(Ok(resolved.version)),
        Err(error) if error.kind == Kind::Usage => Ok(Err(format!(
            "the repository does not have the baseline's version, {} (a shallow clone needs its full history)",
            version.short
        ))),
        Err(error) => Err(error),
    }
}

fn plan(
    args: &Args,
    lab: &Lab<'_>,
    baseline: &Baseline,
    earlier: &Result<Version, String>,
    version: &Version,
) -> Result<(Plan, Vec<baselines::Difference>)> {
    let identity = baselines::digest(baseline.to_text().as_bytes());
    let mut question = lab.question(
        &args.decision,
        json!([CHECK_KIND, identity, version.id, args.gate.threshold]),
    )?;
    question.thresholds = args.gate.criteria(&args.decision)?.thresholds;
    // The quick suite is sized once, so that every check sends the baseline's load.
    question.survey = baseline.survey.clone().filter(|_| question.needs_survey);
    question.cells = lab.plan_cells(question.survey.as_ref())?;
    for cell in lab.wish.cells(question.survey.as_ref())? {
        cell.workload.validate()?;
    }
    let fit = fit(baseline, &question.cells);
    question.notes.extend(fit.warnings);
    question.cells.retain(|cell| {
        !cell.optional || baseline.readings().any(|reading| reading.cell == cell.name)
    });
    // What the baseline could run, the candidate must.
    (question.cells.iter_mut()).for_each(|cell| cell.optional = false);
    let given = args
        .version
        .as_deref()
        .map_or(version.id.as_str(), str::trim);
    let saved = earlier.as_ref().ok().or(baseline.version.as_ref());
    let sides = [
        PlannedSide {
            given: baseline.given.clone(),
            version: saved.map_or(&baseline.given, |version| &version.id).clone(),
            name: format!("baseline {}", baseline.name),
        },
        PlannedSide {
            given: given.to_owned(),
            version: version.id.clone(),
            name: version.called(given).to_owned(),
        },
    ];
    let stored = Stored {
        side: Side::Good,
        results: baseline.results(&fit.cells),
        baseline: Some(BaselineUsed {
            name: baseline.name.clone(),
            saved_at: baseline.saved_at.clone(),
        }),
        alone: earlier.clone().err(),
        origin: Some(baseline.origin.clone()),
    };
    Ok((
        Plan {
            sides,
            question,
            stored: Some(stored),
            unsearchable: earlier
                .as_ref()
                .is_ok_and(|earlier| lab.history().range(earlier, version).is_err()),
        },
        fit.differences,
    ))
}

fn other_conditions(plan: &Plan, differences: Vec<baselines::Difference>) -> Comparison {
    let mut comparison = Comparison::new(
        Verdict::NotComparable,
        Vec::new(),
        plan.ends(),
        plan.names(),
        &[],
    );
    let say = |difference: &baselines::Difference| {
        match difference.field.as_str() {
        RECIPE => "the build recipe (its scripts, patches or variables) has changed, and building both sides with today's would hide what that does".to_owned(),
        _ => difference.to_string(),
    }
    };
    let said: Vec<String> = differences.iter().map(say).collect();
    comparison.refuse(
        format!("The baseline was saved under other conditions: {}.", said.join("; ")),
        "Nothing was measured. Use the machine and the flags that `perfbisect baseline show` lists, or save the baseline again with --force.",
    );
    comparison.baseline = plan
        .stored
        .as_ref()
        .and_then(|stored| stored.baseline.clone());
    comparison.differences = differences
        .into_iter()
        .map(|difference| Difference {
            field: difference.field,
            before: difference.before,
            after: difference.after,
        })
        .collect();
    comparison
}

/// The verdict took time to get, so a file that cannot be written does not hide it.
fn write_reports(args: &Args, comparison: &Comparison, output: &mut Output) {
    let fail = |output: &mut Output, error: Error| {
        output.warnings.push(format!("{error}."));
        if output.exit == crate::error::Exit::Answered {
            output.exit = error.exit();
        }
    };
    if let Some(path) = &args.summary {
        let file = std::fs::File::options()
            .create(true)
            .append(true)
            .open(path);
        let markdown = output.render(Format::Markdown);
        if let Err(cause) = file.and_then(|mut file| writeln!(file, "{markdown}")) {
            fail(output, Error::io("write", path, &cause));
        }
    }
    if let Some(path) = &args.junit {
        let xml = match output.warnings.last() {
            Some(cause) if comparison.passes() && output.exit != crate::error::Exit::Answered => {
                junit::render_error(cause.clone())
            }
            _ => junit::render(comparison, &output.warnings),
        };
        let xml = xml.map_err(|cause| Error::io("write", path, &cause));
        if let Err(error) = xml.and_then(|xml| write_file(path, &xml)) {
            fail(output, error);
        }
    }
}
