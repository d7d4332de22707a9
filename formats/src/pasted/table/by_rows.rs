//! A table with a metric in each row, and a side or a statistic in each column.

use std::collections::HashSet;

use super::{TOOL, add_sides, apply_key, is_relative, metric, unit_in, with_shared_unit};
use crate::names::{statistic, words};
use crate::pasted::draft::{Draft, Found};
use crate::pasted::field::{Field, is_change, is_remark};
use crate::pasted::figure::cell_figures;
use crate::pasted::grid::{Grid, Row, fill_down};
use crate::pasted::text::brief;
use crate::quantity::Marks;

/// The rows that make one result in each column.
#[derive(Default)]
struct Group<'a> {
    keys: Vec<&'a str>,
    section: &'a str,
    rows: Vec<(&'a Row<'a>, Field, String)>,
    repeats: Option<usize>,
}

fn groups<'a>(rows: &[&'a Row<'a>], names: usize, units: Option<usize>) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = Vec::new();
    let (mut keys, mut section, mut seen) = (Vec::new(), "", HashSet::new());
    for row in rows {
        if !row.has_values() {
            section = row
                .cells
                .iter()
                .find(|cell| !cell.is_empty())
                .unwrap_or(&section);
            continue;
        }
        fill_down(&mut keys, &row.cells[..names]);
        let heading = format!(
            "{} {}",
            brief(row.cells[names]),
            brief(units.map_or("", |at| row.cells[at]))
        );
        let values = row.cells[names + 1..].iter().copied();
        let heading = with_shared_unit(heading.trim(), values).unwrap_or(heading.trim().to_owned());
        let field =
            metric(&heading, unit_in(&row.cells[names + 1..])).or_else(|| Field::named(&heading));
        // Beside results, `Concurrency` with decimals is SGLang's measured mean.
        let is_mean = heading.eq_ignore_ascii_case("concurrency")
            && row.cells.iter().any(|cell| cell.contains('.'));
        let Some(field) = field.filter(|_| !is_mean) else {
            continue;
        };
        let is_repeat = !seen.insert(heading.to_lowercase());
        let same_keys = groups.last().filter(|group| group.keys == keys);
        if same_keys.is_none() || is_repeat {
            let is_unexplained = same_keys.is_some_and(|group| group.section == section);
            groups.push(Group {
                keys: keys.clone(),
                section,
                rows: Vec::new(),
                repeats: is_unexplained.then_some(row.line),
            });
            seen = HashSet::from([heading.to_lowercase()]);
        }
        groups
            .last_mut()
            .into_iter()
            .for_each(|group| group.rows.push((row, field.clone(), heading.clone())));
    }
    groups
}

/// Drops a column that in every row is the ratio or difference of two before it, whatever its heading.
fn without_derived(mut columns: Vec<usize>, rows: &[&Row]) -> Vec<usize> {
    const MAX_COMPARED: usize = 8;
    let number = |cell: &str| {
        cell_figures(cell)
            .first()?
            .read(Marks::POINT, false)
            .plain()
    };
    if !(3..=MAX_COMPARED).contains(&columns.len()) {
        return columns;
    }
    let numbers: Vec<Vec<_>> = (rows.iter())
        .map(|row| columns.iter().map(|&at| number(row.cells[at])).collect())
        .collect();
    let relations: [fn(f64, f64) -> f64; 3] =
        [|a, b| a / b, |a, b| a - b, |a, b| (a / b - 1.0) * 100.0];
    let follows = |at: usize, one: usize, other: usize, relation: fn(f64, f64) -> f64| {
        let triples = numbers
            .iter()
            .filter_map(|row| Some((row[at]?, relation(row[one]?, row[other]?))));
        let (mut count, mut triples) = (0, triples.filter(|(_, derived)| derived.is_finite()));
        triples.all(|(stated, derived)| {
            count += 1;
            (stated - derived).abs() <= 0.06
        }) && count >= 2
    };
    let is_derived = |at: usize| {
        let mut pairs = (0..at).flat_map(|one| (0..at).map(move |other| (one, other)));
        pairs.any(|(one, other)| {
            one != other
                && relations
                    .iter()
                    .any(|&relation| follows(at, one, other, relation))
        })
    };
    let mut positions = 0..;
    columns.retain(|_| !positions.next().is_some_and(is_derived));
    columns
}

