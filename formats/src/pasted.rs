//! Results as terminals print them and people paste them.

use crate::{BenchResult, Results};

/// Every result that stands anywhere in the text. Text with none gives none.
pub fn read_pasted(text: &str) -> Results {
    let read = crate::read_named_numbers(text);
    let mut result = BenchResult::default();
    result.measurement.metrics = read.values;
    Results {
        results: Vec::from_iter((!result.measurement.metrics.is_empty()).then_some(result)),
        warnings: read.warnings,
    }
}
