//! Least squares on a changing set of terms, by a Cholesky factor that grows and shrinks.

use super::design::{Design, Term, add_scaled};

/// A term whose column is this close to the span of the others adds nothing that can be estimated.
const COLLINEAR: f64 = 1e-5;

/// What one more term would do.
#[derive(Clone, Copy)]
pub(super) struct Addition {
    pub term: Term,
    pub size: f64,
    /// The inverse of the size's variance, in units of the noise.
    pub precision: f64,
    /// The sum of squares that would be left.
    pub residual: f64,
}

pub(super) struct Regression<'a> {
    pub design: Design<'a>,
    pub terms: Vec<Term>,
    /// For each term, its part that is new, as inner products with all columns.
    factor: Vec<f64>,
    /// The inner products of all columns with what the terms leave of the values.
    leftover: Vec<f64>,
    width: usize,
}

impl<'a> Regression<'a> {
    pub fn new(design: Design<'a>) -> Self {
        let width = design.layout.width();
        let mut regression = Self {
            design,
            terms: Vec::new(),
            factor: Vec::new(),
            leftover: vec![0.0; width],
            width,
        };
        regression.select(&[]);
        regression
    }

    /// Fits these terms, which must be independent, reusing the work on those that come first.
    pub fn select(&mut self, terms: &[Term]) {
        let (layout, width) = (self.design.layout, self.width);
        let shared = (self.terms.iter().zip(terms))
            .take_while(|(a, b)| a == b)
            .count();
        self.terms.truncate(shared);
        self.factor.truncate(shared * width);
        self.factor.resize(terms.len() * width, 0.0);
        for (index, &term) in terms.iter().enumerate().skip(shared) {
            let (earlier, rest) = self.factor.split_at_mut(index * width);
            let row = &mut rest[..width];
            self.design.add_products(term, row);
            for other in earlier.chunks_exact(width) {
                add_scaled(row, -layout.pick(term, other), other);
            }
            let scale = layout.pick(term, row).max(COLLINEAR).sqrt().recip();
            row.iter_mut().for_each(|cell| *cell *= scale);
            self.terms.push(term);
        }
        (self.leftover).copy_from_slice(self.design.products(width - 1));
        for row in self.factor.chunks_exact(width) {
            add_scaled(&mut self.leftover, -row[width - 1], row);
        }
    }

    pub fn residual(&self) -> f64 {
        self.leftover[self.width - 1].max(0.0)
    }

    /// The square root of the determinant of the terms' inner products.
    pub fn volume(&self) -> f64 {
        let rows = self.factor.chunks_exact(self.width).zip(&self.terms);
        rows.map(|(row, &term)| self.design.layout.pick(term, row))
            .product()
    }

    pub fn try_adding(&mut self, term: Term) -> Option<Addition> {
        let layout = self.design.layout;
        let rows = self.factor.chunks_exact(self.width);
        let known: f64 = rows.map(|row| layout.pick(term, row).powi(2)).sum();
        let precision = self.design.square(term) - known;
        let pull = layout.pick(term, &self.leftover);
        (precision > COLLINEAR).then(|| Addition {
            term,
            size: pull / precision,
            precision,
            residual: (self.residual() - pull * pull / precision).max(0.0),
        })
    }

    /// Leaves in `sizes` the size of each term, and last that of the addition.
    pub fn solve(&self, addition: Option<Addition>, sizes: &mut Vec<f64>) {
        let layout = self.design.layout;
        sizes.clear();
        sizes.resize(self.terms.len(), 0.0);
        for (index, row) in self.factor.chunks_exact(self.width).enumerate().rev() {
            let later = (self.terms.iter().zip(sizes.iter())).skip(index + 1);
            let taken: f64 = later.map(|(&t, size)| layout.pick(t, row) * size).sum();
            let added = addition.map_or(0.0, |new| layout.pick(new.term, row) * new.size);
            let pivot = layout.pick(self.terms[index], row);
            sizes[index] = (row[self.width - 1] - taken - added) / pivot;
        }
        sizes.extend(addition.map(|new| new.size));
    }
}
