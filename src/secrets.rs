//! Keeps keys, tokens and passwords out of the store, the logs and the reports.
//!
//! A secret is known by where it stands (`HF_TOKEN=...`, `--api-key ...`, `user:password@host`), by
//! its shape (`hf_...`, `ghp_...`), or by having been seen in such a place before.

use std::borrow::Cow;
use std::sync::{LazyLock, Mutex, PoisonError};

use regex::{Captures, Regex, RegexSet};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

pub const MASK: &str = "***";

/// A shorter value, such as `1` or `EMPTY`, would be found all over harmless text.
const SHORTEST_REMEMBERED: usize = 6;

/// The end of a name that holds a secret. `TOKENS` and `TOKENIZER` do not match, nor does a token
/// of the model's vocabulary, such as `--eos-token`, which `names_a_secret` sets aside.
const SECRET_NAME: &str =
    r"(?:token|secret|password|passwd|credentials?|(?:api|access|secret|private)[-_]?keys?)";

/// Each has the secret as its group `secret`, and may have the name that it stands under as `name`.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let value = r#"(?:\[?\\?["'])?(?<secret>[^\s"'\\$*,;&\[\]{}()-][^\s"'\\,;&\]})]*)"#;
    [
        format!(r#"(?<name>(?i-u:[\w-]*{SECRET_NAME}))(?:=|\\?["'] ?: ?){value}"#),
        format!(r"(?<name>(?i-u:--[\w-]*{SECRET_NAME}))[ \t]+{value}"),
// As YAML, a header or a program writes it. Prose has this shape too, so the value must look the part.
format!(r#"(?<name>(?i-u:[\w-]*{SECRET_NAME}))(?<loose>: +| +=[ ]*|= +)["']?(?<secret>(?-u:[\w][\w.+/=-]{{7,}}))"#),
format!(r"(?:\B-hft|\blogin\b[^\n|;&]{{0,200}}? -p)[ \t]+{value}"),
r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(?<secret>[^*].*?)(?:-----END|\z)".to_owned(),
        format!(r"(?i-u:\bbearer|authorization: *(?:basic|token)) +{value}"),
        r"(?i-u:[?&](?:x-amz-signature|x-amz-security-token|signature|sig))=(?<secret>[\w%+/=.-]{8,})".to_owned(),
r"://(?<secret>[^/\s@:*$]*:[^/\s@$]+|[^/\s@:*$]{16,})@".to_owned(),
        r"(?-u)\b(?<secret>hf_[A-Za-z0-9]{20,}|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|(?:sk|nvapi|glpat)-[\w-]{20,}|A[KS]IA[0-9A-Z]{16}|AIza[\w-]{35}|xox[abprs]-[\w-]{20,}|pypi-AgE[\w-]{20,}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,})".to_owned(),
    ]
    .iter()
    .map(|pattern| Regex::new(pattern).expect("the patterns are fixed and tested"))
    .collect()
});

static REMEMBERED: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn names_a_secret(name: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("(?i){SECRET_NAME}$")).expect("the pattern is fixed and tested")
    });
    static VOCABULARY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(?:^|[-_])(?:[be]o[stg]|pad|unk|sep|mask|stop|per|first|next|last|draft|image|special|output|input|new|inter)[-_]?token$")
            .expect("the pattern is fixed and tested")
    });
    SECRET.is_match(name) && !VOCABULARY.is_match(name)
}

fn secret_in<'t>(found: &Captures<'t>) -> Option<regex::Match<'t>> {
    let named = found
        .name("name")
        .is_none_or(|name| names_a_secret(name.as_str()));
    let looks_the_part = |secret: &regex::Match<'_>| {
        let value = secret.as_str();
        let is_mixed =
            value.contains(|c: char| c.is_ascii_digit()) && value.starts_with(char::is_alphabetic);
        // "Time to first token: 12.5ms" has only the bare word.
        let is_qualified = found
            .name("name")
            .is_some_and(|name| !name.as_str().eq_ignore_ascii_case("token"));
        found.name("loose").is_none()
            || value.len() >= 20 && !value.contains('.')
            || is_mixed && is_qualified
    };
    found
        .name("secret")
        .filter(|secret| named && looks_the_part(secret))
}

/// From now on this value is masked wherever it stands.
pub fn remember(secret: &str) {
    let mut remembered = REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner);
    if secret.len() >= SHORTEST_REMEMBERED && !remembered.iter().any(|known| known == secret) {
        remembered.push(secret.to_owned());
        remembered.sort_by_key(|known| std::cmp::Reverse(known.len()));
    }
}

/// Remembers the secrets in a command or in arguments, which an engine may echo in any form.
pub fn remember_from(text: &str) {
    for found in PATTERNS
        .iter()
        .flat_map(|pattern| pattern.captures_iter(text))
    {
        if let Some(secret) = secret_in(&found) {
            remember(secret.as_str());
        }
    }
}

