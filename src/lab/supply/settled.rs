//! A supply whose choices are made, on its way to a worker.

use std::sync::Arc;

use engine::{
    Bookmark, BuildOptions, Builder, Container, History, Preset, Recipe, Release, Supervisor,
    Version, WheelIndex,
};
use serde::{Deserialize, Serialize};

use super::{Supply, way_of};
use crate::cli::options::Method;
use crate::error::{Error, Result};
use crate::lab::held::{GitPin, Held};
use crate::lab::project::{Project, preset_called};
use crate::signals;

#[derive(Serialize, Deserialize)]
pub struct Settled {
    history: Bookmark,
    held: Option<(Version, String, Bookmark, Option<GitPin>)>,
    /// Its name, and the user's changes to the presets.
    preset: Option<(String, String)>,
    releases: Vec<Release>,
    method: Method,
    variant: String,
    has_wheels: bool,
    recipe: Recipe,
    recipe_key: String,
    batch: String,
    build_options: BuildOptions,
}

impl Supply {
    pub fn settled(&self, own_presets: &toml::Table) -> Settled {
        let project = &self.project;
        let held = project.held.as_deref();
        Settled {
            history: project.history.bookmark(),
            held: held.map(|it| {
                (
                    it.engine.clone(),
                    it.dependency.clone(),
                    it.history.bookmark(),
                    it.pin.clone(),
                )
            }),
            preset: (project.preset.as_ref())
                .map(|preset| (preset.name.clone(), own_presets.to_string())),
            releases: project.releases.clone(),
            method: self.method,
            variant: self.variant.clone(),
            has_wheels: self.wheels.is_some(),
            recipe: self.recipe.clone(),
            recipe_key: self.recipe_key().to_owned(),
            batch: self.batch(),
            build_options: self.builder.options().clone(),
        }
    }

    /// `container` is what one needs on this machine.
    pub fn from_settled(
        settled: Settled,
        supervisor: &Supervisor,
        container: Container,
    ) -> Result<Self> {
        let open = |bookmark| History::at(bookmark, supervisor, signals::stop_flag());
        let preset = settled.preset.map(|(name, own)| {
            preset_called(&name, &Preset::all(&own.parse().unwrap_or_default())?)
        });
        let preset = preset.transpose()?;
        let held = settled.held.map(|(engine, dependency, history, pin)| {
            open(history).map(|history| {
                Arc::new(Held {
                    engine,
                    dependency,
                    history,
                    pin,
                })
            })
        });
        let index = way_of(preset.as_ref(), Method::Wheel).zip(preset.as_ref());
        let wheels = (index.filter(|_| settled.has_wheels))
            .map(|(way, preset)| WheelIndex::new(way, &preset.package));
        let recipe = Recipe {
            container: (settled.recipe.container.as_ref()).map(|fixed| Container {
                image: fixed.image.clone(),
                ..container.clone()
            }),
            ..settled.recipe
        };
        let supply = Self {
            way: way_of(preset.as_ref(), settled.method)
                .cloned()
                .unwrap_or_default(),
            project: Project {
                history: Arc::new(open(settled.history)?),
                preset: preset.map(Arc::new),
                method: settled.method,
                releases: settled.releases,
                repo: None,
                unversioned: false,
                held: held.transpose()?,
            },
            method: settled.method,
            variant: settled.variant,
            notes: Vec::new(),
            wheels: wheels.transpose()?,
            builder: Builder::new(supervisor, recipe.clone(), settled.build_options),
            recipe,
            container,
            supervisor: supervisor.clone(),
        };
        supply.set_batch(&settled.batch);
        if supply.recipe_key() != settled.recipe_key {
            return Err(Error::usage(
                "a worker sees other build scripts than this command began with",
                "keep them on a file system that the nodes share; if you have changed them, run the command again",
            ));
        }
        Ok(supply)
    }
}
