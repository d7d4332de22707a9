//! From a version to a built directory, once for each batch of builds in a home.

mod cache;
mod order;
mod packages;
mod recipe;
mod steps;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use cache::Record;
pub use cache::{Cache, CacheEntry, EntryKind};

pub use order::{Claim, Order, Provenance};
pub use packages::{Mix, package_name};
pub use recipe::Recipe;
use recipe::recipe_key;

use crate::error::Result;
use crate::lock::{Lock, Mode};
use crate::log::Log;
use crate::{
    Context, Failure, FailureKind, History, Supervisor, Version, clean_up_orphans, files, inventory,
};

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct BuildOptions {
    /// Where perfbisect was started: `PB_ROOT`.
    pub root: PathBuf,
    pub timeout: Duration,
    /// Bytes that all cached builds may take.
    pub disk_limit: u64,
    /// Inherited variables that no command may see, in the build or in [`Build::context`].
    pub hidden_env: Vec<String>,
    /// Set in the same places. Unlike the recipe's, they do not decide what a build holds.
    pub shown_env: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum BuildState {
    Built,
    Failed(Failure),
    Absent,
}

/// A finished build. No process evicts it while this is held.
#[derive(Debug)]
pub struct Build {
    pub key: String,
    pub log: PathBuf,
    /// What it took to build, whenever that was.
    pub seconds: f64,
    /// It was there already.
    pub cached: bool,
    pub provenance: Provenance,
    context: Context,
    /// Commands may have run in it.
    used: AtomicBool,
    _in_use: Lock,
}

impl Build {
    pub fn dir(&self) -> &Path {
        self.context.dir()
    }

    /// The build's directory, with `PB_VERSION`, `PB_DIR` and `PB_ROOT` set.
    pub fn context(&self) -> Context {
        self.used.store(true, Ordering::Relaxed);
        self.context.clone()
    }
}

impl Drop for Build {
    fn drop(&mut self) {
        if *self.used.get_mut() {
            // Failing costs one more build at worst.
            let _ = inventory::settle(self.dir());
        }
    }
}

pub struct Builder {
    supervisor: Supervisor,
    cache: Cache,
    recipe: Recipe,
    recipe_key: String,
    portable_key: String,
    options: BuildOptions,
    /// Part of every key, so that builds of different batches never stand in for each other.
    batch: Arc<Mutex<String>>,
    /// Keys that this builder has attempted, whose failures stand.
    attempted: Arc<Mutex<HashSet<String>>>,
}

impl Builder {
    pub fn new(supervisor: &Supervisor, recipe: Recipe, options: BuildOptions) -> Self {
        Self {
            supervisor: supervisor.clone(),
            cache: Cache::new(supervisor.home()),
            recipe_key: recipe_key(&recipe, &options.root, false),
            portable_key: recipe_key(&recipe, &options.root, true),
            recipe,
            options,
            batch: Arc::default(),
            attempted: Arc::default(),
        }
    }

    /// For another recipe, in the same batch. What either has attempted, the other does not try again.
    pub fn with_recipe(&self, recipe: Recipe) -> Self {
        Self {
            batch: self.batch.clone(),
            attempted: self.attempted.clone(),
            ..Self::new(&self.supervisor, recipe, self.options.clone())
        }
    }

    /// A hash of the recipe, which covers the text of the user's own scripts that the command runs.
    pub fn recipe_key(&self) -> &str {
        &self.recipe_key
    }

    /// The same without the path of `PB_ROOT`, if the recipe's key holds that.
    pub fn portable_key(&self) -> Option<&str> {
        Some(self.portable_key.as_str()).filter(|key| *key != self.recipe_key)
    }

    /// Names this recipe's build of `version`.
    pub fn key(&self, history: &History, version: &Version) -> String {
        let (identity, batch) = (history.identity(), self.batch());
        files::key_of(["build", identity, &version.id, &self.recipe_key, &batch])
    }

    pub fn batch(&self) -> String {
        let batch = self.batch.lock();
        batch.unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set_batch(&self, batch: &str) {
        batch.clone_into(&mut self.batch.lock().unwrap_or_else(PoisonError::into_inner));
    }

    /// Builds a version once more, beside its own build. Returns how that failed.
    pub fn build_again(
        &self,
        history: &History,
        version: &Version,
        order: Order,
        stop: &AtomicBool,
    ) -> Result<Option<Failure>> {
        let control = Self::new(&self.supervisor, self.recipe.clone(), self.options.clone());
        control.set_batch(&format!("{} again", self.batch()));
        let log = self.cache.log(&control.key(history, version));
        self.cache.forget(&log)?;
        let obtained = control.obtain_by(history, version, || Ok(Ok(order)), stop)?;
        Ok(obtained.err())
    }

    /// What [`Self::obtain`] would find, at the cost of reading one small file.
    pub fn state(&self, history: &History, version: &Version) -> BuildState {
        match self.valid_record(&self.key(history, version)) {
            None => BuildState::Absent,
            Some(record) => record.failure.map_or(BuildState::Built, BuildState::Failed),
        }
    }

    /// Drops a failure that an earlier run recorded, so that [`Self::obtain`] tries again.
    pub fn forget_failure(&self, history: &History, version: &Version) -> Result<()> {
        let key = self.key(history, version);
        match self.state(history, version) {
            BuildState::Failed(_) if !self.has_attempted(&key) => {
                files::remove(&self.cache.record_path(&key))
            }
            _ => Ok(()),
        }
    }

    /// Drops a failure that this builder may have recorded itself.
    pub fn discard_failure(&self, history: &History, version: &Version) -> Result<()> {
        match self.state(history, version) {
            BuildState::Failed(_) => {
                files::remove(&self.cache.record_path(&self.key(history, version)))
            }
            _ => Ok(()),
        }
    }

    pub fn options(&self) -> &BuildOptions {
        &self.options
    }

    fn has_attempted(&self, key: &str) -> bool {
        let attempted = self.attempted.lock();
        attempted
            .unwrap_or_else(PoisonError::into_inner)
            .contains(key)
    }

    pub fn obtain(
        &self,
        history: &History,
        version: &Version,
        stop: &AtomicBool,
    ) -> Result<std::result::Result<Build, Failure>> {
        self.obtain_by(history, version, || Ok(Ok(Order::default())), stop)
    }

    /// Builds `version` unless that has been done, waiting if another run is building it now. Only then
    /// is `order` asked. Its inner error says why the version is not to be had, which is not remembered.
    pub fn obtain_by(
        &self,
        history: &History,
        version: &Version,
        order: impl FnOnce() -> Result<std::result::Result<Order, String>>,
        stop: &AtomicBool,
    ) -> Result<std::result::Result<Build, Failure>> {
        let (home, key) = (self.supervisor.home(), self.key(history, version));
        let in_use = Lock::take(home, &key, Mode::Shared, stop)?;
        let _writing = Lock::take(home, &format!("{key}.write"), Mode::Exclusive, stop)?;
        let dir = self.cache.dir(&key);
        let context = Context::new(&dir)
            .without(&self.options.hidden_env)
            .with_all(&self.options.shown_env)
            .with("PB_VERSION", &version.id)
            .with("PB_DIR", &dir)
            .with("PB_ROOT", &self.options.root)
            .inside(&self.recipe.path, self.recipe.container.clone());
        let known = self
            .valid_record(&key)
            .filter(|record| record.failure.is_some() || is_whole(&dir, version));
        let cached = known.is_some();
        let mut record = match known {
            Some(record) => record,
            None => match order()? {
                Ok(order) => self.build(history, version, &key, &context, order, stop)?,
                Err(reason) => {
                    return Ok(Err(Failure::new(
                        FailureKind::Unavailable,
                        reason,
                        PathBuf::new(),
                        0.0,
                    )));
                }
            },
        };
        if let Some(failure) = record.failure {
            return Ok(Err(failure));
        }
        if record.provenance.packages.is_empty() {
            record.provenance.packages = packages::installed(&dir);
        }
        self.cache.touch(&key);
        if let Err(error) = self.cache.trim(self.options.disk_limit) {
            tracing::warn!("{error}");
        }
        Ok(Ok(Build {
            log: self.cache.log(&key),
            key,
            seconds: record.seconds,
            cached,
            provenance: record.provenance,
            context,
            used: AtomicBool::new(false),
            _in_use: in_use,
        }))
    }

    fn valid_record(&self, key: &str) -> Option<Record> {
        let mut record: Record = files::read_json(&self.cache.record_path(key))?;
        let Some(failure) = &mut record.failure else {
            return self.cache.dir(key).is_dir().then_some(record);
        };
        failure.remembered = true;
        let more_time = failure.kind == FailureKind::BuildTimeout
            && self.options.timeout.as_secs_f64() > record.seconds;
        // A submodule that could not be fetched may have been a matter of credentials.
        let retry = more_time || failure.kind == FailureKind::Checkout;
        (self.has_attempted(key) || !retry).then_some(record)
    }

    fn build(
        &self,
        history: &History,
        version: &Version,
        key: &str,
        context: &Context,
        order: Order,
        stop: &AtomicBool,
    ) -> Result<Record> {
        // The build of a killed run may still be writing here.
        clean_up_orphans(self.supervisor.home(), stop)?;
        let (dir, log, mark) = (
            context.dir(),
            self.cache.log(key),
            self.cache.record_path(key),
        );
        [&mark, dir, &log].into_iter().try_for_each(files::remove)?;
        files::create_dir(dir)?;
        Log::open(Some(&log))?
            .append(format!("[perfbisect: building {}]\n", version.short).as_bytes());
        tracing::debug!(version = version.id, key, "building");

        let begun = Instant::now();
        let mut provenance = Provenance {
            how: order.how.clone(),
            ..Provenance::default()
        };
        let steps = steps::Steps {
            builder: self,
            order: &order,
            context,
            log: &log,
            stop,
        };
        let outcome = steps.run(history, version, &mut provenance);
        let mut seconds = begun.elapsed().as_secs_f64();
        if !matches!(outcome, Ok(None))
            && let Err(error) = files::remove(dir)
        {
            tracing::warn!("{error}");
        }
        let failure = outcome?.map(|(kind, reason)| Failure::new(kind, reason, log, seconds));
        if failure
            .as_ref()
            .is_some_and(|failure| failure.kind == FailureKind::BuildTimeout)
        {
            seconds = self.options.timeout.as_secs_f64();
        }
        if failure.is_none() {
            inventory::take(dir, is_part_of_a_build)?;
        }
        let record = Record {
            history: history.identity().to_owned(),
            version: version.id.clone(),
            seconds,
            bytes: files::disk_use(dir),
            failure,
            provenance,
        };
        files::write_json(&mark, &record)?;
        self.attempted
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(key.to_owned());
        Ok(record)
    }
}

fn is_whole(dir: &Path, version: &Version) -> bool {
    let damage = inventory::damage(dir);
    if let Some(damage) = &damage {
        tracing::warn!(
            "the build of {} is damaged ({damage}), and is made again",
            version.short
        );
    }
    damage.is_none()
}

/// Git and Python rewrite their own files as they please.
fn is_part_of_a_build(path: &str) -> bool {
    !path
        .split('/')
        .any(|part| part == ".git" || part == "__pycache__")
}
