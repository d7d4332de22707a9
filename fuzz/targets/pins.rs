//! The files that pin an engine's dependencies.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    for path in [
        "requirements.txt",
        "pyproject.toml",
        "CMakeLists.txt",
        "Dockerfile",
    ] {
        formats::pins::read_pins(path, text);
    }
});
