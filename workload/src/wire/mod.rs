//! One streamed request on the wire. A general HTTP client costs several times as much for each
//! chunk, and buffers between the socket and the clock.

mod connection;
mod http;
mod reply;
#[cfg(test)]
mod tests;

pub use connection::{Connection, Dialer};
pub use http::Response;
pub use reply::{Completed, Failure, Fingerprint, milliseconds};
