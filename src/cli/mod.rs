//! The command line and the config file.

pub mod carry;
pub mod catalog;
pub mod cluster_options;
pub mod config;
pub mod layers;
pub mod load_options;
pub mod options;
#[cfg(test)]
mod reference;
pub mod values;

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueHint};

use crate::commands::{
    baseline, bench, check, clean, compare, demo, doctor, init, mark, presets, report, run, status,
    workloads,
};
use crate::report::Format;

const AFTER_HELP: &str = "\
Try `perfbisect demo` first: it needs no model, GPU or network.

A flag that describes an engine, a workload or a decision is also a key in perfbisect.toml \
(--min-effect is min_effect) and a variable (PERFBISECT_MIN_EFFECT). Flags beat variables, which beat the file.

Exit codes: 0 answered, 1 a comparison found a regression, 2 bad usage or input, \
3 inconclusive or not comparable, 4 the machine failed, 130 interrupted.";

/// Finds the change that made an LLM inference engine slower
#[derive(Parser, Debug)]
#[command(name = "perfbisect", version, after_help = AFTER_HELP, max_term_width = 110, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Where the store, the builds and the logs are kept [default: ~/.local/share/perfbisect]
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "General")]
    pub home: Option<PathBuf>,
    /// The config file [default: perfbisect.toml, if there is one]
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "PERFBISECT_CONFIG",
        hide_env = true,
        help_heading = "General"
    )]
    pub config: Option<PathBuf>,
    /// The form of the result on stdout; progress goes to stderr
    #[arg(
        long,
        global = true,
        value_enum,
        default_value_t,
        ignore_case = true,
        help_heading = "General"
    )]
    pub format: Format,
    /// Also log on stderr what perfbisect does inside
    #[arg(short, long, global = true, help_heading = "General")]
    pub verbose: bool,
}

#[derive(Subcommand, Debug)]
pub enum Command {
    /// Do the whole job on a generated history of a simulated engine
    Demo(demo::Args),
    /// Write a commented perfbisect.toml
    Init(init::Args),
    /// Check the tools, the disk and the config before hours are spent
    Doctor(Box<doctor::Args>),
    /// Find the change: reproduce, search, confirm and report. The same command again resumes
    Run(Box<run::Args>),
    /// Show where a run stands, and list the others
    Status(status::Args),
    /// Print a run's report again
    Report(report::Args),
    /// Guide a run with your word on one version
    Mark(mark::Args),
    /// End a run's Slurm jobs, whether or not the run's own command still runs
    Cancel(crate::commands::cancel::Args),
    /// Free disk
    Clean(clean::Args),
    /// Measure a running server, or start a version and measure it
    Bench(Box<bench::Args>),
    /// Say whether the second of two versions, sets of arguments or result files is slower
    Compare(Box<compare::Args>),
    /// Find the flag, variable, package, image or kernel that makes one side slower
    Explain(Box<crate::commands::explain::Args>),
    /// Measure how much of the gap between two versions a fix recovers
    Verify(Box<crate::commands::verify::Args>),
    /// Read a report of a slowdown, and say what to ask and what to run
    Triage(crate::commands::triage::Args),
    /// Triage issues on GitHub, and run what maintainers ask for in comments
    Bot(crate::commands::bot::Args),
    /// Store the results of other benchmark tools
    Import(crate::commands::import::Args),
    /// Save, show and move the trials that `check` compares with
    Baseline(baseline::Args),
    /// Fail if a version is slower than a baseline: the CI gate
    Check(Box<check::Args>),
    /// Find the changes in stored or named results, and plot them
    History(Box<crate::commands::history::Args>),
    /// List the named workloads, or print some
    Workloads(workloads::Args),
    /// List the engines' presets, or print one
    Presets(presets::Args),
    /// Print a shell's completion script
    Completions(crate::commands::completions::Args),
    /// Print the man page: read it with `perfbisect man | man -l -`
    Man,
    /// Build and measure for a controller
    #[command(hide = true)]
    Worker(crate::commands::worker::Args),
    /// The simulated engine
    #[command(hide = true)]
    Sim(sim::Args),
}
