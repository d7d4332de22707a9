//! `perfbisect verify`: how much of the gap between two sides a fix recovers.

use std::path::Path;

use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use super::Invocation;
use super::compare::{Filed, require_metrics};
use super::operands::{Contest, Operand};
use crate::cli::load_options::LoadOptions;
use crate::cli::options::{DecisionOptions, EngineOptions, HistoryOptions, Method, SideOptions};
use crate::differences;
use crate::error::{Error, Kind, Result};
use crate::evidence::question::Criteria;
use crate::lab::project::Project;
use crate::lab::{Lab, Task};
use crate::report::verify::{Verification, unapplied};
use crate::report::{Format, Output, dry_run, print_error};
use crate::verify::files::Results;
use crate::verify::fix::{Fix, holds_a_patch};
use crate::verify::{self, KIND};

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The side from before the slowdown: a version, args:ARGS, or result files [default for a list: its first]
    #[arg(long, value_name = "VERSION")]
    good: Option<String>,
    /// The side that shows the slowdown [default for a list: its last]
    #[arg(long, value_name = "VERSION")]
    bad: Option<String>,
    /// A version, a patch file, a pull request (PR123), revert, revert:VERSION, server arguments, or result files
    #[arg(long, allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
    fix: String,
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
    /// Build and measure again, even if this fix has been verified
    #[arg(long, help_heading = None)]
    fresh: bool,
    /// Check that the fix applies, list what would be measured, and build nothing
    #[arg(long, help_heading = None)]
    dry_run: bool,
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    let [good, bad] = [&args.good, &args.bad].map(|given| {
        let text = given.as_deref();
        text.map(|text| Operand::parse(text, &args.history))
            .transpose()
    });
    let (ends, fix) = ([good?, bad?], Fix::parse(&args.fix, &args.history)?);
    match (ends.each_ref().map(|end| end.as_ref()?.file()), &fix) {
        ([None, None], _) => measure(args, ends, &fix, invocation),
        ([Some(good), Some(bad)], Fix::File(fix)) if !holds_a_patch(fix) => {
            three_files(args, [good, bad, fix], invocation)
        }
        _ => Err(Error::usage(
            "some sides are result files, and others would have to be measured",
            "give result files for all of --good, --bad and --fix, or versions for --good and --bad",
        )),
    }
}

fn three_files(args: &Args, paths: [&Path; 3], invocation: &Invocation) -> Result<Output> {
    if paths.iter().filter(|path| **path == Path::new("-")).count() > 1 {
        return Err(Error::usage(
            "stdin can be only one side",
            "put the other sides in files",
        ));
    }
    let [good, bad, fix] = paths.map(Filed::read);
    let filed = [good?, bad?, fix?];
    let criteria = Criteria {
        metrics: args.decision.metric.clone(),
        thresholds: Default::default(),
    };
    require_metrics(&criteria, &filed)?;
    let settings = bisect::Settings {
        min_effect: args.decision.min_effect,
        confidence: args.decision.confidence,
        ..bisect::Settings::default()
    };
    let results = Results::new(
        filed.each_ref().map(|side| side.results.as_slice()),
        &criteria,
        settings,
    );
    let mut report = Verification::of_results(&results, filed.each_ref().map(|filed| &filed.side));
    if report.recovered.is_some() && !paths.contains(&Path::new("-")) {
        let sides = [&filed[0], &filed[2]].map(|filed| filed.side.given.as_str());
        report.suggest(
            "For all that remains against the good side",
            invocation.line("compare", &sides, &[]),
        );
    }
    report
        .warnings
        .extend(filed.into_iter().flat_map(|side| side.warnings));
    Ok(report.output())
}

