//! The reporter's server flags and variables, as far as they are known to be harmless.

use serde::Serialize;

use formats::harmless::{self, LeftOut};

use crate::Fact;
use crate::commands::{Command, Tool};
use crate::lines::Document;
use crate::readings::Reading;
use crate::shell::{self, Flag, is_placeholder};
use crate::versions::{Mention, Version, on_line};

/// With no model at all, the command would measure the preset's.
const MODEL_TO_FILL_IN: &str = "./MODEL";

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Setup {
    pub args: Vec<String>,
    /// The arguments that turn speculation on.
    pub spec: Vec<String>,
    /// Each is `NAME=VALUE`.
    pub env: Vec<String>,
    /// What only the good side has, and what only the bad side has.
    pub side_args: [Vec<String>; 2],
    pub side_env: [Vec<String>; 2],
    /// A name on the Hub, or a path for the user to fill in.
    pub model: Option<String>,
    pub left_out: Vec<LeftOut>,
    /// The sides differ in a flag or a variable, be it carried or not.
    pub(crate) has_sides: bool,
}

impl Setup {
    fn leave_out(&mut self, kind: &'static str, written: &str, line: usize) {
        let name = written.split('=').next().unwrap_or_default().to_owned();
        if self.left_out.iter().all(|known| known.name != name) {
            let line = Some(line);
            self.left_out.push(LeftOut { kind, name, line });
        }
    }

    /// The flag's words, or none.
    fn admit(&mut self, words: Vec<String>, line: usize) -> Vec<String> {
        if harmless::is_flag(&words) {
            return words;
        }
        self.leave_out("flag", &words[0], line);
        Vec::new()
    }

    fn admits_variable(&mut self, variable: &str, line: usize) -> bool {
        let is_harmless = harmless::is_variable(variable);
        if !is_harmless {
            self.leave_out("variable", variable, line);
        }
        is_harmless
    }

    /// A name that is no path only describes a model, as llama-bench's column does.
    pub(crate) fn take_model(&mut self, Fact { value, line }: &Fact) {
        if harmless::is_model(value) {
            self.model = Some(value.clone());
        } else if value.contains(['/', '\\']) || value.ends_with(".gguf") {
            self.model = Some(MODEL_TO_FILL_IN.to_owned());
            self.leave_out("model", value, *line);
        }
    }
}

/// A side that has no result, but a server command under its version's name.
pub(crate) fn launch_of(
    version: &Version,
    commands: &[Command],
    document: &Document,
    mentions: &[Mention],
) -> Option<Reading> {
    let is_its_own = |command: &Command| {
        let index = document.index_of(command.line);
        let near = (index.saturating_sub(3).max(1)..=index).rev();
        let named = near
            .map(|index| on_line(mentions, index))
            .find(|named| !named.is_empty());
        command.starts_the_engine() && matches!(named, Some([only]) if only.version.is(version))
    };
    let at = commands.iter().position(is_its_own)?;
    let mut launch = Reading {
        command: Some(at),
        ..Reading::default()
    };
    launch.result.lines = Some((commands[at].line, commands[at].line));
    Some(launch)
}

/// The address, keys, the model and the reporter's own folders.
fn is_local(name: &str) -> bool {
    re!(
        r"^(?:host|port|uds|model|model-path|m|hf|hf-repo|served-model-name|alias|a|download-dir|root-path|log-file|dist-init-addr|master-addr|data-parallel-address)$",
        r"|(?:^|-)(?:port|key|keys|keyfile|key-file|hf-token|password|secret|url|endpoint)$|^ssl-|^hft$"
    )
    .is_match(name)
}

fn is_for_the_engine(command: &Command, flag: &Flag) -> bool {
    let name = flag.name.as_str();
    match command.tool {
        Tool::LlamaBench => re!(
            r"^(?:ngl|n-gpu-layers|fa|flash-attn|t|threads|b|batch-size|ub|ubatch-size|ct[kv]|cache-type-[kv]|sm|split-mode|ts|ot|override-tensor|ncmoe|n-cpu-moe|mg|numa)$"
        )
        .is_match(name),
        Tool::Offline => !re!(
            r"^(?:random-|num-(?:prompts|iters)|dataset|(?:in|out)put(?:-|$)|batch(?:-size)?$|backend$|n$|profile|prefix-len|async-engine|disable-detokenize|result-|base-url|skip-warmup|show-report)"
        )
        .is_match(name),
        // `llama-cli` takes a prompt too.
        _ => !re!(r"^(?:p|prompt|f|file|n|n-predict|i|cnv|no-cnv|st|color|interactive)$").is_match(name),
    }
}

