//! Tables with a column for each version, whose metric is named too loosely for the result readers.

use super::lines::{Document, Kind};
use super::prose::{metric_of, reading};
use super::readings::{MOST_RESULTS, Reading, role_claimed};
use super::versions::{Mention, Version, on_line};

/// A time of unknown unit is just `latency`, so that no unit is claimed for it.
fn metric_in(words: &str) -> Option<&'static str> {
    if re!(r"throughput|t(?:ok(?:en)?s?)?/s|\btps\b|speed\b|吞吐").is_match(words) {
        return metric_of("t/s", words).map(|it| it.0);
    }
    re!(r"latency|ttft|tpot|\bitl\b|\btime\b|\bms\b")
        .is_match(words)
        .then_some("latency")
}

pub(super) fn readings(document: &Document, mentions: &[Mention]) -> Vec<Reading> {
    let mut readings = Vec::new();
    let mut index = 1;
    while let Some(header) = document.lines.get(index) {
        let is_row =
            |line: &&super::lines::Line| line.kind == Kind::Prose && line.text.contains('|');
        let rows: Vec<_> = document.lines[index..].iter().take_while(is_row).collect();
        let mut start = 0;
        let mut sides: Vec<(usize, &str, Option<Version>)> = Vec::new();
        for (column, cell) in header
            .lower
            .split('|')
            .enumerate()
            .take(200)
            .filter(|_| rows.len() > 1)
        {
            let span = start..start + cell.len();
            let named = on_line(mentions, index)
                .iter()
                .find(|it| span.contains(&it.span.start));
            if named.is_some() || role_claimed(cell).is_some() {
                sides.push((column, cell, named.map(|it| it.version.clone())));
            }
            start = span.end + 1;
        }
        for row in rows.iter().skip(1).filter(|_| sides.len() > 1) {
            let cells: Vec<&str> = row.lower.split('|').collect();
            let name = cells[..sides[0].0.min(cells.len())].join(" ");
            for (column, heading, version) in &sides {
                let value = cells
                    .get(*column)
                    .and_then(|it| it.trim().parse::<f64>().ok());
                // A row that names something other than speed is not covered by the table's title.
                let title = &document.lines[index - 1].lower;
                let title = Some(title.as_str()).filter(|_| !re!(r"[a-z]{4}").is_match(&name));
                let metric = [name.as_str(), heading]
                    .into_iter()
                    .chain(title)
                    .find_map(metric_in);
                if let Some((metric, value)) = metric
                    .zip(value)
                    .filter(|it| it.1.is_finite() && readings.len() < MOST_RESULTS)
                {
                    let mut cell = reading(row, metric, value);
                    (cell.version, cell.called) = (version.clone(), role_claimed(heading));
                    cell.result
                        .settings
                        .insert("column".to_owned(), row.number.to_string());
                    readings.push(cell);
                }
            }
        }
        index += rows.len().max(1);
    }
    readings
}
