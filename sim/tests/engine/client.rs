use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use sim::{Profile, Server};

/// An engine that answers at once, unless `profile` overrides that.
pub fn start(profile: &[&str]) -> Server {
    let overrides: Vec<String> = profile.iter().map(|&setting| setting.into()).collect();
    Server::start(Profile::parse("ttft_ms = 0\ntpot_ms = 0", &overrides).unwrap()).unwrap()
}

pub fn streamed(max_tokens: u32) -> Value {
    json!({
        "prompt": [5, 6, 7],
        "max_tokens": max_tokens,
        "stream": true,
        "stream_options": {"include_usage": true},
    })
}

pub fn connect(url: &str) -> TcpStream {
    let socket = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    socket
        .set_read_timeout(Some(Duration::from_secs(30)))
        .unwrap();
    socket
}

/// `line` is the method and path; `headers` end in CRLF.
pub fn send(url: &str, line: &str, headers: &str, body: &str) -> TcpStream {
    let mut socket = connect(url);
    let length = body.len();
    let request = format!(
        "{line} HTTP/1.1\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
    );
    socket.write_all(request.as_bytes()).unwrap();
    socket
}

pub fn get(server: &Server, path: &str) -> Response {
    Response::read(send(&server.url(), &format!("GET {path}"), "", ""))
}

pub fn post(server: &Server, path: &str, body: Value) -> Response {
    Response::read(send(
        &server.url(),
        &format!("POST {path}"),
        "",
        &body.to_string(),
    ))
}

pub fn complete(server: &Server, max_tokens: u32) -> Response {
    post(server, "/v1/completions", streamed(max_tokens))
}

pub fn metric(server: &Server, name: &str) -> Option<f64> {
    let text = get(server, "/metrics").body;
    let line = text
        .lines()
        .find(|line| line.starts_with(&format!("vllm:{name}{{")))?;
    line.rsplit(' ').next()?.parse().ok()
}

pub struct Response {
    pub status: u16,
    pub body: String,
}

impl Response {
    pub fn read(mut socket: TcpStream) -> Self {
        let mut text = String::new();
        socket.read_to_string(&mut text).unwrap();
        let (head, mut rest) = text.split_once("\r\n\r\n").unwrap();
        let mut body = String::new();
        while head.contains("chunked") && !rest.is_empty() {
            let (size, after) = rest.split_once("\r\n").unwrap();
            let (chunk, after) = after.split_at(usize::from_str_radix(size, 16).unwrap());
            body.push_str(chunk);
            rest = after.strip_prefix("\r\n").unwrap();
        }
        Self {
            status: head[9..12].parse().unwrap(),
            body: body + rest,
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn is_done(&self) -> bool {
        self.body.ends_with("data: [DONE]\n\n")
    }

    pub fn events(&self) -> Vec<Value> {
        let data = self
            .body
            .split_terminator("\n\n")
            .map(|event| event.strip_prefix("data: ").unwrap());
        data.filter(|&data| data != "[DONE]")
            .map(|data| serde_json::from_str(data).unwrap())
            .collect()
    }

    pub fn texts(&self) -> Vec<String> {
        let events = self.events();
        events
            .iter()
            .filter_map(|event| event["choices"][0]["text"].as_str().map(String::from))
            .collect()
    }

    pub fn tokens_per_chunk(&self) -> Vec<usize> {
        self.texts()
            .iter()
            .map(|text| text.matches(' ').count())
            .collect()
    }
}
