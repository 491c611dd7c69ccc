//! Writing properties.

use super::{IdSet, id};
use crate::{
    Properties, Property, QoS, ReceiveMaximum,
    properties::Source,
    wire::{
        DecodeErrorKind as Kind, EncodeError,
        error::require,
        field::Field,
        primitive::VARINT_MAX,
        sink::{Sink, binary_len, sum, text_len, topic_len, varint_len},
    },
};

/// Properties that are known to be legal in their packet, with their length.
#[derive(Clone, Copy)]
pub(in crate::wire) struct Measured<'a> {
    receive_maximum: Option<ReceiveMaximum>,
    others: &'a Properties<'a>,
    len: u32,
    pub ids: IdSet,
}

impl<'a> Measured<'a> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn new(
        receive_maximum: Option<ReceiveMaximum>,
        others: &'a Properties<'a>,
        allowed: IdSet,
    ) -> Result<Self, EncodeError> {
        let (len, ids) = match others.0 {
            Source::List([]) => (0, IdSet::EMPTY),
            Source::List(list) => measure(list, allowed)?,
            Source::Wire(block) => {
                block.ids.within(allowed)?;
                (sum([block.before.len(), block.after.len()]), block.ids)
            }
        };
        let len = sum([len, receive_maximum.map_or(0, |_| 3)]);
        match u32::try_from(len) {
            Ok(len @ ..=VARINT_MAX) => Ok(Self {
                receive_maximum,
                others,
                len,
                ids,
            }),
            _ => Err(EncodeError::too_large(Field::Properties)),
        }
    }

    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bytes that `write` puts out, the Property Length among them.
    #[inline]
    pub fn encoded_len(&self) -> usize {
        sum([
            varint_len(self.len),
            crate::wire::primitive::length(self.len),
        ])
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn write(&self, out: &mut impl Sink) {
        out.varint(self.len);
        if self.is_empty() {
            return;
        }
        if let Some(limit) = self.receive_maximum {
            let [high, low] = limit.to_wire().to_be_bytes();
            out.put(&[id::RECEIVE_MAXIMUM, high, low]);
        }
        match self.others.0 {
            Source::List(list) => {
                for property in list {
                    write(property, out);
                }
            }
            Source::Wire(block) => {
                out.put(block.before);
                out.put(block.after);
            }
        }
    }
}

