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
    pub(crate) mode: AckMode,
    pub(crate) queue: QueueKind,
    pub(crate) reach: Reach,
    /// The per-consumer `basic.qos` that applies, before the queue has its say.
    pub(crate) asked: Option<Limit>,
    window: Window,
    /// Tags up to this one belong to earlier consumers with the same id.
    since: Option<DeliveryTag>,
}

impl Slot for Consumer {
    const VACANT: Self = Self {
        phase: Phase::Idle,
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
pub(crate) struct Ledger<S: Storage, C: Storage> {
    pub(crate) dialect: Dialect,
    pub(crate) unacked: Unacked<S>,
    consumers: C::Slots<Consumer>,
    /// The per-consumer `basic.qos` that the next consumer gets.
    pub(crate) consumer_limit: Option<Limit>,
    pub(crate) channel: Window,
    /// The connection's window, which counts this channel's deliveries and the other channels'.
    pub(crate) connection: ConnectionBudget,
    /// This channel's usage when it last gave a budget back.
    booked: Usage,
    /// How many of this channel's `basic.qos` for the connection await their replies.
    unconfirmed_on_connection: u32,
    pub(crate) last_tag: Option<DeliveryTag>,
    /// Tags up to this one may be outstanding without the ledger knowing.
    unseen_up_to: u64,
    pub(crate) mid_stream: bool,
    pub(crate) transactions: Transactions,
    pub(crate) paused: bool,
    pub(crate) closed: bool,
}

impl<S: Storage, C: Storage> Ledger<S, C> {
    pub(crate) const fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            unacked: Unacked::new(),
            consumers: Slots::NEW,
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

    pub(crate) fn slot_mut(&mut self, id: ConsumerId) -> Option<&mut Consumer> {
        self.consumers.as_mut().get_mut(usize::from(id.0))
    }

    /// Ends a consumer. Its deliveries stay outstanding (`basic.cancel`).
    pub(crate) fn cancel(&mut self, id: ConsumerId) {
        if let Some(consumer) = self.slot_mut(id) {
            consumer.phase = Phase::Idle;
        }
    }

    pub(crate) fn outstanding_for(&self, id: ConsumerId) -> u32 {
        self.consumers
            .as_ref()
            .get(usize::from(id.0))
            .map_or(0, |consumer| consumer.window.used.count)
    }
}