/// What is remembered during `work` is forgotten after it.
pub fn forgetting<T>(work: impl FnOnce() -> T) -> T {
    let remembered = || REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner);
    let before = remembered().clone();
    let result = work();
    *remembered() = before;
    result
}

pub fn remember_variable(name: &str, value: &str) {
    if names_a_secret(name) {
        remember(value)
    } else {
        remember_from(value)
    }
}

pub fn mask_variable(name: &str, value: &str) -> String {
    if names_a_secret(name) {
        MASK.to_owned()
    } else {
        mask(value)
    }
}

pub fn mask(text: &str) -> String {
    let mut text = text.to_owned();
    for secret in REMEMBERED
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .iter()
    {
        if text.contains(secret) {
            text = text.replace(secret, MASK);
        }
    }
    // One pass clears nearly every text, of which a long history has hundreds of thousands.
    static ANY: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(PATTERNS.iter().map(Regex::as_str))
            .expect("the patterns are fixed and tested")
    });
    if !ANY.is_match(&text) {
        return text;
    }
    for pattern in PATTERNS.iter() {
        let masked = pattern.replace_all(&text, |found: &Captures<'_>| {
            let whole = found.get_match();
            match secret_in(found) {
                Some(secret) => format!(
                    "{}{MASK}{}",
                    &text[whole.start()..secret.start()],
                    &text[secret.end()..whole.end()]
                ),
                None => whole.as_str().to_owned(),
            }
        });
        if let Cow::Owned(masked) = masked {
            text = masked;
        }
    }
    text
}

/// A document that is masked as it is written. Each text is masked by itself, so that the whole stays well formed.
pub struct Masked<'a>(pub &'a Value);

impl Serialize for Masked<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) => mask(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Masked)),
            Value::Object(fields) => {
                let mut map = serializer.serialize_map(Some(fields.len()))?;
                for (name, field) in fields {
                    match field {
                        Value::String(text) => {
                            map.serialize_entry(name, &mask_variable(name, text))?
                        }
                        _ => map.serialize_entry(name, &Masked(field))?,
                    }
                }
                map.end()
            }
            plain => plain.serialize(serializer),
        }
    }
}

pub fn mask_json(value: &mut Value) {
    *value = serde_json::json!(Masked(value));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_by_place_and_by_shape() {
        for (text, masked) in [
            ("HF_TOKEN=abc serve", "HF_TOKEN=*** serve"),
            (
                "serve --api-key 'k3y' --port 1",
                "serve --api-key '***' --port 1",
            ),
            ("--api-key=k3y", "--api-key=***"),
            (
                "{'api_key': ['k3y'], 'port': 1}",
                "{'api_key': ['***'], 'port': 1}",
            ),
            (r#"{"password":"k3y"}"#, r#"{"password":"***"}"#),
            (
                "-H 'Authorization: Bearer k3y'",
                "-H 'Authorization: Bearer ***'",
            ),
            (
                "https://me:pw@example.com/x.git",
                "https://***@example.com/x.git",
            ),
            ("got hf_abcdefghijklmnopqrstuvwx.", "got ***."),
            (
                "  api_key: abcd1234ef\nx-api-key: 0123456789abcdef01234567",
                "  api_key: ***\nx-api-key: ***",
            ),
            ("HF_TOKEN = 'abcd1234ef'", "HF_TOKEN = '***'"),
            (
                "docker login -u me -p k3y nvcr.io; llama-server -hft k3y",
                "docker login -u me -p *** nvcr.io; llama-server -hft ***",
            ),
            (
                "https://example.com/a?X-Amz-Signature=0123abcd&b=1",
                "https://example.com/a?X-Amz-Signature=***&b=1",
            ),
            (
                "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA",
                "-----BEGIN RSA PRIVATE KEY-----***-----END RSA",
            ),
        ] {
            assert_eq!(mask(text), masked);
            assert_eq!(mask(masked), masked);
        }
    }

    #[test]
    fn an_engine_s_ordinary_words_are_left_alone() {
        for text in [
            "--max-num-batched-tokens 8192 --tokenizer big --eos-token 2",
            "ms_per_token=12.5 TOKENIZERS_PARALLELISM=false",
            "--api-key \"$KEY\" --hf-token --verbose",
            "ssh://git@example.com/x.git",
            "Time to first token: 1234.56ms; secret: required; token = tokenizer.convert_ids_to_tokens(ids); docker run -p 80:80",
        ] {
            assert_eq!(mask(text), text);
        }
    }

    #[test]
    fn a_secret_once_seen_is_masked_wherever_it_is_echoed() {
        remember_from("--api-key opensesame");
        remember_variable("MY_SECRET", "two words, oddly");
        assert_eq!(
            mask("using opensesame and two words, oddly"),
            "using *** and ***"
        );
    }
}
