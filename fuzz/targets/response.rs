//! An HTTP response with server-sent events. How it is cut into packets must not matter.
#![no_main]
#![allow(dead_code)]

#[path = "../../workload/src/wire/event.rs"]
mod event;
#[path = "../../workload/src/wire/http.rs"]
mod http;
#[path = "../../workload/src/wire/reply.rs"]
mod reply;

use std::time::Instant;

fn outcome(bytes: &[u8], packet: usize) -> Option<reply::Completed> {
    let now = Instant::now();
    let mut response = http::Response::new(now, 8);
    for packet in bytes.chunks(packet) {
        response.feed(packet, now).ok()?;
    }
    response.finish(now).ok()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let after_a_head = [b"HTTP/1.1 200 OK\r\n\r\n", bytes].concat();
    for bytes in [bytes, &after_a_head] {
        assert_eq!(outcome(bytes, usize::MAX), outcome(bytes, 7));
    }
});
