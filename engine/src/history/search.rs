//! Names that only a walk through the history, or a fetch, can settle: the tip, a date, a pull request.

use std::sync::atomic::AtomicBool;

use git2::{Commit, Oid, Repository};

use super::git::{complaint, machine_trouble};
use super::mirror::Mirror;
use super::refs::pull_request;
use crate::Finished;
use crate::error::{Error, Result};

const DEFAULT_BRANCHES: [&str; 7] = [
    "refs/remotes/upstream/HEAD",
    "refs/remotes/upstream/main",
    "refs/remotes/origin/HEAD",
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
    "refs/heads/main",
    "refs/heads/master",
];

/// The default branch's newest commit. A checkout's HEAD may be anywhere, while a URL's is that branch.
pub(super) fn tip(mirror: &Mirror, repository: &Repository) -> Result<Oid> {
    let known = DEFAULT_BRANCHES
        .iter()
        .filter_map(|name| repository.refname_to_id(name).ok());
    let newest = known.reduce(|best, other| {
        if repository.graph_descendant_of(other, best).unwrap_or(false) {
            other
        } else {
            best
        }
    });
    let of_a_url = mirror.head.filter(|_| mirror.source.git_dir.is_none());
    of_a_url.or(newest).or(mirror.head).ok_or_else(|| {
        Error::input(
            "the repository has no default branch",
            "Name a branch, a tag or a commit.",
        )
    })
}

pub(super) fn first_parents(repository: &Repository, tip: Oid) -> impl Iterator<Item = Commit<'_>> {
    std::iter::successors(repository.find_commit(tip).ok(), |commit| {
        commit.parent(0).ok()
    })
}

pub(super) fn as_of(mirror: &Mirror, repository: &Repository, second: i64) -> Result<Oid> {
    let found = first_parents(repository, tip(mirror, repository)?)
        .find(|commit| commit.time().seconds() <= second);
    found.map(|commit| commit.id()).ok_or_else(|| {
        Error::input(
            "the default branch has no commit that old",
            "Give a later date, or fetch the whole history.",
        )
    })
}

/// The commits that landed a pull request. A release branch's cherry-pick has the same subject, so
/// other branches count only if the default branch has none.
pub(super) fn landed(mirror: &Mirror, repository: &Repository, number: u64) -> Result<Vec<Oid>> {
    let lands_it = |commit: &Commit<'_>| {
        pull_request(&String::from_utf8_lossy(
            commit.summary_bytes().unwrap_or_default(),
        )) == Some(number)
    };
    let on_main: Vec<Oid> = first_parents(repository, tip(mirror, repository)?)
        .filter(lands_it)
        .map(|commit| commit.id())
        .collect();
    if !on_main.is_empty() {
        return Ok(on_main);
    }
    let mut walk = repository.revwalk()?;
    ["refs/heads/*", "refs/tags/*", "refs/remotes/*"]
        .into_iter()
        .try_for_each(|glob| walk.push_glob(glob))?;
    Ok(walk
        .flatten()
        .filter(|id| {
            repository
                .find_commit(*id)
                .is_ok_and(|commit| lands_it(&commit))
        })
        .collect())
}

/// The head of an open pull request.
pub(super) fn fetch_open(
    mirror: &Mirror,
    repository: &Repository,
    number: u64,
    stop: &AtomicBool,
) -> Result<Oid> {
    let ours = format!("refs/perfbisect/pull/{number}");
    let fetched = fetch(mirror, &format!("+refs/pull/{number}/head:{ours}"), stop)?;
    if fetched.success() {
        return Ok(repository.refname_to_id(&ours)?);
    }
    Err(machine_trouble(&fetched).unwrap_or_else(|| {
        let message = format!("no commit's subject ends in (#{number}), and that pull request cannot be fetched: {}", complaint(&fetched));
        Error::input(message, "Check the number. If it was merged lately, run `git fetch`; in a fork, give --repo the project's own URL.")
    }))
}

/// One commit of a pull request, wherever its head is now.
pub(super) fn fetch_pinned(
    mirror: &Mirror,
    repository: &Repository,
    number: u64,
    hash: &str,
    stop: &AtomicBool,
) -> Result<Oid> {
    let id = Oid::from_str(hash)?;
    let is_here = || repository.find_commit(id).is_ok();
    // Not every server hands out a commit by its hash.
    let refspecs = [
        format!("+{hash}:refs/perfbisect/pinned/{hash}"),
        format!("+refs/pull/{number}/head:refs/perfbisect/pull/{number}"),
    ];
    for refspec in refspecs.iter().take_while(|_| !is_here()) {
        let fetched = fetch(mirror, refspec, stop)?;
        if let Some(trouble) = machine_trouble(&fetched).filter(|_| !fetched.success()) {
            return Err(trouble);
        }
    }
    is_here().then_some(id).ok_or_else(|| {
        Error::input(
            format!("commit {hash} of pull request {number} cannot be fetched"),
            "A forced push may have replaced it: name the new head. In a fork, give --repo the project's own URL.",
        )
    })
}

/// From the repository itself, or else from where it was cloned.
fn fetch(mirror: &Mirror, refspec: &str, stop: &AtomicBool) -> Result<Finished> {
    let source = &mirror.source;
    let from = |location: &str| {
        let quietly = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head"];
        let args = [&quietly[..], &["--", location, refspec]].concat();
        source.git.run(&mirror.dir, &args, stop)
    };
    let fetched = from(&source.location)?;
    if fetched.success() || source.upstream == source.location {
        return Ok(fetched);
    }
    from(&source.upstream)
}
