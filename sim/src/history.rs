//! Git histories whose commits each hold a profile.

use std::path::Path;

use git2::build::CheckoutBuilder;
use git2::{FileMode, Repository, RepositoryInitOptions, Signature, Time};

use crate::Error;
use crate::profile::FILE_NAME;

/// 2026-01-05 09:00 UTC. Fixed dates make the same commits give the same hashes.
const FIRST_COMMIT_TIME: i64 = 1_767_603_600;
const SECONDS_BETWEEN_COMMITS: i64 = 5 * 3600;

#[derive(Clone, Debug)]
pub struct Commit {
    subject: String,
    profile: String,
    tags: Vec<String>,
}

impl Commit {
    /// `profile` is the whole text of this commit's `engine.toml`.
    pub fn new(subject: impl Into<String>, profile: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            profile: profile.into(),
            tags: Vec::new(),
        }
    }

    pub fn tag(mut self, name: impl Into<String>) -> Self {
        self.tags.push(name.into());
        self
    }
}

/// Makes a new repository with `main` checked out, and returns the full hashes, oldest first.
pub fn write_history(directory: &Path, commits: &[Commit]) -> Result<Vec<String>, Error> {
    let mut options = RepositoryInitOptions::new();
    options
        .no_reinit(true)
        .external_template(false)
        .initial_head("main");
    let repository = Repository::init_opts(directory, &options)?;
    let mut hashes = Vec::new();
    let mut parent = None;
    for (position, commit) in (0..).zip(commits) {
        let mut tree = repository.treebuilder(None)?;
        // The second file gives a commit that keeps its parent's profile a diff all the same.
        let change = format!("{position}: {}\n", commit.subject);
        for (name, text) in [(FILE_NAME, &commit.profile), ("LAST_CHANGE", &change)] {
            tree.insert(
                name,
                repository.blob(text.as_bytes())?,
                FileMode::Blob.into(),
            )?;
        }
        let tree = repository.find_tree(tree.write()?)?;
        let time = Time::new(FIRST_COMMIT_TIME + position * SECONDS_BETWEEN_COMMITS, 0);
        let author = Signature::new("Simulated history", "simulated@example.invalid", &time)?;
        let message = format!("{}\n", commit.subject);
        let parents: Vec<_> = parent.iter().collect();
        let id = repository.commit(Some("HEAD"), &author, &author, &message, &tree, &parents)?;
        let written = repository.find_commit(id)?;
        for tag in &commit.tags {
            repository.tag_lightweight(tag, written.as_object(), false)?;
        }
        hashes.push(id.to_string());
        parent = Some(written);
    }
    if parent.is_some() {
        repository.checkout_head(Some(CheckoutBuilder::new().force()))?;
    }
    Ok(hashes)
}
