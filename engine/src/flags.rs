//! Server flags across versions that do not all know them.
//!
//! The engine's own refusal decides. Its `--help` would not do: it hides some flags and takes
//! abbreviations, and a flag that is wrongly left out changes what is measured.

use std::collections::BTreeMap;

use crate::Rename;

/// How argparse, click, llama.cpp and clap refuse a flag.
const REFUSALS: [&str; 9] = [
    "unrecognized argument",
    "ambiguous option",
    "no such option",
    "invalid argument",
    "unknown argument",
    "unexpected argument",
    "unrecognized option",
    "has been removed",
    "no longer supported",
];

pub(crate) fn flag_of(word: &str) -> Option<&str> {
    let name = word.split('=').next()?;
    name.strip_prefix('-')?
        .trim_start_matches('-')
        .starts_with(char::is_alphabetic)
        .then_some(name)
}

/// vLLM and llama.cpp take `--a_b` for `--a-b`, and complain about the latter.
fn same(a: &str, b: &str) -> bool {
    a.replace('_', "-") == b.replace('_', "-")
}

/// Each flag with its values.
pub(crate) fn groups(args: &[String]) -> impl Iterator<Item = &[String]> {
    args.chunk_by(|_, next| flag_of(next).is_none())
}

pub fn has_flag(args: &[String], flag: &str) -> bool {
    args.iter()
        .filter_map(|word| flag_of(word))
        .any(|own| same(own, flag))
}

/// The flag's last use, with its values.
pub fn with_values<'a>(args: &'a [String], flag: &str) -> Option<&'a [String]> {
    groups(args)
        .filter(|group| has_flag(&group[..1], flag))
        .last()
}

/// The first of `args` that the end of a server's output refuses.
pub fn refused_flag(output: &str, args: &[String]) -> Option<String> {
    let refusals = output.lines().filter(|line| {
        REFUSALS
            .iter()
            .any(|sign| line.to_lowercase().contains(sign))
    });
    // A refusal may go on to recommend another flag.
    let first_flag = |line: &str| {
        Some(
            line.split([' ', '\'', '"', '`', ':', ','])
                .find_map(flag_of)?
                .trim_end_matches('.')
                .to_owned(),
        )
    };
    refusals
        .filter_map(first_flag)
        .find(|flag| has_flag(args, flag))
}

/// What is done about a flag that a version refuses.
#[derive(Debug, PartialEq, Eq)]
pub struct Translation {
    pub args: Vec<String>,
    /// The flags or the variable that stand in its place. With none, it is left out.
    pub replacement: Vec<String>,
    pub variable: Option<(String, String)>,
}

/// `refused` are the flags that this version has refused so far, the latest last.
pub fn translate(args: &[String], refused: &[String], renames: &[Rename]) -> Translation {
    let flag = refused.last().map_or("", String::as_str);
    let is_open = |names: &[&String]| {
        names
            .iter()
            .all(|name| refused.iter().all(|gone| !same(gone, name)))
    };
    let values = |name: &str| -> Vec<String> {
        let group = groups(args)
            .filter(|group| has_flag(&group[..1], name))
            .last()
            .unwrap_or_default();
        group
            .first()
            .and_then(|word| word.split_once('='))
            .map(|(_, value)| value.to_owned())
            .into_iter()
            .chain(group.iter().skip(1).cloned())
            .collect()
    };
    let rewritten = |gone: Vec<&str>,
                     replacement: Vec<&String>,
                     carried: Vec<String>,
                     switch: Option<&String>| {
        let kept = groups(args)
            .filter(|group| !gone.iter().any(|name| has_flag(&group[..1], name)))
            .flatten()
            .cloned();
        let (flags, variables): (Vec<&String>, Vec<&String>) =
            replacement.iter().partition(|name| name.starts_with('-'));
        let added = flags
            .into_iter()
            .flat_map(|name| [name.clone()].into_iter().chain(carried.clone()))
            .chain(switch.cloned());
        Translation {
            args: kept.chain(added).collect(),
            replacement: replacement.into_iter().chain(switch).cloned().collect(),
            variable: variables
                .first()
                .map(|name| (name.to_string(), carried.join(" "))),
        }
    };
    for rename in renames {
        let (old, new): (Vec<&String>, Vec<&String>) = (
            [&rename.old].into_iter().chain(&rename.with).collect(),
            rename.new.iter().collect(),
        );
        let applies = |from: &[&String], to: &[&String]| {
            from.iter().any(|name| same(name, flag))
                && from.iter().all(|name| has_flag(args, name))
                && is_open(to)
        };
        if applies(&old, &new) {
            return rewritten(
                old.iter().map(|name| name.as_str()).collect(),
                new,
                values(&rename.old),
                None,
            );
        }
        if applies(&new, &old) {
            return rewritten(
                new.iter().map(|name| name.as_str()).collect(),
                vec![&rename.old],
                values(flag),
                rename.with.as_ref(),
            );
        }
    }
    rewritten(vec![flag], Vec::new(), Vec::new(), None)
}

