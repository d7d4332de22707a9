//! Finds tables, drawn with pipes or boxes or set with tabs or spaces, and cuts them into cells.

use std::ops::Range;

use super::draft::Place;
use super::field::may_name_a_metric;
use super::figure::cell_figures;
use super::text::{Line, Text};
use crate::quantity::{Marks, Source};

const MAX_COLUMNS: usize = 200;
const MAX_CELL_BYTES: usize = 500;
/// How many other lines may stand between two rows of a table with pipes.
const MAX_STRAY_LINES: usize = 40;

pub struct Row<'a> {
    pub cells: Vec<&'a str>,
    pub line: usize,
    pub span: Range<usize>,
}

/// Every row has as many cells as the header, and there are at least two.
pub struct Grid<'a> {
    /// The first row, which is data where the header was not pasted.
    pub header: Row<'a>,
    pub rows: Vec<Row<'a>>,
    /// Where the next table starts, or the text ends.
    pub limit: usize,
    /// Warnings on rows that were left out.
    pub faults: Vec<String>,
    /// A rule follows the last row.
    pub is_closed: bool,
    marks: Marks,
    separator: Separator,
}

#[derive(Clone, Copy, PartialEq)]
enum Separator {
    Pipe,
    Tab,
    Spaces,
}

enum Shape<'a> {
    Row(Separator, Row<'a>),
    Rule,
    Blank,
    Other,
}

impl Row<'_> {
    pub fn has_values(&self) -> bool {
        let is_number = |cell: &&str| {
            let first = cell.trim_start_matches(['~', '-', '+', '.']);
            first.starts_with(|c: char| c.is_ascii_digit())
        };
        self.cells.iter().any(is_number)
    }
}

impl<'a> Grid<'a> {
    pub fn place(&self, row: &Row, heading: &'a str) -> Place<'a> {
        Place {
            line: row.line,
            heading,
            marks: self.marks,
        }
    }

    /// The same table with other cells, the header's first. Each row comes with the one it replaces.
    pub fn with_cells<'b>(&self, cells: &'b [(&Row, Vec<String>)]) -> Option<Grid<'b>> {
        let mut rows = cells.iter().map(|(row, cells)| Row {
            cells: cells.iter().map(String::as_str).collect(),
            line: row.line,
            span: row.span.clone(),
        });
        let (header, rows): (_, Vec<Row>) = (rows.next()?, rows.collect());
        let cells = rows.iter().flat_map(|row| &row.cells);
        Some(Grid {
            marks: Marks::of(cells.flat_map(|cell| cell_figures(cell)), Source::Pasted),
            header,
            rows,
            faults: Vec::new(),
            limit: self.limit,
            is_closed: self.is_closed,
            separator: self.separator,
        })
        .filter(|grid| grid.header.cells.len() <= MAX_COLUMNS)
    }

    /// Drops what stands outside the borders, such as a log's prefix.
    fn trimmed(mut self) -> Option<Self> {
        let outline = |row: &Row| {
            pattern!("[0-9]+")
                .replace_all(row.cells[0], "0")
                .into_owned()
        };
        let mut unwanted = 0;
        while self.header.cells.len() > 2 && unwanted < 3 {
            let first = outline(&self.header);
            let is_data = self.header.has_values()
                && !first.is_empty()
                && self.header.cells.last() != Some(&"");
            if is_data
                || self.rows.iter().any(|row| outline(row) != first)
                || self.rows.is_empty() && !first.is_empty()
            {
                break;
            }
            self.all_rows().for_each(|row| _ = row.cells.remove(0));
            unwanted += 1;
        }
        if unwanted > 0
            && self.header.cells.last() == Some(&"")
            && self.separator == Separator::Pipe
        {
            self.all_rows().for_each(|row| _ = row.cells.pop());
        }
        let cells = self.rows.iter().flat_map(|row| &row.cells);
        self.marks = Marks::of(cells.flat_map(|cell| cell_figures(cell)), Source::Pasted);
        (self.header.cells.len() >= 2).then_some(self)
    }

    fn all_rows(&mut self) -> impl Iterator<Item = &mut Row<'a>> {
        std::iter::once(&mut self.header).chain(&mut self.rows)
    }
}

