//! AMQP 0-9-1 frames as bytes. Those that move no window come from the `amq-protocol` crate.

use amq_protocol::frame::{AMQPContentHeader, AMQPFrame, WriteContext, gen_frame};
use amq_protocol::protocol::BasicProperties;
use amq_protocol::types::{AMQPValue, FieldTable};
use amqp091_qos::wire::{self, Decoded, Frame, MaxSize, MethodId};
use anyhow::{Result, anyhow, bail};

/// Reads a frame that [`Transport`](super::Transport) gave.
pub fn decode(frame: &[u8]) -> Result<Frame<'_>> {
    match wire::decode(frame, MaxSize::ANY)? {
        Decoded::Complete { value, .. } => Ok(value),
        _ => bail!("the frame is cut short"),
    }
}

pub fn encode(frame: Frame<'_>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    frame.put(&mut bytes)?;
    Ok(bytes)
}

pub fn generate(frame: &AMQPFrame) -> Result<Vec<u8>> {
    let written = gen_frame(frame)(WriteContext::from(Vec::new()));
    Ok(written
        .map_err(|error| anyhow!("cannot encode a frame: {error}"))?
        .write)
}

/// The header frame and the body frame of a small message.
pub fn content(channel: u16, body: &[u8]) -> Result<[Vec<u8>; 2]> {
    let header = AMQPContentHeader {
        class_id: MethodId::BASIC_PUBLISH.class_id,
        body_size: body.len() as u64,
        properties: BasicProperties::default(),
    };
    Ok([
        generate(&AMQPFrame::Header(channel, header))?,
        generate(&AMQPFrame::Body(channel, body.to_vec()))?,
    ])
}

/// What `flowcheck` says of itself in `connection.start` or `connection.start-ok`.
pub fn properties(capabilities: &[&str]) -> FieldTable {
    let mut table = FieldTable::default();
    for &name in capabilities {
        table.insert(name.into(), AMQPValue::Boolean(true));
    }
    let mut properties = FieldTable::default();
    for (name, value) in [
        ("product", "flowcheck"),
        ("version", env!("CARGO_PKG_VERSION")),
    ] {
        properties.insert(name.into(), AMQPValue::LongString(value.into()));
    }
    properties.insert("capabilities".into(), AMQPValue::FieldTable(table));
    properties
}