/// A version ignores a retired variable without a word, so the flag that replaced it is given too.
pub fn flags_for_variables(
    env: &BTreeMap<String, String>,
    args: &[String],
    renames: &[Rename],
) -> Vec<String> {
    let set = renames
        .iter()
        .filter_map(|rename| Some((rename.new.first()?, env.get(&rename.old)?)));
    set.filter(|(flag, _)| !has_flag(args, flag))
        .flat_map(|(flag, value)| [flag.clone(), value.clone()])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split_whitespace().map(str::to_owned).collect()
    }

    fn renames() -> Vec<Rename> {
        crate::Preset::all(&Default::default())
            .unwrap()
            .into_iter()
            .flat_map(|preset| preset.renames)
            .collect()
    }

    #[test]
    fn each_parser_s_refusal_names_its_flag() {
        let args = words("-t 1 --swap_space=4 --fit off --x -1");
        for (output, flag) in [
            (
                "usage: vllm [-t]\nvllm: error: unrecognized arguments: --swap-space=4",
                Some("--swap-space"),
            ),
            ("error: invalid argument: --fit", Some("--fit")),
            (
                "Error: No such option: --fit Did you mean --fix?",
                Some("--fit"),
            ),
            (
                "error while handling argument \"--fit\": the argument has been removed. use --x",
                Some("--fit"),
            ),
            ("error: unexpected argument '--x' found", Some("--x")),
            ("CUDA error: invalid argument\nrun with --fit off", None),
            ("error: invalid argument: --port", None),
            (
                "argument \"--gone\": the argument has been removed. use --x",
                None,
            ),
        ] {
            assert_eq!(refused_flag(output, &args).as_deref(), flag, "{output}");
        }
    }

    #[test]
    fn a_flag_is_renamed_either_way_with_its_values_or_else_left_out() {
        for (args, refused, expected) in [
            (
                "--cuda-graph-sizes 1 2 -t 1",
                "--cuda-graph-sizes",
                "-t 1 --cudagraph-capture-sizes 1 2",
            ),
            (
                "--spec-draft-n-max=8",
                "--spec-draft-n-max",
                "--draft-max 8",
            ),
            (
                "--disable-cuda-graph",
                "--disable-cuda-graph",
                "--disable-decode-cuda-graph --disable-prefill-cuda-graph",
            ),
            (
                "--dp-size 8 --enable-dp-attention",
                "--enable-dp-attention",
                "--attn-dp-size 8",
            ),
            (
                "--attn-dp-size 8",
                "--attn-dp-size",
                "--dp-size 8 --enable-dp-attention",
            ),
            ("--swap-space 4 --seed -1", "--swap-space", "--seed -1"),
            ("--draft-max 8", "--spec-draft-n-max --draft-max", ""),
        ] {
            assert_eq!(
                translate(&words(args), &words(refused), &renames()).args,
                words(expected),
                "{args}"
            );
        }
    }

    #[test]
    fn a_variable_and_its_flag_stand_in_for_each_other() {
        let env = BTreeMap::from([("VLLM_ATTENTION_BACKEND".to_owned(), "FLASHINFER".to_owned())]);
        let args = flags_for_variables(&env, &[], &renames());
        assert_eq!(args, words("--attention-backend FLASHINFER"));
        let back = translate(&args, &args[..1], &renames());
        assert_eq!((back.args, back.variable), (vec![], env.into_iter().next()));
    }
}
