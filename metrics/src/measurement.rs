//! What one workload gave in one trial.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How reports name a workload. What is unknown is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkloadLabel {
    pub name: Option<String>,
    pub concurrency: Option<u32>,
    pub input_len: Option<u32>,
    pub output_len: Option<u32>,
    pub spec: Option<bool>,
}

/// The outcome of one workload against one server start, or of one bench command.
///
/// The store keeps this as JSON, so a field is never renamed and a new one needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measurement {
    pub completed: Option<u64>,
    pub failed: Option<u64>,
    /// Finite values, by canonical name: `tpot.median`, `throughput`.
    pub metrics: BTreeMap<String, f64>,
    pub work: Work,
    /// Whole sentences, which travel into every report.
    pub warnings: Vec<String>,
}

/// What the server was asked for and what it did: the grounds for saying that two sides did the
/// same work. Token counts cover the completed, measured requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub requested_output_tokens: Option<u64>,
    pub warmup_failed: u64,
    /// Why the first failed request failed, warm-up included.
    pub first_error: Option<String>,
}
