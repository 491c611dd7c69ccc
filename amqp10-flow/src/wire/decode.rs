//! Finds the frames in a byte stream (section 2.3).

use super::code::{self, AMQP_FRAME, HEADER_LEN, SASL_FRAME};
use super::composite::{Fields, List, descriptor, list};
use super::decoded::{Decoded, NeedMore};
use super::error::{DecodeError, DecodeErrorKind as Kind};
use super::fault::place;
use super::field::Field;
use super::frame::{Head, MaxSize};
use super::performative::{disposition, flow, performative, transfer};
use super::primitive::length;
use crate::{Frame, Other, OtherKind, Performative, ProtocolHeader, SHORTCUTS};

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
        let is_whole = arrived.len() == header.size;
        // The list of any other frame is left to `decode`, and not read twice.
        let head = descriptor(body).and_then(|(rest, number)| match number {
            Some(code::TRANSFER) if header.kind == AMQP_FRAME => list(rest).map(Some),
            _ if is_whole => Ok(None),
            _ => list(rest).map(|_| None),
        });
        match head {
            Ok(Some((payload, fields))) => {
                let used = arrived.len().saturating_sub(payload.len());
                let remaining = header.size.saturating_sub(used);
                return fields.read(
                    code::TRANSFER,
                    |it| transfer(it, &[]),
                    |transfer| {
                        let frame = Frame::new(header.channel, transfer);
                        complete(Head { frame, remaining }, used)
                    },
                );
            }
            // It may yet be a transfer, whose head ends well before the frame does.
            Err(_) if !is_whole => return Ok(Decoded::NeedMore(NeedMore::new(1))),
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

#[cfg_attr(not(target_os = "none"), inline)]
pub(super) fn start(input: &[u8], MaxSize(limit): MaxSize) -> Result<Start, DecodeError> {
    let Some(&[a, b, c, d, doff, kind, high, low]) = input.first_chunk() else {
        return Ok(Start::Short(shortfall(input, HEADER_LEN)));
    };
    let size = u32::from_be_bytes([a, b, c, d]);
    if size == code::MAGIC {
        return protocol_header([doff, kind, high, low]).map(Start::Protocol);
    }
    let body_offset = u32::from(doff) << 2;
    if length(size) < HEADER_LEN {
        Err(Kind::BadHeader { value: size }.at(Field::SIZE))
    } else if length(body_offset) < HEADER_LEN || body_offset > size {
        Err(Kind::BadHeader { value: doff.into() }.at(Field::DOFF))
    } else if kind > SASL_FRAME {
        Err(Kind::BadHeader { value: kind.into() }.at(Field::TYPE))
    } else if size > limit {
        Err(Kind::TooLarge { size, limit }.at(Field::SIZE))
    } else {
        Ok(Start::Frame(Header {
            size: length(size),
            body_offset: length(body_offset),
            kind,
            channel: u16::from_be_bytes([high, low]),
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
    .ok_or(Kind::UnsupportedProtocol { version }.at(Field::PROTOCOL_HEADER))
}

#[cfg_attr(not(target_os = "none"), inline)]
fn frame<'a>(header: &Header, body: &'a [u8]) -> Result<Decoded<Frame<'a>>, DecodeError> {
    let Header { size, channel, .. } = *header;
    if body.is_empty() && header.kind == AMQP_FRAME {
        return Ok(complete(Frame::Heartbeat { channel }, size));
    }
    let head = descriptor(body).and_then(|(rest, number)| Ok((number, list(rest)?)));
    let (number, (payload, fields)) = head.map_err(|error| place(error, Field::BODY))?;
    match (header.kind, number) {
        (AMQP_FRAME, Some(code::TRANSFER)) if SHORTCUTS => {
            whole(header, fields, code::TRANSFER, |it| transfer(it, payload))
        }
        (AMQP_FRAME, Some(code::FLOW)) if SHORTCUTS => whole(header, fields, code::FLOW, flow),
        (AMQP_FRAME, Some(code::DISPOSITION)) if SHORTCUTS => {
            whole(header, fields, code::DISPOSITION, disposition)
        }
        (AMQP_FRAME, Some(number @ code::BEGIN..=code::END)) => {
            whole(header, fields, number, |it| {
                performative(number, it, payload)
            })
        }
        _ => match number.and_then(OtherKind::of_descriptor) {
            Some(kind) if kind.frame_type() == header.kind => Ok(complete(
                Frame::Other(Other {
                    kind,
                    channel,
                    body,
                }),
                size,
            )),
            _ => Err(Kind::UnknownDescriptor.at(Field::BODY)),
        },
    }
}

/// Each shortcut builds the whole result in a function of its own, so that a small one is not
/// copied as a large one.
#[cfg_attr(not(target_os = "none"), inline(never))]
fn whole<'a, P: Into<Performative<'a>>>(
    header: &Header,
    fields: List<'a>,
    descriptor: u8,
    read: impl FnOnce(&mut Fields<'a, '_>) -> P,
) -> Result<Decoded<Frame<'a>>, DecodeError> {
    fields.read(descriptor, read, |performative| {
        complete(Frame::new(header.channel, performative), header.size)
    })
}

#[inline]
const fn complete<T>(value: T, used: usize) -> Decoded<T> {
    Decoded::Complete { value, used }
}

#[inline]
const fn shortfall(input: &[u8], wanted: usize) -> NeedMore {
    NeedMore::new(wanted.saturating_sub(input.len()))
}
