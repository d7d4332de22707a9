//! What a person is shown, before it is given the form of a terminal or of Markdown.
//!
//! Every string here is plain text. Making it harmless is the renderer's job.

const LOG_LINES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Bad,
    Doubt,
    Neutral,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    /// The answer, in one sentence.
    Headline(Tone, String),
    Text(String),
    Facts(Vec<(&'static str, String)>),
    Table(Table),
    /// Lines whose columns must stay aligned, such as a plot or the end of a log.
    Verbatim {
        title: String,
        lines: Vec<String>,
    },
    Command {
        purpose: String,
        line: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub title: String,
    /// A heading that starts with `>` stands over figures, which are aligned to the right.
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(title: impl Into<String>, header: &[&str], rows: Vec<Vec<String>>) -> Self {
        Self {
            title: title.into(),
            header: header.iter().map(ToString::to_string).collect(),
            rows,
        }
    }

    /// Each heading, and whether it stands over figures.
    pub fn columns(&self) -> impl Iterator<Item = (&str, bool)> {
        self.header.iter().map(|heading| {
            heading
                .strip_prefix('>')
                .map_or((heading.as_str(), false), |bare| (bare, true))
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Page {
    pub blocks: Vec<Block>,
}

impl Page {
    pub fn headline(&mut self, tone: Tone, text: impl Into<String>) {
        self.blocks.push(Block::Headline(tone, text.into()));
    }

    pub fn text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Text(text.into()));
    }

    pub fn facts(&mut self, facts: Vec<(&'static str, String)>) {
        let stated: Vec<_> = facts
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .collect();
        if !stated.is_empty() {
            self.blocks.push(Block::Facts(stated));
        }
    }

    pub fn table(&mut self, table: Table) {
        if !table.rows.is_empty() {
            self.blocks.push(Block::Table(table));
        }
    }

    pub fn verbatim(&mut self, title: impl Into<String>, lines: Vec<String>) {
        if !lines.is_empty() {
            self.blocks.push(Block::Verbatim {
                title: title.into(),
                lines,
            });
        }
    }

    /// The last lines of a log, where it is still there.
    pub fn log(&mut self, path: &str) {
        let tail = engine::log_tail(std::path::Path::new(path), LOG_LINES);
        self.verbatim(
            format!("The end of {path}"),
            tail.lines().map(str::to_owned).collect(),
        );
    }

    pub fn command(&mut self, purpose: impl Into<String>, line: impl Into<String>) {
        self.blocks.push(Block::Command {
            purpose: purpose.into(),
            line: line.into(),
        });
    }
}
