//! Finding and ending everything that one command started.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use super::table::{self, Entry};
use crate::error::{Error, Result};

/// Freeing a large model's memory after KILL can take this long.
const KILL_PATIENCE: Duration = Duration::from_secs(60);

/// The signs by which a command's processes are known. No one sign is enough: workers leave the
/// group with `setsid`, overwrite their environment with a process title, or redirect their output.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Family {
    /// The first process, and the id of the group.
    pub leader: i32,
    pub started: u64,
    /// The name of a variable that only this command's descendants inherit.
    pub marker: String,
    /// The inode of the pipe that leads to the log.
    pub pipe: u64,
}

/// A pid and a start time.
type Member = (i32, u64);

impl Family {
    /// `known` carries members from one look to the next, since they lose their parents meanwhile.
    fn living(&self, known: &mut HashSet<Member>) -> Vec<Member> {
        let own_pid = std::process::id() as i32;
        let mut others = table::all();
        others.retain(|process| process.started >= self.started && process.pid != own_pid);
        let mut members: Vec<Entry> = others
            .extract_if(.., |p| {
                (p.pid, p.started) == (self.leader, self.started)
                    || known.contains(&(p.pid, p.started))
                    || table::has_variable(p.pid, &self.marker)
                    || table::writes_to(p.pid, self.pipe)
            })
            .collect();
        // The group's number may have been recycled, so it counts only while a sure member has it.
        let group_is_ours = members.iter().any(|member| member.group == self.leader);
        members.extend(others.extract_if(.., |p| group_is_ours && p.group == self.leader));
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.pid) {
            members.extend(others.extract_if(.., |p| p.parent == parent || p.group == parent));
            next += 1;
        }
        known.extend(members.iter().map(|member| (member.pid, member.started)));
        members
            .iter()
            .filter(|m| !m.zombie)
            .map(|m| (m.pid, m.started))
            .collect()
    }

    pub fn pids(&self) -> Vec<i32> {
        let living = self.living(&mut HashSet::new()).into_iter();
        living.map(|(pid, _)| pid).collect()
    }

    /// TERM, `grace`, KILL, and then waits until all are gone. Returns how many were running.
    pub fn end(&self, grace: impl Fn() -> Duration) -> Result<usize> {
        let (mut known, mut asked) = (HashSet::new(), HashSet::new());
        let begun = Instant::now();
        let mut pause = Duration::from_millis(1);
        let mut saw_none = false;
        loop {
            let living = self.living(&mut known);
            // One look can miss a process that forks and exits while the list is being read.
            if living.is_empty() && saw_none {
                return Ok(asked.len());
            }
            saw_none = living.is_empty();
            if !saw_none && begun.elapsed() > grace() + KILL_PATIENCE {
                let pids: Vec<String> = living.iter().map(|(pid, _)| pid.to_string()).collect();
                return Err(Error::machine(
                    format!("cannot end process {}, even with KILL", pids.join(", ")),
                    "It may belong to another user or hang in a driver. End it, then run again.",
                ));
            }
            for member in living {
                if asked.insert(member) {
                    signal(member, Signal::TERM);
                    // A stopped process handles TERM only once it runs.
                    signal(member, Signal::CONT);
                } else if begun.elapsed() >= grace() {
                    signal(member, Signal::KILL);
                }
            }
            if !saw_none {
                std::thread::sleep(pause);
                pause = (pause * 2).min(Duration::from_millis(40));
            }
        }
    }
}

fn signal((pid, started): Member, signal: Signal) {
    if table::one(pid).is_some_and(|process| process.started == started)
        && let Some(pid) = Pid::from_raw(pid)
    {
        // A failure shows in the next look at the list.
        let _ = kill_process(pid, signal);
    }
}
