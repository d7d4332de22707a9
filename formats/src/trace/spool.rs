//! Sorts more spans than fit in memory: sorted runs in a temporary file, merged as they are read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

/// 48 MiB of them.
pub const SPANS_IN_MEMORY: usize = 2 << 20;
const SPAN_BYTES: usize = 24;

/// In nanoseconds. Spans sort by start, and a parent before its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: i64,
    pub end: Reverse<i64>,
    pub lane: u32,
    pub name: u32,
}

impl Span {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let ids = i64::from(self.lane) << 32 | i64::from(self.name);
        let words = [self.start, self.end.0, ids].map(i64::to_ne_bytes);
        out.write_all(words.as_flattened())
    }

    fn read(bytes: &[u8]) -> Self {
        let word = |at: usize| i64::from_ne_bytes(bytes.as_chunks().0[at]);
        Self {
            start: word(0),
            end: Reverse(word(1)),
            lane: (word(2) >> 32) as u32,
            name: word(2) as u32,
        }
    }
}

pub struct Spool {
    capacity: usize,
    spans: Vec<Span>,
    /// It has no name, so it is gone however the process ends.
    file: Option<File>,
    run_lengths: Vec<usize>,
}

/// The unread part of one sorted run.
struct Run {
    offset: u64,
    on_disk: usize,
    buffer: Vec<u8>,
    at: usize,
}

impl Run {
    fn next(&mut self, file: &mut File, batch: usize) -> io::Result<Option<Span>> {
        if self.at == self.buffer.len() {
            let count = self.on_disk.min(batch);
            if count == 0 {
                return Ok(None);
            }
            self.buffer.resize(count * SPAN_BYTES, 0);
            file.seek(SeekFrom::Start(self.offset))?;
            file.read_exact(&mut self.buffer)?;
            self.offset += self.buffer.len() as u64;
            self.on_disk -= count;
            self.at = 0;
        }
        self.at += SPAN_BYTES;
        Ok(Some(Span::read(&self.buffer[self.at - SPAN_BYTES..])))
    }
}

impl Spool {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            spans: Vec::new(),
            file: None,
            run_lengths: Vec::new(),
        }
    }

    pub fn push(&mut self, span: Span) -> io::Result<()> {
        if self.spans.len() == self.capacity {
            self.spill()?;
        }
        self.spans.push(span);
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        self.spans.sort_unstable();
        self.run_lengths.push(self.spans.len());
        let mut out = BufWriter::with_capacity(1 << 16, file);
        for span in self.spans.drain(..) {
            span.write(&mut out)?;
        }
        out.flush()
    }

    /// Visits every span in order, until `visit` returns false.
    pub fn drain(mut self, mut visit: impl FnMut(Span) -> bool) -> io::Result<()> {
        if self.file.is_some() {
            self.spill()?;
        }
        let Some(mut file) = self.file else {
            self.spans.sort_unstable();
            self.spans.into_iter().all(visit);
            return Ok(());
        };
        drop(self.spans);
        let batch = (self.capacity / self.run_lengths.len()).clamp(1, 4096);
        let (mut runs, mut heads, mut offset) = (Vec::new(), BinaryHeap::new(), 0);
        for length in self.run_lengths {
            let mut run = Run {
                offset,
                on_disk: length,
                buffer: Vec::new(),
                at: 0,
            };
            let first = run.next(&mut file, batch)?;
            heads.extend(first.map(|span| Reverse((span, runs.len()))));
            runs.push(run);
            offset += (length * SPAN_BYTES) as u64;
        }
        while let Some(Reverse((span, run))) = heads.pop()
            && visit(span)
        {
            let next = runs[run].next(&mut file, batch)?;
            heads.extend(next.map(|span| Reverse((span, run))));
        }
        Ok(())
    }
}
