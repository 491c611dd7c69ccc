//! What a frame did.

use crate::{
    AckMode, Caveats, ConsumerId, DeliveryTag, Fate, Misuse, Outcome, Qos, ReplyCode, SendError,
    Ticket, Violation, ViolationKind,
};

/// One end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum Side {
    /// The end that connected.
    Client,
    /// The broker.
    Server,
}

impl Side {
    /// The other end.
    #[must_use]
    pub const fn peer(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }
}

/// A consumer, from its `basic.consume` until [`Ended::Consumer`]. Then its id may be used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Consumer {
    /// Its channel.
    pub channel: u16,
    /// Its number on that channel. The machine counts these up from 0.
    pub id: ConsumerId,
}

/// What an event is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum Subject {
    /// The whole connection.
    Connection,
    /// The channel with this number.
    Channel(u16),
    /// One consumer.
    Consumer(Consumer),
}

/// The method that began a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum MessageKind {
    /// `basic.deliver`.
    Delivery,
    /// `basic.get-ok`.
    Get,
    /// `basic.publish`.
    Publish,
    /// `basic.return`: a publish that no queue took. Its confirm still follows.
    Return,
}

/// A message whose frames are passing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Message {
    /// Its channel, which carries one message at a time in each direction.
    pub channel: u16,
    /// How it began.
    pub kind: MessageKind,
    /// The consumer of a delivery, if the channel knows its tag.
    pub consumer: Option<ConsumerId>,
    /// The delivery tag, or the number of a publish in confirm mode.
    pub tag: Option<DeliveryTag>,
    /// What to settle when the work is done. There is none for a message that you sent, or that
    /// needs no acknowledgement, or that the books could not take, as the verdict then says.
    pub ticket: Option<Ticket>,
}

/// What a frame did, whichever side sent it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
#[repr(usize)] // With a narrower tag, the octets after it are copied one by one.
pub enum Event {
    /// Nothing that concerns flow control.
    Nothing,
    /// A message's method. Its content header is next.
    Began(Message),
    /// A message's content header or body frame, with more to come.
    Continued(Message),
    /// A message's last frame: the last of its body, or a header that announces no body.
    Completed(Message),
    /// A message began on a channel that is closing. It is void, and its content gives no event.
    Void,
    /// `basic.qos`.
    Qos {
        /// Its channel.
        channel: u16,
        /// What it asks.
        qos: Qos,
        /// How it falls short of that.
        caveats: Caveats,
    },
    /// `basic.consume`. A server refuses it by closing the channel.
    Consume {
        /// The new consumer.
        consumer: Consumer,
        /// How it escapes the limits.
        caveats: Caveats,
    },
    /// `basic.get`, which a server answers itself.
    Get {
        /// Its channel.
        channel: u16,
        /// Whether the message will need an acknowledgement.
        mode: AckMode,
    },
    /// The server accepted a connection, a channel or a consumer.
    Opened(Subject),
    /// The server refused a `basic.consume`, which closes its whole channel.
    Refused {
        /// The channel.
        channel: u16,
        /// The consumer, which [`ChannelView::rebuild`](crate::ChannelView::rebuild) now leaves
        /// out. It cannot be told on a channel that has had a `basic.consume` with `no_wait`.
        consumer: Option<ConsumerId>,
        /// Why.
        code: ReplyCode,
    },
    /// The client is ending a consumer. Deliveries may still cross that.
    Cancelling(Consumer),
    /// The server cancelled a consumer that it may resume, under
    /// [`Dialect::cancel_may_suspend`](crate::Dialect::cancel_may_suspend). To end it, cancel it.
    Suspended(Consumer),
    /// A connection, a channel or a consumer is closed.
    Closed {
        /// Which.
        subject: Subject,
        /// Why, if the frame says.
        code: Option<ReplyCode>,
    },
    /// A limit, or what it counts, has changed, so try sending.
    Window(Subject),
    /// `tx.commit` on this channel.
    Committed(u16),
    /// `tx.rollback` on this channel.
    RolledBack(u16),
    /// `connection.blocked`: the server has stopped reading publishes.
    Blocked,
    /// `connection.unblocked`.
    Unblocked,
}

/// Something that a frame ended. Each is reported once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Ended {
    /// A delivery is no longer outstanding.
    Delivery {
        /// Its channel.
        channel: u16,
        /// Its tag.
        tag: DeliveryTag,
        /// Its consumer, unless that has ended or it came by `basic.get`.
        consumer: Option<ConsumerId>,
        /// What became of it.
        outcome: Outcome,
    },
    /// A publish no longer awaits its confirm.
    Publish {
        /// Its channel.
        channel: u16,
        /// Its number.
        tag: DeliveryTag,
        /// How it ended.
        fate: Fate,
    },
    /// A consumer is gone. Its deliveries stay outstanding while its channel is open.
    Consumer(Consumer),
}

/// What the peer's frame did, and the rule that it broke, if any.
///
/// The two come together so that a delivery beyond the window still has its ticket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[must_use]
#[non_exhaustive]
pub struct Verdict {
    /// What it did.
    pub event: Event,
    /// The rule that it broke.
    pub violation: Option<Violation>,
}

impl Verdict {
    pub(super) const NOTHING: Self = Self {
        event: Event::Nothing,
        violation: None,
    };

    /// The peer's frame changed nothing.
    #[cold]
    pub(super) const fn refusal(error: &SendError) -> Self {
        let violation = match *error {
            SendError::Misuse(Misuse::WouldViolate(violation)) => Some(violation),
            SendError::Misuse(Misuse::WrongSide(id)) => {
                Some(Violation::new(ViolationKind::WrongSide(id)))
            }
            _ => None,
        };
        Self {
            violation,
            ..Self::NOTHING
        }
    }

    /// The event, for a caller that closes on any fault.
    ///
    /// # Errors
    ///
    /// The violation, unless it [is harmless](Violation::is_harmless).
    #[inline]
    pub const fn strict(self) -> Result<Event, Violation> {
        match self.violation {
            Some(violation) if !violation.is_harmless() => Err(violation),
            _ => Ok(self.event),
        }
    }
}

#[cold]
pub(super) fn refuse(kind: ViolationKind) -> Result<(), SendError> {
    Err(Violation::new(kind).into())
}
