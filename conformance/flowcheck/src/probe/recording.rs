//! A connection to the broker that records its traffic, and whose every wait ends.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use bytes::Bytes;
use flow_conformance::monitor::Side;

use super::run_state::RunState;
use super::tape::{Chunk, Tape};
use crate::interrupt;
use crate::net::{self, Closed, Transport};

/// The most that a broker may send on one connection. The largest experiment needs under 1 MiB.
const MAX_RECEIVED_MIB: usize = 8;

const PEER: &str = "the broker";

/// The broker has done `what`, which ends the connection or the part of it in use.
pub fn closed(what: impl Into<String>) -> Closed {
    let what = what.into();
    Closed { peer: PEER, what }
}

/// Makes an error end the experiment, even if it is a [`Closed`] that would pass for a step's answer.
pub fn fatal(what: &'static str) -> impl Fn(anyhow::Error) -> anyhow::Error {
    move |error| match error.downcast::<Closed>() {
        Ok(closed) => anyhow!("{what}: {closed}"),
        Err(error) if interrupt::is_interrupted() => error,
        Err(error) => error.context(what),
    }
}

pub struct Recording {
    run: Rc<RunState>,
    transport: Transport,
    received: usize,
    tape: Tape,
    /// The frame to send whenever nothing else has been sent for so long.
    heartbeat: Option<(Duration, Vec<u8>)>,
    /// How many of those have been sent.
    pub beats: u32,
}

impl Recording {
    pub fn connect(run: &Rc<RunState>) -> Result<Self> {
        run.check()?;
        let (target, protocol) = (&run.target, run.target.protocol);
        let socket = net::dial(target, run.timeout)?;
        let transport = match &run.tls {
            Some(config) => {
                let tls = net::secure(target, config, socket, run.timeout)?;
                Transport::secured(tls, protocol, PEER)?
            }
            None => Transport::new(socket, protocol, PEER)?,
        };
        Ok(Self {
            run: Rc::clone(run),
            transport,
            received: 0,
            tape: Tape::new(),
            heartbeat: None,
            beats: 0,
        })
    }

    /// From here on, sends `frame` during a wait whenever nothing has been sent for `interval`.
    pub fn keep_alive(&mut self, interval: Duration, frame: Vec<u8>) {
        self.heartbeat = Some((interval, frame));
    }

    /// Sends the bytes in one write.
    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.record(Side::Client, bytes.to_vec());
        self.transport.send(bytes)
    }

    /// Sends the frame after which nothing may be sent, not even a heartbeat.
    pub fn send_last(&mut self, bytes: &[u8]) -> Result<()> {
        self.heartbeat = None;
        self.send(bytes)
    }

    /// Sends the heartbeat if it is due.
    pub fn beat(&mut self) -> Result<()> {
        match &self.heartbeat {
            Some((interval, frame)) if self.transport.idle_for() >= *interval => {
                self.beats += 1;
                self.send(&frame.clone())
            }
            _ => Ok(()),
        }
    }

    /// The next frame, or `None` once it is `until`.
    pub fn receive(&mut self, until: Instant) -> Result<Option<Bytes>> {
        while Instant::now() < until {
            self.run.check()?;
            self.beat()?;
            if let Some(frame) = self.transport.next_frame()? {
                return Ok(Some(frame));
            }
            let bytes = self.transport.read(until)?.to_vec();
            self.received += bytes.len();
            ensure!(
                self.received <= MAX_RECEIVED_MIB << 20,
                "the broker sent more than {MAX_RECEIVED_MIB} MiB on one connection"
            );
            self.record(Side::Server, bytes);
        }
        Ok(None)
    }

    fn record(&mut self, from: Side, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            let step = self.run.step.get();
            self.tape.push(Chunk { from, step, bytes });
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let tape = std::mem::take(&mut self.tape);
        self.run.tapes.borrow_mut().push(tape);
    }
}

/// A connection that speaks a protocol.
pub trait Peer {
    fn run(&self) -> &RunState;

    /// Takes in one frame. False if none came by `until`.
    fn poll(&mut self, until: Instant) -> Result<bool>;

    /// Takes in frames until `answer` gives something, for no longer than the timeout.
    fn wait_for<T>(
        &mut self,
        what: &str,
        mut answer: impl FnMut(&mut Self) -> Option<T>,
    ) -> Result<T> {
        let timeout = self.run().timeout;
        let until = Instant::now() + timeout;
        loop {
            if let Some(answer) = answer(self) {
                return Ok(answer);
            }
            ensure!(self.poll(until)?, "no {what} came within {timeout:?}");
        }
    }
}
