//! The results in a report, each with what the text around it says of it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::commands::Command;
use super::ends::Votes;
use super::facts::{engine_named, machines};
use super::lines::{Document, Kind, TICK};
use super::versions::{self, Form, Mention, Version};
use crate::BenchResult;
use crate::pasted::text::brief;

/// Every pair of results is weighed.
pub(super) const MOST_RESULTS: usize = 400;
const CAPTION_LINES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Good,
    Bad,
    Control,
    Fix,
}

#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub result: BenchResult,
    pub role: Option<Role>,
    pub version: Option<Version>,
    /// It is a number in a sentence, and no tool's output.
    pub in_prose: bool,
    /// The role that its label or caption claims.
    pub(super) called: Option<Role>,
    pub(super) machine: Option<String>,
    pub(super) engine: Option<&'static str>,
    /// Flags and variables that its caption says were set.
    pub(super) switches: Vec<String>,
    /// The last command above it that starts the engine.
    pub(super) command: Option<usize>,
}

impl Reading {
    pub fn line(&self) -> usize {
        self.result.lines.map_or(0, |lines| lines.0)
    }

    pub(super) fn metrics(&self) -> &BTreeMap<String, f64> {
        &self.result.measurement.metrics
    }

    pub(super) fn metric(&self, name: &str) -> Option<f64> {
        self.metrics()
            .get(name)
            .copied()
            .filter(|value| *value > 0.0)
    }
}

/// Marks their lines. Of a result that is quoted twice, the copy with a label stays.
pub(super) fn printed(results: Vec<BenchResult>, document: &mut Document) -> Vec<Reading> {
    let mut readings = Vec::<Reading>::new();
    let measured = results.into_iter().filter(|it| it.tool != "NAME=NUMBER");
    for result in measured.take(MOST_RESULTS) {
        let (first, last) = result.lines.unwrap_or_default();
        let span = document.index_of(first)..document.index_of(last + 1);
        for line in &mut document.lines[span] {
            line.kind = Kind::Result;
        }
        let is_copy = |it: &Reading| {
            let (own, other) = (&it.result, &result);
            own.measurement.metrics == other.measurement.metrics
                && own.measurement.metrics.len() > 2
                && own.lines != other.lines
                && own.workload == other.workload
        };
        match readings.iter().position(is_copy) {
            Some(at) if readings[at].result.label.is_none() => drop(readings.remove(at)),
            Some(at) if result.label.is_none() || result.label == readings[at].result.label => {
                continue;
            }
            _ => {}
        }
        readings.push(Reading {
            result,
            ..Reading::default()
        });
    }
    readings
}

pub(super) fn role_claimed(words: &str) -> Option<Role> {
    let fix = re!(
        r"\b(?:with|after|\+) ?(?:the |this |my |a )?(?:proposed )?(?:fix|patch|revert)|\b(?:fixed|patched|reverted|reverting|workaround)\b|^fix\b|\+ ?(?:pr|#|fix)"
    );
    let unfixed = re!(r"\b(?:without|before|no|w/o) (?:the |this |my )?(?:fix|patch)|unpatched");
    let good = re!(
        r"\b(?:before|good|old|older|baseline|previous|previously|prior|pre|parent|earlier|expected|was|used to)\b|之前|升级前"
    );
    let bad = re!(
        r"\b(?:after|bad|new|newer|current|currently|now|latest|regressed|post|actual)\b|之后|升级后"
    );
    match (good.is_match(words), bad.is_match(words)) {
        _ if unfixed.is_match(words) => Some(Role::Bad),
        _ if fix.is_match(words) => Some(Role::Fix),
        (true, false) => Some(Role::Good),
        (false, true) => Some(Role::Bad),
        _ => None,
    }
}

/// Flags and variables, unless the words say that they were left out.
pub(super) fn switches(text: &str) -> Vec<String> {
    let set = re!(
        r"(?i:(without|w/o|\bno)[ ‵]+)?(?:(--[a-z][\w.-]*\w)(?:[= ](\d[\w.]*|[A-Z_]{3,}\b|[a-z]+\d\w*|true|false|on\b|off\b))?|\b([A-Z][A-Z0-9]*_[A-Z0-9_]+=[\w.]+))"
    );
    let found = set.captures_iter(text).filter(|it| it.get(1).is_none());
    let words = |it: regex::Captures| -> Vec<String> {
        let parts = it.iter().skip(2).flatten();
        parts.map(|part| part.as_str().to_owned()).collect()
    };
    found.flat_map(words).collect()
}

