//! Finds frames in a byte stream (section 4.2.3).

use nom::Parser;

use super::arguments::{ack, arguments, deliver, qos};
use super::field::Field;
use super::layout::{
    BASIC_CLASS, BODY, FRAME_END, HEADER, HEADER_LEN, HEARTBEAT, METHOD, OVERHEAD,
};
use super::primitive::{Parsed, finish, long_long, short};
use super::{
    ContentHeader, DecodeError, DecodeErrorKind as Kind, Decoded, Frame, Head, Method, MethodId,
    NeedMore, PROTOCOL_HEADER,
};
use crate::SHORTCUTS;

/// The caller's limit on a whole frame, with its 8 bytes of framing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct MaxSize(u64);

impl MaxSize {
    /// No limit but the wire's.
    pub const ANY: Self = Self(u64::MAX);

    /// At most `bytes`.
    #[must_use]
    #[expect(clippy::as_conversions, reason = "widens, and `From` is not const")]
    pub const fn new(bytes: u32) -> Self {
        Self(bytes as u64)
    }

    /// The limit that `connection.tune` agreed, where **0 is no limit**.
    #[must_use]
    pub const fn from_frame_max(frame_max: u32) -> Self {
        if frame_max == 0 {
            Self::ANY
        } else {
            Self::new(frame_max)
        }
    }
}

/// Reads the frame at the start of `input`.
///
/// # Errors
///
/// The frame is malformed or above `max`. The connection cannot go on.
#[cfg_attr(not(target_os = "none"), inline)]
#[cfg_attr(target_os = "none", inline(never))]
pub fn decode(input: &[u8], max: MaxSize) -> Result<Decoded<Frame<'_>>, DecodeError> {
    match Envelope::read(input, max)? {
        Some(envelope) => envelope.open(input),
        None => without_envelope(input),
    }
}

/// The length of the frame at the start of `input`, once it is all there. Its payload is not read.
#[cfg(feature = "bytes")]
#[inline]
pub(super) fn frame_len(input: &[u8], max: MaxSize) -> Result<Option<usize>, DecodeError> {
    let Some(Envelope { len, .. }) = Envelope::read(input, max)? else {
        return Ok(without_envelope::<Frame>(input)?
            .complete()
            .map(|_| PROTOCOL_HEADER.len()));
    };
    Ok((input.len() >= len).then_some(len))
}

/// As [`decode`], but returns a body frame as soon as its first 7 bytes are there. The caller
/// passes on or skips [`Head::remaining`] bytes, the last of which must be the end octet, `0xCE`.
///
/// # Errors
///
/// As [`decode`].
#[inline]
pub fn decode_head(input: &[u8], max: MaxSize) -> Result<Decoded<Head<'_>>, DecodeError> {
    match Envelope::read(input, max)? {
        Some(Envelope {
            kind: BODY,
            channel,
            len,
        }) => {
            let frame = Frame::Body {
                channel,
                payload: &[],
            };
            let value = Head {
                frame,
                remaining: len.saturating_sub(HEADER_LEN),
            };
            Ok(Decoded::Complete {
                value,
                used: HEADER_LEN,
            })
        }
        Some(envelope) => envelope.open(input),
        None => without_envelope(input),
    }
}

#[inline]
fn need<T>(len: usize, input: &[u8]) -> Decoded<T> {
    Decoded::NeedMore(NeedMore::new(len.saturating_sub(input.len())))
}

/// Input that does not start with a frame header: too little, the protocol header, or rubbish.
#[cold]
fn without_envelope<'a, F: From<Frame<'a>>>(input: &[u8]) -> Result<Decoded<F>, DecodeError> {
    match *input {
        [b'A', b'M', b'Q', b'P', a, b, c, d, ..] if !input.starts_with(&PROTOCOL_HEADER) => {
            Err(DecodeError::new(
                Field::ProtocolHeader,
                Kind::UnsupportedVersion([a, b, c, d]),
            ))
        }
        [b'A', b'M', b'Q', b'P', _, _, _, _, ..] => Ok(Decoded::Complete {
            value: Frame::ProtocolHeader.into(),
            used: PROTOCOL_HEADER.len(),
        }),
        [b'A'] | [b'A', b'M'] | [b'A', b'M', b'Q'] | [b'A', b'M', b'Q', b'P', ..] => {
            Ok(need(PROTOCOL_HEADER.len(), input))
        }
        [] | [METHOD | HEADER | BODY | HEARTBEAT, ..] => Ok(need(HEADER_LEN, input)),
        [kind, ..] => Err(DecodeError::new(Field::Frame, Kind::UnknownType(kind))),
    }
}

/// A frame's first 7 bytes, checked.
#[derive(Clone, Copy)]
struct Envelope {
    kind: u8,
    channel: u16,
    /// The length of the whole frame.
    len: usize,
}

