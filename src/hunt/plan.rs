//! The question that a run asks. With its trials it is all that a report needs, so a run can be
//! read again without its repository or its config.
//!
//! The store keeps this as JSON: a field is never renamed, and a new one needs a default.

use bisect::{Find, Settings};
use engine::Version;
use metrics::Direction;
use serde::{Deserialize, Serialize};

use super::dependencies::{Inside, Moved};
use crate::cli::options::Method;
use crate::evidence::question::Question;

pub const KIND: &str = "run";
/// A search inside another run's finding. It is reported with that run.
pub const FOLLOW_UP_KIND: &str = "follow-up";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// From the good end to the bad end.
    pub versions: Vec<Version>,
    /// Up to this position the line runs back along the good end's own branch.
    pub fork: usize,
    /// Positions at which only docs or tests change.
    pub unlikely: Vec<usize>,
    /// Changes that both ends have, by cherry-pick: the position on the good end's branch, and the one on the way to the bad end.
    pub twins: Vec<(usize, usize)>,
    /// The repository's path or URL, where the history is one.
    pub repo: Option<String>,
    pub good_given: String,
    pub bad_given: String,
    /// The project's web address, where commits and pull requests can be linked.
    pub web: Option<String>,
    pub find: Find,
    pub method: Method,
    pub engine: Option<String>,
    pub follow_ups: Vec<Link>,
    #[serde(default)]
    pub dependencies: Vec<Moved>,
    /// The merges on the way to the bad end.
    #[serde(default)]
    pub merges: Vec<super::merges::Merge>,
    /// Set where the versions are a dependency's.
    #[serde(default)]
    pub inside: Option<Inside>,
    pub question: Question,
}

/// From a finding to the run that searched inside it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Link {
    /// One of the finding's suspects.
    pub suspect: String,
    /// Absent if it could not be started; `why` then says so.
    pub run: Option<String>,
    pub why: String,
    pub if_no_gap: String,
    /// Set where the search went into this dependency, and so narrows nothing among the engine's versions.
    #[serde(default)]
    pub dependency: Option<String>,
}

impl Plan {
    pub fn settings(&self, better: Direction) -> Settings {
        Settings {
            better,
            find: self.find,
            ..self.question.settings()
        }
    }

    pub fn bad(&self) -> usize {
        self.versions.len() - 1
    }

    /// The commit that makes the difference between this position and the one before.
    pub fn commit_at(&self, position: usize) -> usize {
        position - usize::from(position <= self.fork)
    }

    /// For a finding that is one change which both ends have, its position on the way to the bad end.
    pub fn twin_of(&self, finding: &bisect::Finding) -> Option<usize> {
        let (first, last) = (*finding.suspects.start(), *finding.suspects.end());
        self.twins
            .iter()
            .find(|(own, forward)| first == last && [own, forward].contains(&&last))
            .map(|(_, forward)| *forward)
    }

    /// How a report calls a version: the ends as the user did.
    pub fn name(&self, position: usize) -> &str {
        let version = &self.versions[position];
        let given = match position {
            0 => &self.good_given,
            last if last == self.bad() => &self.bad_given,
            _ => return &version.short,
        };
        version.called(given)
    }
}
