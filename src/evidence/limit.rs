//! The limit at which a run stopped, and the command that takes it further.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::cli::options::DecisionOptions;
use crate::report::words;

/// A `--max-trials` or a `--budget` that allows no further step.
pub struct Limit {
    /// A sentence without its full stop.
    pub reason: String,
    pub raised: Vec<Raised>,
}

/// A limit's flag, with a value that leaves room to go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Raised {
    pub flag: String,
    value: String,
}

impl Limit {
    /// `trials` includes those of the next step, and `seconds` is what has been spent so far.
    pub fn reached(limits: &DecisionOptions, trials: usize, seconds: f64) -> Option<Self> {
        let (mut reasons, mut raised) = (Vec::new(), Vec::new());
        let mut note = |reason: String, flag: &str, value: String| {
            reasons.push(reason);
            let flag = flag.to_owned();
            raised.push(Raised { flag, value });
        };
        if trials > limits.max_trials {
            let most = words::count(limits.max_trials, "trial");
            let larger = (2 * limits.max_trials).max(trials);
            note(
                format!("The limit of {most} is reached"),
                "--max-trials",
                larger.to_string(),
            );
        }
        if let Some(budget) = (limits.budget).filter(|budget| seconds >= budget.as_secs_f64()) {
            // One long build can overrun a budget by far, so this doubles what was spent.
            let larger = Duration::from_mins((2.0 * seconds / 60.0).ceil().max(1.0) as u64);
            let [budget, larger] = [budget, larger].map(humantime::format_duration);
            let larger = larger.to_string().replace(' ', "");
            note(
                format!("The budget of {budget} is spent"),
                "--budget",
                larger,
            );
        }
        let reason = reasons.into_iter().next()?;
        Some(Self { reason, raised })
    }
}

/// `command` as a shell line, with each raised limit in place of the one that it states, if any.
pub fn line_with(command: &[String], raised: &[Raised]) -> String {
    let mut command: Vec<&str> = command.iter().map(String::as_str).collect();
    for Raised { flag, value } in raised {
        let end = (command.iter().position(|word| *word == "--")).unwrap_or(command.len());
        let is_the_flag = |word: &&str| word.split('=').next() == Some(flag);
        let stated = match command[..end].iter().rposition(is_the_flag) {
            Some(at) if command[at] == flag => at..end.min(at + 2),
            Some(at) => at..at + 1,
            None => end..end,
        };
        command.splice(stated, [flag.as_str(), value]);
    }
    words::shell_line(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_command_raises_each_limit_that_was_reached_wherever_it_was_stated() {
        let limits = DecisionOptions {
            max_trials: 10,
            budget: Some(Duration::from_mins(5)),
            ..DecisionOptions::default()
        };
        assert!(Limit::reached(&limits, 10, 299.0).is_none());
        for (typed, trials, seconds, next) in [
            ("run --max-trials 10 -v", 11, 1.0, "run --max-trials 20 -v"),
            ("run --budget=5m -v", 3, 2690.5, "run --budget 1h30m -v"),
            (
                "compare -- a b",
                11,
                300.0,
                "compare --max-trials 20 --budget 10m -- a b",
            ),
        ] {
            let limit = Limit::reached(&limits, trials, seconds).unwrap();
            assert_eq!(
                line_with(&shlex::split(typed).unwrap(), &limit.raised),
                next
            );
        }
    }
}
