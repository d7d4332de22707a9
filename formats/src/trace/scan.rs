//! Cuts a stream of JSON into values, so that only one event is in memory at a time.
//!
//! A streaming parser would do this too, but could neither bound a string nor go on after a malformed
//! event, which the profiler writes when a name holds a quote or a stray byte.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::Fault;

const MAX_DEPTH: usize = 128;
const MAX_VALUE_BYTES: usize = 8 << 20;
/// A value that is not kept takes no memory, but a small gzip can hold one that takes hours.
const MAX_SKIPPED_BYTES: usize = 256 << 20;
const BUFFER_BYTES: usize = 256 << 10;

pub struct Scanner {
    input: BufReader<Box<dyn Read>>,
}

fn fault(error: io::Error) -> Fault {
    match error.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::InvalidInput | ErrorKind::InvalidData => Fault::Cut,
        _ => Fault::Unreadable(error),
    }
}

fn within(bytes: usize, most: usize, what: &str) -> Result<(), Fault> {
    match bytes <= most {
        true => Ok(()),
        false => Err(Fault::Limit(format!(
            "{what} is larger than {} MiB",
            most >> 20
        ))),
    }
}

impl Scanner {
    pub fn open(path: &Path) -> Result<Self, Fault> {
        let file = File::open(path).map_err(Fault::Unreadable)?;
        let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
        let text: Box<dyn Read> = match file.fill_buf().map_err(Fault::Unreadable)? {
            [] => return Err(Fault::NoTrace("it is empty".to_owned())),
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(file)),
            _ => Box::new(file),
        };
        let mut input = BufReader::with_capacity(BUFFER_BYTES, text);
        // A trace is too large to be decoded whole, so its byte-order mark is skipped here.
        let mark = "\u{feff}".as_bytes();
        if input.fill_buf().map_err(fault)?.starts_with(mark) {
            input.consume(mark.len());
        }
        Ok(Self { input })
    }

    /// The next byte that is neither a space nor a separator.
    pub fn peek(&mut self) -> Result<u8, Fault> {
        let mut gap = 0;
        loop {
            let bytes = self.input.fill_buf().map_err(fault)?;
            let is_filler = |byte: &u8| byte.is_ascii_whitespace() || b",:".contains(byte);
            let skipped = bytes.iter().take_while(|byte| is_filler(byte)).count();
            let next = bytes.get(skipped).copied();
            self.input.consume(skipped);
            match next {
                Some(byte) => return Ok(byte),
                None if skipped == 0 => return Err(Fault::Cut),
                None => gap += skipped,
            }
            within(gap, MAX_VALUE_BYTES, "a stretch of blanks")?;
        }
    }

    /// Steps over `bracket` if it comes next.
    pub fn take(&mut self, bracket: u8) -> Result<bool, Fault> {
        let found = self.peek()? == bracket;
        self.input.consume(usize::from(found));
        Ok(found)
    }

    /// Reading past the last byte is what checks a gzip's checksum.
    pub fn finish(&mut self) -> Result<(), Fault> {
        let mut rest = (&mut self.input).take(MAX_VALUE_BYTES as u64);
        io::copy(&mut rest, &mut io::sink())
            .map(drop)
            .map_err(fault)
    }

    /// The next value's text replaces that of `kept`.
    pub fn value(&mut self, mut kept: Option<&mut Vec<u8>>) -> Result<(), Fault> {
        if let Some(kept) = &mut kept {
            kept.clear();
        }
        let mut place = match self.peek()? {
            b'}' | b']' => return Err(Fault::Cut),
            first => Place {
                is_bare: !b"{[\"".contains(&first),
                ..Place::default()
            },
        };
        let mut length = 0;
        loop {
            let bytes = self.input.fill_buf().map_err(fault)?;
            if bytes.is_empty() {
                return Err(Fault::Cut);
            }
            let end = place.end_in(bytes)?;
            let used = end.unwrap_or(bytes.len());
            length += used;
            within(length, MAX_SKIPPED_BYTES, "a value beside the events")?;
            if let Some(kept) = &mut kept {
                within(length, MAX_VALUE_BYTES, "one event or string")?;
                kept.extend_from_slice(&bytes[..used]);
            }
            self.input.consume(used);
            if end.is_some() {
                return Ok(());
            }
        }
    }
}

/// How far into a value the scan is.
#[derive(Default)]
struct Place {
    /// A number or a word.
    is_bare: bool,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Place {
    /// How many of these bytes complete the value, if they do.
    fn end_in(&mut self, bytes: &[u8]) -> Result<Option<usize>, Fault> {
        if self.is_bare {
            return Ok(bytes.iter().position(|byte| b",]}".contains(byte)));
        }
        let mut at = 0;
        while at < bytes.len() {
            match (self.in_string, bytes[at]) {
                _ if self.escaped => self.escaped = false,
                (true, b'\\') => self.escaped = true,
                (_, b'"') => self.in_string = !self.in_string,
                (false, b'{' | b'[') if self.depth == MAX_DEPTH => {
                    return Err(Fault::Limit(format!(
                        "it is nested more than {MAX_DEPTH} deep"
                    )));
                }
                (false, b'{' | b'[') => self.depth += 1,
                (false, b'}' | b']') => self.depth -= 1,
                _ => {}
            }
            at += 1;
            if self.depth == 0 && !self.in_string {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }
}
