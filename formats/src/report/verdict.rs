//! Whether a report can be bisected, and what to ask its author.

use serde::Serialize;

use super::facts::engine_named;
use super::lines::{Document, Kind};
use super::sides::Sides;
use super::{LARGEST_BYTES, Report};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Bisectable,
    #[default]
    NeedsInfo,
    NotARegression,
}

const WHAT_HELPS: &str =
    "Which version was fast, which is slow, and what does one benchmark print on each?";

/// The answer to a text that is not worth reading.
pub fn unreadable(text: &str) -> Option<Report> {
    let is_noise = |it: &char| ['\0', '\u{fffd}'].contains(it);
    let reason = if text.len() > LARGEST_BYTES {
        format!(
            "The text is over {} MiB, and was not read.",
            LARGEST_BYTES >> 20
        )
    } else if text.chars().filter(is_noise).count() * 5 > text.chars().count() {
        "It is not text: a picture or an archive cannot be read.".to_owned()
    } else {
        return None;
    };
    Some(Report {
        reason,
        missing: vec![WHAT_HELPS.to_owned()],
        ..Report::default()
    })
}

pub(super) fn is_about_speed(words: &str) -> bool {
    re!(r"\b(?:slow|perf\b|perfor?mance|throughput|latenc|ttft|tpot|itl\b|speed|tps\b|qps\b|laggy|faster|(?:pp|tg)\d*\b|prompt processing|prefill|decode\b)|t(?:ok(?:en)?s?)?/s|tokens per sec|性能|速度|吞吐|延迟|慢").is_match(words)
}

fn complains(words: &str) -> bool {
    let worse = re!(
        r"\b(?:slow|regress|degrad|drop|decreas|worse|poor|bad\b|low\b|lower|high\b|higher|severe|spike|surge|loss|lost|reduc(?:ed|tion|es? (?:the )?(?:throughput|perf|speed))|halved|deteriorat|downgrade|went down|longer|increased|increases (?:\w+ ){0,2}(?:ttft|tpot|itl|latency)|issue|problem|fell|gap|laggy|abnormal|unexpected)",
        r"|下降|降低|退化|劣化|回退|慢"
    );
    is_about_speed(words) && worse.is_match(words)
}

/// Whether it says that something used to be better.
pub(super) fn speaks_of_a_change(document: &Document) -> bool {
    let change = re!(
        r"\b(?:regress|degrad|slower|slowdown|drop|decreas|worse|upgrad|downgrad|used to|no longer|lower than|deteriorat|went down|fell|higher latency|latency increase|increase[sd] (?:\w+ ){0,2}(?:ttft|tpot|itl|latency))|下降|退化|劣化|变慢|升级"
    );
    document.says(change).is_some()
}

fn is_in_another_language(document: &Document) -> bool {
    let (mut words, mut english, mut letters, mut foreign) = (0, 0, 0, 0);
    for line in document.prose() {
        words += re!(r"[a-z]{2,}").find_iter(&line.lower).count();
        english += re!(r"\b(?:the|is|and|to|of|with|for|it|this|that|when|not|on|we)\b")
            .find_iter(&line.lower)
            .count();
        for letter in line.lower.chars().filter(|it| it.is_alphabetic()) {
            letters += 1;
            foreign += usize::from(!letter.is_ascii());
        }
    }
    let european = re!(r"\b(?:und|ist|nicht|que|muy|est|une|che|non|uma|het|een)\b");
    let has_a_sign = foreign > 0 || document.says(european).is_some();
    foreign * 8 > letters || (words >= 6 && english * 50 < words && has_a_sign)
}

/// Whether it measures its engine against another, in words.
fn names_a_rival(report: &Report, document: &Document) -> bool {
    let own = report.engine.as_ref().map(|it| it.value.as_str());
    let compared = re!(
        r"\b(?:than|compared (?:to|with)|vs|versus) +(?:that of |with |on |in )?‵?([a-z][\w.-]*)"
    );
    let is_rival = |name: &str| {
        match engine_named(name) {
        Some(engine) => own.is_some_and(|own| own != engine),
        None => re!(r"^(?:ollama|lmdeploy|tgi\b|transformers|hf\b|huggingface|exllama|mlx|mlc|ipex|openvino|ktransformers)")
            .is_match(name),
    }
    };
    let mut sentences = document.sentences().filter(|it| complains(it.0));
    sentences.any(|(sentence, _)| compared.captures_iter(sentence).any(|it| is_rival(&it[1])))
}

