//! Frames to bytes.

use super::code::{self, AMQP_FRAME, HEADER_LEN};
use super::error::EncodeError;
use super::performative::delivery_state;
use super::primitive::is_ascii;
use super::writer::{Composite, Extent, List, Sink};
use crate::{Attach, DeliveryState, Flow, Frame, Performative, Role, SHORTCUTS, Transfer};

impl Frame<'_> {
    /// How many bytes [`encode`](Self::encode) writes.
    ///
    /// # Errors
    /// The value may not go on the wire.
    pub fn encoded_len(&self) -> Result<usize, EncodeError> {
        match self.encode(&mut []) {
            Err(EncodeError::BufferTooSmall { needed }) => Ok(needed),
            other => other,
        }
    }

    /// Writes the frame at the start of `buffer`, and gives its length.
    ///
    /// # Errors
    /// The value may not go on the wire, or the buffer is too short.
    pub fn encode(&self, buffer: &mut [u8]) -> Result<usize, EncodeError> {
        self.emit(buffer.len(), buffer)
    }

    /// Checks and measures the frame, and then writes it to `out`, which has `room` bytes.
    #[inline]
    pub(super) fn emit(&self, room: usize, out: impl Sink) -> Result<usize, EncodeError> {
        let (kind, channel, list, tail) = match self {
            Self::ProtocolHeader(header) => {
                fit(HEADER_LEN, room)?;
                let mut out = List::new(out);
                out.put(&code::MAGIC.to_be_bytes());
                out.put(&header.version());
                return Ok(HEADER_LEN);
            }
            Self::Heartbeat { channel } => (AMQP_FRAME, *channel, None, &[][..]),
            Self::Other(other) => (other.kind.frame_type(), other.channel, None, other.body),
            Self::Performative {
                channel,
                performative,
            } => {
                let (descriptor, start) = (check(performative)?, (AMQP_FRAME, *channel, room));
                let list = match performative {
                    Performative::Flow(it) if SHORTCUTS => {
                        return write_frame(out, start, Some((descriptor, it)), &[]);
                    }
                    Performative::Transfer(it) if SHORTCUTS => {
                        return write_frame(out, start, Some((descriptor, it)), it.payload);
                    }
                    Performative::Disposition(it) if SHORTCUTS => {
                        return write_frame(out, start, Some((descriptor, it)), &[]);
                    }
                    any => (descriptor, any),
                };
                (AMQP_FRAME, *channel, Some(list), self.payload())
            }
        };
        write_frame(out, (kind, channel, room), list, tail)
    }
}

/// A frame's body is a described `list`, if it has one, and then a `tail` of plain bytes.
fn write_frame<S: Sink>(
    out: S,
    (kind, channel, room): (u8, u16, usize),
    list: Option<(u8, &impl Composite<S>)>,
    tail: &[u8],
) -> Result<usize, EncodeError> {
    let extent = list.map(|(_, fields)| Extent::of(fields));
    let body_len = extent.map_or(0, Extent::len).saturating_add(tail.len());
    let len = HEADER_LEN.saturating_add(body_len);
    let size = match u32::try_from(len) {
        Ok(code::MAGIC) => return illegal("frame.size", "would read as a protocol header"),
        Ok(size) => size,
        Err(_) => return illegal("frame.size", "is above 2^32-1"),
    };
    fit(len, room)?;
    let (mut out, [high, low]) = (List::new(out), channel.to_be_bytes());
    out.put(&size.to_be_bytes());
    out.put(&[2, kind, high, low]);
    if let Some(((descriptor, fields), extent)) = list.zip(extent) {
        out.write(descriptor, fields, extent);
    }
    if !tail.is_empty() {
        out.put(tail);
    }
    Ok(len)
}

const fn fit(needed: usize, room: usize) -> Result<(), EncodeError> {
    if needed > room {
        return Err(EncodeError::BufferTooSmall { needed });
    }
    Ok(())
}

#[cold]
const fn illegal<T>(field: &'static str, reason: &'static str) -> Result<T, EncodeError> {
    Err(EncodeError::Illegal { field, reason })
}

/// Checks the rules that the values' types do not enforce, and gives the descriptor.
#[inline]
fn check(performative: &Performative<'_>) -> Result<u8, EncodeError> {
    let (descriptor, state, error) = match performative {
        Performative::Begin(_) => (code::BEGIN, &None, &None),
        Performative::Attach(it) => {
            check_attach(it)?;
            (code::ATTACH, &None, &None)
        }
        Performative::Flow(it) => {
            check_flow(it)?;
            (code::FLOW, &None, &None)
        }
        Performative::Transfer(it) => {
            check_transfer(it)?;
            (code::TRANSFER, &it.state, &None)
        }
        Performative::Disposition(it) => (code::DISPOSITION, &it.state, &None),
        Performative::Detach(it) => (code::DETACH, &None, &it.error),
        Performative::End(it) => (code::END, &None, &it.error),
    };
    let error = match state {
        Some(DeliveryState::Other(other)) if !is_state(other.as_encoded()) => {
            return illegal("state", "is malformed for its descriptor");
        }
        Some(DeliveryState::Rejected { error }) => error,
        _ => error,
    };
    match error {
        Some(error) if !is_ascii(error.condition.as_bytes()) => {
            illegal("error.condition", "is not ASCII")
        }
        _ => Ok(descriptor),
    }
}

fn is_state(encoded: &[u8]) -> bool {
    let mut fault = None;
    delivery_state(encoded, &mut fault).is_ok() && fault.is_none()
}

/// Section 2.7.3.
fn check_attach(attach: &Attach<'_>) -> Result<(), EncodeError> {
    match (attach.role, attach.initial_delivery_count) {
        (Role::Sender, None) => {
            illegal("attach.initial-delivery-count", "is required from a sender")
        }
        _ => Ok(()),
    }
}

/// Section 2.7.4.
#[inline]
fn check_flow(flow: &Flow<'_>) -> Result<(), EncodeError> {
    (flow.stray_link_field()).map_or(Ok(()), |field| illegal(field, "needs a handle"))
}

/// Section 2.8.7.
#[inline]
fn check_transfer(transfer: &Transfer<'_>) -> Result<(), EncodeError> {
    match transfer.delivery_tag {
        Some(tag) if tag.len() > Transfer::MAX_TAG_LEN => {
            illegal("transfer.delivery-tag", "is longer than 32 bytes")
        }
        _ => Ok(()),
    }
}
