//! The folder through which the controller and one worker talk. Each file has one writer, and appears whole.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use engine::Host;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cli::cluster_options::Executor;
use crate::error::{Error, Result};

const HELLO: &str = "hello.json";
const TICKET: &str = "ticket.json";
const DISMISSED: &str = "dismissed";
const LEFT: &str = "left";
const ALIVE: &str = "alive";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It builds too, where there are no builders.
    Trials,
    Builds,
    /// It only says what kind of machine it got.
    Look,
}

const ROLES: [(Role, &str); 3] = [
    (Role::Trials, "trials"),
    (Role::Builds, "builds"),
    (Role::Look, "look"),
];
const EXECUTORS: [(Executor, &str); 2] = [(Executor::Local, "local"), (Executor::Slurm, "slurm")];

/// A worker's first word: where it runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub release: String,
    /// Named after all the nodes of its allocation.
    pub host: Host,
    pub device: String,
}

#[derive(Clone, Debug)]
pub struct Desk {
    path: PathBuf,
    pub name: String,
    pub executor: Executor,
    pub role: Role,
    /// No two workers of one role have the same at once.
    pub slot: u32,
}

pub fn token() -> String {
    format!("{:012x}", RandomState::new().hash_one(0) >> 16)
}

impl Desk {
    pub fn create(folder: &Path, executor: Executor, role: Role, slot: u32) -> Result<Self> {
        let name = format!(
            "{}-{}-{slot}-{}",
            spelling(&EXECUTORS, executor),
            spelling(&ROLES, role),
            token()
        );
        let path = folder.join(&name);
        fs::create_dir_all(&path).map_err(|cause| Error::io("create", &path, &cause))?;
        Ok(Self {
            path,
            name,
            executor,
            role,
            slot,
        })
    }

    pub fn at(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let [executor, role, slot, _] = name.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        path.is_dir().then_some(Self {
            path: path.to_owned(),
            name: name.to_owned(),
            executor: EXECUTORS.iter().find(|known| known.1 == executor)?.0,
            role: ROLES.iter().find(|known| known.1 == role)?.0,
            slot: slot.parse().ok()?,
        })
    }

    pub fn all_in(folder: &Path) -> Vec<Self> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut desks: Vec<Self> = entries.filter_map(|it| Self::at(&it.path())).collect();
        desks.sort_by(|a, b| a.name.cmp(&b.name));
        desks
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Beside the desk, which it outlasts.
    pub fn log(&self) -> PathBuf {
        self.path.with_extension("log")
    }

    /// Its token makes it this desk's alone, even where Slurm hands out a job's number again.
    pub fn job_name(&self) -> String {
        let own = self.name.split_once('-').map_or("", |(_, rest)| rest);
        format!("perfbisect-{own}")
    }

