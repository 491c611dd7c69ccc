//! Whole frames over a socket. No write blocks, and every wait ends.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes, BytesMut};
use rustls::{ClientConnection, StreamOwned};

use super::protocol::Protocol;
use super::socket::{TICK, is_closed, is_timeout};

/// The most that waits for a peer that does not read.
const MAX_UNSENT_MIB: usize = 8;

/// Enough of a connection's start to tell its protocol and version.
const FIRST_BYTES: usize = 16;

/// The peer ended the connection, or the part of it in use.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{peer} {what}")]
pub struct Closed {
    /// As in "the broker".
    pub peer: &'static str,
    /// What it did, as in "closed the connection".
    pub what: String,
}

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub struct Transport {
    stream: Box<dyn Stream>,
    /// The socket under the stream.
    socket: TcpStream,
    protocol: Protocol,
    peer: &'static str,
    unread: BytesMut,
    unsent: BytesMut,
    first_bytes: Vec<u8>,
    last_sent: Instant,
}

impl Transport {
    /// `peer` names the other side in errors, as in "the broker".
    pub fn new(socket: TcpStream, protocol: Protocol, peer: &'static str) -> Result<Self> {
        Self::over(socket.try_clone()?, Box::new(socket), protocol, peer)
    }

    pub fn secured(
        tls: StreamOwned<ClientConnection, TcpStream>,
        protocol: Protocol,
        peer: &'static str,
    ) -> Result<Self> {
        Self::over(tls.sock.try_clone()?, Box::new(tls), protocol, peer)
    }

    fn over(
        socket: TcpStream,
        stream: Box<dyn Stream>,
        protocol: Protocol,
        peer: &'static str,
    ) -> Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            stream,
            socket,
            protocol,
            peer,
            unread: BytesMut::new(),
            unsent: BytesMut::new(),
            first_bytes: Vec::new(),
            last_sent: Instant::now(),
        })
    }

    /// Sends the bytes in one write. What the socket has no room for goes out during later reads.
    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        ensure!(
            self.unsent.len() <= MAX_UNSENT_MIB << 20,
            "{} has stopped reading",
            self.peer
        );
        self.unsent.extend_from_slice(bytes);
        self.last_sent = Instant::now();
        self.write()
    }

    /// The next frame among the bytes that have been read.
    pub fn next_frame(&mut self) -> Result<Option<Bytes>> {
        let frame = self.protocol.split(&mut self.unread);
        frame.with_context(|| format!("{} sent a malformed frame", self.peer))
    }

    /// Reads once, and gives the new bytes. If there are none it waits, up to `until` but only for
    /// a moment. It fails with [`Closed`] if the peer has hung up.
    pub fn read(&mut self, until: Instant) -> Result<&[u8]> {
        self.write()?;
        let before = self.unread.len();
        let wait = until.saturating_duration_since(Instant::now()).min(TICK);
        if !self.read_now()? && !wait.is_zero() {
            self.socket.set_nonblocking(false)?;
            // Whatever goes wrong here shows in the read that follows.
            let _ = (self.socket.set_read_timeout(Some(wait)))
                .and_then(|()| self.socket.peek(&mut [0]));
            self.socket.set_nonblocking(true)?;
            self.read_now()?;
        }
        Ok(&self.unread[before..])
    }

    pub fn first_bytes(&self) -> &[u8] {
        &self.first_bytes
    }

    /// How long ago something was last sent.
    pub fn idle_for(&self) -> Duration {
        self.last_sent.elapsed()
    }

    fn read_now(&mut self) -> Result<bool> {
        let mut buffer = [0; 16 * 1024];
        let peer = self.peer;
        let bytes = match self.stream.read(&mut buffer) {
            Ok(length) => &buffer[..length],
            Err(error) if is_timeout(&error) => return Ok(false),
            Err(error) if is_closed(&error) => &[],
            Err(error) => return Err(error).context(format!("cannot read from {peer}")),
        };
        if bytes.is_empty() {
            let what = "closed the connection".into();
            return Err(Closed { peer, what }.into());
        }
        // A peer under Nagle's algorithm would wait 40 ms for a delayed ACK before each small write.
        #[cfg(target_os = "linux")]
        let _ = std::os::linux::net::TcpStreamExt::set_quickack(&self.socket, true);
        let wanted = FIRST_BYTES - self.first_bytes.len();
        self.first_bytes.extend(bytes.iter().take(wanted));
        self.unread.extend_from_slice(bytes);
        Ok(true)
    }

    fn write(&mut self) -> Result<()> {
        let mut write = || {
            while !self.unsent.is_empty() {
                match self.stream.write(&self.unsent)? {
                    0 => break,
                    length => self.unsent.advance(length),
                }
            }
            self.stream.flush()
        };
        match write() {
            // The next read tells of a close, perhaps with the peer's reason.
            Err(error) if is_timeout(&error) || is_closed(&error) => Ok(()),
            result => result.with_context(|| format!("cannot write to {}", self.peer)),
        }
    }
}
