//! All that the store holds about a run on a few fixed sides.

use baselines::{BuildRecord, Run, Store};
use serde::de::DeserializeOwned;

use super::cost::Cost;
use super::round::Trial;
use crate::error::Result;

pub struct Record<P> {
    pub run: Run,
    pub plan: P,
    pub trials: Vec<Trial>,
    pub builds: Vec<BuildRecord>,
}

impl<P: DeserializeOwned> Record<P> {
    pub fn load(store: &Store, run: Run) -> Result<Self> {
        Ok(Self {
            plan: store.plan(&run.id)?,
            trials: store.trials(&run.id)?,
            builds: store.builds(&run.id)?,
            run,
        })
    }

    pub fn cost(&self) -> Cost {
        Cost::of(&self.builds, &self.trials)
    }

    pub fn latest_build(&self, version: &str) -> Option<&BuildRecord> {
        self.builds.iter().rfind(|build| build.version == version)
    }

    /// The version's latest build, if that failed.
    pub fn failed_build(&self, version: &str) -> Option<&BuildRecord> {
        self.latest_build(version)
            .filter(|build| build.failure.is_some())
    }
}
