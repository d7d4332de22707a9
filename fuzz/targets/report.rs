//! A pasted report, as `triage` reads it.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    triage::read(text);
});
