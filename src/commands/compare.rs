//! `perfbisect compare`: whether the second of two sides is worse than the first.

use std::collections::BTreeSet;
use std::path::Path;

use bisect::Side;
use formats::BenchResult;
use serde_json::json;

use super::Invocation;
use super::operands::{Contest, Operand};
use super::run::nothing_measured;
use crate::cli::load_options::LoadOptions;
use crate::cli::options::{
    DecisionOptions, EngineOptions, GateOptions, HistoryOptions, SideOptions,
};
use crate::duel::stored::Stored;
use crate::duel::{self, KIND, Plan, PlannedSide};
use crate::error::{Error, Result};
use crate::evidence::question::Criteria;
use crate::evidence::results::Paired;
use crate::evidence::series::require;
use crate::report::compare::Comparison;
use crate::report::{Output, dry_run};
use crate::result_files;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The good side: a result file, a folder of them, a version, or args:ARGS for server arguments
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
    #[command(flatten)]
    gate: GateOptions,
    /// Build and measure again, even if this comparison has been made
    #[arg(long, help_heading = None)]
    fresh: bool,
    /// List what would be measured, and build nothing
    #[arg(long, help_heading = None)]
    dry_run: bool,
}

/// A side that is given as a file or a folder.
pub(super) struct Filed {
    pub side: PlannedSide,
    pub results: Vec<BenchResult>,
    pub warnings: Vec<String>,
}

impl Filed {
    pub fn read(path: &Path) -> Result<Self> {
        let (given, mut results, mut warnings) =
            (path.display().to_string(), Vec::new(), Vec::new());
        let mut seen = BTreeSet::new();
        for file in result_files::read(path)? {
            warnings.extend(file.warnings);
            let numbers: Vec<_> = file
                .results
                .iter()
                .map(|result| (&result.measurement, result.date))
                .collect();
            // Real runs never agree in every digit of many metrics.
            if !seen.insert(json!(numbers).to_string())
                && file.results[0].measurement.metrics.len() > 4
            {
                warnings.push(format!("{} has the very same numbers as another file, and was left out: a copy is no repeat.", file.path.display()));
                continue;
            }
            results.extend(file.results);
        }
        let versions: BTreeSet<&String> = results
            .iter()
            .filter_map(|result| result.version.as_ref())
            .collect();
        let labels: BTreeSet<&String> = results
            .iter()
            .filter_map(|result| result.label.as_ref())
            .collect();
        if versions.len().max(labels.len()) > 1 {
            warnings.push(format!("{given} holds results of several versions or labels. Those of one workload were taken as repeats of each other."));
        }
        let version = versions
            .first()
            .filter(|_| versions.len() == 1)
            .map_or(given.clone(), ToString::to_string);
        let name = if given == "-" {
            "stdin".to_owned()
        } else {
            given.clone()
        };
        Ok(Self {
            side: PlannedSide {
                given,
                version,
                name,
            },
            results,
            warnings,
        })
    }
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    let given = [&args.first, &args.second].into_iter().flatten();
    let operands = given
        .map(|text| Operand::parse(text, &args.history))
        .collect::<Result<Vec<_>>>()?;
    let files: Vec<Option<&Path>> = operands.iter().map(Operand::file).collect();
    match files[..] {
        [Some(only)] => Err(Error::usage(
            format!("there is only one side to compare, {}", only.display()),
            "name a second file, folder or version; `perfbisect import` shows what one file holds",
        )),
        [Some(good), Some(bad)] if good == bad && good == Path::new("-") => Err(Error::usage(
            "stdin can be only one side",
            "put the other side in a file",
        )),
        [Some(good), Some(bad)] => two_files(args, [Filed::read(good)?, Filed::read(bad)?]),
        [Some(good), None] => measure(
            args,
            &operands,
            Some((Side::Good, Filed::read(good)?)),
            invocation,
        ),
        [None, Some(bad)] => measure(
            args,
            &operands,
            Some((Side::Bad, Filed::read(bad)?)),
            invocation,
        ),
        _ => measure(args, &operands, None, invocation),
    }
}

