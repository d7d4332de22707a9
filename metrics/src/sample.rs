//! Summaries of a sample. An empty sample has none.

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

pub fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    percentile(&sorted, 50.0)
}

/// Interpolates linearly at rank `percent / 100 × (n - 1)` of an ascending sample, as NumPy and
/// so `vllm bench serve` do.
pub fn percentile(sorted: &[f64], percent: f64) -> Option<f64> {
    let last = sorted.len().checked_sub(1)?;
    let rank = percent.clamp(0.0, 100.0) / 100.0 * last as f64;
    let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    Some(below + (above - below) * rank.fract())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_interpolate_between_ranks() {
        let sample = [10.0, 20.0, 30.0, 50.0];
        assert_eq!(percentile(&sample, 0.0), Some(10.0));
        assert_eq!(percentile(&sample, 50.0), Some(25.0));
        assert_eq!(percentile(&sample, 100.0), Some(50.0));
        assert!((percentile(&sample, 90.0).unwrap() - 44.0).abs() < 1e-9);
    }

    #[test]
    fn the_median_needs_no_order_and_nothing_has_no_summary() {
        assert_eq!(median(&[9.0, 1.0, 4.0]), Some(4.0));
        assert_eq!(median(&[]), None);
        assert_eq!(mean(&[]), None);
    }
}
