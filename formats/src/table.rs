//! CSV and its kin: splits the text into a header and rows, and hands them to the right layout.

mod columns;
mod guidellm;
mod header;
mod layouts;
mod llama_tests;
mod numbers;
mod wide;

use numbers::quantity_in;

use crate::ReadError;
use crate::names::{metric_named, milliseconds_in, statistic, words};
use crate::roles::{Role, key, role};
use crate::structured::{Found, Lines, within_limit};

const MOST_COLUMNS: usize = 2_000;
/// Short rows are filled up, so a small file can stand for many.
const MOST_CELLS: usize = 20_000_000;
const WHOLE_FILE: &str = "give the whole file, with as many cells in each row as in the header";

#[derive(Clone)]
struct Row {
    lines: (usize, usize),
    cells: Vec<String>,
}

impl Row {
    fn refuse(&self, cause: String, hint: &str) -> ReadError {
        ReadError {
            place: format!("line {}", self.lines.0),
            cause,
            hint: hint.to_owned(),
        }
    }

    /// A spreadsheet's row of sums or means.
    fn is_summary(&self) -> bool {
        ["total", "totals", "sum", "average", "grand_total"].contains(&key(&self.cells[0]).as_str())
    }

    /// Refuses a table that has grown too large with this row.
    fn within_cells(&self, rows: usize, width: usize) -> Result<(), ReadError> {
        if rows * width <= MOST_CELLS {
            return Ok(());
        }
        let cause = format!("the table holds over {MOST_CELLS} cells");
        Err(self.refuse(cause, "split it into several files"))
    }
}

/// Every row has as many cells as the header.
struct Table {
    header: Row,
    rows: Vec<Row>,
    delimiter: char,
}

pub(crate) struct Candidate<'a> {
    text: &'a str,
    header: header::Header,
}

/// The table that the text seems to hold. Its lines end in `\n` or `\r\n`.
pub(crate) fn find(text: &str) -> Option<Candidate<'_>> {
    Some(Candidate {
        text,
        header: header::find(text)?,
    })
}

/// A table that a tool wrote, among other text.
pub(crate) fn of_a_tool(text: &str) -> Option<Found> {
    let found = find(text).filter(Candidate::is_certain)?.read().ok()?;
    (found.results.iter().all(|result| result.tool != wide::TOOL)).then_some(found)
}