/// The good and the bad side, in a project that also knows the fix.
fn contest(
    args: &Args,
    ends: [Option<Operand>; 2],
    fix: &Fix,
    invocation: &Invocation,
) -> Result<Contest> {
    let open = |operands: &[Operand]| {
        Contest::open(
            operands,
            &args.sides,
            &args.history,
            &args.engine,
            invocation,
        )
    };
    let is_a_list = !args.history.versions.is_empty() || args.history.versions_file.is_some();
    let is_missing = ends.each_ref().map(Option::is_none);
    let mut operands = match ends {
        [None, None] if is_a_list || matches!(fix, Fix::Arguments(_)) => Vec::new(),
        [None, None] => vec![Operand::Version("HEAD".to_owned())],
        ends => ends
            .map(|end| end.unwrap_or(Operand::Arguments(Vec::new())))
            .into(),
    };
    let mut contest = open(&operands)?;
    if is_a_list
        && is_missing[0] != is_missing[1]
        && contest.is_one_side()
        && let Some((first, last)) = contest.project.history.default_ends()
    {
        let at = usize::from(is_missing[1]);
        operands[at] = Operand::Version([first, last][at].id.clone());
        contest = open(&operands)?;
    }
    if contest.is_one_side() {
        return Err(Error::usage(
            "the good side and the bad side are the same, so there is no gap to recover",
            "name two versions with --good and --bad, or set one side apart with --bad-args or --bad-env",
        ));
    }
    // Without a list, the images are those that the command line names.
    if let (Method::Image, false, Fix::Version { name, .. }) =
        (contest.project.method, is_a_list, fix)
    {
        let mut named: Vec<&str> = contest
            .sides
            .iter()
            .map(|side| side.version.as_str())
            .collect();
        if !named.contains(&name.as_str()) {
            named.push(name);
            contest.project = Project::open(invocation, &args.history, &args.engine, Some(&named))?;
        }
    }
    Ok(contest)
}

fn measure(
    args: &Args,
    ends: [Option<Operand>; 2],
    fix: &Fix,
    invocation: &Invocation,
) -> Result<Output> {
    let Contest {
        mut project,
        contenders,
        sides,
    } = contest(args, ends, fix, invocation)?;
    let mut fix = match fix.prepare(&args.fix, &project, &contenders, invocation) {
        Err(error) if error.kind == Kind::Usage => {
            let [good, bad] = contenders.each_ref().map(|side| &side.version);
            let leads = differences::in_pins(&project.history, good, bad);
            let mut output = unapplied(&error, &sides, &args.fix, &leads);
            let versions = sides.each_ref().map(|side| side.version.as_str());
            if good != bad {
                let line = invocation.line("compare", &versions, &[]);
                output.suggest("To measure the gap alone", line);
            }
            print_error(&error, Format::Text);
            return Ok(output);
        }
        prepared => prepared?,
    };
    let ([good, bad], [good_side, bad_side]) = (contenders, sides);
    let (contenders, sides) = ([good, bad, fix.contender], [good_side, bad_side, fix.side]);
    let versions = contenders
        .each_ref()
        .map(|contender| contender.version.clone());
    if fix.derived {
        if project.method == Method::Wheel {
            return Err(Error::usage(
                format!(
                    "{} has no prebuilt package, and all three sides must be obtained the same way",
                    sides[2].name
                ),
                "use --from source",
            ));
        }
        let has_wheels = project
            .preset
            .as_ref()
            .is_some_and(|preset| preset.wheel.is_some());
        if has_wheels && project.method == Method::Auto && args.engine.build.is_none() {
            fix.notes.push(
                "Every side is built from source, since the fix has no prebuilt package."
                    .to_owned(),
            );
        }
        project.method = Method::Source;
    }
    let open = |versions: &[engine::Version]| {
        let task = Task {
            project: project.clone(),
            engine: &args.engine,
            load: &args.load,
            versions,
            fresh: args.fresh,
            only_looking: args.dry_run,
        };
        Lab::open(invocation, task)
    };
    // No index is asked for a commit that only this machine has.
    let mut lab = open(&versions[..if fix.derived { 2 } else { 3 }])?;
    // Wheels are chosen where the first and the last version have one, so the bad side must be last once.
    if lab.supply.method == Method::Wheel
        && project.method == Method::Auto
        && versions[1].id != versions[2].id
    {
        lab = open(&[0, 2, 1].map(|at| versions[at].clone()))?;
    }
    lab.notes.extend(fix.notes);
    for contender in &contenders {
        lab.check(&contender.variant)?;
    }
    if args.dry_run {
        let [good, bad, fix] = sides.each_ref().map(|side| &side.name);
        return lab
            .dry_run(format!("on {good}, {bad} and {fix}"))
            .map(dry_run::output);
    }
    let subjects = contenders
        .each_ref()
        .map(|contender| json!([contender.version.id, contender.variant]));
    let question = lab.question(&args.decision, json!([KIND, subjects]))?;
    Ok(verify::pursue(
        &lab,
        sides,
        &contenders,
        question,
        &args.decision,
        args.fresh,
    )?
    .output())
}
