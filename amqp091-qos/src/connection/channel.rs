//! One channel's state, and what both directions do to it.

use super::content::Content;
use super::event::{Consumer, Ended, Event, Message, MessageKind, Side, Subject, Verdict};
use super::map::Map;
use super::name::{Name, hash};
use super::replies::Replies;
use super::role::Stance;
use crate::unacked::Unacked;
use crate::{
    AckMode, Blocked, BodySize, Confirms, ConnectionBudget, ConsumerId, Delivery, DeliveryTag,
    Outcome, QueueKind, Receiver, SendError, ShortStr, Storage, Violation, ViolationKind,
};

/// What goes with a frame on its way through.
pub(super) struct Passage<'a> {
    pub(super) ended: &'a mut dyn FnMut(Ended),
    /// What the frame did. It is large, so it is written here once and not handed up.
    pub(super) event: Event,
    /// A rule that the frame broke, though it counts.
    pub(super) noted: Option<Violation>,
    /// The kind of queue that a `basic.consume` or a `basic.get` names.
    pub(super) queue: QueueKind,
    /// The size of a delivery, where it is known before its header.
    pub(super) size: BodySize,
}

impl<'a> Passage<'a> {
    #[inline]
    pub(super) fn new(ended: &'a mut dyn FnMut(Ended)) -> Self {
        Self {
            ended,
            event: Event::Nothing,
            noted: None,
            queue: QueueKind::Unknown,
            size: BodySize(0),
        }
    }

    /// A later violation replaces an earlier one, so the gravest is noted last.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) const fn note(&mut self, kind: ViolationKind) {
        self.noted = Some(Violation::new(kind));
    }

    /// The verdict on the peer's method, given what came of routing it.
    #[inline]
    pub(super) const fn verdict(&self, result: &Result<(), SendError>) -> Verdict {
        let event = self.event;
        // The arms keep a violation that is not there from being copied.
        match (result, self.noted) {
            (Ok(()), None) => Verdict {
                event,
                violation: None,
            },
            (Ok(()), violation) => Verdict { event, violation },
            (Err(error), _) => Verdict::refusal(error),
        }
    }

    #[inline]
    pub(super) const fn check_text(&mut self, text: ShortStr<'_>) {
        if !text.is_text() {
            self.note(ViolationKind::NotText);
        }
    }
}

/// A value for each side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct BySide<T>(pub(super) [T; 2]);

impl<T> BySide<T> {
    pub(super) const fn of(&self, side: Side) -> &T {
        match (&self.0, side) {
            ([value, _], Side::Client) | ([_, value], Side::Server) => value,
        }
    }

    pub(super) const fn of_mut(&mut self, side: Side) -> &mut T {
        match (&mut self.0, side) {
            ([value, _], Side::Client) | ([_, value], Side::Server) => value,
        }
    }
}

/// A consumer in the map of tags. Its place there is its id in the ledger.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[repr(C)] // A short tag then shares a cache line with the rest.
pub(super) struct Tagged {
    /// Deliveries up to this one went to earlier consumers with the same id.
    pub(super) since: Option<DeliveryTag>,
    /// How many consumers the channel had before this one.
    pub(super) serial: u32,
    pub(super) awaits_consume_ok: bool,
    /// It was cancelled with no reply to come, so it stays until its place is needed.
    pub(super) lingers: bool,
    /// Which of the channel's `basic.cancel-ok` ends it.
    pub(super) cancel: Option<u16>,
    /// A later consumer that asked for the same tag, and gets it when this one ends.
    pub(super) heir: Option<ConsumerId>,
    pub(super) name: Option<Name>,
}

