//! Findings that can be narrowed further, each by a search of its own.

use bisect::{Finding, Kind};
use engine::{Range, Version};

use super::plan::Plan;
use super::record::Record;
use crate::cli::options::{EngineOptions, Method};
use crate::commands::Invocation;
use crate::error::{Error, Result};
use crate::lab::Lab;
use crate::lab::project::Project;
use crate::signals;

pub struct Lead {
    pub project: Project,
    pub options: EngineOptions,
    pub range: Range,
    /// Why it is searched, and what it would mean to find no gap there. Both are sentences.
    pub why: String,
    pub if_no_gap: &'static str,
}

/// A change that both ends have explains nothing, and may have hidden the real one on either side of it.
pub fn around_twin(twin: usize, plan: &Plan, lab: &Lab<'_>, options: &EngineOptions) -> Vec<Lead> {
    let stretch = |(first, last): (usize, usize)| {
        let why = format!(
            "Both ends have {}, so the commits from {} to {} were searched without it.",
            plan.name(twin),
            plan.name(first),
            plan.name(last)
        );
        along(&plan.versions[first..=last], why, lab, options)
    };
    [(plan.fork, twin - 1), (twin, plan.bad())]
        .into_iter()
        .filter(|(first, last)| first < last)
        .map(stretch)
        .collect()
}

/// `bad` is the user's own bad end, as a commit. An error means that there is a lead which cannot be followed.
pub fn lead(
    finding: &Finding,
    record: &Record,
    bad: &Version,
    lab: &Lab<'_>,
    options: &EngineOptions,
    invocation: &Invocation,
) -> Result<Option<Lead>> {
    let (plan, supply, history) = (&record.plan, &lab.supply, lab.history());
    let (before, last) = (finding.suspects.start() - 1, *finding.suspects.end());
    let same_way = |range, why, if_no_gap| Lead {
        range,
        if_no_gap,
        ..along(&[], why, lab, options)
    };
    if finding.kind == Kind::Ramp {
        return Ok(None);
    }
    if supply.method == Method::Image && plan.inside.is_none() {
        return commits_behind(plan, [before, last], record, lab, options, invocation).map(Some);
    }
    if last > before + 1 {
        let can_compile = supply.method == Method::Wheel
            && plan.inside.is_none()
            && supply.project.method == Method::Auto
            && lab.preset().is_some_and(|preset| preset.source.is_some());
        let gap = Range {
            versions: plan.versions[before..=last].to_vec(),
            fork: plan.fork.clamp(before, last) - before,
            note: None,
        };
        let why = format!(
            "Nothing prebuilt narrows the {} versions after {}, so they were built from source.",
            last - before,
            plan.name(before)
        );
        let mut lead = same_way(
            gap,
            why,
            "The change may lie in how the packages were made.",
        );
        lead.project.method = Method::Source;
        return Ok(can_compile.then_some(lead));
    }
    let commit = &plan.versions[plan.commit_at(last)];
    if last <= plan.fork {
        let undone = history
            .undone_by(commit)
            .filter(|undone| history.contains(bad, undone));
        let Some((parent, undone)) =
            undone.and_then(|undone| Some((history.parent(&undone)?, undone)))
        else {
            return Ok(None);
        };
        let why = format!(
            "{} reverts {}, which was then measured against its own parent.",
            commit.short, undone.short
        );
        return Ok(Some(same_way(
            history.range(&parent, &undone)?,
            why,
            "It may cost time only together with later commits.",
        )));
    }
    Ok(None)
}

/// `line` is a stretch of a branch that `merge` brought in.
pub fn along_branch(
    merge: &Version,
    line: &[Version],
    lab: &Lab<'_>,
    options: &EngineOptions,
) -> Lead {
    let why = format!(
        "{} is a merge, so the branch that it brought in was searched, from {} to {}.",
        merge.short,
        line[0].short,
        line[line.len() - 1].short
    );
    along(line, why, lab, options)
}

