//! The one supervisor, through which every long-running process is started and ended.

mod child;
mod family;
mod listener;
mod output;
mod record;
mod table;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(crate) use child::{Launch, Process, poll_interval};
pub(crate) use record::StoredTeardown;
pub use record::{Orphans, clean_up_orphans};

use crate::error::{Error, IoContext, Result, check_stop};
use crate::trouble::{self, Stage};
use crate::{Context, Script, files};

const DEFAULT_GRACE: Duration = Duration::from_secs(10);
/// Somebody who pressed Ctrl-C is waiting.
const GRACE_AFTER_INTERRUPT: Duration = Duration::from_secs(2);
const PAUSES_AFTER_NETWORK_FAULTS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];
const TEARDOWN_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    TimedOut(Duration),
}

/// Reads after a subject: "the build exited with status 2".
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(status) => write!(f, "exited with status {status}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut(limit) => write!(f, "did not finish within {} s", limit.as_secs_f64()),
        }
    }
}

/// A command that has ended, with all that it started.
#[derive(Debug, Clone)]
pub struct Finished {
    pub ending: Ending,
    pub seconds: f64,
    /// The first 64 MiB. It is in the log too.
    pub stdout: String,
    pub stdout_truncated: bool,
    /// The last 200 lines of stdout and stderr, safe to show.
    pub tail: String,
    pub log: PathBuf,
    pub(crate) dir: PathBuf,
    /// The kernel killed some process for memory while this ran.
    pub(crate) memory_was_short: bool,
}

impl Finished {
    pub fn success(&self) -> bool {
        self.ending == Ending::Exit(0)
    }

    /// The error that should stop the run, if the machine is why `script` failed.
    pub fn trouble(&self, script: &Script) -> Option<Error> {
        trouble::diagnose(self, script.flag(), Stage::Trial)
    }
}

#[derive(Debug, Clone)]
pub struct Supervisor {
    home: PathBuf,
    grace: Duration,
}

impl Supervisor {
    /// Creates `home` if need be.
    pub fn new(home: &Path) -> Result<Self> {
        files::create_dir(home)?;
        Ok(Self {
            home: home.canonicalize().cannot("open", home)?,
            grace: DEFAULT_GRACE,
        })
    }

    /// The time between TERM and KILL: 10 s unless set.
    pub fn with_grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Runs `script` to its end, appending its output to `log`, then ends whatever it left running.
    pub fn run(
        &self,
        script: &Script,
        context: &Context,
        log: &Path,
        timeout: Duration,
        stop: &AtomicBool,
    ) -> Result<Finished> {
        let launch = Launch {
            argv: script.argv(),
            context,
            log: Some(log),
            capture_stdout: true,
            teardown: None,
        };
        self.complete(launch, timeout, stop)
    }

    /// Runs a preset's `check`.
    pub fn check_tools(&self, check: &str, variant: &str, stop: &AtomicBool) -> Result<()> {
        let argv = ["env", &format!("PB_VARIANT={variant}"), "sh", "-c", check];
        self.require(&argv, None, TEARDOWN_TIMEOUT, stop)
            .map(drop)
            .map_err(|error| match error.kind {
                crate::ErrorKind::Interrupted => error,
                _ => Error::machine(
                    format!("the preset's tools cannot do its build: {}", error.message),
                    "Upgrade them, as with `uv self update`.",
                ),
            })
    }

    /// Runs a tool of the machine's own, whose failure no version is to blame for.
    pub(crate) fn require(
        &self,
        argv: &[&str],
        log: Option<&Path>,
        timeout: Duration,
        stop: &AtomicBool,
    ) -> Result<Finished> {
        let context = Context::new(&self.home);
        let finished = self.outlasting_faults(
            || Launch {
                argv: argv.iter().map(Into::into).collect(),
                context: &context,
                log,
                capture_stdout: true,
                teardown: None,
            },
            timeout,
            stop,
        )?;
        match finished.ending {
            Ending::Exit(0) => Ok(finished),
            Ending::Exit(127) => Err(Error::machine(
                format!("`{}` is not installed", argv[0]),
                "Install it, or add it to PATH.",
            )),
            ending => Err(
                trouble::diagnose(&finished, &format!("`{}`", argv[0]), Stage::Build)
                    .unwrap_or_else(|| {
                        let said = crate::log::last_lines(finished.tail.as_bytes(), 4);
                        Error::machine(
                            format!("`{}` {ending}: {said}", argv[..2].join(" ")),
                            "Mend the cause, and run again.",
                        )
                    }),
            ),
        }
    }

    /// Runs it again, twice at most, for as long as the network is why it fails.
    pub(crate) fn outlasting_faults<'a>(
        &self,
        launch: impl Fn() -> Launch<'a>,
        timeout: Duration,
        stop: &AtomicBool,
    ) -> Result<Finished> {
        for pause in PAUSES_AFTER_NETWORK_FAULTS {
            let finished = self.complete(launch(), timeout, stop)?;
            if !trouble::is_network(&finished) {
                return Ok(finished);
            }
            std::thread::sleep(pause);
        }
        self.complete(launch(), timeout, stop)
    }

    pub(crate) fn complete(
        &self,
        launch: Launch<'_>,
        timeout: Duration,
        stop: &AtomicBool,
    ) -> Result<Finished> {
        check_stop(stop)?;
        let mut process = Process::spawn(self, launch)?;
        let ending = process.wait(timeout, stop);
        if ending.is_err() {
            process.end(stop)?;
        }
        let finished = process.finish(ending?, stop)?;
        if !finished.success() {
            // A shutdown signals every process at once: that is not the version's failure.
            check_stop(stop)?;
        }
        Ok(finished)
    }

    /// Runs a teardown, which no interrupt cuts short. Returns a warning if it fails.
    pub fn tear_down(&self, script: &Script, context: &Context, log: &Path) -> Option<String> {
        let flag = script.flag();
        match self.run(
            script,
            &context.outside(),
            log,
            TEARDOWN_TIMEOUT,
            &AtomicBool::new(false),
        ) {
            Ok(finished) if finished.success() => None,
            Ok(finished) => Some(format!("{flag} {}; see {}", finished.ending, log.display())),
            Err(error) => Some(format!("{flag} failed: {error}")),
        }
    }

    pub(crate) fn home(&self) -> &Path {
        &self.home
    }

    fn grace(&self, stop: &AtomicBool) -> Duration {
        match stop.load(Ordering::Relaxed) {
            true => self.grace.min(GRACE_AFTER_INTERRUPT),
            false => self.grace,
        }
    }
}
