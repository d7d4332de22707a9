//! One worker, as the controller knows it.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::desk::{Desk, Hello};
use super::errand::Ticket;
use super::slurm::Job;
use crate::cli::cluster_options::Executor;
use crate::error::{Error, Result};

pub struct Worker {
    pub desk: Desk,
    pub hello: Option<Hello>,
    pub(super) duty: Option<Duty>,
    /// As Slurm last listed it, and when.
    pub(super) job: Option<(Job, Instant)>,
    pub(super) child: Option<Child>,
    pub(super) is_dismissed: bool,
    /// How it ended, once it has.
    pub(super) end: Option<String>,
    pub(super) has_worked: bool,
}

pub(super) struct Duty {
    pub id: String,
    pub ticket: Ticket,
    pub since: Instant,
    /// An earlier controller gave it.
    pub is_inherited: bool,
}

impl Worker {
    /// With whatever an earlier controller left on the desk.
    pub(super) fn at(desk: Desk) -> Self {
        Self {
            hello: None,
            duty: desk.ticket().map(|(id, ticket)| Duty {
                id,
                ticket,
                since: Instant::now(),
                is_inherited: true,
            }),
            is_dismissed: desk.is_dismissed(),
            job: None,
            child: None,
            end: None,
            has_worked: false,
            desk,
        }
    }

    /// In a group of its own, so that Ctrl-C reaches only the controller. It ends when the controller does.
    pub(super) fn start_here(desk: Desk, home: &Path, gpus: Option<&String>) -> Result<Self> {
        let start = || {
            let mut command = Command::new(super::THIS_PROGRAM);
            command
                .arg0("perfbisect")
                .arg("worker")
                .arg(desk.path())
                .arg("--home")
                .arg(home)
                .arg(format!("--parent={}", std::process::id()))
                .envs(gpus.map(|gpus| ("CUDA_VISIBLE_DEVICES", gpus)))
                .process_group(0)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(std::fs::File::create(desk.log())?);
            command.spawn()
        };
        let child = start().map_err(|cause| Error::io("start a worker in", desk.path(), &cause))?;
        Ok(Self {
            child: Some(child),
            ..Self::at(desk)
        })
    }

    pub(super) fn is_local(&self) -> bool {
        self.desk.executor == Executor::Local
    }

    pub(super) fn look_for_its_process(&mut self) {
        self.end = match &mut self.child {
            Some(child) => child
                .try_wait()
                .ok()
                .flatten()
                .map(|status| status.to_string()),
            None => (!self.desk.is_occupied()).then(|| "stopped".to_owned()),
        };
    }

    /// It runs, or is queued, and will take errands.
    pub fn is_employed(&self) -> bool {
        self.end.is_none() && !self.is_dismissed
    }

    pub fn is_idle(&self) -> bool {
        self.is_employed() && self.hello.is_some() && self.duty.is_none()
    }

    pub fn ticket(&self) -> Option<&Ticket> {
        self.duty.as_ref().map(|duty| &duty.ticket)
    }

    pub fn time_on_duty(&self) -> Option<Duration> {
        Some(self.duty.as_ref()?.since.elapsed())
    }

    /// The host and the device, as a trial records them.
    pub fn place(&self) -> Option<(&str, &str)> {
        let hello = self.hello.as_ref()?;
        Some((&hello.host.name, &hello.device))
    }

    pub fn title(&self) -> String {
        let node = self
            .hello
            .as_ref()
            .map(|hello| format!(" on {}", hello.host.name));
        match &self.job {
            _ if self.is_local() => format!("worker {}", self.desk.slot),
            Some((job, _)) => format!("job {}{}", job.id, node.unwrap_or_default()),
            None => format!("a job{}", node.unwrap_or_default()),
        }
    }
}
