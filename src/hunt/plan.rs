//! The question that a run asks. With its trials it is all that a report needs, so a run can be
//! read again without its repository or its config.
//!
//! The store keeps this as JSON: a field is never renamed, and a new one needs a default.

use bisect::{Find, Settings};
use engine::Version;
use metrics::Direction;
use serde::{Deserialize, Serialize};

use crate::evidence::question::Question;

pub const KIND: &str = "run";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// From the good end to the bad end.
    pub versions: Vec<Version>,
    /// Positions whose version is no child of the one before, so that a change there is not its doing.
    pub jumps: Vec<usize>,
    /// The repository's path or URL, where the history is one.
    pub repo: Option<String>,
    pub good_given: String,
    pub bad_given: String,
    /// The project's web address, where commits and pull requests can be linked.
    pub web: Option<String>,
    pub find: Find,
    pub simulated: bool,
    pub question: Question,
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

    /// How a report calls a version: the ends as the user did.
    pub fn name(&self, position: usize) -> &str {
        let version = &self.versions[position];
        let given = match position {
            0 => &self.good_given,
            last if last == self.bad() => &self.bad_given,
            _ => return &version.short,
        };
        if version.id.starts_with(given.as_str()) {
            &version.short
        } else {
            given
        }
    }
}