/// What one label or line says. The first that says a thing decides it.
fn describe(reading: &mut Reading, text: &str, named: &[Version]) {
    let lower = text.to_ascii_lowercase();
    let is_short = text.split_whitespace().count() <= 14;
    let called = role_claimed(&lower).filter(|_| is_short);
    reading.called = reading.called.or(called);
    if let [first, others @ ..] = named
        && reading.version.is_none()
        && (others.iter().all(|it| it.is(first)) || called == Some(Role::Fix))
    {
        let version = named.last().unwrap_or(first);
        let is_parent = re!(r"\b(?:before|prior to|pre|without|parent of)\b[ -]*(?:the |this )?(?:commit |pr ?)?[#‵]?[0-9a-f]").is_match(&lower);
        reading.version = Some(match is_parent && version.is_a_change() {
            true => version.parent(),
            false => version.clone(),
        });
    }
    if is_short {
        if let [machine] = &machines(text)[..] {
            reading.machine.get_or_insert(machine.clone());
        }
        let mut engines = lower.split([' ', TICK, '(', ':']).filter_map(engine_named);
        let engine = engines
            .next()
            .filter(|first| engines.all(|it| it == *first));
        reading.engine = reading.engine.or(engine);
        if reading.switches.is_empty() {
            reading.switches = switches(text);
        }
    }
}

pub(super) fn caption(
    readings: &mut [Reading],
    document: &Document,
    mentions: &[Mention],
    commands: &[Command],
) {
    let installed = mentions.iter().filter(|it| it.is_installed);
    let has_two_dumps = versions::distinct(&installed.cloned().collect::<Vec<_>>()).len() > 1;
    let known = |version: Version| {
        let same = mentions
            .iter()
            .find(|it| it.version.is(&version) && it.version.variant == version.variant);
        same.map_or(version.clone(), |it| Version {
            given: version.given,
            line: version.line,
            ..it.version.clone()
        })
    };
    let mut last: Option<Reading> = None;
    for reading in readings {
        let line = reading.line();
        let starts = |it: &Command| it.starts_the_engine() && it.line <= line;
        reading.command = commands.iter().rposition(starts);
        reading.machine = reading.result.settings.get("hardware").cloned();
        let own = reading.result.version.as_ref();
        let own = own.and_then(|it| versions::in_text(&format!("commit {it}"), line));
        reading.version = own.map(known);
        if let Some(label) = reading.result.label.clone() {
            let named = versions::in_text(&label, line).map(known);
            describe(reading, &label, named.as_slice());
        }
        let mut index = document.index_of(line);
        let is_row = |index: usize| document.lines[index].text.contains('|');
        while index > 0 && index < document.lines.len() && is_row(index) && is_row(index - 1) {
            index -= 1;
        }
        let is_labelled_cell = reading.result.label.is_some()
            && ["table", "llama-bench"].contains(&reading.result.tool.as_str());
        let (mut seen, mut follows_a_result) = (0, false);
        // The title speaks of the whole report.
        for above in (1..index).rev().take(400).filter(|_| !is_labelled_cell) {
            let text = &document.lines[above];
            follows_a_result = text.kind == Kind::Result;
            if follows_a_result || seen >= CAPTION_LINES || text.lower.starts_with("build: ") {
                break;
            }
            let named = versions::on_line(mentions, above).iter();
            let named = named.filter(|it| {
                !it.is_installed || has_two_dumps || seen == 0 && text.kind == Kind::Prose
            });
            let named: Vec<Version> = named.map(|it| it.version.clone()).collect();
            let is_preamble = re!(r"^(?:starting |initial test|traffic request|burstiness|maximum request|warm|#input|#output|[|=-]{3})").is_match(&text.lower);
            if text.kind == Kind::Prose && !is_preamble {
                // Far above a result, a pull request is more likely talked about than measured.
                let is_talk = seen > 0 && named.iter().any(|it| it.form == Form::PullRequest);
                describe(reading, &text.text, if is_talk { &[] } else { &named });
                if seen == 0 && reading.result.label.is_none() && text.text.len() <= 60 {
                    reading.result.label = Some(brief(
                        text.text.replace(TICK, "").trim_matches(['#', ':', ' ']),
                    ));
                }
                seen += 1;
            } else {
                describe(reading, "", &named);
            }
        }
        // Blocks in a row, as in a sweep, share the caption of the first.
        let says_nothing =
            reading.version.is_none() && reading.called.is_none() && reading.machine.is_none();
        if let Some(last) = last
            .filter(|it| follows_a_result && says_nothing && it.result.tool == reading.result.tool)
            && (super::sides::load_differs(&last, reading)
                || reading
                    .result
                    .label
                    .as_ref()
                    .is_some_and(|it| re!(r"^(?i:run|trial|try) ?#?\d").is_match(it)))
        {
            (reading.version, reading.called) = (last.version, last.called);
            (reading.machine, reading.engine) = (last.machine, last.engine);
        }
        last = Some(reading.clone());
    }
}

/// A result marked `Before` is not of the version that a sentence above it blames.
pub(super) fn reconcile(readings: &mut [Reading], votes: &Votes) {
    for reading in readings.iter_mut().filter(|it| it.result.version.is_none()) {
        let line = reading.line();
        let is_misplaced = |version: &mut Version| {
            let is_suspect = votes.suspects.iter().any(|it| it.is(version));
            version.line != line
                && match reading.called {
                    Some(Role::Good) => is_suspect || votes.leaning(version) > 0,
                    Some(Role::Bad) => votes.leaning(version) < 0,
                    _ => false,
                }
        };
        reading.version.take_if(is_misplaced);
    }
}
