//! A comment to the bot: no word of it becomes a flag that the settings do not allow.
#![no_main]
#![allow(dead_code)]

extern crate self as baselines;
extern crate self as engine;

#[path = "../../src/bot/command.rs"]
mod command;
#[path = "../../src/bot/settings.rs"]
mod settings;
#[path = "../../engine/src/history/spelling.rs"]
mod spelling;
#[path = "../../src/cli"]
mod cli {
    pub mod values;
    /// Stands in for the config file, which no comment reaches.
    pub mod config {
        pub struct Config {
            pub flags: std::collections::BTreeMap<String, Vec<String>>,
        }
    }
}
/// Stands in for the environment.
mod github {
    pub fn variable(_: &str) -> Option<String> {
        None
    }
}
#[path = "../../src/report"]
mod report {
    pub mod words;
}
/// Stands in for the suggestions in messages.
mod error {
    pub fn nearest<'a>(_: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        known.into_iter().next()
    }
}

use std::sync::LazyLock;

use spelling::pull_request_named;

/// Stands in for the store's clock.
fn now_ms() -> i64 {
    0
}

static SETTINGS: LazyLock<settings::Settings> = LazyLock::new(|| {
    let table = "models = ['m']\nworkloads = ['w']\nserver_flags = ['--a', '--b *', '--c 1']";
    toml::from_str(table).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let line = command::line(text).unwrap_or(text);
    let Ok(command::Command::Work(work)) = command::parse(line, &SETTINGS) else {
        return;
    };
    assert!(work.budget <= SETTINGS.budget);
    for pair in work.flags.chunks(2) {
        match (pair[0].as_str(), pair[1].as_str()) {
            ("--model", "m") | ("--workload", "w") => {}
            ("--metric", name) => assert!(!name.starts_with('-')),
            ("--server-args", line) => {
                let words = shlex::split(line).unwrap();
                for flag in words.iter().filter(|word| word.starts_with('-')) {
                    assert!(["--a", "--b", "--c"].contains(&flag.split('=').next().unwrap()));
                }
            }
            other => panic!("{other:?} is passed on"),
        }
    }
});
