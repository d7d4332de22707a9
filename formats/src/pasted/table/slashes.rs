//! Cells with several values between slashes, as under `TTFT p50/p99` or `tok/s, main / PR`.

use super::metric;
use crate::names::statistic;
use crate::pasted::figure::cell_figures;
use crate::pasted::grid::{Grid, Row};

/// One heading for each statistic that it lists.
fn by_statistic(heading: &str) -> Option<Vec<String>> {
    const WORD: &str = "(?:p[0-9]+(?:\\.[0-9]+)?|mean|avg|median|med|min|max)";
    let list = pattern!(r"(?i-u)\b", WORD, "(?: ?/ ?", WORD, r"){1,7}\b").find(heading)?;
    let (before, after) = (&heading[..list.start()], &heading[list.end()..]);
    let each = |word: &str| {
        let heading = format!("{before}{}{after}", statistic(&word.trim().to_lowercase())?);
        metric(&heading, "").map(|_| heading)
    };
    list.as_str().split('/').map(each).collect()
}

/// The metric's words and the two sides that follow them.
fn with_sides(heading: &str) -> Option<[&str; 3]> {
    let sides = pattern!(r"^(.+?)[,( ]+([^\s/()]+) / ([^\s/()]+)\)?$").captures(heading)?;
    let parts @ [name, ..] = sides.extract::<3>().1;
    (metric(name, "").is_some() && metric(heading, "").is_none()).then_some(parts)
}

/// The values of a cell, each with the unit that the last one states.
fn values(cell: &str, count: usize) -> Option<Vec<String>> {
    let list = pattern!(r"^((?:[0-9][0-9.,]*(?: ?m?s)? ?/ ?)+[0-9][0-9.,]*) ?([a-z/]*)$");
    let [list, unit] = list.captures(cell)?.extract().1;
    let with_unit = |value: &str| match value.ends_with('s') {
        true => value.to_owned(),
        false => format!("{value} {unit}").trim().to_owned(),
    };
    let values: Vec<String> = list.split('/').map(str::trim).map(with_unit).collect();
    (values.len() == count).then_some(values)
}

/// A lone value could be any of those expected, so it is made unreadable.
fn spread(cell: &str, count: usize) -> Vec<String> {
    values(cell, count).unwrap_or_else(|| match cell_figures(cell).is_empty() {
        true => vec![cell.to_owned(); count],
        false => vec![format!("{cell} / ?"); count],
    })
}

/// The header and the rows, each with the row that it came from.
pub type Cells<'a> = Vec<(&'a Row<'a>, Vec<String>)>;

fn in_columns<'a>(grid: &'a Grid) -> Option<Cells<'a>> {
    let headings = &grid.header.cells;
    let sides = headings.iter().find_map(|heading| with_sides(heading));
    let parts = |(at, heading): (usize, &&str)| {
        by_statistic(heading).or_else(|| {
            let [_, one, other] = with_sides(heading).or(sides)?;
            let name = with_sides(heading).map_or(*heading, |[name, ..]| name);
            let is_paired = |row: &Row| values(row.cells[at], 2).is_some();
            (metric(name, "").is_some() && grid.rows.iter().any(is_paired))
                .then(|| vec![format!("{name} ({one})"), format!("{name} ({other})")])
        })
    };
    let parts: Vec<_> = headings.iter().enumerate().map(parts).collect();
    parts.iter().flatten().next()?;
    let cells = |row: &'a Row<'a>| {
        let cells = row.cells.iter().zip(&parts).flat_map(|pair| match pair {
            (cell, None) => vec![(*cell).to_owned()],
            (_, Some(parts)) if std::ptr::eq(row, &grid.header) => parts.clone(),
            (cell, Some(parts)) => spread(cell, parts.len()),
        });
        (row, cells.collect())
    };
    Some(
        [&grid.header]
            .into_iter()
            .chain(&grid.rows)
            .map(cells)
            .collect(),
    )
}

fn in_rows<'a>(grid: &'a Grid) -> Option<Cells<'a>> {
    grid.rows
        .iter()
        .find_map(|row| by_statistic(row.cells[0]))?;
    let whole = |row: &'a Row<'a>| (row, row.cells.iter().map(|&cell| cell.to_owned()).collect());
    let mut cells = vec![whole(&grid.header)];
    for row in &grid.rows {
        let Some(labels) = by_statistic(row.cells[0]) else {
            cells.push(whole(row));
            continue;
        };
        for (at, label) in labels.iter().enumerate() {
            let own = row.cells[1..].iter();
            let own = own.map(|cell| spread(cell, labels.len()).swap_remove(at));
            cells.push((row, [label.clone()].into_iter().chain(own).collect()));
        }
    }
    Some(cells)
}

/// The table with one value in each cell; `None` where it lists none with slashes.
pub fn separated<'a>(grid: &'a Grid) -> Option<Cells<'a>> {
    in_columns(grid).or_else(|| in_rows(grid))
}
