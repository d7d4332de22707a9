//! Whose process listens on a port, from Linux's `/proc`.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::family::Family;
use super::table;

const LISTENING: &str = "0A";
/// A container's processes and ports belong to one of these, and not to the command that asked for them.
const CONTAINER_RUNTIMES: [&str; 5] = [
    "containerd-shim",
    "dockerd",
    "docker-proxy",
    "conmon",
    "rootlesskit",
];
/// Programs that have their work done by a process which is not their child.
const CLIENTS: [&str; 6] = ["docker", "podman", "nerdctl", "sudo", "srun", "ssh"];

struct Socket {
    /// As the links in `/proc/PID/fd` name it.
    link: String,
    belongs_to_root: bool,
}

impl Family {
    /// Whether something that the command did not start listens on the port. With `may_detach`, it may
    /// have left its server to a service manager. A port with no listener is forwarded by the kernel.
    pub fn has_lost_port(&self, port: u16, may_detach: bool) -> bool {
        let own = self.pids();
        // A process that has gained privileges hides its files, and belongs to root in `/proc`.
        let is_hidden = |pid: &i32| {
            let folder = fs::metadata(format!("/proc/{pid}/fd"));
            folder.is_ok_and(|folder| folder.uid() != rustix::process::geteuid().as_raw())
        };
        let delegates = may_detach
            || own
                .iter()
                .any(|pid| CLIENTS.contains(&&*name(*pid)) || is_hidden(pid));
        let is_foreign = |socket: &Socket| {
            if own.iter().any(|pid| holds(*pid, socket)) {
                return false;
            }
            let Some(holder) = table::all()
                .into_iter()
                .find(|process| holds(process.pid, socket))
            else {
                // It is another user's.
                return !(delegates || socket.belongs_to_root);
            };
            let is_a_delegate =
                delegates && (holder.started >= self.started || name(holder.pid) == "ssh");
            let mut ancestors =
                std::iter::successors(Some(holder), |child| table::one(child.parent));
            !is_a_delegate
                && !ancestors.any(|process| {
                    CONTAINER_RUNTIMES.contains(&&*name(process.pid)) && !encloses_us(process.pid)
                })
        };
        sockets_on(port).iter().any(is_foreign)
    }
}

/// Where perfbisect itself runs in a container, its runtime is above every process there.
fn encloses_us(pid: i32) -> bool {
    let own = table::one(std::process::id() as i32);
    std::iter::successors(own, |child| table::one(child.parent)).any(|process| process.pid == pid)
}

/// The sockets that a client of 127.0.0.1 could reach.
fn sockets_on(port: u16) -> Vec<Socket> {
    let tables = ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/net/{table}")));
    let socket = |line: &str| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let (address, own_port) = fields.get(1)?.split_once(':')?;
        let is_reached =
            address.ends_with("0100007F") || address.bytes().all(|digit| digit == b'0');
        let listens = u16::from_str_radix(own_port, 16) == Ok(port) && *fields.get(3)? == LISTENING;
        (listens && is_reached).then_some(Socket {
            link: format!("socket:[{}]", fields.get(9)?),
            belongs_to_root: *fields.get(7)? == "0",
        })
    };
    let lines = tables.iter().flatten().flat_map(|table| table.lines());
    lines.filter_map(socket).collect()
}

fn holds(pid: i32, socket: &Socket) -> bool {
    let files = fs::read_dir(format!("/proc/{pid}/fd"))
        .into_iter()
        .flatten()
        .flatten();
    let mut targets = files.filter_map(|file| fs::read_link(file.path()).ok());
    targets.any(|target| target.as_os_str() == socket.link.as_str())
}

fn name(pid: i32) -> String {
    let name = fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
    name.trim().to_owned()
}
