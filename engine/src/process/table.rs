//! The operating system's list of processes: `/proc` on Linux, sysinfo elsewhere.

use std::fs;
use std::path::Path;

use rustix::process::{Pid, getpgid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

const HAS_PROC: bool = cfg!(target_os = "linux");

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    /// With the pid, this names one process for the length of a boot.
    pub started: u64,
    /// A zombie holds no resources, and may never be reaped where PID 1 is not an init.
    pub zombie: bool,
}

pub(super) fn all() -> Vec<Entry> {
    if !HAS_PROC {
        return portable(ProcessesToUpdate::All);
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| one(entry.file_name().to_str()?.parse().ok()?))
        .collect()
}

pub(super) fn one(pid: i32) -> Option<Entry> {
    if !HAS_PROC {
        return portable(ProcessesToUpdate::Some(&[sysinfo::Pid::from_u32(
            pid as u32,
        )]))
        .pop();
    }
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The program's name comes before, and may itself hold spaces and brackets.
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let threads: u32 = fields.get(17)?.parse().ok()?;
    Some(Entry {
        pid,
        parent: fields[1].parse().ok()?,
        group: fields[2].parse().ok()?,
        started: fields.get(19)?.parse().ok()?,
        // The main thread turns zombie while the others still hold memory and ports.
        zombie: matches!(fields[0], "Z" | "X") && threads <= 1,
    })
}

fn portable(which: ProcessesToUpdate<'_>) -> Vec<Entry> {
    let mut system = System::new();
    system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing().without_tasks());
    let entry = |process: &sysinfo::Process| {
        let pid = process.pid().as_u32() as i32;
        Some(Entry {
            pid,
            parent: process.parent().map_or(0, |parent| parent.as_u32() as i32),
            group: getpgid(Some(Pid::from_raw(pid)?))
                .ok()?
                .as_raw_nonzero()
                .get(),
            started: process.start_time(),
            zombie: process.status() == ProcessStatus::Zombie,
        })
    };
    system.processes().values().filter_map(entry).collect()
}

pub(super) fn has_variable(pid: i32, name: &str) -> bool {
    let prefix = format!("{name}=");
    let matches = |variable: &[u8]| variable.starts_with(prefix.as_bytes());
    if HAS_PROC {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        return environment.split(|byte| *byte == 0).any(matches);
    }
    let (mut system, pid) = (System::new(), sysinfo::Pid::from_u32(pid as u32));
    let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
    system
        .process(pid)
        .is_some_and(|p| p.environ().iter().any(|v| matches(v.as_encoded_bytes())))
}

/// Whether the process's stdout or stderr is the pipe with this inode.
pub(super) fn writes_to(pid: i32, pipe: u64) -> bool {
    let name = format!("pipe:[{pipe}]");
    let target = |fd: &u8| fs::read_link(format!("/proc/{pid}/fd/{fd}"));
    [1, 2]
        .iter()
        .any(|fd| target(fd).is_ok_and(|target| target == Path::new(&name)))
}

pub(super) fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").map_or_else(
        |_| System::boot_time().to_string(),
        |id| id.trim().to_owned(),
    )
}

/// Containers share a boot but number their processes apart.
pub(super) fn pid_namespace() -> String {
    fs::read_link("/proc/self/ns/pid")
        .unwrap_or_default()
        .display()
        .to_string()
}
