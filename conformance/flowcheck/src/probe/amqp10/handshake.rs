//! From a socket to an open AMQP 1.0 connection.

use std::rc::Rc;
use std::time::Instant;

use amqp10_flow::ErrorInfo;
use amqp10_flow::wire::{Frame, Other, OtherKind, ProtocolHeader};
use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;

use super::frames;
use crate::net::amqp10::{self, encode, heartbeat_interval};
use crate::net::{Closed, MAX_FRAME};
use crate::probe::recording::{self, Recording};
use crate::probe::run_state::RunState;

/// Connects to the virtual host that the URL names.
///
/// The `hostname` of an `open` is the virtual host's plain name (2.7.1), but RabbitMQ reads it only
/// behind the prefix `vhost:`. A broker says what it is after our `open`, so the first connection of
/// a run tries the plain name, and starts again if it meets RabbitMQ or is turned away.
pub fn open(run: &Rc<RunState>, name: &str) -> Result<Recording> {
    let open_as = |hostname: &str| {
        let mut transport = log_in(run)?;
        exchange_opens(run, &mut transport, name, hostname).map(|_| transport)
    };
    let path = match (run.hostname.get(), &run.target.path) {
        (Some(hostname), _) => return open_as(hostname),
        (None, None) => return open_as(&run.target.host),
        (None, Some(path)) => path,
    };
    let mut transport = log_in(run)?;
    let refusal = match exchange_opens(run, &mut transport, name, path) {
        Ok(product) if product.as_deref() == Some("RabbitMQ") => {
            transport.send_last(&amqp10::close()?)?;
            while next(run, &mut transport).is_ok() {}
            None
        }
        Ok(_) => {
            run.hostname.get_or_init(|| path.clone());
            return Ok(transport);
        }
        Err(error) => Some(error.downcast::<Closed>()?),
    };
    drop(transport);
    let prefixed = run.hostname.get_or_init(|| format!("vhost:{path}"));
    open_as(prefixed).map_err(|error| match refusal {
        Some(refusal) => anyhow!("{refusal}; with the name in RabbitMQ's form, {error:#}"),
        None => error.context("cannot open the virtual host"),
    })
}

/// Gives the product that the broker says it is.
fn exchange_opens(
    run: &RunState,
    transport: &mut Recording,
    name: &str,
    hostname: &str,
) -> Result<Option<String>> {
    transport.send(&amqp10::open(name, Some(hostname.to_owned()), MAX_FRAME)?)?;
    let (product, interval) = expect(run, transport, OtherKind::Open, |open| {
        for name in ["product", "version"] {
            if let Some(value) = frames::property(open, name) {
                run.learn(name, run.target.quote(&value));
            }
        }
        Ok((frames::property(open, "product"), heartbeat_interval(open)))
    })?;
    if let Some(interval) = interval {
        transport.keep_alive(interval, encode(Frame::Heartbeat { channel: 0 })?);
    }
    Ok(product)
}

/// Goes as far as the AMQP protocol header.
fn log_in(run: &Rc<RunState>) -> Result<Recording> {
    let connect = || Recording::connect(run);
    let mut transport = connect()?;
    if exchange(run, &mut transport, ProtocolHeader::Sasl)? {
        authenticate(run, &mut transport).context("the login failed")?;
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

fn authenticate(run: &RunState, transport: &mut Recording) -> Result<()> {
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