pub(super) fn require_metrics(criteria: &Criteria, sides: &[Filed]) -> Result<()> {
    let results = sides.iter().flat_map(|side| &side.results);
    require(criteria, results.map(|result| &result.measurement))
}

fn two_files(args: &Args, sides: [Filed; 2]) -> Result<Output> {
    let criteria = args.gate.criteria(&args.decision)?;
    require_metrics(&criteria, &sides)?;
    let paired = Paired::new(
        sides.each_ref().map(|side| side.results.as_slice()),
        &criteria,
    );
    let settings = bisect::Settings {
        min_effect: args.decision.min_effect,
        confidence: args.decision.confidence,
        ..bisect::Settings::default()
    };
    let judged = bisect::compare_repeats(&settings, &paired.series, &paired.comparable_repeats());
    let (ends, names) = (
        sides.each_ref().map(|filed| filed.side.end()),
        sides.each_ref().map(|filed| filed.side.name.as_str()),
    );
    let mut comparison = Comparison::of_results(&paired, &judged, &settings, ends, names);
    comparison
        .warnings
        .extend(sides.into_iter().flat_map(|side| side.warnings));
    Ok(comparison.output())
}

fn measure(
    args: &Args,
    operands: &[Operand],
    filed: Option<(Side, Filed)>,
    invocation: &Invocation,
) -> Result<Output> {
    let contest = Contest::open(
        operands,
        &args.sides,
        &args.history,
        &args.engine,
        invocation,
    )?;
    // Naming one version twice is how the noise is checked. Naming it once is a slip.
    if operands.len() < 2 && contest.is_one_side() {
        return Err(Error::usage(
            "there is only one side to compare",
            "name two versions, or give one side other arguments with --bad-args or --bad-env",
        ));
    }
    let versions = &contest.versions();
    let lab = contest.open_lab(
        invocation,
        &args.engine,
        &args.load,
        args.fresh,
        args.dry_run,
    )?;
    let Contest {
        contenders, sides, ..
    } = contest;
    let mut subject = vec![
        json!(KIND),
        json!(
            contenders
                .each_ref()
                .map(|contender| json!([contender.version.id, contender.variant]))
        ),
    ];
    subject.extend((!args.gate.threshold.is_empty()).then(|| json!(args.gate.threshold)));
    subject.extend(
        filed
            .as_ref()
            .map(|(side, filed)| json!([side, filed.results])),
    );
    let mut plan = Plan {
        sides,
        question: lab.question(&args.decision, json!(subject))?,
        stored: None,
        unsearchable: contenders
            .iter()
            .any(|contender| contender.variant != Default::default()),
    };
    plan.question.thresholds = args.gate.criteria(&args.decision)?.thresholds;
    if let Some((side, filed)) = filed {
        let measured = usize::from(side == Side::Good);
        plan.sides[measured].name = versions[measured]
            .called(&plan.sides[measured].given)
            .to_owned();
        plan.question.notes.extend(filed.warnings);
        plan.stored = Some(Stored {
            side,
            results: filed.results,
            baseline: None,
            origin: None,
            alone: Some(format!("{} cannot be measured again", filed.side.name)),
        });
        plan.sides[1 - measured] = filed.side;
    }
    if args.dry_run {
        return lab
            .dry_run(format!("on {}", plan.names().join(" and ")))
            .map(dry_run::output);
    }
    let (record, measured) =
        duel::pursue(&lab, KIND, plan, &contenders, &args.decision, args.fresh)?;
    let mut comparison = Comparison::of_duel(&record);
    if record.next().is_none() && !measured {
        comparison.warnings.extend(nothing_measured(&record.trials));
    }
    Ok(comparison.output())
}
