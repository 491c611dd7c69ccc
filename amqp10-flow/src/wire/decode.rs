//! Finds the frames in a byte stream (section 2.3).

use nom::Parser;

use super::code::{self, AMQP_FRAME, HEADER_LEN, SASL_FRAME};
use super::composite::{descriptor, list};
use super::decoded::{Decoded, NeedMore};
use super::error::{DecodeError, DecodeErrorKind as Kind, place};
use super::frame::{Head, MaxSize};
use super::performative::{attach, begin, detach, disposition, end, flow, transfer};
use super::primitive::{be_u16, be_u32, byte, length};
use crate::{Frame, Other, OtherKind, Performative, ProtocolHeader};

/// Reads the frame or protocol header at the start of `input`.
///
/// A rule that ties one field to another, such as no credit without a handle, is left to the
/// machines: they can apply the rest of the frame, and report it.
///
/// # Errors
/// The input is malformed, or its header states a size above `max_size`.
pub fn decode(input: &[u8], max_size: MaxSize) -> Result<Decoded<Frame<'_>>, DecodeError> {
    let header = match start(input, max_size)? {
        Start::Short(missing) => return Ok(Decoded::NeedMore(missing)),
        Start::Protocol(header) => return Ok(complete(Frame::ProtocolHeader(header), HEADER_LEN)),
        Start::Frame(header) => header,
    };
    match input.get(header.body_offset..header.size) {
        Some(body) => frame(&header, body),
        None => Ok(Decoded::NeedMore(shortfall(input, header.size))),
    }
}

/// Like [`decode`], but does not wait for a transfer's payload, so that a large message need not
/// be buffered. The payload is not among the bytes used, even if it is there.
///
/// # Errors
/// As for [`decode`].
pub fn decode_head(input: &[u8], max_size: MaxSize) -> Result<Decoded<Head<'_>>, DecodeError> {
    if let Start::Frame(header) = start(input, max_size)? {
        let arrived = input.get(..header.size).unwrap_or(input);
        let body = arrived.get(header.body_offset..).unwrap_or_default();
        match (descriptor, list).parse_complete(body) {
            Ok((payload, (Some(code::TRANSFER), fields))) if header.kind == AMQP_FRAME => {
                let frame =
                    Performative::Transfer(transfer(fields, &[])?).on_channel(header.channel);
                let used = arrived.len().saturating_sub(payload.len());
                let remaining = header.size.saturating_sub(used);
                return Ok(complete(Head { frame, remaining }, used));
            }
            // It may yet be a transfer, whose head ends well before the frame does.
            Err(_) if arrived.len() < header.size => {
                return Ok(Decoded::NeedMore(NeedMore::new(1)));
            }
            _ => {}
        }
    }
    Ok(match decode(input, max_size)? {
        Decoded::Complete { value: frame, used } => complete(
            Head {
                frame,
                remaining: 0,
            },
            used,
        ),
        Decoded::NeedMore(missing) => Decoded::NeedMore(missing),
    })
}

/// What the first eight bytes say.
pub(super) enum Start {
    Short(NeedMore),
    Protocol(ProtocolHeader),
    Frame(Header),
}

pub(super) struct Header {
    pub(super) size: usize,
    pub(super) body_offset: usize,
    pub(super) kind: u8,
    pub(super) channel: u16,
}

#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn start(input: &[u8], MaxSize(limit): MaxSize) -> Result<Start, DecodeError> {
    let Ok((_, (size, doff, kind, channel))) = (be_u32, byte, byte, be_u16).parse_complete(input)
    else {
        return Ok(Start::Short(shortfall(input, HEADER_LEN)));
    };
    if size == code::MAGIC {
        let [minor, revision] = channel.to_be_bytes();
        return protocol_header([doff, kind, minor, revision]).map(Start::Protocol);
    }
    let body_offset = u32::from(doff) << 2;
    if length(size) < HEADER_LEN {
        Err(Kind::BadHeader { value: size }.at("frame.size"))
    } else if length(body_offset) < HEADER_LEN || body_offset > size {
        Err(Kind::BadHeader { value: doff.into() }.at("frame.doff"))
    } else if kind > SASL_FRAME {
        Err(Kind::BadHeader { value: kind.into() }.at("frame.type"))
    } else if size > limit {
        Err(Kind::TooLarge { size, limit }.at("frame.size"))
    } else {
        Ok(Start::Frame(Header {
            size: length(size),
            body_offset: length(body_offset),
            kind,
            channel,
        }))
    }
}

#[cold]
fn protocol_header(version: [u8; 4]) -> Result<ProtocolHeader, DecodeError> {
    [
        ProtocolHeader::Amqp,
        ProtocolHeader::Tls,
        ProtocolHeader::Sasl,
    ]
    .into_iter()
    .find(|header| header.version() == version)
    .ok_or(Kind::UnsupportedProtocol { version }.at("protocol-header"))
}

#[cfg_attr(not(target_os = "none"), inline(always))]
fn frame<'a>(header: &Header, body: &'a [u8]) -> Result<Decoded<Frame<'a>>, DecodeError> {
    let Header { size, channel, .. } = *header;
    if body.is_empty() && header.kind == AMQP_FRAME {
        return Ok(complete(Frame::Heartbeat { channel }, size));
    }
    let misplaced = |error| place(error, "frame.body");
    let (rest, number) = descriptor(body).map_err(misplaced)?;
    let (payload, fields) = list(rest).map_err(misplaced)?;
    // Each arm builds the whole result, so that a small performative is not copied as a large one.
    let session = |performative| {
        Ok(complete(
            Frame::Performative {
                channel,
                performative,
            },
            size,
        ))
    };
    match (header.kind, number) {
        (AMQP_FRAME, Some(code::TRANSFER)) => {
            session(Performative::Transfer(transfer(fields, payload)?))
        }
        (AMQP_FRAME, Some(code::FLOW)) => session(Performative::Flow(flow(fields)?)),
        (AMQP_FRAME, Some(code::DISPOSITION)) => {
            session(Performative::Disposition(disposition(fields)?))
        }
        (AMQP_FRAME, Some(code::BEGIN)) => session(Performative::Begin(begin(fields)?)),
        (AMQP_FRAME, Some(code::ATTACH)) => session(Performative::Attach(attach(fields)?)),
        (AMQP_FRAME, Some(code::DETACH)) => session(Performative::Detach(detach(fields)?)),
        (AMQP_FRAME, Some(code::END)) => session(Performative::End(end(fields)?)),
        _ => match number.and_then(OtherKind::of_descriptor) {
            Some(kind) if kind.frame_type() == header.kind => Ok(complete(
                Frame::Other(Other {
                    kind,
                    channel,
                    body,
                }),
                size,
            )),
            _ => Err(Kind::UnknownDescriptor.at("frame.body")),
        },
    }
}

#[cfg_attr(not(target_os = "none"), inline(always))]
const fn complete<T>(value: T, used: usize) -> Decoded<T> {
    Decoded::Complete { value, used }
}

#[inline]
const fn shortfall(input: &[u8], wanted: usize) -> NeedMore {
    NeedMore::new(wanted.saturating_sub(input.len()))
}
