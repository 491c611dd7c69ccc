//! Making and accepting TCP connections.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::protocol::Protocol;
use super::target::Target;
use crate::interrupt;

/// Any free port that only this machine can reach.
pub const LOOPBACK: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// The longest that a read blocks, so that its caller can look at the clock and for Ctrl-C.
pub(super) const TICK: Duration = Duration::from_millis(20);

/// Connects to a broker. A read of the socket times out after a moment, and a write after `timeout`.
pub fn dial(target: &Target, timeout: Duration) -> Result<TcpStream> {
    let connect = || {
        let mut failure = anyhow!("the name has no address");
        for address in (target.host.as_str(), target.port).to_socket_addrs()? {
            match TcpStream::connect_timeout(&address, timeout) {
                Ok(socket) => {
                    socket.set_nodelay(true)?;
                    socket.set_read_timeout(Some(TICK))?;
                    socket.set_write_timeout(Some(timeout))?;
                    return Ok(socket);
                }
                Err(error) => failure = error.into(),
            }
        }
        Err(failure)
    };
    connect().with_context(|| format!("cannot connect to {target}"))
}

/// Reads `IP:PORT`, or `PORT`, `:PORT` or `localhost:PORT`, which are on loopback.
pub fn parse_listen(text: &str) -> Result<SocketAddr> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':'));
    let on_loopback = port
        .unwrap_or(text)
        .parse()
        .map(|port| (LOOPBACK.ip(), port).into());
    let address = on_loopback.or_else(|_| text.parse());
    address.map_err(|_| anyhow!("expected a port, or an IP address and a port, as in 0.0.0.0:5672"))
}

/// A port that can be waited on for a limited time.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let socket =
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        Ok(Self { socket, address })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self, protocol: Protocol) -> String {
        format!("{}://{}", protocol.scheme(), self.address)
    }

    /// The next connection, as a blocking socket, or `None` once it is `until`. It looks at least
    /// once, and fails after Ctrl-C.
    pub fn accept(&self, until: Instant) -> Result<Option<TcpStream>> {
        loop {
            interrupt::check()?;
            match self.socket.accept() {
                Ok((socket, _)) => {
                    socket.set_nonblocking(false)?;
                    socket.set_nodelay(true)?;
                    return Ok(Some(socket));
                }
                Err(error) if is_timeout(&error) || is_closed(&error) => {}
                Err(error) => return Err(error).context("cannot accept a connection"),
            }
            if Instant::now() >= until {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

pub(super) fn is_timeout(error: &io::Error) -> bool {
    use ErrorKind::{Interrupted, TimedOut, WouldBlock};
    matches!(error.kind(), WouldBlock | TimedOut | Interrupted)
}

pub(super) fn is_closed(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(
        error.kind(),
        BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_alone_is_on_loopback() {
        for text in ["5672", ":5672", "localhost:5672"] {
            assert_eq!(parse_listen(text).unwrap().to_string(), "127.0.0.1:5672");
        }
        assert_eq!(parse_listen("[::]:1").unwrap().to_string(), "[::]:1");
        assert!(parse_listen("65536").is_err());
    }
}
