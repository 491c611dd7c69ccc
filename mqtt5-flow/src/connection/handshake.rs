//! CONNECT and CONNACK, which set one limit each, and DISCONNECT.

use super::event::Event;
use crate::{Connack, Connect, ReceiveMaximum, Session, ViolationKind};

/// How far a connection has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Stage {
    /// CONNECT is next.
    Start,
    /// CONNACK is next.
    Connecting,
    /// CONNACK has accepted the connection.
    Open,
    /// CONNACK has refused it, or a DISCONNECT has come or gone. Nothing more may be sent.
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Handshake {
    pub stage: Stage,
    /// What CONNECT said.
    pub limit: Option<ReceiveMaximum>,
    pub clean_start: bool,
}

impl Handshake {
    pub const START: Self = Self {
        stage: Stage::Start,
        limit: None,
        clean_start: false,
    };

    /// MQTT-3.1.0-2
    pub fn connect(&mut self, connect: &Connect<'_>) -> Result<(), ViolationKind> {
        if self.stage != Stage::Start {
            return Err(ViolationKind::RepeatedConnect);
        }
        *self = Self {
            stage: Stage::Connecting,
            limit: connect.receive_maximum,
            clean_start: connect.clean_start,
        };
        Ok(())
    }

    /// Whether this CONNACK may come now (MQTT-3.2.0-2, MQTT-3.2.2-2).
    pub fn check(&self, connack: &Connack<'_>) -> Result<(), ViolationKind> {
        if self.stage != Stage::Connecting {
            Err(ViolationKind::UnexpectedConnack)
        } else if self.clean_start && connack.session_present {
            Err(ViolationKind::SessionAfterCleanStart)
        } else {
            Ok(())
        }
    }

    pub fn connack(&mut self, connack: &Connack<'_>) -> Event {
        let event = event_of(connack);
        self.stage = match event {
            Event::Opened(_) => Stage::Open,
            _ => Stage::Closed,
        };
        event
    }
}

/// `Opened` or `Refused`.
pub(super) const fn event_of(connack: &Connack<'_>) -> Event {
    if connack.reason_code.is_failure() {
        Event::Refused(connack.reason_code)
    } else if connack.session_present {
        Event::Opened(Session::Resumed)
    } else {
        Event::Opened(Session::New)
    }
}
