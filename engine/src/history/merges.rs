//! What a merge brought in, laid out for a search.

use std::collections::HashSet;

use git2::{Commit, Oid, Repository, Sort};

use super::mirror::Mirror;
use super::refs::version;
use super::{History, Version};

/// A merge, as seen from one of its parents: the trunk.
#[derive(Debug)]
pub struct Merged {
    /// Git makes the same files of its parents, with no conflict.
    pub is_clean: bool,
    pub stretches: Vec<Stretch>,
}

/// A part of a merged branch along which nothing arrives that the trunk has too.
#[derive(Debug)]
pub struct Stretch {
    /// Each is a parent of the next. Empty if the branch shares no history with the trunk.
    pub line: Vec<Version>,
    /// All that the line gains after its first version, those of inner merges included, oldest first.
    pub commits: Vec<Version>,
}

impl History {
    pub fn is_merge(&self, version: &Version) -> bool {
        self.read(version, |_, commit| Some(commit.parent_count() > 1)) == Some(true)
    }

    /// `None` unless `merge` has other parents besides `trunk`.
    ///
    /// A branch is taken from the newest commit that it shares with the trunk, and is cut at each
    /// cherry-pick that both have. The trunk's own changes could otherwise hide the branch's, or pass for them.
    pub fn merged(&self, merge: &Version, trunk: &Version) -> Option<Merged> {
        let trunk = Oid::from_str(&trunk.id).ok()?;
        let (tips, is_clean) = self.read(merge, |repository, commit| {
            let tips: Vec<Oid> = commit.parent_ids().filter(|tip| *tip != trunk).collect();
            (!tips.is_empty()).then(|| (tips, is_clean(repository, &commit) == Some(true)))
        })?;
        let mirror = self.mirror()?;
        let stretches = |tip| self.stretches(mirror, trunk, tip);
        Some(Merged {
            is_clean,
            stretches: tips.into_iter().flat_map(stretches).collect(),
        })
    }

    /// The repository is a lock, which is held only for each reading: `are_twins` takes it too.
    fn stretches(&self, mirror: &Mirror, trunk: Oid, tip: Oid) -> Vec<Stretch> {
        let gained = |newer: Oid, older: &[Oid]| -> Vec<Version> {
            let repository = mirror.repository();
            let commits = only_in(&repository, newer, older);
            commits.iter().map(version).collect()
        };
        let line = || -> Option<Vec<(Oid, Version)>> {
            let repository = mirror.repository();
            let line = descent(&repository, repository.merge_base(trunk, tip).ok()?, tip)?;
            let named = |commit: &Commit<'_>| (commit.id(), version(commit));
            Some(line.iter().map(named).collect())
        };
        let Some(line) = line() else {
            let (line, commits) = (Vec::new(), gained(tip, &[trunk]));
            return vec![Stretch { line, commits }];
        };
        let on_trunk = gained(trunk, &[tip]);
        let is_new = |own: &Version| {
            !on_trunk.iter().any(|other| self.are_twins(own, other)) || self.is_merge(own)
        };
        let stretch = |line: &[(Oid, Version)]| {
            let mut commits = gained(line[line.len() - 1].0, &[line[0].0, trunk]);
            commits.retain(is_new);
            let line = line.iter().map(|(_, version)| version.clone()).collect();
            (!commits.is_empty()).then_some(Stretch { line, commits })
        };
        line.chunk_by(|_, (_, child)| is_new(child))
            .filter_map(stretch)
            .collect()
    }
}

/// The commits that `newer` has and all of `older` lack, parents first.
fn only_in<'r>(repository: &'r Repository, newer: Oid, older: &[Oid]) -> Vec<Commit<'r>> {
    let walk = || -> Result<Vec<Commit<'r>>, git2::Error> {
        let mut walk = repository.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
        walk.push(newer)?;
        older.iter().try_for_each(|older| walk.hide(*older))?;
        walk.map(|id| repository.find_commit(id?)).collect()
    };
    walk().unwrap_or_default()
}

/// A line from an ancestor to `tip`, through first parents wherever those descend from the ancestor.
pub(super) fn descent(repository: &Repository, ancestor: Oid, tip: Oid) -> Option<Vec<Commit<'_>>> {
    let mut descendants = HashSet::from([ancestor]);
    for commit in only_in(repository, tip, &[ancestor]) {
        if commit.parent_ids().any(|id| descendants.contains(&id)) {
            descendants.insert(commit.id());
        }
    }
    let mut line: Vec<Commit<'_>> =
        std::iter::successors(repository.find_commit(tip).ok(), |commit| {
            commit
                .parents()
                .find(|parent| descendants.contains(&parent.id()))
        })
        .collect();
    line.reverse();
    (line.first()?.id() == ancestor).then_some(line)
}

fn is_clean(repository: &Repository, merge: &Commit<'_>) -> Option<bool> {
    let mut joined = vec![merge.parent_id(0).ok()?];
    let mut tree = merge.parent(0).ok()?.tree().ok()?;
    for parent in merge.parents().skip(1) {
        joined.insert(0, parent.id());
        let base = repository.merge_base_many(&joined).ok()?;
        let base = repository.find_commit(base).ok()?.tree().ok()?;
        let mut index = (repository.merge_trees(&base, &tree, &parent.tree().ok()?, None)).ok()?;
        // An index with conflicts cannot be written.
        let written = index.write_tree_to(repository).ok()?;
        tree = repository.find_tree(written).ok()?;
    }
    Some(tree.id() == merge.tree_id())
}
