//! The flags that say where builds and trials run.

use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum, value_parser};
use serde::{Deserialize, Serialize};

use super::values::{self, Words};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Executor {
    #[default]
    Local,
    Slurm,
}

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Workers and Slurm")]
pub struct ClusterOptions {
    /// Where builds and trials run
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub executor: Executor,
    /// How many versions `run` measures at once: Slurm allocations, or equal shares of this machine's GPUs
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=256))]
    pub jobs: u32,
    /// The nodes of one allocation, which --serve finds in $PB_NODES
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=4096))]
    pub nodes: u32,
    /// The Slurm account to charge
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub account: Option<String>,
    /// The partition for trials [default: the cluster's]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub partition: Option<String>,
    /// The partition for builds, which then run ahead of the trials [default: build in the trials' allocations]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub build_partition: Option<String>,
    /// What each node of a trial needs, such as gpu:8
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub gres: Option<String>,
    /// How long one allocation is held, before another takes over [default: the partition's]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub time_limit: Option<Duration>,
    /// Further sbatch options for trials, such as '--exclusive --qos high'; repeatable
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true, value_parser = values::words)]
    pub sbatch_args: Vec<Words>,
    /// Further sbatch options for --build-partition; repeatable
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true, value_parser = values::words)]
    pub build_sbatch_args: Vec<Words>,
    /// The Pyxis image that versions are built and run in
    #[arg(long, value_name = "IMAGE", value_parser = NonEmptyStringValueParser::new())]
    pub container_image: Option<String>,
    /// What it sees besides the home and the current folder
    #[arg(long, value_name = "SRC:DST,...", value_delimiter = ',')]
    pub container_mounts: Vec<String>,
}

/// perfbisect knows its jobs by name, reads their output, and needs each to start once and run its script.
const OWN_SBATCH_FLAGS: [&str; 14] = [
    "--job-name",
    "-J",
    "--output",
    "-o",
    "--chdir",
    "-D",
    "--array",
    "-a",
    "--nodes",
    "-N",
    "--clusters",
    "-M",
    "--wrap",
    "--wait",
];

impl ClusterOptions {
    pub fn on_slurm(&self) -> bool {
        self.executor == Executor::Slurm
    }

    /// Whether other processes than this one build and measure.
    pub fn has_workers(&self) -> bool {
        self.on_slurm() || self.jobs > 1
    }

    pub fn has_builders(&self) -> bool {
        self.on_slurm() && self.build_partition.is_some()
    }

    pub fn container(&self) -> Option<&str> {
        self.container_image.as_deref().filter(|_| self.on_slurm())
    }

    pub fn check(&self) -> Result<()> {
        if !self.on_slurm() {
            return match self.nodes > 1 || self.container_image.is_some() {
                true => Err(Error::usage(
                    "--nodes and --container-image need Slurm",
                    "add --executor slurm, or drop them",
                )),
                false => Ok(()),
            };
        }
        let given = [&self.sbatch_args, &self.build_sbatch_args].map(|args| values::flatten(args));
        let sets = |word: &String, flag: &str| match word.strip_prefix(flag) {
            Some(rest) => rest.is_empty() || rest.starts_with('=') || !flag.starts_with("--"),
            None => false,
        };
        let is_given = |flag: &&str| given.iter().flatten().any(|word| sets(word, flag));
        match OWN_SBATCH_FLAGS.into_iter().find(is_given) {
            Some(flag) => Err(Error::usage(
                format!(
                    "sbatch's {flag} cannot be given: perfbisect needs its jobs as it submits them"
                ),
                "leave it out; --nodes and --jobs say how many nodes and allocations to take",
            )),
            None => Ok(()),
        }
    }
}
