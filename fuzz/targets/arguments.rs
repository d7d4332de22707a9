//! Server arguments: the first line is the good side's, and the rest is the bad side's.
#![no_main]
#![allow(dead_code)]

#[path = "../../engine/src/arguments.rs"]
mod arguments;
#[path = "../../engine/src/flags.rs"]
mod flags;

/// Stands in for the preset's type.
pub struct Rename {
    old: String,
    with: Option<String>,
    new: Vec<String>,
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (good, bad) = text.split_once('\n').unwrap_or(("", text));
    let [good, bad] = [good, bad].map(|line| shlex::split(line).unwrap_or_default());
    let arguments = arguments::Arguments::between(&good, &bad);
    arguments.items();
    assert_eq!(arguments.mix(|_| false), good);
    arguments.mix(|at| at % 2 == 0);
    arguments.mix(|at| at > 0);
    let renames = [Rename {
        old: "--a".into(),
        with: Some("--b".into()),
        new: vec!["--c".into(), "D".into()],
    }];
    let refused = Vec::from_iter(flags::refused_flag(text, &bad));
    flags::translate(&bad, &refused, &renames);
});
