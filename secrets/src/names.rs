//! Which names hold a secret, going by their words.
//!
//! `token`, `key` and `pass` are everyday words of inference engines too. The less a name says, the
//! more its value must look like a secret.

use crate::MASK;

/// Any of these may also end a longer word, as in `PGPASSWORD`.
const SECRET_WORDS: &str =
    "password passwd passphrase secret apikey accesskey privatekey secretkey token";
const AMBIGUOUS_WORDS: &str =
    "key pass pat pw pwd psk auth cookie credential credentials creds secrets passwords sshpass";
/// Before `key` or `keys`, they leave no doubt.
const SECRET_KEYS: &str = "api access secret private auth license master encryption signing";
/// Before `token`, they say who gave it out, whatever follows.
const ISSUERS: &str =
    "hf huggingface hub gh github gitlab api access auth bearer refresh session bot ci";
/// Before `key`, they make it a hash, or one that anyone may know.
const OPEN_KEYS: &str = "cache build recipe run commit version hash public pub gpg";
/// Before `key`, they make it a name to look something up by.
const LOOKUP_KEYS: &str =
    "sort primary partition routing object model input output prompt text config metric label";
/// Before `token` or `pass`, they make it a unit of text, or a step of a model or a compiler.
const ENGINE_WORDS: &str = "bos eos eot eog pad unk sep cls mask stop per first next last draft image audio video special output input new inter start end think forward backward fusion compile compiler custom single multi";
/// Anywhere in a name, they make it a switch or a limit.
const SETTING_WORDS: &str = "enable disable use no skip allow require max min num n";
/// After the secret word, they say that the value only describes the secret or says where it is.
const DESCRIBING_WORDS: &str = "file path dir env var name ids type dtype format mode method backend url uri endpoint header sock socket len length size count limit budget timeout ttl rate latency ms stdin helper";
/// After the secret word, they say which of several secrets it is.
const WHICH_WORDS: &str = "read write ro rw prod dev test staging old new backup b64 base64";

/// What a name says of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Secrecy {
    None,
    /// A secret only if the value looks generated: `MAX_TOKEN`, `KEY_CACHE`.
    Possible,
    /// A secret unless the value is a small number or a path: `DB_PASS`, `HF_TOKEN_READ`.
    Likely,
    /// `HF_TOKEN`, `--api-key`.
    Certain,
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// In lower case, without the numbers that tell `KEY2` from `KEY`.
fn words_of(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_lowercase());
        previous = letter;
    }
    spaced
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .map(|word| match is_among(WHICH_WORDS, word) {
            true => word,
            false => word.trim_end_matches(|letter: char| letter.is_ascii_digit()),
        })
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

pub(crate) fn secrecy(name: &str) -> Secrecy {
    if !crate::places::may_name_a_secret(name) || ["key", "pass", "PWD"].contains(&name) {
        return Secrecy::None;
    }
    let words = words_of(name);
    let of_word = |at: usize| {
        let (word, after) = (words[at].as_str(), &words[at + 1..]);
        let before = at.checked_sub(1).map_or("", |at| words[at].as_str());
        let is_clear = SECRET_WORDS.split(' ').any(|known| word.ends_with(known))
            || is_among("key keys", word) && is_among(SECRET_KEYS, before);
        let is_described = after.iter().any(|word| is_among(DESCRIBING_WORDS, word));
        if !is_clear && !is_among(AMBIGUOUS_WORDS, word)
            || is_described
            || word == "key" && is_among(OPEN_KEYS, before)
        {
            return Secrecy::None;
        }
        let is_of_an_engine = is_among("token pass", word) && is_among(ENGINE_WORDS, before)
            || word
                .strip_suffix("token")
                .is_some_and(|start| is_among(ENGINE_WORDS, start));
        let is_a_setting = words.iter().any(|word| is_among(SETTING_WORDS, word))
            || word == "key" && is_among(LOOKUP_KEYS, before);
        let is_last = after.iter().all(|word| is_among(WHICH_WORDS, word));
        let is_qualified =
            is_clear && (word != "token" || is_last && at > 0 || is_among(ISSUERS, before));
        match (is_last, is_qualified) {
            _ if is_of_an_engine || is_a_setting => Secrecy::Possible,
            (true, true) => Secrecy::Certain,
            (true, false) | (false, true) => Secrecy::Likely,
            (false, false) => Secrecy::Possible,
        }
    };
    (0..words.len()).map(of_word).max().unwrap_or(Secrecy::None)
}

impl Secrecy {
    pub(crate) fn hides(self, value: &str) -> bool {
        let value = value.trim().trim_matches(['\'', '"']);
        let says_nothing = || {
            value.is_empty()
                || value.starts_with(MASK)
                || is_among("true false none null yes no on off", &value.to_lowercase())
        };
        let is_small_number = || is_number(value) && (value.len() < 4 || value.contains('.'));
        match self {
            Self::None => false,
            _ if says_nothing() => false,
            Self::Possible => looks_generated(value) && !is_path(value),
            Self::Likely => !is_small_number() && !is_path(value),
            Self::Certain => true,
        }
    }
}

/// Whether a variable, a flag or a field of this name and value is masked whole.
pub fn is_secret(name: &str, value: &str) -> bool {
    secrecy(name).hides(value)
}

pub(crate) fn is_number(value: &str) -> bool {
    (value.chars()).all(|letter| letter.is_ascii_digit() || ".-+".contains(letter))
}

/// Base64 may start with a slash too, but it has capitals and no dot.
fn is_path(value: &str) -> bool {
    ["/", "./", "../", "~/"]
        .iter()
        .any(|start| value.starts_with(start))
        && (value.contains('.') || !value.contains(char::is_uppercase))
}

/// It has a run of letters and digits that is no word, unlike `fp8_e4m3`, `bfloat16` and `12.5ms`.
pub(crate) fn looks_generated(value: &str) -> bool {
    let mut runs = value.split(|letter: char| !letter.is_ascii_alphanumeric());
    let is_mixed = |run: &str| {
        run.contains(char::is_alphabetic) && run.contains(|letter: char| letter.is_ascii_digit())
    };
    let is_uuid = value.len() == 36 && value.matches('-').count() == 4 && is_mixed(value);
    is_uuid || runs.any(|run| run.len() >= 20 || run.len() >= 9 && is_mixed(run))
}
