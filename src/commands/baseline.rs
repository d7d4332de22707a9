//! `perfbisect baseline`: saves, shows and moves the trials that `check` compares with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use baselines::Store;
use clap::ValueHint;
use serde_json::{Value, json};

use super::Invocation;
use super::operands::open_lab_on;
use crate::baseline::measure::{Order, measure};
use crate::baseline::{self, Baseline};
use crate::cli::load_options::LoadOptions;
use crate::cli::options::{DecisionOptions, EngineOptions, HistoryOptions};
use crate::error::{Error, Exit, Result};
use crate::evidence::groups::groups;
use crate::evidence::series::standard_order;
use crate::report::page::{Page, Table, Tone};
use crate::report::{Output, dry_run, words};

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand, Debug)]
enum Action {
    /// Measure a version, and keep its trials under a name
    Save(Box<Save>),
    /// List the baselines
    List,
    /// Show a baseline's numbers, and what they depend on
    Show {
        /// The baseline
        name: String,
    },
    /// Remove a baseline
    Rm {
        /// The baseline
        name: String,
    },
    /// Write a baseline as one JSON file, for a repository or a CI cache
    Export {
        /// The baseline
        name: String,
        /// Where to write it [default: stdout]
        #[arg(value_hint = ValueHint::FilePath)]
        file: Option<PathBuf>,
    },
    /// Store a baseline from an exported file
    Import {
        /// An exported baseline; - is stdin
        #[arg(value_hint = ValueHint::FilePath)]
        file: PathBuf,
        /// Store it under this name [default: its own]
        #[arg(long, value_parser = baseline::name)]
        name: Option<String>,
        /// Replace another baseline of that name
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args, Debug)]
struct Save {
    /// The name to keep it under
    #[arg(value_parser = baseline::name)]
    name: String,
    /// The version to measure [default: the engine as your commands find it, which `check` cannot measure again]
    version: Option<String>,
    /// Fresh starts for each workload
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u16).range(2..))]
    trials: u16,
    /// Replace another baseline of that name
    #[arg(long)]
    force: bool,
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
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    let store = invocation.open_home()?.store()?;
    match &args.action {
        Action::Save(args) => save(args, &store, invocation),
        Action::List => list(&store),
        Action::Show { name } => Ok(show(&Baseline::find(&store, name)?, "Baseline")),
        Action::Rm { name } => {
            // One that this release cannot read must still be removable.
            if store.baseline(name)?.is_none() {
                Baseline::stored(&store, name)?;
            }
            store.remove_baseline(name)?;
            Ok(Output::said(
                &json!({ "name": name }),
                format!("Removed baseline {name}."),
            ))
        }
        Action::Export { name, file } => export(&Baseline::stored(&store, name)?, file.as_deref()),
        Action::Import { file, name, force } => {
            let mut baseline = Baseline::read(file)?;
            baseline.name = name.clone().unwrap_or(baseline.name);
            let is_there = store.baseline(&baseline.name)? == Some(baseline.to_text());
            if !is_there {
                keep(&store, &baseline, *force)?;
            }
            Ok(show(
                &baseline,
                if is_there {
                    "Nothing to add: this home has baseline"
                } else {
                    "Imported baseline"
                },
            ))
        }
    }
}

fn taken(name: &str) -> Error {
    Error::usage(
        format!("there is a baseline `{name}` already"),
        "replace it with --force, or choose another name",
    )
}

fn keep(store: &Store, baseline: &Baseline, force: bool) -> Result<()> {
    let is_kept = store.put_baseline(&baseline.name, &baseline.to_text(), force)?;
    is_kept.then_some(()).ok_or_else(|| taken(&baseline.name))
}

fn save(args: &Save, store: &Store, invocation: &Invocation) -> Result<Output> {
    if !args.force && store.baseline(&args.name)?.is_some() {
        return Err(taken(&args.name));
    }
    let (lab, version) = open_lab_on(
        args.version.as_deref(),
        invocation,
        &args.history,
        &args.engine,
        &args.load,
        args.dry_run,
    )?;
    if args.dry_run {
        return lab
            .dry_run(format!("on {}, {} times", version.short, args.trials))
            .map(dry_run::output);
    }
    let order = Order {
        name: &args.name,
        given: args.version.as_deref().map_or(&version.id, str::trim),
        version: &version,
        starts: args.trials.into(),
        limits: &args.decision,
    };
    let (baseline, warnings) = measure(&lab, &order)?;
    keep(store, &baseline, args.force)?;
    let mut output = show(&baseline, "Saved baseline");
    output.warnings = warnings;
    if baseline.version.is_none() {
        output.warnings.push("No version was named, so `check` cannot measure this engine again, and will pass nothing against it. Name the version to save.".to_owned());
    }
    output.suggest(
        "To gate a later version",
        invocation.line("check", &["VERSION", "--baseline", &args.name], &[]),
    );
    Ok(output)
}

