//! A move in the newest versions, which are too few to show whether it lasts.

use metrics::{Change, median};

use super::noise::{deviation, differences, outlier_limit};
use super::{SHORTEST_LEVEL, Shift};

/// The level is that of this many versions before the move.
const LEVEL: usize = 5;
/// The noise is that of this many.
const NOISE: usize = 40;
/// Fewer than [`LEVEL`] versions say little of the noise, so after them only this much is a move.
const LARGE: f64 = 0.25;

/// `level_start` is the first version after the last step. The values are as they were measured.
pub(super) fn find(versions: &[Vec<f64>], level_start: usize, min_effect: f64) -> Option<Shift> {
    let (index, raw): (Vec<usize>, Vec<f64>) = (versions.iter().enumerate())
        .filter_map(|(at, values)| Some((at, median(values)?)))
        .unzip();
    let level_start = index.partition_point(|at| *at < level_start);
    let from = |cut: usize| {
        let usual = &raw[level_start.max(cut.saturating_sub(LEVEL)).min(cut)..cut];
        let level = median(usual).filter(|level| *level != 0.0)?;
        let first = cut.saturating_sub(NOISE);
        let is_positive = raw[first..].iter().all(|value| *value > 0.0);
        let distance = |value: &f64| match is_positive {
            true => (value / level).ln(),
            false => (value - level) / level.abs(),
        };
        let earlier: Vec<f64> = raw[first..cut].iter().map(distance).collect();
        let noise = deviation(&differences(&earlier));
        // With few versions the limit for outliers is wide, which must not hide a large move.
        let large = LARGE.ln_1p().max(outlier_limit(NOISE) * noise);
        let bound = match cut < LEVEL {
            true => large,
            false => large.min(outlier_limit(earlier.len()) * noise),
        };
        let moves = || raw[cut..].iter().map(distance);
        // Small moves before a large one are no part of it.
        let bound = (bound.max(min_effect.ln_1p())).max(moves().next_back()?.abs() / 2.0);
        let is_apart = moves().all(|size| size > bound) || moves().all(|size| size < -bound);
        // So few versions are a level only if the last of them lies at it.
        if cut < LEVEL && distance(&raw[cut - 1]).abs() > bound / 2.0 {
            return None;
        }
        let estimate = (median(&raw[cut..])? - level) / level.abs();
        is_apart.then(|| Shift {
            before: index[cut - 1],
            after: index[cut],
            likeliest: Some(index[cut]),
            change: Change {
                estimate,
                low: None,
                high: None,
            },
        })
    };
    (raw.len().saturating_sub(SHORTEST_LEVEL + 1)..raw.len()).find_map(from)
}
