//! A load meets the same server whatever went before it. The simulated engine tells what its steps
//! were meant to take, so nothing here depends on a clock.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use metrics::parity::unusable;

use super::simulated::engine;
use super::workload;
use crate::{Control, Server, accepts_chat, clear, first_request, measure};

const LOAD: &str = "concurrency = 1; requests = 1; input_len = 256; output_len = 4";
const BATCH: &str = "concurrency = 8; requests = 16; input_len = 500; output_len = 4";
/// The warm-up's prompt alone would double a step.
const PAYS_FOR_KEPT_TOKENS: &str = "tpot_ms = 2; tpot_ms_per_1k_kept_tokens = 8";

/// The step of the last of these loads, which follow the probes in one start.
fn last_step_ms(profile: &str, is_ours: bool, loads: &[&str]) -> f64 {
    let engine = engine(&format!("{PAYS_FOR_KEPT_TOKENS}; {profile}"));
    let mut server = Server::new(&engine.url()).unwrap();
    if is_ours {
        server = server.started_by_us();
    }
    let stop = AtomicBool::new(false);
    first_request(&server, false, Duration::from_secs(60), &stop).unwrap();
    assert_eq!(accepts_chat(&server, &stop), Ok(true));
    for load in loads {
        let measured = measure(&server, &workload(load), &Control::new(0, &stop)).unwrap();
        assert_eq!(unusable(&measured), None);
    }
    engine.latest_step_ms()
}

#[test]
fn nothing_that_goes_before_a_load_changes_its_steps() {
    let [unwarmed, long_warmed] = [0, 5].map(|count| format!("{LOAD}; warmup = {count}"));
    // A word and its reply stay in each slot, and are at most 8 simulated tokens.
    for (cache, most_kept) in [
        ("slots = 4", 32.0),
        ("slots = 12", 96.0),
        ("slots = 4; states_slots = false", 32.0),
        ("", 0.0),
    ] {
        let steps = [
            &[LOAD][..],
            &[&unwarmed],
            &[&long_warmed],
            &[BATCH, LOAD],
            &[BATCH, &unwarmed],
        ]
        .map(|loads| last_step_ms(cache, true, loads));
        let cleared = 2.0..=2.0 + 8.0 * most_kept / 1e3;
        assert!(
            steps.iter().all(|step| cleared.contains(step)),
            "{cache}: {steps:?}"
        );
    }
}

#[test]
fn what_a_load_leaves_for_its_own_later_requests_is_measured() {
    let twice = LOAD.replace("requests = 1", "requests = 2");
    assert!(last_step_ms("slots = 4", true, &[&twice]) > 4.0);
}

#[test]
fn the_cache_of_somebody_elses_server_is_not_flushed() {
    assert!(last_step_ms("", false, &[LOAD]) > 4.0);
}

#[test]
fn a_cleared_server_gets_only_the_load() {
    // The first request and the eight that clear it away escape the fault, and so does one more.
    let engine = engine("fault = error_event; fault_after_tokens = 0; fault_after_requests = 10");
    let (server, stop) = (Server::new(&engine.url()).unwrap(), AtomicBool::new(false));
    first_request(&server, false, Duration::from_secs(60), &stop).unwrap();
    let load = workload(&format!("{LOAD}; warmup = 0"));
    assert_eq!(clear(&server, &load, &stop), Ok(Ok(())));
    let measured = measure(&server, &load, &Control::new(0, &stop)).unwrap();
    assert_eq!(unusable(&measured), None);
}

#[test]
fn a_load_after_a_slot_that_stayed_full_is_not_used() {
    let engine =
        engine("slots = 4; fault = error_event; fault_after_tokens = 0; fault_after_requests = 2");
    let measured = super::run(&engine.url(), &workload(LOAD));
    let reason = unusable(&measured).unwrap();
    assert!(reason.contains("warm-up request"), "{reason}");
}
