//! A prompts file, an InferenceX config and `[workloads]` tables.
#![no_main]
#![allow(dead_code)]

#[path = "../../workload/src/catalog.rs"]
mod catalog;
#[path = "../../workload/src/error.rs"]
mod error;
#[path = "../../workload/src/inferencex.rs"]
mod inferencex;
#[path = "../../workload/src/length.rs"]
mod length;
#[path = "../../workload/src/prompts"]
mod prompts {
    mod file;
    pub use file::PromptFile;
}
#[path = "../../workload/src/spec.rs"]
mod spec;

use error::Error;
use length::Length;
use spec::{Prompts, Workload};

fn exercise(workload: &Workload) {
    let _ = (
        workload.label(),
        workload.shortened(),
        workload.warmup_count(),
    );
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(file) = prompts::PromptFile::parse(text) {
        let _ = (file.digest(), file.prompt(3, false), file.output_len(3));
    }
    if let Ok(sweeps) = inferencex::read_sweeps(text) {
        sweeps.cells.iter().for_each(exercise);
    }
    if let Ok(workload) = toml::from_str::<Workload>(text)
        && workload.check_values().is_ok()
    {
        exercise(&workload);
        catalog::to_toml([&workload]);
    }
});
