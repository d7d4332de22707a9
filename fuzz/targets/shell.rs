//! The outline of a user's command.
#![no_main]

#[path = "../../engine/src/script/lexer.rs"]
mod lexer;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // `"$@"` is inserted there.
    assert!(text.is_char_boundary(lexer::outline(text).end));
});