pub fn read(grid: &Grid, rows: &[&Row], names: usize, is_headless: bool, found: &mut Found) {
    let headings: Vec<&str> = (grid.header.cells.iter())
        .map(|heading| if is_headless { "" } else { heading })
        .collect();
    let units = headings
        .iter()
        .position(|heading| pattern!("(?i-u)^units?$").is_match(heading));
    let columns: Vec<usize> = (names + 1..headings.len())
        .filter(|&at| Some(at) != units && !is_change(headings[at]) && !is_remark(headings[at]))
        .filter(|&at| {
            let count =
                |test: fn(&str) -> bool| rows.iter().filter(|row| test(row.cells[at])).count();
            count(|cell| !cell_figures(cell).is_empty() && !is_relative(cell)) > 0
                && count(|cell| cell.starts_with('+')) == 0
        })
        .collect();
    let columns = without_derived(columns, rows);
    let statistic_of = |at: usize| statistic(words(headings[at]).first()?);
    let is_statistics = !columns.is_empty() && columns.iter().all(|&at| statistic_of(at).is_some());
    let groups = groups(rows, names, units);
    for group in &groups {
        let (Some(first), Some(last)) = (group.rows.first(), group.rows.last()) else {
            continue;
        };
        let start = if groups.len() == 1 {
            &grid.header
        } else {
            first.0
        };
        let mut blank = Draft::new(TOOL, start.span.start..last.0.span.end);
        let keys = group.keys.iter().zip(&headings);
        let mut names: Vec<&str> = keys
            .filter_map(|(cell, heading)| apply_key(&mut blank, grid, first.0, heading, cell))
            .collect();
        if groups.len() > 1 && !blank.describe(group.section) {
            names.push(group.section);
        }
        if let Some(line) = group.repeats {
            blank.warn(
                line,
                "a metric repeats with no new header, and was taken to start another result",
            );
        }
        for set in columns.chunks(if is_statistics { columns.len() } else { 1 }) {
            let mut draft = blank.clone();
            let side = if is_statistics { "" } else { headings[set[0]] };
            let is_workload =
                draft.describe(side) || pattern!("(?i-u)^(?:value|result)s?$").is_match(side);
            let label = names
                .iter()
                .chain((!is_workload).then_some(&side))
                .map(|name| brief(name));
            draft.label(&label.collect::<Vec<_>>().join(", "));
            let mut cells = Vec::new();
            for ((row, field, heading), &at) in group
                .rows
                .iter()
                .flat_map(|metric_row| set.iter().map(move |at| (metric_row, at)))
            {
                // The column's heading may hold the statistic, the unit, or both.
                let unit = pattern!(r"\((?:ms|s|us)\)")
                    .find(headings[at])
                    .map_or("", |unit| unit.as_str());
                let added = if is_statistics { headings[at] } else { unit };
                let whole = format!("{heading} {}", brief(added));
                match metric(&whole, "").filter(|_| !added.is_empty()) {
                    Some(field) => cells.push((*row, field, whole, row.cells[at])),
                    None if is_statistics && statistic_of(at).as_deref() != Some("mean") => {}
                    None => cells.push((*row, field.clone(), heading.clone(), row.cells[at])),
                }
            }
            let cells = cells
                .iter()
                .map(|(row, field, heading, cell)| (*row, field, heading.as_str(), *cell));
            add_sides(draft, grid, &cells.collect::<Vec<_>>(), found);
        }
    }
}
