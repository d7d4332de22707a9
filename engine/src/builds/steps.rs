//! From an empty directory to a checked build.

use std::path::Path;
use std::sync::atomic::AtomicBool;

use super::order::read_packages;
use super::{Builder, Order, Provenance};
use crate::error::{IoContext, Result};
use crate::process::Launch;
use crate::trouble::{self, Stage};
use crate::{Context, Ending, FailureKind, Finished, History, Script, Version, files};

pub(super) struct Steps<'a> {
    pub builder: &'a Builder,
    pub order: &'a Order,
    pub context: &'a Context,
    pub log: &'a Path,
    pub stop: &'a AtomicBool,
}

impl Steps<'_> {
    /// Returns how the version failed, if it did.
    pub fn run(
        &self,
        history: &History,
        version: &Version,
        provenance: &mut Provenance,
    ) -> Result<Option<(FailureKind, String)>> {
        let (recipe, dir) = (&self.builder.recipe, self.context.dir());
        if !recipe.without_checkout {
            if let Some(step) = history.check_out(version, dir, self.log, self.stop)? {
                let failure = (
                    FailureKind::Checkout,
                    "its submodules could not be checked out".to_owned(),
                );
                return trouble::diagnose(&step, "fetching submodules", Stage::Build)
                    .map_or(Ok(Some(failure)), Err);
            }
            for patch in history.apply(&recipe.patches, dir, self.stop)? {
                provenance.how.push_str(&format!(" with {patch}"));
            }
        }
        for (name, text) in &recipe.files {
            let path = dir.join(name);
            files::create_parent(&path)?;
            std::fs::write(&path, text).cannot("write", &path)?;
        }
        let Some(command) = &recipe.command else {
            return Ok(None);
        };
        let finished = self.command(command, false)?;
        if let Some(error) = trouble::diagnose(
            &finished,
            &format!("the build of {}", version.short),
            Stage::Build,
        ) {
            return Err(error);
        }
        match finished.ending {
            Ending::Exit(0) => {}
            Ending::TimedOut(_) => {
                return Ok(Some((
                    FailureKind::BuildTimeout,
                    format!("the build {}", finished.ending),
                )));
            }
            ending => return Ok(Some((FailureKind::Build, format!("the build {ending}")))),
        }
        let Some(listing) = &recipe.packages else {
            return Ok(None);
        };
        provenance.packages = read_packages(&self.command(listing, true)?.stdout);
        let belied = self
            .order
            .claim
            .as_ref()
            .and_then(|claim| claim.belied_by(&provenance.packages));
        Ok(belied.map(|reason| (FailureKind::Build, reason)))
    }

    fn command(&self, script: &Script, capture_stdout: bool) -> Result<Finished> {
        let context = &self
            .context
            .clone()
            .with_all(&self.builder.recipe.env)
            .with_all(&self.order.env);
        let launch = || Launch {
            argv: script.argv(),
            context,
            log: Some(self.log),
            capture_stdout,
            teardown: None,
        };
        self.builder
            .supervisor
            .outlasting_faults(launch, self.builder.options.timeout, self.stop)
    }
}
