//! The folder that holds the store, the builds and the logs.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use baselines::Store;
use etcetera::BaseStrategy;

use crate::error::{Error, Kind, Result};
use crate::secrets;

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
        Ok(Store::open(&self.root.join("store.sqlite"))?)
    }

    pub fn trial_logs(&self, run: &str) -> PathBuf {
        self.root.join("runs").join(run)
    }

    /// Masks the logs written since then. It is for those that were cut short, by an error or a
    /// kill, before they could be masked in the usual way.
    pub fn scrub_logs(&self, since: SystemTime) {
        // A file's time is coarser than the clock.
        let is_recent = |time: SystemTime| time + Duration::from_secs(2) >= since;
        let mut folders = vec![self.root.join("logs"), self.root.join("runs")];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                match entry.metadata() {
                    Ok(about) if about.is_dir() => folders.push(entry.path()),
                    Ok(about) if about.is_file() && about.modified().is_ok_and(is_recent) => {
                        secrets::scrub_log(&entry.path())
                    }
                    _ => {}
                }
            }
        }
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