fn judge(report: &Report, sides: &Sides, document: &Document) -> (Verdict, &'static str) {
    use Verdict::{Bisectable, NeedsInfo, NotARegression};
    let title = document.title();
    let differs_in = |kind: &str| report.differences.iter().any(|it| it.kind == kind);
    let has_ends = report.good.is_some() && report.bad.is_some();
    let has_picture = re!(r"!\[|<img |user-attachments/|\.(?:png|jpe?g)\b");
    let is_measured = sides.pair.is_some();
    let is_complaint = document
        .sentences()
        .any(|(sentence, _)| complains(sentence));
    let is_a_plan = re!(r"\b(?:track(?:er|ing)|roadmap|rfc|proposal|feature(?: request)?\]|feature request|docs?\]|new model\]|installation\])").is_match(title);
    let is_a_fault = re!(r"\b(?:crash|error|exception|fail|segfault|oom\b|out of memory|accuracy|gibberish|garbage|garbled|incorrect|wrong|hangs?\b|assert|compil(?:e|ation) bug|cannot|can't|unable|leak|broken|support\b)|error\b").is_match(title);
    // People also say `performance` of a model's answers.
    let is_about_answers = re!(r"accuracy|\bscores?\b|quality|perplexity|gsm8k|mmlu")
        .is_match(title)
        && !is_about_speed(&title.replace("perf", ""));
    let says_regression = re!(r"regress|degrad|slower|slowdown").is_match(title);
    let says_a_change = (document.says(re!(r"regress|upgrad|used to|previous|older"))).is_some();
    if document.lines.is_empty() {
        (NeedsInfo, "The report is empty.")
    } else if is_a_plan && !says_regression && !(is_measured && has_ends) {
        (
            NotARegression,
            "It plans or asks for work, and reports no slowdown between two versions.",
        )
    } else if (is_about_answers || is_a_fault && !complains(title)) && !is_measured {
        (NotARegression, "It reports a fault other than speed.")
    } else if sides.shows_no_drop {
        match is_complaint {
            true => (
                NeedsInfo,
                "It speaks of a slowdown, but in its results the later side is no slower.",
            ),
            false => (
                NotARegression,
                "In its results the later side is no slower.",
            ),
        }
    } else if differs_in("machine") {
        (
            NeedsInfo,
            "Its results come from two machines, so they show no change between versions.",
        )
    } else if differs_in("engine") && !has_ends
        || report.good.is_none() && !says_a_change && names_a_rival(report, document)
    {
        (
            NotARegression,
            "It compares two engines, and not two versions of one.",
        )
    } else if has_ends && differs_in("load") && (sides.is_confounded || report.results.len() == 2) {
        (
            NeedsInfo,
            "Its results differ in load or model, so they do not show what the version changed.",
        )
    } else if has_ends && differs_in("flags") && sides.is_confounded && !is_measured {
        (
            NeedsInfo,
            "Its results differ in flags, so they do not show what the version changed.",
        )
    } else if has_ends && (is_measured || is_complaint) {
        (Bisectable, "It names a fast version and a slow one.")
    } else if differs_in("flags") {
        (
            NeedsInfo,
            "Its results differ in flags, and it names no two versions.",
        )
    } else if report.versions.is_empty()
        && report.results.is_empty()
        && report.size.is_none()
        && document.prose().count() <= 4
        && document.says(has_picture).is_some()
    {
        (
            NeedsInfo,
            "It has a picture, which cannot be read, and no numbers as text.",
        )
    } else if is_complaint || is_measured || !report.results.is_empty() {
        let reason = match (&report.good, &report.bad) {
            (None, Some(_)) => "It names no version that was fast.",
            (Some(_), None) => "It does not say which version is slow.",
            _ => "It names neither a fast version nor a slow one.",
        };
        (NeedsInfo, reason)
    } else if is_in_another_language(document) {
        (
            NeedsInfo,
            "It has no benchmark output, and only English prose is understood.",
        )
    } else if document
        .lines
        .iter()
        .filter(|it| it.kind == Kind::Log)
        .count()
        * 10
        > document.lines.len() * 9
    {
        (
            NeedsInfo,
            "It holds logs, and does not say what got slower.",
        )
    } else if says_regression && document.prose().count() <= 2 {
        (NeedsInfo, "It does not say what got worse.")
    } else {
        (
            NotARegression,
            "Nothing in it says that an engine got slower.",
        )
    }
}

