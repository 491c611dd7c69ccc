//! What the receiver says about the packets that come.

use crate::{Ack, PacketId};

/// The right to acknowledge one message on the connection that brought it.
///
/// Using it a second time is an error, also when its identifier has come to mean another message.
/// That check rests on a count of arrivals that wraps at 256. A ticket does not know which machine
/// gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Ticket {
    pub(crate) packet_id: PacketId,
    pub(crate) connection: u32,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) arrival: u8,
}

impl Ticket {
    /// The message's identifier.
    #[must_use]
    pub const fn packet_id(self) -> PacketId {
        self.packet_id
    }
}

/// What to do with a PUBLISH.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[must_use = "a message must be acknowledged, and a repeat must not be delivered"]
pub enum Arrival {
    /// Deliver it. QoS 0 has no acknowledgement.
    AtMostOnce,
    /// Deliver it, and [`acknowledge`](crate::Receiver::acknowledge) it when done.
    New(Ticket),
    /// Do not deliver it: the application has held this QoS 2 message since an earlier connection.
    /// This ticket replaces the old one.
    Redelivered(Ticket),
    /// Do not deliver it: it repeats a QoS 2 message (MQTT-4.3.3-10). Its PUBREC falls due in turn.
    Repeat,
    /// It is counted, but the storage is full. Write its PUBACK or PUBREC yourself, after those of
    /// earlier messages, and report it with [`sent_ack`](crate::Receiver::sent_ack). A repeat of
    /// it would not be recognised, so refusing it is the safe answer at QoS 2.
    Untracked,
}

/// How a PUBREL gets its PUBCOMP (MQTT-4.3.3-11).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use = "every PUBREL must be answered"]
pub enum Completion {
    /// [`ack_due`](crate::Receiver::ack_due) gives it.
    Queued,
    /// The identifier is not tracked, which is normal after a reconnect (3.7.2.1). Send this, and
    /// report it with [`sent_ack`](crate::Receiver::sent_ack).
    Immediate(Ack<'static>),
}
