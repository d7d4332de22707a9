//! A profiler's trace, plain or in gzip, and its comparison with itself.
#![no_main]

use std::sync::atomic::AtomicBool;

use formats::trace::{Traces, compare};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    if let Ok(side) = Traces::read(file.path(), &AtomicBool::new(false)) {
        compare([&side, &side], None);
        compare([&side, &side], Some([1, 7]));
    }
});
