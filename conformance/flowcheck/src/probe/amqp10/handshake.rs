//! From a socket to an open AMQP 1.0 connection.

use std::rc::Rc;
use std::time::Instant;

use amqp10_flow::ErrorInfo;
use amqp10_flow::wire::{self, Frame, MaxSize, Other, OtherKind, ProtocolHeader};
use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;

use super::setup;
use crate::probe::lab::Lab;
use crate::probe::transport::{Closed, MAX_FRAME, Transport};

const MAX_SIZE: MaxSize = MaxSize::new(MAX_FRAME);

pub fn open(lab: &Rc<Lab>, name: &str) -> Result<Transport> {
    let connect = || Transport::connect(lab, |buffer| Ok(wire::split(buffer, MAX_SIZE)?));
    let mut transport = connect()?;
    if exchange(lab, &mut transport, ProtocolHeader::Sasl)? {
        log_in(lab, &mut transport).context("the login failed")?;
    } else {
        // A peer without SASL names the layer that it does have, and closes (2.2).
        ensure!(
            lab.target.user.is_none(),
            "the broker offers no login; leave the user out"
        );
        transport = connect()?;
    }
    ensure!(
        exchange(lab, &mut transport, ProtocolHeader::Amqp)?,
        "the broker asks for another layer before AMQP"
    );
    transport.send(&setup::open(name, &lab.target)?)?;
    expect(lab, &mut transport, OtherKind::Open, |open| {
        setup::learn(lab, open)
    })?;
    Ok(transport)
}

pub fn encode(frame: Frame<'_>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    frame.put(&mut bytes)?;
    Ok(bytes)
}

pub fn decode(frame: &[u8]) -> Result<Frame<'_>> {
    let decoded = wire::decode(frame, MAX_SIZE).context("the broker sent a malformed frame")?;
    decoded
        .complete()
        .context("the broker sent part of a frame")
}

/// The broker has done `what`, perhaps with a reason.
pub fn closed(lab: &Lab, what: &str, error: Option<ErrorInfo<'_>>) -> Closed {
    let reason = error.map(|error| match error.description {
        Some(text) => format!("with {}: {text}", error.condition),
        None => format!("with {}", error.condition),
    });
    Closed(match reason {
        Some(reason) => format!("{what} {}", lab.target.quote(&reason)),
        None => what.to_owned(),
    })
}

/// Sends a protocol header, and tells whether the same came back.
fn exchange(lab: &Lab, transport: &mut Transport, ours: ProtocolHeader) -> Result<bool> {
    transport.send(&encode(Frame::ProtocolHeader(ours))?)?;
    match decode(&next(lab, transport)?)? {
        Frame::ProtocolHeader(theirs) => Ok(theirs == ours),
        frame => bail!(
            "the broker sent {} before its protocol header",
            frame.name()
        ),
    }
}

fn log_in(lab: &Lab, transport: &mut Transport) -> Result<()> {
    let answer = |mechanisms: Other<'_>| setup::sasl_init(&lab.target, mechanisms);
    let init = expect(lab, transport, OtherKind::SaslMechanisms, answer)?;
    transport.send(&init)?;
    expect(lab, transport, OtherKind::SaslOutcome, setup::check_outcome)
}

fn expect<T>(
    lab: &Lab,
    transport: &mut Transport,
    kind: OtherKind,
    read: impl FnOnce(Other<'_>) -> Result<T>,
) -> Result<T> {
    match decode(&next(lab, transport)?)? {
        Frame::Other(other) if other.kind() == kind => read(other),
        Frame::Other(other) if other.kind() == OtherKind::Close => {
            bail!(closed(lab, "closed the connection", other.error()))
        }
        frame => bail!("the broker sent {} out of turn", frame.name()),
    }
}

fn next(lab: &Lab, transport: &mut Transport) -> Result<Bytes> {
    let frame = transport.receive(Instant::now() + lab.timeout)?;
    frame.with_context(|| format!("no answer to the handshake came within {:?}", lab.timeout))
}
