//! What the controller asks of a worker, what it notes down, and what it gets back.

use std::path::PathBuf;

use baselines::BuildRecord;
use engine::Version;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::evidence::question::Survey;
use crate::evidence::round::Pairing;
use crate::lab::{Blueprint, Control, Measured, Variant};

#[derive(Serialize, Deserialize)]
pub struct Errand {
    pub blueprint: Blueprint,
    pub work: Work,
}

#[derive(Serialize, Deserialize)]
pub enum Work {
    Build(Subject),
    /// One after another, on the one machine.
    Measure {
        survey: Option<Survey>,
        starts: Vec<Start>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Subject {
    pub version: Version,
    pub variant: Variant,
    /// What this run has pinned an image's tag to.
    pub digest: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Start {
    pub subject: Subject,
    pub cells: Vec<String>,
    pub survey: bool,
    pub traces: Option<PathBuf>,
    pub log: PathBuf,
    pub control: Control,
}

/// All that a controller needs to store an errand's results. Unlike the errand, it holds no secret.
#[derive(Clone, Serialize, Deserialize)]
pub enum Ticket {
    Build {
        id: String,
        name: String,
        is_mixed: bool,
    },
    Measure(Vec<Slip>),
    Trace,
}

/// One step of a search or a comparison.
#[derive(Clone, Serialize, Deserialize)]
pub struct Slip {
    pub version: String,
    pub name: String,
    pub pairing: Pairing,
    /// The workloads and the log of each of its trials.
    pub starts: Vec<(Vec<String>, String)>,
}

/// Written again after each trial.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub built: Option<BuildRecord>,
    pub trials: Vec<Measured>,
    pub ending: Option<Ending>,
}

#[derive(Serialize, Deserialize)]
pub enum Ending {
    Done,
    /// The build with this id has gone from the cache.
    Unbuilt(String),
    Failed(Error),
}
