//! Where versions are built and measured: a project and its commands, on this machine.

mod blueprint;
mod builds;
pub mod cells;
pub mod checks;
pub mod choice;
pub mod client;
mod commands;
mod conditions;
mod control;
mod dispatch;
mod errands;
mod gather;
mod held;
mod inputs;
mod installs;
pub mod journal;
mod levels;
mod logged;
mod model;
mod own_bench;
mod preparation;
mod profile;
pub mod project;
mod resuming;
mod sources;
mod starts;
pub mod supply;
mod translation;
mod trial;
mod watch;

use std::collections::BTreeMap;
use std::path::PathBuf;

use engine::{
    BuildOptions, Container, Device, Gpus, History, Host, Preset, Rename, Supervisor, Version,
};

use crate::cli::load_options::LoadOptions;
use crate::cli::options::EngineOptions;
use crate::cli::values;
use crate::commands::Invocation;
use crate::crew::machine::{Asking, Machine};
use crate::error::{Error, Result};
use crate::home::Home;
use crate::progress::Progress;
use crate::report::words;
use crate::{secrets, signals};
pub use blueprint::{Blueprint, Seat};
use cells::{Cell, Wish};
use client::Client;
use commands::Commands;
pub use control::Control;
pub use errands::{Measured, Station};
use inputs::Inputs;
pub use inputs::variables::is_of_a_service;
use model::Model;
use project::Project;
use supply::Supply;
use translation::Settings;

/// What one side of a comparison adds to every trial.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Variant {
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// Versions that are put into a build of its own. `None` takes a package out.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub packages: BTreeMap<String, Option<String>>,
    /// A digest, in place of the lab's `--image`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
}

impl Variant {
    fn has_its_own_build(&self) -> bool {
        !self.packages.is_empty() || self.image.is_some()
    }

    /// What the store's builds call this version under this variant, so that a mix's failure is never the version's.
    pub fn build_id(&self, version: &Version) -> String {
        let id = secrets::mask(&version.id);
        if !self.has_its_own_build() {
            return id;
        }
        let mix = serde_json::json!([self.packages, self.image]).to_string();
        format!("{id} mixed {}", baselines::digest(mix.as_bytes()))
    }
}

/// What a lab is opened for.
pub struct Task<'a> {
    pub project: Project,
    pub engine: &'a EngineOptions,
    pub load: &'a LoadOptions,
    /// Oldest first.
    pub versions: &'a [Version],
    /// No build of an earlier command is used.
    pub fresh: bool,
    /// Nothing will be measured, so nothing is downloaded.
    pub only_looking: bool,
}

pub struct Lab<'a> {
    pub home: Home,
    pub supply: Supply,
    pub host: Host,
    pub wish: Wish,
    pub progress: &'a Progress,
    /// Warnings about the set-up, for the report.
    pub notes: Vec<String>,
    invocation: &'a Invocation,
    supervisor: Supervisor,
    commands: Commands,
    client: Client,
    model: Model,
    gpus: Gpus,
    options: EngineOptions,
    /// What every trial gets.
    common: Variant,
    inherited: BTreeMap<String, String>,
    /// Where perfbisect was started.
    root: PathBuf,
    /// The GPUs of each local worker.
    shares: Vec<String>,
    seat: Seat,
    inputs: Inputs,
    /// A digest of the builds' inputs, where all of them are known.
    known_inputs: Option<String>,
    /// The versions that are set side by side: the ends of a range, or a good side, a bad side and a fix.
    sides: Vec<Version>,
    is_fresh: bool,
}

pub fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().map_err(|cause| {
        Error::machine(
            format!("the current folder is gone: {cause}"),
            "change to one that exists",
        )
    })
}

fn given_env<'a>(
    invocation: &'a Invocation,
    options: &'a EngineOptions,
) -> impl Iterator<Item = &'a (String, String)> {
    invocation.config.env.iter().chain(&options.env)
}

pub fn visible_devices(invocation: &Invocation, options: &EngineOptions) -> Option<String> {
    let given = given_env(invocation, options)
        .filter(|(name, _)| name == "CUDA_VISIBLE_DEVICES")
        .last();
    given
        .map(|(_, value)| value.clone())
        .or(std::env::var("CUDA_VISIBLE_DEVICES").ok())
}

