//! `perfbisect history`: changes over stored or named results.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::ValueHint;
use metrics::{Metric, WorkloadLabel};

use super::{Invocation, import};
use crate::cli::options::HistoryOptions;
use crate::cli::values;
use crate::error::{Error, Exit, Result, nearest};
use crate::history::export;
use crate::history::order::Known;
use crate::history::records::{Collection, Group, OWN_TOOL};
use crate::report::history::{Asked, HistoryReport};
use crate::report::{Output, words};

const MOST_NAMED: usize = 20;

// The filters have ids of their own: the config's workloads and metrics say what to measure, and
// would hide results here.
#[derive(clap::Args, Debug)]
pub struct Args {
    /// Result files or folders, or - for stdin, to look at without storing them [default: the store]
    #[arg(value_name = "FILE", value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    /// Only this metric; NAME:lower or NAME:higher says which way one of your own is better; repeatable
    #[arg(long = "metric", value_name = "NAME", value_delimiter = ',', value_parser = wanted)]
    only_metric: Vec<Wanted>,
    /// Only the workload of this name; repeatable
    #[arg(long = "workload", value_name = "NAME")]
    only_workload: Vec<String>,
    /// Only workloads of this concurrency
    #[arg(long = "concurrency", value_name = "N,...", value_delimiter = ',')]
    only_concurrency: Vec<u32>,
    /// Only workloads with this many prompt tokens
    #[arg(long = "input-len", value_name = "N,...", value_delimiter = ',')]
    only_input_len: Vec<u32>,
    /// Only workloads with this many output tokens
    #[arg(long = "output-len", value_name = "N,...", value_delimiter = ',')]
    only_output_len: Vec<u32>,
    /// The smallest change to look for
    #[arg(long, value_name = "PERCENT", default_value = "2%", value_parser = values::min_effect)]
    min_effect: f64,
    /// How sure a change must be
    #[arg(long, value_name = "P", default_value = "0.99", value_parser = values::confidence)]
    confidence: f64,
    /// Write the results as CSV to this file; - prints them in place of the report
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    csv: Option<PathBuf>,
    #[command(flatten)]
    history: HistoryOptions,
}

#[derive(Clone, Debug)]
struct Wanted {
    name: String,
    with_direction: Option<Metric>,
}

fn wanted(text: &str) -> Result<Wanted, String> {
    let stated = text
        .contains(':')
        .then(|| values::metric(text))
        .transpose()?;
    let name = stated.as_ref().map_or(text, Metric::name);
    Ok(Wanted {
        name: Metric::canonical_name(name).map_err(|error| error.to_string())?,
        with_direction: stated,
    })
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    let mut collection = Collection::default();
    let mut warnings = Vec::new();
    if args.files.is_empty() {
        let store = invocation.open_home()?.store()?;
        collection.add_imports(store.imports()?);
        collection.add_trials(&store)?;
    } else {
        let (imports, doubts) = import::read(&args.files)?;
        collection.add_imports(imports);
        warnings = doubts;
    }
    let groups = args.narrow(collection.into_groups())?;
    let known = Known::open(&args.history, &groups, invocation)?;
    let ordered: Vec<_> = groups
        .iter()
        .map(|group| known.order(group, &mut warnings))
        .collect();

    let configured = invocation.config.flags.get("metric").into_iter().flatten();
    let stated = args
        .only_metric
        .iter()
        .filter_map(|wanted| wanted.with_direction.clone());
    let asked = Asked {
        directions: stated
            .chain(configured.filter_map(|text| text.parse().ok()))
            .collect(),
        min_effect: args.min_effect,
        confidence: args.confidence,
        history: &args.history,
        known: &known,
    };
    let report = HistoryReport::new(&ordered, &asked);
    let of_trials = |series: &crate::report::history::Series<'_>| {
        series.tool == OWN_TOOL && !series.changes.is_empty()
    };
    if report.series.iter().any(of_trials) {
        warnings.push("Trials of different runs stand side by side here, so a shift of the machine between two runs looks like a change. The command below each change tells them apart.".to_owned());
    }
    warnings.extend(report.warnings());
    let mut page = report.page(&known);
    match args.csv.as_deref() {
        None => {}
        Some(path) if path == Path::new("-") => {
            warnings
                .iter()
                .for_each(|warning| invocation.progress.say(&format!("warning: {warning}")));
            return Ok(Output::file(&report, export::csv(&ordered)));
        }
        Some(path) => {
            args.write(path, &export::csv(&ordered))?;
            page.text(format!("Wrote {}.", path.display()));
        }
    }
    Ok(Output::new(&report, page, warnings, Exit::Answered).labelled(report.simulated))
}

