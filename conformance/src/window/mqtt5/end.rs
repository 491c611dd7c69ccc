//! A client or a server, whichever the role asks for.

use mqtt5_flow::{
    Client, Connack, Connect, Ended, Event, Packet, ReceiveMaximum, Receiver, SendError, Sender,
    Server, Stage, Storage, Verdict,
};

use crate::window::traits::LegState;

/// Which side of the connection an end is. Either side can send messages, or receive them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It sends CONNECT.
    Client,
    /// It answers with CONNACK.
    Server,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum End<Tx: Storage, Rx: Storage> {
    Client(Client<Tx, Rx>),
    Server(Server<Tx, Rx>),
}

macro_rules! either {
    ($end:expr, $machine:ident => $call:expr) => {
        match $end {
            End::Client($machine) => $call,
            End::Server($machine) => $call,
        }
    };
}

impl<Tx: Storage, Rx: Storage> End<Tx, Rx> {
    pub const fn new(role: Role) -> Self {
        match role {
            Role::Client => Self::Client(Client::new()),
            Role::Server => Self::Server(Server::new()),
        }
    }

    pub fn sender(&self) -> &Sender<Tx> {
        either!(self, machine => &machine.sender)
    }

    pub fn sender_mut(&mut self) -> &mut Sender<Tx> {
        either!(self, machine => &mut machine.sender)
    }

    pub fn receiver(&self) -> &Receiver<Rx> {
        either!(self, machine => &machine.receiver)
    }

    pub fn receiver_mut(&mut self) -> &mut Receiver<Rx> {
        either!(self, machine => &mut machine.receiver)
    }

    pub fn on_frame(&mut self, packet: &Packet<'_>, ended: impl FnMut(Ended)) -> Verdict {
        either!(self, machine => machine.on_frame(packet, ended))
    }

    pub fn sent_frame(&mut self, packet: &Packet<'_>) -> Result<Event, SendError> {
        either!(self, machine => machine.sent_frame(packet, |_| {}))
    }

    pub fn frame_due(&self) -> Option<Packet<'static>> {
        either!(self, machine => machine.frame_due())
    }

    pub fn disconnect(&mut self) {
        either!(self, machine => machine.disconnect(|_| {}));
    }

    pub fn state(&self) -> LegState {
        match self.stage() {
            Stage::Open => LegState::Open,
            Stage::Closed if self.receiver().limit().is_none() => LegState::Refused,
            Stage::Closed => LegState::Closed,
            _ => LegState::Opening,
        }
    }

    /// Our CONNECT or CONNACK, if it is our turn.
    pub fn handshake_due(
        &self,
        receive_maximum: Option<ReceiveMaximum>,
    ) -> Option<Packet<'static>> {
        match (self, self.stage()) {
            (Self::Client(_), Stage::Start) => Some(Packet::Connect(Connect {
                receive_maximum,
                ..Connect::default()
            })),
            (Self::Server(_), Stage::Connecting) => Some(Packet::Connack(Connack {
                receive_maximum,
                ..Connack::default()
            })),
            _ => None,
        }
    }

    /// Follows CONNECT or CONNACK, whichever way it went, since the two directions of a connection
    /// share one handshake. One out of turn changes nothing.
    pub fn shake_hands(&mut self, mut packet: Packet<'_>) -> Event {
        if let Packet::Connect(connect) = &mut packet {
            // The session is the caller's, who may set this flag after reporting the packet.
            connect.clean_start = false;
        }
        if matches!(packet, Packet::Connect(_)) == matches!(self, Self::Client(_)) {
            self.sent_frame(&packet).unwrap_or(Event::Nothing)
        } else {
            self.on_frame(&packet, |_| {}).event
        }
    }

    fn stage(&self) -> Stage {
        either!(self, machine => machine.stage())
    }
}
