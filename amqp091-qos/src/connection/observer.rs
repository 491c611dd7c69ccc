//! Follows a connection from outside, where frames may be missing and the broker unknown.

use super::channel::{BySide, Channel, Passage};
use super::content::Content;
use super::event::{Ended, Event, Side, Verdict};
use super::map::{Map, Place};
use super::name::{Name, hash};
use super::order::is_publish;
use super::role::Bystander;
use super::router::{Connection, Load};
use super::view::ChannelView;
use crate::{
    AckMode, Confirms, ConnectionBudget, ConsumerId, Dialect, Head, LimitScope, Method, Prefetch,
    QueueKind, ShortStr, Storage, Support, Violation, ViolationKind,
};

/// Follows both directions of a connection, as in a capture or a proxy.
///
/// It routes as [`Client`](crate::Client) and [`Server`](crate::Server) do, but refuses nothing and
/// owes nothing, and reports a violation only where what it has seen proves one. With the `codec`
/// feature it learns the dialect from `connection.start`, and the kinds of queues from
/// `queue.declare`. The storage is named as for `Client`, and `C` also holds those kinds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Observer<S: Storage, C: Storage = S, H: Storage = C> {
    connection: Connection<Bystander, S, C, H>,
    dialect: Option<Dialect>,
    queues: Map<(Name, QueueKind), C>,
    mid_stream: bool,
    /// Which sides have had frames go unseen.
    lost: BySide<bool>,
}

/// The dialect for the ledgers. It refuses no method, since a broker that does will be seen to
/// close the channel.
const fn lenient(dialect: Option<Dialect>) -> Dialect {
    let mut dialect = match dialect {
        Some(dialect) => dialect,
        None => Dialect::RABBITMQ,
    };
    dialect.prefetch_size = Support::Supported;
    dialect.pause = Support::Supported;
    dialect.recover_without_requeue = Support::Supported;
    dialect
}

impl<S: Storage, C: Storage, H: Storage> Observer<S, C, H> {
    /// For a connection that is seen from its start. Without a dialect, `connection.start` gives it.
    #[must_use]
    pub const fn new(dialect: Option<Dialect>) -> Self {
        Self {
            connection: Connection::start(lenient(dialect)),
            dialect,
            queues: Map::new(),
            mid_stream: false,
            lost: BySide([false; 2]),
        }
    }

    /// For a connection that may be running already, so that a channel need not be seen to open.
    /// Without a dialect, only what overruns in all of them is reported.
    #[must_use]
    pub const fn mid_stream(dialect: Option<Dialect>) -> Self {
        let mut observer = Self::new(dialect);
        observer.mid_stream = true;
        observer
    }

    /// The broker's dialect, if it is known.
    #[must_use]
    pub const fn dialect(&self) -> Option<Dialect> {
        self.dialect
    }

    /// Whether `connection.blocked` is in force.
    #[must_use]
    pub const fn is_blocked(&self) -> bool {
        self.connection.blocked
    }

