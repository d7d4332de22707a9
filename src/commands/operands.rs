//! What a command is given to measure: files, versions, or arguments.

use std::path::{Path, PathBuf};

use engine::History;

use super::Invocation;
use crate::cli::load_options::LoadOptions;
use crate::cli::options::{EngineOptions, HistoryOptions, SideOptions};
use crate::cli::values;
use crate::duel::{Contender, PlannedSide};
use crate::error::{Error, Result};
use crate::lab::project::Project;
use crate::lab::{Lab, Task, Variant};
use crate::report::words;

/// A name with one of these endings that is no file is a slip in a path, and hardly a version.
const FILE_ENDINGS: [&str; 9] = [
    ".json", ".jsonl", ".csv", ".tsv", ".txt", ".md", ".log", ".gz", "/",
];

/// What one positional argument names.
#[derive(Debug)]
pub enum Operand {
    Version(String),
    Arguments(Vec<String>),
    /// A file, a folder, or `-` for stdin.
    File(PathBuf),
}

impl Operand {
    pub fn parse(text: &str, history: &HistoryOptions) -> Result<Self> {
        let from_file = history
            .versions_file
            .as_deref()
            .map(History::list_file)
            .transpose()?;
        let in_the_file = from_file.is_some_and(|list| {
            list.resolve(text, crate::signals::stop_flag())
                .is_ok_and(|found| found.version.id == text)
        });
        if in_the_file || history.versions.iter().any(|item| item.trim() == text) {
            return Ok(Self::Version(text.to_owned()));
        }
        match text.split_once(':') {
            Some(("rev", version)) => return Ok(Self::Version(version.to_owned())),
            Some(("file", path)) => return Ok(Self::File(path.into())),
            Some(("args", args)) => {
                let split = values::words(args).map_err(|cause| {
                    Error::usage(
                        format!("`{text}` cannot be split: {cause}"),
                        "quote the arguments as for a shell",
                    )
                });
                return Ok(Self::Arguments(split?.0));
            }
            _ => {}
        }
        let is_a_list = !history.versions.is_empty() || history.versions_file.is_some();
        let is_a_revision = || {
            !is_a_list
                && engine::names_a_revision(Path::new(history.repo.as_deref().unwrap_or(".")), text)
        };
        let exists = Path::new(text).exists();
        if exists && is_a_revision() {
            return Err(Error::usage(
                format!("`{text}` is both a path and a version"),
                format!("write file:{text} or rev:{text}"),
            ));
        }
        let looks_like_a_path = text == "-"
            || text.starts_with(['/', '.'])
            || FILE_ENDINGS
                .iter()
                .any(|ending| text.to_lowercase().ends_with(ending));
        Ok(if exists || (looks_like_a_path && !is_a_revision()) {
            Self::File(text.into())
        } else {
            Self::Version(text.to_owned())
        })
    }

    pub fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self {
            Some(path)
        } else {
            None
        }
    }

    fn version(&self) -> Option<&str> {
        if let Self::Version(name) = self {
            Some(name)
        } else {
            None
        }
    }
}

/// Two sides that can be measured. Where one is a file, it stands here as the other's version.
pub struct Contest {
    pub project: Project,
    pub contenders: [Contender; 2],
    pub sides: [PlannedSide; 2],
}

