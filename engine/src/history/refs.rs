//! From a name to a commit, and from a commit to a [`Version`].

use std::sync::atomic::AtomicBool;

use git2::{Commit, ErrorCode, ObjectType, Oid, Repository};

use super::mirror::Mirror;
use super::published::{Refs, tip};
use super::spelling::SHORT_HASH;
use super::{Resolved, Version, ambiguous, chosen, pulls, search, spelling, unknown_version};
use crate::error::{Error, Result};
use crate::log::printable;

const NAMESPACES: [&str; 3] = ["refs/tags/", "refs/heads/", "refs/remotes/"];

fn short_name(full: &str) -> Option<&str> {
    NAMESPACES.iter().find_map(|space| full.strip_prefix(space))
}

pub(super) fn resolve(
    mirror: &Mirror,
    repository: &Repository,
    refs: &Refs,
    given: &str,
    stop: &AtomicBool,
) -> Result<Resolved> {
    let (name, steps) = given.split_at(given.find(['~', '^']).unwrap_or(given.len()));
    let mut name = name.trim_end().to_owned();
    if !refs.names().any(|full| short_name(full) == Some(&name)) {
        name = mirror.source.own_name(&name)?;
    }
    let name = name.as_str();
    let mut found = match (name.to_uppercase().as_str(), spelling::pinned(name)) {
        ("HEAD" | "@", _) => {
            refs.require_fresh()?;
            Vec::from_iter(refs.head.map(|id| (name.to_owned(), id)))
        }
        (_, Some((pinned, hash))) => {
            let id = pulls::fetch_pinned(mirror, repository, pinned, hash, stop)?;
            vec![(name.to_owned(), id)]
        }
        _ => meanings(repository, refs, name)?,
    };
    let is_loose = found.is_empty();
    if is_loose {
        found = loose_meanings(mirror, repository, refs, name, stop)?;
    }
    let may_have_moved = |(meaning, _): &(String, Oid)| {
        meaning.starts_with("refs/") && !spelling::stays_put(meaning)
    };
    if found.is_empty() || found.iter().any(may_have_moved) {
        refs.require_fresh()?;
    }
    let hint = |usual: &str| match repository.is_shallow() {
        true => format!(
            "The repository is a shallow clone, and may lack it. {}",
            mirror.source.deepen_hint()
        ),
        false => usual.to_owned(),
    };
    let Some((meaning, id)) = found.first() else {
        let starting = commits_starting(repository, &name.to_ascii_lowercase())?;
        let usual = match starting.first() {
            Some(id) => format!("No tag has this number; if it is new, run `git fetch --tags` first. For the commit whose hash starts with it, write {id:.SHORT_HASH$}."),
            None => "Give a tag, a branch or the hash of a commit on one; if it is new, run `git fetch --tags` first.".to_owned(),
        };
        let known = refs.names().filter_map(short_name);
        return Err(unknown_version(
            name,
            known.chain(refs.head.map(|_| "HEAD")),
            &hint(&usual),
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
        let note = is_loose.then(|| {
            let meaning = short_name(meaning).unwrap_or(meaning);
            let meaning = match steps {
                "" => meaning.to_owned(),
                "^" | "^1" | "~" | "~1" => format!("the parent of {meaning}"),
                _ if meaning.contains(' ') => format!("`{steps}` from {meaning}"),
                _ => format!("{meaning}{steps}"),
            };
            let meaning = format!("{meaning} ({})", version.short);
            chosen(given, &meaning, refs.tags())
        });
        let note = note.or_else(|| differs_from_the_origin(repository, refs, meaning, *id));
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

/// A sentence, where a checkout's branch is not where its origin's was last seen.
fn differs_from_the_origin(
    repository: &Repository,
    refs: &Refs,
    full_name: &str,
    id: Oid,
) -> Option<String> {
    let branch = full_name.strip_prefix("refs/heads/")?;
    let is_its_origin = |other: &str| other.strip_prefix("refs/remotes/origin/") == Some(branch);
    let (_, theirs) = refs.commits(repository, is_its_origin).pop()?;
    (theirs != id).then(|| {
        printable(&format!(
            "{branch} is the checkout's own branch ({id:.SHORT_HASH$}), and origin/{branch} is {theirs:.SHORT_HASH$}."
        ))
    })
}

/// What a name that git itself would not know may mean, or one that git would take for a hash too readily.
fn loose_meanings(
    mirror: &Mirror,
    repository: &Repository,
    refs: &Refs,
    name: &str,
    stop: &AtomicBool,
) -> Result<Vec<(String, Oid)>> {
    let in_another_case = refs.commits(repository, |full| {
        short_name(full).is_some_and(|short| short.eq_ignore_ascii_case(name))
    });
    let release = spelling::release_of(name);
    let tagged = refs.commits(repository, |full| {
        full.strip_prefix("refs/tags/")
            .is_some_and(|tag| spelling::release_of(tag) == release)
    });
    let described = |what: &str, ids: Vec<Oid>| -> Vec<(String, Oid)> {
        ids.into_iter().map(|id| (what.to_owned(), id)).collect()
    };
    Ok(if !in_another_case.is_empty() {
        in_another_case
    } else if !tagged.is_empty() {
        tagged
    } else if spelling::is_tip(name) {
        described(
            "the default branch's tip",
            vec![tip(mirror, repository, stop)?],
        )
    } else if let Some(number) = spelling::pull_request(name) {
        match pulls::landed(mirror, repository, number, stop)? {
            landed if landed.is_empty() => described(
                "that open pull request's head",
                vec![pulls::fetch_open(mirror, repository, number, stop)?],
            ),
            landed => described("the commit that merged it", landed),
        }
    } else if let Some(second) = spelling::end_of_day(name) {
        let then = search::as_of(repository, tip(mirror, repository, stop)?, second)?;
        described(
            "the default branch at the end of that day, in UTC",
            vec![then],
        )
    } else if spelling::is_a_number(name) && name.len() >= spelling::SHORTEST_SURE_HASH {
        described(
            "the commit whose hash starts with it",
            commits_starting(repository, &name.to_ascii_lowercase())?,
        )
    } else if name.contains("://") {
        Vec::new()
    } else {
        described(
            "the commit in that name",
            commits_starting(repository, &spelling::hash_inside(name).unwrap_or_default())?,
        )
    })
}

/// Each commit that `name` means to git, with a spelling that means it alone.
fn meanings(repository: &Repository, refs: &Refs, name: &str) -> Result<Vec<(String, Oid)>> {
    let mut found = refs.commits(repository, |full| {
        ["", "refs/"]
            .iter()
            .chain(&NAMESPACES)
            .any(|space| full.strip_prefix(space) == Some(name))
    });
    // A ref wins over a short hash, as in git: llama.cpp's tags, such as b9460, are all valid hex.
    if found.is_empty() {
        // A branch that was never checked out exists only as REMOTE/NAME.
        found = refs.commits(repository, |full| {
            let remote = full
                .strip_prefix("refs/remotes/")
                .and_then(|rest| rest.split_once('/'));
            remote.is_some_and(|(_, branch)| branch == name)
        });
    }
    if found.is_empty() && !refs.names().any(|full| full.starts_with("refs/remotes/")) {
        // A clone from a URL has the remote's branches as its own.
        found = refs.commits(repository, |full| {
            name.strip_prefix("origin/")
                .is_some_and(|branch| full.strip_prefix("refs/heads/") == Some(branch))
        });
    }
    // B9460 is the tag b9460, and 9460 is that release, before either is the start of a hash.
    let release = spelling::release_of(name);
    let may_be_a_tag = || {
        name.len() < SHORT_HASH && spelling::is_a_number(name)
            || refs.tags().any(|tag| spelling::release_of(tag) == release)
    };
    if found.is_empty() && !may_be_a_tag() {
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
