//! A pasted report, as `triage` reads it.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    formats::report::read(text);
});
