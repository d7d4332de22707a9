//! One command line, and the process that runs it.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::{Outcome, PATIENCE, World, poll};

const PROGRAM: &str = env!("CARGO_BIN_EXE_perfbisect");

/// Each method that adds to it returns a copy, so that one call can be repeated and varied.
#[derive(Clone)]
pub struct Call<'w> {
    world: &'w World,
    program: &'static str,
    args: Vec<String>,
    env: Vec<(String, String)>,
    patience: Duration,
}

impl<'w> Call<'w> {
    pub(super) fn new(world: &'w World) -> Self {
        Self {
            world,
            program: PROGRAM,
            args: Vec::new(),
            env: Vec::new(),
            patience: PATIENCE,
        }
    }

    /// Another program, in the surroundings that perfbisect would have.
    pub(super) fn of(world: &'w World, program: &'static str) -> Self {
        Self {
            program,
            ..Self::new(world)
        }
    }

    /// `line` is split as a shell would split it.
    pub fn args(&self, line: &str) -> Self {
        let mut call = self.clone();
        call.args.extend(shlex::split(line).unwrap());
        call
    }

    /// `value` stays one word.
    pub fn flag(&self, name: &str, value: &str) -> Self {
        let mut call = self.clone();
        call.args.extend([name.to_owned(), value.to_owned()]);
        call
    }

    pub fn env(&self, name: &str, value: &str) -> Self {
        let mut call = self.clone();
        call.env.push((name.to_owned(), value.to_owned()));
        call
    }

    pub fn allow(&self, patience: Duration) -> Self {
        Self {
            patience,
            ..self.clone()
        }
    }

    pub fn as_json(&self) -> Self {
        self.flag("--format", "json")
    }

    #[track_caller]
    pub fn text(&self) -> Outcome {
        self.start().finish()
    }

    #[track_caller]
    pub fn json(&self) -> Outcome {
        self.as_json().text()
    }

    pub fn start(&self) -> Running {
        // Files, because a process that outlives perfbisect would keep a pipe open.
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let mut command = self.command();
        command
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        Running {
            child: command.spawn().unwrap(),
            stdout,
            stderr,
            patience: self.patience,
        }
    }

    pub fn command(&self) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let own = Path::new(PROGRAM).parent().unwrap().to_owned();
        let path = std::env::join_paths(
            [self.world.path("programs"), own]
                .into_iter()
                .chain(std::env::split_paths(&inherited)),
        );
        let mut command = Command::new(self.program);
        self.world.isolate(&mut command);
        command
            .args(&self.args)
            .stdin(Stdio::null())
            .env("PATH", path.unwrap())
            .env("WORLD", self.world.path(""))
            .env("PERFBISECT_HOME", self.world.path("home"))
            .envs(self.env.iter().cloned());
        command
    }
}

pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    patience: Duration,
}

impl Running {
    /// Fails if perfbisect ends first.
    #[track_caller]
    pub fn wait_until(&mut self, mut happened: impl FnMut() -> bool) {
        self.wait_unless_it_ends(&mut happened);
        assert!(happened(), "waited in vain: {}", self.so_far());
    }

    pub fn wait_unless_it_ends(&mut self, mut happened: impl FnMut() -> bool) {
        poll(self.patience, || happened() || self.has_ended());
    }

    /// Signals perfbisect alone, and none of its children.
    #[track_caller]
    pub fn stop_with(mut self, signal: Signal) -> Outcome {
        // Once it is reaped, its id may be another's.
        if !self.has_ended() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
        self.finish()
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let ended = poll(self.patience, || self.has_ended());
        let outcome = self.so_far();
        assert!(ended, "it does not end: {outcome}");
        assert!(!outcome.stderr.contains("panicked"), "{outcome}");
        outcome
    }

    fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    fn so_far(&mut self) -> Outcome {
        Outcome {
            code: self
                .child
                .try_wait()
                .unwrap()
                .and_then(|status| status.code()),
            stdout: fs::read_to_string(&self.stdout).unwrap(),
            stderr: fs::read_to_string(&self.stderr).unwrap(),
        }
    }
}

impl Drop for Running {
    /// Whatever it leaves behind is ended when its world is dropped.
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}