impl Envelope {
    #[inline]
    fn read(input: &[u8], MaxSize(max): MaxSize) -> Result<Option<Self>, DecodeError> {
        let Some(
            &[
                kind @ (METHOD | HEADER | BODY | HEARTBEAT),
                high,
                low,
                ref size @ ..,
            ],
        ) = input.first_chunk::<HEADER_LEN>()
        else {
            return Ok(None);
        };
        let channel = u16::from_be_bytes([high, low]);
        let widen = |len| u64::try_from(len).unwrap_or(u64::MAX);
        let size = u64::from(u32::from_be_bytes(*size)).saturating_add(widen(OVERHEAD));
        let max = max.min(widen(usize::MAX));
        let (Ok(len), true) = (usize::try_from(size), size <= max) else {
            return Err(DecodeError::new(Field::Size, Kind::TooLarge { size, max }));
        };
        match (kind, channel) {
            // Section 4.2.6.1.
            (HEADER | BODY, 0) | (HEARTBEAT, 1..) => {
                Err(DecodeError::new(Field::Channel, wrong_channel(channel)))
            }
            _ => Ok(Some(Self { kind, channel, len })),
        }
    }

    /// Reads the rest of the frame, as a [`Frame`] or a [`Head`].
    #[inline]
    fn open<'a, F: From<Frame<'a>>>(self, input: &'a [u8]) -> Result<Decoded<F>, DecodeError> {
        let Self { kind, channel, len } = self;
        let Some((&end, payload)) = input.get(HEADER_LEN..len).and_then(<[u8]>::split_last) else {
            return Ok(need(len, input));
        };
        if end != FRAME_END {
            return Err(DecodeError::new(Field::FrameEnd, Kind::BadFrameEnd(end)));
        }
        match kind {
            METHOD => self.method(payload),
            HEADER => self.complete(Ok((&[], content_header(payload)?)), |header| {
                Frame::Header { channel, header }
            }),
            BODY => self.complete(Ok((&[], payload)), |payload| Frame::Body {
                channel,
                payload,
            }),
            _ => self.complete(Ok((payload, ())), |()| Frame::Heartbeat),
        }
    }

    /// Section 4.2.4.
    #[inline]
    fn method<'a, F: From<Frame<'a>>>(self, input: &'a [u8]) -> Result<Decoded<F>, DecodeError> {
        let (input, (class_id, method_id)) =
            finish((short(Field::ClassId), short(Field::MethodId)).parse_complete(input))?;
        let (id, channel) = (MethodId::new(class_id, method_id), self.channel);
        if !id.belongs_on(channel) {
            return Err(DecodeError::new(Field::Channel, wrong_channel(channel)));
        }
        // A `Method` is large, and one that is built apart from its frame must be copied into it,
        // which costs more than reading it. These, the most frequent, are built in place.
        match id {
            MethodId::BASIC_DELIVER if SHORTCUTS => {
                self.complete(deliver(input), |it| Method::Deliver(it).on_channel(channel))
            }
            MethodId::BASIC_ACK if SHORTCUTS => {
                self.complete(ack(input), |it| Method::Ack(it).on_channel(channel))
            }
            MethodId::BASIC_QOS if SHORTCUTS => {
                self.complete(qos(input), |it| Method::Qos(it).on_channel(channel))
            }
            _ => self.any_method(id, input),
        }
    }

    #[cfg_attr(not(target_os = "none"), inline(never))]
    fn any_method<'a, F: From<Frame<'a>>>(
        self,
        id: MethodId,
        input: &'a [u8],
    ) -> Result<Decoded<F>, DecodeError> {
        self.complete(arguments(id, input), |it| it.on_channel(self.channel))
    }

    /// Makes a frame of what its whole payload held.
    #[inline]
    fn complete<'a, T, F: From<Frame<'a>>>(
        self,
        parsed: Parsed<'a, T>,
        frame: impl FnOnce(T) -> Frame<'a>,
    ) -> Result<Decoded<F>, DecodeError> {
        match finish(parsed)? {
            ([], value) => Ok(Decoded::Complete {
                value: frame(value).into(),
                used: self.len,
            }),
            _ => Err(DecodeError::new(Field::Payload, Kind::TrailingBytes)),
        }
    }
}

const fn wrong_channel(channel: u16) -> Kind {
    if channel == 0 {
        Kind::ChannelZero
    } else {
        Kind::NotChannelZero(channel)
    }
}

/// Section 4.2.6.1.
#[inline]
fn content_header(input: &[u8]) -> Result<ContentHeader<'_>, DecodeError> {
    let mut fields = (
        short(Field::ClassId),
        short(Field::Weight),
        long_long(Field::BodySize),
    );
    let (properties, (class_id, weight, body_size)) = finish(fields.parse_complete(input))?;
    finish(short(Field::PropertyFlags)(properties))?;
    if class_id != BASIC_CLASS {
        return Err(DecodeError::new(Field::ClassId, Kind::WrongClass(class_id)));
    }
    if weight != 0 {
        return Err(DecodeError::new(Field::Weight, Kind::IllegalValue(weight)));
    }
    Ok(ContentHeader {
        body_size,
        properties,
    })
}
