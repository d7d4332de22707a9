//! From a name to a commit, and from a commit to a [`Version`].

use git2::{Commit, ErrorCode, ObjectType, Oid, Repository};

use super::mirror::Mirror;
use super::{Version, unknown_version};
use crate::error::{Error, Result};
use crate::log::printable;

const SHORT_HASH: usize = 10;
const NAMESPACES: [&str; 3] = ["refs/tags/", "refs/heads/", "refs/remotes/"];

pub(super) fn resolve(mirror: &Mirror, given: &str) -> Result<Version> {
    let repository = mirror.repository();
    let (name, steps) = given.split_at(given.find(['~', '^']).unwrap_or(given.len()));
    let refs = ref_names(&repository)?;
    let found = match name {
        "HEAD" | "@" => mirror
            .head
            .map(|id| (name.to_owned(), id))
            .into_iter()
            .collect(),
        _ => meanings(&repository, &refs, name)?,
    };
    let hint = |usual: &str| match repository.is_shallow() {
        true => format!(
            "The repository is a shallow clone, and may lack it. {}",
            mirror.source.deepen_hint()
        ),
        false => usual.to_owned(),
    };
    let Some((_, id)) = found.first() else {
        let short_names = refs
            .iter()
            .filter_map(|full| NAMESPACES.iter().find_map(|space| full.strip_prefix(space)));
        let usual = "Give a tag, a branch or the hash of a commit on one; if it is new, run `git fetch --tags` first.";
        return Err(unknown_version(
            name,
            short_names.chain(mirror.head.map(|_| "HEAD")),
            &hint(usual),
        ));
    };
    if found.iter().any(|(_, other)| other != id) {
        let choices: Vec<String> = found
            .iter()
            .take(10)
            .map(|(name, id)| format!("{} ({id:.SHORT_HASH$})", printable(name)))
            .collect();
        return Err(Error::input(
            format!(
                "`{}` is ambiguous: it may mean {}",
                printable(name),
                choices.join(" or ")
            ),
            "Give one of these in full.",
        ));
    }
    let commit = repository
        .revparse_single(&format!("{id}{steps}"))
        .and_then(|object| object.peel_to_commit());
    commit.map(|commit| version(&commit)).map_err(|_| {
        let usual = "Check the steps after `~` or `^`: the history may not reach that far.";
        Error::input(
            format!("unknown version `{}`", printable(given)),
            hint(usual),
        )
    })
}

fn ref_names(repository: &Repository) -> Result<Vec<String>> {
    let references = repository.references()?;
    Ok(references
        .flatten()
        .filter_map(|reference| reference.name().ok().map(str::to_owned))
        .collect())
}

/// Each commit that `name` may mean, with a spelling that means it alone.
fn meanings(repository: &Repository, refs: &[String], name: &str) -> Result<Vec<(String, Oid)>> {
    let commits_of = |wanted: &dyn Fn(&str) -> bool| -> Vec<(String, Oid)> {
        let commit = |full: &String| {
            Some((
                full.clone(),
                repository
                    .find_reference(full)
                    .ok()?
                    .peel_to_commit()
                    .ok()?
                    .id(),
            ))
        };
        refs.iter()
            .filter(|full| wanted(full))
            .filter_map(commit)
            .collect()
    };
    let mut found = commits_of(&|full| {
        ["", "refs/"]
            .iter()
            .chain(&NAMESPACES)
            .any(|space| full.strip_prefix(space) == Some(name))
    });
    // A ref wins over a short hash, as in git: llama.cpp's tags, such as b9460, are all valid hex.
    if found.is_empty() {
        // A branch that was never checked out exists only as REMOTE/NAME.
        found = commits_of(&|full| {
            let remote = full
                .strip_prefix("refs/remotes/")
                .and_then(|rest| rest.split_once('/'));
            remote.is_some_and(|(_, branch)| branch == name)
        });
    }
    if found.is_empty() {
        // A clone from a URL has the remote's branches as its own.
        found = commits_of(&|full| {
            name.strip_prefix("origin/").is_some_and(|branch| {
                full.strip_prefix("refs/heads/") == Some(branch)
                    && !refs.iter().any(|r| r.starts_with("refs/remotes/"))
            })
        });
    }
    if found.is_empty() {
        // `git describe` ends with -gHASH.
        let hash = name
            .rsplit_once("-g")
            .map_or(name, |(_, hash)| hash)
            .to_ascii_lowercase();
        found = commits_starting(repository, &hash)?
            .into_iter()
            .map(|id| (id.to_string(), id))
            .collect();
    }
    Ok(found)
}

fn commits_starting(repository: &Repository, hash: &str) -> Result<Vec<Oid>> {
    if !(4..=40).contains(&hash.len()) || !hash.chars().all(|c| c.is_ascii_hexdigit()) {
        return Ok(Vec::new());
    }
    match repository.find_object_by_prefix(hash, None) {
        Ok(object) => Ok(object
            .peel_to_commit()
            .map(|commit| commit.id())
            .into_iter()
            .collect()),
        Err(error) if error.code() == ErrorCode::NotFound => Ok(Vec::new()),
        Err(error) if error.code() == ErrorCode::Ambiguous => {
            let mut ids = Vec::new();
            repository.odb()?.foreach(|id| {
                if id.to_string().starts_with(hash) {
                    ids.push(*id);
                }
                true
            })?;
            ids.retain(|id| {
                repository
                    .find_object(*id, Some(ObjectType::Commit))
                    .is_ok()
            });
            ids.sort();
            ids.dedup();
            Ok(ids)
        }
        Err(error) => Err(error.into()),
    }
}

pub(super) fn version(commit: &Commit<'_>) -> Version {
    let text = |bytes: &[u8]| printable(&String::from_utf8_lossy(bytes));
    let id = commit.id().to_string();
    let subject = text(commit.summary_bytes().unwrap_or_default());
    Version {
        short: id[..SHORT_HASH].to_owned(),
        id,
        pr: pull_request(&subject),
        subject: Some(subject),
        author: Some(text(commit.author().name_bytes())),
        date: jiff::Timestamp::from_second(commit.time().seconds())
            .ok()
            .map(|time| time.to_string()),
    }
}

fn pull_request(subject: &str) -> Option<u64> {
    let digits = match subject.strip_prefix("Merge pull request #") {
        Some(rest) => rest.split(' ').next()?,
        None => subject.trim_end().strip_suffix(')')?.rsplit_once("(#")?.1,
    };
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pull_request_is_the_one_that_landed_the_commit() {
        assert_eq!(pull_request("Revert \"Fuse (#12)\" (#34)"), Some(34));
        assert_eq!(pull_request("Merge pull request #7 from a/b"), Some(7));
        assert_eq!(pull_request("Revert \"Fuse (#12)\""), None);
        assert_eq!(pull_request("Fix (#99999999999999999999999)"), None);
    }
}
