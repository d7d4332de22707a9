//! The releases of any Python package, from the indexes that uv would ask.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use pep440_rs::Version;
use reqwest::{Method, Url};

use super::web::Web;
use crate::error::{Error, Result};
use crate::log::printable;
use crate::{files, package_name, without_credentials};

/// From one end to the other, both included and spelled as given. That is newest first for a pin that was lowered.
pub fn releases_between(package: &str, ends: [&str; 2], stop: &AtomicBool) -> Result<Vec<String>> {
    let number = |end: &str| {
        end.parse::<Version>().map_err(|_| {
            Error::input(
                format!("`{}` is no release of {}", printable(end), printable(package)),
                "Give --good and --bad as the index has them, such as 2.8.0. Commits are searched only where the engine pins one.",
            )
        })
    };
    let numbers = [number(ends[0])?, number(ends[1])?];
    if numbers[0] == numbers[1] {
        return Ok(vec![ends[0].to_owned()]);
    }
    let published = published(&package_name(package), stop)?;
    let mut releases = vec![ends[0].to_owned()];
    releases.extend(between(&published, &numbers));
    releases.push(ends[1].to_owned());
    Ok(releases)
}

/// Those of the first index that has the package, as with uv, and those among its links.
fn published(package: &str, stop: &AtomicBool) -> Result<BTreeSet<Version>> {
    let variable = |name: &str| {
        std::env::var(name)
            .ok()
            .filter(|value| !value.trim().is_empty())
    };
    let default = variable("UV_DEFAULT_INDEX")
        .or(variable("UV_INDEX_URL"))
        .unwrap_or("https://pypi.org/simple".to_owned());
    let listed = [variable("UV_INDEX"), variable("UV_EXTRA_INDEX_URL")];
    let indexes: Vec<&str> = (listed.iter().flatten())
        .flat_map(|list| list.split_whitespace())
        .chain([default.trim()])
        .map(|index| match index.split_once('=') {
            Some((name, address)) if !name.contains([':', '/']) => address,
            _ => index,
        })
        .collect();
    let (web, mut found) = (Web::new()?, BTreeSet::new());
    let releases_at = |address: &str| -> Result<Vec<Version>> {
        let files = files_at(&web, address, stop)?;
        Ok(files
            .iter()
            .filter_map(|file| release_in(file, package))
            .collect())
    };
    for index in &indexes {
        if found.is_empty() {
            found.extend(releases_at(&format!(
                "{}/{package}/",
                index.trim_end_matches('/')
            ))?);
        }
    }
    for links in variable("UV_FIND_LINKS")
        .iter()
        .flat_map(|list| list.split(','))
    {
        found.extend(releases_at(links.trim())?);
    }
    if found.is_empty() {
        return Err(Error::input(
            format!(
                "{} has no release at {}",
                printable(package),
                without_credentials(&indexes.join(" or "))
            ),
            "Correct the name, or name its index in UV_INDEX.",
        ));
    }
    Ok(found)
}

/// The names of the files that a page or a folder offers.
fn files_at(web: &Web, address: &str, stop: &AtomicBool) -> Result<Vec<String>> {
    if address.starts_with("http://") || address.starts_with("https://") {
        let page = web.ask(Method::GET, address, stop)?.unwrap_or_default();
        return Ok(files_on(&String::from_utf8_lossy(&page)));
    }
    let from_url = Url::parse(address)
        .ok()
        .and_then(|url| url.to_file_path().ok());
    let path = from_url.as_deref().unwrap_or(Path::new(address));
    let name = |file: &std::path::PathBuf| Some(file.file_name()?.to_str()?.to_owned());
    Ok(
        match std::fs::read_to_string(path.join("index.html"))
            .or_else(|_| std::fs::read_to_string(path))
        {
            Ok(page) => files_on(&page),
            Err(_) => files::children(path).iter().filter_map(name).collect(),
        },
    )
}

/// PEP 691's JSON or PEP 503's HTML, without what is yanked.
fn files_on(page: &str) -> Vec<String> {
    if let Ok(json) = serde_json::from_str::<serde_json::Value>(page.trim_start_matches('\u{feff}'))
    {
        return (json["files"].as_array().into_iter().flatten())
            .filter(|file| file["yanked"].is_null() || file["yanked"] == false)
            .filter_map(|file| Some(file["filename"].as_str()?.to_owned()))
            .collect();
    }
    // An attribute may hold a bare `>`, as in `data-requires-python=">=3.9"`, so only `<` ends a tag here.
    let file = |tag: &str| {
        let address = tag.split_once("href")?.1.trim_start().strip_prefix('=')?;
        let path = (address.trim_start().trim_start_matches(['"', '\'']))
            .split(['"', '\'', '#', '?', '>', ' '])
            .next()?;
        Some(
            path.rsplit('/')
                .next()?
                .replace("%2b", "+")
                .replace("%21", "!"),
        )
    };
    page.to_lowercase()
        .split('<')
        .filter(|tag| tag.split_whitespace().next() == Some("a") && !tag.contains("data-yanked"))
        .filter_map(file)
        .collect()
}

