//! A connection that records its traffic, and whose every wait ends.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::{Bytes, BytesMut};
use flow_conformance::monitor::Side;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use super::lab::{self, Lab};

/// The largest frame that the probe takes, and announces where the protocol lets it.
pub const MAX_FRAME: u32 = 128 * 1024;

/// The most that a broker may send on one connection. The largest experiment needs under 1 MiB.
const MAX_RECEIVED_MIB: usize = 8;

/// How often a wait looks at the clock and for Ctrl-C.
const TICK: Duration = Duration::from_millis(20);

/// The broker ended the connection, or the part of it in use. It reads as "the broker …".
#[derive(Clone, Debug, thiserror::Error)]
#[error("the broker {0}")]
pub struct Closed(pub String);

/// Makes an error end the run, even if it is a [`Closed`] that would pass for a step's answer.
pub fn fatal(what: &'static str) -> impl Fn(anyhow::Error) -> anyhow::Error {
    move |error| match error.downcast::<Closed>() {
        Ok(closed) => anyhow!("{what}: {closed}"),
        Err(error) if lab::is_interrupted() => error,
        Err(error) => error.context(what),
    }
}

/// The bytes of one connection, in the order in which the probe wrote and read them.
pub type Tape = Vec<Chunk>;

pub struct Chunk {
    pub from: Side,
    /// The step of the experiment that was under way.
    pub step: Option<u64>,
    pub bytes: Vec<u8>,
}

/// Takes one whole frame off a buffer.
pub type Split = fn(&mut BytesMut) -> Result<Option<Bytes>>;

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

pub struct Transport {
    lab: Rc<Lab>,
    stream: Box<dyn Stream>,
    split: Split,
    unread: BytesMut,
    received: usize,
    tape: Tape,
}

impl Transport {
    pub fn connect(lab: &Rc<Lab>, split: Split) -> Result<Self> {
        lab.check()?;
        let target = &lab.target;
        let socket = dial(lab).with_context(|| format!("cannot connect to {target}"))?;
        let stream: Box<dyn Stream> = match &lab.tls {
            Some(config) => Box::new(
                secure(lab, config, socket).with_context(|| format!("TLS with {target} failed"))?,
            ),
            None => Box::new(socket),
        };
        Ok(Self {
            lab: Rc::clone(lab),
            stream,
            split,
            unread: BytesMut::new(),
            received: 0,
            tape: Tape::new(),
        })
    }

    /// Sends the bytes in one write.
    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.record(Side::Client, bytes);
        match self
            .stream
            .write_all(bytes)
            .and_then(|()| self.stream.flush())
        {
            // The next read tells of it, perhaps with the broker's reason.
            Err(error) if is_closed(&error) => Ok(()),
            Err(error) if is_timeout(&error) => bail!("the broker has stopped reading"),
            result => result.context("cannot write to the broker"),
        }
    }

    /// The next frame, or `None` once it is `until`.
    pub fn receive(&mut self, until: Instant) -> Result<Option<Bytes>> {
        while Instant::now() < until {
            self.lab.check()?;
            let frame = (self.split)(&mut self.unread);
            if let Some(frame) = frame.context("the broker sent a malformed frame")? {
                return Ok(Some(frame));
            }
            self.read()?;
        }
        Ok(None)
    }

    fn read(&mut self) -> Result<()> {
        let mut buffer = [0; 16 * 1024];
        let bytes = match self.stream.read(&mut buffer) {
            Ok(length) => &buffer[..length],
            Err(error) if is_timeout(&error) => return Ok(()),
            Err(error) if is_closed(&error) => &[],
            Err(error) => return Err(error).context("cannot read from the broker"),
        };
        ensure!(!bytes.is_empty(), Closed("closed the connection".into()));
        self.received += bytes.len();
        ensure!(
            self.received <= MAX_RECEIVED_MIB << 20,
            "the broker sent more than {MAX_RECEIVED_MIB} MiB on one connection"
        );
        self.unread.extend_from_slice(bytes);
        self.record(Side::Server, bytes);
        Ok(())
    }

    fn record(&mut self, from: Side, bytes: &[u8]) {
        let (step, bytes) = (self.lab.step.get(), bytes.to_vec());
        self.tape.push(Chunk { from, step, bytes });
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        let tape = std::mem::take(&mut self.tape);
        self.lab.tapes.borrow_mut().push(tape);
    }
}

/// A connection that speaks a protocol.
pub trait Peer {
    fn lab(&self) -> &Lab;

    /// Takes in one frame. False if none came by `until`.
    fn poll(&mut self, until: Instant) -> Result<bool>;

    /// Takes in frames until `answer` gives something, for no longer than the timeout.
    fn wait_for<T>(
        &mut self,
        what: &str,
        mut answer: impl FnMut(&mut Self) -> Option<T>,
    ) -> Result<T> {
        let timeout = self.lab().timeout;
        let until = Instant::now() + timeout;
        loop {
            if let Some(answer) = answer(self) {
                return Ok(answer);
            }
            ensure!(self.poll(until)?, "no {what} came within {timeout:?}");
        }
    }
}

fn dial(lab: &Lab) -> Result<TcpStream> {
    let mut failure = anyhow!("the name has no address");
    for address in (lab.target.host.as_str(), lab.target.port).to_socket_addrs()? {
        lab.check()?;
        match TcpStream::connect_timeout(&address, lab.timeout) {
            Ok(socket) => {
                socket.set_nodelay(true)?;
                socket.set_read_timeout(Some(TICK))?;
                socket.set_write_timeout(Some(lab.timeout))?;
                return Ok(socket);
            }
            Err(error) => failure = error.into(),
        }
    }
    Err(failure)
}

fn secure(
    lab: &Lab,
    config: &Arc<ClientConfig>,
    mut socket: TcpStream,
) -> Result<StreamOwned<ClientConnection, TcpStream>> {
    let name = ServerName::try_from(lab.target.host.clone())?;
    let mut tls = ClientConnection::new(Arc::clone(config), name)?;
    let until = Instant::now() + lab.timeout;
    let hint = "does this port use TLS?";
    while tls.is_handshaking() {
        lab.check()?;
        ensure!(
            Instant::now() < until,
            "no answer came within {:?}; {hint}",
            lab.timeout
        );
        let Err(error) = tls.complete_io(&mut socket) else {
            continue;
        };
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
                bail!("the signer of its certificate is not trusted; give that one with --ca");
            }
            Some(rustls::Error::InvalidMessage(_)) => bail!("its answer is not TLS; {hint}"),
            _ if is_closed(&error) => bail!("it closed the connection; {hint}"),
            _ if is_timeout(&error) => {}
            _ => return Err(error.into()),
        }
    }
    Ok(StreamOwned::new(tls, socket))
}

fn is_timeout(error: &io::Error) -> bool {
    use ErrorKind::{Interrupted, TimedOut, WouldBlock};
    matches!(error.kind(), WouldBlock | TimedOut | Interrupted)
}

fn is_closed(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(
        error.kind(),
        BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof
    )
}
