//! Lays out the commits between two ends as one line.

use git2::{ErrorCode, Oid, Repository};

use super::mirror::Mirror;
use super::refs::version;
use super::{MAX_VERSIONS, Range, Version, swapped_ends};
use crate::error::{Error, Result};

pub(super) fn between(mirror: &Mirror, good: &Version, bad: &Version) -> Result<Range> {
    let repository = mirror.repository();
    let (good_id, bad_id) = (Oid::from_str(&good.id)?, Oid::from_str(&bad.id)?);
    let ends = format!("--good {} and --bad {}", good.short, bad.short);
    let cut_short = || {
        let message =
            format!("the repository is a shallow clone, and lacks commits between {ends}");
        Error::input(message, mirror.source.deepen_hint())
    };
    let base = match repository.merge_base(good_id, bad_id) {
        Ok(base) if base == bad_id => return Err(swapped_ends(good, bad)),
        Ok(base) => base,
        Err(error) if error.code() != ErrorCode::NotFound => return Err(error.into()),
        Err(_) if repository.is_shallow() => return Err(cut_short()),
        Err(_) => {
            let hint = "Choose two versions of the same project, or list them with --versions.";
            return Err(Error::input(
                format!("{ends} have unrelated histories"),
                hint,
            ));
        }
    };

    let mut line = first_parents(&repository, bad_id, base)?;
    if line.last() != Some(&base) {
        // The base came in through a merge. Keep the line back to the newest commit that good has.
        let good_lacks = |id: &Oid| {
            !repository
                .graph_descendant_of(good_id, *id)
                .unwrap_or(false)
        };
        let newer = line.partition_point(good_lacks);
        if newer == line.len() && repository.is_shallow() {
            return Err(cut_short());
        }
        line.truncate(newer + 1);
    }
    if line.len() > MAX_VERSIONS {
        return Err(Error::input(
            format!("more than {MAX_VERSIONS} commits lie between {ends}"),
            "Choose ends that are closer.",
        ));
    }
    let versions = line
        .iter()
        .rev()
        .map(|id| Ok(version(&repository.find_commit(*id)?)));
    let mut range = Range {
        versions: versions.collect::<Result<_>>()?,
        jumps: Vec::new(),
        note: None,
    };
    if line.last() != Some(&good_id) {
        let relation = if base == good_id {
            "reaches bad only through a merge"
        } else {
            "is not an ancestor of bad"
        };
        let fork = &range.versions[0].short;
        range.note = Some(format!(
            "good ({}) {relation}, so the search covers bad's first-parent line from {fork}; \
             commits on good's own branch are not searched",
            good.short
        ));
        range.versions.insert(0, good.clone());
        range.jumps.push(1);
    }
    Ok(range)
}

/// From `tip` back to `until`, or as far as the line goes if that is not on it.
fn first_parents(repository: &Repository, tip: Oid, until: Oid) -> Result<Vec<Oid>> {
    let mut line = vec![tip];
    let mut current = tip;
    while current != until && line.len() <= MAX_VERSIONS {
        let Some(parent) = repository.find_commit(current)?.parent_ids().next() else {
            break;
        };
        line.push(parent);
        current = parent;
    }
    Ok(line)
}
