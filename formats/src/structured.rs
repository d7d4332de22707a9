//! What the readers of JSON and of tables share.

use std::ops::Range;

use metrics::Metric;

use crate::pasted::read_printed;
use crate::{BenchResult, ReadError, Results, table};

const MOST_RESULTS: usize = 200_000;
pub(crate) const WHAT_IS_READ: &str = "give the output of vllm bench, SGLang, InferenceX, llama-bench, \
    guidellm, AIPerf, hyperfine or perfbisect, a CSV file with a header, or lines of NAME=NUMBER";

#[derive(Default)]
pub(crate) struct Found {
    pub results: Vec<BenchResult>,
    pub warnings: Vec<String>,
    /// The bytes that the results came from, in order.
    pub spans: Vec<Range<usize>>,
}

impl Found {
    /// Adds the results that are printed around these, a tool's CSV among them.
    pub fn with_pasted(self, text: &str) -> Results {
        self.with_others(text, |rest| match table::of_a_tool(rest) {
            Some(table) => table.with_others(rest, read_printed),
            None => read_printed(rest),
        })
    }

    /// A tool often prints, rounded, what it also saved, and that is no second result.
    fn with_others(mut self, text: &str, read: impl Fn(&str) -> Results) -> Results {
        let (mut rest, mut at) = (String::new(), 0);
        for span in &self.spans {
            rest.push_str(&text[at..span.start]);
            rest.extend(memchr::memchr_iter(b'\n', text[span.clone()].as_bytes()).map(|_| '\n'));
            at = span.end;
        }
        rest.push_str(&text[at..]);
        if rest.contains(|letter: char| letter.is_ascii_digit()) {
            let mut pasted = read(&rest);
            // Looking only near the last match keeps this linear.
            let mut near = 0_usize;
            pasted.results.retain(|printed| {
                let mut saved = self
                    .results
                    .iter()
                    .enumerate()
                    .skip(near.saturating_sub(100))
                    .take(200);
                let same = saved.find(|(_, saved)| repeats(printed, saved));
                near = same.map_or(near, |(at, _)| at);
                let mut names = printed.measurement.metrics.keys();
                same.is_none() && names.any(|name| name.parse::<Metric>().is_ok())
            });
            self.results.append(&mut pasted.results);
            self.results
                .sort_by_key(|result| result.lines.map_or(usize::MAX, |(first, _)| first));
            self.warnings.append(&mut pasted.warnings);
        }
        self.into()
    }
}

impl From<Found> for Results {
    fn from(found: Found) -> Self {
        Self {
            results: found.results,
            warnings: found.warnings,
        }
    }
}

fn repeats(printed: &BenchResult, saved: &BenchResult) -> bool {
    let printed = printed.measurement.metrics.iter();
    let mut gaps = printed
        .filter_map(|(name, value)| Some((value - saved.measurement.metrics.get(name)?).abs()))
        .peekable();
    gaps.peek().is_some() && gaps.all(|gap| gap < 0.0051)
}

pub(crate) fn within_limit(results: usize, line: usize) -> Result<(), ReadError> {
    if results <= MOST_RESULTS {
        return Ok(());
    }
    Err(ReadError {
        place: format!("line {line}"),
        cause: format!("the file holds over {MOST_RESULTS} results"),
        hint: "split it into several files".to_owned(),
    })
}

/// A user's text as a message shows it.
pub(crate) fn quoted(text: &str) -> String {
    let shown: String = text
        .chars()
        .filter(|letter| !letter.is_control())
        .take(40)
        .collect();
    format!("`{shown}`")
}

/// Line numbers for offsets that never go back.
pub(crate) struct Lines<'a> {
    bytes: &'a [u8],
    counted: usize,
    line: usize,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            bytes: text.as_bytes(),
            counted: 0,
            line: 1,
        }
    }

    pub fn at(&mut self, offset: usize) -> usize {
        self.line += memchr::memchr_iter(b'\n', &self.bytes[self.counted..offset]).count();
        self.counted = offset;
        self.line
    }
}
