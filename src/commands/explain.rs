//! `perfbisect explain`: which flag, variable, package, image or kernel makes one side slower.

use serde_json::json;

use super::Invocation;
use super::operands::{Contest, Operand};
use super::run::nothing_measured;
use crate::cli::load_options::LoadOptions;
use crate::cli::options::{DecisionOptions, EngineOptions, HistoryOptions, Method, SideOptions};
use crate::duel::{Contender, PlannedSide};
use crate::error::{Error, Exit, Kind, Result};
use crate::explain::Record;
use crate::explain::drive::Inquiry;
use crate::explain::factors::Factors;
use crate::hunt::leads::commits_in_images;
use crate::lab::{Lab, Task, Variant};
use crate::report::Output;
use crate::report::explain::{self, Explanation};
use crate::report::page::{Page, Tone};
use crate::report::profile::Profile;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The good side: a version, args:ARGS for server arguments, or a PyTorch trace. Alone, a commit is held against its parent
    #[arg(value_name = "A")]
    first: Option<String>,
    /// The bad side [default: A again, with --bad-args or --bad-env]
    #[arg(value_name = "B")]
    second: Option<String>,
    /// Also capture a PyTorch trace on each side, and say where the time went
    #[arg(long)]
    profile: bool,
    /// Build and measure again, even if this has been explained
    #[arg(long)]
    fresh: bool,
    /// List what differs without a build, and measure nothing
    #[arg(long)]
    dry_run: bool,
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
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    let given = [&args.first, &args.second].into_iter().flatten();
    let operands = given
        .map(|text| Operand::parse(text, &args.history))
        .collect::<Result<Vec<_>>>()?;
    match operands
        .iter()
        .filter_map(Operand::file)
        .collect::<Vec<_>>()[..]
    {
        [] => {}
        [good, bad] => return two_traces([good, bad]),
        _ => {
            return Err(Error::usage(
                "a trace can only be held against another trace",
                "name two trace files, or two versions with --profile",
            ));
        }
    }
    let contest = contest(args, &operands, invocation)?;
    let versions = &contest.versions();
    let mut lab = contest.open_lab(
        invocation,
        &args.engine,
        &args.load,
        args.fresh,
        args.dry_run,
    )?;
    let Contest {
        contenders, sides, ..
    } = contest;
    if args.dry_run {
        return Ok(explain::dry_run(
            &inquiry(args, &lab, &sides, &contenders).plan()?,
        ));
    }
    if lab.supply.method == Method::Image && versions[0].id != versions[1].id {
        match crossed(args, &lab, &sides, &contenders, invocation) {
            Ok(pursued) => return Ok(output(&pursued)),
            Err(error) if error.kind == Kind::Usage => lab.notes.push(format!(
                "The images were not crossed with each other's source: {error} ({}).",
                error.hint
            )),
            Err(error) => return Err(error),
        }
    }
    Ok(output(&inquiry(args, &lab, &sides, &contenders).pursue()?))
}

fn contest(args: &Args, operands: &[Operand], invocation: &Invocation) -> Result<Contest> {
    let open = |operands: &[Operand]| {
        Contest::open(
            operands,
            &args.sides,
            &args.history,
            &args.engine,
            invocation,
        )
    };
    let mut contest = open(operands)?;
    if let ([Operand::Version(name)], true) =
        (operands, contest.is_one_side() && args.sides.is_empty())
    {
        contest = open(&[format!("{name}^"), name.clone()].map(Operand::Version))?;
        contest.sides[0].name = contest.contenders[0].version.short.clone();
    }
    let factors = Factors::stated(&contest.contenders, ["", ""]);
    if factors.all.is_empty() && !factors.code_differs() {
        return Err(Error::usage(
            "the two sides are identical: one version, with the same arguments and variables",
            "name two versions, or give the sides' command lines with --good-args and --bad-args",
        ));
    }
    Ok(contest)
}

fn inquiry<'a>(
    args: &'a Args,
    lab: &'a Lab<'a>,
    sides: &'a [PlannedSide; 2],
    contenders: &'a [Contender; 2],
) -> Inquiry<'a> {
    Inquiry {
        lab,
        sides,
        contenders,
        limits: &args.decision,
        fresh: args.fresh,
        profile: args.profile,
    }
}

/// Installs each image's commit in either image, so that the image and the source can be told apart.
fn crossed(
    args: &Args,
    images: &Lab<'_>,
    sides: &[PlannedSide; 2],
    contenders: &[Contender; 2],
    invocation: &Invocation,
) -> Result<(Record, bool)> {
    let (project, [(good, old_image), (bad, new_image)]) = commits_in_images(
        images,
        contenders.each_ref().map(|side| &side.version),
        invocation,
    )?;
    if old_image == new_image {
        return Err(Error::usage("both tags are one image", "name two"));
    }
    let contenders = [
        Contender {
            version: good,
            variant: Variant {
                image: Some(old_image),
                ..contenders[0].variant.clone()
            },
        },
        Contender {
            version: bad,
            variant: contenders[1].variant.clone(),
        },
    ];
    let engine = &EngineOptions {
        image: Some(new_image),
        ..args.engine.clone()
    };
    let versions = &contenders.each_ref().map(|side| side.version.clone());
    let lab = Lab::open(
        invocation,
        Task {
            project,
            engine,
            load: &args.load,
            versions,
            fresh: args.fresh,
            only_looking: false,
        },
    )?;
    let sides = [0, 1].map(|at| PlannedSide {
        version: versions[at].id.clone(),
        ..sides[at].clone()
    });
    let pursued = inquiry(args, &lab, &sides, &contenders).pursue()?;
    match pursued.0.plan.unbuilt {
        Some(_) => Err(Error::usage(
            "an image's own commit does not install in it",
            format!("see `perfbisect report {}`", pursued.0.run.id),
        )),
        None => Ok(pursued),
    }
}

fn output((record, measured): &(Record, bool)) -> Output {
    let mut output = Explanation::of(record).output();
    if !measured && record.assess().next.is_none() {
        output.warnings.extend(nothing_measured(&record.trials));
    }
    output
}

fn two_traces(paths: [&std::path::Path; 2]) -> Result<Output> {
    let (profile, warnings) = Profile::of_files(paths)?;
    let mut page = Page::default();
    page.headline(Tone::Neutral, profile.headline());
    profile.show(&mut page);
    Ok(Output::new(
        &json!({ "reason": profile.headline(), "causes": [], "profile": profile }),
        page,
        warnings,
        Exit::Answered,
    ))
}
