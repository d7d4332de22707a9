//! Tests that cross modules, and what they share.

mod captures;
mod cleared;
mod definitions;
mod replayed;
mod simulated;
mod streams;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use metrics::Measurement;

use crate::wire::{Completed, Failure, Fingerprint, Response};
use crate::{Control, Server, Workload, measure};

/// A body after this head ends when the connection closes.
const OK: &str = "HTTP/1.1 200 OK\r\n\r\n";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .join(name)
}

/// A capture as it was on the wire, with its body in HTTP chunks of `size` if its head says so.
fn on_the_wire(capture: &str, size: usize) -> Vec<u8> {
    let text = std::fs::read_to_string(fixture(&format!("{capture}.http"))).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    if !head.contains(": chunked") {
        return text.into_bytes();
    }
    let mut wire = format!("{head}\r\n\r\n").into_bytes();
    for chunk in body.as_bytes().chunks(size).chain([&[][..]]) {
        wire.extend(format!("{:x}\r\n", chunk.len()).bytes());
        wire.extend(chunk.iter().chain(b"\r\n"));
    }
    wire
}

/// Reads as the driver does, with the clock standing still.
fn read<'a>(
    pieces: impl IntoIterator<Item = &'a [u8]>,
    max_tokens: u32,
) -> Result<Completed, Failure> {
    let now = Instant::now();
    let mut response = Response::new(now, max_tokens);
    for piece in pieces {
        if !response.settled() {
            response.feed(piece, now)?;
        }
    }
    response.finish(now)
}

fn fingerprint(text: &str) -> Fingerprint {
    let mut fingerprint = Fingerprint::default();
    fingerprint.add(text.as_bytes());
    fingerprint
}

fn workload(settings: &str) -> Workload {
    toml::from_str(&settings.replace("; ", "\n")).unwrap()
}

fn run(url: &str, workload: &Workload) -> Measurement {
    let stop = AtomicBool::new(false);
    measure(
        &Server::new(url).unwrap(),
        workload,
        &Control::new(0, &stop),
    )
    .unwrap()
}

fn warns(measurement: &Measurement, words: &str) -> bool {
    measurement
        .warnings
        .iter()
        .any(|warning| warning.contains(words))
}
