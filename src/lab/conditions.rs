//! What a trial depends on, and so what a stored run must share with a command to be resumed by it.

use std::collections::BTreeMap;

use baselines::Conditions;
use serde_json::{Value, json};

use super::cells::Cell;
use super::inputs::variables::is_service_token;
use super::{Lab, Variant};
use crate::cli::options::DecisionOptions;
use crate::error::Result;
use crate::evidence::question::{PlannedCell, Question, Survey};
use crate::report::words;
use crate::secrets;

impl Lab<'_> {
    /// All but the version that a measurement depends on, with secrets masked.
    pub fn conditions(&self, cell: &Cell, variant: &Variant) -> Result<Conditions> {
        let mut conditions = Conditions::default();
        let mut set = |field: &str, value: &str| conditions.set(field, value);
        let commands = &self.commands;
        for (field, script) in [
            ("build", self.supply.command()),
            ("serve", commands.serve.as_ref()),
            ("ready", commands.ready.as_ref()),
            ("bench", commands.bench.as_ref()),
        ] {
            set(field, script.map_or("", |script| script.text()));
        }
        set("model", self.model.name().unwrap_or_default());
        set("history", self.history().identity());
        let project = &self.supply.project;
        if let Some(held) = &project.held {
            set("dependency", &held.dependency);
            set(
                "engine",
                &format!("{} of {}", held.engine.id, project.history.identity()),
            );
        }
        set("build recipe", self.supply.recipe_key());
        set(
            "portable recipe",
            self.supply.portable_key().unwrap_or_default(),
        );
        let image = variant.image.as_ref().or(self.options.image.as_ref());
        set("image", image.map_or("", String::as_str));
        let cluster = &self.options.cluster;
        set("container", cluster.container().unwrap_or_default());
        if cluster.nodes > 1 {
            set("nodes", &cluster.nodes.to_string());
        }
        for (name, version) in &variant.packages {
            set(
                &format!("package.{name}"),
                version.as_deref().unwrap_or("none"),
            );
        }
        set(
            "PB_ROOT",
            &if commands.use_root() {
                self.root.display().to_string()
            } else {
                String::new()
            },
        );
        let settings = self.settings(cell, variant);
        set(
            "server_args",
            &words::shell_line(
                secrets::mask_words(&settings.args)
                    .iter()
                    .map(String::as_str),
            ),
        );
        let variables = self.inherited.iter().chain(&settings.env);
        for (name, value) in variables.filter(|(name, value)| !is_service_token(name, value)) {
            // Quoted, because an empty variable is not an unset one.
            let shown = match secrets::mask_variable(name, value) {
                hidden if hidden == secrets::MASK => hidden,
                shown => words::shell_line([shown.as_str()]),
            };
            set(&format!("env.{name}"), &shown);
        }
        let load = cell.workload.key()?;
        for (field, value) in load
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
            let conditions = self.conditions(&cell, &Variant::default())?;
            Ok(PlannedCell {
                conditions,
                optional: self.wish.is_optional(&cell),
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
        let identity = json!([
            subject,
            self.wish.key()?,
            conditions,
            decision.metric,
            decision.min_effect,
            decision.confidence
        ]);
        Ok(Question {
            key: self.inputs.stamper.text(identity.to_string()),
            cells,
            needs_survey: self.wish.needs_survey(),
            survey: None,
            metrics: decision.metric.clone(),
            thresholds: BTreeMap::new(),
            own_bench: self.commands.bench.is_some(),
            min_effect: decision.min_effect,
            confidence: decision.confidence,
            seed: self.client.seed,
            notes: self.notes.clone(),
            command: self.invocation.repeatable(),
            stopped: None,
            raised: Vec::new(),
            retry_from_step: 0,
            set_aside: Vec::new(),
            host: self.host.clone(),
            package: match &self.supply.project.held {
                Some(held) => Some(engine::package_name(&held.dependency)),
                None => self.preset().map(|preset| preset.package.clone()),
            },
            patches: self.supply.patch_names(),
            pins: Default::default(),
            web: self.history().web_page(),
            simulated: self.commands.serve_the_simulated_engine(&self.root),
        })
    }
}
