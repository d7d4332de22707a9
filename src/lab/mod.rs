//! Where versions are built and measured: the user's history and commands, on this machine.

pub mod cells;
pub mod checks;
pub mod choice;
pub mod client;
mod commands;
pub mod journal;
mod own_bench;
mod trial;
mod watch;

use std::collections::BTreeMap;
use std::path::PathBuf;

use baselines::Conditions;
use engine::{BuildOptions, Builder, History, Host, Recipe, Supervisor};
use serde_json::{Value, json};

use crate::cli::load_options::LoadOptions;
use crate::cli::options::{DecisionOptions, EngineOptions, HistoryOptions};
use crate::cli::values;
use crate::commands::Invocation;
use crate::error::{Error, Result};
use crate::evidence::question::{PlannedCell, Question, Survey};
use crate::home::Home;
use crate::progress::Progress;
use crate::report::{Output, dry_run, words};
use crate::{secrets, signals};
use cells::{Cell, Wish};
use client::Client;
use commands::Commands;

/// What one side of a comparison adds to every trial.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Variant {
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

pub struct Lab<'a> {
    pub home: Home,
    pub history: History,
    pub builder: Builder,
    pub host: Host,
    pub wish: Wish,
    pub progress: &'a Progress,
    /// Warnings about the set-up, for the report.
    pub notes: Vec<String>,
    invocation: &'a Invocation,
    supervisor: Supervisor,
    commands: Commands,
    client: Client,
    options: EngineOptions,
    /// What every trial gets.
    common: Variant,
    /// Where perfbisect was started.
    root: PathBuf,
}

impl<'a> Lab<'a> {
    /// Finds the mistakes that need no build, and ends what a killed run left behind. With `fresh`,
    /// builds that failed in earlier runs are tried again.
    pub fn open(
        invocation: &'a Invocation,
        history: History,
        options: &EngineOptions,
        load: &LoadOptions,
        fresh: bool,
    ) -> Result<Self> {
        let root = std::env::current_dir().map_err(|cause| {
            Error::machine(
                format!("the current folder is gone: {cause}"),
                "change to one that exists",
            )
        })?;
        let commands = Commands::new(options)?;
        let wish = Wish::new(load, &invocation.config, commands.bench.is_some())?
            .with_speculation(options.spec.as_ref(), options.spec_only)?;
        let env: Vec<(String, String)> = invocation
            .config
            .env
            .iter()
            .chain(&options.env)
            .cloned()
            .collect();
        commands.check(&root, env.iter().any(|(name, _)| name == "PATH"))?;
        let client = Client::new(options.model.as_deref(), load);
        client.aim_at("http://127.0.0.1")?;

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
        let notes = history
            .warning()
            .into_iter()
            .chain(dirty)
            .map(str::to_owned)
            .chain(orphans.warnings)
            .collect();

        // Only a build that reads the model is made again for another one.
        let model = options.model.clone().unwrap_or_default();
        let reads_model = commands
            .build
            .as_ref()
            .is_some_and(|build| commands::mentions(build, &root, "PB_MODEL"));
        let recipe = Recipe {
            command: commands.build.clone(),
            env: reads_model
                .then(|| ("PB_MODEL".to_owned(), model.clone()))
                .into_iter()
                .collect(),
        };
        let build_options = BuildOptions {
            root: root.clone(),
            timeout: options.build_timeout,
            disk_limit: options.disk_limit,
            retry_failures: fresh,
            hidden_env: Vec::new(),
            shown_env: [("PB_MODEL".to_owned(), model)].into(),
        };
        let lab = Self {
            builder: Builder::new(&supervisor, recipe, build_options),
            host: Host::detect(),
            progress: &invocation.progress,
            options: options.clone(),
            common: Variant {
                args: values::flatten(&options.server_args),
                env,
            },
            home,
            history,
            wish,
            notes,
            invocation,
            supervisor,
            commands,
            client,
            root,
        };
        lab.check(&Variant::default())?;
        Ok(lab)
    }

    /// Every cell's arguments can reach the server. Secrets among them are masked from here on.
    pub fn check(&self, variant: &Variant) -> Result<()> {
        for cell in self.wish.cells(None)? {
            let args = self.args(&cell, variant);
            secrets::remember_from(&args.join(" "));
            self.env(&cell, variant)
                .iter()
                .for_each(|(name, value)| secrets::remember_variable(name, value));
            self.commands.taking(&args)?;
        }
        Ok(())
    }

