//! Which workloads share a server start, and which devices a start gets.

use engine::Device;

use super::cells::Cell;
use super::translation::Settings;
use super::{Lab, Variant};
use crate::error::Result;
use crate::report::dry_run::{self, DryRun};

impl Lab<'_> {
    /// The first of the visible devices, as many as the largest of these workloads states.
    pub(super) fn devices_for(&self, cells: &[Cell]) -> &[Device] {
        let wanted = cells
            .iter()
            .map(|cell| cell.workload.gpus.map_or(usize::MAX, |gpus| gpus as usize))
            .max();
        &self.gpus.devices[..wanted.unwrap_or(0).min(self.gpus.devices.len())]
    }

    /// `subject` ends the sentence that says what would be measured.
    pub fn dry_run(&self, subject: String) -> Result<DryRun> {
        let cells = self.wish.cells(None)?;
        let start = |cells: Vec<&Cell>| {
            let Settings { args, env, .. } = self.settings(cells[0], &Variant::default());
            dry_run::Start {
                args,
                env,
                cells: cells.into_iter().cloned().collect(),
            }
        };
        let starts = self
            .starts(cells.iter().filter(|cell| cell.shortens.is_none()))
            .into_iter()
            .map(start)
            .collect();
        Ok(DryRun {
            subject,
            starts,
            provisional: self.wish.quick.is_some(),
            warnings: self.notes.clone(),
            outlook: None,
        })
    }

    pub(super) fn share_a_start(&self, a: &Cell, b: &Cell) -> bool {
        a.name == b.name
            || (self.commands.bench.is_none()
                && a.can_share_a_start_with(b)
                && !self.commands.serve_reads_the_workload(&self.root))
    }

    /// The cells, gathered into server starts.
    pub fn starts<'c>(&self, cells: impl IntoIterator<Item = &'c Cell>) -> Vec<Vec<&'c Cell>> {
        let mut starts: Vec<Vec<&Cell>> = Vec::new();
        for cell in cells {
            match starts
                .iter_mut()
                .find(|start| self.share_a_start(start[0], cell))
            {
                Some(start) => start.push(cell),
                None => starts.push(vec![cell]),
            }
        }
        starts
    }
}
