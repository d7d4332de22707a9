//! Internal to perfbisect, with no stable interface: finds and masks keys, tokens and passwords.
//!
//! A secret is known by where it stands (`HF_TOKEN=...`, `--api-key ...`, `user:password@host`), by
//! its shape (`hf_...`, `ghp_...`), or by having been seen in such a place before. The store, the logs,
//! the console and written files each mask all that they are given, so their callers need not.
//! Masking a second time changes nothing.

mod document;
mod names;
mod places;
mod remembered;
mod stream;

use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};

use remembered::Origin;

pub use document::{Masked, mask_json, to_json};
pub use names::is_secret;
pub use remembered::{forgetting, remember, remember_from, remember_variable, remember_words};
pub use stream::Stream;

pub const MASK: &str = "***";

pub fn mask(text: &str) -> String {
    replace(text, &hidden_in(text, Origin::Record))
}

pub fn mask_variable(name: &str, value: &str) -> String {
    if is_secret(name, value) {
        MASK.to_owned()
    } else {
        mask(value)
    }
}

/// Masks a command's words, of which one may say that the next is a secret.
pub fn mask_words(words: &[impl AsRef<str>]) -> Vec<String> {
    (words.iter().zip(places::in_words(words)))
        .map(|(word, mut hidden)| {
            hidden.extend(remembered::echoes_in(word.as_ref(), Origin::Record));
            replace(word.as_ref(), &merged(hidden))
        })
        .collect()
}

/// Masks the words that the refusal of a command line quotes. In a mistyped line, any word may name the next.
pub fn mask_refusal(refusal: &str, words: &[String]) -> String {
    let (mut text, mut name) = (refusal.to_owned(), "");
    for (word, masked) in words.iter().zip(mask_words(words)) {
        let is_a_value = !word.starts_with("--") && is_secret(name, word);
        let shown = if is_a_value { MASK } else { &masked };
        text = text.replace(&format!("'{word}'"), &format!("'{shown}'"));
        let mut parts = word.trim_end_matches('=').rsplit('=');
        name = parts.next().unwrap_or_default();
    }
    text
}

/// The first of a command's words in which the mask stands where a secret belongs.
pub fn first_masked(words: &[String]) -> Option<&String> {
    const STAND_IN: &str = "anySecret0123456789ab";
    let filled: Vec<String> = (words.iter())
        .map(|word| word.replace(MASK, STAND_IN))
        .collect();
    (words.iter().zip(&filled).zip(places::in_words(&filled)))
        .find(|((_, filled), hidden)| hidden.iter().any(|at| &filled[at.clone()] == STAND_IN))
        .map(|((word, _), _)| word)
}

/// In order, and apart from each other.
fn hidden_in(text: &str, origin: Origin) -> Vec<Range<usize>> {
    let mut hidden = places::in_text(text);
    hidden.extend(remembered::echoes_in(text, origin));
    merged(hidden)
}

fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        if touches {
            earlier.end = earlier.end.max(later.end);
        }
        touches
    });
    ranges
}

fn replace(text: &str, hidden: &[Range<usize>]) -> String {
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
    for range in hidden {
        masked.extend([&text[done..range.start], MASK]);
        done = range.end;
    }
    masked + &text[done..]
}

/// Classes are ASCII, which compiles far faster. Every group must start and end beside an ASCII character.
fn pattern(source: &str) -> Regex {
    let built = RegexBuilder::new(source).unicode(false).build();
    built.expect("the patterns are fixed or escaped, and bounded in size")
}