    /// A channel's state.
    #[inline]
    #[must_use]
    pub fn channel(&self, number: u16) -> Option<ChannelView<'_, S, C>> {
        let connection = &self.connection;
        Some(ChannelView::new(
            connection.get(number)?,
            &connection.budget,
        ))
    }

    /// Takes any frame, in the order in which they passed. A violation is the sender's, unless it
    /// says that the storage is full.
    #[inline]
    pub fn observe<'a>(
        &mut self,
        from: Side,
        frame: impl Into<Head<'a>>,
        mut ended: impl FnMut(Ended),
    ) -> Verdict {
        let (number, mut verdict) = match Load::of(frame.into()) {
            Load::Method(number, method) => {
                (number, self.method(from, number, &method, &mut ended))
            }
            Load::Content(number, piece) => {
                (number, self.connection.on_content(from, number, piece))
            }
            Load::Opening | Load::Nothing => return Verdict::NOTHING,
        };
        if verdict
            .violation
            .is_some_and(|it| !self.proves(it, number, verdict.event))
        {
            verdict.violation = None;
        }
        verdict
    }

    /// Some of this side's frames went unseen. The counts start again from nothing, and the only
    /// limits kept are those that no frame could have changed. `ended` hears of the consumers whose
    /// tags can no longer be told, but not of the messages that are forgotten.
    pub fn lose(&mut self, from: Side, mut ended: impl FnMut(Ended)) {
        let channels = &mut self.connection.channels;
        if !core::mem::replace(self.lost.of_mut(from), true) {
            for place in channels.places() {
                if channels.get(place).is_some() {
                    channels.index.enqueue(place);
                }
            }
        }
        // A consumer could be replaced unnoticed only if both the request and the reply were lost.
        let keep_limits =
            self.dialect.is_some_and(|it| it.fixed_at_consume) && self.lost.0 != [true; 2];
        // A channel that has been silent since the last loss has nothing more to forget.
        while let Some(place) = channels.index.front() {
            channels.index.dequeue(place);
            if let Some(channel) = channels.get_mut(place).filter(|it| !it.is_closed()) {
                channel.forget(keep_limits, &mut ended);
            }
        }
        self.connection.budget = ConnectionBudget::new();
        self.mid_stream = true;
    }

    /// The connection is gone, and everything on it ends.
    pub fn disconnect(&mut self, mut ended: impl FnMut(Ended)) {
        self.connection.reset(&mut ended);
    }

    fn method(
        &mut self,
        from: Side,
        number: u16,
        method: &Method<'_>,
        ended: &mut dyn FnMut(Ended),
    ) -> Verdict {
        let mut passage = Passage::new(ended);
        let routine = matches!(method, Method::Deliver(_) | Method::Ack(_)) || is_publish(method);
        if !routine || self.connection.get(number).is_none() {
            self.prepare(from, number, method, &mut passage);
        }
        let result = self.connection.method(from, number, method, &mut passage);
        passage.verdict(&result)
    }

    /// Does for a method what the router cannot, as it takes every frame to have been seen.
    #[inline(never)]
    fn prepare(&mut self, from: Side, number: u16, method: &Method<'_>, passage: &mut Passage<'_>) {
        self.learn(method);
        let place = self.catch_up(from, number, method, passage.ended);
        let Some(channel) = place.and_then(|place| self.connection.channels.get_mut(place)) else {
            return;
        };
        match method {
            // The ledger may foresee a refusal that this broker, as configured, does not make.
            Method::Consume(consume) => {
                let kind = kind_of(&self.queues, consume.queue);
                let ledger = &channel.receiver.ledger;
                if ledger.check_consume(consume.ack_mode(), kind).is_ok() {
                    passage.queue = kind;
                }
            }
            // Dialects agree only on a limit without `global` that precedes its consumers.
            Method::Qos(qos) if self.dialect.is_none() => {
                channel.unsure |= qos.global || channel.consumers().next().is_some();
            }
            _ => {}
        }
    }

    #[cfg(feature = "codec")]
    fn learn(&mut self, method: &Method<'_>) {
        /// The kind of any further queue is unknown, which is safe.
        const MAX_QUEUES: Place = 1000;
        let Method::Other(other) = method else { return };
        if let (None, Ok(dialect @ Some(_))) = (self.dialect, other.dialect()) {
            (self.dialect, self.connection.dialect) = (dialect, lenient(dialect));
        }
        let declared = other.declared_queue().ok().flatten();
        let Some(new) = declared.filter(|it| it.kind != QueueKind::Unknown) else {
            return;
        };
        if let Some(old) = find_queue(&self.queues, new.queue) {
            self.queues.remove(old);
        }
        if let Some(place) = self.queues.vacancy().filter(|&place| place < MAX_QUEUES) {
            self.queues.insert(place, (Name::new(new.queue), new.kind));
            self.queues.index.file(place, hash(new.queue));
        }
    }

    #[cfg(not(feature = "codec"))]
    fn learn(&mut self, _: &Method<'_>) {}

    /// Makes up for an open or a close that went unseen, and gives the method's channel.
    fn catch_up(
        &mut self,
        from: Side,
        number: u16,
        method: &Method<'_>,
        ended: &mut dyn FnMut(Ended),
    ) -> Option<Place> {
        let connection = &mut self.connection;
        if number == 0 || connection.closed {
            return None;
        }
        if let Some(place) = connection.channels.place_of(number) {
            let channel = connection.channels.get(place)?;
            let replaced = match (from, method) {
                (Side::Client, Method::ChannelOpen) => self.mid_stream || channel.is_closed(),
                (Side::Server, Method::ChannelOpenOk) => !channel.awaits_open_ok,
                (_, Method::ChannelCloseOk) => !channel.is_closed(),
                _ => false,
            };
            if !replaced {
                return Some(place);
            }
            connection.close_channel(place, ended);
            connection.channels.remove(place);
        }
        if !self.mid_stream || matches!(method, Method::ChannelOpen | Method::ChannelCloseOk) {
            return None;
        }
        let place = connection.open(number).ok()?;
        let channel = connection.channels.get_mut(place)?;
        channel.awaits_open_ok = false;
        channel.receiver.ledger.join_mid_stream();
        Some(place)
    }

    /// Whether a violation holds, whatever was not seen.
    #[cold]
    fn proves(&self, violation: Violation, number: u16, event: Event) -> bool {
        use ViolationKind as Kind;
        let Some(channel) = self.connection.get(number) else {
            return violation.is_harmless() || !self.mid_stream;
        };
        let ledger = &channel.receiver.ledger;
        match violation.kind() {
            Kind::Overrun { .. } | Kind::SizeOverrun { .. } if channel.unsure => false,
            // A count that the client did not ask for is a setting of the broker's, which may differ.
            Kind::Overrun {
                scope: LimitScope::Consumer,
                ..
            } => {
                let asked = consumer_of(event).and_then(|id| ledger.consumer(id)?.asked);
                asked.is_some_and(|limit| limit.count != Prefetch::Unlimited)
            }
            // Whoever feeds an observer may have taken the server for the client.
            Kind::WrongSide(_) => false,
            Kind::TagNotRising { .. } | Kind::StrayContent | Kind::UnknownConfirm(_) => {
                !ledger.mid_stream
            }
            _ => true,
        }
    }
}

fn consumer_of(event: Event) -> Option<ConsumerId> {
    match event {
        Event::Began(message) => message.consumer,
        _ => None,
    }
}

fn find_queue<C: Storage>(queues: &Map<(Name, QueueKind), C>, name: ShortStr<'_>) -> Option<Place> {
    queues.find(|| hash(name), |(other, _)| other.is(name))
}

fn kind_of<C: Storage>(queues: &Map<(Name, QueueKind), C>, name: ShortStr<'_>) -> QueueKind {
    let known = find_queue(queues, name).and_then(|place| queues.get(place));
    known.map_or(QueueKind::Unknown, |&(_, kind)| kind)
}

impl<S: Storage, C: Storage> Channel<S, C> {
    fn forget(&mut self, keep_limits: bool, ended: &mut dyn FnMut(Ended)) {
        while let Some(unnamed) = self.tags.index.front() {
            self.retire(ConsumerId(unnamed), ended);
        }
        for place in self.tags.places() {
            if let Some(tagged) = self.tags.get_mut(place) {
                tagged.since = None;
            }
        }
        self.receiver.forget(keep_limits);
        self.confirms = Confirms::off();
        self.content = BySide([Content::IDLE; 2]);
        self.getting = AckMode::NoAck;
    }
}
