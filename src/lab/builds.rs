//! A run's builds, each committed to the store with how it came about.

use std::time::Instant;

use baselines::{BuildRecord, Origin};
use engine::{Build, BuildState, FailureKind, Version, flags};

use super::checks::unmeasured;
use super::inputs::Reader;
use super::installs::check_installs;
use super::journal::Journal;
use super::translation::{Settings, refused_by};
use super::{Lab, Variant};
use crate::cli::options::Method;
use crate::cli::values;
use crate::crew::errand::Subject;
use crate::error::{Error, Result};
use crate::report::words;

impl Journal<'_> {
    /// Builds a version that is needed again and again. False if it does not build.
    pub fn pin(&mut self, version: &Version, name: &str) -> Result<bool> {
        if self.pinned.contains_key(&version.id) {
            return Ok(true);
        }
        let plain = Variant::default();
        self.prepare_to_pin(version, name)?;
        let build = if !self.has_workers() {
            self.build(version, name, &plain)?
        } else if self.build_by_a_worker(version, name, &plain)? {
            // A network file system may not show it here yet. It is then held at a later call.
            match self.lab.obtain(&self.subject(version, &plain)?, false)? {
                (None, _) => return Ok(true),
                (held, _) => held,
            }
        } else {
            None
        };
        self.pinned
            .extend(build.map(|build| (version.id.clone(), build)));
        Ok(self.pinned.contains_key(&version.id))
    }

    /// Like [`Self::pin`], but gives nothing at once while workers are building.
    pub fn pin_both(&mut self, ends: [(&Version, &str); 2]) -> Result<Option<bool>> {
        let mut built = Vec::new();
        for (version, name) in ends {
            self.prepare_to_pin(version, name)?;
            built.push(self.order_build(version, name, &Variant::default())?);
        }
        match built[..] {
            [Some(false), _] | [_, Some(false)] => Ok(Some(false)),
            [Some(true), Some(true)] => Ok(Some(
                self.pin(ends[0].0, ends[0].1)? && self.pin(ends[1].0, ends[1].1)?,
            )),
            _ => Ok(None),
        }
    }

    fn prepare_to_pin(&mut self, version: &Version, name: &str) -> Result<()> {
        self.know(version, name, &Variant::default());
        // A model that is not to be had should stop the run before an hour's build.
        self.lab
            .model
            .fetch(&self.lab.supervisor, self.lab.progress)?;
        // Nothing can go on without it, so an earlier failure is not taken on trust.
        match self.orders.knows(&Variant::default().build_id(version)) {
            true => Ok(()),
            false => self.lab.supply.forget_failure(version),
        }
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
        match self.crew {
            Some(_) => self.build_by_a_worker(version, name, variant),
            None => Ok(self.build(version, name, variant)?.is_some()),
        }
    }

    /// Builds once more a version that has failed once, unless it ran out of time. The machine may have
    /// been the cause. Returns whether it has built now.
    pub fn retry_build(&mut self, version: &Version, name: &str) -> Result<bool> {
        let (id, mut builds) = (
            Variant::default().build_id(version),
            self.store.builds(&self.run.id)?,
        );
        builds.retain(|build| build.version == id);
        let is_quick = |build: &BuildRecord| {
            build
                .seconds
                .is_some_and(|seconds| seconds < self.lab.options.build_timeout.as_secs_f64())
        };
        if !matches!(&builds[..], [only] if only.failure.is_some() && is_quick(only))
            || self.lab.options.cluster.on_slurm()
        {
            return Ok(false);
        }
        self.lab
            .supply
            .discard_failure(version, &Variant::default())?;
        self.orders.settled.remove(&id);
        Ok(self.build(version, name, &Variant::default())?.is_some())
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

    /// With the digest that this run has pinned its image to, if any.
    pub(super) fn subject(&self, version: &Version, variant: &Variant) -> Result<Subject> {
        let builds = self.store.builds(&self.run.id)?;
        let mut built = builds.iter().filter(|build| build.failure.is_none());
        let latest = |id: String| built.clone().rfind(|build| build.version == id);
        let earlier =
            latest(variant.build_id(version)).or(latest(Variant::default().build_id(version)));
        let shared = built.find(|_| self.lab.supply.project.held.is_some());
        Ok(Subject {
            version: version.clone(),
            variant: variant.clone(),
            digest: earlier
                .or(shared)
                .and_then(|build| build.origin.image.clone()),
        })
    }

    /// In this very process.
    pub(super) fn build(
        &self,
        version: &Version,
        name: &str,
        variant: &Variant,
    ) -> Result<Option<Build>> {
        let (supply, subject) = (&self.lab.supply, self.subject(version, variant)?);
        let is_new = if variant.has_its_own_build() {
            let (id, builds) = (variant.build_id(version), self.store.builds(&self.run.id)?);
            builds.iter().all(|build| build.version != id)
        } else {
            supply.state(version) == BuildState::Absent
        };
        let is_pulled = supply.method == Method::Image && subject.digest.is_none();
        if is_pulled || (self.lab.compiles(variant) && is_new && supply.order(version)?.is_ok()) {
            self.lab.announce_build(name);
        }
        let (build, record) = self.lab.obtain(&subject, true)?;
        self.note_build(record, name, variant.has_its_own_build())?;
        Ok(build)
    }

    /// Says and stores how a build came out, unless the run knows that already.
    pub(super) fn note_build(
        &self,
        mut record: BuildRecord,
        name: &str,
        is_mixed: bool,
    ) -> Result<()> {
        let (builds, progress) = (self.store.builds(&self.run.id)?, self.lab.progress);
        check_installs(&record, &builds, self.has_workers())?;
        if record.seconds.is_some() {
            self.check_inputs(Reader::Build, record.failure.is_none())?;
            self.note_second_build()?;
            // Under Slurm, a failed build is tried on another node.
            let is_first = builds.iter().all(|build| build.version != record.version);
            if record.failure.is_some()
                && is_first
                && !is_mixed
                && !self.lab.options.cluster.on_slurm()
            {
                self.check_builder(&mut record, &builds)?;
            }
        }
        let earlier: Vec<&BuildRecord> = (builds.iter())
            .filter(|build| build.version == record.version)
            .collect();
        let was_built = earlier.last().is_some_and(|build| build.failure.is_none());
        match (&record.failure, record.seconds) {
            (Some(_), None) if is_mixed && !earlier.is_empty() && !was_built => return Ok(()),
            (Some(reason), _) if record.origin.unavailable => {
                progress.say(&format!("{name} is passed over: {reason}"))
            }
            (Some(reason), _) => progress.say(&format!("{name} is untestable: {reason}")),
            (None, Some(seconds)) if self.lab.supply.method == Method::Source => {
                progress.say(&format!("built {name} in {}", words::duration(seconds)))
            }
            (None, Some(seconds)) => progress.say(&format!(
                "got {name} in {}: {}",
                words::duration(seconds),
                record.origin.how
            )),
            (None, None) if was_built => return Ok(()),
            (None, None) => {}
        }
        Ok(self.store.add_build(&self.run.id, &record)?)
    }

    /// A flag of the user's that no end knows, under any name, is a slip and not a change between versions.
    pub(super) fn check_flags(&self) -> Result<()> {
        let is_built = |side: &Version| self.pinned.contains_key(&side.id);
        let awaits_an_end = !self.lab.sides.iter().all(is_built);
        if awaits_an_end || self.run.kind == crate::hunt::plan::FOLLOW_UP_KIND {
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
                format!("at either end, the engine does not know {flag}"),
                "correct it in --server-args or in the workload's server_args, or leave it out",
            )),
            None => Ok(()),
        }
    }
}

