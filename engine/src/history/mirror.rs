//! The tool's own bare clone, written by the `git` program and read with git2.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use git2::{Oid, Repository, RepositoryOpenFlags};

use super::git::{Git, complaint, machine_trouble};
use super::published::{Refs, unreachable};
use super::source::Source;
use crate::error::{Error, Result};
use crate::lock::{Lock, Mode};
use crate::{Finished, clean_up_orphans, files, inventory};

const HEAD_REF: &str = "refs/perfbisect/HEAD";
const FETCH: [&str; 6] = [
    "fetch",
    "--quiet",
    "--prune",
    "--no-tags",
    "--no-recurse-submodules",
    "--no-write-fetch-head",
];
const REFSPECS: [&str; 3] = [
    "+refs/heads/*:refs/heads/*",
    "+refs/tags/*:refs/tags/*",
    "+refs/remotes/*:refs/remotes/*",
];

pub(super) struct Mirror {
    pub source: Source,
    pub dir: PathBuf,
    /// The source's HEAD when it was opened. Worktrees share the clone but not their HEADs.
    pub head: Option<Oid>,
    /// Set if the source could not be reached, and the clone is as an earlier run left it.
    pub unreachable: Option<Error>,
    pub warning: Option<String>,
    pub published: OnceLock<Refs>,
    home: PathBuf,
    repository: Mutex<Repository>,
    tags: OnceLock<HashMap<String, Vec<String>>>,
    _in_use: Lock,
}

impl Mirror {
    pub fn open(git: Git, home: &Path, repo: &str, stop: &AtomicBool) -> Result<Self> {
        let source = Source::find(git, repo, stop)?;
        let key = files::key_of(["clone", &source.identity]);
        let in_use = Lock::take(home, &key, Mode::Shared, stop)?;
        let _writing = lock_for_writing(home, &source, stop)?;
        // A fetch of a killed run may still be writing here.
        clean_up_orphans(home, stop)?;

        let dir = home.join("clones").join(&key);
        let done_mark = dir.with_extension("json");
        let cloned = done_mark.exists() && is_whole(&dir);
        if !cloned {
            tracing::info!(repo = source.identity, "cloning");
            files::remove(&done_mark)?;
            files::remove(&dir)?;
            files::create_dir(&dir)?;
            source
                .git
                .require(&dir, &["init", "--quiet", "--bare", "--template="], stop)?;
        }
        let fetched = fetch(&source, &dir, stop)?;
        let mut stale = None;
        if fetched.success() {
            inventory::take(&dir, is_part_of_a_clone)?;
            files::write_json(&done_mark, &source.identity)?;
        } else if cloned && source.git_dir.is_none() {
            stale = Some(unreachable(&source.identity, &fetched));
        } else {
            if !cloned {
                files::remove(&dir)?;
            }
            return Err(fetch_error(&source, &fetched));
        }
        let repository = open_repository(&dir)?;
        let head = repository.refname_to_id(HEAD_REF).ok();
        Ok(Self {
            source,
            dir,
            head,
            warning: stale.as_ref().map(|error| {
                format!("{error}; hashes and numbered tags are taken from the clone made earlier")
            }),
            unreachable: stale,
            published: OnceLock::new(),
            home: home.to_owned(),
            repository: Mutex::new(repository),
            tags: OnceLock::new(),
            _in_use: in_use,
        })
    }

    /// The clone that another process has opened, and holds.
    pub fn as_it_is(source: Source, home: &Path, stop: &AtomicBool) -> Result<Self> {
        let key = files::key_of(["clone", &source.identity]);
        let dir = home.join("clones").join(&key);
        Ok(Self {
            _in_use: Lock::take(home, &key, Mode::Shared, stop)?,
            repository: Mutex::new(open_repository(&dir)?),
            source,
            dir,
            head: None,
            unreachable: None,
            warning: None,
            published: OnceLock::new(),
            home: home.to_owned(),
            tags: OnceLock::new(),
        })
    }

