//! The engine, the hardware and the variables.

use crate::Fact;
use crate::commands::{Command, assignments};
use crate::lines::{Document, Kind};

const MOST_FACTS: usize = 50;

/// The preset that a lower-case word, image or repository belongs to.
pub(crate) fn engine_named(word: &str) -> Option<&'static str> {
    let found = re!(r"(vllm)|(sglang)|(llama[.-]?cpp|llama-(?:server|bench|cli)|\bggml)|(tensorrt.?llm|trt.?llm)").captures(word)?;
    let at = found.iter().skip(1).position(|group| group.is_some())?;
    Some(["vllm", "sglang", "llama.cpp", "trtllm"][at])
}

/// The engine that is named most. The title, a form's own words and a server's command count more.
pub(crate) fn engine(document: &Document, commands: &[Command]) -> Option<Fact> {
    let mut tally = Vec::<(Fact, usize)>::new();
    let mut add = |engine: &str, line: usize, weight: usize| match tally
        .iter_mut()
        .find(|vote| vote.0.value == engine)
    {
        Some((_, sum)) => *sum += weight,
        None => tally.push((
            Fact {
                value: engine.to_owned(),
                line,
            },
            weight,
        )),
    };
    for command in commands {
        command
            .engine
            .iter()
            .for_each(|engine| add(engine, command.line, 4));
    }
    for (index, line) in document.lines.iter().enumerate() {
        let by_form = if re!(r"collect_env\.py|^vllm version|(?:report of performance regression|proposal to improve performance|misc discussion on performance)$").is_match(&line.lower) {
            Some("vllm")
        } else if re!(r"^#* *(?:name and version|first bad commit)$|^build: [0-9a-f]+ \(|^(?:misc\.|eval) bug:").is_match(&line.lower) {
            Some("llama.cpp")
        } else if re!(r"\] the official example scripts$").is_match(&line.lower) {
            Some("trtllm")
        } else if re!(r"\] (?:\d\. )?the bug (?:has not been fixed|persists) in the latest version").is_match(&line.lower) {
            Some("sglang")
        } else {
            None
        };
        by_form
            .iter()
            .for_each(|engine| add(engine, line.number, 4));
        let named = match line.kind {
            Kind::Prose => engine_named(&line.lower).or(re!(r"\bb\d{4,5}\b|\.gguf\b")
                .is_match(&line.lower)
                .then_some("llama.cpp")),
            Kind::Dump | Kind::Form => engine_named(&line.lower).filter(|engine| *engine != "vllm"),
            Kind::Log | Kind::Result => re!(r"^(?:ggml|llama)_\w+ ?:|\b(?:pp|tg) ?\d+\b.*±")
                .is_match(&line.lower)
                .then_some("llama.cpp"),
            Kind::Command => None,
        };
        named
            .iter()
            .for_each(|engine| add(engine, line.number, if index == 0 { 3 } else { 1 }));
    }
    Some(tally.into_iter().rev().max_by_key(|vote| vote.1)?.0)
}

/// Each kind of accelerator in the text, under one spelling.
pub(crate) fn machines(text: &str) -> Vec<String> {
    let machine = re!(
        r"(?:\b|\d ?[x×*] ?)(g?[hb][123]00|[ah]800|h20|a100|a10g?|a6000|a40|l40s?|l4|l20|t4|v100|mi ?\d{2,3}x?|dgx spark|gb10|jetson \w+|gaudi ?\d|tpu ?v\d\w?|910b",
        r"|(?:rtx|gtx) ?(?:pro )?a?\d{4}(?: ?ti| super)?|[345]0[6-9]0 ?ti|[345]090|rx ?\d{4}(?: ?xtx?)?|arc [ab]\d{3}|strix halo|(?:apple )?m[1-5] (?:pro|max|ultra)|apple m[1-5])\b"
    );
    let mut found = Vec::new();
    for parts in machine
        .captures_iter(&text.to_ascii_lowercase())
        .take(MOST_FACTS)
    {
        let name = parts[1].to_uppercase();
        let name = re!(r"^(?:RTX ?)?([2-5]0\d0)")
            .replace(&name, "RTX $1")
            .into_owned();
        if !found.contains(&name) {
            found.push(name);
        }
    }
    found
}

pub(crate) fn hardware(document: &Document) -> Vec<Fact> {
    let mut facts = Vec::<Fact>::new();
    for line in &document.lines {
        let lists_one = re!(r"^gpu [\d,]+:|device \d").is_match(&line.lower);
        if lists_one || line.kind == Kind::Prose {
            for value in machines(&line.text) {
                if facts.len() < MOST_FACTS && facts.iter().all(|fact| fact.value != value) {
                    facts.push(Fact {
                        value,
                        line: line.number,
                    });
                }
            }
        }
    }
    let processor = re!(
        r"\b(?:EPYC|Xeon|Ryzen|Threadripper|Graviton|Snapdragon|Core i[3579])(?:\(R\))?(?: (?:[A-Z][a-z]+|\d)\b)?(?:[ -]\d{3,5}\w*)?"
    );
    let named = document.lines.iter().find_map(|line| {
        let value = processor.find(&line.text)?.as_str().to_owned();
        Some(Fact {
            value,
            line: line.number,
        })
    });
    if facts.is_empty() {
        facts.extend(named);
    }
    facts
}

/// What the reporter set, and not what a dump found set.
pub(crate) fn environment(document: &Document, commands: &[Command]) -> Vec<Fact> {
    let lines = document.prose().flat_map(|line| {
        let set = assignments(line.text.trim_matches(crate::lines::TICK));
        set.into_iter().map(|value| (value, line.number))
    });
    // In prose, a name of one word is mostly a script's own, such as `TP`.
    let lines = lines.filter(|(value, _)| re!(r"^(?:\w*_|PYTHON|\w*PATH=)").is_match(value));
    let servers = commands
        .iter()
        .filter(|command| command.starts_the_engine());
    let prefixes =
        servers.flat_map(|server| server.env.iter().map(|value| (value.clone(), server.line)));
    let mut facts = Vec::<Fact>::new();
    for (value, line) in lines.chain(prefixes) {
        let value = value.replace(crate::lines::MASKED, "***");
        let is_variable = re!(r"^[A-Z][A-Z0-9_]*=").is_match(&value);
        if is_variable && facts.len() < MOST_FACTS && facts.iter().all(|fact| fact.value != value) {
            facts.push(Fact { value, line });
        }
    }
    facts
}
