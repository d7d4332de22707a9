//! Walks along first parents.

use git2::{Commit, Oid, Repository};

use crate::error::{Error, Result};

pub(super) fn first_parents(repository: &Repository, tip: Oid) -> impl Iterator<Item = Commit<'_>> {
    std::iter::successors(repository.find_commit(tip).ok(), |commit| {
        commit.parent(0).ok()
    })
}

pub(super) fn as_of(repository: &Repository, tip: Oid, second: i64) -> Result<Oid> {
    let found = first_parents(repository, tip).find(|commit| commit.time().seconds() <= second);
    found.map(|commit| commit.id()).ok_or_else(|| {
        Error::input(
            "the default branch has no commit that old",
            "Give a later date, or fetch the whole history.",
        )
    })
}
