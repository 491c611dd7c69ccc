//! Frames to bytes.

use super::code::{self, AMQP_FRAME, HEADER_LEN};
use super::error::EncodeError;
use super::performative::delivery_state;
use super::writer::{Composite, Measured, Sink, Value};
use crate::{Attach, DeliveryState, Detach, End, ErrorInfo, Frame, Performative, Role, Transfer};

impl Frame<'_> {
    /// How many bytes [`encode`](Self::encode) writes.
    ///
    /// # Errors
    /// The value may not go on the wire.
    pub fn encoded_len(&self) -> Result<usize, EncodeError> {
        self.emit(|_| Ok(None::<&mut [u8]>))
    }

    /// Writes the frame at the start of `buffer`, and gives its length.
    ///
    /// # Errors
    /// The value may not go on the wire, or the buffer is too short.
    pub fn encode(&self, buffer: &mut [u8]) -> Result<usize, EncodeError> {
        self.emit(|needed| match buffer.get_mut(..needed) {
            Some(room) => Ok(Some(room)),
            None => Err(EncodeError::BufferTooSmall { needed }),
        })
    }

    /// Checks and measures the frame, then writes it to the sink that `room` gives for that length.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn emit<S: Sink>(&self, room: impl Room<S>) -> Result<usize, EncodeError> {
        match self {
            Self::ProtocolHeader(header) => {
                if let Some(mut out) = room(HEADER_LEN)? {
                    out.put(&code::MAGIC.to_be_bytes());
                    out.put(&header.version());
                }
                Ok(HEADER_LEN)
            }
            Self::Heartbeat { channel } => raw(AMQP_FRAME, *channel, &[], room),
            Self::Other(other) => raw(other.kind.frame_type(), other.channel, other.body, room),
            Self::Performative {
                channel,
                performative,
            } => {
                check(performative)?;
                match performative {
                    Performative::Begin(begin) => framed(*channel, begin, &[], room),
                    Performative::Attach(attach) => framed(*channel, attach, &[], room),
                    Performative::Flow(flow) => framed(*channel, flow, &[], room),
                    Performative::Transfer(transfer) => {
                        framed(*channel, transfer, transfer.payload, room)
                    }
                    Performative::Disposition(disposition) => {
                        framed(*channel, disposition, &[], room)
                    }
                    Performative::Detach(detach) => framed(*channel, detach, &[], room),
                    Performative::End(end) => framed(*channel, end, &[], room),
                }
            }
        }
    }
}

/// Gives a sink with room for a length, or none if only the length is wanted.
pub(super) trait Room<S>: FnOnce(usize) -> Result<Option<S>, EncodeError> {}

impl<S, F: FnOnce(usize) -> Result<Option<S>, EncodeError>> Room<S> for F {}

fn raw<S: Sink>(
    kind: u8,
    channel: u16,
    body: &[u8],
    room: impl Room<S>,
) -> Result<usize, EncodeError> {
    let len = HEADER_LEN.saturating_add(body.len());
    let header = header(len, kind, channel)?;
    if let Some(mut out) = room(len)? {
        out.put(&header);
        out.put(body);
    }
    Ok(len)
}

#[inline]
fn framed<S: Sink>(
    channel: u16,
    performative: &impl Composite,
    payload: &[u8],
    room: impl Room<S>,
) -> Result<usize, EncodeError> {
    let performative = Measured::new(performative);
    let len = HEADER_LEN
        .saturating_add(performative.len())
        .saturating_add(payload.len());
    let header = header(len, AMQP_FRAME, channel)?;
    if let Some(mut out) = room(len)? {
        out.put(&header);
        performative.write(&mut out);
        out.put(payload);
    }
    Ok(len)
}

#[inline]
fn header(len: usize, kind: u8, channel: u16) -> Result<[u8; HEADER_LEN], EncodeError> {
    match u32::try_from(len) {
        Ok(code::MAGIC) => illegal("frame.size", "would read as a protocol header"),
        Ok(size) => {
            let ([a, b, c, d], [high, low]) = (size.to_be_bytes(), channel.to_be_bytes());
            Ok([a, b, c, d, 2, kind, high, low])
        }
        Err(_) => illegal("frame.size", "is above 2^32-1"),
    }
}

const fn illegal<T>(field: &'static str, reason: &'static str) -> Result<T, EncodeError> {
    Err(EncodeError::Illegal { field, reason })
}

/// The rules that the values' types do not enforce.
#[cfg_attr(not(target_os = "none"), inline(always))]
fn check(performative: &Performative<'_>) -> Result<(), EncodeError> {
    match performative {
        // Section 2.7.3.
        Performative::Attach(Attach {
            role: Role::Sender,
            initial_delivery_count: None,
            ..
        }) => illegal("attach.initial-delivery-count", "is required from a sender"),
        Performative::Begin(_) | Performative::Attach(_) => Ok(()),
        // Section 2.7.4.
        Performative::Flow(flow) => match flow.stray_link_field() {
            Some(field) => illegal(field, "needs a handle"),
            None => Ok(()),
        },
        // Section 2.8.7.
        Performative::Transfer(transfer) => match transfer.delivery_tag {
            Some(tag) if tag.len() > Transfer::MAX_TAG_LEN => {
                illegal("transfer.delivery-tag", "is longer than 32 bytes")
            }
            _ => check_state(transfer.state.as_ref()),
        },
        Performative::Disposition(disposition) => check_state(disposition.state.as_ref()),
        Performative::Detach(Detach { error, .. }) | Performative::End(End { error }) => {
            check_error(error.as_ref())
        }
    }
}

#[inline]
fn check_state(state: Option<&DeliveryState<'_>>) -> Result<(), EncodeError> {
    match state {
        Some(DeliveryState::Rejected { error }) => check_error(error.as_ref()),
        Some(DeliveryState::Other(other)) if delivery_state(other.as_encoded()).is_err() => {
            illegal("state", "is malformed for its descriptor")
        }
        _ => Ok(()),
    }
}

fn check_error(error: Option<&ErrorInfo<'_>>) -> Result<(), EncodeError> {
    match error {
        Some(error) if !error.condition.is_ascii() => illegal("error.condition", "is not ASCII"),
        _ => Ok(()),
    }
}
