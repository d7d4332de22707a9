//! Internal to perfbisect, with no stable interface: reads a report of a slowdown for its versions,
//! commands and results, and for what it leaves open.
//!
//! Every fact keeps its line. Nothing is guessed that could be asked.

/// A regular expression, compiled on first use, whose classes and word boundaries are ASCII's:
/// Chinese text has no space before a version.
macro_rules! re {
    ($($part:expr),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::lines::ascii_regex(&[$($part),+].concat()));
        &*PATTERN
    }};
}

mod captions;
mod captions_below;
mod cases;
mod commands;
mod complaints;
mod conditions;
mod ends;
mod facts;
mod figures;
mod focus;
mod lines;
mod listed;
mod load;
mod logs;
mod lookalikes;
mod model;
mod pairing;
mod patterns;
mod phrases;
mod prose;
mod ratios;
mod readings;
mod rows;
mod server;
mod shell;
mod sides;
mod tables;
#[cfg(test)]
mod tests;
mod verdict;
mod versions;

use serde::Serialize;

pub use commands::Command;
pub use load::{Load, Span};
pub use patterns::Pattern;
pub use readings::{Reading, Role};
pub use server::Setup;
pub use sides::{Difference, Size};
pub use verdict::{Verdict, unreadable};
pub use versions::Version;

use lines::Document;

/// Thirty times what GitHub lets an issue's body hold.
pub const LARGEST_BYTES: usize = 2 << 20;

/// Something that the report states, and its line, counted from 1.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fact {
    pub value: String,
    pub line: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub verdict: Verdict,
    /// A sentence.
    pub reason: String,
    /// By its preset's name.
    pub engine: Option<Fact>,
    pub good: Option<Version>,
    pub bad: Option<Version>,
    /// What an environment dump shows, which may be neither end.
    pub installed: Option<Version>,
    /// Each of the engine's versions that is named, once.
    pub versions: Vec<Version>,
    pub model: Option<Fact>,
    pub hardware: Vec<Fact>,
    pub commands: Vec<Command>,
    pub environment: Vec<Fact>,
    /// Pull requests, as `PR123`, and commits.
    pub suspects: Vec<Fact>,
    pub fixes: Vec<Fact>,
    pub results: Vec<Reading>,
    pub size: Option<Size>,
    /// What sets the results apart, other than the version.
    pub differences: Vec<Difference>,
    pub load: Load,
    pub setup: Setup,
    pub patterns: Vec<Pattern>,
    pub missing: Vec<String>,
    pub warnings: Vec<String>,
}

/// The first line is the title. Secrets must have been masked.
pub fn read(text: &str) -> Report {
    if let Some(answer) = unreadable(text) {
        return answer;
    }
    let pasted = formats::read_pasted(text);
    let mut document = Document::new(text);
    let commands = commands::find(&mut document);
    let mut results = readings::printed(pasted.results, &mut document);
    let engine = facts::engine(&document, &commands);
    let mentions = versions::find(
        &document,
        engine.as_ref().map(|engine| engine.value.as_str()),
    );
    let votes = ends::Votes::count(&document, &mentions);
    captions::caption(&mut results, &document, &mentions, &commands);
    rows::tidy(&mut results, &document, &mentions);
    cases::assign(&mut results);
    let (cells, tabled) = tables::readings(&document, &mentions);
    results.extend(prose::readings(&document, &mentions, &votes, &tabled));
    results.extend(cells);
    let focus = focus::of(document.title());
    results.iter_mut().for_each(|reading| reading.focus = focus);
    captions::reconcile(&mut results, &votes);
    let sides = sides::settle(&mut results, &votes, &document, &commands);
    let [good, bad] = votes.ends(sides.versions(&results), &document, &mentions);
    let size = (sides.size(&results)).or_else(|| ratios::size(&document, good.as_ref()));

    let mut report = Report {
        good,
        bad,
        installed: versions::installed(&mentions),
        versions: versions::distinct(&mentions),
        hardware: facts::hardware(&document),
        suspects: votes.suspects.iter().map(Version::fact).collect(),
        fixes: votes.fixes.iter().map(Version::fact).collect(),
        size,
        differences: sides.differences.clone(),
        warnings: pasted.warnings,
        engine,
        ..Report::default()
    };
    if let Some(doubt) = results
        .iter()
        .find_map(|reading| reading.result.guess.as_ref())
    {
        let warning =
            format!("In {doubt}. It was read as the first, and any like it in the likelier way.");
        report.warnings.push(warning);
    }
    let pair = sides.pair.map(|pair| pair.map(|at| &results[at]));
    let slow = (pair.map(|[_, bad]| bad)).or_else(|| pairing::likeliest_slow(&results));
    report.load = load::of(&commands, slow, &document, &mut report.warnings);
    report.environment = facts::environment(&document, &commands);
    let launches = [&report.good, &report.bad]
        .map(|end| server::launch_of(end.as_ref()?, &commands, &document, &mentions));
    let launched = match &launches {
        [Some(good), Some(bad)]
            if pair.is_none_or(|[good, bad]| {
                good.command == bad.command || good.command.is_none()
            }) =>
        {
            Some([good, bad])
        }
        _ => pair,
    };
    report.setup = server::setup(&commands, launched, &report.environment);
    if let Some(sides) =
        launched.filter(|_| report.setup.has_sides && report.differences.is_empty())
    {
        report.differences.push(Difference {
            kind: "flags",
            lines: sides.map(Reading::line),
        });
    }
    report.model = model::find(&document, &commands, slow);
    if let Some(model) = &report.model {
        report.setup.take_model(model);
    }
    report.patterns = patterns::find(&report, &results, &sides, &document);
    report.commands = commands;
    report.results = results;
    verdict::decide(&mut report, &sides, &document);
    report
}
