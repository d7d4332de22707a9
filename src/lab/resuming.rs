//! Which earlier run a command takes up, and whose builds and trials it may use.
//!
//! A verdict rests only on builds that were made for its run, or whose every input is known. Builds
//! that may stand side by side share a batch, whose name is part of their keys in the cache.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use baselines::{Run, RunInputs, Store};
use engine::{Cache, Version};
use serde::{Deserialize, Serialize};

use super::Lab;
use super::control::has_worked;
use super::inputs::Snapshot;
use super::levels::LevelCheck;
use crate::error::Result;
use crate::evidence::round::Trial;

/// The commands that look further into a run's result, and so keep its builds.
const FOLLOW_UPS: [&str; 2] = [crate::explain::KIND, crate::verify::KIND];
/// Words in the name of a list's item whose content is replaced from time to time.
const MOVING: [&str; 9] = [
    "nightly", "latest", "main", "master", "stable", "head", "trunk", "dev", "edge",
];

/// The batch that this command has begun or taken up. The searches that it goes on to make share it.
static OWN_BATCH: OnceLock<String> = OnceLock::new();

/// What a run's builds and trials rest on. The store keeps this as JSON: a field is never renamed,
/// and a new one needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub struct Basis {
    /// A digest of the builds' inputs, where all of them are known.
    known_inputs: Option<String>,
    batch: String,
    pub snapshot: Snapshot,
    #[serde(default)]
    pub level_check: LevelCheck,
}

/// Where a command begins.
pub struct Beginning {
    /// The run that it takes up.
    pub run: Option<Run>,
    pub basis: Basis,
    /// For a new run, the runs whose trials it may reuse.
    pub reuses: Vec<String>,
    /// Why it does not take up the newest run that asked the same, as a sentence.
    pub change: Option<String>,
}

/// Whether a list's item, such as `nightly`, may be another version each day. One with a date or a hash is not.
fn may_move(name: &str) -> bool {
    let tag = name.rsplit(':').next().unwrap_or(name).to_lowercase();
    let words = || tag.split(|c: char| !c.is_ascii_alphanumeric());
    let is_an_id = |word: &str| word.len() >= 6 && word.chars().all(|c| c.is_ascii_hexdigit());
    words().any(|word| MOVING.contains(&word)) && !words().any(is_an_id)
}

fn own_batch() -> String {
    let new = || format!("{}-{}", baselines::now_ms(), std::process::id());
    OWN_BATCH.get_or_init(new).clone()
}

