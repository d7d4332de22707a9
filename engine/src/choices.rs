//! What an engine's log says that it chose, by a preset's `[[choices]]`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use crate::log::printable;

/// An engine has made its choices long before it has written this much.
const START_BYTES: u64 = 4 << 20;
const LONGEST_VALUE: usize = 80;
const MOST_VALUES: usize = 4;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChoiceRule {
    pub name: String,
    /// The first group that takes part in a match is the value.
    pattern: String,
    flag: Option<Forcing>,
    /// From the log's spelling, whatever its case and punctuation, to the flag's.
    #[serde(default)]
    values: BTreeMap<String, String>,
    /// Other flags, and variables, that settle the same choice.
    #[serde(default)]
    pub aliases: Vec<String>,
    #[serde(skip)]
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(
    untagged,
    expecting = "`flag` must be text with `{}` for the value, or a table of arguments by value"
)]
enum Forcing {
    Template(String),
    ByValue(BTreeMap<String, String>),
}

/// The start of what was written after a log had this length, without colours. A log that cannot be read gives nothing.
pub fn log_start(path: &Path, length: u64) -> Vec<u8> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b\[[0-9;]*[A-Za-z]").expect("the pattern is fixed and tested")
    });
    let read = || -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        file.seek(SeekFrom::Start(length))?;
        file.take(START_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    COLOUR
        .replace_all(&read().unwrap_or_default(), b"")
        .into_owned()
}

fn letters(text: &str) -> String {
    text.to_lowercase()
        .replace(|c: char| !c.is_alphanumeric(), "")
}

impl ChoiceRule {
    /// One that no flag forces.
    pub fn new(name: &str, pattern: &str) -> Self {
        Self {
            name: name.to_owned(),
            pattern: pattern.to_owned(),
            ..Self::default()
        }
    }

    fn regex(&self) -> &Result<Regex, regex::Error> {
        self.compiled.get_or_init(|| {
            let mut builder = RegexBuilder::new(&self.pattern);
            builder.unicode(false).multi_line(true).crlf(true).build()
        })
    }

    /// What is wrong with it, as a clause.
    pub(crate) fn mistake(&self) -> Option<String> {
        let fault = match self.regex() {
            Err(error) => format!(
                "is no regular expression: {}",
                error
                    .to_string()
                    .lines()
                    .last()?
                    .trim_start_matches("error: ")
            ),
            Ok(regex) if regex.captures_len() < 2 => {
                "needs parentheses around the value".to_owned()
            }
            Ok(_) => return None,
        };
        Some(format!("the pattern of choice `{}` {fault}", self.name))
    }

    /// Of numbers the last, since an engine may estimate a size before it settles it. Of names all, in
    /// a fixed order, since a model's layers may each get their own and ranks write in any order.
    pub fn values(&self, log: &[u8]) -> Vec<String> {
        let (mut names, mut number) = (BTreeSet::new(), None);
        for found in self
            .regex()
            .iter()
            .flat_map(|regex| regex.captures_iter(log))
        {
            let Some(group) = found.iter().skip(1).flatten().next() else {
                continue;
            };
            let value = self.spelled(group.as_bytes());
            let digits = value.replace(',', "");
            if digits.parse::<f64>().is_ok() {
                number = Some(digits);
            } else if !value.is_empty() && names.len() < MOST_VALUES {
                names.insert(value);
            }
        }
        names.into_iter().chain(number).collect()
    }

    fn spelled(&self, logged: &[u8]) -> String {
        let logged = printable(&String::from_utf8_lossy(logged));
        let logged: String = logged.trim().chars().take(LONGEST_VALUE).collect();
        let wanted = letters(&logged);
        let known = self.values.iter().find(|(key, _)| letters(key) == wanted);
        known.map_or(logged, |(_, value)| value.clone())
    }

    /// The arguments that force this value; none where the rule names none. The value stays one word.
    pub fn forcing(&self, value: &str) -> Vec<String> {
        let line = match &self.flag {
            Some(Forcing::Template(line)) => Some(line),
            Some(Forcing::ByValue(lines)) => lines.get(value),
            None => None,
        };
        let words = line.into_iter().flat_map(|line| line.split_whitespace());
        words.map(|word| word.replace("{}", value)).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::Preset;

    fn chosen(engine: &str, log: &str) -> Vec<String> {
        let presets = Preset::all(&toml::Table::new()).unwrap();
        let preset = presets.iter().find(|preset| preset.name == engine).unwrap();
        let line = |rule: &super::ChoiceRule| {
            assert_eq!(rule.mistake(), None);
            let values = rule.values(log.as_bytes());
            let forcing = rule.forcing(values.first()?).join(" ");
            Some(format!("{}: {} [{forcing}]", rule.name, values.join("+")))
        };
        preset.choices.iter().filter_map(line).collect()
    }

    #[test]
    fn old_and_new_spellings_of_vllm_s_choices_are_the_same() {
        let old = "[cuda.py:1] Using Flash Attention backend on V1 engine.\r\n[a.py:2] Using FlashInfer CUTLASS backend for Unquantized MoE\n\
            {\"cudagraph_mode\":[2,1],\"max_capture_size\":512}\nGPU KV cache size: 23,296 tokens";
        let new = "[cuda.py:1] Using FLASH_ATTN attention backend out of potential backends: ['FLASH_ATTN', 'B']\n\
            Using 'FLASHINFER_CUTLASS' NvFp4 MoE backend out of potential backends: ['A']\n\
            {'cudagraph_mode': <CUDAGraphMode.FULL_AND_PIECEWISE: (2, 1)>, 'max_cudagraph_capture_size': 512}\nGPU KV cache size: 23,296 tokens";
        for log in [old, new] {
            assert_eq!(
                chosen("vllm", log),
                [
                    "attention backend: FLASH_ATTN [--attention-backend FLASH_ATTN]",
                    "MoE backend: flashinfer_cutlass [--moe-backend flashinfer_cutlass]",
                    "graph mode: FULL_AND_PIECEWISE [--compilation-config.cudagraph_mode FULL_AND_PIECEWISE]",
                    "largest graph: 512 [--max-cudagraph-capture-size 512]",
                    "KV cache tokens: 23296 []",
                ]
            );
        }
        assert_eq!(
            chosen("vllm", "Asynchronous scheduling is disabled."),
            ["async scheduling: disabled [--no-async-scheduling]"]
        );
    }

    #[test]
    fn what_was_settled_counts_and_not_what_was_asked_or_estimated() {
        for log in [
            "llama_context: flash_attn    = 1",
            "llama_context: flash_attn    = auto\nllama_context: Flash Attention was auto, set to enabled",
            "resolve_fused_ops: Flash Attention enabled",
        ] {
            assert_eq!(
                chosen("llama.cpp", log),
                ["flash attention: on [--flash-attn on]"]
            );
        }
        for log in [
            "ServerArgs(attention_backend='fa3', mm_attention_backend='sdpa')",
            "server_args={'attention_backend': 'fa3', 'page_size': None}",
        ] {
            assert_eq!(
                chosen("sglang", log),
                ["attention backend: fa3 [--attention-backend fa3]"]
            );
        }
        let twice =
            "for max tokens in paged KV cache (64).\nfor max tokens in paged KV cache (220480).";
        assert_eq!(chosen("trtllm", twice), ["KV cache tokens: 220480 []"]);
    }
}
