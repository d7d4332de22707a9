//! Where a text holds secrets that were never seen before: after a name, in an address, or by their shape.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::names::{Secrecy, is_quantity, is_secret, looks_generated, secrecy};
use crate::{MASK, pattern};

/// A value in quotes is followed this far for its closing quote.
const LONGEST_QUOTED: usize = 4096;

pub(crate) const KEY_BEGINS: &str = r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----";

/// Every name that holds a secret has one of these in it.
static STEM: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i)key|token|pass|secret|cred|auth|cookie|pat|pw|psk|jwt|bearer"));

/// Each alternative has the secret as its only group.
static SHAPES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let issued = r"hf_[A-Za-z0-9]{20,}|gh[pousr]_[\w.-]{19,}[\w-]|github_pat_\w{20,}|(?:sk|nvapi|glpat)-[\w-]{20,}|A[KS]IA[0-9A-Z]{16}|AIza[\w-]{35}|xox[abprs]-[\w-]{20,}|pypi-AgE[\w-]{20,}|dckr_pat_[\w-]{20,}|npm_[A-Za-z0-9]{36}|ya29\.[\w-]{20,}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}";
    let word = r#"(?:\\?["'])?([^\s"'\\$*<&`-][^\s"'\\,;&<`]*)"#;
    let alone = [
        // An escape or a colour code before it hides the start of the word.
        format!(r"(?:\b|\\[nrt]|%[0-9A-Fa-f]{{2}}|\[[0-9;]*m)(?<issued>{issued})"),
        format!(r"(?s:{KEY_BEGINS}((?:\s|\\[nr]).*?)(?:-----END|\z))"),
        format!(r"(?:(?i:\bbearer|authorization: *[a-z][\w-]*)|\B-hft)[ \t]+{word}"),
        r"(?i:[?&](?:x-amz-signature|x-goog-signature|signature|sig|key))=([\w%+/=.-]{8,})"
            .to_owned(),
        r#"(?i:\bcookie): *([\w.-]+=[^\r\n"'\\]*)"#.to_owned(),
        r"hooks\.slack\.com/services/([\w/]{20,})".to_owned(),
    ];
    // Its match may span other secrets, so it is looked for by itself.
    let in_a_command = format!(
        r#"(?:\blogin\b[^\n|;&]*? -p[ \t]+|\bcurl\b[^\n|;&]*? (?:-u|--user)[ =]["']?[\w.@-]*:){word}"#
    );
    [pattern(&alone.join("|")), pattern(&in_a_command)]
});

/// A password may hold any sign, `/` and `@` included. A user without one may be a token.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"://(?<secret>[^\s/:@"'\[]*:(?<password>[^\s@"\\]+(?:@[^\s@/"\\,]*)*)|[\w.+-]+@[\w.-]+:[^\s/@"\\]+|(?<user>[^\s/:@"'*$?,]+))@(?<host>[\w.:-]*)"#,
    )
});

pub(crate) fn may_name_a_secret(text: &str) -> bool {
    STEM.is_match(text.as_bytes())
}

pub(crate) fn in_text(text: &str) -> Vec<Range<usize>> {
    let mut hidden = after_names(text);
    if text.contains('@') && text.contains(':') {
        hidden.extend(in_addresses(text));
        hidden.extend(in_bare_addresses(text));
    }
    // Finding no match is far cheaper than preparing for groups, and a long history has a million texts.
    for shape in SHAPES
        .iter()
        .filter(|shape| shape.is_match(text.as_bytes()))
    {
        let shapes = shape.captures_iter(text.as_bytes());
        hidden.extend(shapes.filter_map(|found| {
            let secret = found.iter().skip(1).flatten().next()?.range();
            // A branch may be called `sk-fix-attention-kernel`.
            let is_a_name = found.name("issued").is_some()
                && text[secret.clone()].starts_with("sk-")
                && !looks_generated(&text[secret.clone()]);
            (!is_a_name).then_some(secret)
        }));
    }
    hidden
}

