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
pub mod words;

use std::io::Write;

use serde::Serialize;
use serde_json::{Value, json};

use crate::error::{Error, Exit};
use crate::secrets;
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

    pub fn suggest(&mut self, purpose: &str, line: String) {
        self.page.command(purpose, line);
    }

    /// Another command's report goes on from this one's, and stands under `key` in the JSON. The exit code stays.
    pub fn append(&mut self, key: &str, later: Self) {
        self.fields[key] = later.fields;
        self.page.append(later.page);
        self.warnings.extend(later.warnings);
    }

    pub fn render(&self, format: Format) -> String {
        // Each trial repeats a warning with figures of its own. The first stands for them all.
        let wording = |warning: &str| -> Vec<String> {
            let is_figure = |word: &&str| {
                word.starts_with(|c: char| c.is_ascii_digit() || c == '(')
                    && !word.contains(char::is_alphabetic)
            };
            warning
                .split(' ')
                .filter(|word| !is_figure(word))
                .map(str::to_owned)
                .collect()
        };
        let mut seen = std::collections::HashSet::new();
        let warnings: Vec<String> = self
            .warnings
            .iter()
            .filter(|warning| seen.insert(wording(warning)))
            .cloned()
            .collect();
        // Escaping would hide a secret's shape, so it is masked first.
        let escaped = |render: fn(&Page, &[String]) -> String| {
            let warnings: Vec<String> = warnings.iter().map(|it| secrets::mask(it)).collect();
            render(&self.page.masked(), &warnings)
        };
        match (format, &self.content) {
            (Format::Json, _) => document(&self.fields, &warnings),
            (_, Some(content)) => content.clone(),
            (Format::Text, None) => secrets::mask(&text::render(&self.page, &warnings)),
            (Format::Markdown, None) => escaped(markdown::render),
            (Format::Html, None) => escaped(html::render),
        }
    }

    /// A reader that has gone away, as `head` does, changes nothing about the answer.
    pub fn print(&self, format: Format) -> Exit {
        let rendered = self.render(format);
        // Only text has colours to remove.
        let written = match format {
            Format::Text => anstream::stdout().write_all(rendered.as_bytes()),
            _ => std::io::stdout().write_all(rendered.as_bytes()),
        };
        match written {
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
        drop(std::io::stdout().write_all(document(&json!({ "error": error }), &[]).as_bytes()));
    }
    let red = anstyle::AnsiColor::Red.on_default().bold();
    let lines = |text: &str| {
        secrets::mask(text)
            .lines()
            .map(words::plain)
            .collect::<Vec<_>>()
            .join("\n    ")
    };
    drop(writeln!(
        anstream::stderr(),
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
        warnings: Vec<String>,
    }

    let warnings = warnings
        .iter()
        .map(|warning| secrets::mask(warning))
        .collect();
    let document = Document {
        schema: SCHEMA,
        fields: secrets::Masked(fields),
        warnings,
    };
    serde_json::to_string_pretty(&document).expect("a value has only text keys") + "\n"
}