impl Tagged {
    /// Empty until the consumer has one.
    pub(super) fn tag(&self) -> ShortStr<'_> {
        self.name.as_ref().map_or(ShortStr::EMPTY, Name::get)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[repr(C)] // Storage goes last, as a small processor reaches a near field in less code.
pub(super) struct Channel<S: Storage, C: Storage> {
    /// Whether each side's `channel.close` awaits its reply.
    pub(super) closing: BySide<bool>,
    pub(super) awaits_open_ok: bool,
    /// The mode of the last `basic.get`.
    pub(super) getting: AckMode,
    /// The server has switched `channel.flow` off.
    pub(super) publishing_paused: bool,
    /// A message is missing from the books, so a multiple ack would cover it unseen.
    pub(super) has_gap: bool,
    /// The client has been seen to settle something.
    pub(super) has_acks: bool,
    /// An observer's books may be stricter than the broker's, so an overrun proves nothing.
    pub(super) unsure: bool,
    /// A `basic.consume` asked for no reply, so a refusal may be of any consumer.
    pub(super) has_no_wait: bool,
    pub(super) reserved: u32,
    pub(super) consumers_started: u32,
    /// How many `basic.cancel` have asked for a reply, and how many have had it. Both wrap.
    pub(super) cancels: (u16, u16),
    /// The message that each side is sending.
    pub(super) content: BySide<Content>,
    pub(super) receiver: Receiver<S, C>,
    pub(super) confirms: Confirms<S>,
    /// Its queue holds the consumers whose tags the server has yet to give, oldest first.
    pub(super) tags: Map<Tagged, C>,
    pub(super) replies: Replies<C>,
}

impl<S: Storage, C: Storage> Channel<S, C> {
    #[inline]
    pub(super) const fn new(receiver: Receiver<S, C>) -> Self {
        Self {
            receiver,
            tags: Map::new(),
            consumers_started: 0,
            cancels: (0, 0),
            confirms: Confirms::off(),
            replies: Replies::new(),
            content: BySide([Content::IDLE; 2]),
            closing: BySide([false; 2]),
            awaits_open_ok: false,
            getting: AckMode::NoAck,
            publishing_paused: false,
            has_gap: false,
            reserved: 0,
            has_acks: false,
            unsure: false,
            has_no_wait: false,
        }
    }

    /// Lends the ledger the connection's budget, or takes it back, if the dialect can limit that.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) const fn swap_budget(&mut self, budget: &mut ConnectionBudget) {
        let ledger = &mut self.receiver.ledger;
        if ledger.dialect.limits_connection() {
            ledger.connection.swap(budget);
        }
    }

    pub(super) const fn number(&self) -> u16 {
        self.receiver.channel
    }

    pub(super) const fn is_closed(&self) -> bool {
        self.receiver.ledger.closed
    }

    pub(super) const fn consumer(&self, id: ConsumerId) -> Consumer {
        let channel = self.number();
        Consumer { channel, id }
    }

    pub(super) const fn window_moved(&self) -> Event {
        Event::Window(Subject::Channel(self.number()))
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn find(&self, tag: ShortStr<'_>) -> Option<ConsumerId> {
        let is_wanted = |tagged: &Tagged| tagged.name.as_ref().is_some_and(|name| name.is(tag));
        self.tags.find(|| hash(tag), is_wanted).map(ConsumerId)
    }

    /// Enters a consumer at the map's vacancy. It has no tag yet.
    pub(super) fn enter(&mut self, id: ConsumerId, awaits_consume_ok: bool) {
        let tagged = Tagged {
            since: self.receiver.ledger.last_tag,
            serial: self.consumers_started,
            awaits_consume_ok,
            lingers: false,
            cancel: None,
            heir: None,
            name: None,
        };
        self.has_no_wait |= !awaits_consume_ok;
        self.consumers_started = self.consumers_started.wrapping_add(1);
        self.tags.insert(id.0, tagged);
        self.tags.index.enqueue(id.0);
    }

    pub(super) fn name(&mut self, id: ConsumerId, tag: ShortStr<'_>) {
        if let Some(tagged) = self.tags.get_mut(id.0) {
            tagged.name = Some(Name::new(tag));
            self.tags.index.dequeue(id.0);
            self.tags.index.file(id.0, hash(tag));
        }
    }

    /// Ends a consumer. Its deliveries stay outstanding (`basic.cancel`).
    pub(super) fn retire(&mut self, id: ConsumerId, ended: &mut dyn FnMut(Ended)) {
        self.receiver.ledger.cancel(id);
        if let Some(&Tagged {
            heir: Some(heir),
            name: Some(name),
            ..
        }) = self.tags.get(id.0)
        {
            self.name(heir, name.get());
        }
        self.tags.remove(id.0);
        ended(Ended::Consumer(self.consumer(id)));
    }

    /// The same, where that is what the frame did.
    pub(super) fn close_consumer(&mut self, id: ConsumerId, passage: &mut Passage<'_>) {
        self.retire(id, passage.ended);
        passage.event = Event::Closed {
            subject: Subject::Consumer(self.consumer(id)),
            code: None,
        };
    }

    /// The ledger, with a callback that reports what it releases.
    pub(super) fn books<'a>(
        &'a mut self,
        ended: &'a mut dyn FnMut(Ended),
    ) -> (&'a mut Receiver<S, C>, impl FnMut(Delivery, Outcome) + 'a) {
        let (channel, tags) = (self.number(), &self.tags);
        let released = move |Delivery { tag, consumer }, outcome| {
            let owns = |id: &ConsumerId| tags.get(id.0).is_some_and(|it| it.since < Some(tag));
            ended(Ended::Delivery {
                channel,
                tag,
                consumer: consumer.filter(owns),
                outcome,
            });
        };
        (&mut self.receiver, released)
    }

