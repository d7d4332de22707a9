//! A server's Prometheus text.
#![no_main]

#[path = "../../workload/src/counters.rs"]
mod counters;

use counters::Counters;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let grown = Counters::parse(text).since(Counters::default());
    grown.preemptions();
    assert!(grown.acceptance_length(100).is_none_or(f64::is_finite));
});
