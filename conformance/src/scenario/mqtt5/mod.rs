//! MQTT 5: Receive Maximum and the send quota, in a client or a server.

mod receiver;
mod receiver_scenarios;
mod sender;
mod sender_scenarios;
mod wire;

use alloc::vec::Vec;

pub use mqtt5_flow::AckKind;
pub(super) use receiver_scenarios::scripts as receiver_scripts;
pub(super) use sender_scenarios::scripts as sender_scripts;

use super::Stop;

/// The side that publishes. It chooses its own packet identifiers.
pub trait Sender {
    /// A connection opens with a new session, one that outlives it. The peer announced this Receive
    /// Maximum, which may be 0, or none.
    fn connect(&mut self, receive_maximum: Option<u16>) -> Result<(), Stop>;

    /// The application has one more message. Keep it until it may go.
    fn queue(&mut self, qos: u8) -> Result<(), Stop>;

    /// A PUBACK, PUBREC or PUBCOMP arrives.
    fn on_ack(&mut self, kind: AckKind, packet_id: u16, reason_code: u8) -> Result<(), Stop>;

    /// Sends all that may go now, and gives what was written since the last call.
    fn written(&mut self) -> Result<Vec<Packet>, Stop>;

    /// For code that [writes in its own time](super#code-that-writes-in-its-own-time).
    fn wait_for_more(&mut self) -> bool {
        false
    }

    /// A server answers `false`, to skip the rules that bind only clients.
    fn is_client(&self) -> bool {
        true
    }

    /// The connection is lost and another opens. Messages that were never sent may be kept or not.
    fn reconnect(
        &mut self,
        receive_maximum: Option<u16>,
        session_present: bool,
    ) -> Result<(), Stop> {
        let _ = (receive_maximum, session_present);
        Err(Stop::unsupported("reconnecting"))
    }

    /// Before connecting, the application sets its own limit on messages in flight.
    fn set_own_limit(&mut self, limit: u16) -> Result<(), Stop> {
        let _ = limit;
        Err(Stop::unsupported("a limit of its own"))
    }

    /// The application subscribes.
    fn subscribe(&mut self) -> Result<(), Stop> {
        Err(Stop::unsupported("SUBSCRIBE"))
    }

    /// A SUBACK arrives.
    fn on_suback(&mut self, packet_id: u16) -> Result<(), Stop> {
        let _ = packet_id;
        Err(Stop::unsupported("SUBACK"))
    }

    /// The application publishes, but the write fails before a byte has left and the message is
    /// given up. The connection goes on.
    fn fail_write(&mut self, qos: u8) -> Result<(), Stop> {
        let _ = qos;
        Err(Stop::unsupported("a failed write"))
    }
}

/// The side that acknowledges, when its application says so.
pub trait Receiver {
    /// A connection opens with a new session, one that outlives it. Announce this Receive Maximum.
    fn connect(&mut self, receive_maximum: u16) -> Result<(), Stop>;

    /// A PUBLISH arrives. Answer whether it is handed to the application.
    fn on_publish(&mut self, publish: Publish) -> Result<bool, Stop>;

    /// The application is done with a message, which may be from an earlier connection. If you
    /// refuse the call and keep the connection, answer `Ok`.
    fn acknowledge(&mut self, publish: Publish, reason_code: u8) -> Result<(), Stop>;

    /// Sends all that may go now, and gives what was written since the last call.
    fn written(&mut self) -> Result<Vec<Packet>, Stop>;

    /// For code that [writes in its own time](super#code-that-writes-in-its-own-time).
    fn wait_for_more(&mut self) -> bool {
        false
    }

    /// A server answers `false`, to skip the rules that bind only clients.
    fn is_client(&self) -> bool {
        true
    }

    /// A PUBREL arrives.
    fn on_pubrel(&mut self, packet_id: u16) -> Result<(), Stop> {
        let _ = packet_id;
        Err(Stop::unsupported("QoS 2"))
    }

    /// The connection is lost and another opens. Announce this Receive Maximum.
    fn reconnect(&mut self, receive_maximum: u16, session_present: bool) -> Result<(), Stop> {
        let _ = (receive_maximum, session_present);
        Err(Stop::unsupported("reconnecting"))
    }
}

/// A PUBLISH from the peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Publish {
    /// Tells the scenario's packets apart. Keep your application's handle for the message under it.
    pub number: u32,
    /// 0 at QoS 0.
    pub packet_id: u16,
    /// 0, 1 or 2.
    pub qos: u8,
    /// The DUP flag.
    pub dup: bool,
}

/// A packet that the implementation wrote. Leave out those that have no variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Packet {
    /// PUBLISH.
    Publish {
        /// 0 at QoS 0.
        packet_id: u16,
        /// 0, 1 or 2.
        qos: u8,
        /// The DUP flag.
        dup: bool,
    },
    /// PUBACK, PUBREC, PUBREL or PUBCOMP.
    Ack {
        /// Which of the four.
        kind: AckKind,
        /// The identifier of the PUBLISH.
        packet_id: u16,
        /// 0 for success.
        reason_code: u8,
    },
    /// SUBSCRIBE.
    Subscribe {
        /// Its identifier.
        packet_id: u16,
    },
}

impl From<mqtt5_flow::Ack<'_>> for Packet {
    fn from(ack: mqtt5_flow::Ack<'_>) -> Self {
        Self::Ack {
            kind: ack.kind,
            packet_id: ack.packet_id.to_wire(),
            reason_code: ack.reason_code.to_wire(),
        }
    }
}

fn require_client(is_client: bool) -> Result<(), Stop> {
    is_client
        .then_some(())
        .ok_or_else(|| Stop::unsupported("the rule binds only clients"))
}
