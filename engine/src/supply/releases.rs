//! A package's releases on PyPI or conda-forge, oldest first.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use super::web::Web;
use crate::error::{Error, Result};
use crate::{Registry, Supervisor, without_credentials};

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Release {
    pub version: String,
    /// What the installer is asked for.
    pub requirement: String,
    /// A day after its upload, which lets in the packages that were published with it.
    pub resolve_as_of: Option<String>,
}

/// On conda-forge, only the builds of `variant` count.
pub fn list_releases(
    supervisor: &Supervisor,
    registry: Registry,
    package: &str,
    variant: &str,
    stop: &AtomicBool,
) -> Result<Vec<Release>> {
    let found = match registry {
        Registry::Pypi => {
            let configured = ["UV_DEFAULT_INDEX", "UV_INDEX_URL"]
                .into_iter()
                .find_map(|name| std::env::var(name).ok());
            let url = format!(
                "{}/{package}/",
                configured
                    .as_deref()
                    .unwrap_or("https://pypi.org/simple")
                    .trim_end_matches('/')
            );
            let page = Web::new()?
                .ask(Method::GET, &url, stop)?
                .unwrap_or_default();
            let refused = || {
                Error::machine(
                    format!("{} lists no release in JSON", without_credentials(&url)),
                    "Point UV_DEFAULT_INDEX at an index that has the package and serves PEP 691.",
                )
            };
            on_pypi(
                package,
                &serde_json::from_slice(&page).map_err(|_| refused())?,
            )
        }
        Registry::CondaForge => {
            let builds = if variant.starts_with("cu") {
                format!("cuda{}*", &variant[2..variant.len().min(4)])
            } else {
                "cpu*".to_owned()
            };
            let argv = [
                "micromamba",
                "search",
                "--json",
                "--override-channels",
                "--channel",
                "conda-forge",
                &format!("{package}=*={builds}"),
            ];
            let finished = supervisor.require(&argv, None, Duration::from_secs(600), stop)?;
            on_conda_forge(
                package,
                &builds,
                &serde_json::from_str(&finished.stdout).unwrap_or_default(),
            )
        }
    };
    let ordered: BTreeMap<pep440_rs::Version, Release> = found
        .into_iter()
        .filter_map(|release| Some((release.version.parse().ok()?, release)))
        .collect();
    if ordered.is_empty() {
        return Err(Error::machine(
            format!("no release of {package} was found for this machine"),
            "Check the connection to the index, or choose another --variant.",
        ));
    }
    Ok(ordered.into_values().collect())
}

fn on_pypi(package: &str, page: &Value) -> Vec<Release> {
    let release = |file: &Value| {
        let rest = file["filename"].as_str()?.get(package.len() + 1..)?;
        let version = rest.strip_suffix(".tar.gz").or(rest.split('-').next())?;
        let uploaded = file["upload-time"]
            .as_str()
            .and_then(|time| time.parse::<jiff::Timestamp>().ok());
        let resolve_as_of = uploaded
            .and_then(|time| time.checked_add(jiff::SignedDuration::from_hours(24)).ok())
            .map(|time| format!("{time:.0}"));
        Some(Release {
            version: version.to_owned(),
            requirement: format!("{package}=={version}"),
            resolve_as_of,
        })
    };
    page["files"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(release)
        .collect()
}

fn on_conda_forge(package: &str, builds: &str, found: &Value) -> Vec<Release> {
    let release = |version: &str| Release {
        version: version.to_owned(),
        requirement: format!("{package}=={version}={builds}"),
        resolve_as_of: None,
    };
    found["result"]["pkgs"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|build| build["version"].as_str())
        .map(release)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wheels_and_source_archives_both_name_a_release() {
        let page = serde_json::json!({"files": [
            {"filename": "tensorrt_llm-1.0.0rc1.tar.gz"},
            {"filename": "tensorrt_llm-1.1.0-cp312-cp312-linux_x86_64.whl", "upload-time": "2026-01-31T10:00:00.5Z"},
        ]});
        let releases = on_pypi("tensorrt-llm", &page);
        assert_eq!(
            [&releases[0].requirement, &releases[1].version],
            ["tensorrt-llm==1.0.0rc1", "1.1.0"]
        );
        assert_eq!(
            releases[1].resolve_as_of.as_deref(),
            Some("2026-02-01T10:00:00Z")
        );
    }
}
