//! The last packet of a connection that ends over the peer's fault.

use crate::{Connack, Disconnect, Packet, ReasonCode};

/// The packet to send before closing the connection over the peer's fault (4.13).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub enum Refusal {
    /// From a server that has not accepted the connection (MQTT-3.14.0-1).
    Connack(Connack<'static>),
    /// In every other case.
    Disconnect(Disconnect<'static>),
}

impl Refusal {
    pub(super) fn connack(code: ReasonCode) -> Self {
        let reason_code = if code.is_failure() && code.fits_connack() {
            code
        } else {
            ReasonCode::PROTOCOL_ERROR
        };
        Self::Connack(Connack {
            reason_code,
            ..Connack::default()
        })
    }

    pub(super) const fn disconnect(code: ReasonCode) -> Self {
        Self::Disconnect(Disconnect::new(
            if code.is_failure() && code.fits_disconnect() {
                code
            } else {
                ReasonCode::PROTOCOL_ERROR
            },
        ))
    }
}

impl From<Refusal> for Packet<'_> {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Connack(connack) => Self::Connack(connack),
            Refusal::Disconnect(disconnect) => Self::Disconnect(disconnect),
        }
    }
}
