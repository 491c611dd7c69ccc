//! One sender and one receiver for every protocol.

use core::error::Error;
use core::fmt::{self, Debug};
use core::num::NonZeroU32;

use super::width::Window;

/// One end of a one-way stream of messages: a link, an MQTT direction or a consumer.
///
/// An end takes part in its protocol's handshake, so a new [`Sender`] and [`Receiver`] need only
/// exchange their frames. The frames that an end builds hold the numbers and nothing else. Add
/// names, addresses, tags and payloads before they go on a real wire.
pub trait Endpoint {
    /// The protocol crate's own frame, as its codec gives and takes it.
    type Frame<'a>: Clone + Debug;

    /// A rule that the peer broke.
    type Violation: Error;

    /// The frame to send now, other than a delivery. Changes nothing.
    fn frame_due(&self) -> Option<Self::Frame<'static>>;

    /// Counts a frame as sent, and gives the delivery that it starts, if any.
    ///
    /// # Errors
    ///
    /// If the frame may not be sent now. Nothing has changed.
    fn sent(&mut self, frame: &Self::Frame<'_>) -> Result<Option<Delivery>, NotDue>;

    /// The connection is gone. Every delivery is forgotten, and the handshake is due again.
    fn disconnected(&mut self);

    /// Takes the frame that is due, counting it as sent.
    fn poll_frame(&mut self) -> Option<Self::Frame<'static>> {
        self.frame_due().filter(|frame| self.sent(frame).is_ok())
    }

    /// How many legs this end stands for. They are numbered from 0.
    fn legs(&self) -> usize {
        1
    }

    /// Whether one of those legs can carry messages, and if not, why.
    fn leg_state(&self, _leg: usize) -> LegState {
        LegState::Open
    }
}

/// The end that sends messages and obeys the window.
pub trait Sender: Endpoint {
    /// How many more deliveries the peer's window lets through, whatever room the storage has.
    fn allowance(&self) -> Window;

    /// The first frame of the next delivery, if one may start now. Changes nothing.
    ///
    /// For a message that was in flight when the connection was lost, give the id that it had
    /// then: a resumed MQTT session repeats it (MQTT-4.4.0-1).
    fn delivery_due(&self, earlier: Option<DeliveryId>) -> Option<Self::Frame<'static>>;

    /// Takes in the peer's frame, calling `settled` for each delivery that it ends. A frame that
    /// does not concern this end is ignored.
    ///
    /// # Errors
    ///
    /// If the peer broke a rule.
    fn on_frame(
        &mut self,
        frame: &Self::Frame<'_>,
        settled: impl FnMut(DeliveryId, Outcome),
    ) -> Result<(), Self::Violation>;

    /// Whether the peer waits to hear that there is nothing more to send (AMQP 1.0 only).
    fn is_draining(&self) -> bool {
        false
    }

    /// Answers a drain: there is nothing more to send, so the credit left is given up.
    fn finish_drain(&mut self) {}

    /// Starts a new delivery if one may start, counting its frame as sent.
    fn send(&mut self) -> Option<(Delivery, Self::Frame<'static>)> {
        let frame = self.delivery_due(None)?;
        Some((self.sent(&frame).ok()??, frame))
    }

    /// As [`on_frame`](Self::on_frame), but a delivery that went down with its link or channel has
    /// no outcome, where `on_frame` calls it released.
    ///
    /// # Errors
    ///
    /// If the peer broke a rule.
    fn on_frame_with(
        &mut self,
        frame: &Self::Frame<'_>,
        mut ended: impl FnMut(DeliveryId, Option<Outcome>),
    ) -> Result<(), Self::Violation> {
        self.on_frame(frame, |id, outcome| ended(id, Some(outcome)))
    }

    /// With several legs: the first frame of a further copy of a delivery that has started, and
    /// that delivery's id. Send these before any new delivery. Changes nothing.
    fn copy_due(&self) -> Option<(Self::Frame<'static>, DeliveryId)> {
        None
    }

    /// With several legs: a delivery that ended as its last copy was sent, because that copy awaits
    /// no acknowledgement. Ask after each [`sent`](Endpoint::sent).
    fn poll_settled(&mut self) -> Option<(DeliveryId, Outcome)> {
        None
    }

    /// With several legs: sends no more copies of the deliveries whose messages are not `kept`.
    fn retain(&mut self, _kept: impl Fn(DeliveryId) -> bool) {}

    /// With several legs: the one that has the most deliveries left to settle.
    fn laggard(&self) -> Option<Laggard> {
        None
    }
}

/// The end that receives messages and sets the window, which bounds those not yet settled.
pub trait Receiver: Endpoint {
    /// Whether the window is credit, which can follow a changing amount of room exactly.
    const GRANTS_CREDIT: bool;

    /// Sets the window, narrowed to what the protocol and the storage can hold. Deliveries that
    /// the earlier window allowed may still come.
    fn set_window(&mut self, window: Window) -> Means;

    /// Takes in the peer's frame. A frame that does not concern this end is ignored.
    ///
    /// # Errors
    ///
    /// If the peer broke a rule, other than by an overrun that could be recorded.
    fn on_frame(
        &mut self,
        frame: &Self::Frame<'_>,
    ) -> Result<Option<Event<Self::Violation>>, Self::Violation>;

