//! Which properties each packet may carry (2.2.2.2).

use super::id::*;
use crate::wire::{
    DecodeErrorKind as Kind,
    error::{Fault, require},
    field::Field,
};

/// The fault of a property that its packet may not carry.
#[cold]
pub(super) const fn misplaced(id: u8) -> Fault {
    let kind = match name(id) {
        Some(_) => Kind::Misplaced,
        None => Kind::UnknownProperty(id),
    };
    Fault(Field::Property(id), kind)
}

/// A set of property identifiers.
#[derive(Clone, Copy)]
pub(in crate::wire) struct IdSet(u64);

impl IdSet {
    pub const EMPTY: Self = Self(0);
    pub const CONNECT: Self = Self::of(&[
        SESSION_EXPIRY_INTERVAL,
        AUTHENTICATION_METHOD,
        AUTHENTICATION_DATA,
        REQUEST_PROBLEM_INFORMATION,
        REQUEST_RESPONSE_INFORMATION,
        RECEIVE_MAXIMUM,
        TOPIC_ALIAS_MAXIMUM,
        USER_PROPERTY,
        MAXIMUM_PACKET_SIZE,
    ]);
    pub const WILL: Self = Self::of(&[
        PAYLOAD_FORMAT_INDICATOR,
        MESSAGE_EXPIRY_INTERVAL,
        CONTENT_TYPE,
        RESPONSE_TOPIC,
        CORRELATION_DATA,
        WILL_DELAY_INTERVAL,
        USER_PROPERTY,
    ]);
    pub const CONNACK: Self = Self::of(&[
        SESSION_EXPIRY_INTERVAL,
        ASSIGNED_CLIENT_IDENTIFIER,
        SERVER_KEEP_ALIVE,
        AUTHENTICATION_METHOD,
        AUTHENTICATION_DATA,
        RESPONSE_INFORMATION,
        SERVER_REFERENCE,
        REASON_STRING,
        RECEIVE_MAXIMUM,
        TOPIC_ALIAS_MAXIMUM,
        MAXIMUM_QOS,
        RETAIN_AVAILABLE,
        USER_PROPERTY,
        MAXIMUM_PACKET_SIZE,
        WILDCARD_SUBSCRIPTION_AVAILABLE,
        SUBSCRIPTION_IDENTIFIER_AVAILABLE,
        SHARED_SUBSCRIPTION_AVAILABLE,
    ]);
    pub const PUBLISH: Self = Self::of(&[
        PAYLOAD_FORMAT_INDICATOR,
        MESSAGE_EXPIRY_INTERVAL,
        CONTENT_TYPE,
        RESPONSE_TOPIC,
        CORRELATION_DATA,
        SUBSCRIPTION_IDENTIFIER,
        TOPIC_ALIAS,
        USER_PROPERTY,
    ]);
    pub const ACK: Self = Self::of(&[REASON_STRING, USER_PROPERTY]);
    pub const DISCONNECT: Self = Self::of(&[
        SESSION_EXPIRY_INTERVAL,
        SERVER_REFERENCE,
        REASON_STRING,
        USER_PROPERTY,
    ]);
    const REPEATABLE: Self = Self::of(&[SUBSCRIPTION_IDENTIFIER, USER_PROPERTY]);

    const fn of(mut ids: &[u8]) -> Self {
        let mut bits = 0;
        while let [id, rest @ ..] = ids {
            bits |= Self::bit(*id);
            ids = rest;
        }
        Self(bits)
    }

    #[inline]
    const fn bit(id: u8) -> u64 {
        if id < 64 { 1 << id } else { 0 }
    }

    #[inline]
    pub const fn has(self, id: u8) -> bool {
        self.0 & Self::bit(id) != 0
    }

    #[inline]
    pub const fn without(self, id: u8) -> Self {
        Self(self.0 & !Self::bit(id))
    }

    /// Adds the next property of a packet that may carry `allowed`.
    #[inline]
    pub fn admit(&mut self, id: u8, allowed: Self) -> Result<(), Fault> {
        if !allowed.has(id) {
            return Err(misplaced(id));
        }
        require(
            !self.has(id) || Self::REPEATABLE.has(id),
            Field::Property(id),
            Kind::Repeated,
        )?;
        self.0 |= Self::bit(id);
        Ok(())
    }

    /// Checks properties that were decoded from one packet against the packet they now go in.
    #[inline]
    pub fn within(self, allowed: Self) -> Result<(), Fault> {
        match u8::try_from((self.0 & !allowed.0).trailing_zeros()) {
            Ok(id @ ..64) => Err(misplaced(id)),
            _ => Ok(()),
        }
    }
}
