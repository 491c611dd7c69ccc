//! The state of one channel. Both roles keep the same books, so each rule is here once: the sender
//! turns a refusal into a close, and the receiver into a frame that it does not send.

mod deliveries;
mod limits;

use crate::storage::{Slot, Slots};
use crate::unacked::Unacked;
use crate::window::{Usage, Window};
use crate::{
    AckMode, ConnectionBudget, ConsumerId, DeliveryTag, Dialect, Limit, QueueKind, Storage,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Phase {
    Idle,
    Running,
    /// The client has sent `basic.cancel`, and deliveries may still cross it.
    Cancelling,
    /// The broker has sent `basic.cancel`, and may yet resume the consumer.
    Suspended,
}

/// How a consumer began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Start {
    Seen,
    /// Its own limit came from a `basic.qos` with `global`, which the broker may have read as the
    /// channel's.
    UnderGlobal,
    /// Before the ledger did.
    Unseen,
}

/// How many running consumers a limit would miss, kept so that `basic.qos` need not visit each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Census {
    no_ack: u32,
    missed: u32,
    unknown: u32,
    /// Every running consumer is known to have the limit that the next one would get.
    uniform: bool,
}

impl Census {
    fn count(&mut self, consumer: &Consumer, change: i32) {
        let count = match (consumer.phase, consumer.mode, consumer.reach) {
            (Phase::Running, AckMode::NoAck, _) => &mut self.no_ack,
            (Phase::Running, _, Reach::Missed) => &mut self.missed,
            (Phase::Running, _, Reach::Unknown) => &mut self.unknown,
            _ => return,
        };
        *count = count.saturating_add_signed(change);
    }
}

/// Whether the channel's and the connection's limits reach a consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reach {
    Reached,
    Missed,
    /// It depends on the kind of queue. Such a consumer is not counted, so that no overrun is
    /// claimed in error.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Consumer {
    pub(crate) phase: Phase,
    pub(crate) start: Start,
    pub(crate) mode: AckMode,
    pub(crate) queue: QueueKind,
    pub(crate) reach: Reach,
    /// The per-consumer `basic.qos` that applies, before the queue has its say.
    pub(crate) asked: Option<Limit>,
    pub(crate) window: Window,
    /// Tags up to this one belong to earlier consumers with the same id.
    since: Option<DeliveryTag>,
}

