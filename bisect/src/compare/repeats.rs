//! The comparison of two fixed lists of stored repeats, by Welch's t-test.

use metrics::mean;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::conclude;
use super::types::{Comparison, Doubt, Judgement, Repeats, Row, Series};
use crate::scale::Scale;
use crate::{Find, Settings};

/// Repeats that agree exactly may only be rounded, so each is granted this share of the minimum
/// effect as noise.
const NOISE_FLOOR: f64 = 0.002;

/// Compares `repeats[i]` as `series[i]`, corrected across the series by Bonferroni's rule. A side
/// with one value borrows the other side's noise; one value on each gives no bounds.
pub fn compare_repeats(settings: &Settings, series: &[Series], repeats: &[Repeats]) -> Comparison {
    let row = |(index, one): (usize, &Series)| {
        (repeats.get(index).ok_or(Doubt::NoValues))
            .and_then(|repeats| row(settings, one, repeats, series.len()))
            .unwrap_or_else(Row::doubtful)
    };
    conclude(series, series.iter().enumerate().map(row).collect())
}

struct Sample {
    count: f64,
    mean: f64,
    variance: Option<f64>,
}

impl Sample {
    fn new(values: &[f64], scale: Scale) -> Option<Self> {
        let values: Vec<f64> = values.iter().map(|&value| scale.apply(value)).collect();
        let (count, mean) = (values.len() as f64, mean(&values)?);
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let floor = (NOISE_FLOOR * scale.min_effect).powi(2);
        Some(Self {
            count,
            mean,
            variance: (count > 1.0).then(|| (squares / (count - 1.0)).max(floor)),
        })
    }
}

/// The noise of one repeat, the standard error of the difference, and its degrees of freedom.
fn uncertainty(good: &Sample, bad: &Sample) -> Option<(f64, f64, f64)> {
    let Some((first, second)) = good.variance.zip(bad.variance) else {
        let variance = good.variance.or(bad.variance)?;
        let error = (variance * (good.count.recip() + bad.count.recip())).sqrt();
        return Some((variance.sqrt(), error, good.count + bad.count - 2.0));
    };
    let (a, b) = (first / good.count, second / bad.count);
    let degrees = (a + b).powi(2) / (a * a / (good.count - 1.0) + b * b / (bad.count - 1.0));
    Some((f64::midpoint(first, second).sqrt(), (a + b).sqrt(), degrees))
}

fn row(
    settings: &Settings,
    series: &Series,
    repeats: &Repeats,
    tests: usize,
) -> Result<Row, Doubt> {
    let finite = |values: &[f64]| values.iter().copied().filter(|v| v.is_finite()).collect();
    let (good, bad): (Vec<f64>, Vec<f64>) = (finite(&repeats.good), finite(&repeats.bad));
    if good.is_empty() || bad.is_empty() {
        return Err(Doubt::NoValues);
    }
    let min_effect = series.min_effect.unwrap_or(settings.min_effect);
    let all = [&good[..], &bad[..]].concat();
    let scale = Scale::new((series.better, Find::Regression), min_effect, &good, &all)
        .ok_or(Doubt::ZeroBaseline)?;
    let samples = Sample::new(&good, scale).zip(Sample::new(&bad, scale));
    let (good, bad) = samples.ok_or(Doubt::NoValues)?;
    let estimate = bad.mean - good.mean;
    let known = uncertainty(&good, &bad).and_then(|(noise, error, degrees)| {
        Some((noise, error, StudentsT::new(0.0, 1.0, degrees).ok()?))
    });
    let Some((noise, error, student)) = known else {
        return Ok(Row {
            change: Some(scale.change(estimate, None)),
            ..Row::doubtful(Doubt::TooFewTrials)
        });
    };
    let shown = student.sf(estimate.abs() / error) <= settings.risk() / tests as f64;
    let bound = estimate + error * student.inverse_cdf(1.0 - settings.risk());
    let matters = estimate.abs() >= scale.min_effect * (1.0 - 1e-9);
    let verdict = match (shown && matters, estimate > 0.0) {
        (true, true) => Judgement::Regressed,
        (true, false) => Judgement::Improved,
        _ if bound < scale.min_effect => Judgement::Unchanged,
        _ => Judgement::Inconclusive,
    };
    let margin = error * student.inverse_cdf(0.975);
    Ok(Row {
        verdict,
        doubt: (verdict == Judgement::Inconclusive).then_some(Doubt::TooFewTrials),
        change: Some(scale.change(estimate, Some((estimate - margin, estimate + margin)))),
        ruled_out: (verdict != Judgement::Regressed).then(|| scale.size(bound.max(0.0))),
        noise: Some(noise),
    })
}
