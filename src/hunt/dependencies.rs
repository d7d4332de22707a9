//! The dependencies that moved across a culprit, and the search inside them.

use std::collections::BTreeSet;

use bisect::Finding;
use engine::{Version, package_name};
use serde::{Deserialize, Serialize};

use super::assess::{Standing, assess};
use super::leads::Lead;
use super::record::Record;
use crate::cli::options::{EngineOptions, Method};
use crate::commands::Invocation;
use crate::differences::{self, MovedPin, PinKind};
use crate::error::{Error, Kind, Result};
use crate::lab::Lab;
use crate::lab::project::Project;
use crate::report::leads;

/// Each costs a search, or at least a comparison of its ends.
const MOST_OFFERED: usize = 3;
/// The part of a culprit's change that a dependency must show for the others to be left alone.
pub const MOST: f64 = 0.6;

/// The store keeps this as JSON: a field is never renamed, and a new one needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moved {
    /// The engine's version that moved it: a finding's last suspect.
    pub culprit: String,
    pub name: String,
    pub before: String,
    pub after: String,
    /// Searches it with the engine held at the culprit.
    pub command: String,
    /// How many other differences in dependencies across this culprit are not offered.
    pub unlisted: usize,
    /// The culprit is a commit that moves no pin, so this release may only have come out at its date.
    #[serde(default)]
    pub unasked: bool,
}

/// Stored likewise, with a run whose versions are a dependency's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inside {
    pub name: String,
    /// Where the engine is held.
    pub at: Version,
}

struct Candidate {
    name: String,
    ends: [String; 2],
    by_commit: bool,
}

/// The likeliest few.
pub fn moved(
    finding: &Finding,
    record: &Record,
    lab: &Lab<'_>,
    options: &EngineOptions,
    invocation: &Invocation,
) -> Vec<Moved> {
    let around = [finding.suspects.start() - 1, *finding.suspects.end()];
    let (candidates, others) = candidates(around, record);
    let culprit = &record.plan.versions[around[1]];
    let unlisted = others + candidates.len().saturating_sub(MOST_OFFERED);
    let before = &record.plan.versions[around[0]];
    let pins = record.plan.question.pins.between(&before.id, &culprit.id);
    let unasked = record.plan.repo.is_some() && pins.iter().all(|pin| pin.aside);
    let offer = |candidate: Candidate| Moved {
        culprit: culprit.id.clone(),
        command: command(&candidate, culprit, record, lab, options, invocation),
        name: candidate.name,
        before: candidate.ends[0].clone(),
        after: candidate.ends[1].clone(),
        unlisted,
        unasked,
    };
    candidates
        .into_iter()
        .take(MOST_OFFERED)
        .map(offer)
        .collect()
}

/// Likeliest first, with the number of packages that differ and have no range to search.
fn candidates(around: [usize; 2], record: &Record) -> (Vec<Candidate>, usize) {
    let [before, after] = around.map(|at| &record.plan.versions[at].id);
    let pins = record.plan.question.pins.between(before, after);
    // What is installed says more than a file, which may be for another device.
    let lists_packages = (record.builds.iter())
        .any(|build| &build.version == after && !build.origin.packages.is_empty());
    let (mut found, mut others, mut seen) = (Vec::new(), 0, BTreeSet::new());
    for lead in leads::of_run(record, around) {
        let name = package_name(&lead.name);
        let own = || {
            pins.iter()
                .filter(|pin| package_name(&pin.name) == name && !pin.aside)
        };
        let is_git =
            |pin: &&MovedPin| matches!(pin.kind, PinKind::Git { .. } | PinKind::Submodule { .. });
        let git = own().find(is_git);
        let is_a_release = match lead.kind {
            differences::Kind::Package => true,
            differences::Kind::Pin => {
                !lists_packages && own().any(|pin| pin.kind == PinKind::Package)
            }
            _ => continue,
        };
        // A version with a hash is built from a checkout, and so is the engine itself.
        let is_the_engine = git.is_none()
            && lead
                .after
                .as_ref()
                .is_some_and(|version| version.contains("+g"));
        if is_the_engine || !(is_a_release || git.is_some()) || !seen.insert(name.clone()) {
            continue;
        }
        let ends = match git {
            Some(pin) => pin.before.clone().zip(pin.after.clone()),
            None => lead
                .before
                .filter(|end| is_exact(end))
                .zip(lead.after.filter(|end| is_exact(end))),
        };
        match ends {
            Some(ends) => found.push(Candidate {
                name: lead.name,
                ends: ends.into(),
                by_commit: git.is_some(),
            }),
            None => others += 1,
        }
    }
    (found, others)
}

