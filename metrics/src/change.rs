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
