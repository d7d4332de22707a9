//! A table with a run in each row, and in each column a metric, perhaps of one of several sides.

use std::cmp::Ordering;

use super::{TOOL, add_sides, apply_key, is_relative, metric, unit_in, with_shared_unit};
use crate::names::{statistic, sureness};
use crate::pasted::draft::{Draft, Found};
use crate::pasted::field::{Field, is_change, may_name_a_metric};
use crate::pasted::grid::{Grid, fill_down};
use crate::pasted::text::brief;

/// Splits a heading such as `TTFT (main)` or `PR tok/s` into its metric's words and its side.
fn split_side(heading: &str) -> Option<(String, String)> {
    // Words that make it another quantity, not another side.
    let qualifier = pattern!(
        r"(?i-u:\b(?:peak|input|in|prefill|prompt|decode|pp|tg|s_pp|s_tg|std(?:dev)?|sd|user|gpu|ss|steady",
        r"|per|target|slo|limit|offered|rate|cv|error|stream|seq|request|req|batch|s)\b)|/|[单每]|峰值|输入|预填充|解码"
    );
    if heading.len() > 100 || is_change(heading) || !may_name_a_metric(heading) {
        return None;
    }
    let parts: Vec<&str> = pattern!(r"\([^()]*\)|[^\s()]+")
        .find_iter(heading)
        .map(|word| word.as_str())
        .collect();
    let cuts = (1..parts.len().min(4)).flat_map(|taken| {
        let ((rest, last), (first, others)) =
            (parts.split_at(parts.len() - taken), parts.split_at(taken));
        let inner = (taken == 1 && rest.len() > 1).then(|| {
            (
                [&rest[..rest.len() - 1], last].concat(),
                &rest[rest.len() - 1..],
            )
        });
        [
            Some((rest.to_vec(), last)),
            Some((others.to_vec(), first)),
            inner,
        ]
    });
    cuts.flatten().find_map(|(name, side)| {
        let (name, side) = (name.join(" "), side.join(" "));
        let is_side = !qualifier.is_match(&side)
            && !may_name_a_metric(&side)
            && statistic(&side.to_lowercase()).is_none();
        let side = side.trim_matches(['(', ')', ' ', ':', '-']).to_owned();
        metric(&name, "")
            .filter(|_| is_side && !side.is_empty())
            .map(|_| (name, side))
    })
}

struct Column {
    index: usize,
    field: Field,
    heading: String,
    side: String,
}

impl Column {
    fn metric(&self) -> &str {
        match &self.field {
            Field::Metric(name, _) => name,
            _ => "",
        }
    }
}

fn metric_columns(grid: &Grid) -> Vec<Column> {
    let first = grid.rows.iter().find(|row| row.has_values());
    let column = |(index, heading): (usize, &&str)| {
        let unit = first.map_or("", |row| unit_in(&row.cells[index..=index]));
        let (heading, side) = match metric(heading, unit).filter(|_| !is_change(heading)) {
            Some(_) => ((*heading).to_owned(), String::new()),
            None => split_side(heading)?,
        };
        let values = grid.rows.iter().map(|row| row.cells[index]);
        let heading = with_shared_unit(&heading, values).unwrap_or(heading);
        let field = metric(&heading, unit)?;
        Some(Column {
            index,
            field,
            heading,
            side,
        })
    };
    let mut columns: Vec<Column> = grid
        .header
        .cells
        .iter()
        .enumerate()
        .filter_map(column)
        .collect();
    // A side needs another to be compared with; a lone extra word makes some other quantity.
    let sided: Vec<_> = columns
        .iter()
        .map(|column| (column.field.clone(), column.side.clone()))
        .collect();
    columns.retain(|one| {
        let is_rival = |(field, side): &(Field, String)| {
            *field == one.field && *side != one.side && !side.is_empty()
        };
        one.side.is_empty() || sided.iter().any(is_rival)
    });
    columns
}

