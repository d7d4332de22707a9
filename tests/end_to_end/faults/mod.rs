//! A bad night. Whatever happens, no finished trial is lost, no process is left and no verdict is wrong.
//!
//! `tests/fixtures/faults.c` injects what would otherwise take root or luck.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod builds;
mod disk;
mod inputs;
pub mod kills;
mod machine;
mod store;
mod surroundings;

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::world::{Call, Outcome, World};

static INJECTOR: LazyLock<String> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let draft = folder.join(format!("faults-{}.so", std::process::id()));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/faults.c");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", source, "-ldl", "-o"])
        .arg(&draft);
    assert!(cc.status().unwrap().success());
    fs::rename(draft, folder.join("faults.so")).unwrap();
    folder.join("faults.so").display().to_string()
});

fn injecting<'w>(call: &Call<'w>, fault: &str, value: &str) -> Call<'w> {
    call.env("LD_PRELOAD", &INJECTOR).env(fault, value)
}

struct Dice(ChaCha8Rng);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    fn below(&mut self, limit: usize) -> usize {
        (self.0.next_u64() % limit as u64) as usize
    }
}

/// The report of a run that found this culprit, and gave up no version.
#[track_caller]
fn finds_only(call: &Call<'_>, culprit: &str) -> Value {
    let report = call.json().blames(&[culprit]);
    assert_eq!(report["untestable"], json!([]), "{report:#}");
    report
}

/// The numbers of the trials that a call said were finished.
fn reported_trials(outcome: &Outcome) -> Vec<usize> {
    let number = |line: &str| {
        let (number, rest) = line.strip_prefix("trial ")?.split_once(", ")?;
        rest.contains(": ").then(|| number.parse().ok())?
    };
    outcome.stderr.lines().filter_map(number).collect()
}

/// Each trial's row as text, from a store that is sound and holds each trial once and whole.
#[track_caller]
fn stored_trials(world: &World) -> Vec<String> {
    // Opening a store plays back a killed writer's journal, which is the next run's job.
    let aside = tempfile::tempdir().unwrap();
    for name in ["store.sqlite", "store.sqlite-journal"] {
        drop(fs::copy(
            world.path("home").join(name),
            aside.path().join(name),
        ));
    }
    let store = Connection::open(aside.path().join("store.sqlite")).unwrap();
    let texts = |query: &str| -> Vec<String> {
        let mut select = store.prepare(query).unwrap();
        let rows = select.query_map([], |row| row.get(0)).unwrap();
        rows.map(Result::unwrap).collect()
    };
    assert_eq!(texts("PRAGMA integrity_check"), ["ok"]);
    if texts("SELECT name FROM sqlite_schema").is_empty() {
        return Vec::new();
    }
    for fault in [
        "PRAGMA foreign_key_check",
        "SELECT log FROM trials GROUP BY log HAVING count(*) > 1",
        "SELECT log FROM trials WHERE id NOT IN (SELECT trial FROM readings)",
        "SELECT failure FROM trials WHERE failure NOT NULL",
        "SELECT failure FROM builds WHERE failure NOT NULL",
    ] {
        assert_eq!(texts(fault), [""; 0], "{fault}");
    }
    texts("SELECT json_array(id, run, version, step, started_at, seconds) FROM trials ORDER BY id")
}

/// The command lines of all that still runs with this world's variables, noted anywhere or not.
fn processes_left(world: &World) -> Vec<String> {
    let mark = [b"WORLD=", world.path("").as_os_str().as_bytes()].concat();
    let read = |process: &Path, name| fs::read(process.join(name)).unwrap_or_default();
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes
        .map(|entry| entry.path())
        .filter(|process| {
            let environment = read(process, "environ");
            environment.split(|byte| *byte == 0).any(|it| it == mark)
        })
        .map(|process| String::from_utf8_lossy(&read(&process, "cmdline")).replace('\0', " "))
        .collect()
}

/// The call, started by a shell that has first run `prelude`.
fn after(prelude: &str, call: &Call<'_>) -> Command {
    let inner = call.command();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!(r#"{prelude}; exec "$@""#), "sh"])
        .arg(inner.get_program())
        .args(inner.get_args())
        .current_dir(inner.get_current_dir().unwrap());
    for (name, value) in inner.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell
}

fn outcome_of(command: &mut Command) -> Outcome {
    let output = command.output().unwrap();
    Outcome {
        code: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}
