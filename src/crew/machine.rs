//! The kind of machine that trials run on, which decides what is built and what is comparable.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use engine::{Gpus, Host};

use super::Crew;
use super::desk::Role;
use super::slurm::Submitter;
use crate::cli::cluster_options::ClusterOptions;
use crate::cli::options::EngineOptions;
use crate::commands::Invocation;
use crate::error::{Error, Result};
use crate::home::Home;
use crate::lab::visible_devices;

/// A command opens a lab for each follow-up, and all must see the same machine.
static HAS_LOOKED: AtomicBool = AtomicBool::new(false);

/// How far a command may go to learn what a cluster's nodes are.
#[derive(Clone, Copy, PartialEq)]
pub enum Asking {
    Never,
    IfUnknown,
    Afresh,
}

pub struct Machine {
    /// Those of one worker.
    pub gpus: Gpus,
    pub host: Host,
    /// The `CUDA_VISIBLE_DEVICES` of each local worker, where there are GPUs to share.
    pub shares: Vec<String>,
    pub notes: Vec<String>,
}

impl Machine {
    pub fn find(invocation: &Invocation, options: &EngineOptions, asking: Asking) -> Result<Self> {
        let cluster = &options.cluster;
        cluster.check()?;
        let mut gpus = Gpus::detect(visible_devices(invocation, options).as_deref());
        let (mut shares, mut notes) = (Vec::new(), Vec::new());
        if cluster.on_slurm() {
            if let Some(host) = node(invocation, cluster, asking)? {
                notes.extend((host.cores < 4 && !host.devices.is_empty()).then(|| format!(
                    "An allocation has only {} of its node's cores, for the server and the load. Ask for more, as with --sbatch-args '--cpus-per-task 16'.",
                    host.cores
                )));
                gpus.devices = host.devices.clone();
                return Ok(Self {
                    gpus,
                    host,
                    shares,
                    notes,
                });
            }
            notes.push(
                "No job has seen the cluster's nodes yet, so this machine stands in for them."
                    .to_owned(),
            );
        } else if cluster.jobs > 1 {
            let indices: Vec<u32> = gpus.devices.iter().map(|device| device.index).collect();
            shares = share_out(&indices, cluster.jobs as usize)?;
            match shares.first() {
                Some(first) => gpus = Gpus::detect(Some(first)),
                None => notes.push("There are no GPUs to share, so the workers share this machine's cores, and may disturb each other.".to_owned()),
            }
        }
        Ok(Self {
            host: Host::detect(gpus.devices.clone()),
            gpus,
            shares,
            notes,
        })
    }
}

/// Neighbours stay together, since they are usually the best connected.
fn share_out(indices: &[u32], workers: usize) -> Result<Vec<String>> {
    if (1..workers).contains(&indices.len()) {
        return Err(Error::usage(
            format!(
                "--jobs {workers} needs a GPU for each worker, and {} can be seen",
                indices.len()
            ),
            "lower --jobs, or widen CUDA_VISIBLE_DEVICES",
        ));
    }
    let shares = indices.chunks_exact((indices.len() / workers).max(1));
    let list = |share: &[u32]| {
        share
            .iter()
            .map(u32::to_string)
            .collect::<Vec<_>>()
            .join(",")
    };
    Ok(shares.take(workers).map(list).collect())
}

/// One short job finds out, and the home remembers: a resumed or answered run then needs no allocation.
fn node(invocation: &Invocation, cluster: &ClusterOptions, asking: Asking) -> Result<Option<Host>> {
    let home = invocation.open_home()?;
    let kind = serde_json::json!([
        std::env::var("SLURM_CONF").ok(),
        cluster.partition,
        cluster.gres,
        cluster.sbatch_args,
        cluster.container()
    ]);
    let folder = home.root().join("nodes");
    let path = folder.join(format!(
        "{}.json",
        baselines::digest(kind.to_string().as_bytes())
    ));
    let known = std::fs::read(&path)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok());
    // Jobs that this command is about to cancel may hold the very nodes.
    let may_look_again =
        || !HAS_LOOKED.load(Ordering::Relaxed) && super::leftovers::abandoned(&home).is_empty();
    if asking == Asking::Never
        || (known.is_some() && !(asking == Asking::Afresh && may_look_again()))
    {
        return Ok(known);
    }
    invocation
        .progress
        .say("Asking Slurm for a node, to see what it has.");
    HAS_LOOKED.store(true, Ordering::Relaxed);
    let id = super::desk::token();
    let host = Crew::open(&home, &home.jobs(&id), cluster, None, &invocation.progress)?.look()?;
    drop(std::fs::remove_dir_all(home.trial_logs(&id)));
    replace(&path, serde_json::json!(host).to_string().as_bytes())?;
    Ok(Some(host))
}

fn replace(path: &Path, mut content: impl std::io::Read) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut write = || -> std::io::Result<()> {
        std::fs::create_dir_all(folder)?;
        let mut whole = tempfile::NamedTempFile::new_in(folder)?;
        std::io::copy(&mut content, &mut whole)?;
        let runnable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        whole.as_file().set_permissions(runnable)?;
        Ok(whole.persist(path).map(drop)?)
    };
    write().map_err(|cause| Error::io("write", path, &cause))
}

/// The folder in the home that holds perfbisect's copies of itself.
pub const PROGRAMS: &str = "programs";

/// A copy in the home, which the nodes share and an upgrade leaves alone.
pub(super) fn program_for_nodes(home: &Path) -> Result<PathBuf> {
    let own = Path::new(super::THIS_PROGRAM);
    let unreadable = |cause| Error::io("read", own, &cause);
    let program = std::fs::File::open(own).map_err(unreadable)?;
    let about = program.metadata().map_err(unreadable)?;
    let build = format!("{} {:?}", about.len(), about.modified().ok());
    let copy = (home.join(PROGRAMS)).join(format!(
        "perfbisect-{}",
        baselines::digest(build.as_bytes())
    ));
    if !copy
        .metadata()
        .is_ok_and(|copied| copied.len() == about.len())
    {
        replace(&copy, program)?;
    }
    Ok(copy)
}

/// For `doctor`: Slurm would take each kind of job.
pub fn check_slurm(home: &Home, options: &ClusterOptions) -> Result<()> {
    options.check()?;
    let submitter = Submitter {
        options: options.clone(),
        program: PathBuf::new(),
        home: home.root().to_owned(),
        root: PathBuf::new(),
    };
    submitter.check(Role::Trials, &[])?;
    match options.has_builders() {
        true => submitter.check(Role::Builds, &[]),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::share_out;

    #[test]
    fn gpus_are_shared_out_evenly_in_their_given_order() {
        assert_eq!(share_out(&[4, 5, 6, 7], 2).unwrap(), ["4,5", "6,7"]);
        assert_eq!(share_out(&[0, 1, 2, 3, 4], 3).unwrap(), ["0", "1", "2"]);
        assert_eq!(share_out(&[], 3).unwrap(), [""; 0]);
        assert!(share_out(&[0], 2).unwrap_err().message.contains("--jobs 2"));
    }
}