    fn args(&self, cell: &Cell, variant: &Variant) -> Vec<String> {
        [&self.common.args, &cell.server_args, &variant.args]
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    fn env(&self, cell: &Cell, variant: &Variant) -> BTreeMap<String, String> {
        let mut env = BTreeMap::new();
        env.extend(
            self.common
                .env
                .iter()
                .cloned()
                .chain(cell.workload.env.clone())
                .chain(variant.env.iter().cloned()),
        );
        env
    }

    /// All but the version that a measurement depends on, with secrets masked.
    pub fn conditions(&self, cell: &Cell, variant: &Variant) -> Result<Conditions> {
        let mut conditions = Conditions::default();
        let mut set = |field: &str, value: &str| conditions.set(field, secrets::mask(value));
        let options = &self.options;
        let commands = [
            ("build", &options.build),
            ("serve", &options.serve),
            ("ready", &options.ready),
            ("bench", &options.bench),
            ("model", &options.model),
        ];
        commands
            .iter()
            .for_each(|(field, text)| set(field, text.as_deref().unwrap_or_default()));
        set("history", self.history.identity());
        set("build recipe", self.builder.recipe_key());
        set(
            "PB_ROOT",
            &if self.commands.use_root() {
                self.root.display().to_string()
            } else {
                String::new()
            },
        );
        set(
            "server_args",
            &words::shell_line(self.args(cell, variant).iter().map(String::as_str)),
        );
        for (name, value) in self.env(cell, variant) {
            // Quoted, because an empty variable is not an unset one.
            set(
                &format!("env.{name}"),
                &words::shell_line([secrets::mask_variable(&name, &value).as_str()]),
            );
        }
        for (field, value) in cell
            .workload
            .key()?
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(field, _)| !["env", "server_args"].contains(&field.as_str()))
        {
            set(
                &format!("workload.{field}"),
                &value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned),
            );
        }
        set(
            "tokenizer",
            &self
                .client
                .tokenizer()
                .map(|path| path.display().to_string())
                .unwrap_or_default(),
        );
        set("seed", &self.client.seed.to_string());
        set(
            "metric definitions",
            &metrics::DEFINITIONS_VERSION.to_string(),
        );
        self.host
            .hardware_key()
            .iter()
            .for_each(|(field, value)| set(field, value));
        Ok(conditions)
    }

    pub fn plan_cells(&self, survey: Option<&Survey>) -> Result<Vec<PlannedCell>> {
        let plan = |cell: Cell| {
            Ok(PlannedCell {
                conditions: self.conditions(&cell, &Variant::default())?,
                name: cell.name,
                label: cell.label,
                shortens: cell.shortens,
            })
        };
        self.wish.cells(survey)?.into_iter().map(plan).collect()
    }

    /// `subject` is what else makes this question the one it is, such as its versions.
    pub fn question(&self, decision: &DecisionOptions, subject: Value) -> Result<Question> {
        let cells = self.plan_cells(None)?;
        let conditions: Vec<String> = cells.iter().map(|cell| cell.conditions.key()).collect();
        let mut identity = json!([
            subject,
            self.wish.key()?,
            conditions,
            decision.metric,
            decision.min_effect,
            decision.confidence
        ]);
        secrets::mask_json(&mut identity);
        Ok(Question {
            key: baselines::digest(identity.to_string().as_bytes()),
            cells,
            needs_survey: self.wish.needs_survey(),
            survey: None,
            metrics: decision.metric.clone(),
            own_bench: self.commands.bench.is_some(),
            min_effect: decision.min_effect,
            confidence: decision.confidence,
            seed: self.client.seed,
            notes: self.notes.clone(),
            scripts: self.commands.script_digests(&self.root),
            command: self.invocation.repeatable(),
            stopped: None,
            retry_from_step: 0,
        })
    }

    fn share_a_start(&self, a: &Cell, b: &Cell) -> bool {
        a.name == b.name
            || (self.commands.bench.is_none()
                && a.can_share_a_start_with(b)
                && !self.commands.serve_reads_the_workload(&self.root))
    }

    /// `subject` ends the sentence that says what would be measured.
    pub fn dry_run(&self, subject: &str) -> Result<Output> {
        let cells = self.wish.cells(None)?;
        let common = Variant::default();
        let start = |cells: Vec<&Cell>| dry_run::Start {
            args: self.args(cells[0], &common),
            env: self.env(cells[0], &common),
            cells: cells.into_iter().cloned().collect(),
        };
        let starts: Vec<_> = self
            .starts(cells.iter().filter(|cell| cell.shortens.is_none()))
            .into_iter()
            .map(start)
            .collect();
        Ok(dry_run::output(
            subject,
            &starts,
            self.wish.quick.is_some(),
            self.notes.clone(),
        ))
    }

    /// The cells, gathered into server starts.
    pub fn starts<'c>(&self, cells: impl IntoIterator<Item = &'c Cell>) -> Vec<Vec<&'c Cell>> {
        let mut starts: Vec<Vec<&Cell>> = Vec::new();
        for cell in cells {
            match starts
                .iter_mut()
                .find(|start| self.share_a_start(start[0], cell))
            {
                Some(start) => start.push(cell),
                None => starts.push(vec![cell]),
            }
        }
        starts
    }
}

/// Opens the repository or the list. From here on, signals ask for an orderly stop.
pub fn open_history(options: &HistoryOptions, invocation: &Invocation) -> Result<History> {
    signals::catch()?;
    match (
        &options.repo,
        options.versions.as_slice(),
        &options.versions_file,
    ) {
        (None, [], Some(file)) => Ok(History::list_file(file)?),
        (None, items @ [_, ..], None) => Ok(History::list(items)?),
        (repo, [], None) => {
            let repo = repo.as_deref().unwrap_or(".");
            invocation
                .progress
                .doing(&format!("reading the history of {repo}"));
            Ok(History::git(
                &Supervisor::new(invocation.open_home()?.root())?,
                repo,
                signals::stop_flag(),
            )?)
        }
        _ => Err(Error::usage(
            "more than one history is given",
            "keep one of --repo, --versions and --versions-file",
        )),
    }
}