fn summary(baseline: &Baseline) -> Value {
    json!({
        "name": baseline.name,
        "given": baseline.given,
        "version": baseline.version.as_ref().map(|version| &version.id),
        "saved_at": baseline.saved_at,
        "trials": baseline.trials.len(),
        "host": baseline.host,
    })
}

fn hardware(baseline: &Baseline) -> String {
    let host = &baseline.host;
    match host.devices.first() {
        Some(device) => format!(
            "{} × {}, driver {}",
            host.devices.len(),
            device.model,
            device.driver
        ),
        None => format!("{}, {}", host.cpu, words::count(host.cores, "core")),
    }
}

fn list(store: &Store) -> Result<Output> {
    let (mut all, mut warnings) = (Vec::new(), Vec::new());
    for name in store.baseline_names()? {
        match Baseline::stored(store, &name) {
            Ok(baseline) => all.push(baseline),
            Err(error) => warnings.push(format!("{error}.")),
        }
    }
    let mut page = Page::default();
    let row = |baseline: &Baseline| {
        vec![
            baseline.name.clone(),
            baseline.version_name().to_owned(),
            baseline.trials.len().to_string(),
            baseline.saved_at.clone(),
            hardware(baseline),
        ]
    };
    page.table(Table::new(
        "",
        &["name", "version", ">trials", "saved", "hardware"],
        all.iter().map(row).collect(),
    ));
    if all.is_empty() {
        page.text("There is no baseline in this home yet.");
        page.command("To make one", "perfbisect baseline save NAME VERSION");
    }
    Ok(Output::new(
        &json!({ "baselines": all.iter().map(summary).collect::<Vec<_>>() }),
        page,
        warnings,
        Exit::Answered,
    ))
}

fn show(baseline: &Baseline, lead: &str) -> Output {
    let mut page = Page::default();
    page.headline(
        Tone::Neutral,
        format!(
            "{lead} {}: {} of {}.",
            baseline.name,
            words::count(baseline.trials.len(), "trial"),
            baseline.version_name()
        ),
    );
    let (mut results, mut rows) = (Vec::new(), Vec::new());
    let cells: Vec<String> = baseline
        .workloads
        .iter()
        .map(|cell| cell.name.clone())
        .collect();
    for group in groups(&baseline.results(&cells)) {
        let names = group
            .results
            .iter()
            .flat_map(|result| result.measurement.metrics.keys());
        let values: BTreeMap<&String, Vec<f64>> =
            names.map(|name| (name, group.values(name))).collect();
        let medians: BTreeMap<_, _> = values
            .iter()
            .map(|(name, values)| (*name, metrics::median(values)))
            .collect();
        let mut shown: Vec<_> = values
            .iter()
            .filter(|(name, _)| values.len() <= 6 || standard_order(name).is_some())
            .collect();
        shown.sort_by_key(|(name, _)| standard_order(name).unwrap_or(usize::MAX));
        let mut workload = words::workload_in_brief(&group.label);
        for (name, values) in shown {
            let unit = name
                .parse::<metrics::Metric>()
                .map_or("", |metric| metric.unit());
            let [least, most] = [f64::min, f64::max].map(|pick| {
                values
                    .iter()
                    .copied()
                    .reduce(pick)
                    .map(words::number)
                    .unwrap_or_default()
            });
            let median = medians[name]
                .map(|median| words::quantity(median, unit))
                .unwrap_or_default();
            rows.push(vec![
                std::mem::take(&mut workload),
                name.to_string(),
                median,
                format!("{least} to {most}"),
            ]);
        }
        results.push(json!({ "workload": group.label, "metrics": medians, "values": values }));
    }
    page.table(Table::new(
        "",
        &["workload", "metric", ">median", "range"],
        rows,
    ));
    let condition = |field: &str| {
        baseline.workloads[0]
            .conditions
            .get(field)
            .unwrap_or_default()
            .to_owned()
    };
    page.facts(vec![
        (
            "version",
            baseline
                .version
                .as_ref()
                .map(|version| version.id.clone())
                .unwrap_or_default(),
        ),
        ("saved", baseline.saved_at.clone()),
        ("hardware", hardware(baseline)),
        ("model", condition("model")),
        ("arguments", condition("server_args")),
    ]);
    let mut fields = summary(baseline);
    fields["workloads"] = json!(baseline.workloads);
    fields["results"] = json!(results);
    let notes = baseline.survey.as_ref().map(|survey| &survey.notes[..]);
    Output::new(&fields, page, Vec::new(), Exit::Answered).noting(notes.unwrap_or_default())
}

fn export(baseline: &Baseline, file: Option<&Path>) -> Result<Output> {
    let Some(path) = file.filter(|path| *path != Path::new("-")) else {
        return Ok(Output::file(baseline, baseline.to_text()));
    };
    super::write_file(path, baseline.to_text().as_bytes())?;
    Ok(Output::said(
        &json!({ "name": baseline.name, "file": path.display().to_string() }),
        format!("Wrote baseline {} to {}.", baseline.name, path.display()),
    ))
}
