//! AMQP 1.0 frames as bytes. Those that move no window come from the `fe2o3-amqp-types` crate.

use std::time::Duration;

use amqp10_flow::wire::{self, Frame, MaxSize, Other};
use anyhow::{Context, Result};
use fe2o3_amqp_types::messaging::Data;
use fe2o3_amqp_types::performatives::{Close, Open};
use serde::Serialize;
use serde_amqp::to_vec;

/// Reads a frame that [`Transport`](super::Transport) gave.
pub fn decode(frame: &[u8]) -> Result<Frame<'_>> {
    let decoded = wire::decode(frame, MaxSize::ANY)?;
    decoded.complete().context("the frame is cut short")
}

pub fn encode(frame: Frame<'_>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    frame.put(&mut bytes)?;
    Ok(bytes)
}

/// The frame around an `open`, a `close` or a step of SASL.
pub fn generate(body: &impl Serialize) -> Result<Vec<u8>> {
    encode(Frame::Other(Other::from_encoded(0, &to_vec(body)?)?))
}

pub fn open(container_id: &str, hostname: Option<String>, max_frame_size: u32) -> Result<Vec<u8>> {
    generate(&Open {
        container_id: container_id.to_owned(),
        hostname,
        max_frame_size: max_frame_size.into(),
        channel_max: Default::default(),
        idle_time_out: None,
        outgoing_locales: None,
        incoming_locales: None,
        offered_capabilities: None,
        desired_capabilities: None,
        properties: None,
    })
}

pub fn close() -> Result<Vec<u8>> {
    generate(&Close::new(None))
}

/// A message's body as a data section.
pub fn data(body: &[u8]) -> Result<Vec<u8>> {
    Ok(to_vec(&Data(body.to_vec().into()))?)
}

/// How often the peer that sent this `open` must hear something: twice in its idle-time-out (2.4.5).
pub fn heartbeat_interval(open: Other<'_>) -> Option<Duration> {
    let limit = open.idle_time_out()?;
    Some(Duration::from_millis(limit.into()) / 2)
}
