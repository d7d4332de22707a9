//! Ordered versions: the commits of a git repository, or a plain list.

mod bookmark;
mod checkout;
mod commits;
mod contents;
mod derive;
mod git;
mod list;
mod merges;
mod mirror;
mod places;
mod published;
mod pulls;
mod range;
mod refs;
mod repin;
mod search;
mod source;
pub(crate) mod spelling;
mod url;

use std::path::Path;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::log::printable;
use crate::{Finished, Supervisor};
pub use bookmark::Bookmark;
pub use derive::{Edit, is_patch};
use git::Git;
use list::List;
use mirror::Mirror;
pub use places::Places;
use published::Refs;
pub use repin::Repin;
pub use spelling::pull_request_named;
pub use url::without_credentials;

const MAX_VERSIONS: usize = 200_000;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version {
    /// The full hash, or the list's item: the value of `PB_VERSION`.
    pub id: String,
    /// For display: the abbreviated hash, or the item.
    pub short: String,
    pub subject: Option<String>,
    pub author: Option<String>,
    /// When it was committed, as RFC 3339 in UTC.
    pub date: Option<String>,
    pub pr: Option<u64>,
}

impl Version {
    /// As the user spelled it, with any hash abbreviated but for a pull request's.
    pub fn called<'a>(&'a self, given: &'a str) -> &'a str {
        match spelling::pinned(given) {
            Some((name, _)) if self.id.starts_with(name) => &self.short,
            Some((name, _)) if spelling::pull_request(name).is_none() => {
                &given[..name.len() + 1 + spelling::SHORT_HASH]
            }
            None if self.id.starts_with(given) => &self.short,
            _ => given,
        }
    }
}

/// Whether a checkout on this machine knows the name. Nothing is cloned or fetched.
pub fn names_a_revision(checkout: &Path, name: &str) -> bool {
    git2::Repository::discover(checkout)
        .is_ok_and(|repository| repository.revparse_single(name).is_ok())
}

/// The versions from good to bad, both included.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range {
    pub versions: Vec<Version>,
    /// Where good is on a branch of its own, the range runs back from good to this index, where the
    /// ends part, and then forward. Up to here each version is the parent of the one before.
    pub fork: usize,
    /// What the user should know about how the range was laid out.
    pub note: Option<String>,
}

/// A version, and what was taken for granted in finding it.
#[derive(Debug)]
pub struct Resolved {
    pub version: Version,
    /// A sentence, unless the name was exact.
    pub note: Option<String>,
}

pub struct History(Kind);

enum Kind {
    Git(Box<Mirror>),
    List(List),
}

impl History {
    /// Opens a path or URL, through a clone in the home folder that is made or refreshed now.
    pub fn git(supervisor: &Supervisor, repo: &str, stop: &AtomicBool) -> Result<Self> {
        Self::git_without(&[], supervisor, repo, stop)
    }

    /// The same, with these variables kept from git.
    pub fn git_without(
        variables: &[String],
        supervisor: &Supervisor,
        repo: &str,
        stop: &AtomicBool,
    ) -> Result<Self> {
        let mut git = Git::new(supervisor);
        git.withheld = variables.to_vec();
        let mirror = Mirror::open(git, supervisor.home(), repo, stop)?;
        Ok(Self(Kind::Git(Box::new(mirror))))
    }

    /// Items in order, oldest first. Surrounding space and empty items are dropped.
    pub fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> Result<Self> {
        Ok(Self(Kind::List(List::new(items)?)))
    }

    /// One item a line; lines that start with `#` are comments.
    pub fn list_file(path: &Path) -> Result<Self> {
        Self::list(list::read_items(path)?)
    }

    fn mirror(&self) -> Option<&Mirror> {
        match &self.0 {
            Kind::Git(mirror) => Some(mirror),
            Kind::List(_) => None,
        }
    }

    /// Stable across runs and free of credentials: the repository's path or URL. Every list is
    /// `list`, so that an item keeps its builds and trials when the list around it changes.
    pub fn identity(&self) -> &str {
        self.mirror()
            .map_or("list", |mirror| &mirror.source.identity)
    }

    /// Whether the user's checkout has uncommitted changes to tracked files, which no build sees.
    pub fn is_dirty(&self) -> bool {
        self.mirror().is_some_and(|mirror| mirror.source.dirty)
    }

    /// Says so if the repository could not be reached, and an earlier clone stands in.
    pub fn warning(&self) -> Option<&str> {
        self.mirror()?.warning.as_deref()
    }

    /// The first and last item of a list; a git history has no default ends.
    pub fn default_ends(&self) -> Option<(Version, Version)> {
        match &self.0 {
            Kind::Git(_) => None,
            Kind::List(list) => list.ends(),
        }
    }

