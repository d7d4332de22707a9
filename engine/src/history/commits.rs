//! What single commits hold, and how they are related.

use std::path::Path;

use git2::{Commit, Oid, Tree};

use super::refs::{self, version};
use super::{History, Version, search};

/// Entries at the top of a repository that seldom bear on an engine's speed.
const INERT: [&str; 10] = [
    "docs",
    "doc",
    "test",
    "tests",
    "examples",
    "benchmarks",
    "media",
    ".github",
    ".buildkite",
    ".gitignore",
];

fn live_entries(tree: &Tree<'_>) -> Vec<(Vec<u8>, Oid)> {
    let is_inert = |name: &[u8]| {
        INERT.iter().any(|inert| inert.as_bytes() == name)
            || name.ends_with(b".md")
            || name.ends_with(b".rst")
    };
    tree.iter()
        .filter(|entry| !is_inert(entry.name_bytes()))
        .map(|entry| (entry.name_bytes().to_vec(), entry.id()))
        .collect()
}

impl History {
    /// `None` for a list.
    pub(super) fn read<T>(
        &self,
        version: &Version,
        read: impl FnOnce(&git2::Repository, Commit<'_>) -> Option<T>,
    ) -> Option<T> {
        let repository = self.mirror()?.repository();
        let commit = repository
            .find_commit(Oid::from_str(&version.id).ok()?)
            .ok()?;
        read(&repository, commit)
    }

    /// Whether the checkout's HEAD has this file.
    pub fn has_file(&self, path: &str) -> bool {
        let found = |mirror: &super::Mirror| {
            Some(
                mirror
                    .repository()
                    .find_commit(mirror.head?)
                    .ok()?
                    .tree()
                    .ok()?
                    .get_path(Path::new(path))
                    .is_ok(),
            )
        };
        self.mirror().and_then(found).unwrap_or(false)
    }

    pub fn parent(&self, child: &Version) -> Option<Version> {
        self.read(child, |_, commit| Some(version(&commit.parent(0).ok()?)))
    }

    pub fn touches_only_docs_or_tests(&self, version: &Version) -> bool {
        let inert = |_: &git2::Repository, commit: Commit<'_>| {
            let (before, after) = (commit.parent(0).ok()?.tree().ok()?, commit.tree().ok()?);
            Some(live_entries(&before) == live_entries(&after))
        };
        self.read(version, inert).unwrap_or(false)
    }

    /// The commit that a revert undoes, by git's own sentence or by the pull request in its subject.
    pub fn undone_by(&self, revert: &Version) -> Option<Version> {
        self.read(revert, |repository, commit| {
            let message = String::from_utf8_lossy(commit.message_bytes()).into_owned();
            let by_hash = message
                .split_once("This reverts commit ")
                .and_then(|(_, rest)| {
                    let hash: String = rest.chars().take_while(char::is_ascii_hexdigit).collect();
                    repository.find_commit_by_prefix(&hash).ok()
                });
            let by_number = || {
                let quoted = message
                    .lines()
                    .next()?
                    .split_once("Revert \"")?
                    .1
                    .rsplit_once('"')?
                    .0;
                let number = refs::pull_request(quoted)?;
                search::first_parents(repository, commit.parent_id(0).ok()?)
                    .find(|older| version(older).pr == Some(number))
            };
            by_hash.or_else(by_number).map(|undone| version(&undone))
        })
    }

    /// Whether one is a cherry-pick of the other: the same pull request, or the same subject and change.
    pub fn are_twins(&self, a: &Version, b: &Version) -> bool {
        let change = |repository: &git2::Repository, commit: Commit<'_>| {
            let before = commit.parent(0).ok()?.tree().ok()?;
            repository
                .diff_tree_to_tree(Some(&before), Some(&commit.tree().ok()?), None)
                .ok()?
                .patchid(None)
                .ok()
        };
        (a.pr.is_some() && a.pr == b.pr)
            || (a.subject == b.subject
                && self
                    .read(a, change)
                    .is_some_and(|own| Some(own) == self.read(b, change)))
    }

    /// The last commit that the two share.
    pub fn merge_base(&self, a: &Version, b: &Version) -> Option<Version> {
        self.read(a, |repository, commit| {
            let base = repository.merge_base(commit.id(), Oid::from_str(&b.id).ok()?);
            Some(version(&repository.find_commit(base.ok()?).ok()?))
        })
    }

    pub fn contains(&self, newer: &Version, older: &Version) -> bool {
        let descends = |repository: &git2::Repository, commit: Commit<'_>| {
            repository
                .graph_descendant_of(commit.id(), Oid::from_str(&older.id).ok()?)
                .ok()
        };
        newer.id == older.id || self.read(newer, descends).unwrap_or(false)
    }

    /// The version and its nearest ancestors, for as long as none of `paths` differs.
    pub fn sharing(&self, paths: &[String], newest: &Version, most: usize) -> Vec<Version> {
        let ids = |commit: &Commit<'_>| -> Option<Vec<Option<Oid>>> {
            let tree = commit.tree().ok()?;
            Some(
                paths
                    .iter()
                    .map(|path| Some(tree.get_path(Path::new(path)).ok()?.id()))
                    .collect(),
            )
        };
        let alike = |repository: &git2::Repository, commit: Commit<'_>| {
            let own = ids(&commit);
            Some(
                search::first_parents(repository, commit.id())
                    .take(most)
                    .take_while(|older| ids(older) == own)
                    .map(|older| version(&older))
                    .collect(),
            )
        };
        self.read(newest, alike).unwrap_or_default()
    }

    pub fn tags(&self, version: &Version) -> &[String] {
        self.mirror()
            .and_then(|mirror| mirror.tags().get(&version.id))
            .map_or(&[], Vec::as_slice)
    }
}
