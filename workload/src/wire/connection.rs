//! A TCP connection, with TLS where the URL asks for it.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Instant;

use reqwest::Url;
use rustls::pki_types::ServerName;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::Error;

trait Socket: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Socket for T {}

pub struct Connection(Box<dyn Socket>);

/// Resolves the host once, so that no request's time includes a look-up.
pub struct Dialer {
    addresses: Vec<SocketAddr>,
    /// The address that answered last: `localhost` has two, and most servers listen on one.
    preferred: Cell<usize>,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Dialer {
    pub fn new(root: &Url) -> Result<Self, Error> {
        let host = root.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let addresses = root.socket_addrs(|| None).map_err(|error| {
            Error::Machine(format!(
                "cannot find the host `{host}` ({error}): check the URL"
            ))
        })?;
        let tls = if root.scheme() == "https" {
            let config = rustls::ClientConfig::with_platform_verifier().map_err(|error| {
                Error::Machine(format!("cannot load this machine's certificates: {error}"))
            })?;
            let name = ServerName::try_from(host.to_owned())
                .map_err(|error| Error::Invalid(format!("`{host}` is no host name: {error}")))?;
            Some((TlsConnector::from(Arc::new(config)), name))
        } else {
            None
        };
        Ok(Self {
            addresses,
            preferred: Cell::new(0),
            tls,
        })
    }

    pub async fn connect(&self) -> io::Result<Connection> {
        let stream = self.connect_tcp().await?;
        stream.set_nodelay(true)?;
        Ok(Connection(match &self.tls {
            // Boxed, or the handshake's state would enlarge the task of every plain stream.
            Some((tls, name)) => Box::new(Box::pin(tls.connect(name.clone(), stream)).await?),
            None => Box::new(stream),
        }))
    }

    async fn connect_tcp(&self) -> io::Result<TcpStream> {
        let (first, count) = (self.preferred.get(), self.addresses.len());
        let mut first_error = None;
        for index in (first..first + count).map(|index| index % count) {
            match TcpStream::connect(self.addresses[index]).await {
                Ok(stream) => {
                    self.preferred.set(index);
                    return Ok(stream);
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| io::ErrorKind::NotFound.into()))
    }
}

impl Connection {
    pub async fn send(&mut self, request: &[u8]) -> io::Result<()> {
        self.0.write_all(request).await?;
        self.0.flush().await
    }

    /// Hands the next bytes, none at the end, to `take` with the time at which they were read.
    /// All connections read into one `buffer`, so an idle stream owns none.
    pub async fn receive<T>(
        &mut self,
        buffer: &RefCell<Vec<u8>>,
        mut take: impl FnMut(&[u8], Instant) -> T,
    ) -> io::Result<T> {
        poll_fn(|context| {
            let mut buffer = buffer.borrow_mut();
            let mut bytes = ReadBuf::new(&mut buffer);
            ready!(Pin::new(&mut self.0).poll_read(context, &mut bytes))?;
            Poll::Ready(Ok(take(bytes.filled(), Instant::now())))
        })
        .await
    }
}