    /// Ends a delivery. Its acknowledgement falls due when the protocol's order and the window allow.
    ///
    /// # Errors
    ///
    /// If the delivery is not open, or the protocol lacks the outcome. Nothing has changed.
    fn settle(&mut self, id: DeliveryId, outcome: Outcome) -> Result<(), SettleError>;

    /// Asks the sender to send what it has and give up the rest of its credit. False if there is
    /// no credit to drain, as in every protocol but AMQP 1.0.
    fn drain(&mut self) -> bool {
        false
    }

    /// Whether a drain awaits its answer.
    fn is_draining(&self) -> bool {
        false
    }

    /// Stops waiting for a drain's answer.
    fn abandon_drain(&mut self) {}

    /// Says how wide the window may become. A limit that cannot change once it is announced is then
    /// announced at this width, so that a window which is narrow at the handshake can widen later.
    /// False if the legs cannot have a place each.
    #[must_use]
    fn set_ceiling(&mut self, _ceiling: NonZeroU32) -> bool {
        true
    }

    /// How many deliveries are settled, but not yet acknowledged on the wire. Once nothing is due,
    /// these are withheld: as back-pressure, or in MQTT behind an older message (MQTT-4.6.0-2).
    fn withheld(&self) -> usize {
        0
    }

    /// Lets the acknowledgements that are withheld as back-pressure fall due. The peer may answer
    /// each with another message, within the limit that was announced.
    fn release_withheld(&mut self) {}

    /// Whether an acknowledgement is due now, perhaps behind another frame.
    fn owes_acknowledgement(&self) -> bool {
        self.frame_due().is_some()
    }

    /// Whether the peer sends this delivery again if the connection is lost before it is settled.
    fn will_repeat(&self, _id: DeliveryId) -> bool {
        true
    }
}

/// Whether a leg can carry messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LegState {
    /// Its handshake is not over.
    Opening,
    /// It can.
    Open,
    /// The caller has said that its connection cannot be written to.
    Suspended,
    /// The peer refused the connection, link or consumer.
    Refused,
    /// The AMQP 0-9-1 consumer was cancelled. What it delivered can still be acknowledged.
    Cancelled,
    /// The link was detached, or its session, channel or connection was closed.
    Closed,
}

impl LegState {
    /// Whether it will carry no more messages until it is connected again.
    #[must_use]
    pub const fn has_ended(self) -> bool {
        matches!(self, Self::Refused | Self::Cancelled | Self::Closed)
    }
}

impl fmt::Display for LegState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Opening => "opening",
            Self::Open => "open",
            Self::Suspended => "suspended",
            Self::Refused => "refused",
            Self::Cancelled => "cancelled",
            Self::Closed => "closed",
        })
    }
}

/// The leg that holds a sender's deliveries up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Laggard {
    /// Its number.
    pub leg: usize,
    /// How many copies wait for room in its window.
    pub waiting: usize,
}

/// Names a delivery at one end.
///
/// A sender's id is the number on the wire. A receiver counts its own, and never repeats one, so
/// an id from a lost connection cannot settle a later delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeliveryId(pub u64);

/// How a delivery ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// The receiver took responsibility for the message.
    Accepted,
    /// The receiver refused it for good.
    Rejected,
    /// The receiver handed it back, to be delivered again.
    Released,
}

/// How a new window takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use = "the window may not have taken effect"]
#[non_exhaustive]
pub enum Means {
    /// The handshake carries it, or already did.
    Handshake,
    /// An AMQP 1.0 `flow` carries it.
    Flow,
    /// A `basic.qos` carries it.
    Qos,
    /// The announced limit stays, and acknowledgements are withheld to fill the difference. They
    /// stay withheld, even if the peer has nothing more to send, until the window widens again.
    WithheldAcks,
    /// Not on this connection, where the announced limit goes on applying. MQTT and AMQP 0-9-1 also
    /// answer this to [`Window::OnDemand`], and ignore it.
    NotPossible,
}

/// What a frame meant to a [`Receiver`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Event<V> {
    /// A message has arrived, with its last frame.
    Arrived(Delivery),
    /// A message has arrived beyond the window.
    Overrun(Delivery, V),
    /// The sender ended a drain with credit to spare, so it has nothing more.
    Dry,
    /// The peer refused, cancelled or closed a leg. [`leg_state`](Endpoint::leg_state) says which.
    Ended(LegState),
}

impl<V> Event<V> {
    pub(super) fn new(delivery: Delivery, overrun: Option<V>) -> Self {
        overrun.map_or(Self::Arrived(delivery), |violation| {
            Self::Overrun(delivery, violation)
        })
    }
}

/// How a message travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Delivery {
    /// It holds a place in the window until it is settled.
    Unsettled(DeliveryId),
    /// It took credit, but needs no acknowledgement and will not be sent again (AMQP 1.0).
    Presettled,
    /// No window applies to it, and it will not be sent again (QoS 0, or a no-ack consumer).
    Unwindowed,
}

/// A frame was reported as sent although the window or the protocol forbids it now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("this frame may not be sent now")]
#[non_exhaustive]
pub struct NotDue;

/// Why a delivery was not settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum SettleError {
    /// It is settled already, or it came on an earlier connection.
    #[error("the delivery is settled already, or came on an earlier connection")]
    NotOpen,
    /// MQTT has no way to hand a message back: any acknowledgement ends it.
    #[error("the protocol cannot hand a message back")]
    CannotRelease,
}
