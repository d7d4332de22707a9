//! What one version's build needs beyond the recipe, and what is known of it afterwards.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::history::spelling;

#[derive(Debug, Clone, Default)]
pub struct Order {
    /// They follow from the version and the recipe, so they are no part of a build's key.
    pub env: BTreeMap<String, String>,
    /// The method in a few words, such as `wheel (cu129)`.
    pub how: String,
    pub claim: Option<Claim>,
}

/// What an installed package must say of itself.
#[derive(Debug, Clone)]
pub struct Claim {
    pub package: String,
    /// It is right if its version holds the start of this hash,
    pub commit: Option<String>,
    /// or is one of these.
    pub releases: Vec<String>,
}

/// How a build came about, and what it holds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub how: String,
    pub packages: BTreeMap<String, String>,
}

pub(super) fn read_packages(listing: &str) -> BTreeMap<String, String> {
    let entry = |line: &str| {
        line.trim()
            .split_once("==")
            .map(|(name, version)| (super::package_name(name), version.to_owned()))
    };
    listing.lines().filter_map(entry).collect()
}

impl Claim {
    /// How the install belies it, as a clause.
    pub(super) fn belied_by(&self, packages: &BTreeMap<String, String>) -> Option<String> {
        let Some(installed) = packages.get(&super::package_name(&self.package)) else {
            return Some(format!("the build did not install {}", self.package));
        };
        let public = spelling::release_of(installed.split('+').next().unwrap_or_default());
        let holds = match (spelling::hash_inside(installed), &self.commit) {
            (Some(hash), Some(commit)) => commit.starts_with(&hash),
            _ => self
                .releases
                .iter()
                .any(|release| spelling::release_of(release) == public),
        };
        (!holds).then(|| {
            format!(
                "its package carries the wrong version: it installed {} {}",
                self.package,
                crate::log::printable(installed)
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_install_must_name_its_commit_or_its_tag() {
        let claim = Claim {
            package: "vllm".into(),
            commit: Some("111d86906abc".into()),
            releases: vec!["v0.19.0".into()],
        };
        let is_right = |listing: &str| claim.belied_by(&read_packages(listing)).is_none();
        assert!(
            is_right("torch==2\nvLLM==0.16.1rc1.dev12+g111d86906.cu129")
                && is_right("vllm==0.19.0+cu129")
        );
        assert!(
            !is_right("vllm==0.19.0+g222d86906")
                && !is_right("vllm==0.20.0")
                && !is_right("torch==2")
        );
    }
}
