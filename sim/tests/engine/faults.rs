use std::io::{ErrorKind, Read};
use std::time::Duration;

use sim::{Error, Fault, Profile, Server};

use crate::client::*;

#[test]
fn an_engine_that_is_not_ready_answers_503() {
    for profile in ["fault=never_ready", "startup_ms=600000"] {
        let server = start(&[profile]);
        assert_eq!(get(&server, "/health").status, 503);
        assert_eq!(complete(&server, 1).status, 503);
    }
}

#[test]
fn an_engine_can_die_at_its_start() {
    let profile = Profile {
        fault: Some(Fault::DieAtStart),
        ..Profile::default()
    };
    assert!(matches!(Server::start(profile), Err(Error::Crashed(_))));
}

#[test]
fn death_cuts_the_stream_but_spares_short_replies() {
    let server = start(&["fault=die_mid_stream"]);
    assert!(complete(&server, 3).is_done());
    let cut = complete(&server, 8);
    assert_eq!(cut.tokens_per_chunk(), [1, 1, 1]);
    assert!(!cut.is_done());
}

#[test]
fn a_hung_stream_stays_open_while_the_engine_is_healthy() {
    let server = start(&["fault=hang_mid_stream"]);
    let mut socket = send(
        &server.url(),
        "POST /v1/completions",
        "",
        &streamed(8).to_string(),
    );
    socket
        .set_read_timeout(Some(Duration::from_millis(200)))
        .unwrap();
    assert_eq!(
        socket.read_to_end(&mut Vec::new()).unwrap_err().kind(),
        ErrorKind::WouldBlock
    );
    assert_eq!(get(&server, "/health").status, 200);
}

#[test]
fn an_error_event_comes_under_200_after_the_spared_requests() {
    let server = start(&["fault=error_event", "fault_after_requests=1"]);
    assert_eq!(complete(&server, 8).texts().len(), 8);
    let failed = complete(&server, 8);
    assert_eq!(failed.status, 200);
    assert_eq!(failed.events()[3]["error"]["type"], "InternalServerError");
    assert!(failed.is_done());
}

#[test]
fn a_reply_that_ends_early_is_well_formed() {
    let events = complete(&start(&["fault=end_early"]), 8).events();
    assert_eq!(events[2]["choices"][0]["finish_reason"], "stop");
    assert_eq!(events[3]["usage"]["completion_tokens"], 3);
}
