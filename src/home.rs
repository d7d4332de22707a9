//! The folder that holds the store, the builds and the logs.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use baselines::Store;
use etcetera::BaseStrategy;

use crate::error::{Error, Kind, Result};

pub struct Home {
    root: PathBuf,
}

/// Holds a run for this process. The system lets go of it however the process ends.
pub struct RunLock {
    _held: File,
}

impl Home {
    pub fn open(given: Option<&Path>) -> Result<Self> {
        let root = match given {
            Some(root) => root.to_owned(),
            None => etcetera::choose_base_strategy()
                .map_err(|_| {
                    Error::usage(
                        "this user has no home folder",
                        "name a place for the store with --home",
                    )
                })?
                .data_dir()
                .join("perfbisect"),
        };
        let locks = root.join("run-locks");
        fs::create_dir_all(&locks).map_err(|cause| Error::io("create", &root, &cause))?;
        // Commands run in other folders, so every path handed to them must be absolute.
        let root = root
            .canonicalize()
            .map_err(|cause| Error::io("open", &root, &cause))?;
        Ok(Self { root })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn store(&self) -> Result<Store> {
        let store = Store::open(&self.root.join("store.sqlite"))?;
        if store.was_restored() {
            tracing::warn!(
                "store.sqlite was missing or empty, and is restored from store.copy.sqlite"
            );
        }
        Ok(store)
    }

    pub fn trial_logs(&self, run: &str) -> PathBuf {
        self.root.join("runs").join(run)
    }

    /// The ids of the runs that have logs or jobs.
    pub fn run_folders(&self) -> Vec<String> {
        let entries = fs::read_dir(self.root.join("runs"))
            .into_iter()
            .flatten()
            .flatten();
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect()
    }

    /// The desks and logs of a run's workers.
    pub fn jobs(&self, run: &str) -> PathBuf {
        self.trial_logs(run).join("jobs")
    }

    /// Runs that ask different questions have different keys, and go on side by side.
    pub fn lock_run(&self, key: &str) -> Result<RunLock> {
        let path = self.root.join("run-locks").join(key);
        let file = File::create(&path).map_err(|cause| Error::io("create", &path, &cause))?;
        // `is_running` holds the lock for an instant, which must not be taken for a run.
        for _ in 0..5 {
            match file.try_lock() {
                Ok(()) => return Ok(RunLock { _held: file }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
                Err(TryLockError::Error(cause)) => return Err(Error::io("lock", &path, &cause)),
            }
        }
        Err(Error::new(
            Kind::InProgress,
            "this run is already in progress in another process",
            "watch it with `perfbisect status`, or stop it first: its finished trials are kept",
        ))
    }

    pub fn is_running(&self, key: &str) -> bool {
        File::open(self.root.join("run-locks").join(key))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
