//! From a socket to an open AMQP 1.0 connection.

use std::rc::Rc;
use std::time::Instant;

use amqp10_flow::ErrorInfo;
use amqp10_flow::wire::{Frame, Other, OtherKind, ProtocolHeader};
use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;

use super::frames;
use crate::net::Closed;
use crate::net::amqp10::{self, encode};
use crate::probe::recording::{self, Recording};
use crate::probe::run_state::RunState;

pub fn open(run: &Rc<RunState>, name: &str) -> Result<Recording> {
    let connect = || Recording::connect(run);
    let mut transport = connect()?;
    if exchange(run, &mut transport, ProtocolHeader::Sasl)? {
        log_in(run, &mut transport).context("the login failed")?;
    } else {
        // A peer without SASL names the layer that it does have, and closes (2.2).
        ensure!(
            run.target.user.is_none(),
            "the broker offers no login; leave the user out"
        );
        transport = connect()?;
    }
    ensure!(
        exchange(run, &mut transport, ProtocolHeader::Amqp)?,
        "the broker asks for another layer before AMQP"
    );
    transport.send(&frames::open(name, &run.target)?)?;
    expect(run, &mut transport, OtherKind::Open, |open| {
        frames::learn(run, open)
    })?;
    Ok(transport)
}

pub fn decode(frame: &[u8]) -> Result<Frame<'_>> {
    amqp10::decode(frame).context("the broker sent a malformed frame")
}

/// The broker has done `what`, perhaps with a reason.
pub fn closed(run: &RunState, what: &str, error: Option<ErrorInfo<'_>>) -> Closed {
    let reason = error.map(|error| match error.description {
        Some(text) => format!("with {}: {text}", error.condition),
        None => format!("with {}", error.condition),
    });
    recording::closed(match reason {
        Some(reason) => format!("{what} {}", run.target.quote(&reason)),
        None => what.to_owned(),
    })
}

/// Sends a protocol header, and tells whether the same came back.
fn exchange(run: &RunState, transport: &mut Recording, ours: ProtocolHeader) -> Result<bool> {
    transport.send(&encode(Frame::ProtocolHeader(ours))?)?;
    match decode(&next(run, transport)?)? {
        Frame::ProtocolHeader(theirs) => Ok(theirs == ours),
        frame => bail!(
            "the broker sent {} before its protocol header",
            frame.name()
        ),
    }
}

fn log_in(run: &RunState, transport: &mut Recording) -> Result<()> {
    let answer = |mechanisms: Other<'_>| frames::sasl_init(&run.target, mechanisms);
    let init = expect(run, transport, OtherKind::SaslMechanisms, answer)?;
    transport.send(&init)?;
    expect(
        run,
        transport,
        OtherKind::SaslOutcome,
        frames::check_outcome,
    )
}

fn expect<T>(
    run: &RunState,
    transport: &mut Recording,
    kind: OtherKind,
    read: impl FnOnce(Other<'_>) -> Result<T>,
) -> Result<T> {
    match decode(&next(run, transport)?)? {
        Frame::Other(other) if other.kind() == kind => read(other),
        Frame::Other(other) if other.kind() == OtherKind::Close => {
            bail!(closed(run, "closed the connection", other.error()))
        }
        frame => bail!("the broker sent {} out of turn", frame.name()),
    }
}

fn next(run: &RunState, transport: &mut Recording) -> Result<Bytes> {
    let frame = transport.receive(Instant::now() + run.timeout)?;
    frame.with_context(|| format!("no answer to the handshake came within {:?}", run.timeout))
}