    /// Listing the folder also makes an NFS client forget which files it took to be missing.
    fn names(&self) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(&self.path)?.flatten();
        Ok(entries
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .collect())
    }

    fn has(&self, name: &str) -> bool {
        self.names()
            .is_ok_and(|names| names.iter().any(|known| known == name))
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let bytes = self.has(name).then(|| fs::read(self.path.join(name)))?;
        serde_json::from_slice(&bytes.ok()?).ok()
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write_text(name, secrets::to_json(value))
    }

    /// Only the user can read it.
    fn write_text(&self, name: &str, text: serde_json::Result<String>) -> Result<()> {
        let path = self.path.join(name);
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
            file.write_all(text?.as_bytes())?;
            file.as_file().sync_all()?;
            Ok(file.persist(&path).map(drop)?)
        };
        write().map_err(|cause| Error::io("write", &path, &cause))
    }

    pub fn say_hello(&self, hello: &Hello) -> Result<()> {
        self.write(HELLO, hello)
    }

    pub fn hello(&self) -> Option<Hello> {
        self.read(HELLO)
    }

    /// The ticket is the controller's own note of the errand, for a controller that comes after it.
    /// It is written second, so that none waits for an errand that was never given.
    pub fn give(&self, id: &str, errand: &impl Serialize, ticket: &impl Serialize) -> Result<()> {
        self.write_text(&format!("errand-{id}"), serde_json::to_string(errand))?;
        self.write(TICKET, &(id, ticket))
    }

    pub fn ticket<T: DeserializeOwned>(&self) -> Option<(String, T)> {
        self.read(TICKET)
    }

    /// An errand holds the user's commands and variables unmasked, so it is removed as it is read.
    pub fn take_errand(&self) -> Option<(String, Vec<u8>)> {
        let names = self.names().ok()?;
        let name = names.iter().find(|name| name.starts_with("errand-"))?;
        let path = self.path.join(name);
        let bytes = fs::read(&path).ok()?;
        fs::remove_file(&path).ok()?;
        Some((name["errand-".len()..].to_owned(), bytes))
    }

    pub fn write_report(&self, id: &str, report: &impl Serialize) -> Result<()> {
        self.write(&format!("report-{id}"), report)
    }

    pub fn report<T: DeserializeOwned>(&self, id: &str) -> Option<T> {
        self.read(&format!("report-{id}"))
    }

    /// A ticket that cannot be removed is read again later, and its trials are then known by their logs.
    pub fn forget_errand(&self, id: &str) {
        for name in [TICKET, &format!("report-{id}"), &format!("errand-{id}")] {
            drop(fs::remove_file(self.path.join(name)));
        }
    }

    /// A worker leaves once it sees this, whether or not its scheduler can be reached.
    pub fn dismiss(&self) {
        drop(File::create(self.path.join(DISMISSED)));
        while self.take_errand().is_some() {}
    }

    pub fn is_dismissed(&self) -> bool {
        match self.names() {
            Ok(names) => names.iter().any(|name| name == DISMISSED),
            Err(cause) => cause.kind() == io::ErrorKind::NotFound,
        }
    }

    /// The worker's word that it ends of its own accord.
    pub fn leave(&self) {
        drop(File::create(self.path.join(LEFT)));
    }

    pub fn was_left(&self) -> bool {
        self.has(LEFT)
    }

    /// A local worker holds this for as long as it lives.
    pub fn occupy(&self) -> Result<File> {
        let path = self.path.join(ALIVE);
        let held = File::create(&path).and_then(|file| file.lock().map(|()| file));
        held.map_err(|cause| Error::io("lock", &path, &cause))
    }

    pub fn is_occupied(&self) -> bool {
        File::open(self.path.join(ALIVE))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn remove(&self) {
        drop(fs::remove_dir_all(&self.path));
    }
}

fn spelling<T: PartialEq>(table: &[(T, &'static str)], value: T) -> &'static str {
    let known = table.iter().find(|known| known.0 == value);
    known.map_or("", |known| known.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_errand_leaves_no_file_once_it_is_read_and_its_ticket_outlasts_the_controller() {
        let folder = tempfile::tempdir().unwrap();
        let desk = Desk::create(folder.path(), Executor::Slurm, Role::Builds, 3).unwrap();
        desk.give("a1", &"the secret", &"build v2").unwrap();
        let (id, errand) = desk.take_errand().unwrap();
        assert_eq!((id.as_str(), &errand[..]), ("a1", &b"\"the secret\""[..]));
        assert_eq!(desk.names().unwrap(), [TICKET]);

        fs::write(desk.log(), "").unwrap();
        let [again] = &Desk::all_in(folder.path())[..] else {
            panic!("the log was taken for a desk");
        };
        assert_eq!((again.role, again.slot), (Role::Builds, 3));
        assert_eq!(again.ticket(), Some((id, "build v2".to_owned())));
        assert!(!again.is_dismissed());
        desk.remove();
        assert!(again.is_dismissed());
    }
}