impl Contest {
    pub fn open(
        operands: &[Operand],
        sides: &SideOptions,
        history: &HistoryOptions,
        engine: &EngineOptions,
        invocation: &Invocation,
    ) -> Result<Self> {
        let named: Vec<&str> = operands.iter().filter_map(Operand::version).collect();
        let project = Project::open(
            invocation,
            history,
            engine,
            Some(&named[..]).filter(|named| !named.is_empty()),
        )?;
        let pull_request = match operands {
            [Operand::Version(name)] => project
                .history
                .pull_request_sides(name, crate::signals::stop_flag())?,
            _ => None,
        };
        let list_ends = project
            .history
            .default_ends()
            .map(|(first, last)| [first.id, last.id]);
        let given: [&str; 2] = match (named.as_slice(), &list_ends) {
            (&[good, bad], _) => [good, bad],
            (&[only], _) => [
                pull_request.as_ref().map_or(only, |[base, _]| &base.id),
                only,
            ],
            ([], Some([first, last])) if operands.is_empty() => [first, last],
            (_, Some([_, last])) => [last, last],
            (_, None) => ["HEAD", "HEAD"],
        };
        if let Some((_, Some(_))) = engine::pull_request_named(given[1]) {
            // The first side may be its base, which the clone gets only with it.
            (project.history).resolve(given[1], crate::signals::stop_flag())?;
        }
        let contender = |index: usize, own_args: &[values::Words], env: &[(String, String)]| {
            let mut args = values::flatten(own_args);
            if let Some(Operand::Arguments(words)) = operands.get(index) {
                args.extend(words.iter().cloned());
            }
            Ok::<_, Error>(Contender {
                version: match &pull_request {
                    Some(sides) => sides[index].clone(),
                    None => project.resolve(given[index], invocation)?.version,
                },
                variant: Variant {
                    args,
                    env: env.to_vec(),
                    ..Variant::default()
                },
            })
        };
        let contenders = [
            contender(0, &sides.good_args, &sides.good_env)?,
            contender(1, &sides.bad_args, &sides.bad_env)?,
        ];
        Ok(Self {
            sides: planned_sides(given, &contenders),
            contenders,
            project,
        })
    }

    /// Refuses a side whose arguments the commands cannot take.
    pub fn open_lab<'a>(
        &self,
        invocation: &'a Invocation,
        engine: &EngineOptions,
        load: &LoadOptions,
        fresh: bool,
        only_looking: bool,
    ) -> Result<Lab<'a>> {
        let task = Task {
            project: self.project.clone(),
            engine,
            load,
            versions: &self.versions(),
            fresh,
            only_looking,
        };
        let lab = Lab::open(invocation, task)?;
        for contender in &self.contenders {
            lab.check(&contender.variant)?;
        }
        Ok(lab)
    }

    pub fn is_one_side(&self) -> bool {
        let [good, bad] = &self.contenders;
        good.version.id == bad.version.id && good.variant == bad.variant
    }

    pub fn versions(&self) -> [engine::Version; 2] {
        self.contenders
            .each_ref()
            .map(|contender| contender.version.clone())
    }
}

/// For a command that measures one version, or with none the engine as the commands find it.
pub fn open_lab_on<'a>(
    name: Option<&str>,
    invocation: &'a Invocation,
    history: &HistoryOptions,
    engine: &EngineOptions,
    load: &LoadOptions,
    only_looking: bool,
) -> Result<(Lab<'a>, engine::Version)> {
    let (project, version) = Project::with_version(invocation, history, engine, name)?;
    let task = Task {
        project,
        engine,
        load,
        versions: std::slice::from_ref(&version),
        fresh: false,
        only_looking,
    };
    Ok((Lab::open(invocation, task)?, version))
}

fn planned_sides(given: [&str; 2], contenders: &[Contender; 2]) -> [PlannedSide; 2] {
    let one_version = contenders[0].version.id == contenders[1].version.id;
    let name = |index: usize| {
        let Contender { version, variant } = &contenders[index];
        let called = version.called(given[index]);
        let assignments: Vec<String> = variant
            .env
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let extras = words::shell_line(assignments.iter().chain(&variant.args).map(String::as_str));
        match (one_version, extras.len()) {
            (false, _) => called.to_owned(),
            (true, 0) if contenders[0].variant != contenders[1].variant => called.to_owned(),
            (true, 1..=40) if contenders[0].variant != contenders[1].variant => {
                format!("`{extras}`")
            }
            (true, _) => format!("side {}", ["A", "B"][index]),
        }
    };
    [0, 1].map(|index| PlannedSide {
        given: given[index].to_owned(),
        version: contenders[index].version.id.clone(),
        name: name(index),
    })
}
