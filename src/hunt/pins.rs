//! Saves the pins that move in a run's range, while the repository is at hand.

use engine::Version;

use super::assess::{Standing, assess};
use super::record::Record;
use crate::error::Result;
use crate::lab::journal::Journal;

/// Between the ends, and across each finding.
pub fn note_pins(journal: &Journal<'_>, record: &mut Record, versions: &[Version]) -> Result<()> {
    let mut spans = vec![[0, record.plan.bad()]];
    if let Standing::Searching { verdict, .. } = &assess(record, &[]).standing {
        let findings = verdict.culprits.iter().chain(&verdict.recoveries);
        spans.extend(
            findings.map(|finding| [finding.suspects.start() - 1, *finding.suspects.end()]),
        );
    }
    for [before, after] in spans {
        let known = &mut record.plan.question.pins;
        known.note(journal.lab.history(), &versions[before], &versions[after]);
    }
    journal.save_plan(&record.plan)
}
