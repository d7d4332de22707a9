//! `perfbisect bench`: measures a running server, or starts a version and measures that.

use std::path::{Path, PathBuf};

use bisect::Purpose;
use metrics::{Measurement, WorkloadLabel, parity};
use serde_json::json;
use workload::Readiness;

use super::Invocation;
use super::operands::open_lab_on;
use crate::cli::load_options::LoadOptions;
use crate::cli::options::{DecisionOptions, EngineOptions, HistoryOptions};
use crate::error::{Error, Exit, Kind, Result};
use crate::evidence::round::{Stage, Trial};
use crate::lab::cells::{Cell, Wish};
use crate::lab::checks::unmeasured;
use crate::lab::client::Client;
use crate::lab::journal::{Journal, Step};
use crate::lab::{Lab, Variant};
use crate::report::page::Page;
use crate::report::{Output, dry_run, results, words};
use crate::signals;

pub const KIND: &str = "bench";

#[derive(clap::Args, Debug)]
pub struct Args {
    /// A version to build, start and measure
    #[arg(conflicts_with = "url")]
    version: Option<String>,
    /// A server that is running already: its root, with or without /v1
    #[arg(long)]
    url: Option<String>,
    /// Also write the results in the layout of `vllm bench serve --save-result`, one a line
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    save: Option<PathBuf>,
    /// List what would be measured, and build nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    load: LoadOptions,
    #[command(flatten)]
    history: HistoryOptions,
    #[command(flatten)]
    engine: EngineOptions,
}

#[derive(Default)]
struct Measured {
    results: Vec<(WorkloadLabel, Measurement)>,
    /// Those that the results came from.
    cells: Vec<Cell>,
    model: Option<String>,
    warnings: Vec<String>,
    notes: Vec<String>,
    /// Some workload gave no result at all.
    incomplete: bool,
    simulated: bool,
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    args.save
        .as_deref()
        .map(super::check_writable)
        .transpose()?;
    let measured = match &args.url {
        Some(url) if args.dry_run => return dry_run_on(url, args, invocation),
        Some(url) => running_server(url, args, invocation)?,
        None => {
            let (lab, version) = open(args, invocation)?;
            if args.dry_run {
                return lab
                    .dry_run(format!("on {}", version.short))
                    .map(dry_run::output);
            }
            Measured {
                model: args.engine.model.clone(),
                ..own_server(&lab, &version)?
            }
        }
    };
    let unsaved = args
        .save
        .as_deref()
        .and_then(|path| save(path, &measured).err());
    let Measured {
        results,
        mut warnings,
        mut notes,
        incomplete,
        simulated,
        ..
    } = measured;
    let mut page = Page::default();
    let mut exit = if incomplete {
        Exit::Undecided
    } else {
        Exit::Answered
    };
    for (label, measurement) in &results {
        results::familiar_block(&mut page, label, measurement);
        if let Some(cause) = parity::unusable(measurement) {
            warnings.push(format!(
                "The result{} is unusable: {}.",
                words::at_whole_workload(label),
                cause.trim_end_matches('.')
            ));
            exit = Exit::Undecided;
        }
        warnings.extend(measurement.warnings.iter().cloned());
        let thin = measurement.thin_note("ttft.p99");
        match args.load.requests {
            Some(_) => warnings.extend(thin),
            None => notes.extend(thin),
        }
    }
    // The numbers are still shown: they took time to get.
    if let Some(error) = unsaved {
        warnings.push(format!("{error}."));
        exit = Exit::Machine;
    }
    if results.len() > 1 {
        page.table(results::summary("All workloads", &results));
    }
    let fields = json!({ "simulated": simulated, "results": results::entries(&results) });
    Ok(Output::new(&fields, page, warnings, exit)
        .noting(&notes)
        .labelled(simulated))
}

fn save(path: &Path, measured: &Measured) -> Result<()> {
    let date = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S").to_string();
    let line = |((_, measurement), cell): (&(WorkloadLabel, Measurement), &Cell)| {
        let result = workload::vllm_result(
            &cell.workload,
            measurement,
            measured.model.as_deref(),
            &date,
        );
        format!("{result}\n")
    };
    let lines: String = measured
        .results
        .iter()
        .zip(&measured.cells)
        .map(line)
        .collect();
    super::write_file(path, lines.as_bytes())
}

fn dry_run_on(url: &str, args: &Args, invocation: &Invocation) -> Result<Output> {
    let wish = Wish::new(&args.load, &invocation.config, false)?;
    let cells = wish
        .cells(None)?
        .into_iter()
        .filter(|cell| cell.shortens.is_none())
        .collect();
    let start = dry_run::Start {
        args: Vec::new(),
        env: Default::default(),
        cells,
    };
    Ok(dry_run::output(dry_run::DryRun {
        subject: format!("which is running at {url}"),
        starts: vec![start],
        provisional: wish.quick.is_some(),
        warnings: Vec::new(),
        outlook: None,
    }))
}

