//! A stand-in for the workers that real engines fork and that keep the GPU when they are missed.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::Worker;

/// Returns once the worker's id is in the file. One that nobody ends exits after five minutes.
pub fn fork(worker: Worker, pid_file: &Path) -> io::Result<Child> {
    let trap = if worker == Worker::IgnoresTerm {
        "trap '' TERM; "
    } else {
        ""
    };
    let script = format!(r#"{trap}echo $$ >>"$1" && echo && exec sleep 300"#);
    let mut command = Command::new("sh");
    command
        .args(["-c", &script, "worker"])
        .arg(pid_file)
        .stdin(Stdio::null())
        .stdout(Stdio::piped());
    if worker == Worker::LeavesGroup {
        command.process_group(0);
    }
    let mut child = command.spawn()?;
    if let Some(mut stdout) = child.stdout.take() {
        stdout.read_exact(&mut [0])?;
    }
    Ok(child)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use rustix::process::{Pid, Signal, getpgid, getpgrp, kill_process};

    use super::*;

    #[test]
    fn each_kind_of_worker_escapes_in_its_own_way() {
        let folder = tempfile::tempdir().unwrap();
        let pid_file = folder.path().join("worker.pid");
        for (worker, in_group, ended_by) in [
            (Worker::Plain, true, Signal::TERM),
            (Worker::IgnoresTerm, true, Signal::KILL),
            (Worker::LeavesGroup, false, Signal::TERM),
        ] {
            let mut child = fork(worker, &pid_file).unwrap();
            let pid = Pid::from_child(&child);
            let group = getpgid(Some(pid)).unwrap();
            kill_process(pid, Signal::TERM).unwrap();
            if ended_by == Signal::KILL {
                std::thread::sleep(std::time::Duration::from_millis(100));
                child.kill().unwrap();
            }
            assert_eq!(child.wait().unwrap().signal(), Some(ended_by.as_raw()));
            assert_eq!(group == getpgrp(), in_group);
            let recorded = std::fs::read_to_string(&pid_file).unwrap();
            assert_eq!(recorded.lines().last().unwrap(), child.id().to_string());
        }
    }
}