/// Whether a variable can set two results apart: a folder or a host does not.
fn steers(variable: &str) -> bool {
    let name = variable.split('=').next().unwrap_or_default();
    re!(r"^(?:VLLM|SGLANG|SGL|NCCL|GGML|LLAMA|TRTLLM|TLLM|TORCH\w*|PYTORCH|OMP|FLASHINFER|CUDA|HIP|TRITON)_\w+$").is_match(name)
        && !re!(r"DIR|PATH|ROOT|HOME|HOST|PORT$|_IP$|KEY|_TOKEN$|VISIBLE|IFNAME|HCA|PLUGIN|LIB|FILE|LOCATION|INSECURE|CACHE$").is_match(name)
        && !is_placeholder(variable)
        && !variable.contains("***")
}

fn engine_flags(command: &Command) -> impl Iterator<Item = &Flag> {
    let flags = command.flags.iter();
    flags.filter(|flag| !is_local(&flag.name) && is_for_the_engine(command, flag))
}

type Switches = (Vec<Flag>, Vec<String>);

/// The flags and variables that each of two results has and the other lacks.
pub(crate) fn own_switches(commands: &[Command], pair: [&Reading; 2]) -> [Switches; 2] {
    let both_have_one = pair.iter().all(|reading| reading.command.is_some());
    let all = pair.map(|reading| {
        let (env, words): (Vec<String>, Vec<String>) = (reading.switches.iter().cloned())
            .partition(|switch| re!(r"^[A-Z]\w*=").is_match(switch));
        let (mut flags, mut env) = (shell::flags(&words).1, env);
        if let Some(command) = reading
            .command
            .map(|at| &commands[at])
            .filter(|_| both_have_one)
        {
            flags.extend(engine_flags(command).cloned());
            env.extend(command.env.iter().cloned());
        }
        flags.retain(|flag| {
            !is_local(&flag.name) && !flag.values.iter().any(|value| is_placeholder(value))
        });
        env.retain(|variable| steers(variable));
        (flags, env)
    });
    [(0, 1), (1, 0)].map(|(own, other)| {
        let (mut flags, mut env) = all[own].clone();
        flags.retain(|flag| {
            !all[other]
                .0
                .iter()
                .any(|theirs| theirs.name == flag.name && theirs.values == flag.values)
        });
        env.retain(|variable| !all[other].1.contains(variable));
        flags.dedup();
        (flags, env)
    })
}

fn speculates(flag: &Flag) -> bool {
    re!(r"^(?:spec|draft|num-speculative|ngram-prompt|model-draft|md$|ngld$|hfd$|.*-draft$)")
        .is_match(&flag.name)
        && flag.name != "special"
}

pub(crate) fn setup(
    commands: &[Command],
    pair: Option<[&Reading; 2]>,
    environment: &[Fact],
) -> Setup {
    let own = pair
        .map(|pair| own_switches(commands, pair))
        .unwrap_or_default();
    let mut setup = Setup::default();
    for (side, reading) in pair.into_iter().flatten().enumerate() {
        let (flags, variables) = &own[side];
        let line = reading
            .command
            .map_or(reading.line(), |at| commands[at].line);
        setup.has_sides |= !(flags.is_empty() && variables.is_empty());
        for flag in flags {
            let words = setup.admit(flag.words.clone(), line);
            setup.side_args[side].extend(words);
        }
        for variable in variables {
            if setup.admits_variable(variable, line) {
                setup.side_env[side].push(variable.clone());
            }
        }
    }
    let name = |variable: &str| variable.split('=').next().map(str::to_owned);
    for Fact { value, line } in environment {
        let mut taken = setup.env.iter().chain(setup.side_env.iter().flatten());
        if !taken.any(|known| name(known) == name(value)) && setup.admits_variable(value, *line) {
            setup.env.push(value.clone());
        }
    }
    let of_the_bad = pair
        .and_then(|[_, bad]| bad.command)
        .map(|at| &commands[at]);
    let Some(command) = of_the_bad.or(commands.iter().find(|command| command.starts_the_engine()))
    else {
        return setup;
    };
    for flag in engine_flags(command).filter(|flag| !own[1].0.contains(flag)) {
        let mut words = flag.words.clone();
        if command.tool == Tool::LlamaBench && !flag.name.starts_with('o') {
            // It sweeps over lists, and a server takes one value.
            for word in &mut words {
                *word = word.split(',').next().unwrap_or_default().replace('/', ",");
            }
        }
        let words = setup.admit(words, command.line);
        match speculates(flag) {
            true => setup.spec.extend(words),
            false => setup.args.extend(words),
        }
    }
    setup
}