fn preset_words(text: &str) -> Result<values::Words> {
    values::words(text).map_err(|cause| {
        Error::usage(
            format!("a preset's arguments cannot be split: {cause}"),
            "quote them as for a shell",
        )
    })
}

impl<'a> Lab<'a> {
    /// Finds the mistakes that need no build, and ends what a killed run left behind.
    pub fn open(invocation: &'a Invocation, task: Task<'_>) -> Result<Self> {
        let Task {
            project,
            engine: options,
            load,
            ..
        } = &task;
        let (history, preset) = (&project.history, project.preset.as_deref());
        let root = current_folder()?;
        let commands = Commands::new(options, preset, &root)?;
        let serving = preset.filter(|_| commands.serve.is_some() && options.serve.is_none());
        let usual_spec = serving
            .and_then(|preset| preset.spec.as_deref())
            .map(preset_words)
            .transpose()?;
        let wish = Wish::new(load, &invocation.config, commands.bench.is_some())?
            .with_speculation(options.spec.as_ref(), usual_spec, options.spec_only)?;
        let own_env = preset
            .iter()
            .flat_map(|preset| preset.env.clone())
            .filter(|(name, _)| std::env::var_os(name).is_none());
        let common = Variant {
            args: [
                preset_words(serving.map_or("", |preset| &preset.server_args))?.0,
                values::flatten(&options.server_args),
            ]
            .concat(),
            env: own_env
                .chain(given_env(invocation, options).cloned())
                .collect(),
            ..Variant::default()
        };

        let home = invocation.open_home()?;
        let supervisor = Supervisor::new(home.root())?;
        let orphans = engine::clean_up_orphans(home.root(), signals::stop_flag())?;
        if orphans.processes > 0 {
            invocation.progress.say(&format!(
                "Ended {} that a killed run had left behind.",
                words::count(orphans.processes, "program")
            ));
        }
        let dirty = history.is_dirty().then_some("The checkout has uncommitted changes. They are left as they are, and no build includes them.");
        let mut notes: Vec<String> = history
            .warning()
            .into_iter()
            .chain(dirty)
            .map(str::to_owned)
            .chain(orphans.warnings)
            .collect();
        let loading = serving.or(preset.filter(|_| commands.offline_bench_reads_the_model(&root)));
        let model = Model::new(options.model.as_deref(), loading, &supervisor, &mut notes)?;
        let client = Client::new(model.served_as(), load)
            .with_counters_at(preset.and_then(|preset| preset.counters.clone()));
        client.aim_at("http://127.0.0.1")?;

        checks::check_cluster(options, project)?;
        let asking = match (task.only_looking, task.fresh) {
            (true, _) => Asking::Never,
            (false, true) => Asking::Afresh,
            (false, false) => Asking::IfUnknown,
        };
        let Machine {
            gpus,
            host,
            shares,
            notes: remarks,
        } = Machine::find(invocation, options, asking)?;
        notes.extend(remarks);
        let inherited = inputs::variables::steering();
        let request = supply::Request {
            project: project.clone(),
            options,
            versions: project
                .held
                .as_ref()
                .map_or(task.versions, |held| std::slice::from_ref(&held.engine)),
            devices: &gpus.devices,
            build_options: BuildOptions {
                root: root.clone(),
                timeout: options.build_timeout,
                disk_limit: options.disk_limit,
                hidden_env: Vec::new(),
                shown_env: [(
                    "PB_MODEL".to_owned(),
                    model.name().unwrap_or_default().to_owned(),
                )]
                .into(),
            },
            container: container(
                &gpus.devices,
                &inherited,
                [root.clone(), home.root().join("clones")],
                model.name(),
            ),
            may_download: !task.only_looking,
        };
        let supply = Supply::choose(&supervisor, request)?;
        commands.check(
            &supply,
            &root,
            common.env.iter().any(|(name, _)| name == "PATH"),
            options.cluster.on_slurm(),
        )?;
        notes.extend(supply.notes.iter().cloned());
        let most_gpus = wish
            .cells(None)?
            .iter()
            .filter_map(|cell| cell.workload.gpus)
            .max()
            .unwrap_or(0) as usize;
        if (1..most_gpus).contains(&gpus.devices.len()) {
            notes.push(format!(
                "A workload asks for {most_gpus} GPUs, and only {} can be seen here.",
                gpus.devices.len()
            ));
        }
        let mut lab = Self {
            inputs: Inputs::new(Default::default(), home.root())?,
            known_inputs: None,
            sides: Vec::new(),
            is_fresh: task.fresh,
            progress: &invocation.progress,
            options: (*options).clone(),
            home,
            supply,
            host,
            wish,
            notes,
            invocation,
            supervisor,
            commands,
            client,
            model,
            gpus,
            common,
            inherited,
            root,
            shares,
            seat: Seat::default(),
        };
        lab.find_inputs(task.versions)?;
        lab.check(&Variant::default())?;
        lab.require_own_source()?;
        lab.choose_batch()?;
        Ok(lab)
    }

