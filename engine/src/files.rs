//! File chores shared by the build cache, the clones and the process records.

use std::collections::HashSet;
use std::fs::{self, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use crate::error::{IoContext, Result};

/// A name that is safe as a path whatever the parts hold: 80 bits of their hash.
pub(crate) fn key_of<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part);
    }
    hash.finalize()[..10]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

pub(crate) fn create_dir(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).cannot("create", dir)
}

/// Creates the folder that `file` belongs in, and returns it.
pub(crate) fn create_parent(file: &Path) -> Result<&Path> {
    let parent = file.parent().unwrap_or(Path::new("."));
    create_dir(parent).map(|()| parent)
}

/// What `dir` holds; nothing if it is missing.
pub(crate) fn children(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect()
}

/// Replaces `path` in one step, so that a reader sees all of the value or none.
pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let dir = create_parent(path)?;
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(&serde_json::to_vec(value)?)?;
        file.as_file()
            .set_permissions(Permissions::from_mode(0o644))?;
        file.persist(path)?;
        Ok(())
    };
    write().cannot("write", path)
}

/// A missing or damaged file reads as nothing.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Visits `root` and all below it, each folder before its contents, without following links.
fn walk(root: &Path, mut visit: impl FnMut(&Path, &Metadata)) {
    let mut pending = vec![root.to_path_buf()];
    while let Some(path) = pending.pop() {
        let Ok(metadata) = path.symlink_metadata() else {
            continue;
        };
        visit(&path, &metadata);
        if metadata.is_dir() {
            pending.extend(children(&path));
        }
    }
}

/// Bytes on disk, counting each hard-linked file once.
pub(crate) fn disk_use(root: &Path) -> u64 {
    let (mut bytes, mut linked) = (0, HashSet::new());
    walk(root, |_, metadata| {
        if metadata.nlink() == 1 || linked.insert(metadata.ino()) {
            bytes += metadata.blocks() * 512;
        }
    });
    bytes
}

/// Removes a file or a tree, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let Ok(metadata) = path.symlink_metadata() else {
        return Ok(());
    };
    if !metadata.is_dir() {
        return fs::remove_file(path).cannot("remove", path);
    }
    fs::remove_dir_all(path)
        .or_else(|_| {
            // Bazel and Go leave read-only folders behind.
            walk(path, |dir, metadata| {
                if metadata.is_dir() {
                    let _ = fs::set_permissions(dir, Permissions::from_mode(0o700));
                }
            });
            fs::remove_dir_all(path)
        })
        .cannot("remove", path)
}

/// Whether [`key_of`] could have made `name`. The home may hold folders that are not ours to remove.
pub(crate) fn is_key(name: &str) -> bool {
    name.len() == 20 && name.chars().all(|c| c.is_ascii_hexdigit())
}