fn questions(report: &Report, sides: &Sides, document: &Document) -> Vec<String> {
    let mut asked = Vec::new();
    let mut ask =
        |is_open: bool, question: &str| asked.extend(is_open.then(|| question.to_owned()));
    ask(
        report.good.is_none(),
        "Which is the last good version: was there one on which this was fast, on the same machine?",
    );
    match (&report.bad, &report.installed) {
        (None, Some(installed)) => ask(
            true,
            &format!(
                "Is the slow version {}, which the environment at line {} shows?",
                installed.version, installed.line
            ),
        ),
        (None, None) => ask(
            true,
            "Which version is slow? A release, a build number or a commit will do.",
        ),
        (Some(bad), _) => ask(
            bad.is_the_tip(),
            &format!("Which commit was `{}` when you measured it?", bad.given),
        ),
    }
    for difference in &report.differences {
        let [one, other] = difference.lines;
        let (differ, alike) = match difference.kind {
            "machine" => ("come from different machines", "on one machine"),
            "engine" => ("come from different engines", "with one engine"),
            "load" => ("differ in load or model", "under one load"),
            _ => ("differ in flags", "with the same flags"),
        };
        ask(
            true,
            &format!(
                "The results at lines {one} and {other} {differ}. What do a fast and a slow version give {alike}?"
            ),
        );
    }
    ask(
        sides.is_unlabelled,
        "Which version does each result come from?",
    );
    ask(
        sides.shows_no_drop,
        "Which metric got worse, and are the results labelled the right way round?",
    );
    let has_picture = document.says(re!(r"!\[|<img |user-attachments/")).is_some();
    ask(
        report.results.iter().all(|it| it.in_prose),
        match has_picture {
            true => {
                "Could you paste the benchmark's output for both versions as text? Pictures cannot be read."
            }
            false => "Could you paste the benchmark's output for both versions?",
        },
    );
    ask(
        report.engine.is_none(),
        "Which engine is this: vLLM, SGLang, llama.cpp or TensorRT-LLM?",
    );
    match &report.model {
        None => ask(true, "Which model was served?"),
        Some(model) => ask(
            !re!(r"^[\w-]+/[\w.:-]+(?:/[\w./-]+\.gguf)?$").is_match(&model.value)
                || model.value.starts_with("models/"),
            &format!("Where can the model `{}` be downloaded?", model.value),
        ),
    }
    ask(report.hardware.is_empty(), "On what hardware?");
    ask(
        !report.commands.iter().any(|it| it.starts_the_engine()),
        "Which command started the server?",
    );
    ask(
        !report.load.is_known(),
        "What load was sent: the client's command, or the concurrency and the input and output lengths?",
    );
    asked
}

pub(super) fn decide(report: &mut Report, sides: &Sides, document: &Document) {
    let (verdict, reason) = judge(report, sides, document);
    (report.verdict, report.reason) = (verdict, reason.to_owned());
    if verdict == Verdict::NotARegression {
        (report.good, report.bad, report.size) = (None, None, None);
        report.suspects.clear();
        report.fixes.clear();
        report.patterns.clear();
    } else if report.engine.is_none() && report.results.is_empty() && report.versions.is_empty() {
        report.missing = vec![
            WHAT_HELPS.to_owned(),
            "Which engine, model and hardware, and which commands?".to_owned(),
        ];
    } else {
        report.missing = questions(report, sides, document);
    }
}