impl Args {
    fn wants(&self, load: &WorkloadLabel) -> bool {
        let allows = |only: &[u32], size: Option<u32>| {
            only.is_empty() || size.is_some_and(|size| only.contains(&size))
        };
        let is_named = |name: &String| {
            load.name
                .as_ref()
                .is_some_and(|own| own.eq_ignore_ascii_case(name.trim()))
        };
        (self.only_workload.is_empty() || self.only_workload.iter().any(is_named))
            && allows(&self.only_concurrency, load.concurrency)
            && allows(&self.only_input_len, load.input_len)
            && allows(&self.only_output_len, load.output_len)
    }

    fn narrow(&self, groups: Vec<Group>) -> Result<Vec<Group>> {
        let list = |names: &BTreeSet<String>| {
            names
                .iter()
                .take(MOST_NAMED)
                .cloned()
                .collect::<Vec<_>>()
                .join("; ")
        };
        let (mut groups, others): (Vec<_>, Vec<_>) = groups
            .into_iter()
            .partition(|group| self.wants(&group.workload));
        if groups.is_empty() && !others.is_empty() {
            let mut known: BTreeSet<String> = others
                .iter()
                .map(|group| words::workload(&group.workload))
                .collect();
            known.remove("");
            return Err(Error::usage(
                "no result is of that workload",
                match list(&known) {
                    known if known.is_empty() => {
                        "the results state no workload: leave the filter out".to_owned()
                    }
                    known => format!("the workloads are: {known}"),
                },
            ));
        }
        let records = groups.iter().flat_map(|group| &group.records);
        let known: BTreeSet<&String> = records.flat_map(|record| record.metrics.keys()).collect();
        if self.only_metric.is_empty() || known.is_empty() {
            return Ok(groups);
        }
        if let Some(Wanted { name, .. }) = self
            .only_metric
            .iter()
            .find(|wanted| !known.contains(&wanted.name))
        {
            let near = nearest(name, known.iter().map(|name| name.as_str()))
                .map(|near| format!("did you mean `{near}`? "));
            return Err(Error::usage(
                format!("no result has the metric `{name}`"),
                format!(
                    "{}the metrics are: {}",
                    near.unwrap_or_default(),
                    list(&known.into_iter().cloned().collect())
                ),
            ));
        }
        let is_wanted = |name: &String| self.only_metric.iter().any(|wanted| wanted.name == *name);
        for group in &mut groups {
            group.records.retain_mut(|record| {
                record.metrics.retain(|name, _| is_wanted(name));
                record.runs.retain(|name, _| is_wanted(name));
                !record.metrics.is_empty() || record.failure.is_some()
            });
        }
        groups.retain(|group| !group.records.is_empty());
        Ok(groups)
    }

    fn write(&self, path: &Path, csv: &str) -> Result<()> {
        let target = path.canonicalize().ok();
        if target.is_some()
            && self
                .files
                .iter()
                .any(|file| file.canonicalize().ok() == target)
        {
            return Err(Error::usage(
                format!(
                    "--csv would write over {}, which is being read",
                    path.display()
                ),
                "give --csv another file",
            ));
        }
        crate::output_file::write_file(path, csv.as_bytes())
    }
}
