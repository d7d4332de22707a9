//! A run's builds, each committed to the store with how it came about.

use std::time::Instant;

use baselines::{BuildRecord, Origin};
use engine::{Build, BuildState, FailureKind, Version, flags};

use super::Variant;
use super::checks::unmeasured;
use super::journal::Journal;
use super::translation::{Settings, refused_by};
use crate::cli::options::Method;
use crate::cli::values;
use crate::error::{Error, Result};
use crate::report::words;

impl Journal<'_> {
    /// Builds a version that is needed again and again. False if it does not build.
    pub fn pin(&mut self, version: &Version, name: &str) -> Result<bool> {
        if !self.pinned.contains_key(&version.id) {
            // A model that is not to be had should stop the run before an hour's build.
            self.lab
                .model
                .fetch(&self.lab.supervisor, self.lab.progress)?;
            // Nothing can go on without it, so an earlier failure is not taken on trust.
            self.lab.supply.forget_failure(version)?;
            let build = self.build(version, name, &Variant::default())?;
            self.pinned
                .extend(build.map(|build| (version.id.clone(), build)));
        }
        Ok(self.pinned.contains_key(&version.id))
    }

    /// False where the variant's packages do not install, or the version does not build in its image.
    /// That failure is recorded under [`Variant::build_id`]. Mixes are many, so none is pinned.
    pub fn builds_with(
        &mut self,
        version: &Version,
        name: &str,
        variant: &Variant,
    ) -> Result<bool> {
        if !variant.has_its_own_build() {
            return self.pin(version, name);
        }
        self.lab
            .model
            .fetch(&self.lab.supervisor, self.lab.progress)?;
        Ok(self.build(version, name, variant)?.is_some())
    }

    /// Like [`Self::pin`], for a command that has no answer without this version.
    pub fn require(&mut self, version: &Version) -> Result<()> {
        if self.pin(version, &version.short)? {
            return Ok(());
        }
        let build = self.store.builds(&self.run.id)?.pop();
        Err(build.map_or_else(Error::interrupted, |build| {
            unmeasured(version, &build.failure.unwrap_or_default(), &build.log)
        }))
    }

    /// What the pinned builds took, whenever that was.
    pub fn pinned_build_seconds(&self) -> Option<f64> {
        self.pinned
            .values()
            .map(|build| build.seconds)
            .reduce(f64::min)
    }

    pub(super) fn build(
        &self,
        version: &Version,
        name: &str,
        variant: &Variant,
    ) -> Result<Option<Build>> {
        let (supply, progress, id) = (
            &self.lab.supply,
            self.lab.progress,
            variant.build_id(version),
        );
        let builds = self.store.builds(&self.run.id)?;
        let built = |id: &str| {
            builds
                .iter()
                .rfind(|build| build.version == id && build.failure.is_none())
        };
        let earlier = built(&id);
        let digest = earlier
            .or(built(&Variant::default().build_id(version)))
            .or(builds
                .iter()
                .find(|build| supply.project.held.is_some() && build.failure.is_none()))
            .and_then(|build| build.origin.image.clone());
        let is_mixed = variant.has_its_own_build();
        let pulls = supply.method == Method::Image && digest.is_none();
        let compiles = supply.command().is_some() || !variant.packages.is_empty();
        let is_new = if is_mixed {
            builds.iter().all(|build| build.version != id)
        } else {
            supply.state(version) == BuildState::Absent
        };
        if pulls || (compiles && is_new && supply.order(version)?.is_ok()) {
            progress.starting(&format!(
                "{} {name}",
                if supply.method == Method::Source {
                    "building"
                } else {
                    "fetching"
                }
            ));
        }
        let begun = Instant::now();
        let (obtained, image) = supply.obtain(
            version,
            &supply.reference(
                &supply.project.engine_at(version).id,
                self.lab.options.image.as_deref(),
            ),
            digest.as_deref(),
            variant,
        )?;
        let (log, seconds, failure, origin) = match &obtained {
            Ok(build) => {
                let seconds = if pulls {
                    Some(begun.elapsed().as_secs_f64())
                } else {
                    (!build.cached && compiles).then_some(build.seconds)
                };
                let engine::Provenance { how, packages } = build.provenance.clone();
                (
                    &build.log,
                    seconds,
                    None,
                    Origin {
                        how,
                        packages,
                        image,
                        unavailable: false,
                    },
                )
            }
            Err(failure) => {
                let unavailable = failure.kind == FailureKind::Unavailable;
                (
                    &failure.log,
                    (!failure.remembered && !unavailable).then_some(failure.seconds),
                    Some(failure.reason.clone()),
                    Origin {
                        unavailable,
                        ..Origin::default()
                    },
                )
            }
        };
        match (&failure, seconds) {
            (Some(_), None) if is_mixed && !is_new && earlier.is_none() => return Ok(None),
            (Some(reason), _) if origin.unavailable => {
                progress.say(&format!("{name} is passed over: {reason}"))
            }
            (Some(reason), _) => progress.say(&format!("{name} is untestable: {reason}")),
            (None, Some(seconds)) if supply.method == Method::Source => {
                progress.say(&format!("built {name} in {}", words::duration(seconds)))
            }
            (None, Some(seconds)) => progress.say(&format!(
                "got {name} in {}: {}",
                words::duration(seconds),
                origin.how
            )),
            (None, None) if earlier.is_some() => return Ok(obtained.ok()),
            (None, None) => {}
        }
        self.store.add_build(
            &self.run.id,
            &BuildRecord {
                version: id,
                seconds,
                log: log.display().to_string(),
                failure,
                origin,
            },
        )?;
        Ok(obtained.ok())
    }

    /// A flag of the user's that no end knows, under any name, is a slip and not a change between versions.
    pub(super) fn check_flags(&self) -> Result<()> {
        if self.run.kind == crate::hunt::plan::FOLLOW_UP_KIND {
            return Ok(());
        }
        let common = values::flatten(&self.lab.options.server_args);
        let cells = self.lab.wish.cells(None)?;
        cells.iter().try_for_each(|cell| {
            self.check_flags_among(&[common.as_slice(), &cell.server_args].concat())
        })
    }

    fn check_flags_among(&self, args: &[String]) -> Result<()> {
        let left_out = |build: &Build| -> Vec<String> {
            let given = Settings {
                args: args.to_vec(),
                ..Settings::default()
            };
            let translations = given
                .translated(&refused_by(build, args), self.lab.renames(), &[])
                .map(|settings| settings.translations)
                .unwrap_or_default();
            let is_gone = |replacement: &String| {
                replacement.is_empty()
                    || translations.get(replacement).is_some_and(String::is_empty)
            };
            translations
                .iter()
                .filter(|(flag, replacement)| flags::has_flag(args, flag) && is_gone(replacement))
                .map(|(flag, _)| flag.clone())
                .collect()
        };
        let by_all = self.pinned.values().map(left_out).reduce(|so_far, own| {
            so_far
                .into_iter()
                .filter(|flag| own.contains(flag))
                .collect()
        });
        match by_all.unwrap_or_default().first() {
            Some(flag) => Err(Error::usage(
                format!("the engine does not know {flag} at either end"),
                "correct it in --server-args or in the workload's server_args, or leave it out",
            )),
            None => Ok(()),
        }
    }
}