/// The same for each word of a command. A word's ends are known, so its value may hold any sign.
pub(crate) fn in_words(words: &[impl AsRef<str>]) -> Vec<Vec<Range<usize>>> {
    let mut flag = "";
    let mut found = Vec::new();
    for word in words.iter().map(AsRef::as_ref) {
        let (given_to, value) = match word.split_once('=') {
            Some(joined) if word.starts_with("--") => joined,
            _ if word.starts_with('-') => ("", word),
            _ => (flag, word),
        };
        // A mistyped `--env 'NAME VALUE'` is quoted in its refusal.
        let secret = match value.split_once(['=', ' ', ':']) {
            Some((name, value)) if given_to.ends_with("env") => {
                is_secret(name, value).then_some(value)
            }
            _ if given_to == "-hft" => Secrecy::Certain.hides(value).then_some(value),
            _ => is_secret(given_to, value).then_some(value),
        };
        let mut hidden = in_text(word);
        hidden.extend(secret.map(|secret| word.len() - secret.len()..word.len()));
        found.push(hidden);
        if word.starts_with('-') && !word.contains('=') {
            flag = word;
        } else if word.starts_with('-') || !takes_several(flag) {
            flag = "";
        }
    }
    found
}

/// vLLM takes any number of keys after its one flag.
fn takes_several(flag: &str) -> bool {
    let flag = flag.trim_end_matches('s');
    flag.starts_with("--") && (flag.ends_with("api-key") || flag.ends_with("api_key"))
}

/// What can only be a host, and no revision.
const HOST: &str = r"(?:[\w.-]+\.[a-z]{2,}|\d+(?:\.\d+){3}|localhost|[\w.-]+:\d+)(?::\d+)?";

fn in_addresses(text: &str) -> Vec<Range<usize>> {
    static PORT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\d{1,5}[/,?#]"));
    static WHOLE_HOST: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^{HOST}$")));
    let addresses = ADDRESS.captures_iter(text.as_bytes());
    let secrets = addresses.filter_map(|found| {
        let (secret, host) = (found.name("secret")?.range(), &found["host"]);
        if let Some(user) = found.name("user") {
            // Over HTTP, a user without a password is a token.
            let is_web = ["http://", "https://"].map(|web| text[..secret.start].ends_with(web));
            let is_a_token = is_web.contains(&true) && user.as_bytes() != b"git";
            return (is_a_token || user.len() >= 16).then_some(secret);
        }
        let password = found.name("password").map_or("", |at| &text[at.range()]);
        let user = text[secret.clone()].split(':').next()?;
        // `host:8443/repo@main` and `image:tag@sha256:...` have the shape of a user and a password.
        let is_a_revision = host.starts_with(b"sha256:")
            || PORT.is_match(password.as_bytes())
                && (WHOLE_HOST.is_match(user.as_bytes()) || password.ends_with(".git"))
                && !WHOLE_HOST.is_match(host);
        (!is_a_revision && is_a_password(password)).then_some(secret)
    });
    secrets.collect()
}

/// `user:password@host` with no scheme before it, as a proxy may be given.
fn in_bare_addresses(text: &str) -> Vec<Range<usize>> {
    static BARE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r#"(?:^|[\s="'])(?<secret>[\w.%+-]+:(?<password>[^\s/@"'][^\s"']*))@(?<host>{HOST})\b"#
        ))
    });
    let secrets = BARE.captures_iter(text.as_bytes()).filter_map(|found| {
        let password = &text[found.name("password")?.range()];
        let is_something_else = found["host"].starts_with(b"sha256:")
            || found["secret"].starts_with(b"mailto:")
            || password.contains("://");
        (!is_something_else && is_a_password(password)).then_some(found.name("secret")?.range())
    });
    secrets.collect()
}