fn is_exact(requirement: &str) -> bool {
    requirement.starts_with(|c: char| c.is_ascii_digit()) && !requirement.contains(['*', ','])
}

fn command(
    candidate: &Candidate,
    at: &Version,
    record: &Record,
    lab: &Lab<'_>,
    options: &EngineOptions,
    invocation: &Invocation,
) -> String {
    let [good, bad] = &candidate.ends;
    let mut own = vec![
        "--dependency",
        &candidate.name,
        "--at",
        &at.id,
        "--good",
        good,
        "--bad",
        bad,
    ];
    let mut without = vec!["descend"];
    // The user named images, and this is a commit behind them.
    if let (super::plan::FOLLOW_UP_KIND, Some(image), Some(repo), Some(_)) = (
        record.run.kind.as_str(),
        &options.image,
        &lab.supply.project.repo,
        &record.plan.repo,
    ) {
        let from = if lab.supply.method == Method::Wheel && !candidate.by_commit {
            "wheel"
        } else {
            "source"
        };
        own.extend(["--repo", repo, "--image", image, "--from", from]);
        without.extend(["versions", "versions_file"]);
    }
    invocation.line("run", &own, &without)
}

/// An error of usage says why this dependency cannot be searched.
pub fn lead(
    moved: &Moved,
    at: &Version,
    lab: &Lab<'_>,
    options: &EngineOptions,
    invocation: &Invocation,
) -> Result<Lead> {
    let ends = [moved.before.as_str(), &moved.after];
    let open = || -> Result<_> {
        let engine = Project {
            method: lab.supply.method,
            ..lab.supply.project.clone()
        };
        let project = engine.holding(at.clone(), &moved.name, ends, invocation)?;
        let [good, bad] = ends.map(|end| project.resolve(end, invocation));
        let range = project.searched().range(&good?.version, &bad?.version)?;
        Ok((project, range))
    };
    // An index or a repository that is out of reach must not cost the answer that is there already.
    let (project, range) = open().map_err(|error| match error.kind {
        Kind::Interrupted => error,
        _ => Error::usage(error.message, error.hint),
    })?;
    Ok(Lead {
        why: format!(
            "{} was then searched, with the engine held at {}.",
            moved.name, at.short
        ),
        options: EngineOptions {
            variant: lab.preset().map(|_| lab.supply.variant.clone()),
            ..options.clone()
        },
        project,
        range,
        if_no_gap: "",
    })
}

/// What a search inside a dependency leaves to do.
#[derive(PartialEq, Eq)]
pub enum Sequel {
    /// It carries the change, or a limit is reached.
    Done,
    /// An end of the dependency does not work with this version of the engine.
    OtherEngine,
    NextDependency,
}

pub fn sequel(inner: &Record, finding: &Finding) -> Sequel {
    let assessment = assess(inner, &[]);
    match &assessment.standing {
        Standing::EndUnbuilt(_) | Standing::NothingComparable => Sequel::OtherEngine,
        _ if assessment.next.is_some() => Sequel::Done,
        Standing::Searching { verdict, .. } if verdict.reason == bisect::Reason::EndUntestable => {
            Sequel::OtherEngine
        }
        Standing::Searching { verdict, .. } => {
            let size = |finding: &Finding| finding.change.estimate.ln_1p();
            if verdict.culprits.iter().map(size).sum::<f64>() / size(finding) >= MOST {
                Sequel::Done
            } else {
                Sequel::NextDependency
            }
        }
        _ => Sequel::NextDependency,
    }
}
