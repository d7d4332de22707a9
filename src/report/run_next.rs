//! What follows a run: the one line that goes with its headline, and the next command.

use bisect::{Find, Kind};

use super::run::{Culprit, RunReport};
use super::words;
use crate::cli::carry;
use crate::hunt::record::Record;

impl RunReport {
    fn largest(&self) -> Option<&Culprit> {
        self.culprits
            .iter()
            .max_by(|a, b| a.share.total_cmp(&b.share))
    }

    /// How sure the answer is and where it holds, or else what to do about the doubt.
    pub(super) fn lead(&self) -> Option<String> {
        let Some(culprit) = self.largest() else {
            return self.hint.clone();
        };
        let workload = self.workload.as_ref().map(words::at_whole_workload);
        Some(format!(
            "{} {}{}, with probability {}, in {} between {} and {}.",
            self.metric.as_deref().unwrap_or_default(),
            words::change(&culprit.change),
            workload.unwrap_or_default(),
            words::probability(culprit.probability),
            words::count(self.cost.trials, "trial"),
            self.name(&self.good.version),
            self.name(&self.bad.version),
        ))
    }

    /// A command, and what it is for.
    pub(super) fn next_step(&self, record: &Record) -> (&'static str, String) {
        let plan = &record.plan;
        let line = |target: &str, own: &[&str]| {
            let command = carry::command_line(&plan.question.command, target, own, &[]);
            words::shell_line(command.iter().map(String::as_str))
        };
        // `explain` takes the run's own versions: not a dependency's, nor the commits behind its images.
        let is_explicable = |culprit: &&Culprit| {
            let is_own = |id: &String| {
                plan.repo.is_some() || plan.versions.iter().any(|version| version.id == *id)
            };
            let searches_a_dependency = plan
                .question
                .command
                .iter()
                .any(|word| word.starts_with("--dependency"));
            culprit.kind == Kind::Step
                && self.find == Find::Regression
                && is_own(&culprit.parent)
                && !searches_a_dependency
        };
        match self.largest().filter(is_explicable) {
            _ if !self.finished => ("To go on", record.line_to_go_on()),
            Some(culprit) => (
                "To see why it is slower",
                line(
                    "explain",
                    &[
                        &culprit.parent,
                        &culprit.suspects[culprit.suspects.len() - 1],
                    ],
                ),
            ),
            None => (
                "For a report to forward",
                line("report", &[&self.id, "--format", "markdown"]),
            ),
        }
    }
}