impl Candidate<'_> {
    /// From its header on.
    pub fn text(&self) -> &str {
        &self.text[self.header.start..]
    }

    pub fn is_certain(&self) -> bool {
        self.header.certain
    }

    pub fn read(&self) -> Result<Found, ReadError> {
        let start = self.header.start;
        let end = self.header.table_end(self.text);
        let mut found = Found::default();
        found.spans.push(start..end);
        let records = self.records(end)?;
        if let Some(result) = layouts::aiperf(&records, self.header.delimiter)? {
            found.results.push(result);
            return Ok(found);
        }
        if let Some(results) = guidellm::read(&records, self.header.delimiter) {
            found.results = results?;
            return Ok(found);
        }
        let table = self.table(
            records,
            self.text[..end].ends_with('\n'),
            &mut found.warnings,
        )?;
        if table.rows.is_empty() {
            return Err(table
                .header
                .refuse("the table has a header and no row".to_owned(), WHOLE_FILE));
        }
        let header = table.header.clone();
        found.results = layouts::read(table, &mut found.warnings)?;
        if found.results.is_empty() {
            return Err(header.refuse("no row of the table holds a result".to_owned(), WHOLE_FILE));
        }
        if !self.text[end..]
            .trim_matches(['`', ' ', '\r', '\n'])
            .is_empty()
        {
            let line = Lines::new(self.text).at(end);
            found.warnings.push(format!(
                "The text from line {line} on was not read as part of the table."
            ));
        }
        Ok(found)
    }

    /// The header and every row after it that holds anything.
    fn records(&self, end: usize) -> Result<Vec<Row>, ReadError> {
        let delimiter = self.header.delimiter;
        let body = without_padding(&self.text[self.header.start..end], delimiter);
        let above = Lines::new(self.text).at(self.header.start) - 1;
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(delimiter as u8)
            .has_headers(false)
            .flexible(true)
            .from_reader(body.as_bytes());
        let (mut rows, mut lines, mut from) = (Vec::new(), Lines::new(&body), 0);
        let (mut record, mut width) = (csv::StringRecord::new(), 0);
        // A flexible reader of text in memory cannot fail.
        while let Ok(true) = reader.read_record(&mut record) {
            let to = reader.position().byte() as usize;
            let raw = &body[from..to];
            let first = lines.at(to - raw.trim_start_matches(['\r', '\n']).len());
            let row = Row {
                lines: (
                    above + first,
                    above + first + raw.trim().matches('\n').count(),
                ),
                cells: record.iter().take(MOST_COLUMNS + 1).map(cell).collect(),
            };
            let opens_quote =
                raw.trim_start().starts_with('"') || raw.contains(&format!("{delimiter}\""));
            if opens_quote && raw.matches('"').count() % 2 == 1 {
                return Err(row.refuse(
                    "the row is cut off in a cell: expected a closing `\"`".to_owned(),
                    WHOLE_FILE,
                ));
            }
            if row.cells.len() > MOST_COLUMNS {
                return Err(row.refuse(
                    format!("the row has over {MOST_COLUMNS} cells"),
                    "remove the columns that are not needed",
                ));
            }
            within_limit(rows.len(), row.lines.0)?;
            width = row.cells.len().max(width);
            row.within_cells(rows.len(), width)?;
            if rows.is_empty() || raw.contains(char::is_alphanumeric) {
                rows.push(row);
            }
            from = to;
        }
        Ok(rows)
    }

    fn table(
        &self,
        records: Vec<Row>,
        ends_whole: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Table, ReadError> {
        let last_line = records.last().map(|row| row.lines);
        let mut records = records.into_iter().peekable();
        let mut header = records.next().unwrap_or(Row {
            lines: (1, 1),
            cells: Vec::new(),
        });
        let repeated = header.cells.clone();
        join_groups(&mut header.cells, &self.header.above);
        if let Some(second) = records.next_if(|row| continues_header(&row.cells, &header.cells)) {
            let groups = std::mem::replace(&mut header.cells, second.cells);
            join_rows(&mut header.cells, &groups);
        }
        let width = header.cells.len();
        let needed = header
            .cells
            .iter()
            .rposition(|heading| !heading.is_empty())
            .map_or(0, |last| last + 1);
        let (mut rows, mut left_out) = (Vec::new(), Vec::new());
        for mut row in records.filter(|row| row.cells != repeated) {
            let fits =
                row.cells.len() >= needed && row.cells.iter().skip(width).all(String::is_empty);
            let numeric = row.cells.iter().any(|cell| quantity_in(cell).is_some());
            let filled = row.cells.iter().filter(|cell| !cell.is_empty()).count();
            let cut = !ends_whole && Some(row.lines) == last_line && !row.cells[0].contains(' ');
            let comment = row.cells[0].starts_with('#') && !(fits && numeric);
            let summary = row.is_summary();
            let names_metric = |cells: &[String]| {
                cells
                    .iter()
                    .skip(1)
                    .any(|cell| metric_named(cell).is_some())
            };
            if !numeric && !comment && names_metric(&row.cells) && names_metric(&repeated) {
                return Err(row.refuse(
                    "a second table starts here, under another header".to_owned(),
                    "keep each table in a file of its own",
                ));
            }
            // A version or a date with nothing beside it is a run that gave no result.
            let names_run = |(heading, cell): (&String, &String)| {
                matches!(
                    role(heading),
                    Some(Role::Commit | Role::Version | Role::Date)
                ) && cell.contains(char::is_numeric)
                    && !cell.contains(' ')
            };
            let is_title = filled == 1 && !header.cells.iter().zip(&row.cells).any(names_run);
            let is_short_run = !(fits || numeric || cut || comment || summary)
                && header.cells.iter().zip(&row.cells).any(names_run);
            if is_short_run {
                // Its other cells are a script's remark, under whatever heading comes next.
                row.cells.resize(width, String::new());
                for (heading, cell) in header.cells.iter().zip(&mut row.cells) {
                    if !matches!(
                        role(heading),
                        Some(Role::Commit | Role::Version | Role::Date | Role::Status)
                    ) {
                        cell.clear();
                    }
                }
                rows.push(row);
            } else if comment || summary || !numeric && (if fits { is_title } else { !cut }) {
                left_out.push(row.lines.0);
            } else if fits {
                row.cells.resize(width, String::new());
                rows.push(row);
            } else {
                return Err(row.refuse(
                    format!(
                        "the row has {} cells: expected {width}, as in the header",
                        row.cells.len()
                    ),
                    WHOLE_FILE,
                ));
            }
        }
        match left_out[..] {
            [] => {}
            [line] => warnings.push(format!(
                "Line {line} is no row of results and was left out."
            )),
            [line, ..] => warnings.push(format!(
                "{} lines, from line {line} on, are no rows of results and were left out.",
                left_out.len()
            )),
        }
        Ok(Table {
            header,
            rows,
            delimiter: self.header.delimiter,
        })
    }
}