impl Slot for Consumer {
    const VACANT: Self = Self {
        phase: Phase::Idle,
        start: Start::Unseen,
        mode: AckMode::Manual,
        queue: QueueKind::Unknown,
        reach: Reach::Unknown,
        asked: None,
        window: Window::new(Limit::NONE),
        since: None,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Transactions {
    Off,
    On,
    /// A `tx.select` may have gone by before the ledger began.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[repr(C)] // Storage goes last, as a small processor reaches a near field in less code.
pub(crate) struct Ledger<S: Storage, C: Storage> {
    pub(crate) closed: bool,
    pub(crate) paused: bool,
    pub(crate) mid_stream: bool,
    pub(crate) transactions: Transactions,
    /// A running consumer has a new limit that awaits its `qos-ok`.
    consumers_unconfirmed: bool,
    /// The last `basic.qos` had `global` on, where the dialect leaves its meaning open.
    under_global: bool,
    pub(crate) dialect: Dialect,
    /// How many of this channel's `basic.qos` for the connection await their replies.
    unconfirmed_on_connection: u32,
    /// The per-consumer `basic.qos` that the next consumer gets.
    pub(crate) consumer_limit: Option<Limit>,
    pub(crate) last_tag: Option<DeliveryTag>,
    /// Tags up to this one may be outstanding without the ledger knowing.
    unseen_up_to: u64,
    pub(crate) channel: Window,
    census: Census,
    /// The connection's window, which counts this channel's deliveries and the other channels'.
    pub(crate) connection: ConnectionBudget,
    /// What the channel's limit would be if `global` set it, where the dialect leaves that open.
    doubted: Window,
    /// This channel's usage when it last gave a budget back.
    booked: Usage,
    consumers: C::Slots<Consumer>,
    pub(crate) unacked: Unacked<S>,
}

impl<S: Storage, C: Storage> Ledger<S, C> {
    pub(crate) const fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            unacked: Unacked::new(),
            consumers: Slots::NEW,
            census: Census {
                no_ack: 0,
                missed: 0,
                unknown: 0,
                uniform: false,
            },
            consumers_unconfirmed: false,
            doubted: Window::new(Limit::NONE),
            under_global: false,
            consumer_limit: None,
            channel: Window::new(Limit::NONE),
            connection: ConnectionBudget::new(),
            booked: Usage::NONE,
            unconfirmed_on_connection: 0,
            last_tag: None,
            unseen_up_to: 0,
            mid_stream: false,
            transactions: Transactions::Off,
            paused: false,
            closed: false,
        }
    }

    /// Forgets that the channel's past is known.
    pub(crate) const fn join_mid_stream(&mut self) {
        self.unseen_up_to = u64::MAX;
        self.mid_stream = true;
        self.transactions = Transactions::Unknown;
    }

    /// Methods have gone unseen. Only the consumers are remembered, and their own limits only if
    /// `keep_limits`.
    pub(crate) fn forget(&mut self, keep_limits: bool) {
        let old = core::mem::replace(self, Self::new(self.dialect));
        (self.consumers, self.census, self.closed) = (old.consumers, old.census, old.closed);
        self.join_mid_stream();
        for consumer in self.consumers.as_mut() {
            let kept = keep_limits && consumer.start == Start::Seen;
            let own = consumer.window.in_force;
            consumer.window = Window::new(if kept { own } else { Limit::NONE });
            consumer.since = None;
        }
    }

    /// Takes on the other channels' usage and the connection's limit.
    pub(crate) fn borrow_budget(&mut self, budget: &ConnectionBudget) {
        self.connection.clone_from(budget);
        self.connection.window.used = budget
            .window
            .used
            .minus(self.booked)
            .plus(self.channel.used);
    }

    pub(crate) fn return_budget(&mut self, budget: &mut ConnectionBudget) {
        self.booked = self.channel.used;
        budget.clone_from(&self.connection);
    }

    /// Every consumer's slot, in the order of the ids.
    fn consumers(&self) -> impl Iterator<Item = (ConsumerId, &Consumer)> {
        (0..=u16::MAX).map(ConsumerId).zip(self.consumers.as_ref())
    }

    /// The consumers that have started and are not being cancelled.
    pub(crate) fn running(&self) -> impl Iterator<Item = (ConsumerId, &Consumer)> {
        self.consumers()
            .filter(|(_, consumer)| consumer.phase == Phase::Running)
    }

    /// A consumer that may still be delivered to.
    pub(crate) fn consumer(&self, id: ConsumerId) -> Option<&Consumer> {
        self.consumers
            .as_ref()
            .get(usize::from(id.0))
            .filter(|consumer| consumer.phase != Phase::Idle)
    }

    fn slot_mut(&mut self, id: ConsumerId) -> Option<&mut Consumer> {
        self.consumers.as_mut().get_mut(usize::from(id.0))
    }

    /// Ends a consumer. Its deliveries stay outstanding (`basic.cancel`).
    pub(crate) fn cancel(&mut self, id: ConsumerId) {
        self.set_phase(id, Phase::Idle);
    }

    pub(crate) fn next_tag(&self) -> DeliveryTag {
        (self.last_tag).map_or(DeliveryTag::FIRST, DeliveryTag::successor)
    }

    /// A consumer of unknown mode that holds more than any prefetch allows is taken for no-ack.
    /// Otherwise its deliveries would pile up for ever.
    pub(crate) fn presume_no_ack(&mut self, id: ConsumerId) {
        let unknown = self
            .consumer(id)
            .is_some_and(|it| it.start == Start::Unseen);
        if unknown && self.outstanding_for(id) > u16::MAX.into() {
            self.cancel(id);
            // The place exists, and no queue of unknown kind refuses.
            _ = self.consume(id, AckMode::NoAck, QueueKind::Unknown);
        }
    }

    pub(crate) fn phase(&self, id: ConsumerId) -> Phase {
        self.consumer(id)
            .map_or(Phase::Idle, |consumer| consumer.phase)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) fn set_phase(&mut self, id: ConsumerId, phase: Phase) {
        if let Some(consumer) = self.consumers.as_mut().get_mut(usize::from(id.0)) {
            self.census.count(consumer, -1);
            consumer.phase = phase;
            self.census.count(consumer, 1);
        }
    }

    /// The broker has delivered to a consumer that it had suspended.
    pub(crate) fn resume(&mut self, id: ConsumerId) {
        self.set_phase(id, Phase::Running);
        self.census.uniform = false;
    }

    pub(crate) fn outstanding_for(&self, id: ConsumerId) -> u32 {
        self.consumers
            .as_ref()
            .get(usize::from(id.0))
            .map_or(0, |consumer| consumer.window.used.count)
    }
}
