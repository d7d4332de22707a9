//! Keeping work off machines that fail.

use super::desk::Role;
use super::{Crew, Worker};
use crate::error::{Error, Result};

/// A machine that failed in one role. A node that cannot download may still measure.
pub struct Retired {
    pub role: Role,
    pub host: String,
    pub device: String,
    pub slot: u32,
}

impl Crew<'_> {
    pub fn machine_name(&self, host: &str, device: &str) -> String {
        let worker = self
            .workers
            .iter()
            .find(|it| it.place() == Some((host, device)));
        match worker.filter(|it| it.is_local()) {
            Some(worker) => worker.title(),
            None => host.to_owned(),
        }
    }

    /// The nodes that further jobs keep off.
    pub(super) fn excluded(&self, role: Role) -> Vec<String> {
        let retired = self
            .retired
            .iter()
            .filter(|it| it.role == role)
            .map(|it| &it.host);
        let shunned = self.shunned.iter().filter(|_| role == self.builders());
        retired.chain(shunned).cloned().collect()
    }

    /// Gets a builder on another node than this one, unless there is one.
    pub fn shun(&mut self, host: Option<String>) {
        let role = self.builders();
        let is_there = |it: &Worker| {
            it.place()
                .is_some_and(|place| Some(place.0) == host.as_deref())
        };
        let builders = || {
            self.workers
                .iter()
                .filter(|it| it.desk.role == role && it.is_employed())
        };
        if builders().all(is_there) {
            self.dismiss(|it| it.desk.role == role && it.is_idle());
        }
        self.shunned = host;
    }

    /// Whether work could go on without this one.
    pub fn has_another_machine(&self, role: Role, host: &str) -> bool {
        if !self.options().on_slurm() {
            return self.retired.len() + 1 < self.options().jobs as usize;
        }
        let is_elsewhere = |it: &Worker| {
            it.desk.role == role
                && it.is_employed()
                && it.place().is_some_and(|place| place.0 != host)
        };
        let excluded = [self.excluded(role), vec![host.to_owned()]].concat();
        self.workers.iter().any(is_elsewhere) || self.submitter.check(role, &excluded).is_ok()
    }

    /// Ends a machine's workers, and keeps later ones off it. `cause` is returned if the run cannot go on.
    pub fn retire(&mut self, role: Role, host: &str, device: &str, cause: Error) -> Result<()> {
        if self
            .retired
            .iter()
            .any(|it| (it.role, &*it.host, &*it.device) == (role, host, device))
        {
            return Ok(());
        }
        if !self.has_another_machine(role, host) {
            return Err(cause);
        }
        let is_there = |it: &Worker| {
            it.desk.role == role
                && it
                    .place()
                    .is_some_and(|place| place.0 == host && (!it.is_local() || place.1 == device))
        };
        let slot = self
            .workers
            .iter()
            .find(|it| is_there(it))
            .map_or(0, |it| it.desk.slot);
        self.progress.say(&format!(
            "No more {} to {}.",
            if role == Role::Builds {
                "builds go"
            } else {
                "work goes"
            },
            self.machine_name(host, device)
        ));
        self.retired.push(Retired {
            role,
            host: host.to_owned(),
            device: device.to_owned(),
            slot,
        });
        self.dismiss(is_there);
        self.note_setback(cause)
    }

    /// Gives up with this error once every worker has had about three in a row.
    pub fn note_setback(&mut self, error: Error) -> Result<()> {
        self.setbacks += 1;
        match self.setbacks > 2 * self.options().jobs + 2 {
            true => Err(error),
            false => Ok(()),
        }
    }
}
