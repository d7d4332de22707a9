//! A lab as a worker needs it. Whatever took a choice, the network or the config file is already settled,
//! so a worker on another machine cannot decide otherwise.

use std::collections::BTreeMap;
use std::path::PathBuf;

use engine::{Gpus, Host, Supervisor};
use serde::{Deserialize, Serialize};

use super::cells::Wish;
use super::client::Client;
use super::commands::Commands;
use super::inputs::{Inputs, Sources};
use super::model::Model;
use super::supply::{Settled, Supply};
use super::{Lab, Variant, container};
use crate::cli::options::EngineOptions;
use crate::commands::Invocation;
use crate::error::Result;
use crate::secrets;

#[derive(Serialize, Deserialize)]
pub struct Blueprint {
    options: EngineOptions,
    supply: Settled,
    wish: Wish,
    client: Client,
    model: Model,
    common: Variant,
    inherited: BTreeMap<String, String>,
    root: PathBuf,
    sources: Sources,
    /// The command line and the config's values, for the secrets among them.
    said: Vec<String>,
}

/// What a worker's place adds to every trial there.
#[derive(Clone, Default)]
pub struct Seat {
    pub variables: Vec<(&'static str, String)>,
    /// Its share of this machine's GPUs, or Slurm's grant. It overrules the user's own choice.
    pub visible_devices: Option<String>,
}

impl<'a> Lab<'a> {
    pub(super) fn blueprint(&self) -> Result<Blueprint> {
        let config = &self.invocation.config;
        let configured = config.flags.values().flatten();
        Ok(Blueprint {
            options: self.options.clone(),
            supply: self.supply.settled(&config.presets),
            wish: self.wish.clone(),
            client: self.client.clone(),
            model: self.model.for_a_worker(&self.supervisor, self.progress)?,
            common: self.common.clone(),
            inherited: self.inherited.clone(),
            root: self.root.clone(),
            sources: self.inputs.sources.clone(),
            said: self
                .invocation
                .typed
                .iter()
                .chain(configured)
                .cloned()
                .collect(),
        })
    }

    pub(super) fn from_blueprint(
        invocation: &'a Invocation,
        blueprint: Blueprint,
        host: Host,
        seat: Seat,
    ) -> Result<Self> {
        let Blueprint {
            options,
            supply,
            wish,
            client,
            model,
            common,
            inherited,
            root,
            sources,
            said,
        } = blueprint;
        secrets::remember_words(&said);
        client.remember_its_key();
        let home = invocation.open_home()?;
        let supervisor = Supervisor::new(home.root())?;
        let gpus = Gpus::detect(seat.visible_devices.as_deref());
        let folders = [root.clone(), home.root().join("clones")];
        let container = container(&gpus.devices, &inherited, folders, model.name());
        let supply = Supply::from_settled(supply, &supervisor, container)?;
        let lab = Self {
            commands: Commands::new(&options, supply.project.preset.as_deref(), &root)?,
            progress: &invocation.progress,
            inputs: Inputs::new(sources, home.root())?,
            known_inputs: None,
            sides: Vec::new(),
            is_fresh: false,
            notes: Vec::new(),
            shares: Vec::new(),
            home,
            supply,
            host,
            wish,
            invocation,
            supervisor,
            client,
            model,
            gpus,
            options,
            common,
            inherited,
            root,
            seat,
        };
        lab.check(&Variant::default())?;
        Ok(lab)
    }
}