    pub fn history(&self) -> &History {
        self.supply.project.searched()
    }

    pub fn preset(&self) -> Option<&Preset> {
        self.supply.project.preset.as_deref()
    }

    /// Of the image that a tag names now, which is pulled if need be.
    pub fn digest_of(&self, tag: &Version) -> Result<String> {
        let reference = self
            .supply
            .reference(&tag.id, self.options.image.as_deref());
        let image = self.supply.pin(&reference)?;
        Ok(image
            .map_err(|lack| Error::usage(lack, "correct the tag"))?
            .digest)
    }

    fn renames(&self) -> &[Rename] {
        self.preset().map_or(&[], |preset| &preset.renames)
    }

    /// Every cell's arguments can reach the server. From here on, secrets among them are masked, and files among them are inputs.
    pub fn check(&self, variant: &Variant) -> Result<()> {
        for cell in self.wish.cells(None)? {
            let Settings { args, env, .. } = self.settings(&cell, variant);
            secrets::remember_words(&args);
            env.iter()
                .for_each(|(name, value)| secrets::remember_variable(name, value));
            self.inputs.add_settings(args.iter().chain(env.values()));
            self.commands.taking(&args)?;
        }
        Ok(())
    }

    fn settings(&self, cell: &Cell, variant: &Variant) -> Settings {
        let mut args = [&self.common.args, &cell.server_args, &variant.args]
            .map(Vec::as_slice)
            .concat();
        let mut env = BTreeMap::new();
        env.extend(
            self.common
                .env
                .iter()
                .cloned()
                .chain(cell.workload.env.clone())
                .chain(variant.env.iter().cloned()),
        );
        let is_the_engine = |bench: &engine::Script| {
            self.preset()
                .is_some_and(|preset| bench.text().split(' ').next() == Some(&preset.package))
        };
        if self.options.serve.is_none()
            && (self.commands.serve.is_some()
                || self.commands.bench.as_ref().is_some_and(is_the_engine))
        {
            let mut set = self.inherited.clone();
            set.extend(env.clone());
            args.extend(engine::flags::flags_for_variables(
                &set,
                &args,
                self.renames(),
            ));
        }
        Settings {
            args,
            env,
            ..Settings::default()
        }
    }
}

/// What a container needs from this machine: its GPUs, the model or the Hub's cache, and the variables that steer an engine.
fn container(
    devices: &[Device],
    steering: &BTreeMap<String, String>,
    folders: [PathBuf; 2],
    model: Option<&str>,
) -> Container {
    let hub = [preparation::hub_home()]
        .into_iter()
        .chain(std::env::var_os("HF_HUB_CACHE").map(PathBuf::from));
    let model = model.map(PathBuf::from).filter(|path| path.is_absolute());
    let hub_variables =
        ["HF_TOKEN", "HF_ENDPOINT", "HF_HUB_CACHE", "HF_HUB_OFFLINE"].map(str::to_owned);
    Container {
        image: String::new(),
        gpus: devices.iter().map(|device| device.uuid.clone()).collect(),
        mounts: folders.into_iter().chain(hub).chain(model).collect(),
        variables: steering.keys().cloned().chain(hub_variables).collect(),
    }
}