    /// Fetches further refs, and drops those of a pattern that `location` no longer has.
    pub fn fetch_from(
        &self,
        location: &str,
        refspecs: &[String],
        stop: &AtomicBool,
    ) -> Result<Finished> {
        let _writing = lock_for_writing(&self.home, &self.source, stop)?;
        let mut args = [&FETCH[..], &["--", location]].concat();
        args.extend(refspecs.iter().map(String::as_str));
        self.source.git.run(&self.dir, &args, stop)
    }

    /// By the hash of their commit.
    pub fn tags(&self) -> &HashMap<String, Vec<String>> {
        self.tags.get_or_init(|| {
            let (repository, mut tags) = (self.repository(), HashMap::<_, Vec<_>>::new());
            for tag in repository
                .references_glob("refs/tags/*")
                .into_iter()
                .flatten()
                .flatten()
            {
                if let Ok(commit) = tag.peel_to_commit() {
                    tags.entry(commit.id().to_string())
                        .or_default()
                        .push(String::from_utf8_lossy(tag.shorthand_bytes()).into_owned());
                }
            }
            tags
        })
    }

    pub fn repository(&self) -> MutexGuard<'_, Repository> {
        self.repository
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

fn lock_for_writing(home: &Path, source: &Source, stop: &AtomicBool) -> Result<Lock> {
    let key = files::key_of(["clone", &source.identity]);
    Lock::take(home, &format!("{key}.write"), Mode::Exclusive, stop)
}

fn is_whole(dir: &Path) -> bool {
    open_repository(dir).is_ok() && inventory::damage(dir).is_none()
}

/// Another run may be adding objects meanwhile, through temporary files, or pruning perfbisect's own refs.
fn is_part_of_a_clone(path: &str) -> bool {
    let is_temporary = path.contains("tmp_") || path.ends_with(".lock") || path.ends_with(".keep");
    let is_a_ref = path.starts_with("refs/") && !path.starts_with("refs/perfbisect/");
    !is_temporary && (path.starts_with("objects/") || is_a_ref)
}

/// Not `open_bare`, which ignores the boundary of a shallow clone.
fn open_repository(dir: &Path) -> Result<Repository> {
    let flags = RepositoryOpenFlags::BARE | RepositoryOpenFlags::NO_SEARCH;
    Ok(Repository::open_ext(dir, flags, [""; 0])?)
}

fn fetch(source: &Source, dir: &Path, stop: &AtomicBool) -> Result<Finished> {
    // `--unshallow` takes all that the source has, even if that is shallow too.
    let depth = if dir.join("shallow").exists() {
        "--unshallow"
    } else {
        "--update-shallow"
    };
    let head = format!("+HEAD:{HEAD_REF}");
    let mut args = FETCH.to_vec();
    args.extend([depth, "--", &source.location]);
    args.extend(REFSPECS);
    args.push(&head);
    let mut fetched = source.git.run(dir, &args, stop)?;
    if !fetched.success() && fetched.tail.contains(".lock': File exists") {
        // A git that died with its machine left them. The caller keeps other fetches out.
        files::walk(dir, |path, _| {
            if path
                .extension()
                .is_some_and(|extension| extension == "lock")
            {
                drop(files::remove(path));
            }
        });
        fetched = source.git.run(dir, &args, stop)?;
    }
    if !fetched.success() && fetched.tail.contains("bad object refs/perfbisect/") {
        // These refs come and go, so the list of the clone's files does not show their damage.
        files::remove(dir.join("refs/perfbisect").as_path())?;
        fetched = source.git.run(dir, &args, stop)?;
    }
    if !fetched.tail.contains("couldn't find remote ref HEAD") {
        return Ok(fetched);
    }
    // HEAD names a branch that has no commits.
    args.pop();
    source
        .git
        .require(dir, &["update-ref", "-d", HEAD_REF], stop)?;
    source.git.run(dir, &args, stop)
}

fn fetch_error(source: &Source, fetched: &Finished) -> Error {
    let hint = match fetched.tail.contains("promisor") || fetched.tail.contains("lazy fetching") {
        true => format!(
            "It is a partial clone, which lacks the files of old commits. Use --repo {}",
            source.upstream
        ),
        false => "Check that `git clone` can fetch it without asking for a password.".into(),
    };
    let message = format!("cannot fetch {}: {}", source.identity, complaint(fetched));
    machine_trouble(fetched).unwrap_or(Error::input(message, hint))
}
