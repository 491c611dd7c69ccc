//! One accepted connection.

use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bytes::Bytes;

use super::{amqp10, amqp091, greeting, mqtt5};
use crate::net::{MAX_FRAME, Protocol, Transport};

/// A frame from the peer, and the frames that answer it.
pub struct Exchange {
    pub frame: Bytes,
    /// Empty if the frame needs no answer, or if answering is left to the caller.
    pub answers: Vec<Vec<u8>>,
}

/// A connection whose handshake, login and declarations are answered with yes.
///
/// | Protocol | Answered here | Left to the caller |
/// |---|---|---|
/// | AMQP 1.0 | Protocol headers, SASL, `open`, `close` | Sessions and links |
/// | AMQP 0-9-1 | The classes connection, exchange and queue | Channel, basic, confirm, tx |
/// | MQTT 5 | SUBSCRIBE, UNSUBSCRIBE, PINGREQ | CONNECT, PUBLISH and its acknowledgements |
pub struct Guest {
    transport: Transport,
    protocol: Protocol,
    peer: &'static str,
    max_frame_size: u32,
    is_open: bool,
    heartbeat: Option<(Duration, Vec<u8>)>,
}

impl Guest {
    /// `peer` names the other side in errors, as in "the client".
    pub fn new(socket: TcpStream, protocol: Protocol, peer: &'static str) -> Result<Self> {
        Ok(Self {
            transport: Transport::new(socket, protocol, peer)?,
            protocol,
            peer,
            max_frame_size: MAX_FRAME,
            is_open: false,
            heartbeat: None,
        })
    }

    /// Sets what our AMQP 1.0 `open` will say.
    pub fn announce_max_frame_size(&mut self, bytes: u32) {
        self.max_frame_size = bytes.min(MAX_FRAME);
    }

    /// Whether the AMQP handshake is over, or CONNECT has come.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Sends the bytes as they are, without blocking.
    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.transport.send(bytes)
    }

    /// The next frame, or `None` once it is `until`. The caller sends its answers. It looks at
    /// least once, and fails with [`Closed`](crate::net::Closed) if the peer has hung up.
    pub fn receive_unanswered(&mut self, until: Instant) -> Result<Option<Exchange>> {
        let mut is_late = false;
        loop {
            if let Some(frame) = self.transport.next_frame()? {
                return self.answer(frame).map(Some);
            }
            if is_late {
                return Ok(None);
            }
            if let Some((interval, frame)) = &self.heartbeat
                && self.transport.idle_for() >= *interval
            {
                self.transport.send(frame)?;
            }
            self.transport.read(until)?;
            is_late = Instant::now() >= until;
            if let Some(other) = greeting::other_than(self.protocol, self.transport.first_bytes()) {
                bail!("{} speaks {other}, not {}", self.peer, self.protocol);
            }
        }
    }

    fn answer(&mut self, frame: Bytes) -> Result<Exchange> {
        let reply = match self.protocol {
            Protocol::Amqp10 => amqp10::reply(&frame, self.max_frame_size),
            Protocol::Amqp091 => amqp091::reply(&frame),
            Protocol::Mqtt5 => mqtt5::reply(&frame),
        };
        let reply = reply.with_context(|| format!("{} sent a malformed frame", self.peer))?;
        self.is_open |= reply.opens;
        self.heartbeat = reply.heartbeat.or(self.heartbeat.take());
        let answers = reply.frames;
        Ok(Exchange { frame, answers })
    }
}
