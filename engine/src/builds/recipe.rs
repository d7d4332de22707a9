//! How a version is built, and the key that tells one way from another.

use std::collections::BTreeMap;
use std::path::Path;

use super::Mix;
use crate::{Container, Repin, Script, files};

/// All that decides what a build of a version holds.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Recipe {
    /// With none, a build is only the checkout.
    pub command: Option<Script>,
    /// Set for the command. Only a hash of the values is stored.
    pub env: BTreeMap<String, String>,
    /// A package needs no source, and source beside it could be imported in its place.
    pub without_checkout: bool,
    /// Names and texts. Each is applied to the checkouts that it fits.
    pub patches: Vec<(String, String)>,
    /// Written into the directory, by name.
    pub files: BTreeMap<String, String>,
    /// Prints `NAME==VERSION` lines after the build.
    pub packages: Option<Script>,
    /// The directory's folders that go first on `PATH`.
    pub path: Vec<String>,
    pub container: Option<Container>,
    pub mix: Option<Mix>,
    pub repins: Vec<Repin>,
}

/// A portable key is the same wherever perfbisect was started.
pub(super) fn recipe_key(recipe: &Recipe, root: &Path, is_portable: bool) -> String {
    let mut parts: Vec<Vec<u8>> = Vec::new();
    if let Some(command) = &recipe.command {
        parts.extend(
            command
                .argv()
                .into_iter()
                .map(|arg| arg.into_encoded_bytes()),
        );
        parts.extend(
            recipe
                .env
                .iter()
                .map(|(name, value)| format!("{name}={value}").into_bytes()),
        );
        if command.text().contains("PB_ROOT") && !is_portable {
            parts.push(root.as_os_str().as_encoded_bytes().to_vec());
        }
        // A baseline and a worker can then tell that they have another build script.
        parts.extend(
            command
                .script_files(root)
                .iter()
                .filter_map(|path| std::fs::read(path).ok()),
        );
    }
    parts.extend(
        recipe
            .patches
            .iter()
            .map(|(_, text)| text.clone().into_bytes()),
    );
    parts.extend(
        recipe
            .files
            .iter()
            .map(|(name, text)| format!("{name}={text}").into_bytes()),
    );
    parts.extend(
        recipe
            .container
            .iter()
            .map(|container| container.image.clone().into_bytes()),
    );
    parts.extend(
        recipe
            .without_checkout
            .then(|| b"without checkout".to_vec()),
    );
    parts.extend(recipe.mix.iter().map(|mix| {
        serde_json::json!(["mix", mix.packages, mix.command])
            .to_string()
            .into_bytes()
    }));
    parts.extend(
        recipe
            .repins
            .iter()
            .map(|pin| format!("{}@{}", pin.path, pin.commit).into_bytes()),
    );
    files::key_of(parts)
}
