//! Repeats of one version, with their gross outliers set aside.

use metrics::{mean, median};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The chance that normal noise passes for an outlier among all values.
const OUTLIER_RISK: f64 = 0.01;
/// Nothing nearer than this is an outlier: a few values can agree closely by chance or rounding.
const NEAREST_OUTLIER: f64 = 0.06;
/// A fast value is set aside only among this many. Among fewer, the slow ones may be the outliers.
const ENOUGH_FOR_FAST: usize = 6;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub count: f64,
    pub mean: f64,
    /// The sum of squares around the mean.
    pub squares: f64,
}

impl Sample {
    fn new(values: &[f64]) -> Option<Self> {
        let mean = mean(values)?;
        Some(Self {
            count: values.len() as f64,
            mean,
            squares: values.iter().map(|value| (value - mean).powi(2)).sum(),
        })
    }
}

/// The value that a Student's t variable exceeds with this chance.
pub(super) fn critical(degrees: f64, risk: f64) -> f64 {
    StudentsT::new(0.0, 1.0, degrees).map_or(f64::INFINITY, |t| -t.inverse_cdf(risk))
}

/// The chance that a Student's t variable exceeds this value.
pub(super) fn tail(degrees: f64, value: f64) -> f64 {
    let student = StudentsT::new(0.0, 1.0, degrees).ok();
    (student.filter(|_| !value.is_nan())).map_or(1.0, |t| t.sf(value))
}

/// The samples of sides that share their noise, on a relative scale where higher is slower.
/// `None` if a side is empty.
///
/// Up to a third of a side may go. As in Rosner's test, suspects are judged from the innermost
/// outward, each against the values inside it, so that one outlier cannot hide another.
pub(super) fn without_outliers<const N: usize>(sides: [Vec<f64>; N]) -> Option<[Sample; N]> {
    let total: usize = sides.iter().map(Vec::len).sum();
    let mut suspects: Vec<(f64, usize, f64)> = Vec::new();
    let mut samples = Vec::new();
    for (side, mut values) in sides.into_iter().enumerate() {
        let (centre, count) = (median(&values)?, values.len());
        let distance = |value: f64| match count {
            ENOUGH_FOR_FAST.. => (value - centre).abs(),
            _ => value - centre,
        };
        values.sort_by(|a, b| distance(*a).total_cmp(&distance(*b)));
        let near = values.partition_point(|&value| distance(value) < NEAREST_OUTLIER);
        let (core, rest) = values.split_at(near.max(count - count / 3));
        samples.push(Sample::new(core)?);
        suspects.extend(rest.iter().map(|&value| (distance(value), side, value)));
    }
    suspects.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (_, side, value) in suspects {
        let degrees: f64 = samples.iter().map(|sample| sample.count - 1.0).sum();
        let variance = samples.iter().map(|sample| sample.squares).sum::<f64>() / degrees;
        let sample = &mut samples[side];
        let (offset, share) = (value - sample.mean, (sample.count + 1.0).recip());
        let surprise = offset.abs() * ((1.0 - share) / variance).sqrt();
        if 2.0 * total as f64 * tail(degrees, surprise) > OUTLIER_RISK {
            sample.count += 1.0;
            sample.mean += offset * share;
            sample.squares += offset * offset * (1.0 - share);
        }
    }
    samples.try_into().ok()
}
