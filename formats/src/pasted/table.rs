//! Tables made by hand, with metrics in rows or in columns.

mod by_columns;
mod by_rows;
mod slashes;

use std::ops::Range;

use super::draft::{Draft, Found};
use super::field::{Count, Field, may_name_a_metric};
use super::figure::cell_figures;
use super::grid::{Grid, Row};
use super::text::brief;
use crate::names::is_stage_rate;
use crate::quantity::{Marks, Quantity};
use crate::roles::{Role, key, role};

pub const TOOL: &str = "table";

pub fn read(grid: &Grid, found: &mut Found) -> bool {
    let cells = slashes::separated(grid).unwrap_or_default();
    read_cells(grid.with_cells(&cells).as_ref().unwrap_or(grid), found)
}

fn read_cells(grid: &Grid, found: &mut Found) -> bool {
    let is_headless = grid.header.has_values()
        && grid.header.cells[1..]
            .iter()
            .all(|cell| !cell_figures(cell).is_empty() || cell.contains('%'))
        && metric(grid.header.cells[0], "").is_some();
    let rows: Vec<&Row> = is_headless
        .then_some(&grid.header)
        .into_iter()
        .chain(&grid.rows)
        .collect();
    let names_metrics = |&column: &usize| {
        let names =
            |row: &&Row| metric(row.cells[column], unit_in(&row.cells[column + 1..])).is_some();
        rows.iter().any(names)
    };
    let last_key = (grid.header.cells.len() - 1).min(6);
    if !is_headless && by_columns::read(grid, found) {
        return true;
    }
    let column = (0..last_key).find(names_metrics);
    column
        .inspect(|&column| by_rows::read(grid, &rows, column, is_headless, found))
        .is_some()
}

fn unit_in<'a>(cells: &[&'a str]) -> &'a str {
    let first = cells
        .iter()
        .find_map(|cell| cell_figures(cell).first().copied());
    first.map_or("", |figure| figure.unit)
}

/// The heading with the unit that only some of its values state, as in `12.3 s | 12.4`.
fn with_shared_unit<'a>(heading: &str, cells: impl Iterator<Item = &'a str>) -> Option<String> {
    // Further apart, as in `1.2 s | 900`, they are likelier in another unit.
    const ALIKE: Range<f64> = 0.05..20.0;
    let figures: Vec<_> = cells.flat_map(cell_figures).collect();
    let stated = figures.iter().find(|figure| !figure.unit.is_empty())?;
    let size = |figure: &Quantity| figure.read(Marks::POINT, false).plain().unwrap_or(f64::NAN);
    let is_alike = |figure: &Quantity| match figure.unit {
        "" => ALIKE.contains(&(size(figure) / size(stated))),
        unit => unit == stated.unit,
    };
    let is_shared =
        figures.iter().any(|figure| figure.unit.is_empty()) && figures.iter().all(is_alike);
    let unit = is_shared.then_some(stated.unit)?;
    Some(format!("{heading} {unit}")).filter(|whole| metric(whole, "").is_some())
}

/// `Output` names a metric only together with the unit of its values.
fn metric(heading: &str, unit: &str) -> Option<Field> {
    let named = |heading: &str| {
        let field = may_name_a_metric(heading).then(|| Field::named(heading))?;
        let own = || is_stage_rate(heading).then(|| Field::Metric(key(heading), 1.0));
        field.filter(Field::is_metric).or_else(own)
    };
    let is_named = heading.contains(char::is_alphabetic) && !unit.is_empty() && heading.len() < 100;
    named(heading).or_else(|| named(&format!("{heading} {unit}")).filter(|_| is_named))
}

/// Applies a cell that says what was run. Returns its words if they name the result.
fn apply_key<'a>(
    draft: &mut Draft,
    grid: &Grid,
    row: &Row,
    heading: &str,
    cell: &'a str,
) -> Option<&'a str> {
    let heading = &brief(heading);
    let place = grid.place(row, heading);
    let is_count =
        |cell: &str| matches!(cell_figures(cell.trim())[..], [count] if count.scale == 1.0);
    let lengths = pattern!(r"^(?:isl|in|input)(?:_len(?:gth)?)?_per_(?:osl|out)");
    if lengths.is_match(&key(heading)) {
        match cell
            .split_once('/')
            .filter(|(input, output)| is_count(input) && is_count(output))
        {
            Some((input, output)) => {
                draft.set_cell(&Field::Count(Count::InputLen), input.trim(), place);
                draft.set_cell(&Field::Count(Count::OutputLen), output.trim(), place);
            }
            None => draft.setting(&key(heading), cell),
        }
        return None;
    }
    match (Field::named(heading), role(heading)) {
        // `8k` is no exact count, and still has to tell its row from the others.
        (Some(Field::Count(count)), _)
            if ![Count::Completed, Count::Failed].contains(&count) && !is_count(cell) =>
        {
            if !draft.describe(cell) {
                draft.setting(&key(heading), cell);
            }
        }
        (Some(Field::Count(Count::InputLen | Count::OutputLen)), _)
            if ["input_tokens", "output_tokens"].contains(&key(heading).as_str()) =>
        {
            let doubt =
                format!("`{heading}` may be a total, and was read as the length of one request");
            draft.warn(grid.header.line, &doubt);
            draft.set_cell(&Field::named(heading)?, cell, place);
        }
        (Some(field), _) if !field.is_metric() => draft.set_cell(&field, cell, place),
        (_, Some(Role::Date)) => draft.result.describe(&Role::Date, cell),
        (_, Some(Role::Workload)) if key(heading) != "name" => {
            let name = match cell.split_once(" (") {
                Some((name, facts)) if draft.describe(facts) => Some(name),
                _ => (!draft.describe(cell)).then_some(cell),
            };
            draft.result.workload.name = name.map(brief);
        }
        (_, Some(Role::Status)) => {
            draft.result.take_ending(&Role::Status, cell);
            return Some(cell);
        }
        (_, Some(Role::Commit | Role::Version | Role::Run | Role::Note)) => return Some(cell),
        _ if !cell_figures(cell).is_empty() => draft.setting(&key(heading), cell),
        _ => return (!draft.describe(cell)).then_some(cell),
    }
    None
}

/// One result for each value of the cells, as in `a -> b`.
fn add_sides(blank: Draft, grid: &Grid, cells: &[(&Row, &Field, &str, &str)], found: &mut Found) {
    let counts = cells.iter().map(|(.., cell)| cell_figures(cell).len());
    let sides = counts.max().unwrap_or(1).max(1);
    for side in 0..sides {
        let mut draft = blank.clone();
        for &(row, field, heading, cell) in cells {
            let (values, place) = (cell_figures(cell), grid.place(row, heading));
            match values.len() {
                count if count == sides && sides > 1 => draft.set(field, values[side], place),
                1 if sides > 1 && field.is_metric() => draft.warn(
                    row.line,
                    &format!(
                        "`{}` has one value where others have {sides}, and was left out",
                        brief(heading)
                    ),
                ),
                _ => draft.set_cell(field, cell, place),
            }
        }
        found.add(draft);
    }
}

fn is_relative(cell: &str) -> bool {
    pattern!(r"^[^0-9A-Za-z]*(?:[0-9.,]+ ?[%x×][^0-9]*$)|^\+[0-9]").is_match(cell)
}
