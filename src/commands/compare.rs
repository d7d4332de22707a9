//! `perfbisect compare`: whether the second of two sides is worse than the first.

use serde_json::json;

use super::Invocation;
use super::run::nothing_measured;
use crate::cli::load_options::LoadOptions;
use crate::cli::options::{DecisionOptions, EngineOptions, HistoryOptions, SideOptions};
use crate::cli::values::{self, Words};
use crate::duel::{self, Contender, KIND, Plan, PlannedSide};
use crate::error::{Error, Result};
use crate::lab::journal::Journal;
use crate::lab::project::Project;
use crate::lab::{Lab, Task, Variant};
use crate::report::compare::Comparison;
use crate::report::{Output, dry_run, words};

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The good side: a version, or args:ARGS for server arguments
    #[arg(value_name = "A")]
    first: Option<String>,
    /// The side under suspicion [default: A again, with --bad-args or --bad-env]
    #[arg(value_name = "B")]
    second: Option<String>,
    #[command(flatten)]
    sides: SideOptions,
    #[command(flatten)]
    history: HistoryOptions,
    #[command(flatten)]
    engine: EngineOptions,
    #[command(flatten)]
    load: LoadOptions,
    #[command(flatten)]
    decision: DecisionOptions,
    /// Measure again, even if this comparison has been made
    #[arg(long)]
    fresh: bool,
    /// List what would be measured, and build nothing
    #[arg(long)]
    dry_run: bool,
}

/// What one positional argument names.
enum Operand<'a> {
    Version(&'a str),
    Arguments(Vec<String>),
}

fn operand<'a>(text: &'a str, listed: &[String]) -> Result<Operand<'a>> {
    if listed.iter().any(|item| item.trim() == text) {
        return Ok(Operand::Version(text));
    }
    match text.strip_prefix("args:") {
        Some(args) => values::words(args)
            .map(|words| Operand::Arguments(words.0))
            .map_err(|cause| {
                Error::usage(
                    format!("`{text}` cannot be split: {cause}"),
                    "quote the arguments as for a shell",
                )
            }),
        None => Ok(Operand::Version(text.strip_prefix("rev:").unwrap_or(text))),
    }
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    let operands = [&args.first, &args.second]
        .into_iter()
        .flatten()
        .map(|text| operand(text, &args.history.versions))
        .collect::<Result<Vec<_>>>()?;
    let named: Vec<&str> = operands
        .iter()
        .filter_map(|operand| {
            if let Operand::Version(name) = operand {
                Some(*name)
            } else {
                None
            }
        })
        .collect();
    let project = Project::open(
        invocation,
        &args.history,
        &args.engine,
        Some(&named[..]).filter(|named| !named.is_empty()),
    )?;
    let history = project.history.clone();
    let pull_request = match operands.as_slice() {
        [Operand::Version(name)] => {
            history.pull_request_sides(name, crate::signals::stop_flag())?
        }
        _ => None,
    };
    let list_ends = history
        .default_ends()
        .map(|(first, last)| [first.id, last.id]);
    let given: [&str; 2] = match (named.as_slice(), &list_ends) {
        (&[good, bad], _) => [good, bad],
        (&[only], _) => [
            pull_request.as_ref().map_or(only, |[base, _]| &base.id),
            only,
        ],
        ([], Some([first, last])) if operands.is_empty() => [first, last],
        (_, Some([_, last])) => [last, last],
        (_, None) => ["HEAD", "HEAD"],
    };
    let contender = |index: usize, own_args: &[Words], env: &[(String, String)]| {
        let mut args = values::flatten(own_args);
        if let Some(Operand::Arguments(words)) = operands.get(index) {
            args.extend(words.iter().cloned());
        }
        Ok::<_, Error>(Contender {
            version: match &pull_request {
                Some(sides) => sides[index].clone(),
                None => project.resolve(given[index], invocation)?.version,
            },
            variant: Variant {
                args,
                env: env.to_vec(),
            },
        })
    };
    let sides = &args.sides;
    let contenders = [
        contender(0, &sides.good_args, &sides.good_env)?,
        contender(1, &sides.bad_args, &sides.bad_env)?,
    ];
    let one_version = contenders[0].version.id == contenders[1].version.id;
    // Naming one version twice is how the noise is checked. Naming it once is a slip.
    if operands.len() < 2 && one_version && contenders[0].variant == contenders[1].variant {
        return Err(Error::usage(
            "there is only one side to compare",
            "name two versions, or give one side other arguments with --bad-args or --bad-env",
        ));
    }

    let versions = &contenders
        .each_ref()
        .map(|contender| contender.version.clone());
    let lab = Lab::open(
        invocation,
        Task {
            project,
            engine: &args.engine,
            load: &args.load,
            versions,
            fresh: args.fresh,
            only_looking: args.dry_run,
        },
    )?;
    contenders
        .iter()
        .try_for_each(|contender| lab.check(&contender.variant))?;
    let subject = contenders
        .each_ref()
        .map(|contender| json!([contender.version.id, contender.variant]));
    let plan = Plan {
        sides: planned_sides(given, &contenders),
        question: lab.question(&args.decision, json!([KIND, subject]))?,
    };
    if args.dry_run {
        return lab
            .dry_run(format!("on {}", plan.names().join(" and ")))
            .map(dry_run::output);
    }
    let mut journal = Journal::open(&lab, KIND, &plan.question.key, &plan, args.fresh)?;
    let trials_before = if journal.resumed {
        duel::resume(&mut journal, plan, &contenders)?
    } else {
        0
    };
    let record = duel::drive(&mut journal, &contenders, &args.decision)?;

    let mut comparison = Comparison::of_duel(&record);
    if record.next().is_none() && record.trials.len() == trials_before {
        comparison.warnings.extend(nothing_measured(&record.trials));
    }
    Ok(comparison.output())
}

fn planned_sides(given: [&str; 2], contenders: &[Contender; 2]) -> [PlannedSide; 2] {
    let one_version = contenders[0].version.id == contenders[1].version.id;
    let name = |index: usize| {
        let Contender { version, variant } = &contenders[index];
        let called = if version.id.starts_with(given[index]) {
            &version.short
        } else {
            given[index]
        };
        let assignments: Vec<String> = variant
            .env
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let extras = words::shell_line(assignments.iter().chain(&variant.args).map(String::as_str));
        match (one_version, extras.len()) {
            (false, _) => called.to_owned(),
            (true, 0) if contenders[0].variant != contenders[1].variant => called.to_owned(),
            (true, 1..=40) if contenders[0].variant != contenders[1].variant => {
                format!("`{extras}`")
            }
            (true, _) => format!("side {}", ["A", "B"][index]),
        }
    };
    [0, 1].map(|index| PlannedSide {
        given: given[index].to_owned(),
        version: contenders[index].version.id.clone(),
        name: name(index),
    })
}