fn running_server(url: &str, args: &Args, invocation: &Invocation) -> Result<Measured> {
    signals::catch()?;
    let wish = Wish::new(&args.load, &invocation.config, false)?;
    let client = Client::new(args.engine.model.as_deref(), &args.load);
    let server = client.aim_at(url)?;
    let hint = "start the server and wait until it is ready, or correct --url";
    match server.readiness() {
        Readiness::Ready => {}
        Readiness::Loading => {
            return Err(Error::machine(
                format!("the server at {url} says that it is not ready"),
                hint,
            ));
        }
        Readiness::Unreachable(cause) => {
            return Err(Error::machine(
                format!("nothing answers at {url}: {cause}"),
                hint,
            ));
        }
    }
    let survey = match wish
        .needs_survey()
        .then(|| client.survey(&server, &wish, 0.0))
        .transpose()?
    {
        Some(Err(cause)) => {
            return Err(Error::new(Kind::Untestable, cause, "read the server's log"));
        }
        surveyed => surveyed.and_then(Result::ok),
    };
    // The server outlives this command, and so would the last one's prompts in its prefix cache.
    let salt = baselines::now_ms() as u64;
    let mut measured = Measured {
        model: Some(server.model().to_owned()),
        simulated: server.model() == sim::Profile::default().model,
        notes: survey
            .iter()
            .flat_map(|survey| survey.notes.clone())
            .collect(),
        ..Measured::default()
    };
    for cell in wish
        .cells(survey.as_ref())?
        .iter()
        .filter(|cell| cell.shortens.is_none())
    {
        let activity = words::workload(&cell.label);
        invocation
            .progress
            .starting(&format!("measuring {activity}"));
        let measurement = client.measure(
            &server,
            &cell.workload,
            salt,
            &invocation.progress,
            &activity,
        )?;
        if !cell.server_args.is_empty() || !cell.workload.env.is_empty() {
            measured.warnings.push("A workload's own server arguments and variables cannot reach a server that is running already.".to_owned());
        }
        measured.cells.push(cell.clone());
        let stalled = measurement.work.stalled;
        measured.results.push((
            WorkloadLabel {
                spec: None,
                ..cell.label.clone()
            },
            measurement,
        ));
        if stalled {
            break;
        }
    }
    Ok(measured)
}

fn open<'a>(args: &Args, invocation: &'a Invocation) -> Result<(Lab<'a>, engine::Version)> {
    if args.version.is_none()
        && args.engine.serve.is_none()
        && args.engine.bench.is_none()
        && args.engine.engine.is_none()
    {
        return Err(Error::usage(
            "there is nothing to measure",
            "give --url of a running server, or a VERSION with --serve or --bench",
        ));
    }
    open_lab_on(
        args.version.as_deref(),
        invocation,
        &args.history,
        &args.engine,
        &args.load,
        args.dry_run,
    )
}

fn own_server(lab: &Lab<'_>, version: &engine::Version) -> Result<Measured> {
    let mut question = lab.question(&DecisionOptions::default(), json!([KIND, version.id]))?;
    let plan = |question| json!({ "version": version, "question": question });
    let mut journal = Journal::open(lab, KIND, &question.key, &plan(question.clone()), true)?;
    journal.require(version)?;

    let mut trials: Vec<Trial> = Vec::new();
    for stage in question
        .needs_survey
        .then_some(Stage::Fit)
        .into_iter()
        .chain([Stage::Bench])
    {
        let cells = question.cell_names();
        let standing = "measuring".to_owned();
        let step = Step {
            version,
            name: &version.short,
            variant: &Variant::default(),
            cells: &cells,
            stage,
            purpose: Purpose::Search,
            side: None,
            standing,
        };
        journal.take(&step, &mut question, &trials)?;
        journal.save_plan(&plan(question.clone()))?;
        trials = journal.store.trials(&journal.run.id)?;
        // A step whose worker was lost halfway has been made again.
        let whole = crate::evidence::round::rounds(&trials);
        trials = whole
            .iter()
            .flat_map(|round| round.trials())
            .cloned()
            .collect();
        if trials.iter().all(|trial| trial.readings.is_empty())
            && let Some((failure, log)) = trials
                .iter()
                .find_map(|trial| Some((trial.failure.as_ref()?, &trial.log)))
        {
            return Err(unmeasured(version, &failure.reason, log));
        }
    }
    let cells = lab.wish.cells(question.survey.as_ref())?;
    let mut measured = Measured {
        simulated: question.simulated,
        warnings: question.warnings(),
        notes: question.sizing_notes(),
        ..Measured::default()
    };
    for trial in trials {
        if let Some(failure) = trial.failure {
            measured.incomplete = true;
            measured.warnings.push(format!(
                "The trial of {} ended early: {}. Its log is {}.",
                trial.cells.join(", "),
                failure.reason,
                trial.log
            ));
        }
        let cell_of = |reading: &baselines::Reading| {
            cells.iter().find(|cell| cell.name == reading.cell).cloned()
        };
        measured
            .cells
            .extend(trial.readings.iter().filter_map(cell_of));
        measured.results.extend(
            trial
                .readings
                .into_iter()
                .map(|reading| (reading.workload, reading.measurement)),
        );
    }
    Ok(measured)
}
