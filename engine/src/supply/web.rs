//! Small requests to an index. They honour proxies, and outlast passing faults.

use std::io::Read;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::Client;

use crate::error::{Error, Result, check_stop};
use crate::without_credentials;

const PAUSES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_secs(1),
    Duration::from_secs(4),
];
pub(super) const MAX_BODY_BYTES: u64 = 64 << 20;

pub(super) struct Web(Client);

impl Web {
    pub fn new() -> Result<Self> {
        // This fails only if a provider is installed already.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum exchange, but is far quicker to build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder()
            .user_agent("perfbisect")
            .timeout(Duration::from_secs(30))
            .build();
        client.map(Self).map_err(|cause| {
            Error::machine(
                format!("cannot make an HTTP client: {cause}"),
                "Install the system's CA certificates.",
            )
        })
    }

    /// `None` if there is no such file. A bucket that may not be listed says so with 403, unlike a proxy that forbids.
    pub fn ask(&self, method: Method, url: &str, stop: &AtomicBool) -> Result<Option<Vec<u8>>> {
        let once = || -> std::result::Result<Option<Vec<u8>>, String> {
            let request = self
                .0
                .request(method.clone(), url)
                .header("Accept", "application/vnd.pypi.simple.v1+json, */*;q=0.1");
            let response = request.send().map_err(|error| root_cause(&error))?;
            match response.status().as_u16() {
                200..300 => {
                    let mut body = Vec::new();
                    response
                        .take(MAX_BODY_BYTES + 1)
                        .read_to_end(&mut body)
                        .map_err(|error| root_cause(&error))?;
                    Ok(Some(body))
                }
                404 | 410 => Ok(None),
                403 if response
                    .headers()
                    .get("server")
                    .is_some_and(|server| server == "AmazonS3") =>
                {
                    Ok(None)
                }
                _ => Err(format!("HTTP {}", response.status())),
            }
        };
        let mut answer = once();
        for pause in PAUSES {
            if answer.is_ok() {
                break;
            }
            check_stop(stop)?;
            std::thread::sleep(pause);
            answer = once();
        }
        if matches!(&answer, Ok(Some(body)) if body.len() as u64 > MAX_BODY_BYTES) {
            return Err(too_large(url));
        }
        answer.map_err(|cause| {
            Error::machine(
                format!("cannot reach {}: {cause}", without_credentials(url)),
                "Check the connection, any proxy and the index's address, and run again.",
            )
        })
    }
}

/// Part of a page would pass for a shorter list of releases.
pub(super) fn too_large(address: &str) -> Error {
    let (address, limit) = (without_credentials(address), MAX_BODY_BYTES >> 20);
    Error::machine(
        format!("{address} is over the limit of {limit} MiB for an index's page"),
        "Check the index's address.",
    )
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error)
        .to_string()
}