/// Of two columns for one metric and side, keeps the surer. `None` where neither is.
fn without_twins(all: Vec<Column>, grid: &Grid, found: &mut Found) -> Option<Vec<Column>> {
    let mut kept: Vec<Column> = Vec::new();
    for column in all {
        let name = column.metric().to_owned();
        let is_twin = |other: &&mut Column| other.metric() == name && other.side == column.side;
        let Some(twin) = kept.iter_mut().find(is_twin) else {
            kept.push(column);
            continue;
        };
        if (grid.rows.iter()).all(|row| row.cells[twin.index] == row.cells[column.index]) {
            continue;
        }
        let (line, one, other) = (
            grid.header.line,
            brief(&twin.heading),
            brief(&column.heading),
        );
        match sureness(&one, &name).cmp(&sureness(&other, &name)) {
            Ordering::Less => *twin = column,
            Ordering::Greater => {}
            Ordering::Equal => {
                found.warn(&format!(
                    "Line {line}: two columns hold `{other}` and nothing tells them apart, so the table was left out."
                ));
                return None;
            }
        }
        let used = brief(&twin.heading);
        found.warn(&format!(
            "Line {line}: `{one}` and `{other}` could both be {name}; only `{used}` was read."
        ));
    }
    Some(kept)
}

pub fn read(grid: &Grid, found: &mut Found) -> bool {
    let columns = metric_columns(grid);
    let has_value = |column: &&Column| {
        (grid.rows.iter()).any(|row| row.cells[column.index].contains(|c: char| c.is_ascii_digit()))
    };
    let Some(first) = columns.iter().find(has_value).map(|column| column.index) else {
        return false;
    };
    let Some(columns) = without_twins(columns, grid, found) else {
        return true;
    };
    let mut sides: Vec<&str> = Vec::new();
    for column in &columns {
        if !sides.contains(&column.side.as_str()) {
            sides.push(&column.side);
        }
    }
    let headings = &grid.header.cells;
    let later: Vec<usize> = (first..headings.len())
        .filter(|&at| {
            columns.iter().all(|column| column.index != at)
                && Field::named(headings[at]).is_some_and(|field| !field.is_metric())
        })
        .collect();
    let mut keys = Vec::new();
    for row in grid.rows.iter().filter(|row| row.has_values()) {
        fill_down(&mut keys, &row.cells[..first]);
        let is_numbers = |column: &Column| {
            !is_relative(row.cells[column.index])
                && row.cells[column.index].contains(|c: char| c.is_ascii_digit())
        };
        if row.cells[..first].iter().any(|cell| is_change_row(cell))
            || !columns.iter().any(is_numbers)
        {
            continue;
        }
        let mut blank = Draft::new(TOOL, row.span.clone());
        for (heading, cell) in headings.iter().zip(&row.cells) {
            let stated = (!["", "-"].contains(cell)).then_some(*cell);
            if let Some(role) = stated.and(crate::ending::role_of(heading, stated.into_iter())) {
                blank.result.take_ending(&role, cell);
            }
        }
        let stated = keys
            .iter()
            .copied()
            .enumerate()
            .chain(later.iter().map(|&at| (at, row.cells[at])));
        let names: Vec<&str> = stated
            .filter_map(|(at, cell)| apply_key(&mut blank, grid, row, headings[at], cell))
            .collect();
        for side in &sides {
            let mut draft = blank.clone();
            let label = names
                .iter()
                .chain([side])
                .filter(|name| !name.is_empty())
                .map(|name| brief(name));
            draft.label(&label.collect::<Vec<_>>().join(", "));
            let cells = (columns.iter().filter(|column| column.side == *side)).map(|column| {
                (
                    row,
                    &column.field,
                    column.heading.as_str(),
                    row.cells[column.index],
                )
            });
            add_sides(draft, grid, &cells.collect::<Vec<_>>(), found);
        }
    }
    true
}

/// In a row's name, `50%` or `a vs b` can describe a workload.
fn is_change_row(name: &str) -> bool {
    name.split_whitespace().count() <= 3
        && !name.contains(|c: char| c.is_ascii_digit())
        && is_change(name)
}
