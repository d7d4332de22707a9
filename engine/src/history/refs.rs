//! From a name to a commit, and from a commit to a [`Version`].

use std::sync::atomic::AtomicBool;

use git2::{Commit, ErrorCode, ObjectType, Oid, Repository};

use super::mirror::Mirror;
use super::{Resolved, Version, ambiguous, chosen, search, spelling, unknown_version};
use crate::error::{Error, Result};
use crate::log::printable;

const SHORT_HASH: usize = 10;
const NAMESPACES: [&str; 3] = ["refs/tags/", "refs/heads/", "refs/remotes/"];

pub(super) fn resolve(mirror: &Mirror, given: &str, stop: &AtomicBool) -> Result<Resolved> {
    let repository = mirror.repository();
    let (name, steps) = given.split_at(given.find(['~', '^']).unwrap_or(given.len()));
    let (name, refs) = (name.trim_end(), ref_names(&repository)?);
    let mut found = match name.to_uppercase().as_str() {
        "HEAD" | "@" => mirror
            .head
            .map(|id| (name.to_owned(), id))
            .into_iter()
            .collect(),
        _ => meanings(&repository, &refs, name)?,
    };
    let is_loose = found.is_empty();
    if is_loose {
        found = loose_meanings(mirror, &repository, &refs, name, stop)?;
    }
    let hint = |usual: &str| match repository.is_shallow() {
        true => format!(
            "The repository is a shallow clone, and may lack it. {}",
            mirror.source.deepen_hint()
        ),
        false => usual.to_owned(),
    };
    let Some((meaning, id)) = found.first() else {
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
        return Err(ambiguous(
            name,
            found
                .iter()
                .map(|(name, id)| format!("{name} ({id:.SHORT_HASH$})")),
        ));
    }
    let commit = repository
        .revparse_single(&format!("{id}{steps}"))
        .and_then(|object| object.peel_to_commit());
    let resolved = |commit: Commit<'_>| {
        let version = version(&commit);
        let meaning = NAMESPACES
            .iter()
            .find_map(|space| meaning.strip_prefix(space))
            .unwrap_or(meaning);
        let tags = refs
            .iter()
            .filter_map(|full| full.strip_prefix("refs/tags/"));
        let note = is_loose.then(|| {
            let meaning = match steps {
                "" => meaning.to_owned(),
                "^" | "^1" | "~" | "~1" => format!("the parent of {meaning}"),
                _ if meaning.contains(' ') => format!("`{steps}` from {meaning}"),
                _ => format!("{meaning}{steps}"),
            };
            chosen(given, &format!("{meaning} ({})", version.short), tags)
        });
        Resolved { version, note }
    };
    commit.map(resolved).map_err(|_| {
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

fn commits_of(
    repository: &Repository,
    refs: &[String],
    wanted: &dyn Fn(&str) -> bool,
) -> Vec<(String, Oid)> {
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
}

/// What a name that git itself would not know may mean.
fn loose_meanings(
    mirror: &Mirror,
    repository: &Repository,
    refs: &[String],
    name: &str,
    stop: &AtomicBool,
) -> Result<Vec<(String, Oid)>> {
    let in_another_case = commits_of(repository, refs, &|full| {
        NAMESPACES
            .iter()
            .filter_map(|space| full.strip_prefix(space))
            .any(|short| short.eq_ignore_ascii_case(name))
    });
    let release = spelling::release_of(name);
    let tagged = commits_of(repository, refs, &|full| {
        full.strip_prefix("refs/tags/")
            .is_some_and(|tag| spelling::release_of(tag) == release)
    });
    let described =
        |what: &str, ids: Vec<Oid>| ids.into_iter().map(|id| (what.to_owned(), id)).collect();
    if let Some((number, Some(hash))) = spelling::pull_request_named(name) {
        let pinned = search::fetch_pinned(mirror, repository, number, &hash, stop)?;
        return Ok(vec![(
            "that pull request's pinned commit".to_owned(),
            pinned,
        )]);
    }
    Ok(if !in_another_case.is_empty() {
        in_another_case
    } else if !tagged.is_empty() {
        tagged
    } else if spelling::is_tip(name) {
        described(
            "the default branch's tip",
            vec![search::tip(mirror, repository)?],
        )
    } else if let Some(number) = spelling::pull_request(name) {
        match search::landed(mirror, repository, number)? {
            landed if landed.is_empty() => described(
                "that open pull request's head",
                vec![search::fetch_open(mirror, repository, number, stop)?],
            ),
            landed => described("the commit that merged it", landed),
        }
    } else if let Some(second) = spelling::end_of_day(name) {
        described(
            "the default branch at the end of that day, in UTC",
            vec![search::as_of(mirror, repository, second)?],
        )
    } else {
        described(
            "the commit in that name",
            commits_starting(repository, &spelling::hash_inside(name).unwrap_or_default())?,
        )
    })
}

/// Each commit that `name` means to git, with a spelling that means it alone.
fn meanings(repository: &Repository, refs: &[String], name: &str) -> Result<Vec<(String, Oid)>> {
    let commits_of = |wanted: &dyn Fn(&str) -> bool| commits_of(repository, refs, wanted);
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
    // B9460 is the tag b9460, and 9460 is that release, before either is the start of a hash.
    let release = spelling::release_of(name);
    let names_a_tag = || {
        refs.iter()
            .filter_map(|full| full.strip_prefix("refs/tags/"))
            .any(|tag| spelling::release_of(tag) == release)
    };
    if found.is_empty() && !names_a_tag() {
        found = commits_starting(repository, &name.to_ascii_lowercase())?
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

pub(super) fn pull_request(subject: &str) -> Option<u64> {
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
