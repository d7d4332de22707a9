//! Internal to perfbisect, with no stable interface: the SQLite store of runs and trials, and what
//! is comparable with what.
//!
//! The store holds observations only. Verdicts are derived from them, so resuming a run is reading
//! its trials again.

mod conditions;
mod copy;
mod imports;
mod json;
mod named;
mod runs;
mod store;
mod trials;
mod values;

pub use conditions::{Conditions, Difference, digest};
pub use imports::Import;
pub use runs::{BuildRecord, Mark, Origin, Run, RunInputs};
pub use store::{Store, StoreError, now_ms};
pub use trials::{Failure, FailureKind, Reading, Trial};
