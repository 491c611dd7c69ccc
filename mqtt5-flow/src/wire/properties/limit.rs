//! Finding Receive Maximum among properties that may be illegal.

use nom::Parser;

use super::id;
use crate::{
    ReceiveMaximum,
    wire::{
        DecodeErrorKind as Kind,
        error::Fault,
        field::Field,
        primitive::{Parsed, binary, length, take, two_bytes, varint},
    },
};

type Limit = Result<Option<ReceiveMaximum>, Fault>;

/// Reads the Property Length and the properties, and checks no value but Receive Maximum.
pub(in crate::wire) fn find_limit(input: &[u8]) -> Parsed<'_, Limit> {
    let (rest, len) = varint(Field::Properties, input)?;
    let (rest, bytes) = take(Field::Properties, length(len), rest)?;
    Ok((rest, search(bytes)))
}

fn search(mut bytes: &[u8]) -> Limit {
    let field = Field::Property(id::RECEIVE_MAXIMUM);
    let mut limit = None;
    while let Some((&id, value)) = bytes.split_first() {
        if id != id::RECEIVE_MAXIMUM {
            bytes = match skip(id, value) {
                Ok(rest) => rest,
                // Nothing behind this can be read, but a limit before it stands.
                Err(fault) => return limit.map(Some).ok_or(fault),
            };
            continue;
        }
        if limit.is_some() {
            return Err(Fault(field, Kind::Repeated));
        }
        let count;
        (bytes, count) = two_bytes(field)(value)?;
        limit = Some(ReceiveMaximum::from_wire(count).map_err(|_| Fault(field, Kind::Zero))?);
    }
    Ok(limit)
}

/// What follows a value, by its data representation alone (2.2.2.2).
fn skip(id: u8, input: &[u8]) -> Result<&[u8], Fault> {
    let field = Field::Property(id);
    Ok(match id {
        id::PAYLOAD_FORMAT_INDICATOR
        | id::REQUEST_PROBLEM_INFORMATION
        | id::REQUEST_RESPONSE_INFORMATION
        | id::MAXIMUM_QOS
        | id::RETAIN_AVAILABLE
        | id::WILDCARD_SUBSCRIPTION_AVAILABLE
        | id::SUBSCRIPTION_IDENTIFIER_AVAILABLE
        | id::SHARED_SUBSCRIPTION_AVAILABLE => take(field, 1, input)?.0,
        id::SERVER_KEEP_ALIVE | id::TOPIC_ALIAS_MAXIMUM | id::TOPIC_ALIAS => {
            take(field, 2, input)?.0
        }
        id::MESSAGE_EXPIRY_INTERVAL
        | id::SESSION_EXPIRY_INTERVAL
        | id::WILL_DELAY_INTERVAL
        | id::MAXIMUM_PACKET_SIZE => take(field, 4, input)?.0,
        id::SUBSCRIPTION_IDENTIFIER => varint(field, input)?.0,
        id::USER_PROPERTY => (binary(field), binary(field)).parse_complete(input)?.0,
        _ if id::name(id).is_some() => binary(field)(input)?.0,
        _ => return Err(Fault(field, Kind::UnknownProperty(id))),
    })
}