impl Lab<'_> {
    /// Whether getting a version takes more than a checkout.
    pub fn compiles(&self, variant: &Variant) -> bool {
        self.supply.command().is_some() || !variant.packages.is_empty()
    }

    pub(super) fn announce_build(&self, name: &str) {
        let verb = match self.supply.method {
            Method::Source => "building",
            _ => "fetching",
        };
        self.progress.starting(&format!("{verb} {name}"));
    }

    /// Without `may_build`, what is not in the cache is unavailable.
    pub(super) fn obtain(
        &self,
        subject: &Subject,
        may_build: bool,
    ) -> Result<(Option<Build>, BuildRecord)> {
        let Subject {
            version,
            variant,
            digest,
        } = subject;
        let (supply, begun) = (&self.supply, Instant::now());
        let tag = supply.reference(
            &supply.project.engine_at(version).id,
            self.options.image.as_deref(),
        );
        let is_new = may_build && supply.state(version) == BuildState::Absent;
        let shared = is_new.then(|| self.shared_by_trials()).flatten();
        let (obtained, image) =
            supply.obtain(version, &tag, digest.as_deref(), variant, may_build)?;
        let version = variant.build_id(version);
        let record = match &obtained {
            Ok(build) => {
                let engine::Provenance { how, packages } = build.provenance.clone();
                BuildRecord {
                    version,
                    seconds: match supply.method == Method::Image && digest.is_none() {
                        true => Some(begun.elapsed().as_secs_f64()),
                        false => (!build.cached && self.compiles(variant)).then_some(build.seconds),
                    },
                    log: build.log.display().to_string(),
                    failure: None,
                    origin: Origin {
                        how,
                        packages,
                        image,
                        installed: self.installed_by(build, shared)?,
                        unavailable: false,
                    },
                }
            }
            Err(failure) => {
                let unavailable = failure.kind == FailureKind::Unavailable;
                BuildRecord {
                    version,
                    seconds: (!failure.remembered && !unavailable).then_some(failure.seconds),
                    log: failure.log.display().to_string(),
                    failure: Some(failure.reason.clone()),
                    origin: Origin {
                        unavailable,
                        ..Origin::default()
                    },
                }
            }
        };
        Ok((obtained.ok(), record))
    }
}
