//! The calls that a client and a server share.

use super::channel::{Channel, Passage};
use super::content::Piece;
use super::due::Due;
use super::event::{Ended, Event, Verdict};
use super::map::Place;
use super::order::is_publish;
use super::replies::Reply;
use super::role::Role;
use super::router::{Connection, Load};
use super::view::ChannelView;
use crate::ledger::Transactions;
use crate::window::Usage;
use crate::{
    Blocked, BodySize, ConsumerId, DeliveryTag, Dialect, Frame, Head, Method, MethodId, Misuse,
    Outcome, QueueKind, SendError, Storage, Ticket,
};

/// A place in a window, held for a message that is not yet ready to go.
///
/// Spend it with [`Connection::sent_reserved`], or return it with [`Connection::give_back`]. One that
/// is merely dropped keeps its place until its channel closes, so a future that may be cancelled
/// must hold it in a guard whose `Drop` gives it back.
#[derive(Debug, PartialEq, Eq, Hash)]
#[must_use = "it holds a place in the window until it is spent or given back"]
pub struct Reservation {
    pub(super) channel: u16,
    pub(super) generation: u32,
    /// It holds a place in the storage, and is not just for a no-ack consumer.
    pub(super) stored: bool,
    pub(super) claim: Option<Claim>,
}

/// A delivery's share of the prefetch windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Claim {
    pub(super) consumer: ConsumerId,
    pub(super) serial: u32,
    /// The channel's and the connection's windows count it too.
    pub(super) shared: bool,
    pub(super) octets: u32,
}

impl<R: Role, S: Storage, C: Storage, H: Storage> Connection<R, S, C, H> {
    /// A connection with no channels, whose server has this dialect.
    #[must_use]
    pub const fn new(dialect: Dialect) -> Self {
        Self::start(dialect)
    }

    /// Sets the dialect of the channels that open from here on, as when `connection.start` has told.
    pub const fn set_dialect(&mut self, dialect: Dialect) {
        self.dialect = dialect;
    }

    /// Whether one acknowledgement may cover a run of messages, as it does unless you say not.
    pub const fn set_multiple_acks(&mut self, multiple: bool) {
        self.multiple_acks = multiple;
    }