/// It is neither a variable nor masked already.
fn is_a_password(text: &str) -> bool {
    text != MASK && (!is_reference(text) || text.contains(char::is_lowercase))
}

/// The shell will put a secret in its place: `$KEY`, `${KEY}`, `$(cat key)`.
pub(crate) fn is_reference(value: &str) -> bool {
    let next = value.strip_prefix('$').and_then(|rest| rest.chars().next());
    next.is_some_and(|next| next.is_ascii_alphabetic() || "_{(@".contains(next))
        || value.len() <= 2 && value.starts_with('$')
}

/// How a name is joined to its value.
#[derive(Clone, Copy, PartialEq)]
enum Joint {
    /// `NAME=value`, `--name=value`, `${NAME:-value}`.
    Assignment,
    /// `--name value`.
    Argument,
    /// `"name": "value"`, `['--name', 'value']`. A bare value there is a number or a constant.
    Quoted,
    /// `name: value`, `name = value`, `NAME value`. Prose has this shape too.
    Loose,
}

/// The joint that `rest` starts with, and its length.
fn joint(name: &str, rest: &str) -> Option<(Joint, usize)> {
    static JOINT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"^(?:(\\?["'](?: ?: ?|, ?))|(: +| +=[ ]*|= +)|(=|:-|:=)|((?:[ \t]|\\\n)+))"#)
    });
    let found = JOINT.captures(rest.as_bytes())?;
    let is_flag = name.starts_with("--");
    let joint = match (1..=4).find(|group| found.get(*group).is_some())? {
        1 if is_flag || !found[0].contains(&b',') => Joint::Quoted,
        2 if name.to_lowercase().starts_with("x-") => Joint::Assignment,
        2 => Joint::Loose,
        3 => Joint::Assignment,
        4 if is_flag => Joint::Argument,
        4 if name == "password" || !name.contains(char::is_lowercase) => Joint::Loose,
        _ => return None,
    };
    Some((joint, found[0].len()))
}

fn after_names(text: &str) -> Vec<Range<usize>> {
    let in_a_name = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    let (mut hidden, mut done) = (Vec::new(), 0);
    while let Some(stem) = STEM.find_at(text.as_bytes(), done) {
        let start = text[..stem.start()].trim_end_matches(in_a_name).len();
        done = text.len() - text[stem.end()..].trim_start_matches(in_a_name).len();
        // In an escaped text, the `n` of a line's end stands right before the name.
        let start = start + usize::from(text[..start].ends_with('\\') && start < stem.start());
        let name = &text[start..done];
        let Some((joint, length)) = joint(name, &text[done..]) else {
            continue;
        };
        let secrecy = secrecy(name);
        if secrecy == Secrecy::None {
            continue;
        }
        let at = done + length;
        let is_list =
            text[at..].starts_with('[') && !text[at + 1..].starts_with(char::is_alphanumeric);
        let mut next = Value::at(text, at + usize::from(is_list)).filter(|value| {
            let is_a_flag = joint != Joint::Assignment && value.text.starts_with('-');
            let fits = match joint {
                Joint::Quoted => value.is_quoted,
                Joint::Loose => value.is_no_prose(name, secrecy),
                Joint::Assignment | Joint::Argument => value.is_quoted || !is_list,
            };
            fits && !is_a_flag && !value.text.starts_with(MASK)
        });
        while let Some(value) = next {
            if !value.is_reference && secrecy.hides(value.text) {
                hidden.push(value.start..value.start + value.text.len());
                done = value.end;
            }
            next = value.following(text, is_list, takes_several(name));
        }
    }
    hidden
}

struct Value<'t> {
    /// Without its quotes.
    text: &'t str,
    start: usize,
    /// After its closing quote.
    end: usize,
    is_quoted: bool,
    is_reference: bool,
}

