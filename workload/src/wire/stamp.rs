//! Reads that carry the kernel's time of arrival, so that a client which is late still times a chunk rightly.

use std::io::{self, IoSliceMut};
use std::os::fd::AsRawFd;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, setsockopt, sockopt};
use tokio::io::Interest;
use tokio::net::TcpStream;

/// The kernel stamps by the wall clock. A greater age means that this clock has jumped.
const OLDEST: Duration = Duration::from_secs(1);

/// Where this fails, bytes are stamped as they are read.
pub fn enable(stream: &TcpStream) {
    let _ = setsockopt(stream, sockopt::ReceiveTimestamp, &true);
}

pub fn poll_read(
    stream: &TcpStream,
    context: &mut Context<'_>,
    buffer: &mut [u8],
) -> Poll<io::Result<(usize, Instant)>> {
    loop {
        ready!(stream.poll_read_ready(context))?;
        let mut read = None;
        let attempt = stream.try_io(Interest::READABLE, || {
            let (length, arrived) = receive(stream, buffer)?;
            read = Some((length, arrived));
            // A short read has emptied the socket. Saying so saves the call that would find that out.
            if length < buffer.len() {
                Err(io::ErrorKind::WouldBlock.into())
            } else {
                Ok(())
            }
        });
        match (read, attempt) {
            (Some(read), _) => return Poll::Ready(Ok(read)),
            (None, Err(error))
                if ![io::ErrorKind::WouldBlock, io::ErrorKind::Interrupted]
                    .contains(&error.kind()) =>
            {
                return Poll::Ready(Err(error));
            }
            (None, _) => {}
        }
    }
}

fn receive(stream: &TcpStream, buffer: &mut [u8]) -> io::Result<(usize, Instant)> {
    #[repr(align(8))]
    struct Control([u8; 64]);
    let (mut control, mut parts) = (Control([0; 64]), [IoSliceMut::new(buffer)]);
    let message = recvmsg::<()>(
        stream.as_raw_fd(),
        &mut parts,
        Some(&mut control.0),
        MsgFlags::empty(),
    )?;
    let (now, wall) = (Instant::now(), SystemTime::now());
    let age = message
        .cmsgs()
        .into_iter()
        .flatten()
        .find_map(|entry| match entry {
            ControlMessageOwned::ScmTimestamp(time) => {
                let since_epoch = Duration::new(
                    time.tv_sec().try_into().ok()?,
                    u32::try_from(time.tv_usec() * 1000).ok()?,
                );
                wall.duration_since(UNIX_EPOCH + since_epoch)
                    .ok()
                    .filter(|age| *age < OLDEST)
            }
            _ => None,
        });
    Ok((message.bytes, now - age.unwrap_or_default()))
}
