//! Replies that the captures do not show: other framings, other errors, missing parts.

use super::{OK, fingerprint, read};
use crate::wire::{Completed, Failure};

const TOKEN: &str = "data: {\"choices\":[{\"text\":\"a\"}]}\n\n";
const LAST: &str = "data: {\"choices\":[{\"text\":\"b\",\"finish_reason\":\"length\"}]}\n\n";
const DONE: &str = "data: [DONE]\n\n";

/// Also checks that the size of the reads changes nothing.
fn response(wire: &str) -> Result<Completed, Failure> {
    let whole = read([wire.as_bytes()], 6);
    let size = 1 + wire.len() / 1000;
    assert!(
        read(wire.as_bytes().chunks(size), 6) == whole,
        "{wire:.300}"
    );
    whole
}

fn body(text: &str) -> Result<Completed, Failure> {
    response(&format!("{OK}{text}"))
}

#[test]
fn every_framing_gives_the_same_reply() {
    let events = format!("{TOKEN}{LAST}{DONE}");
    let clean = body(&events).unwrap();
    assert_eq!((clean.text, clean.chunks), (fingerprint("ab"), 2));
    let size = events.len();
    let chunked = format!(
        "HTTP/1.1 200 OK\r\ntransfer-encoding: Chunked\r\n\r\n{size:X};x=y\r\n{events}\r\n"
    );
    for wire in [
        format!("{OK}\u{feff}{}", events.replace('\n', "\r\n")),
        format!(
            "{OK}{}",
            events.replace("data: ", ": ping\n\nevent: message\nid: 1\ndata:")
        ),
        format!("{OK}{}", events.replace("\"a\"", "\"\\u0061\"")),
        format!("{OK}{TOKEN}{}", LAST.trim_end()),
        format!("{OK}{events}{TOKEN}"),
        format!(
            "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\nContent-Length: {size}\r\n\r\n{events}"
        ),
        format!("{chunked}0\r\nTrailer: 1\r\n\r\n"),
        format!("{chunked}not a chunk"),
    ] {
        assert_eq!(response(&wire).as_ref(), Ok(&clean), "{wire}");
    }
}

#[test]
fn an_error_under_200_fails_the_request_wherever_it_stands() {
    for error in [
        r#"data: {"error": {"message": "out of memory"}}"#,
        r#"data: {"error": "out of memory"}"#,
        r#"data: {"object": "error", "message": "out of memory"}"#,
        r#"error: {"message": "out of memory"}"#,
        "event: error\ndata: {\"message\": \"out of memory\"}",
        r#"{"error": {"message": "out of memory"}}"#,
    ] {
        for before in ["", TOKEN, LAST] {
            for after in ["", "\n\n", "\n\ndata: [DONE]\n\n"] {
                let text = format!("{before}{error}{after}");
                let message = body(&text).expect_err(&text).message;
                assert_eq!(
                    message, "the server sent an error under HTTP 200: out of memory",
                    "{text}"
                );
            }
        }
    }
}

#[test]
fn a_broken_reply_names_what_is_wrong() {
    for (text, cause) in [
        (DONE.to_owned(), "held no tokens"),
        (format!("event: message\n{DONE}"), "held no tokens"),
        (
            "<html>Sign in</html>".to_owned(),
            "no event stream: <html>Sign in",
        ),
        (TOKEN.repeat(2), "cut short after 2 chunks of 6"),
        (format!("{LAST}data: {{\"usa"), "cut short after 1 chunks"),
        (format!("{TOKEN}data: oops\n"), "no completion chunk"),
        (
            LAST.replace("length", "abort") + DONE,
            "the reason \"abort\"",
        ),
        (TOKEN.repeat(1100), "ignores max_tokens"),
    ] {
        let message = body(&text).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
    assert!(
        response("SSH-2.0\r\n")
            .unwrap_err()
            .message
            .contains("not HTTP")
    );
}

#[test]
fn heads_and_error_bodies_have_a_limit() {
    let long = "x".repeat(70_000);
    let head = response(&format!("HTTP/1.1 200 OK\r\nX: {long}\r\n\r\n{LAST}{DONE}"));
    assert!(head.unwrap_err().message.contains("head exceeds 64 KiB"));
    let failure = response(&format!("HTTP/1.1 502 Bad Gateway\r\n\r\n{long}")).unwrap_err();
    assert_eq!(
        (failure.status, failure.message.len()),
        (Some(502), "HTTP 502: ".len() + 65_536)
    );
}

#[test]
fn without_usage_tokens_follow_from_the_finish_reason() {
    for (text, tokens) in [
        (format!("{TOKEN}{LAST}"), 6),
        (format!("{TOKEN}{}", LAST.replace("length", "stop")), 2),
        (TOKEN.repeat(6), 6),
    ] {
        let reply = body(&text).unwrap();
        assert_eq!((reply.output_tokens, reply.has_usage), (tokens, false));
    }
}

#[test]
fn reasoning_is_output_and_counts_once_under_two_names() {
    let deltas = [
        r#"{"role":"assistant","content":""}"#,
        r#"{"reasoning":"a","reasoning_content":"a"}"#,
        r#"{"content":null,"reasoning_content":"b"}"#,
        r#"{"content":"c","tool_calls":[]}"#,
    ];
    let events = deltas.map(|delta| format!("data: {{\"choices\":[{{\"delta\":{delta}}}]}}\n\n"));
    let reply = body(&(events.concat() + DONE)).unwrap();
    assert_eq!((reply.text, reply.chunks), (fingerprint("abc"), 3));
}
