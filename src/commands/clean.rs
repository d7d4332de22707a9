//! `perfbisect clean`: frees disk. Trials and imported results are kept unless they are named.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use engine::{Cache, EntryKind};
use serde::Serialize;

use super::status::KINDS;
use super::{Invocation, find_run};
use crate::cli::values;
use crate::crew::{leftovers, machine};
use crate::error::{Error, Exit, Result};
use crate::evidence::question::Question;
use crate::home::{self, Home};
use crate::report::page::Page;
use crate::report::{Output, words};
use crate::signals;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// Keep the most recently used builds, up to this size
    #[arg(long, value_name = "SIZE", default_value = "0", value_parser = values::size)]
    keep: u64,
    /// Remove perfbisect's clones of repositories too
    #[arg(long, conflicts_with = "keep")]
    all: bool,
    /// Forget this run, with its trials and logs, and leave the builds
    #[arg(long, value_name = "ID", conflicts_with_all = ["all", "keep"])]
    run: Option<String>,
    /// Forget the results imported from this file or folder (- for stdin), or without one all of them, and leave the builds
    #[arg(long, value_name = "FILE", conflicts_with_all = ["all", "keep", "run"])]
    imports: Option<Option<PathBuf>>,
    /// Only say what would go
    #[arg(long)]
    dry_run: bool,
}

#[derive(Default, Serialize)]
struct Cleaned {
    dry_run: bool,
    builds: usize,
    clones: usize,
    runs: Vec<String>,
    imports: usize,
    freed_bytes: u64,
    /// Left alone, because a run holds them.
    in_use: usize,
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    let home = invocation.open_home()?;
    let mut cleaned = Cleaned {
        dry_run: args.dry_run,
        ..Cleaned::default()
    };
    let mut warnings = Vec::new();
    let mut page = Page::default();
    let verb = if args.dry_run {
        "Would remove"
    } else {
        "Removed"
    };
    if !args.dry_run {
        let orphans = engine::clean_up_orphans(home.root(), signals::stop_flag())?;
        warnings = orphans.warnings;
        if orphans.processes > 0 {
            page.text(format!(
                "Ended {} that a killed run had left behind.",
                words::count(orphans.processes, "program")
            ));
        }
    }
    if let Some(id) = &args.run {
        let id = forget(&home, id, args.dry_run)?;
        page.text(format!("{verb} run {id}, with its trials and logs."));
        cleaned.runs.push(id);
    } else if let Some(from) = &args.imports {
        cleaned.imports = forget_imports(&home, from.as_deref(), args.dry_run)?;
        page.text(format!(
            "{verb} {}.",
            words::count(cleaned.imports, "imported result")
        ));
    } else {
        remove_builds(args, &home, &mut cleaned)?;
        cleaned.freed_bytes += remove_programs(&home, args.dry_run)?;
        let (builds, clones) = (
            words::count(cleaned.builds, "build"),
            words::count(cleaned.clones, "clone"),
        );
        page.text(format!(
            "{verb} {builds} and {clones}, {}. Trials and logs are kept.",
            ByteSize(cleaned.freed_bytes).display().si()
        ));
    }
    if cleaned.in_use > 0 {
        warnings.push(format!(
            "A run in progress holds {} of them, which stay.",
            cleaned.in_use
        ));
    }
    Ok(Output::new(&cleaned, page, warnings, Exit::Answered))
}

fn remove_builds(args: &Args, home: &Home, cleaned: &mut Cleaned) -> Result<()> {
    let cache = Cache::new(home.root());
    let mut entries = cache.entries();
    entries.retain(|entry| args.all || entry.kind == EntryKind::Build);
    let mut left: u64 = entries.iter().map(|entry| entry.bytes).sum();
    for entry in &entries {
        if args.keep > 0 && left <= args.keep {
            break;
        }
        let Some(freed) = (if args.dry_run {
            Some(entry.bytes)
        } else {
            cache.remove(entry)?
        }) else {
            cleaned.in_use += 1;
            continue;
        };
        left = left.saturating_sub(entry.bytes);
        cleaned.freed_bytes += freed;
        *(if entry.kind == EntryKind::Build {
            &mut cleaned.builds
        } else {
            &mut cleaned.clones
        }) += 1;
    }
    Ok(())
}

/// The copies of perfbisect that Slurm's jobs run, unless a job may still need one. Returns their size.
fn remove_programs(home: &Home, dry_run: bool) -> Result<u64> {
    let folder = home.root().join(machine::PROGRAMS);
    let Ok(copies) = std::fs::read_dir(&folder) else {
        return Ok(0);
    };
    if !leftovers::runs_with_workers(home).is_empty() {
        return Ok(0);
    }
    let mut bytes = 0;
    for copy in copies.flatten() {
        let name = copy.file_name();
        let digest = name
            .to_str()
            .and_then(|name| name.strip_prefix("perfbisect-"));
        if !digest.is_some_and(|digest| home::is_digest(digest, 32)) {
            continue;
        }
        bytes += copy.metadata().map_or(0, |about| about.len());
        if !dry_run {
            let path = copy.path();
            std::fs::remove_file(&path).map_err(|cause| Error::io("remove", &path, &cause))?;
        }
    }
    if !dry_run && bytes > 0 {
        // It stays if it holds anything else.
        drop(std::fs::remove_dir(&folder));
    }
    Ok(bytes)
}

fn forget_imports(home: &Home, from: Option<&Path>, dry_run: bool) -> Result<usize> {
    let store = home.store()?;
    let mut files = store.imported_files()?;
    if let Some(from) = from {
        let name = super::import::stored_name(from);
        files.retain(|(file, _)| Path::new(file).starts_with(&name));
        if files.is_empty() {
            return Err(Error::usage(
                format!("nothing was imported from {name}"),
                "give the path that the results were first imported from, or none to remove them all",
            ));
        }
    }
    let (names, counts): (Vec<String>, Vec<u32>) = files.into_iter().unzip();
    if !dry_run {
        store.remove_imports(&names)?;
    }
    Ok(counts.iter().sum::<u32>() as usize)
}

fn forget(home: &Home, id: &str, dry_run: bool) -> Result<String> {
    #[derive(serde::Deserialize)]
    struct AnyPlan {
        question: Question,
    }

    let store = home.store()?;
    let run = find_run(&store, Some(id), &KINDS)?;
    let _lock = home.lock_run(&store.plan::<AnyPlan>(&run.id)?.question.key)?;
    if !dry_run {
        store.remove_run(&run.id)?;
        let logs = home.trial_logs(&run.id);
        if logs.exists() {
            std::fs::remove_dir_all(&logs).map_err(|cause| Error::io("remove", &logs, &cause))?;
        }
    }
    Ok(run.id)
}