    /// Fetches a pull request that is still open.
    pub fn resolve(&self, name: &str, stop: &AtomicBool) -> Result<Resolved> {
        match &self.0 {
            Kind::Git(mirror) => {
                let repository = mirror.repository();
                let refs = Refs::given(mirror, &repository)?;
                refs::resolve(mirror, &repository, &refs, name.trim(), stop)
            }
            Kind::List(list) => list.resolve(name.trim()),
        }
    }

    /// What the name means where the project lives, whatever a checkout has, and whether that version
    /// is merged into one of the project's own branches or tags.
    pub fn resolve_published(&self, name: &str, stop: &AtomicBool) -> Result<(Version, bool)> {
        let Some(mirror) = self.mirror() else {
            return Ok((self.resolve(name, stop)?.version, true));
        };
        let repository = mirror.repository();
        let refs = Refs::published(mirror, &repository, stop)?;
        let version = refs::resolve(mirror, &repository, &refs, name.trim(), stop)?.version;
        let is_merged = refs.reach(&repository, git2::Oid::from_str(&version.id)?)?;
        Ok((version, is_merged))
    }

    pub fn range(&self, good: &Version, bad: &Version) -> Result<Range> {
        if good.id == bad.id {
            return Err(Error::input(
                format!("--good and --bad are the same version, {}", good.short),
                "Give --good a version from before the slowdown, and --bad one that shows it.",
            ));
        }
        match &self.0 {
            Kind::Git(mirror) => range::between(mirror, good, bad),
            Kind::List(list) => list.range(good, bad),
        }
    }

    /// The project's page, where the remote is on GitHub or a site like it.
    pub fn web_page(&self) -> Option<String> {
        url::web_page(&self.mirror()?.source.upstream)
    }

    pub fn commit_url(&self, version: &Version) -> Option<String> {
        Some(format!("{}/commit/{}", self.web_page()?, version.id))
    }

    pub(crate) fn apply(
        &self,
        patches: &[(String, String)],
        dir: &Path,
        stop: &AtomicBool,
    ) -> Result<Vec<String>> {
        self.mirror().map_or(Ok(Vec::new()), |mirror| {
            checkout::apply(mirror, patches, dir, stop)
        })
    }

    /// Fills the empty `dir` with the version. Returns the step that failed, if one did.
    pub(crate) fn check_out(
        &self,
        version: &Version,
        dir: &Path,
        log: &Path,
        stop: &AtomicBool,
    ) -> Result<Option<Finished>> {
        self.mirror().map_or(Ok(None), |mirror| {
            checkout::check_out(mirror, version, dir, log, stop)
        })
    }
}

fn swapped_ends(good: &Version, bad: &Version) -> Error {
    Error::input(
        format!(
            "the ends are swapped: --good {} comes after --bad {}",
            good.short, bad.short
        ),
        "Swap them: --good is the older version, from before the slowdown.",
    )
}

fn unknown_version<'a>(name: &str, known: impl Iterator<Item = &'a str>, otherwise: &str) -> Error {
    let wanted: String = name.to_lowercase().chars().take(100).collect();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let contained = wanted.len() > 2 && candidate.contains(&wanted);
        strsim::normalized_damerau_levenshtein(&wanted, &candidate)
            + if contained { 0.5 } else { 0.0 }
    };
    let mut near: Vec<(f64, &str)> = known
        .map(|name| (likeness(name), name))
        .filter(|(score, _)| *score >= 0.5)
        .collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    near.dedup();
    let near: Vec<String> = near
        .iter()
        .take(3)
        .map(|(_, name)| format!("`{}`", printable(name)))
        .collect();
    let hint = match near.is_empty() {
        true => otherwise.to_owned(),
        false => format!("Did you mean {}? {otherwise}", near.join(" or ")),
    };
    Error::input(format!("unknown version `{}`", printable(name)), hint)
}

/// Says what a loose name was taken to mean, and names the patch releases that it might have meant.
fn chosen<'a>(given: &str, meaning: &str, known: impl Iterator<Item = &'a str>) -> String {
    let mut later: Vec<&str> = known
        .filter(|name| spelling::patches(name, given))
        .collect();
    later.sort_by_key(|name| (name.len(), *name));
    let later = if later.is_empty() {
        String::new()
    } else {
        format!(
            " Its later patch releases: {}.",
            printable(&later.join(", "))
        )
    };
    format!("{} is {}.{later}", printable(given), printable(meaning))
}

fn ambiguous(name: &str, choices: impl Iterator<Item = String>) -> Error {
    let choices: Vec<String> = choices.take(10).map(|choice| printable(&choice)).collect();
    Error::input(
        format!(
            "`{}` is ambiguous: it may mean {}",
            printable(name),
            choices.join(" or ")
        ),
        "Give one of these in full.",
    )
}
