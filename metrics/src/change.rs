//! The size of a change, with its uncertainty.

use serde::{Deserialize, Serialize};

/// A change in fractions of the earlier value: 0.12 means that the metric rose by 12%.
///
/// The bounds are a 95% interval, and are absent where the trials allow none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub estimate: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Change {
    /// From `ln(later / earlier)` and its interval.
    pub fn from_log_ratio(estimate: f64, interval: Option<(f64, f64)>) -> Self {
        Self {
            estimate: estimate.exp_m1(),
            low: interval.map(|(low, _)| low.exp_m1()),
            high: interval.map(|(_, high)| high.exp_m1()),
        }
    }
}
