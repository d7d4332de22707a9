//! Other tools' results: JSON, tables and printed summaries.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(read) = formats::read(text) {
        assert!(!read.results.is_empty());
    }
});
