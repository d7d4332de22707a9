//! What a call printed, and the checks that many tests make of it.

use std::fmt;

use serde_json::Value;

pub struct Outcome {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// On stdout, in any letter case.
    #[track_caller]
    pub fn prints(self, phrases: &[&str]) -> Self {
        assert_mentions(&self.stdout, phrases);
        self
    }

    /// Stdout as one JSON document, with the keys that every document has.
    #[track_caller]
    pub fn document(&self) -> Value {
        let Ok(document) = serde_json::from_str::<Value>(&self.stdout) else {
            panic!("stdout is not JSON: {self}");
        };
        assert!(
            document["schema"] == 1 && document["warnings"].is_array(),
            "{self}"
        );
        document
    }

    /// The report of a run that ended with this outcome, and with the exit code that goes with it.
    #[track_caller]
    pub fn concludes(self, outcome: &str) -> Value {
        let report = self.document();
        assert_eq!(report["outcome"], outcome, "{self}");
        self.exits(if ["found", "no_regression"].contains(&outcome) {
            0
        } else {
            3
        });
        report
    }

    /// The report of a comparison with this verdict, and with the exit code that goes with it.
    #[track_caller]
    pub fn judges(self, verdict: &str) -> Value {
        let report = self.document();
        assert_eq!(report["verdict"], verdict, "{self}");
        self.exits(match verdict {
            "improved" | "unchanged" => 0,
            "regressed" => 1,
            _ => 3,
        });
        report
    }

    /// The report of a run that found one step, among exactly these suspects.
    #[track_caller]
    pub fn blames(self, suspects: &[impl AsRef<str>]) -> Value {
        let report = self.concludes("found");
        let culprits = report["culprits"].as_array().unwrap();
        assert!(
            culprits.len() == 1 && culprits[0]["kind"] == "step",
            "{report:#}"
        );
        let expected: Vec<&str> = suspects.iter().map(AsRef::as_ref).collect();
        assert_eq!(texts(&culprits[0]["suspects"]), expected, "{report:#}");
        report
    }

    /// A JSON error whose message has the cause and whose hint has the next step. A person reads the
    /// same on stderr.
    #[track_caller]
    pub fn fails(self, code: i32, kind: &str, cause: &[&str], next_step: &[&str]) {
        let error = &self.document()["error"];
        assert_eq!(error["kind"], kind, "{self}");
        assert_mentions(error["message"].as_str().unwrap(), cause);
        assert_mentions(error["hint"].as_str().unwrap(), next_step);
        assert_mentions(&self.stderr, &[cause, next_step].concat());
        self.exits(code);
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            code,
            stdout,
            stderr,
        } = self;
        write!(
            f,
            "exit {code:?}\n--- stdout\n{stdout}\n--- stderr\n{stderr}"
        )
    }
}

/// Letter case and line breaks make no difference.
#[track_caller]
pub fn assert_mentions(text: impl ToString, phrases: &[&str]) {
    let text = text.to_string();
    let plain = |text: &str| {
        text.split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .to_lowercase()
    };
    for phrase in phrases {
        assert!(
            plain(&text).contains(&plain(phrase)),
            "`{phrase}` is not in:\n{text}"
        );
    }
}

#[track_caller]
fn texts(list: &Value) -> Vec<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item.as_str().unwrap())
        .collect()
}
