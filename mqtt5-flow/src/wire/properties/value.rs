//! Reading the value of one property.

use core::num::{NonZeroU16, NonZeroU32};

use nom::Parser;

use super::{id, id_set::misplaced};
use crate::{
    Property, QoS,
    wire::{
        DecodeErrorKind as Kind,
        error::Fault,
        field::Field,
        primitive::{Parsed, binary, byte, four_bytes, text, topic, two_bytes, varint},
    },
};

/// The value of the property `id`.
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn property(id: u8, input: &[u8]) -> Parsed<'_, Property<'_>> {
    use Property as P;
    let field = Field::Property(id);
    let (flag, text, binary) = (flag(field), text(field), binary(field));
    let (short, long) = (two_bytes(field), four_bytes(field));
    match id {
        id::PAYLOAD_FORMAT_INDICATOR => flag.map(P::PayloadFormatIndicator).parse_complete(input),
        id::MESSAGE_EXPIRY_INTERVAL => long.map(P::MessageExpiryInterval).parse_complete(input),
        id::CONTENT_TYPE => text.map(P::ContentType).parse_complete(input),
        id::RESPONSE_TOPIC => topic(field).map(P::ResponseTopic).parse_complete(input),
        id::CORRELATION_DATA => binary.map(P::CorrelationData).parse_complete(input),
        id::SUBSCRIPTION_IDENTIFIER => {
            non_zero(field, |input| varint(field, input), NonZeroU32::new)
                .map(P::SubscriptionIdentifier)
                .parse_complete(input)
        }
        id::SESSION_EXPIRY_INTERVAL => long.map(P::SessionExpiryInterval).parse_complete(input),
        id::ASSIGNED_CLIENT_IDENTIFIER => {
            text.map(P::AssignedClientIdentifier).parse_complete(input)
        }
        id::SERVER_KEEP_ALIVE => short.map(P::ServerKeepAlive).parse_complete(input),
        id::AUTHENTICATION_METHOD => text.map(P::AuthenticationMethod).parse_complete(input),
        id::AUTHENTICATION_DATA => binary.map(P::AuthenticationData).parse_complete(input),
        id::REQUEST_PROBLEM_INFORMATION => {
            flag.map(P::RequestProblemInformation).parse_complete(input)
        }
        id::WILL_DELAY_INTERVAL => long.map(P::WillDelayInterval).parse_complete(input),
        id::REQUEST_RESPONSE_INFORMATION => flag
            .map(P::RequestResponseInformation)
            .parse_complete(input),
        id::RESPONSE_INFORMATION => text.map(P::ResponseInformation).parse_complete(input),
        id::SERVER_REFERENCE => text.map(P::ServerReference).parse_complete(input),
        id::REASON_STRING => text.map(P::ReasonString).parse_complete(input),
        id::TOPIC_ALIAS_MAXIMUM => short.map(P::TopicAliasMaximum).parse_complete(input),
        id::TOPIC_ALIAS => non_zero(field, short, NonZeroU16::new)
            .map(P::TopicAlias)
            .parse_complete(input),
        id::MAXIMUM_QOS => flag
            .map(|one| {
                P::MaximumQoS(if one {
                    QoS::AtLeastOnce
                } else {
                    QoS::AtMostOnce
                })
            })
            .parse_complete(input),
        id::RETAIN_AVAILABLE => flag.map(P::RetainAvailable).parse_complete(input),
        id::USER_PROPERTY => (&text, &text)
            .map(|(name, value)| P::UserProperty(name, value))
            .parse_complete(input),
        id::MAXIMUM_PACKET_SIZE => non_zero(field, long, NonZeroU32::new)
            .map(P::MaximumPacketSize)
            .parse_complete(input),
        id::WILDCARD_SUBSCRIPTION_AVAILABLE => flag
            .map(P::WildcardSubscriptionAvailable)
            .parse_complete(input),
        id::SUBSCRIPTION_IDENTIFIER_AVAILABLE => flag
            .map(P::SubscriptionIdentifierAvailable)
            .parse_complete(input),
        id::SHARED_SUBSCRIPTION_AVAILABLE => flag
            .map(P::SharedSubscriptionAvailable)
            .parse_complete(input),
        _ => Err(misplaced(id).into()),
    }
}

#[inline]
fn flag(field: Field) -> impl Fn(&[u8]) -> Parsed<'_, bool> {
    move |input| match byte(field)(input)? {
        (rest, value @ (0 | 1)) => Ok((rest, value == 1)),
        (_, value) => Err(Fault(field, Kind::IllegalValue(value)).into()),
    }
}

#[inline]
pub(super) fn non_zero<T, U>(
    field: Field,
    integer: impl Fn(&[u8]) -> Parsed<'_, T>,
    check: impl Fn(T) -> Option<U>,
) -> impl Fn(&[u8]) -> Parsed<'_, U> {
    move |input| {
        let (rest, value) = integer(input)?;
        Ok((rest, check(value).ok_or(Fault(field, Kind::Zero))?))
    }
}
