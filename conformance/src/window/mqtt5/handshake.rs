//! CONNECT and CONNACK, which announce one window each.

use mqtt5_flow::wire::Packet;
use mqtt5_flow::{Connack, Connect, ReceiveMaximum, Session};

/// Which side of the connection an end is. Either side can send messages, or receive them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It sends CONNECT.
    Client,
    /// It answers with CONNACK.
    Server,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handshake {
    role: Role,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    Idle,
    /// CONNECT has passed, with this limit.
    Connecting(Option<ReceiveMaximum>),
    Answered,
}

/// What a finished handshake settled.
pub struct Opened {
    pub our_limit: Option<ReceiveMaximum>,
    pub peer_limit: Option<ReceiveMaximum>,
    pub session: Session,
}

impl Handshake {
    pub const fn new(role: Role) -> Self {
        Self {
            role,
            stage: Stage::Idle,
        }
    }

    pub fn restart(&mut self) {
        self.stage = Stage::Idle;
    }

    /// Our packet, if it is our turn.
    pub fn packet_due(&self, receive_maximum: Option<ReceiveMaximum>) -> Option<Packet<'static>> {
        match (self.role, self.stage) {
            (Role::Client, Stage::Idle) => Some(Packet::Connect(Connect {
                receive_maximum,
                ..Connect::default()
            })),
            (Role::Server, Stage::Connecting(_)) => Some(Packet::Connack(Connack {
                receive_maximum,
                ..Connack::default()
            })),
            _ => None,
        }
    }

    /// Follows a packet in either direction.
    pub fn advance(&mut self, packet: &Packet<'_>) -> Option<Opened> {
        match (self.stage, packet) {
            (Stage::Idle, Packet::Connect(connect)) => {
                self.stage = Stage::Connecting(connect.receive_maximum);
                None
            }
            (Stage::Connecting(clients), Packet::Connack(connack)) => {
                self.stage = Stage::Answered;
                let (our_limit, peer_limit) = match self.role {
                    Role::Client => (clients, connack.receive_maximum),
                    Role::Server => (connack.receive_maximum, clients),
                };
                let session = if connack.session_present {
                    Session::Resumed
                } else {
                    Session::New
                };
                (!connack.reason_code.is_failure()).then_some(Opened {
                    our_limit,
                    peer_limit,
                    session,
                })
            }
            _ => None,
        }
    }
}
