//! Writes frames. One description of each layout serves both to measure and to write.

use super::arguments::{ConsumeBits, NackBits, arguments};
use super::layout::{BASIC_CLASS, BODY, FRAME_END, HEADER, HEARTBEAT, METHOD, OVERHEAD};
use super::{EncodeError, Frame, Method, MethodId, Other, PROTOCOL_HEADER};
use crate::{
    Ack, Cancel, Consume, Deliver, DeliveryTag, Flow, Nack, Recover, Reject, SHORTCUTS, ShortStr,
};

/// Sections 4.2.3 and 4.2.6.1.
const WRONG_CHANNEL: EncodeError = illegal(
    "channel",
    "must be 0 for the connection class and for nothing else",
);

/// The framing, the two ids, the tag and the bit.
const ACK_LEN: usize = OVERHEAD + 4 + 8 + 1;

const NOT_TEXT: &str = "must be UTF-8 with no zero octet";

const fn illegal(field: &'static str, reason: &'static str) -> EncodeError {
    EncodeError::Illegal { field, reason }
}

/// Where octets go. Room is checked before the first is written.
pub(super) trait Sink {
    fn octets(&mut self, octets: &[u8]);

    #[cfg_attr(not(target_os = "none"), inline)]
    fn bit(&mut self, bit: bool) {
        self.octets(&[bit.into()]);
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn short(&mut self, value: u16) {
        self.octets(&value.to_be_bytes());
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    fn long(&mut self, value: u32) {
        self.octets(&value.to_be_bytes());
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    fn id(&mut self, id: MethodId) {
        self.short(id.class_id);
        self.short(id.method_id);
    }

    /// A frame of `len` octets in all.
    #[cfg_attr(not(target_os = "none"), inline)]
    fn framed(&mut self, kind: u8, channel: u16, len: usize, payload: impl FnOnce(&mut Self)) {
        self.octets(&[kind]);
        self.short(channel);
        self.long(len.saturating_sub(OVERHEAD).try_into().unwrap_or(u32::MAX));
        payload(self);
        self.octets(&[FRAME_END]);
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    fn tag(&mut self, tag: Option<DeliveryTag>) {
        self.octets(&tag.map_or(0, DeliveryTag::to_wire).to_be_bytes());
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn short_str(&mut self, text: ShortStr<'_>) {
        // The type guarantees that the length fits.
        self.octets(&[text.octets().len().try_into().unwrap_or(u8::MAX)]);
        self.octets(text.octets());
    }
}

/// Counts all the octets, and writes those that it has room for.
struct Cursor<'a> {
    room: &'a mut [u8],
    len: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    const fn new(room: &'a mut [u8]) -> Self {
        Self { room, len: 0 }
    }
}

impl Sink for Cursor<'_> {
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn octets(&mut self, octets: &[u8]) {
        self.len = self.len.saturating_add(octets.len());
        if let Some((head, rest)) =
            core::mem::take(&mut self.room).split_at_mut_checked(octets.len())
        {
            head.copy_from_slice(octets);
            self.room = rest;
        }
    }
}

impl Frame<'_> {
    /// How many bytes [`Self::encode`] writes, or why the frame is illegal.
    ///
    /// # Errors
    ///
    /// The frame is illegal.
    #[inline]
    pub fn encoded_len(&self) -> Result<usize, EncodeError> {
        self.check()?;
        let mut count = Cursor::new(&mut []);
        self.write_payload(&mut count);
        u32::try_from(count.len)
            .ok()
            .and(count.len.checked_add(OVERHEAD))
            .ok_or(illegal("size", "does not fit 32 bits"))
    }

    /// Writes the frame at the start of `out`, and gives its length.
    ///
    /// # Errors
    ///
    /// The frame is illegal, or `out` is too short. Nothing is written.
    #[inline]
    pub fn encode(&self, out: &mut [u8]) -> Result<usize, EncodeError> {
        // Acknowledgements are most of what a consumer writes, and need no measuring.
        if let (
            &Self::Method {
                channel: channel @ 1..,
                method:
                    Method::Ack(Ack {
                        delivery_tag: tag @ Some(_),
                        multiple,
                    }),
            },
            Some(out),
        ) = (self, out.get_mut(..ACK_LEN).filter(|_| SHORTCUTS))
        {
            Cursor::new(out).framed(METHOD, channel, ACK_LEN, |out| {
                out.id(MethodId::BASIC_ACK);
                out.tag(tag);
                out.bit(multiple);
            });
            return Ok(ACK_LEN);
        }
        self.encode_any(out)
    }

    fn encode_any(&self, out: &mut [u8]) -> Result<usize, EncodeError> {
        let needed = self.encoded_len()?;
        let out = out
            .get_mut(..needed)
            .ok_or(EncodeError::BufferTooSmall { needed })?;
        self.write(needed, &mut Cursor::new(out));
        Ok(needed)
    }

    #[inline]
    fn check(&self) -> Result<(), EncodeError> {
        match self {
            Self::Method { channel, method } if !method.id().belongs_on(*channel) => {
                Err(WRONG_CHANNEL)
            }
            Self::Method { method, .. } => check_method(method),
            Self::Header { channel: 0, .. } | Self::Body { channel: 0, .. } => Err(WRONG_CHANNEL),
            Self::Header { header, .. } if header.properties.len() < 2 => {
                Err(illegal("property-flags", "must be present"))
            }
            _ => Ok(()),
        }
    }

    /// `len` is what [`Self::encoded_len`] gave.
    #[inline]
    pub(super) fn write(&self, len: usize, out: &mut impl Sink) {
        let kind = match self {
            Self::ProtocolHeader => return out.octets(&PROTOCOL_HEADER),
            Self::Method { .. } => METHOD,
            Self::Header { .. } => HEADER,
            Self::Body { .. } => BODY,
            Self::Heartbeat => HEARTBEAT,
        };
        out.framed(kind, self.channel(), len, |out| self.write_payload(out));
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn write_payload(&self, out: &mut impl Sink) {
        match self {
            Self::ProtocolHeader | Self::Heartbeat => {}
            Self::Method { method, .. } => {
                out.id(method.id());
                write_arguments(method, out);
            }
            Self::Header { header, .. } => {
                out.short(BASIC_CLASS);
                out.short(0);
                out.octets(&header.body_size.to_be_bytes());
                out.octets(header.properties);
            }
            Self::Body { payload, .. } => out.octets(payload),
        }
    }
}

#[inline]
fn check_method(method: &Method<'_>) -> Result<(), EncodeError> {
    match *method {
        Method::Ack(Ack {
            delivery_tag: None,
            multiple: false,
        })
        | Method::Nack(Nack {
            delivery_tag: None,
            multiple: false,
            ..
        })
        | Method::Reject(Reject {
            delivery_tag: None, ..
        }) => Err(illegal("delivery-tag", "may be 0 only with multiple")),
        // Text that was read leniently may be passed on, but not into a field that is read strictly.
        Method::Consume(Consume { consumer_tag, .. })
        | Method::ConsumeOk { consumer_tag }
        | Method::Cancel(Cancel { consumer_tag, .. })
        | Method::CancelOk { consumer_tag }
        | Method::Deliver(Deliver { consumer_tag, .. })
            if !consumer_tag.is_text() =>
        {
            Err(illegal("consumer-tag", NOT_TEXT))
        }
        Method::Get(get) if !get.queue.is_text() => Err(illegal("queue", NOT_TEXT)),
        Method::Other(other) => check_other(other),
        _ => Ok(()),
    }
}

/// `Other` must not be a way around the checks on the methods that are interpreted.
fn check_other(Other { id, .. }: Other<'_>) -> Result<(), EncodeError> {
    if !matches!(arguments(id, &[]), Ok((_, Method::Other(_)))) {
        return Err(illegal(
            "method-id",
            "is of a method that has its own variant",
        ));
    }
    Ok(())
}

#[cfg_attr(not(target_os = "none"), inline(always))]
fn write_arguments(method: &Method<'_>, out: &mut impl Sink) {
    match method {
        Method::Qos(qos) => {
            out.long(qos.prefetch_size.to_wire());
            out.short(qos.prefetch_count.to_wire());
            out.bit(qos.global);
        }
        Method::Consume(consume) => write_consume(consume, out),
        Method::ConsumeOk { consumer_tag } | Method::CancelOk { consumer_tag } => {
            out.short_str(*consumer_tag);
        }
        Method::Cancel(cancel) => {
            out.short_str(cancel.consumer_tag);
            out.bit(cancel.no_wait);
        }
        Method::Deliver(deliver) => {
            out.short_str(deliver.consumer_tag);
            out.tag(Some(deliver.delivery_tag));
            out.bit(deliver.redelivered);
            out.short_str(deliver.exchange);
            out.short_str(deliver.routing_key);
        }
        Method::Get(get) => {
            out.short(0);
            out.short_str(get.queue);
            out.bit(get.no_ack);
        }
        Method::GetOk(get_ok) => {
            out.tag(Some(get_ok.delivery_tag));
            out.bit(get_ok.redelivered);
            out.short_str(get_ok.exchange);
            out.short_str(get_ok.routing_key);
            out.long(get_ok.message_count);
        }
        Method::Ack(Ack {
            delivery_tag,
            multiple: bit,
        })
        | Method::Reject(Reject {
            delivery_tag,
            requeue: bit,
        }) => {
            out.tag(*delivery_tag);
            out.bit(*bit);
        }
        Method::Nack(nack) => {
            let mut bits = NackBits::empty();
            bits.set(NackBits::MULTIPLE, nack.multiple);
            bits.set(NackBits::REQUEUE, nack.requeue);
            out.tag(nack.delivery_tag);
            out.octets(&[bits.bits()]);
        }
        Method::Recover(Recover { requeue: bit })
        | Method::RecoverAsync(Recover { requeue: bit })
        | Method::Flow(Flow { active: bit })
        | Method::FlowOk(Flow { active: bit })
        | Method::ConfirmSelect { no_wait: bit } => out.bit(*bit),
        Method::ChannelClose(close) | Method::ConnectionClose(close) => {
            out.short(close.reply_code.to_wire());
            out.short_str(close.reply_text);
            out.short(close.class_id);
            out.short(close.method_id);
        }
        Method::GetEmpty | Method::ChannelOpen => out.short_str(ShortStr::EMPTY),
        Method::ChannelOpenOk => out.long(0),
        Method::Other(other) => out.octets(other.arguments),
        Method::QosOk
        | Method::RecoverOk
        | Method::ChannelCloseOk
        | Method::ConnectionCloseOk
        | Method::TxSelect
        | Method::TxSelectOk
        | Method::TxCommit
        | Method::TxCommitOk
        | Method::TxRollback
        | Method::TxRollbackOk
        | Method::ConfirmSelectOk => {}
    }
}

#[cfg_attr(not(target_os = "none"), inline)]
fn write_consume(consume: &Consume<'_>, out: &mut impl Sink) {
    let mut bits = ConsumeBits::empty();
    bits.set(ConsumeBits::NO_LOCAL, consume.no_local);
    bits.set(ConsumeBits::NO_ACK, consume.no_ack);
    bits.set(ConsumeBits::EXCLUSIVE, consume.exclusive);
    bits.set(ConsumeBits::NO_WAIT, consume.no_wait);
    out.short(0);
    out.short_str(consume.queue);
    out.short_str(consume.consumer_tag);
    out.octets(&[bits.bits()]);
    // A table too long for its length makes the frame too long, which is refused before writing.
    out.long(consume.arguments.0.len().try_into().unwrap_or(u32::MAX));
    out.octets(consume.arguments.0);
}