    /// Takes any frame from the peer: a [`Frame`], or the [`Head`] of one whose body you stream.
    /// `ended` hears of each delivery, publish and consumer that it ends.
    ///
    /// A fault is the peer's, and whether to close is your choice. A delivery beyond the window is
    /// counted and has its ticket, if the storage has a place to spare.
    #[inline]
    pub fn on_frame<'a>(
        &mut self,
        frame: impl Into<Head<'a>>,
        mut ended: impl FnMut(Ended),
    ) -> Verdict {
        match Load::of(frame.into()) {
            Load::Method(channel, method) => {
                self.on_method(channel, &method, QueueKind::Classic, &mut ended)
            }
            Load::Content(channel, piece) => self.on_content(R::SIDE.peer(), channel, piece),
            Load::Opening | Load::Nothing => Verdict::NOTHING,
        }
    }

    /// Counts any frame of yours as sent. Call this first, and write the frame if it succeeds. Put
    /// it in your output buffer before any `await`, so that a cancelled future cannot part the two.
    ///
    /// # Errors
    ///
    /// [`Blocked`] if the frame may go later, and [`Misuse`] if it must not. Nothing has changed.
    #[inline]
    pub fn sent_frame<'a>(
        &mut self,
        frame: impl Into<Head<'a>>,
        mut ended: impl FnMut(Ended),
    ) -> Result<Event, SendError> {
        match Load::of(frame.into()) {
            Load::Method(channel, method) => {
                self.sent_method(channel, &method, &mut Passage::new(&mut ended))
            }
            Load::Content(channel, piece) => self.sent_content(channel, piece),
            Load::Opening if self.is_used() => Err(Misuse::StillConnected.into()),
            Load::Opening | Load::Nothing => Ok(Event::Nothing),
        }
    }

    /// The next frame that flow control owes: an acknowledgement, a confirm, or the reply to a
    /// method that this layer interprets. Channels take turns. Asking changes nothing. Report the
    /// frame to [`Self::sent_frame`], write it, and ask again until there is none.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    #[must_use]
    pub fn frame_due(&self) -> Option<Due> {
        if self.closed {
            let owed = *self.closing.of(R::SIDE.peer());
            return owed.then(|| Due::reply(0, Reply::bare(MethodId::CONNECTION_CLOSE_OK)));
        }
        self.channels
            .get(self.channels.index.front()?)?
            .due(R::SIDE)
    }

    /// The same for one channel, out of turn.
    #[inline]
    #[must_use]
    pub fn frame_due_on(&self, channel: u16) -> Option<Due> {
        let owing = (self.get(channel)).filter(|it| !self.closed && it.owes(R::SIDE));
        owing?.due(R::SIDE)
    }

    /// The work on a message is done, so its acknowledgement falls due. Messages may be settled in
    /// any order, and none waits for another. Each keeps its place in the window until that frame is
    /// sent. For a server, any outcome but `Acked` is a `basic.nack`.
    ///
    /// A ticket does not know which machine gave it, so keep it with its connection.
    ///
    /// # Errors
    ///
    /// [`Misuse::OldChannel`] if the message's channel has closed, in which case the message will
    /// come again. [`Misuse::NotOutstanding`] if it has been settled or recovered.
    #[inline]
    pub fn settle(&mut self, ticket: Ticket, outcome: Outcome) -> Result<(), Misuse> {
        let multiple_acks = self.multiple_acks;
        let (place, channel) = (self.current(ticket.channel, ticket.generation))
            .ok_or(Misuse::OldChannel(ticket.tag))?;
        // A rollback can put unfinished work in front of finished work, which would then wait.
        let transactional = channel.receiver.ledger.transactions == Transactions::On;
        let in_runs = multiple_acks && !channel.has_gap && !transactional;
        if !(channel.received_mut(R::SIDE)).schedule(ticket.tag, outcome, in_runs) {
            return Err(Misuse::NotOutstanding(ticket.tag));
        }
        if channel.owes(R::SIDE) {
            self.channels.index.enqueue(place);
        }
        Ok(())
    }

    /// The ticket of a message that you have received and not yet acknowledged.
    #[must_use]
    pub fn ticket(&self, channel: u16, tag: DeliveryTag) -> Option<Ticket> {
        let channel = self.get(channel)?;
        let open = channel.received(R::SIDE).find_open(tag);
        open.map(|_| channel.receiver.issue(tag))
    }

    /// Frees a reserved place. After its channel has closed there is nothing to free.
    pub fn give_back(&mut self, reservation: Reservation) {
        self.release(&reservation);
    }

    /// [`Self::sent_frame`], for the `basic.publish` or `basic.deliver` that a place was held for.
    ///
    /// # Errors
    ///
    /// As there, if the window has been lowered or shut since. [`Misuse::NotReserved`] for any other
    /// frame. The place is given back.
    pub fn sent_reserved<'a>(
        &mut self,
        reservation: Reservation,
        frame: impl Into<Head<'a>>,
    ) -> Result<Event, SendError> {
        self.release(&reservation).ok_or(Blocked::Closed)?;
        match frame.into().frame {
            Frame::Method { channel, method }
                if channel == reservation.channel
                    && (is_publish(&method) || matches!(method, Method::Deliver(_))) =>
            {
                // A frame that begins a message ends nothing.
                let mut ended = drop;
                let mut passage = Passage::new(&mut ended);
                passage.size = BodySize(reservation.claim.map_or(0, |claim| claim.octets.into()));
                self.sent_method(channel, &method, &mut passage)
            }
            _ => Err(Misuse::NotReserved.into()),
        }
    }

    /// The connection is gone, and everything on it ends. The machine is then ready for the next
    /// one, and refuses this one's tickets.
    pub fn disconnect(&mut self, mut ended: impl FnMut(Ended)) {
        self.reset(&mut ended);
    }

    /// A channel's state, from `channel.open` until `channel.close-ok`.
    #[must_use]
    pub fn channel(&self, number: u16) -> Option<ChannelView<'_, S, C>> {
        Some(ChannelView::new(self.get(number)?, &self.budget))
    }

    /// Whether `connection.blocked` is in force.
    #[must_use]
    pub const fn is_blocked(&self) -> bool {
        self.blocked
    }

    // The router is compiled into each of these, for a side that is then known.

    pub(super) fn on_method(
        &mut self,
        channel: u16,
        method: &Method<'_>,
        queue: QueueKind,
        ended: &mut dyn FnMut(Ended),
    ) -> Verdict {
        let mut passage = Passage::new(ended);
        passage.queue = queue;
        let result = self.method(R::SIDE.peer(), channel, method, &mut passage);
        passage.verdict(&result)
    }

    pub(super) fn sent_method(
        &mut self,
        channel: u16,
        method: &Method<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<Event, SendError> {
        self.method(R::SIDE, channel, method, passage)?;
        Ok(passage.event)
    }

    fn sent_content(&mut self, channel: u16, piece: Piece) -> Result<Event, SendError> {
        Ok(self.content(R::SIDE, channel, piece)?.event)
    }

    /// Whether anything is left that only [`Self::disconnect`] clears.
    #[cold]
    fn is_used(&self) -> bool {
        self.closed || (self.channels.places()).any(|place| self.channels.get(place).is_some())
    }

    /// The channel with this number, if it is still the same one and is open.
    #[inline]
    fn current(&mut self, number: u16, generation: u32) -> Option<(Place, &mut Channel<S, C>)> {
        let (place, channel) = self.channels.numbered(number)?;
        let same = channel.receiver.generation == generation && !channel.is_closed();
        same.then_some((place, channel))
    }

    fn release(&mut self, reservation: &Reservation) -> Option<()> {
        let (place, channel) = self.current(reservation.channel, reservation.generation)?;
        channel.reserved = channel.reserved.saturating_sub(reservation.stored.into());
        if let Some(claim) = reservation
            .claim
            .filter(|_| R::SERVES && reservation.stored)
        {
            self.book(place, claim, Usage::NONE, Usage::one(claim.octets.into()));
        }
        Some(())
    }

    /// Changes the usage of the windows that count a reserved delivery.
    pub(super) fn book(&mut self, place: Place, claim: Claim, more: Usage, less: Usage) {
        if let Some(channel) = self.channels.get_mut(place) {
            let tagged = channel.tags.get(claim.consumer.0);
            let own = (tagged.filter(|it| it.serial == claim.serial)).map(|_| claim.consumer);
            channel.swap_budget(&mut self.budget);
            (channel.receiver.ledger).charge(own, claim.shared, more, less);
            channel.swap_budget(&mut self.budget);
        }
    }
}
