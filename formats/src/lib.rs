//! Internal to perfbisect, with no stable interface: readers of other tools' output. Text goes in
//! and values come out.

/// A regular expression that is compiled once, on first use.
macro_rules! pattern {
    ($($part:expr),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(&[$($part),+].concat()).expect("the pattern is valid")
        });
        &*PATTERN
    }};
}

mod dates;
mod document;
mod ending;
mod fill;
pub mod harmless;
mod json;
mod name_number;
mod names;
mod pasted;
pub mod pins;
pub mod quantity;
mod result;
mod roles;
mod structured;
mod table;
#[cfg(test)]
mod tests;
mod tools;
pub mod trace;

pub use document::Document;
pub use pasted::read_pasted;
pub use pasted::text::{Text, brief};
pub use result::{BenchResult, ReadError, Results};

use json::Json;

/// Recognises a file by its content. It gives at least one result, or an error.
pub fn read(text: &str) -> Result<Results, ReadError> {
    read_file(text, "")
}

/// As [`read`], where the file's extension may say that it is a document and no log.
pub fn read_file(text: &str, extension: &str) -> Result<Results, ReadError> {
    // Files that were joined have a byte-order mark where each began.
    if text.contains('\u{feff}') {
        return read_file(&text.replace('\u{feff}', ""), extension);
    }
    if text.contains('\r') && !text.trim_end().contains('\n') {
        return read_file(&text.replace('\r', "\n"), extension);
    }
    let mut read =
        match Document::of(text).or_else(|| Document::by_extension(extension, text)) {
            Some(document) => read_document(text, document),
            None => read_log(text).or_else(|refusal| {
                match pasted::bare(text).as_deref().map(json::read) {
                    Some(Ok(Json::Results(found))) => Ok(found.into()),
                    _ => Err(refusal),
                }
            }),
        }?;
    let guess = (read.results.iter_mut()).find_map(|result| result.guess.take());
    guess.map_or(Ok(read), Err)
}

fn read_document(text: &str, document: Document) -> Result<Results, ReadError> {
    match document {
        Document::Json => match json::read(&document::without_templates(text))? {
            Json::Results(found) => return Ok(found.into()),
            Json::Other(Some(why_not)) if text.trim_start().starts_with(['{', '[']) => {
                return Err(why_not);
            }
            Json::Other(_) => {}
        },
        Document::Table => {
            if let Some(table) = table::find(text) {
                return Ok(table.read()?.into());
            }
        }
        Document::Sql => {
            let read = pasted::read_sql(text);
            if !read.results.is_empty() {
                return Ok(read);
            }
        }
        Document::Markup | Document::Toml | Document::Yaml | Document::Ini | Document::Source => {}
    }
    Err(ReadError {
        place: String::new(),
        cause: format!(
            "it is {} in no known layout, and the text inside it is not searched",
            document.name()
        ),
        hint: structured::WHAT_IS_READ.to_owned(),
    })
}

fn read_log(text: &str) -> Result<Results, ReadError> {
    let other_json = match json::read(text)? {
        Json::Results(found) => return Ok(found.with_pasted(text)),
        Json::Other(why_not) => why_not,
    };
    let table = table::find(text);
    if let Some(table) = table
        .as_ref()
        .filter(|table| table.is_certain() && !pasted::starts_drawn_table(table.text()))
    {
        let found = table.read();
        let is_whole = found.as_ref().is_ok_and(|found| found.warnings.is_empty());
        return match (!is_whole).then(|| pasted::read_report(text)).flatten() {
            Some(report) => Ok(report),
            None => Ok(found?.with_pasted(text)),
        };
    }
    let pasted = pasted::read_printed(text);
    if !pasted.results.is_empty() {
        return Ok(pasted);
    }
    let whole_file = |cause: String| ReadError {
        place: String::new(),
        cause,
        hint: structured::WHAT_IS_READ.to_owned(),
    };
    let doubt = pasted.warnings.first().map(|doubt| {
        whole_file(format!(
            "it holds no result. {}",
            doubt.trim_end_matches('.')
        ))
    });
    match table.map(|table| table.read()) {
        Some(Ok(found)) => Ok(found.into()),
        unread => Err(doubt.or(other_json).or(unread.and_then(Result::err)).unwrap_or_else(|| {
            match text.lines().enumerate().find(|(_, line)| !line.trim().is_empty()) {
                None => whole_file("it is empty, and so holds no result".to_owned()),
                Some((at, line)) => ReadError {
                    place: format!("line {}", at + 1),
                    ..whole_file(format!(
                        "no result starts at {} or later: expected JSON, a table or a benchmark's printed summary",
                        structured::quoted(line.trim())
                    ))
                },
            }
        })),
    }
}
