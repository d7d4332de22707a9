//! Whether today's machine and settings are the ones that a baseline was saved under.

use baselines::Difference;

use super::Baseline;
use crate::evidence::question::PlannedCell;
use crate::lab::is_of_a_service;

/// Where a checkout lies and which of several like GPUs a runner is given change no number.
pub const INCIDENTAL: [&str; 3] = ["history", "PB_ROOT", "env.CUDA_VISIBLE_DEVICES"];
/// A digest of the build's scripts and variables. Today's would build both sides, and so hide its own effect.
pub const RECIPE: &str = "build recipe";
/// The same without the project's path. Where a baseline has it, it stands in for the other.
const PORTABLE_RECIPE: &str = "portable recipe";

#[derive(Default)]
pub struct Fit {
    /// The baseline's workloads that today's stand for.
    pub cells: Vec<String>,
    /// Each once. With any, nothing can be compared.
    pub differences: Vec<Difference>,
    pub warnings: Vec<String>,
}

/// A baseline of the first release has a service's token among its conditions.
fn is_a_token(field: &str, difference: &Difference) -> bool {
    let is_masked = difference.before.as_deref() == Some(secrets::MASK);
    is_masked
        && difference.after.is_none()
        && field.strip_prefix("env.").is_some_and(is_of_a_service)
}

/// A check may ask for fewer workloads than the baseline has.
pub fn fit(baseline: &Baseline, today: &[PlannedCell]) -> Fit {
    let mut fit = Fit::default();
    for cell in today.iter().filter(|cell| cell.shortens.is_none()) {
        let against = |saved: &PlannedCell| {
            let mut differences = saved.conditions.differences(&cell.conditions);
            let portable = saved.conditions.get(PORTABLE_RECIPE);
            let has_only_moved =
                portable.is_some() && portable == cell.conditions.get(PORTABLE_RECIPE);
            differences.retain(|difference| match difference.field.as_str() {
                RECIPE => !has_only_moved,
                field if is_a_token(field, difference) => false,
                field => field != PORTABLE_RECIPE && !INCIDENTAL.contains(&field),
            });
            differences
        };
        let nearest = baseline
            .workloads
            .iter()
            .min_by_key(|saved| (saved.name != cell.name, against(saved).len()));
        let Some(saved) = nearest else { continue };
        fit.cells.push(saved.name.clone());
        for difference in against(saved) {
            if fit
                .differences
                .iter()
                .all(|known| known.field != difference.field)
            {
                fit.differences.push(difference);
            }
        }
    }
    let unchecked: Vec<&str> = baseline
        .workloads
        .iter()
        .filter(|saved| !saved.optional && !fit.cells.contains(&saved.name))
        .map(|saved| saved.name.as_str())
        .collect();
    if !unchecked.is_empty() {
        fit.warnings.push(format!(
            "The baseline also has {}, which this check does not measure.",
            unchecked.join(", ")
        ));
    }
    fit
}
