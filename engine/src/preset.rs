//! Engines as data: how each is obtained, started and measured. `docs/extending.md` explains the keys.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::{Table, Value};

use crate::ChoiceRule;
use crate::error::{Error, Result};

const BUILT_IN: [(&str, &str); 4] = [
    ("vllm", include_str!("../presets/vllm.toml")),
    ("sglang", include_str!("../presets/sglang.toml")),
    ("llama.cpp", include_str!("../presets/llama.cpp.toml")),
    ("trtllm", include_str!("../presets/trtllm.toml")),
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preset {
    #[serde(skip)]
    pub name: String,
    /// As TOML, with the user's changes.
    #[serde(skip)]
    pub table: Table,
    pub description: String,
    /// A checkout that has any of these files is this engine's.
    pub markers: Vec<String>,
    pub repo: Option<String>,
    pub package: String,
    pub default_model: Option<String>,
    /// The repository of a bare image tag.
    pub image: Option<String>,
    pub serve: Option<String>,
    pub ready: Option<String>,
    pub server_args: String,
    pub spec: Option<String>,
    /// The route of the Prometheus counters.
    pub counters: Option<String>,
    /// Folders of a build that go first on `PATH`.
    pub path: Vec<String>,
    /// Prints the installed packages as `NAME==VERSION` lines.
    pub packages: Option<String>,
    /// Installs the requirements in `"$@"` into a finished build, and takes out `$PB_REMOVE`.
    pub mix: Option<String>,
    /// A build's first start only fills its caches.
    pub prime: bool,
    pub start_seconds: Option<f64>,
    pub env: BTreeMap<String, String>,
    /// Variables that name a cache, each with its folder inside the build.
    pub caches: BTreeMap<String, String>,
    /// Written into each build's folder, by name.
    pub files: BTreeMap<String, String>,
    /// Absent where the engine has no profile routes.
    pub profile: Option<Profiler>,
    pub wheel: Option<Way>,
    pub release: Option<Way>,
    pub source: Option<Way>,
    pub renames: Vec<Rename>,
    pub choices: Vec<ChoiceRule>,
}

/// What turns on `/start_profile` and `/stop_profile`. `{dir}` stands for the traces' folder.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profiler {
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The fields of `/start_profile`, besides `output_dir`.
    pub body: Table,
}

impl Profiler {
    pub fn writing_to(mut self, folder: &std::path::Path) -> Self {
        let folder = folder.display().to_string();
        let in_json = serde_json::json!(folder).to_string();
        for text in self.args.iter_mut().chain(self.env.values_mut()) {
            let parts = text
                .split("\"{dir}\"")
                .map(|part| part.replace("{dir}", &folder));
            *text = parts.collect::<Vec<_>>().join(&in_json);
        }
        self.env.insert("PB_PROFILE_DIR".to_owned(), folder.clone());
        self.body.insert("output_dir".to_owned(), folder.into());
        self
    }
}

/// One way to obtain a version.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Way {
    pub build: Option<String>,
    pub needs: Vec<String>,
    /// Fails if those programs are too old for `build`.
    pub check: Option<String>,
    /// The variant of the releases on PyPI, each from this release on.
    pub release_variants: BTreeMap<String, String>,
    /// Rough figures for a dry run.
    pub build_seconds: Option<f64>,
    pub gigabytes: Option<f64>,
    pub index: String,
    /// Most wanted first.
    pub variants: Vec<String>,
    /// Addresses of a `metadata.json` that lists a commit's wheels.
    pub listings: Vec<String>,
    pub files: Vec<Download>,
    pub registry: Option<Registry>,
    /// The paths that compiled code comes from.
    pub native: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Download {
    pub url: String,
    /// The variants that it may stand for; with none, any.
    #[serde(default)]
    pub variants: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Registry {
    Pypi,
    CondaForge,
}

/// A flag, or a variable, and the flags that took its place. Each of them gets its value.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rename {
    pub old: String,
    /// A switch that `old` needed beside it.
    pub with: Option<String>,
    pub new: Vec<String>,
}

impl Way {
    /// Whether this release on PyPI was built for the same major CUDA version as `variant`.
    pub fn release_suits(&self, release: &str, variant: &str) -> bool {
        let number = |text: &str| text.parse::<pep440_rs::Version>().ok();
        let since = self
            .release_variants
            .iter()
            .filter(|(first, _)| number(first) <= number(release))
            .max_by_key(|(first, _)| number(first));
        since.is_some_and(|(_, own)| own.get(..4) == variant.get(..4))
    }
}

