//! One supervised command, from its start until all that it started is gone.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::family::Family;
use super::output::Output;
use super::record::{Registration, StoredTeardown};
use super::{Ending, Finished, Supervisor, table};
use crate::error::{IoContext, Result, check_stop};
use crate::log::Log;
use crate::script::SHELL;
use crate::{Context, container, host};

/// Holds the command back until its record is on disk. If the owner dies first, it never runs.
const GATE: &str = r#"read -r PB_GATE || exit; exec "$@" </dev/null"#;

pub(super) const MARKER_PREFIX: &str = "PB_PROCESS_";

pub(crate) struct Launch<'a> {
    pub argv: Vec<OsString>,
    pub context: &'a Context,
    pub log: Option<&'a Path>,
    pub capture_stdout: bool,
    pub teardown: Option<StoredTeardown>,
}

pub(crate) struct Process {
    supervisor: Supervisor,
    child: Child,
    family: Family,
    output: Output,
    registration: Option<Registration>,
    log: PathBuf,
    dir: PathBuf,
    begun: Instant,
    memory_kills: Option<u64>,
    container: Option<String>,
    all_gone: bool,
}

impl Process {
    pub fn spawn(supervisor: &Supervisor, launch: Launch<'_>) -> Result<Self> {
        let dir = launch.context.dir();
        let failed = "start a command in";
        let (output, stdout, stderr) =
            Output::open(Log::open(launch.log)?, launch.capture_stdout).cannot(failed, dir)?;
        let pipe = rustix::fs::fstat(&stderr)
            .map_err(Into::into)
            .cannot(failed, dir)?
            .st_ino;
        // In the name, not the value, so that a perfbisect run by another carries both marks.
        let marker = format!(
            "{MARKER_PREFIX}{:016X}",
            RandomState::new().hash_one(std::process::id())
        );
        let name = marker.to_lowercase().replace("pb_process_", "perfbisect-");
        let (argv, container) = match launch.context.container() {
            Some(container) => (
                container.wrap(&name, launch.context, &launch.argv),
                Some(name),
            ),
            None => (launch.argv, None),
        };
        let mut command = Command::new(SHELL);
        launch.context.apply(&mut command);
        command
            .args(["-c", GATE, "sh"])
            .args(argv)
            .env(&marker, "1")
            .process_group(0);
        command.stdin(Stdio::piped()).stdout(stdout).stderr(stderr);
        let mut child = command.spawn().cannot(failed, dir)?;
        drop(command);

        let leader = child.id() as i32;
        let started = table::one(leader).map(|entry| entry.started);
        let gate = child.stdin.take();
        let mut process = Self {
            supervisor: supervisor.clone(),
            child,
            family: Family {
                leader,
                started: started.unwrap_or(u64::MAX),
                marker,
                pipe,
            },
            output,
            registration: None,
            log: launch.log.map(Path::to_path_buf).unwrap_or_default(),
            dir: dir.to_path_buf(),
            begun: Instant::now(),
            memory_kills: host::memory_kills(),
            container,
            all_gone: false,
        };
        // Bound after `process`, so that an early return closes the gate before waiting for the child.
        let mut gate = gate;
        started
            .ok_or(std::io::ErrorKind::NotFound.into())
            .cannot("find a child in", Path::new("/proc"))?;
        process.registration = Some(Registration::write(
            supervisor.home(),
            &process.family,
            process.container.clone(),
            launch.teardown,
        )?);
        process.begun = Instant::now();
        gate.as_mut()
            .map_or(Ok(()), |gate| gate.write_all(b"\n"))
            .cannot(failed, dir)?;
        Ok(process)
    }

    pub fn elapsed(&self) -> Duration {
        self.begun.elapsed()
    }

    pub fn has_lost_port(&self, port: u16, may_detach: bool) -> bool {
        self.family.has_lost_port(port, may_detach)
    }

    /// How the leader ended, if it has. It stays unreaped, so that the group's number is not reused.
    pub fn ending(&self) -> Option<Ending> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(Pid::from_child(&self.child)), options).ok()??;
        let signal = || status.terminating_signal().map(Ending::Signal);
        status.exit_status().map(Ending::Exit).or_else(signal)
    }

    pub fn wait(&self, timeout: Duration, stop: &AtomicBool) -> Result<Ending> {
        loop {
            check_stop(stop)?;
            if let Some(ending) = self.ending() {
                return Ok(ending);
            }
            if self.elapsed() >= timeout {
                return Ok(Ending::TimedOut(timeout));
            }
            std::thread::sleep(poll_interval(self.elapsed()));
        }
    }

    /// Ends whatever still runs, and waits until it is gone.
    pub fn end(&mut self, stop: &AtomicBool) -> Result<()> {
        if !self.all_gone {
            self.family.end(|| self.supervisor.grace(stop))?;
            self.container
                .iter()
                .for_each(|name| container::remove(name));
            self.all_gone = true;
            let _ = self.child.wait();
        }
        Ok(())
    }

    pub fn finish(&mut self, ending: Ending, stop: &AtomicBool) -> Result<Finished> {
        let seconds = self.elapsed().as_secs_f64();
        self.end(stop)?;
        let mut collected = self.output.finish();
        collected
            .log
            .error
            .take()
            .map_or(Ok(()), Err)
            .cannot("write", &self.log)?;
        Ok(Finished {
            ending,
            seconds,
            stdout: String::from_utf8_lossy(&std::mem::take(&mut collected.stdout)).into_owned(),
            stdout_truncated: collected.stdout_truncated,
            tail: collected.log.tail(),
            log: self.log.clone(),
            dir: self.dir.clone(),
            memory_was_short: host::memory_kills() > self.memory_kills,
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        match self.end(&AtomicBool::new(false)) {
            Ok(()) => {
                drop(self.output.finish());
                self.registration
                    .take()
                    .into_iter()
                    .for_each(Registration::remove);
            }
            // The record stays, so that the next run tries again.
            Err(error) => tracing::warn!("{error}"),
        }
    }
}

/// About 1% of the time so far, so that polling hardly adds to a measured duration.
pub(crate) fn poll_interval(elapsed: Duration) -> Duration {
    (elapsed / 100).clamp(Duration::from_millis(2), Duration::from_millis(50))
}
