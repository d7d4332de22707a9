//! A real checkout of one commit, which borrows the clone's objects.

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use super::Version;
use super::git::Git;
use super::mirror::Mirror;
use crate::error::{IoContext, Result};
use crate::log::Log;
use crate::{Finished, files};

/// Returns the failed step if the commit's submodules cannot be had, which may be the commit's
/// own fault. Nothing else here can be.
pub(super) fn check_out(
    mirror: &Mirror,
    version: &Version,
    dir: &Path,
    log: &Path,
    stop: &AtomicBool,
) -> Result<Option<Finished>> {
    check_out_files(mirror, version, dir, stop)?;
    if !dir.join(".gitmodules").is_file() {
        return Ok(None);
    }
    let mut git = mirror.source.git.clone();
    if Path::new(&mirror.source.location).is_absolute()
        || mirror.source.location.starts_with("file://")
    {
        // Only a repository that is itself on this machine may name others that are.
        git = git.with("protocol.file.allow", "always");
    }
    let update = ["submodule", "update", "--init", "--recursive", "--checkout"];
    if let Some(offline) = with_local_submodules(&git, mirror, dir) {
        if offline.run(dir, &update, stop)?.success() {
            return Ok(None);
        }
        files::remove(dir)?;
        files::create_dir(dir)?;
        check_out_files(mirror, version, dir, stop)?;
    }
    let mut updated = git.run(dir, &update, stop)?;
    Log::open(Some(log))?.append(format!("{}\n", updated.tail).as_bytes());
    updated.log = log.to_path_buf();
    Ok(Some(updated).filter(|updated| !updated.success()))
}

/// Applies each patch that fits this version, and returns the names of those.
pub(super) fn apply(
    mirror: &Mirror,
    patches: &[(String, String)],
    dir: &Path,
    stop: &AtomicBool,
) -> Result<Vec<String>> {
    let (mut applied, file) = (Vec::new(), dir.join(".git/perfbisect.patch"));
    for (name, text) in patches {
        fs::write(&file, text).cannot("write", &file)?;
        if mirror
            .source
            .git
            .run(
                dir,
                &[Path::new("apply"), Path::new("--ignore-whitespace"), &file],
                stop,
            )?
            .success()
        {
            applied.push(name.clone());
        }
    }
    Ok(applied)
}

fn check_out_files(
    mirror: &Mirror,
    version: &Version,
    dir: &Path,
    stop: &AtomicBool,
) -> Result<()> {
    let git = &mirror.source.git;
    git.require(dir, &["init", "--quiet", "--template="], stop)?;
    let alternates = dir.join(".git/objects/info/alternates");
    files::create_parent(&alternates)?;
    let objects = mirror.dir.join("objects");
    fs::write(&alternates, objects.as_os_str().as_encoded_bytes()).cannot("write", &alternates)?;
    let shallow = mirror.dir.join("shallow");
    if shallow.exists() {
        fs::copy(&shallow, dir.join(".git/shallow")).cannot("copy", &shallow)?;
    }
    // One file for all tags, which `git describe` needs: llama.cpp has thousands.
    let mut tags = Vec::new();
    for tag in mirror
        .repository()
        .references_glob("refs/tags/*")?
        .flatten()
    {
        if let Some(target) = tag.target() {
            tags.extend([format!("{target} ").as_bytes(), tag.name_bytes(), b"\n"].concat());
        }
    }
    let packed_refs = dir.join(".git/packed-refs");
    fs::write(&packed_refs, tags).cannot("write", &packed_refs)?;
    git.require(
        dir,
        &["config", "--", "remote.origin.url", &mirror.source.upstream],
        stop,
    )?;
    git.require(
        dir,
        &[
            "checkout",
            "--quiet",
            "--force",
            "--no-recurse-submodules",
            "--detach",
            &version.id,
        ],
        stop,
    )
}

/// A git that takes submodules from the user's own copies of them, if there are any.
fn with_local_submodules(git: &Git, mirror: &Mirror, dir: &Path) -> Option<Git> {
    let modules = mirror.source.git_dir.as_ref()?.join("modules");
    let mut local: Option<Git> = None;
    let config = git2::Config::open(&dir.join(".gitmodules")).ok()?;
    let mut entries = config.entries(None).ok()?;
    while let Some(Ok(entry)) = entries.next() {
        let key = String::from_utf8_lossy(entry.name_bytes());
        let name = key
            .strip_prefix("submodule.")
            .and_then(|key| key.strip_suffix(".url"));
        let copy = name
            .filter(|name| !name.contains(".."))
            .map(|name| modules.join(name));
        if let Some(copy) = copy.filter(|copy| copy.starts_with(&modules) && copy.is_dir()) {
            local = Some(
                local
                    .unwrap_or_else(|| git.clone())
                    .with(key, copy.display().to_string()),
            );
        }
    }
    local
}