/// A property's value, as its data representation (1.5).
enum Value<'a> {
    Flag(u8),
    Short(u16),
    Long(u32),
    Varint(u32),
    Binary(&'a [u8]),
    Text(&'a str),
    Topic(&'a str),
    Pair(&'a str, &'a str),
}

#[cfg_attr(not(target_os = "none"), inline(always))]
fn measure(list: &[Property<'_>], allowed: IdSet) -> Result<(usize, IdSet), EncodeError> {
    let (mut len, mut ids) = (0, IdSet::EMPTY);
    for property in list {
        let (id, value) = take_apart(property);
        ids.admit(id, allowed)?;
        let value_len = match value {
            Value::Short(_) => 2,
            Value::Long(_) => 4,
            _ => checked_len(property)?,
        };
        len = sum([len, 1, value_len]);
    }
    Ok((len, ids))
}

/// Kept out of [`measure`], which is then small enough to inline.
#[inline(never)]
fn checked_len(property: &Property<'_>) -> Result<usize, EncodeError> {
    let (id, value) = take_apart(property);
    let field = Field::Property(id);
    Ok(match value {
        Value::Flag(flag) => require(flag <= 1, field, Kind::IllegalValue(flag)).map(|()| 1)?,
        Value::Short(_) => 2,
        Value::Long(_) => 4,
        Value::Varint(value @ ..=VARINT_MAX) => varint_len(value),
        Value::Varint(_) => return Err(EncodeError::too_large(field)),
        Value::Binary(bytes) => binary_len(field, bytes)?,
        Value::Text(text) => text_len(field, text)?,
        Value::Topic(topic) => topic_len(field, topic)?,
        Value::Pair(name, value) => sum([text_len(field, name)?, text_len(field, value)?]),
    })
}

#[cfg_attr(not(target_os = "none"), inline(always))]
fn write(property: &Property<'_>, out: &mut impl Sink) {
    let (id, value) = take_apart(property);
    out.put(&[id]);
    match value {
        Value::Flag(flag) => out.put(&[flag]),
        Value::Short(value) => out.put(&value.to_be_bytes()),
        Value::Long(value) => out.put(&value.to_be_bytes()),
        Value::Varint(value) => out.varint(value),
        Value::Binary(bytes) => out.binary(bytes),
        Value::Text(text) | Value::Topic(text) => out.binary(text.as_bytes()),
        Value::Pair(name, value) => {
            out.binary(name.as_bytes());
            out.binary(value.as_bytes());
        }
    }
}

#[cfg_attr(not(target_os = "none"), inline(always))]
fn take_apart<'a>(property: &Property<'a>) -> (u8, Value<'a>) {
    use Property as P;
    use Value::{Binary, Flag, Long, Pair, Short, Text, Topic, Varint};
    match *property {
        P::PayloadFormatIndicator(on) => (id::PAYLOAD_FORMAT_INDICATOR, Flag(on.into())),
        P::MessageExpiryInterval(seconds) => (id::MESSAGE_EXPIRY_INTERVAL, Long(seconds)),
        P::ContentType(text) => (id::CONTENT_TYPE, Text(text)),
        P::ResponseTopic(topic) => (id::RESPONSE_TOPIC, Topic(topic)),
        P::CorrelationData(bytes) => (id::CORRELATION_DATA, Binary(bytes)),
        P::SubscriptionIdentifier(number) => (id::SUBSCRIPTION_IDENTIFIER, Varint(number.get())),
        P::SessionExpiryInterval(seconds) => (id::SESSION_EXPIRY_INTERVAL, Long(seconds)),
        P::AssignedClientIdentifier(text) => (id::ASSIGNED_CLIENT_IDENTIFIER, Text(text)),
        P::ServerKeepAlive(seconds) => (id::SERVER_KEEP_ALIVE, Short(seconds)),
        P::AuthenticationMethod(text) => (id::AUTHENTICATION_METHOD, Text(text)),
        P::AuthenticationData(bytes) => (id::AUTHENTICATION_DATA, Binary(bytes)),
        P::RequestProblemInformation(on) => (id::REQUEST_PROBLEM_INFORMATION, Flag(on.into())),
        P::WillDelayInterval(seconds) => (id::WILL_DELAY_INTERVAL, Long(seconds)),
        P::RequestResponseInformation(on) => (id::REQUEST_RESPONSE_INFORMATION, Flag(on.into())),
        P::ResponseInformation(text) => (id::RESPONSE_INFORMATION, Text(text)),
        P::ServerReference(text) => (id::SERVER_REFERENCE, Text(text)),
        P::ReasonString(text) => (id::REASON_STRING, Text(text)),
        P::TopicAliasMaximum(alias) => (id::TOPIC_ALIAS_MAXIMUM, Short(alias)),
        P::TopicAlias(alias) => (id::TOPIC_ALIAS, Short(alias.get())),
        P::MaximumQoS(qos) => (id::MAXIMUM_QOS, Flag(QoS::to_wire(qos))),
        P::RetainAvailable(on) => (id::RETAIN_AVAILABLE, Flag(on.into())),
        P::UserProperty(name, value) => (id::USER_PROPERTY, Pair(name, value)),
        P::MaximumPacketSize(size) => (id::MAXIMUM_PACKET_SIZE, Long(size.get())),
        P::WildcardSubscriptionAvailable(on) => {
            (id::WILDCARD_SUBSCRIPTION_AVAILABLE, Flag(on.into()))
        }
        P::SubscriptionIdentifierAvailable(on) => {
            (id::SUBSCRIPTION_IDENTIFIER_AVAILABLE, Flag(on.into()))
        }
        P::SharedSubscriptionAvailable(on) => (id::SHARED_SUBSCRIPTION_AVAILABLE, Flag(on.into())),
    }
}
