//! Finds the quantity that a cell of a CSV file holds.

use super::Row;
use crate::ReadError;
use crate::quantity::{Marks, Meaning, Quantity, Source};

pub(super) fn is_missing(cell: &str) -> bool {
    let marks = ["", "-", "--", "–", "—", "na", "n/a", "#n/a", "null"];
    marks.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
}

/// The quantity that fills the cell. `128_128` and `8k` are names of settings, and no quantities.
pub(super) fn quantity_in(cell: &str) -> Option<Quantity<'_>> {
    if cell.parse::<f64>().is_ok() {
        return Some(Quantity::plain(cell));
    }
    let with_unit = pattern!(
        r"(?i)^([0-9+−.-][^_]*?)\s*(?:(?:±|\+/-)\s*[\d.,]+\s*)?",
        r"([nuµμm]?s|sec|%|(?:t|tok|tokens|req|requests)/s(?:ec)?)?$"
    );
    let parts = with_unit.captures(cell)?;
    let quantity = Quantity {
        unit: parts.get(2).map_or("", |unit| unit.as_str()),
        ..Quantity::plain(parts.get(1)?.as_str())
    };
    quantity.is_well_formed().then_some(quantity)
}

pub(super) fn marks_of<'a>(cells: impl Iterator<Item = &'a str>, delimiter: char) -> Marks {
    let source = match delimiter {
        ';' => Source::Semicolons,
        _ => Source::Exported,
    };
    Marks::of(cells.filter_map(quantity_in), source)
}

impl Row {
    /// The value of a quantity in this row. One that could be read in two ways is refused.
    pub(super) fn value(
        &self,
        quantity: Quantity,
        marks: Marks,
        is_count: bool,
    ) -> Result<f64, ReadError> {
        match quantity.read(marks, is_count) {
            Meaning::Plain(value) => Ok(value),
            Meaning::Unclear { likelier, other } => {
                Err(quantity.doubt(self.lines.0, likelier, other))
            }
            Meaning::Malformed => Ok(f64::NAN),
        }
    }
}