impl<'t> Value<'t> {
    /// The value that starts at `at`, in any depth of quoting.
    fn at(text: &'t str, at: usize) -> Option<Self> {
        static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:'\\''|'"'"'|\\*["'])"#));
        let opening = OPENING
            .find(&text.as_bytes()[at..])
            .map_or("", |found| &text[at..at + found.end()]);
        let start = at + opening.len();
        let rest = &text[start..];
        let rest = &rest[..rest.floor_char_boundary(LONGEST_QUOTED)];
        let is_closing = |at: &usize| opening != "\"" || !rest[..*at].ends_with('\\');
        let closing = (!opening.is_empty())
            .then(|| {
                rest.match_indices(opening)
                    .map(|(at, _)| at)
                    .find(is_closing)
            })
            .flatten()
            .filter(|at| !rest[..*at].contains('\n'));
        let ends_a_word =
            |letter: char| letter.is_whitespace() || "\"'`\\,;&|<>)]}".contains(letter);
        let length = closing.or(rest.find(ends_a_word)).unwrap_or(rest.len());
        let value = &rest[..length];
        // After `echo "TOKEN="`, the quote closes a text and opens none.
        let opens_nothing = |first: char| first.is_whitespace() || ",;:)]}".contains(first);
        let is_a_structure = closing.is_none() && value.starts_with(['{', '(', '[', '=']);
        (!value.is_empty() && !value.starts_with(opens_nothing) && !is_a_structure).then(|| Self {
            text: value,
            start,
            end: start + length + closing.map_or(0, |_| opening.len()),
            is_quoted: closing.is_some(),
            is_reference: is_reference(value),
        })
    }

    /// "Time to first token: 12.5ms" and "password: required" are prose.
    fn is_no_prose(&self, name: &str, secrecy: Secrecy) -> bool {
        let value = self.text;
        let is_one_word = !value.contains(['(', '[', '{', ' ']);
        let is_mixed = value.len() >= 6
            && !is_quantity(value)
            && value.contains(char::is_alphabetic)
            && value.contains(|letter: char| letter.is_ascii_digit() || "!@#$%^*".contains(letter));
        let is_an_identifier = name.contains(['_', '-']) || !name.contains(char::is_lowercase);
        let is_named_well =
            secrecy == Secrecy::Certain || secrecy >= Secrecy::Counted && is_an_identifier;
        let is_long =
            value.len() >= 20 && !value.contains('.') && (is_named_well || looks_generated(value));
        is_named_well && self.is_quoted || is_one_word && (is_long || is_named_well && is_mixed)
    }

    /// The next value of the same name: in a list, after a comma, or as a further argument.
    fn following(&self, text: &'t str, is_list: bool, takes_several: bool) -> Option<Self> {
        let rest = &text[self.end..];
        let after = |gap: &[char]| Self::at(text, text.len() - rest.trim_start_matches(gap).len());
        let next = match rest.chars().next()? {
            ',' if is_list || takes_several && self.is_quoted => {
                after(&[',', ' ']).filter(|next| next.is_quoted)
            }
            ',' if !self.is_quoted => after(&[',']).filter(|next| {
                !next.is_quoted
                    && !next.text.contains(':')
                    && !next.text.trim_end_matches('=').contains('=')
            }),
            ' ' | '\t' if takes_several => {
                after(&[' ', '\t', '\\']).filter(|next| !next.is_another_argument(text))
            }
            _ => None,
        };
        next.filter(|next| !next.text.starts_with(['-', '#']))
    }

    /// It is a model, an address, a redirection or a word of a sentence, and no further key.
    fn is_another_argument(&self, text: &str) -> bool {
        let word = self.text;
        let is_base64 = word.len() >= 20 && !word.contains(['.', '-', ':']);
        word.contains('/') && !is_base64
            || word.len() <= 5
                && !word.contains(|letter: char| letter.is_ascii_digit())
                && !self.is_reference
            || text[self.end..].starts_with(['>', '<'])
    }
}