/// Drops blanks before an opening quote, which would make the quote part of the cell.
fn without_padding(text: &str, delimiter: char) -> String {
    let mut tight = String::with_capacity(text.len());
    for (at, part) in text.split('"').enumerate() {
        let trimmed = part.trim_end_matches(' ');
        if at > 0 {
            tight.push('"');
        }
        tight.push_str(if at % 2 == 0 && trimmed.ends_with([delimiter, '\n']) {
            trimmed
        } else {
            part
        });
    }
    tight
}

/// A cell without colour codes, full-width letters and padding.
fn cell(text: &str) -> String {
    let narrow = |letter: char| match letter {
        '！'..='～' => char::from((u32::from(letter) - 0xfee0) as u8),
        _ => letter,
    };
    let mut text: String = text.chars().map(narrow).collect();
    if text.contains('\x1b') {
        text = strip_ansi_escapes::strip_str(text);
    }
    let text = text.trim();
    // Exports put `'` before text that a spreadsheet would run as a formula.
    let guarded = text
        .strip_prefix('\'')
        .filter(|rest| rest.starts_with(['=', '+', '-', '@']));
    guarded.unwrap_or(text).to_owned()
}

/// A row of units or statistics under the headings.
fn continues_header(cells: &[String], headings: &[String]) -> bool {
    let words: Vec<String> = cells.iter().flat_map(|cell| words(cell)).collect();
    let qualifies = |word: &String| milliseconds_in(word).is_some() || statistic(word).is_some();
    // In a long table, these are a row whose value is missing.
    let long = headings
        .iter()
        .any(|heading| ["value", "unit"].contains(&key(heading).as_str()));
    let is_data = |word: &String| word.contains(char::is_numeric) && !qualifies(word);
    !long && words.iter().any(qualifies) && !words.iter().any(is_data)
}

/// Puts each upper heading before the lower ones that it spans.
fn join_rows(lower: &mut Vec<String>, upper: &[String]) {
    lower.resize(upper.len().max(lower.len()), String::new());
    let mut group = "";
    for (at, heading) in lower.iter_mut().enumerate() {
        match upper.get(at).filter(|own| !own.is_empty()) {
            Some(own) => group = own,
            None if heading.is_empty() => continue,
            None => {}
        }
        // `TTFT (ms)` above `ms` states its unit twice.
        *heading = match words(group).ends_with(&words(heading)) {
            true => group.to_owned(),
            false => format!("{group} {heading}").trim().to_owned(),
        };
    }
}

/// Takes the line above as part of the header only where that names more metrics.
fn join_groups(headings: &mut [String], above: &[String]) {
    if above.len() != headings.len() {
        return;
    }
    let mut joined = headings.to_vec();
    join_rows(&mut joined, above);
    for (heading, joined) in headings.iter_mut().zip(joined) {
        if heading.is_empty() || metric_named(&joined).is_some() {
            *heading = joined;
        }
    }
}