impl Preset {
    /// The built-in presets, changed and added to by the user's `[presets.NAME]` tables.
    pub fn all(changes: &Table) -> Result<Vec<Self>> {
        let mut tables: Table = BUILT_IN
            .iter()
            .map(|(name, text)| {
                (
                    name.to_string(),
                    Value::Table(text.parse().expect("presets are TOML")),
                )
            })
            .collect();
        merge(&mut tables, changes);
        let read = |(name, value): (String, Value)| {
            let mistake = |cause: &str| {
                Error::input(
                    format!("preset `{name}`: {}", cause.trim().replace('\n', " ")),
                    "`perfbisect presets vllm` prints one to start from. Quote a name that has a dot: [presets.\"llama.cpp\"].",
                )
            };
            let table = value
                .as_table()
                .cloned()
                .ok_or_else(|| mistake("write it as a table"))?;
            let preset: Self = value
                .try_into()
                .map_err(|error: toml::de::Error| mistake(&error.to_string()))?;
            let is_inside = |path: &&String| !path.starts_with('/') && !path.contains("..");
            if let Some(path) = preset
                .files
                .keys()
                .chain(preset.caches.values())
                .find(|path| !is_inside(path))
            {
                return Err(mistake(&format!(
                    "`{path}` must lie inside the build's folder"
                )));
            }
            // The built-in ones are tested, and compiling them all would delay every command.
            let mut own = preset
                .choices
                .iter()
                .filter(|_| changes.contains_key(&name));
            if let Some(cause) = own.find_map(ChoiceRule::mistake) {
                return Err(mistake(&cause));
            }
            Ok(Self {
                name: name.clone(),
                table,
                ..preset
            })
        };
        tables.into_iter().map(read).collect()
    }

    /// As a config file takes it.
    pub fn to_toml(&self) -> String {
        let tables = BTreeMap::from([("presets", BTreeMap::from([(&self.name, &self.table)]))]);
        toml::to_string(&tables).expect("it was read from TOML")
    }

    /// By its key or its description, whatever the case and punctuation: `TensorRT-LLM`, `llamacpp`.
    pub fn is_called(&self, name: &str) -> bool {
        let letters = |text: &str| {
            text.to_lowercase()
                .replace(|c: char| !c.is_alphanumeric(), "")
        };
        [&self.name, &self.description]
            .into_iter()
            .any(|own| !own.is_empty() && letters(own) == letters(name))
    }
}

fn merge(into: &mut Table, changes: &Table) {
    for (key, change) in changes {
        match (into.get_mut(key), change) {
            (Some(Value::Table(inner)), Value::Table(changes)) => merge(inner, changes),
            _ => drop(into.insert(key.clone(), change.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Script;

    #[test]
    fn every_built_in_command_parses_and_every_preset_reads_back() {
        let presets = Preset::all(&Table::new()).unwrap();
        assert_eq!(presets.len(), 4);
        for preset in presets {
            let builds = [&preset.wheel, &preset.release, &preset.source]
                .into_iter()
                .flatten()
                .map(|way| &way.build);
            for text in builds.chain([&preset.serve, &preset.packages]).flatten() {
                Script::new(&preset.name, text)
                    .unwrap()
                    .check_syntax()
                    .unwrap();
            }
            let printed: Table = preset.to_toml().parse().unwrap();
            assert_eq!(
                printed["presets"][&preset.name].as_table(),
                Some(&preset.table)
            );
        }
    }

    #[test]
    fn a_release_stands_in_only_for_a_variant_of_its_own_cuda() {
        let wheel = Preset::all(&Table::new())
            .unwrap()
            .into_iter()
            .find(|preset| preset.name == "vllm")
            .unwrap()
            .wheel
            .unwrap();
        let cases = [
            ("0.19.1", "cu128"),
            ("0.19.1", "cu130"),
            ("0.21.0", "cu129"),
            ("0.35.0", "cu132"),
            ("0.9.0", "cpu"),
        ];
        assert_eq!(
            cases.map(|(release, variant)| wheel.release_suits(release, variant)),
            [true, false, false, true, false]
        );
    }

    #[test]
    fn a_change_keeps_the_rest_and_a_misspelt_key_is_refused() {
        let presets = Preset::all(&"vllm.wheel.index = 'http://mirror'".parse().unwrap()).unwrap();
        let wheel = presets
            .iter()
            .find(|preset| preset.is_called("VLLM"))
            .unwrap()
            .wheel
            .clone()
            .unwrap();
        assert!(wheel.index == "http://mirror" && wheel.build.is_some());
        assert!(
            Preset::all(&"vllm.sevre = 'x'".parse().unwrap())
                .unwrap_err()
                .message
                .contains("unknown field `sevre`")
        );
    }
}
