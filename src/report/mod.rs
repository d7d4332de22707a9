//! Results as documents. Each report is one model, which gives both its JSON and its page.

mod caveats;
mod charts;
pub mod compare;
pub mod compare_results;
mod dependencies;
pub mod dry_run;
pub mod explain;
mod follow_ups;
mod found;
pub mod history;
mod history_page;
mod html;
pub mod junit;
pub mod leads;
pub mod markdown;
pub mod page;
mod plot;
pub mod profile;
pub mod results;
pub mod rows;
pub mod run;
mod run_evidence;
mod run_next;
mod run_page;
mod text;
pub mod triage;
mod triage_next;
pub mod verify;
mod warnings;
pub mod words;

use serde::Serialize;
use serde_json::{Value, json};

use crate::console;
use crate::error::{Error, Exit};
use page::Page;

/// Raised only if a key ever changes its meaning.
const SCHEMA: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Html,
}

/// What a command has to say, in every format.
pub struct Output {
    fields: Value,
    page: Page,
    /// A file's content, which is printed as it is in every format but JSON.
    content: Option<String>,
    pub warnings: Vec<String>,
    pub exit: Exit,
}

impl Output {
    /// `fields` serialises to an object, whose keys join `schema` and `warnings`.
    pub fn new(fields: &impl Serialize, page: Page, warnings: Vec<String>, exit: Exit) -> Self {
        let fields = serde_json::to_value(fields).expect("reports have only text keys");
        Self {
            fields,
            page,
            content: None,
            warnings,
            exit,
        }
    }

    /// For a command that has only one sentence to say.
    pub fn said(fields: &impl Serialize, sentence: String) -> Self {
        let mut page = Page::default();
        page.text(sentence);
        Self::new(fields, page, Vec::new(), Exit::Answered)
    }

    pub fn file(fields: &impl Serialize, content: String) -> Self {
        Self {
            content: Some(content),
            ..Self::new(fields, Page::default(), Vec::new(), Exit::Answered)
        }
    }

    /// Says so at the top, if the figures come from the simulated engine.
    pub fn labelled(mut self, simulated: bool) -> Self {
        if simulated {
            self.page.label_as_simulated();
        }
        self
    }

    /// Adds what perfbisect chose that bears on the answer, to the page and as the JSON's `notes`.
    pub fn noting(mut self, notes: &[String]) -> Self {
        self.page.notes = warnings::distinct(notes);
        self.fields["notes"] = json!(self.page.notes);
        self
    }

    pub fn suggest(&mut self, purpose: &str, line: String) {
        self.page.command(purpose, line);
    }

    /// Another command's report goes on from this one's, and stands under `key` in the JSON. The exit code stays.
    pub fn append(&mut self, key: &str, later: Self) {
        self.fields[key] = later.fields;
        self.page.append(later.page);
        self.warnings.extend(later.warnings);
    }

    /// Escaping and the layout of tables would hide a secret's shape, so each text is masked before them.
    pub fn render(&self, format: Format) -> String {
        let warnings = warnings::distinct(&self.warnings);
        let page = |render: fn(&Page, &[String]) -> String| {
            render(&self.page.masked(), &warnings::folded(&warnings))
        };
        match (format, &self.content) {
            (Format::Json, _) => document(&self.fields, &warnings),
            (_, Some(content)) => secrets::mask(content),
            (Format::Text, None) => page(text::render),
            (Format::Markdown, None) => page(markdown::render),
            (Format::Html, None) => page(html::render),
        }
    }

    /// A reader that has gone away, as `head` does, changes nothing about the answer.
    pub fn print(&self, format: Format) -> Exit {
        match console::print_report(self, format) {
            Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
                let error = Error::machine(
                    format!("could not write the result: {cause}"),
                    "send it somewhere with free space",
                );
                print_error(&error, Format::Text)
            }
            _ => self.exit,
        }
    }
}

/// A script reads the error from stdout, and the person watching it from stderr.
pub fn print_error(error: &Error, format: Format) -> Exit {
    if format == Format::Json {
        let output = Output::said(&json!({ "error": error }), String::new());
        drop(console::print_report(&output, format));
    }
    let red = anstyle::AnsiColor::Red.on_default().bold();
    let lines = |text: &str| {
        secrets::mask(text)
            .lines()
            .map(words::plain)
            .collect::<Vec<_>>()
            .join("\n    ")
    };
    console::say(&format!(
        "{red}error:{red:#} {}\n hint: {}",
        lines(&error.message),
        lines(&error.hint)
    ));
    error.exit()
}

fn document(fields: &Value, warnings: &[String]) -> String {
    #[derive(Serialize)]
    struct Document<'a> {
        schema: u32,
        #[serde(flatten)]
        fields: secrets::Masked<'a>,
        warnings: &'a [String],
    }

    let document = Document {
        schema: SCHEMA,
        fields: secrets::Masked(fields),
        warnings,
    };
    serde_json::to_string_pretty(&document).expect("a value has only text keys") + "\n"
}
