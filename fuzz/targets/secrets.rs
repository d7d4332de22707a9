//! Masking: a token on a line of its own never survives, whatever stands around it.
#![no_main]

const TOKEN: &str = concat!("hf", "_abcdefghijklmnopqrstuvwxyz");

libfuzzer_sys::fuzz_target!(|text: &str| {
    let masked = secrets::mask(&format!("{text}\n{TOKEN}\n{text}"));
    assert!(text.contains(TOKEN) || !masked.contains(TOKEN));
    secrets::forgetting(|| {
        secrets::remember_from(text);
        secrets::mask(text)
    });
});
