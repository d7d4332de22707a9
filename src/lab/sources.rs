//! Where a lab's inputs are looked for, and what is done when a command changes one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use engine::{Preset, Script, Version};

use super::inputs::variables::is_service_token;
use super::inputs::{Inputs, Origins, Reader, Sources};
use super::journal::Journal;
use super::{Lab, Variant, preparation};
use crate::cli::options::Method;
use crate::error::{Error, Kind, Result};

const LARGEST_SCRIPT: usize = 16 << 20;

impl Lab<'_> {
    /// Whether the build is a command that the user wrote, of which nothing is known.
    pub(super) fn has_own_build(&self) -> bool {
        !self.inputs.sources.build.texts.is_empty()
    }

    fn builds_unlike_any_preset(&self) -> bool {
        let built_in = Preset::all(&toml::Table::new()).unwrap_or_default();
        let mut ways = built_in
            .iter()
            .flat_map(|preset| [&preset.source, &preset.wheel, &preset.release])
            .flatten();
        (self.supply.command())
            .is_some_and(|command| !ways.any(|way| way.build.as_deref() == Some(command.text())))
    }

    /// `versions` are those under test, oldest first.
    pub(super) fn find_inputs(&mut self, versions: &[Version]) -> Result<()> {
        let (options, project) = (&self.options, &self.supply.project);
        let is_own_build = self.builds_unlike_any_preset();
        if !options.build_inputs.is_empty() && !is_own_build {
            return Err(Error::usage(
                "--build-inputs says what a --build of your own reads, and there is none",
                "add --build, or drop --build-inputs",
            ));
        }
        let ends = versions.first().into_iter().chain(versions.last());
        let ends: Vec<&Version> = ends.map(|end| project.engine_at(end)).collect();
        let text = |script: &Script| script.text().to_owned();
        let build = Origins {
            texts: Vec::from_iter(self.supply.command().filter(|_| is_own_build).map(text)),
            paths: options
                .build_inputs
                .iter()
                .map(|path| self.root.join(path))
                .collect(),
        };
        // A preset's server runs what the preset's build has installed, whatever this machine has by that name.
        let is_self_contained = options.serve.is_none() && !is_own_build && !project.unversioned;
        let commands = &self.commands;
        let serve = commands.serve.iter().filter(|_| !is_self_contained);
        let trial = Origins {
            texts: serve
                .chain(&commands.bench)
                .chain(&commands.ready)
                .map(text)
                .collect(),
            paths: self.model_files(),
        };
        let mut variables = BTreeMap::from_iter(self.common.env.iter().cloned());
        variables.insert("PB_ROOT".to_owned(), self.root.display().to_string());
        variables.insert(
            "PB_MODEL".to_owned(),
            self.model.name().unwrap_or_default().to_owned(),
        );
        let sources = Sources {
            build: build.with_scripts_of(&project.history, &ends),
            trial: trial.with_scripts_of(&project.history, &ends),
            compiles: self.supply.command().is_some()
                && self.supply.method == Method::Source
                && !self.supply.in_a_container(),
            variables,
            versions: versions.iter().map(|version| version.id.clone()).collect(),
        };
        self.sides = match versions {
            [first, _, _, .., last] => vec![first.clone(), last.clone()],
            few => few.to_vec(),
        };
        let is_declared = !options.build_inputs.is_empty() && !project.unversioned;
        let is_known = !is_own_build || is_declared && !self.has_a_moving_version();
        let compiles = sources.compiles;
        self.inputs = Inputs::new(sources, self.home.root())?;
        let read = self.inputs.of_the_build()?;
        self.known_inputs = is_known.then(|| {
            let devices: Vec<&String> = self
                .host
                .devices
                .iter()
                .map(|device| &device.model)
                .collect();
            let target = compiles.then_some((&self.host.arch, &self.host.cpu, devices));
            baselines::digest(serde_json::json!([read, target]).to_string().as_bytes())
        });
        Ok(())
    }

    /// The model and the tokenizer, or the file in which the Hub's cache names the model's revision.
    fn model_files(&self) -> Vec<PathBuf> {
        let cache = std::env::var_os("HF_HUB_CACHE")
            .map_or(preparation::hub_home().join("hub"), Into::into);
        let of_the_model = self
            .model
            .name()
            .filter(|name| !name.is_empty())
            .map(|name| {
                let repository: Vec<&str> = name.split('/').take(2).collect();
                match self.root.join(name) {
                    local if local.exists() => local,
                    _ => cache.join(format!("models--{}/refs/main", repository.join("--"))),
                }
            });
        let tokenizer = self.client.tokenizer().map(|path| self.root.join(path));
        of_the_model.into_iter().chain(tokenizer).collect()
    }

    /// The parts of the commands, arguments and variables that masking hides.
    pub(super) fn unmasked(&self) -> String {
        let is_hidden = |text: &String| secrets::mask(text) != *text;
        let texts = (self.commands.texts()).chain(self.supply.command().map(Script::text));
        let mut parts: BTreeSet<String> = texts
            .chain(self.model.name())
            .map(str::to_owned)
            .filter(is_hidden)
            .collect();
        for cell in self.wish.cells(None).unwrap_or_default() {
            let settings = self.settings(&cell, &Variant::default());
            if secrets::mask_words(&settings.args) != settings.args {
                parts.insert(settings.args.join(" "));
            }
            let hidden = settings.env.iter().filter(|(name, value)| {
                secrets::mask_variable(name, value) != **value && !is_service_token(name, value)
            });
            parts.extend(hidden.map(|(name, value)| format!("{name}={value}")));
        }
        Vec::from_iter(parts).join("\n")
    }

    /// Refuses the last two sides if they differ in a file that the engine's commands take from the
    /// user's own checkout, and so is the same for all: a pass would say nothing of that change.
    pub(super) fn require_own_scripts(&self) -> Result<()> {
        let options = &self.options;
        let runs_the_engine = options
            .bench
            .iter()
            .filter(|_| self.commands.serve.is_none());
        let texts = options
            .build
            .iter()
            .chain(&options.serve)
            .chain(runs_the_engine)
            .cloned();
        let (named, history) = (self.inputs.named_by(&Vec::from_iter(texts)), self.history());
        let differs = |inside: &&str| {
            let contents = (self.sides.iter().rev().take(2))
                .filter_map(|side| history.file(side, inside, LARGEST_SCRIPT));
            BTreeSet::from_iter(contents).len() > 1
        };
        let mut in_the_checkout =
            (named.iter()).filter_map(|path| path.strip_prefix(history.identity()).ok()?.to_str());
        in_the_checkout.find(differs).map_or(Ok(()), |file| {
            Err(Error::new(
                Kind::Untestable,
                format!("{file} differs between the sides, and both would use the copy in your checkout, so that change would not be measured"),
                format!("let each version use the one in its own folder: write ./{file}, without $PB_ROOT. A script that is meant to serve both belongs outside the repository"),
            ))
        })
    }

    /// Refuses a --build that names the user's checkout itself and never the version's.
    pub(super) fn require_own_source(&self) -> Result<()> {
        let Some(build) = self.options.build.as_ref().filter(|_| self.sides.len() > 1) else {
            return Ok(());
        };
        let checkout = Path::new(self.history().identity());
        let names_the_version = ["PB_DIR", "PB_VERSION", "PWD", "pwd"]
            .iter()
            .any(|word| build.contains(word));
        let is_used = |tool: &&str| build.split_whitespace().any(|word| word == *tool);
        let copies_or_builds = ["cd", "cp", "rsync", "-C", "-S", "-e", "install"]
            .iter()
            .any(is_used);
        match self.inputs.folders_named_by(build).contains(checkout)
            && copies_or_builds
            && !names_the_version
        {
            false => Ok(()),
            true => Err(Error::usage(
                format!(
                    "--build takes its source from your own checkout, {}, which is the same for every version",
                    checkout.display()
                ),
                "it runs in the version's own checkout, $PB_DIR: build that",
            )),
        }
    }
}

impl Journal<'_> {
    /// Call after a build or a trial, and before it is stored.
    pub(super) fn check_inputs(&self, reader: Reader, has_worked: bool) -> Result<()> {
        let mut basis = self.basis.borrow_mut();
        let before = basis.snapshot.clone();
        basis.snapshot.update(&self.lab.inputs, reader, has_worked).map_err(|path| {
            Error::usage(
                format!("{} has changed during the run, so later results would not match the earlier ones", path.display()),
                "run the same command again: it starts anew, or goes on from here if you first put the file back",
            )
        })?;
        match basis.snapshot == before {
            true => Ok(()),
            false => Ok(self.store.update_inputs(&self.run.id, &*basis)?),
        }
    }
}
