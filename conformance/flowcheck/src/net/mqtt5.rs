//! MQTT 5 packets as bytes.

use anyhow::{Context, Result};
use mqtt5_flow::wire::{self, MaxSize, Packet};

/// Reads a packet that [`Transport`](super::Transport) gave.
pub fn decode(packet: &[u8]) -> Result<Packet<'_>> {
    let decoded = wire::decode(packet, MaxSize::ANY)?;
    decoded.complete().context("the packet is cut short")
}

pub fn encode(packet: Packet<'_>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    packet.put(&mut bytes)?;
    Ok(bytes)
}