fn release_in(file: &str, package: &str) -> Option<Version> {
    let (name, rest) = file.split_at_checked(package.len())?;
    let rest = rest
        .strip_prefix('-')
        .filter(|_| package_name(name) == package)?;
    let version = match rest.strip_suffix(".whl") {
        Some(wheel) => wheel.split('-').next(),
        None => rest.strip_suffix(".tar.gz").or(rest.strip_suffix(".zip")),
    };
    version?.parse().ok()
}

/// All are of the bad end's kind of build, such as `+cu129`, so that another kind cannot pass for a release's change.
fn between(published: &BTreeSet<Version>, [good, bad]: &[Version; 2]) -> Vec<String> {
    let public = |version: &Version| version.clone().without_local();
    let (low, high) = (public(Ord::min(good, bad)), public(Ord::max(good, bad)));
    let label = bad
        .to_string()
        .split_once('+')
        .map(|(_, label)| format!("+{label}"));
    let inside = || {
        (published.iter())
            .filter(|version| low < public(version) && public(version) < high)
            .filter(|version| {
                !version.any_prerelease() || good.any_prerelease() || bad.any_prerelease()
            })
    };
    let mut releases: Vec<String> = inside()
        .filter(|version| version.local() == bad.local())
        .map(Version::to_string)
        .collect();
    if let Some(label) = label.filter(|_| releases.is_empty()) {
        // PyPI lists the releases, and the mix knows the index that has them with this label.
        releases.extend(
            inside()
                .filter(|version| !version.is_local())
                .map(|version| format!("{version}{label}")),
        );
    }
    if good > bad {
        releases.reverse();
    }
    releases
}

#[cfg(test)]
mod tests {
    use super::*;

    fn releases(page: &str) -> Vec<String> {
        let files = files_on(page);
        let found = files.iter().filter_map(|file| release_in(file, "fast-ops"));
        found.map(|version| version.to_string()).collect()
    }

    #[test]
    fn both_kinds_of_page_list_the_same_releases() {
        let html = "<html><A data-requires-python=\">=3.9\" HREF='../f/Fast_Ops-1.0%2Bcu129-py3-none-any.whl#sha256=0'>x</A>\r\n\
            <a href=fast.ops-1.1.tar.gz>y</a><a\nhref=\"fast_ops-1.2.zip\" data-yanked>z</a><a href=\"fast_ops_extra-3.zip\">";
        let json = r#"{"files": [{"filename": "fast_ops-1.0+cu129-py3-none-any.whl", "yanked": false},
            {"filename": "fast-ops-1.1.tar.gz"}, {"filename": "fast_ops-1.2.zip", "yanked": "broken"}, {"filename": "fast-opé"}]}"#;
        assert_eq!([releases(html), releases(json)], [["1.0+cu129", "1.1"]; 2]);
    }

    #[test]
    fn the_releases_between_are_of_the_ends_kind() {
        let published = "1.0 1.2rc1 1.2 1.10 2.0 2.1 2.1+cpu 2.2+cu129 3.0".split(' ');
        let published = published.map(|version| version.parse().unwrap()).collect();
        for (ends, expected) in [
            (["1", "2.0"], "1.2 1.10"),
            (["2.0", "1.0"], "1.10 1.2"),
            (["1.0", "1.10rc1"], "1.2rc1 1.2"),
            (["2.0+cu129", "3.0+cu129"], "2.2+cu129"),
            (["1.0+cu129", "2.0+cu129"], "1.2+cu129 1.10+cu129"),
        ] {
            assert_eq!(
                between(&published, &ends.map(|end| end.parse().unwrap())).join(" "),
                expected
            );
        }
    }

    proptest::proptest! {
        #[test]
        fn no_page_panics(page in r#"(<a |href|=|"|fast_ops|-|1|\.whl|é|İ|/|>){0,30}"#) {
            proptest::prop_assert!(releases(&page).len() <= page.matches("<a ").count());
        }
    }
}