    /// Starts a message. `booked` says that it awaits an acknowledgement.
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn begin<R: Stance>(
        &mut self,
        kind: MessageKind,
        consumer: Option<ConsumerId>,
        tag: Option<DeliveryTag>,
        booked: bool,
        passage: &mut Passage<'_>,
    ) {
        let from = match kind {
            MessageKind::Publish => Side::Client,
            _ => Side::Server,
        };
        let owed = tag.filter(|_| booked && R::plays(from.peer()));
        let message = Message {
            channel: self.number(),
            kind,
            consumer,
            tag,
            ticket: owed.map(|tag| self.receiver.issue(tag)),
        };
        let content = self.content.of_mut(from);
        if !content.is_idle() && !R::OBSERVES {
            passage.note(ViolationKind::ContentCutShort);
        }
        content.begin(message);
        passage.event = Event::Began(message);
    }

    /// Section 4.5. The tags are kept, so that the consumers can be started again elsewhere.
    pub(super) fn close(&mut self, ended: &mut dyn FnMut(Ended)) {
        if self.is_closed() {
            return;
        }
        let (receiver, released) = self.books(ended);
        receiver.on_close(released);
        let channel = self.number();
        (self.confirms).on_close(|tag, fate| ended(Ended::Publish { channel, tag, fate }));
        for id in self.consumers() {
            ended(Ended::Consumer(self.consumer(id)));
        }
    }

    pub(super) fn consumers(&self) -> impl Iterator<Item = ConsumerId> {
        let is_used = |&place: &u16| self.tags.get(place).is_some();
        self.tags.places().filter(is_used).map(ConsumerId)
    }

    /// Whether the client may publish, as far as this channel is concerned.
    pub(super) fn admit_publish(&self) -> Result<(), Blocked> {
        if self.is_closed() {
            return Err(Blocked::Closed);
        }
        if self.publishing_paused {
            return Err(Blocked::Paused);
        }
        self.confirms.admit(self.reserved)
    }

    /// Whether the server may deliver. Its replies go first, since the effects of a request must not
    /// show before them (section 4.6).
    pub(super) fn admit_delivery(
        &self,
        budget: &ConnectionBudget,
        id: ConsumerId,
        size: BodySize,
    ) -> Result<(), Blocked> {
        let consumer = self
            .receiver
            .ledger
            .windows_within(budget)
            .admit(id, size)?;
        self.admit_entry(consumer.mode)
    }

    pub(super) fn admit_entry(&self, mode: AckMode) -> Result<(), Blocked> {
        let unacked = &self.receiver.ledger.unacked;
        if !self.replies.is_empty() {
            Err(Blocked::ReplyDue)
        } else if mode == AckMode::Manual && !unacked.has_room_beside(self.reserved) {
            Err(Blocked::StorageFull)
        } else {
            Ok(())
        }
    }

    /// The messages that `side` has received and not yet acknowledged.
    pub(super) const fn received(&self, side: Side) -> &Unacked<S> {
        match side {
            Side::Client => &self.receiver.ledger.unacked,
            Side::Server => &self.confirms.pending,
        }
    }

    pub(super) const fn received_mut(&mut self, side: Side) -> &mut Unacked<S> {
        match side {
            Side::Client => &mut self.receiver.ledger.unacked,
            Side::Server => &mut self.confirms.pending,
        }
    }
}
