//! Finds a commit's prebuilt package without downloading it.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, PoisonError};

use reqwest::{Method, Url};
use serde::Deserialize;

use super::web::Web;
use crate::error::{Error, Result};
use crate::{Way, without_credentials};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wheel {
    pub url: String,
    /// False where the index has one file for all variants.
    pub of_the_variant: bool,
}

pub struct WheelIndex {
    way: Way,
    package: String,
    web: Web,
    /// By commit and variant.
    known: Mutex<HashMap<(String, String), Option<Wheel>>>,
}

#[derive(Deserialize)]
struct Listed {
    package_name: String,
    platform_tag: String,
    /// From the listing's own address.
    path: String,
}

/// Whether a variant such as `cu129` or `cpu` suits a driver that supports this CUDA version, or none.
/// A driver runs every minor version of its own major one, and all older ones.
pub fn variant_suits(variant: &str, cuda: Option<(u32, u32)>) -> bool {
    let needed = variant
        .strip_prefix("cu")
        .and_then(|digits| digits.parse::<u32>().ok());
    match (needed, cuda) {
        (Some(needed), Some((major, _))) => needed / 10 <= major,
        (None, Some(_)) => variant != "cpu",
        (needed, None) => needed.is_none(),
    }
}

impl WheelIndex {
    pub fn new(way: &Way, package: &str) -> Result<Self> {
        Ok(Self {
            way: way.clone(),
            package: package.to_owned(),
            web: Web::new()?,
            known: Mutex::default(),
        })
    }

    /// An error means that the index could not say.
    pub fn find(
        &self,
        commit: &str,
        tags: &[String],
        variant: &str,
        stop: &AtomicBool,
    ) -> Result<Option<Wheel>> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (commit.to_owned(), variant.to_owned());
        if let Some(wheel) = known().get(&key) {
            return Ok(wheel.clone());
        }
        let wheel = self.ask(commit, tags, variant, stop)?;
        known().insert(key, wheel.clone());
        Ok(wheel)
    }

    fn ask(
        &self,
        commit: &str,
        tags: &[String],
        variant: &str,
        stop: &AtomicBool,
    ) -> Result<Option<Wheel>> {
        let arch = std::env::consts::ARCH;
        let addresses = |template: &str| -> Vec<String> {
            let fields = [
                ("{index}", self.way.index.trim_end_matches('/')),
                ("{commit}", commit),
                ("{variant}", variant),
                ("{arch}", arch),
                (
                    "{short_arch}",
                    if arch == "x86_64" { "x64" } else { "arm64" },
                ),
            ];
            let url = fields
                .iter()
                .fold(template.to_owned(), |url, (field, value)| {
                    url.replace(field, value)
                });
            let is_plain = |tag: &&String| {
                tag.chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
            };
            if url.contains("{tag}") {
                tags.iter()
                    .filter(is_plain)
                    .map(|tag| url.replace("{tag}", tag))
                    .collect()
            } else {
                vec![url]
            }
        };
        for url in self
            .way
            .listings
            .iter()
            .flat_map(|template| addresses(template))
        {
            let Some(body) = self.web.ask(Method::GET, &url, stop)? else {
                continue;
            };
            let listed: Vec<Listed> = serde_json::from_slice(&body).map_err(|cause| {
                Error::machine(
                    format!(
                        "{} is no list of wheels: {cause}",
                        without_credentials(&url)
                    ),
                    "Check the index's address, and any proxy that may answer in its place.",
                )
            })?;
            let fits = |wheel: &&Listed| {
                wheel.package_name == self.package
                    && (wheel.platform_tag.ends_with(arch) || wheel.platform_tag == "any")
            };
            if let Some(url) = listed
                .iter()
                .find(fits)
                .and_then(|wheel| Url::parse(&url).ok()?.join(&wheel.path).ok())
            {
                return Ok(Some(Wheel {
                    url: url.into(),
                    of_the_variant: true,
                }));
            }
        }
        for file in self.way.files.iter().filter(|file| {
            file.variants.is_empty() || file.variants.iter().any(|own| own == variant)
        }) {
            for url in addresses(&file.url) {
                if self.web.ask(Method::HEAD, &url, stop)?.is_some() {
                    return Ok(Some(Wheel {
                        url,
                        of_the_variant: file.variants.len() <= 1,
                    }));
                }
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variant_needs_a_driver_of_its_major_version() {
        let suit =
            |cuda| ["cu128", "cu129", "cu130", "cpu"].map(|variant| variant_suits(variant, cuda));
        assert_eq!(suit(Some((12, 8))), [true, true, false, false]);
        assert_eq!(suit(Some((13, 0))), [true, true, true, false]);
        assert_eq!(suit(None), [false, false, false, true]);
    }
}
