//! The whole load generator against captures replayed over a socket.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};

use metrics::Measurement;
use metrics::parity::unusable;
use serde_json::{Value, json};

use super::{on_the_wire, run, warns, workload};

const LOAD: &str = "concurrency = 1; requests = 3; input_len = 5; output_len = 8";

/// The body of a completion request, or `None` for any other.
fn completion_request(socket: &TcpStream) -> Option<Value> {
    let mut reader = BufReader::new(socket);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines
        .take_while(|line| !line.is_empty())
        .map(|line| line.to_lowercase())
        .collect();
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: "))?;
    let mut body = vec![0; length.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    head[0]
        .contains("completions")
        .then(|| serde_json::from_slice(&body).unwrap())
}

/// Gives the requests too. Each connection closes unannounced after one reply, as an idle one may.
fn replay(load: &str, answer: impl Fn(&Value) -> Vec<u8> + Sync) -> (Measurement, Vec<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, over) = (listener.local_addr().unwrap(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let server = scope.spawn(|| {
            let mut requests = Vec::new();
            for mut socket in listener
                .incoming()
                .flatten()
                .take_while(|_| !over.load(Ordering::SeqCst))
            {
                let request = completion_request(&socket);
                let missing = || b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".to_vec();
                let _ = socket.write_all(&request.as_ref().map_or_else(missing, &answer));
                requests.extend(request);
            }
            requests
        });
        // On its own thread, so that the server is ended even after a panic.
        let measured = scope
            .spawn(|| run(&address.to_string(), &workload(load)))
            .join();
        over.store(true, Ordering::SeqCst);
        TcpStream::connect(address).unwrap();
        (measured.unwrap(), server.join().unwrap())
    })
}

#[test]
fn each_request_is_sent_once_with_a_prompt_of_its_own() {
    let (m, mut requests) = replay(LOAD, |_| on_the_wire("llama.cpp-b9222/completions", 64));
    assert_eq!((unusable(&m), m.work.output_tokens), (None, Some(24)));
    let prompts: HashSet<_> = requests
        .iter_mut()
        .map(|request| request["prompt"].take())
        .collect();
    assert_eq!(
        (requests.len(), prompts.len()),
        (12, 12),
        "one warm-up, eight that clear it away, and three measured"
    );
    let expected = json!({
        "model": "default", "prompt": null, "max_tokens": 8, "temperature": 0.0, "ignore_eos": true,
        "stream": true, "stream_options": {"include_usage": true},
    });
    assert_eq!(requests[11], expected);
}

#[test]
fn a_warm_up_shares_no_phrase_with_the_load() {
    for prompts in ["random", "text", "ids"] {
        let load = format!(
            "prompts = '{prompts}'; concurrency = 1; requests = 4; input_len = 2000; shared_prefix = 50"
        );
        let (_, requests) = replay(&load, |_| on_the_wire("llama.cpp-b9222/completions", 64));
        let phrases = |request: &Value| -> HashSet<String> {
            let prompt = request["prompt"].to_string();
            let words: Vec<_> = prompt.split([' ', ',']).collect();
            words.windows(4).map(|phrase| phrase.join(" ")).collect()
        };
        let measured = &requests[requests.len() - 4..];
        assert!(!phrases(&measured[0]).is_disjoint(&phrases(&measured[1])));
        for request in measured {
            assert!(
                phrases(&requests[0]).is_disjoint(&phrases(request)),
                "{prompts}"
            );
        }
    }
}

#[test]
fn a_server_without_slots_may_refuse_to_be_cleared() {
    let (m, _) = replay(LOAD, |request| match request["max_tokens"].as_u64() {
        Some(1) => b"HTTP/1.1 400 No\r\n\r\ntoo short".to_vec(),
        _ => on_the_wire("llama.cpp-b9222/completions", 64),
    });
    assert_eq!((unusable(&m), m.completed), (None, Some(3)));
}

#[test]
fn a_refused_field_is_dropped_unless_the_user_asked_for_it() {
    let transformers = |request: &Value| match request.get("ignore_eos") {
        Some(_) => {
            b"HTTP/1.1 422 No\r\n\r\n{\"detail\":\"Unexpected keys: {'ignore_eos'}\"}".to_vec()
        }
        None => on_the_wire("transformers-5.25.1/completions", 64),
    };
    let (m, _) = replay(LOAD, transformers);
    assert_eq!((unusable(&m), m.work.output_tokens), (None, Some(24)));
    assert!(warns(&m, "refuses `ignore_eos`"));
    let (m, _) = replay(&format!("{LOAD}; extra.ignore_eos = true"), transformers);
    assert!(unusable(&m).unwrap().contains("HTTP 422: Unexpected keys"));
}

#[test]
fn a_prompt_that_the_server_changed_raises_a_warning() {
    let (m, _) = replay(LOAD, |_| on_the_wire("llama.cpp-b5649/error_overflow", 64));
    assert_eq!(m.work.input_tokens, Some(3 * 865));
    assert!(warns(&m, "stated length"));
}
