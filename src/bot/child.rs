//! A job's process: `perfbisect` again, with no shell between and none of GitHub's credentials.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::ledger::wait_for_lock;
use crate::commands::Invocation;
use crate::error::{Error, Result};
use crate::report::{markdown, words};

/// Holds the bot's process id.
const PARENT: &str = "PERFBISECT_BOT_PID";
/// Besides tokens, these hold the files through which a step of a workflow steers the later ones.
const WITHHELD_PREFIXES: [&str; 3] = ["GITHUB_", "GH_", "ACTIONS_"];
/// A shorter token would be found inside harmless values.
const SHORTEST_SOUGHT: usize = 8;
/// For servers to stop and for a teardown to run.
const GRACE: Duration = Duration::from_secs(180);
/// As for Ctrl-C. After TERM, Slurm jobs would go on where no `cancel` in a comment could reach them.
const STOP: Signal = Signal::INT;
const ANSWER: &str = "job.md";
const LOG: &str = "job.log";

/// Keeps this process's environment and memory from the user's other processes, builds among them.
pub fn hide_the_token() -> Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)
        .map_err(|cause| {
            Error::machine(
                format!("could not hide the token from other processes: {cause}"),
                "run the bot where it may call prctl",
            )
        })?;
    Ok(())
}

/// In a job's process, asks for an orderly stop if the bot is killed: nobody could cancel it then.
pub fn end_with_the_bot() {
    #[cfg(target_os = "linux")]
    if std::env::var(PARENT).is_ok_and(|id| id == std::os::unix::process::parent_id().to_string()) {
        let _ = rustix::process::set_parent_process_death_signal(Some(STOP));
    }
}

pub struct Launcher {
    /// Found at the start, since an upgrade may replace the file while the bot polls.
    program: PathBuf,
    home: PathBuf,
    config: Option<PathBuf>,
    /// The maintainer's own, which a flag would otherwise set aside.
    server_args: Vec<String>,
    withheld: Vec<std::ffi::OsString>,
}

impl Launcher {
    pub fn new(invocation: &Invocation, home: &Path, token: Option<&str>) -> Result<Self> {
        let program = std::env::current_exe().map_err(|cause| {
            Error::machine(
                format!("could not find perfbisect's own program: {cause}"),
                "run the bot where /proc is mounted",
            )
        })?;
        let is_withheld = |name: &OsStr, value: &OsStr| {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            WITHHELD_PREFIXES.iter().any(|it| name.starts_with(it))
                || token.is_some_and(|token| {
                    value == token || token.len() >= SHORTEST_SOUGHT && value.contains(token)
                })
        };
        let server_args = crate::github::variable("PERFBISECT_SERVER_ARGS")
            .map(|args| vec![args])
            .or_else(|| invocation.config.flags.get("server_args").cloned());
        Ok(Self {
            program,
            home: home.to_owned(),
            config: invocation.config.path.clone(),
            server_args: server_args.unwrap_or_default(),
            withheld: (std::env::vars_os().filter(|(name, value)| is_withheld(name, value)))
                .map(|(name, _)| name)
                .collect(),
        })
    }

    pub fn start(&self, arguments: &[String], folder: &Path) -> Result<Child> {
        // The process inherits this lock, so the job of a bot that was killed ends before the next begins.
        let answer = wait_for_lock(&folder.join(ANSWER))?;
        let first_added = arguments.iter().position(|word| word == "--server-args");
        let (before, after) = arguments.split_at(first_added.unwrap_or(arguments.len()));
        let mut command = Command::new(&self.program);
        command.args(before);
        for own in self.server_args.iter().filter(|_| first_added.is_some()) {
            command.args(["--server-args", own]);
        }
        command.args(after).args(["--format", "markdown"]);
        for name in &self.withheld {
            command.env_remove(name);
        }
        let spawn = || {
            answer.set_len(0)?;
            command
                .env(PARENT, std::process::id().to_string())
                .env("PERFBISECT_HOME", &self.home)
                .envs(self.config.iter().map(|path| ("PERFBISECT_CONFIG", path)))
                .stdin(Stdio::null())
                .stdout(answer)
                .stderr(File::create(folder.join(LOG))?)
                // Ctrl-C then reaches the bot alone, which can tell it from the job's own end.
                .process_group(0)
                .spawn()
        };
        Ok(Child {
            process: spawn().map_err(|cause| Error::io("start a job in", folder, &cause))?,
            folder: folder.to_owned(),
        })
    }
}

/// Dropping it ends the process.
pub struct Child {
    process: std::process::Child,
    folder: PathBuf,
}

impl Child {
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().ok().flatten()
    }

    /// As Markdown, once the process has ended.
    pub fn answer(&mut self) -> Option<String> {
        let status = self.status()?;
        let report = std::fs::read(self.folder.join(ANSWER)).unwrap_or_default();
        if matches!(status.code(), Some(0 | 1 | 3)) && !report.is_empty() {
            return Some(String::from_utf8_lossy(&report).into_owned());
        }
        let tail = engine::log_tail(&self.folder.join(LOG), 20);
        let lines: Vec<String> = tail.lines().map(str::to_owned).collect();
        let error = lines.iter().rposition(|line| line.starts_with("error: "));
        Some(format!(
            "### It ended without an answer ({status})\n\n{}",
            markdown::fenced("text", &lines[error.unwrap_or(0)..])
        ))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Until it is waited for, the id can be nobody else's.
        if self.status().is_none() {
            let _ = kill_process(Pid::from_child(&self.process), STOP);
        }
        let begun = Instant::now();
        while self.status().is_none() && begun.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(20));
        }
        drop(self.process.kill());
        drop(self.process.wait());
    }
}

/// The last thing that the running job said, whichever process started it.
pub fn progress(folder: &Path) -> String {
    words::shorten(engine::log_tail(&folder.join(LOG), 1).trim(), 300)
}
