//! Jobs as seen from outside their controller, which may be gone.

use std::fs::{File, TryLockError};
use std::path::Path;

use super::desk::Desk;
use super::errand::Ticket;
use super::{CANCELLED, slurm};
use crate::cli::cluster_options::Executor;
use crate::error::{Error, Result};
use crate::home::Home;
use crate::report::words;

const CONTROLLER: &str = "controller";

/// Held by the controller for as long as it lives.
pub(super) fn take_charge(folder: &Path) -> Result<File> {
    let path = folder.join(CONTROLLER);
    let held = std::fs::create_dir_all(folder).and_then(|()| File::create(&path));
    (held.and_then(|file| file.lock().map(|()| file)))
        .map_err(|cause| Error::io("lock", &path, &cause))
}

fn has_a_controller(folder: &Path) -> bool {
    File::open(folder.join(CONTROLLER))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn open_desks(folder: &Path) -> Vec<Desk> {
    let mut desks = Desk::all_in(folder);
    desks.retain(|desk| !desk.is_dismissed() && !desk.was_left());
    desks
}

/// By id. The job that first looks at a node has an id of its own.
pub fn runs_with_workers(home: &Home) -> Vec<String> {
    let mut ids = home.run_folders();
    ids.retain(|id| {
        let folder = home.jobs(id);
        let has_a_job = |desk: &Desk| desk.executor == Executor::Slurm;
        has_a_controller(&folder) || open_desks(&folder).iter().any(has_a_job)
    });
    ids
}

/// A sentence for each run whose jobs hold nodes, or wait for them, with no controller.
pub fn abandoned(home: &Home) -> Vec<String> {
    let warning = |id: String| {
        let folder = home.jobs(&id);
        let desks = Some(open_desks(&folder)).filter(|_| !has_a_controller(&folder))?;
        let jobs = slurm::jobs(desks.iter()).ok()?.ok()?;
        let count = jobs.values().filter(|job| !job.has_ended()).count();
        (count > 0).then(|| format!("Run {id} has {} in Slurm and no controller: `perfbisect cancel {id}` frees the nodes.", words::count(count, "job")))
    };
    runs_with_workers(home)
        .into_iter()
        .filter_map(warning)
        .collect()
}

/// Ends the jobs in `folder`, and their controller if it runs. Returns the Slurm jobs' numbers.
pub fn cancel(folder: &Path) -> Result<Vec<String>> {
    let marker = folder.join(CANCELLED);
    std::fs::write(&marker, "").map_err(|cause| Error::io("write", &marker, &cause))?;
    let mut desks = Desk::all_in(folder);
    let cancelled = slurm::cancel(desks.iter().filter(|desk| desk.executor == Executor::Slurm))?;
    desks.iter().for_each(Desk::dismiss);
    desks.retain(|desk| desk.ticket::<Ticket>().is_none());
    desks.iter().for_each(Desk::remove);
    Ok(cancelled)
}
