//! A Dockerfile's base images, and its variables that name a version.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::{Pin, PinKind, expand};

const VERSION_ENDS: [&str; 9] = [
    "VERSION", "VER", "REF", "BRANCH", "COMMIT", "TAG", "SHA", "REV", "REVISION",
];
const REPOSITORY_ENDS: [&str; 3] = ["REPO", "GIT_REPO", "REPOSITORY"];

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:^|\s)(\w+)=("[^"]*"|'[^']*'|\S*)"#).expect("the pattern is fixed and tested")
});
static BARE_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(\w+)").expect("the pattern is fixed and tested"));

fn substituted(text: &str, variables: &HashMap<String, String>) -> String {
    expand(&BARE_VARIABLE.replace_all(text, "$${$1}"), |name| {
        let (name, default) = match name.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (name, None),
        };
        let set = variables.get(name).filter(|value| !value.is_empty());
        set.cloned().or(default.map(str::to_owned))
    })
}

pub(super) fn pins(text: &str) -> Vec<Pin> {
    let lines = text.lines().map(str::trim);
    let lines: Vec<&str> = lines.filter(|line| !line.starts_with('#')).collect();
    let mut variables = HashMap::new();
    let mut stages = HashSet::new();
    let (mut pins, mut versions) = (Vec::new(), Vec::new());
    for line in lines.join("\n").replace("\\\n", " ").lines() {
        let (instruction, rest) = line.split_once(char::is_whitespace).unwrap_or_default();
        let rest = rest.split(" #").next().unwrap_or(rest);
        match instruction.to_uppercase().as_str() {
            "ARG" | "ENV" => {
                for found in ASSIGNMENT.captures_iter(rest) {
                    let value = substituted(found[2].trim_matches(['"', '\'']), &variables);
                    if !value.is_empty() && !value.contains('$') {
                        versions.push((found[1].to_owned(), value.clone()));
                        variables.insert(found[1].to_owned(), value);
                    }
                }
            }
            "FROM" => {
                let words = rest.split_whitespace();
                let words: Vec<&str> = words.filter(|word| !word.starts_with("--")).collect();
                let image = words.first().map(|image| substituted(image, &variables));
                let image = image.filter(|image| !stages.contains(&image.to_lowercase()));
                pins.extend(image.and_then(|image| base_image(&image)));
                stages.extend(words.get(2).map(|stage| stage.to_lowercase()));
            }
            _ => {}
        }
    }
    let named = |(name, value): (String, String)| version(&name, value, &variables);
    pins.extend(versions.into_iter().filter_map(named));
    let mut seen = HashSet::new();
    pins.retain(|pin| seen.insert((pin.name.clone(), pin.version.clone())));
    pins
}

fn base_image(image: &str) -> Option<Pin> {
    let last = image.rfind('/').map_or(0, |at| at + 1);
    let (name, version) = match image[last..].find([':', '@']) {
        Some(at) => (&image[..last + at], &image[last + at + 1..]),
        None => (image, "latest"),
    };
    (name != "scratch" && !name.contains('$')).then(|| Pin {
        name: name.to_owned(),
        kind: PinKind::Other,
        version: version.to_owned(),
        aside: false,
    })
}

/// `DEEPGEMM_GIT_REF` pins `deepgemm`, whose repository a `DEEPGEMM_GIT_REPO` may name.
fn version(variable: &str, version: String, variables: &HashMap<String, String>) -> Option<Pin> {
    let (stem, end) = variable.rsplit_once('_')?;
    let stem = stem.strip_suffix("_GIT").unwrap_or(stem);
    let url = REPOSITORY_ENDS
        .iter()
        .find_map(|end| variables.get(&format!("{stem}_{end}")))
        .filter(|url| url.contains(':') && !end.starts_with("VER"));
    VERSION_ENDS.contains(&end).then(|| Pin {
        name: super::package_name(stem),
        kind: url.map_or(PinKind::Other, |url| PinKind::Git { url: url.clone() }),
        version,
        aside: false,
    })
}