/// A search of these versions, which are obtained as the run's own are.
fn along(versions: &[Version], why: String, lab: &Lab<'_>, options: &EngineOptions) -> Lead {
    Lead {
        project: lab.supply.project.clone(),
        options: EngineOptions {
            variant: lab.preset().map(|_| lab.supply.variant.clone()),
            ..options.clone()
        },
        range: Range {
            versions: versions.to_vec(),
            fork: 0,
            note: None,
        },
        why,
        if_no_gap: "",
    }
}

/// With the image held fixed, only the engine's own change is left to show.
fn commits_behind(
    plan: &Plan,
    tags: [usize; 2],
    record: &Record,
    lab: &Lab<'_>,
    options: &EngineOptions,
    invocation: &Invocation,
) -> Result<Lead> {
    let digest = |at: usize| {
        let mut builds = record.builds.iter();
        builds
            .rfind(|build| build.version == plan.versions[at].id)
            .and_then(|build| build.origin.image.clone())
    };
    let (project, [(first, _), (last, last_digest)]) = commits_in_pinned_images(
        lab,
        tags.map(|at| (&plan.versions[at], digest(at))),
        invocation,
    )?;
    let range = project.history.range(&first, &last)?;
    let fixed = options
        .image
        .clone()
        .filter(|image| lab.supply.reference("tag", Some(image)) != format!("{image}:tag"));
    let why = format!(
        "The commits from {} to {} were then installed in one image, {}.",
        plan.name(tags[0]),
        plan.name(tags[1]),
        fixed.as_deref().unwrap_or(plan.name(tags[1]))
    );
    let options = EngineOptions {
        image: Some(fixed.unwrap_or(last_digest)),
        ..options.clone()
    };
    Ok(Lead {
        project,
        options,
        range,
        why,
        if_no_gap: "What the commits do not explain comes from the image, such as from a library.",
    })
}

/// The engine's git project, and each image's commit and digest.
pub fn commits_in_images(
    lab: &Lab<'_>,
    tags: [&Version; 2],
    invocation: &Invocation,
) -> Result<(Project, [(Version, String); 2])> {
    commits_in_pinned_images(lab, tags.map(|tag| (tag, None)), invocation)
}

/// A tag comes with the digest that a run gave it, if one did.
fn commits_in_pinned_images(
    lab: &Lab<'_>,
    [first, last]: [(&Version, Option<String>); 2],
    invocation: &Invocation,
) -> Result<(Project, [(Version, String); 2])> {
    if lab.preset().is_none_or(|preset| preset.source.is_none()) {
        return Err(Error::usage(
            "no preset says how to install a commit in an image",
            "name one with --engine",
        ));
    }
    let project = lab.supply.project.commits(invocation)?;
    let commit = |(tag, pinned): (&Version, Option<String>)| -> Result<(Version, String)> {
        let digest = pinned.map_or_else(|| lab.digest_of(tag), Ok)?;
        // An image inherits its base's labels, so its own tag is the better witness.
        let by_label = |error| {
            let revision = lab
                .supply
                .pin(&digest)
                .ok()
                .and_then(|pinned| pinned.ok()?.revision);
            revision
                .and_then(|hash| project.history.resolve(&hash, signals::stop_flag()).ok())
                .ok_or(error)
        };
        let resolve = |tag: &str| project.history.resolve(tag, signals::stop_flag());
        let tag = &tag.id;
        // Such as `v0.5.1-cu130` for `v0.5.1`. A nightly's tag has no such meaning without its end.
        let release = tag
            .rsplit(':')
            .next()
            .filter(|tag| {
                tag.trim_start_matches(['v', 'b'])
                    .starts_with(|c: char| c.is_ascii_digit())
            })
            .and_then(|tag| Some(tag.split_once('-')?.0));
        let commit = resolve(tag)
            .or_else(|error| {
                release
                    .and_then(|release| resolve(release).ok())
                    .ok_or(error)
            })
            .or_else(by_label)?;
        Ok((commit.version, digest))
    };
    let commits = [commit(first)?, commit(last)?];
    Ok((project, commits))
}