impl Lab<'_> {
    /// Runs can share builds or trials only where this is the same.
    pub(super) fn recipe(&self) -> String {
        let parts = [self.history().identity(), self.supply.recipe_key()];
        baselines::digest(parts.join("\n").as_bytes())
    }

    /// A finished answer about such versions is not given again.
    pub fn has_a_moving_version(&self) -> bool {
        self.history().default_ends().is_some() && self.sides.iter().any(|side| may_move(&side.id))
    }

    /// Builds with known inputs join the latest batch that has the same. Others get theirs with their run.
    pub(super) fn choose_batch(&self) -> Result<()> {
        let batch = match &self.known_inputs {
            None => OWN_BATCH.get().cloned().unwrap_or_default(),
            Some(known) if self.is_fresh => format!("{known} {}", own_batch()),
            Some(known) => {
                let store = self.home.store()?;
                let earlier = store.runs_with_recipe::<Basis>(&self.recipe(), "")?;
                let mut alike = earlier
                    .into_iter()
                    .filter(|run| run.inputs.known_inputs.as_ref() == Some(known));
                match alike.next() {
                    None => known.clone(),
                    Some(latest)
                        if self.has_own_build()
                            && self.builds_read_a_changed_variable(&store, &latest)? =>
                    {
                        format!("{known} {}", own_batch())
                    }
                    Some(latest) => latest.inputs.batch,
                }
            }
        };
        self.supply.set_batch(&batch);
        Ok(())
    }

    /// The folders of the first two builds of a run, which are its ends.
    fn folders_of(&self, store: &Store, run: &Run) -> Result<Vec<PathBuf>> {
        let (cache, builds) = (Cache::new(self.home.root()), store.builds(&run.id)?);
        let ends = builds
            .iter()
            .filter(|build| build.failure.is_none())
            .take(2);
        Ok(ends
            .map(|end| cache.dir_of_log(Path::new(&end.log)))
            .collect())
    }

    /// A build may read a variable in a file of its checkout that no command names.
    fn builds_read_a_changed_variable(
        &self,
        store: &Store,
        earlier: &RunInputs<Basis>,
    ) -> Result<bool> {
        let (now, folders) = (
            Snapshot::take(&self.inputs, ""),
            self.folders_of(store, &earlier.run)?,
        );
        Ok(earlier
            .inputs
            .snapshot
            .variable_read_by_builds(&now, &folders)
            .is_some())
    }

    /// The newest run that asked this question and whose inputs are as they were. Without one, the
    /// inner error says what has changed since the newest, if there is any.
    fn same_question(
        &self,
        store: &Store,
        key: &str,
        now: &Snapshot,
    ) -> Result<Result<(Run, Basis), Option<String>>> {
        let mut first_change = None;
        let earlier = store
            .runs_with_recipe::<Basis>(&self.recipe(), key)?
            .into_iter();
        for RunInputs { run, inputs, .. } in earlier.take_while(|run| run.key == key) {
            let folders = self.folders_of(store, &run)?;
            match inputs.snapshot.change(now, &self.inputs, &folders) {
                None => return Ok(Ok((run, inputs))),
                Some(change) => first_change.get_or_insert(format!(
                    "This is a new run, since {change} is not as it was in run {}.",
                    run.id
                )),
            };
        }
        Ok(Err(first_change))
    }

    /// With `anew`, no run is taken up. From here on, the lab builds in the chosen batch.
    pub(super) fn begin(
        &self,
        store: &Store,
        kind: &str,
        key: &str,
        anew: bool,
    ) -> Result<Beginning> {
        let now = Snapshot::take(&self.inputs, &self.unmasked());
        let earlier = match anew {
            true => Err(None),
            false => self.same_question(store, key, &now)?,
        };
        let (run, mut reuses) = (
            earlier.as_ref().ok().map(|(run, _)| run.clone()),
            Vec::new(),
        );
        let change = earlier.as_ref().err().cloned().flatten();
        let basis = match earlier {
            Ok((_, basis)) => basis,
            Err(_) => {
                let batch = self.new_batch(store, kind, key, &now, anew)?;
                for earlier in store.runs_with_recipe::<Basis>(&self.recipe(), "")? {
                    let is_alike = earlier.inputs.batch == batch
                        && !self.has_a_moving_version()
                        && earlier
                            .inputs
                            .snapshot
                            .change(&now, &self.inputs, &[])
                            .is_none();
                    reuses.extend(is_alike.then_some(earlier.run.id));
                }
                Basis {
                    known_inputs: self.known_inputs.clone(),
                    batch,
                    snapshot: now,
                    level_check: LevelCheck::Unneeded,
                }
            }
        };
        if basis.known_inputs.is_none() {
            OWN_BATCH.get_or_init(|| basis.batch.clone());
        }
        self.supply.set_batch(&basis.batch);
        Ok(Beginning {
            run,
            basis,
            reuses,
            change,
        })
    }

    fn new_batch(
        &self,
        store: &Store,
        kind: &str,
        key: &str,
        now: &Snapshot,
        anew: bool,
    ) -> Result<String> {
        if self.known_inputs.is_some() {
            return Ok(self.supply.batch());
        }
        if self.is_fresh || self.supply.project.unversioned || OWN_BATCH.get().is_some() {
            return Ok(own_batch());
        }
        for earlier in store.runs_with_recipe::<Basis>(&self.recipe(), key)? {
            let is_its_parent = if earlier.key == key {
                // A run that has measured nothing, or that ended on a failure, is only being mended.
                let trials: Vec<Trial> = store.trials(&earlier.run.id)?;
                let is_retried =
                    anew && kind != crate::duel::CHECK_KIND && !trials.iter().all(has_worked);
                is_retried || trials.iter().all(|trial| trial.readings.is_empty())
            } else {
                let builds = store.builds(&earlier.run.id)?;
                let was_built = |version: &Version| {
                    builds
                        .iter()
                        .any(|build| build.version == secrets::mask(&version.id))
                };
                FOLLOW_UPS.contains(&kind) && self.sides.iter().take(2).all(was_built)
            };
            let is_its_parent =
                is_its_parent && !self.builds_read_a_changed_variable(store, &earlier)?;
            let Basis {
                known_inputs,
                batch,
                snapshot,
                ..
            } = earlier.inputs;
            if is_its_parent
                && known_inputs.is_none()
                && (earlier.key != key || !self.has_a_moving_version())
                && snapshot.change_for_builds(now, &self.inputs).is_none()
            {
                self.progress
                    .say(&format!("Keeping the builds of run {}.", earlier.run.id));
                return Ok(batch);
            }
        }
        Ok(own_batch())
    }
}

#[cfg(test)]
mod tests {
    use super::may_move;

    #[test]
    fn a_name_moves_unless_it_holds_a_date_or_a_hash() {
        for name in [
            "nightly",
            "vllm/vllm-openai:latest",
            "cu129-Nightly",
            "main",
        ] {
            assert!(may_move(name), "{name}");
        }
        for name in [
            "v0.19",
            "nightly-20260101",
            "nightly-4683e244",
            "main/engine:v1",
            "old",
        ] {
            assert!(!may_move(name), "{name}");
        }
    }
}