fn shape(line: Line<'_>) -> Shape<'_> {
    let may_matter = pattern!(r"[|\t─━═]|[^ ]  +[^ ]|--|==|^[ >#]*$|```");
    if !may_matter.is_match(line.text) {
        return Shape::Other;
    }
    let body = line.body();
    let rule = pattern!(
        r"^[^|]*\|(?: *:?[=-]+:? *[|+])+(?: *:?[=-]+:?)? *$|^[ \t:|+=-]*(?:--|==)[ \t:|+=-]*$|[─━═]{3}"
    );
    let (separator, cells): (_, Vec<&str>) = if body.trim().is_empty() || body.contains("```") {
        return Shape::Blank;
    } else if rule.is_match(body) {
        return Shape::Rule;
    } else if body.contains('|') {
        (
            Separator::Pipe,
            body.split('|').take(MAX_COLUMNS + 3).collect(),
        )
    } else if body.trim().contains('\t') {
        (
            Separator::Tab,
            body.split('\t').take(MAX_COLUMNS + 3).collect(),
        )
    } else {
        let cells = body.split("  ").filter(|cell| !cell.trim().is_empty());
        (Separator::Spaces, cells.take(MAX_COLUMNS + 3).collect())
    };
    if !(2..=MAX_COLUMNS + 2).contains(&cells.len()) {
        return Shape::Other;
    }
    let row = Row {
        cells: (cells.into_iter().map(str::trim))
            .map(|cell| &cell[..cell.floor_char_boundary(MAX_CELL_BYTES)])
            .collect(),
        line: line.number,
        span: line.span(),
    };
    Shape::Row(separator, row)
}

/// What stands between a row and the table above it.
#[derive(Default)]
struct Gap {
    lines: usize,
    has_blank: bool,
}

/// `taken` holds the parts of the text that other readers have read.
pub fn find<'a>(text: &'a Text, mut taken: Vec<Range<usize>>) -> Vec<Grid<'a>> {
    taken.sort_by_key(|span| span.start);
    let mut taken = taken.into_iter().peekable();
    let shapes = text.lines().map(|line| {
        while taken.next_if(|span| span.end <= line.start).is_some() {}
        match taken
            .peek()
            .is_some_and(|span| span.start < line.span().end)
        {
            true => Shape::Blank,
            false => shape(line),
        }
    });
    let mut shapes = shapes.peekable();
    let (mut grids, mut open, mut gap) = (Vec::new(), None::<Grid>, Gap::default());
    let mut close = |grid: Option<Grid<'a>>, limit: usize| {
        let is_worth = |grid: &Grid| {
            let mut rows = std::iter::once(&grid.header).chain(&grid.rows);
            rows.any(|row| may_name_a_metric(&text.all[row.span.clone()]))
        };
        let grid = grid.filter(is_worth).and_then(Grid::trimmed);
        grids.extend(grid.map(|grid| Grid { limit, ..grid }));
    };
    while let Some(shape) = shapes.next() {
        let (separator, row) = match shape {
            Shape::Row(separator, row) => (separator, row),
            Shape::Rule => {
                open.iter_mut().for_each(|grid| grid.is_closed = true);
                continue;
            }
            other => {
                gap.lines += 1;
                gap.has_blank |= matches!(other, Shape::Blank);
                continue;
            }
        };
        let next = shapes.peek();
        match open.as_mut().map(|grid| (role(grid, separator, &row, &gap, next), grid)) {
            Some((Role::Data, grid)) => {
                if grid.header.cells.len() + 1 == row.cells.len() {
                    grid.header.cells.insert(0, "");
                }
                grid.is_closed = false;
                grid.rows.extend((row.cells != grid.header.cells).then_some(row));
            }
            Some((Role::Ragged, grid)) => grid.faults.push(format!(
                "Line {}: the row does not have the cells of its header in line {}, so it may be cut off, and was left out.",
                row.line, grid.header.line
            )),
            Some((Role::Stray, _)) => {
                gap.lines += 1;
                continue;
            }
            Some((Role::Header, _)) | None => {
                close(open.take(), row.span.start);
                open = Some(Grid {
                    header: row,
                    rows: Vec::new(),
                    limit: 0,
                    faults: Vec::new(),
                    is_closed: false,
                    marks: Marks::default(),
                    separator,
                });
            }
        }
        gap = Gap::default();
    }
    close(open, text.all.len());
    grids
}

enum Role {
    Header,
    Data,
    Ragged,
    Stray,
}

fn role(grid: &Grid, separator: Separator, row: &Row, gap: &Gap, next: Option<&Shape>) -> Role {
    let (width, has_values) = (grid.header.cells.len(), row.has_values());
    let is_ruled = matches!(next, Some(Shape::Rule));
    let is_near = match grid.separator {
        Separator::Pipe => gap.lines <= MAX_STRAY_LINES,
        Separator::Tab => gap.lines <= 2,
        Separator::Spaces => gap.lines <= 2 && !gap.has_blank,
    };
    let is_same_kind = separator == grid.separator;
    let is_same_style = is_same_kind && row.cells[0].is_empty() == grid.header.cells[0].is_empty();
    // Spaces cannot show that the header's first cell is empty.
    let lacks_corner = separator == Separator::Spaces
        && grid.rows.is_empty()
        && gap.lines == 0
        && has_values
        && !grid.header.has_values()
        && row.cells.len() == width + 1;
    let fits = is_same_kind && (row.cells.len() == width || lacks_corner);
    let leads = matches!(next, Some(Shape::Row(kind, next))
        if *kind == separator && next.cells.len().abs_diff(row.cells.len()) <= usize::from(separator == Separator::Spaces));
    let is_full = |row: &Row| row.cells.iter().filter(|cell| !cell.is_empty()).count() > 1;
    let has_only_words = !has_values && is_full(row);
    let follows_title = !is_full(&grid.header) && !grid.rows.last().is_some_and(is_full);
    // The line that was taken for a header leads nowhere.
    let replaces = grid.rows.is_empty() && !fits && (is_ruled || leads && !grid.is_closed);
    let follows_data = grid.rows.last().is_some_and(Row::has_values);
    // Logs have pipes too, and two such lines look like a table.
    let is_set_apart = gap.has_blank
        || is_same_style
        || grid.separator != Separator::Pipe
        || row.cells[0].is_empty();
    let stands_over_rows = match is_ruled {
        true => gap.lines > 0 || follows_data || follows_title || !fits,
        false => leads && is_set_apart && (gap.lines > 0 || !fits),
    };
    let is_new_after_blank = gap.has_blank && (is_ruled || !fits && leads);
    if !is_near || is_new_after_blank || replaces || has_only_words && stands_over_rows {
        Role::Header
    } else if fits {
        Role::Data
    } else if is_same_style && has_values && !gap.has_blank {
        Role::Ragged
    } else {
        Role::Stray
    }
}

/// Keeps the cells above wherever the leading cells of a row are empty.
pub fn fill_down<'a>(above: &mut Vec<&'a str>, keys: &[&'a str]) {
    let kept = keys
        .iter()
        .take_while(|cell| cell.is_empty())
        .count()
        .min(above.len());
    above.truncate(kept);
    above.extend(&keys[kept..]);
}
