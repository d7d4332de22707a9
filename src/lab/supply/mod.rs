//! How each version is obtained: by the user's command, or by the cheapest of a preset's ways.
//!
//! One run keeps to one method and one variant, so that neither can pass for a change in the engine.

mod choose;
mod order;
mod settled;

use std::collections::BTreeMap;

use engine::{
    Build, BuildOptions, BuildState, Builder, Container, Device, Failure, FailureKind, Mix, Preset,
    Recipe, Script, Supervisor, Version, Way, WheelIndex,
};

use super::Variant;
use super::project::Project;
use crate::cli::options::{EngineOptions, Method};
use crate::error::{Error, Result};
use crate::signals;
pub use settled::Settled;

pub struct Supply {
    pub project: Project,
    /// Never `Auto`.
    pub method: Method,
    pub variant: String,
    /// The preset's figures for this method.
    pub way: Way,
    pub notes: Vec<String>,
    wheels: Option<WheelIndex>,
    recipe: Recipe,
    builder: Builder,
    container: Container,
    supervisor: Supervisor,
}

/// What a supply is chosen from.
pub struct Request<'a> {
    pub project: Project,
    pub options: &'a EngineOptions,
    /// Oldest first. The ends must be had; the middle only helps to choose a variant.
    pub versions: &'a [Version],
    pub devices: &'a [Device],
    pub build_options: BuildOptions,
    /// All but its image.
    pub container: Container,
    pub may_download: bool,
}

/// What the machine's own driver would build for.
pub fn native_variant(devices: &[Device]) -> String {
    devices
        .first()
        .and_then(|device| device.cuda)
        .map_or("cpu".to_owned(), |(major, minor)| {
            format!("cu{major}{minor}")
        })
}

fn way_of(preset: Option<&Preset>, method: Method) -> Option<&Way> {
    match method {
        Method::Wheel => preset?.wheel.as_ref(),
        Method::Release => preset?.release.as_ref(),
        Method::Source | Method::Auto => preset?.source.as_ref(),
        Method::Image => None,
    }
}

impl Supply {
    /// A bare tag belongs to `--image`, or to the preset's image.
    pub fn reference(&self, tag: &str, given: Option<&str>) -> String {
        let is_repository =
            |image: &&str| !image.rsplit('/').next().unwrap_or_default().contains(':');
        match given.filter(is_repository).or(self
            .project
            .preset
            .as_ref()
            .and_then(|preset| preset.image.as_deref()))
        {
            Some(repository) if !tag.contains([':', '/']) => format!("{repository}:{tag}"),
            // Enroot, and so InferenceX, writes a registry's end as `#`.
            _ => tag.replacen('#', "/", 1),
        }
    }

    pub fn pin(&self, image: &str) -> Result<Result<engine::Image, String>> {
        Ok(engine::pin_image(
            &self.supervisor,
            image,
            signals::stop_flag(),
        )?)
    }

    /// For an image, `pinned` is the digest that this run gave `tag` before. The digest comes back with the build.
    pub fn obtain(
        &self,
        version: &Version,
        tag: &str,
        pinned: Option<&str>,
        variant: &Variant,
        may_build: bool,
    ) -> Result<(Result<Build, Failure>, Option<String>)> {
        let obtain = |image: Option<String>| {
            let order = || match may_build {
                true => self.order(version).map_err(Error::into_engine),
                false => Ok(Err("it is not built".to_owned())),
            };
            let obtained = self.with_builder(
                version,
                &variant.packages,
                image.as_deref(),
                |builder, engine| {
                    builder.obtain_by(&self.project.history, engine, order, signals::stop_flag())
                },
            )?;
            Ok((obtained, image))
        };
        if self.method != Method::Image || variant.image.is_some() {
            return obtain(variant.image.clone());
        }
        let digest = match self.pin(tag)? {
            Ok(now) => match pinned.filter(|pinned| *pinned != now.digest) {
                None => now.digest,
                Some(pinned) if self.pin(pinned).is_ok_and(|image| image.is_ok()) => {
                    pinned.to_owned()
                }
                Some(_) => {
                    return Err(Error::usage(
                        format!("{tag} has moved, and the image that this run began with is gone"),
                        "start again with --fresh",
                    ));
                }
            },
            Err(reason) => {
                return Ok((
                    Err(Failure {
                        kind: FailureKind::Unavailable,
                        reason,
                        log: Default::default(),
                        seconds: 0.0,
                        remembered: false,
                    }),
                    None,
                ));
            }
        };
        obtain(Some(digest))
    }

    /// Hands `act` the builder of this version with these changes, and the engine's version in that build.
    fn with_builder<T>(
        &self,
        version: &Version,
        packages: &BTreeMap<String, Option<String>>,
        image: Option<&str>,
        act: impl FnOnce(&Builder, &Version) -> T,
    ) -> T {
        let (held, mut packages) = (self.project.held.as_deref(), packages.clone());
        let repins = held.map(|held| held.repins(version)).unwrap_or_default();
        let release = held.filter(|held| held.pin.is_none());
        packages.extend(release.map(|held| (held.dependency.clone(), Some(version.id.clone()))));
        let container = image.map(|image| Container {
            image: image.to_owned(),
            ..self.container.clone()
        });
        let mix = (!packages.is_empty()).then(|| Mix {
            packages,
            command: self
                .project
                .preset
                .as_ref()
                .and_then(|preset| preset.mix.clone()),
        });
        let own = (container.is_some() || mix.is_some() || !repins.is_empty()).then(|| {
            self.builder.with_recipe(Recipe {
                container: container.or(self.recipe.container.clone()),
                mix,
                repins,
                ..self.recipe.clone()
            })
        });
        act(
            own.as_ref().unwrap_or(&self.builder),
            self.project.engine_at(version),
        )
    }

    pub fn command(&self) -> Option<&Script> {
        self.recipe.command.as_ref()
    }

    pub fn patch_names(&self) -> Vec<String> {
        self.recipe
            .patches
            .iter()
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub fn in_a_container(&self) -> bool {
        self.method == Method::Image || self.recipe.container.is_some()
    }

    pub fn recipe_key(&self) -> &str {
        self.builder.recipe_key()
    }

    pub fn portable_key(&self) -> Option<&str> {
        self.builder.portable_key()
    }

    pub fn batch(&self) -> String {
        self.builder.batch()
    }

    pub fn set_batch(&self, batch: &str) {
        self.builder.set_batch(batch);
    }

    /// Builds a version once more, to see whether this machine still can. Returns how that failed.
    pub fn build_again(&self, version: &Version) -> Result<Option<Failure>> {
        let Ok(order) = self.order(version)? else {
            return Ok(None);
        };
        let again = |builder: &Builder, engine: &Version| {
            builder.build_again(&self.project.history, engine, order, signals::stop_flag())
        };
        Ok(self.with_builder(version, &BTreeMap::new(), None, again)?)
    }

    pub fn state(&self, version: &Version) -> BuildState {
        self.with_builder(version, &BTreeMap::new(), None, |builder, engine| {
            builder.state(&self.project.history, engine)
        })
    }

    pub fn discard_failure(&self, version: &Version, variant: &Variant) -> Result<()> {
        let discard = |builder: &Builder, engine: &Version| {
            builder.discard_failure(&self.project.history, engine)
        };
        Ok(self.with_builder(version, &variant.packages, None, discard)?)
    }

    pub fn forget_failure(&self, version: &Version) -> Result<()> {
        Ok(
            self.with_builder(version, &BTreeMap::new(), None, |builder, engine| {
                builder.forget_failure(&self.project.history, engine)
            })?,
        )
    }
}
