//! Setting up the same limits on a new channel.

use super::Receiver;
use crate::ledger::{Consumer, Reach, Transactions};
use crate::{
    AckMode, ConnectionBudget, ConsumerId, Dialect, Flow, Limit, LimitScope, Qos, QueueKind,
    Storage,
};

/// A method to send on a new channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum Step {
    /// `tx.select`.
    TxSelect,
    /// `channel.flow`.
    Flow(Flow),
    /// `basic.qos`.
    Qos(Qos),
    /// `basic.consume`, for the consumer that had this id.
    Consume(ConsumerId, AckMode, QueueKind),
}

impl<S: Storage, C: Storage> Receiver<S, C> {
    /// The machine for the channel that replaces this one. Like any new channel it has no limits
    /// and no consumers, and it refuses this one's [`Ticket`](crate::Ticket)s.
    #[must_use]
    pub const fn successor(&self) -> Self {
        let mut successor = Self::for_channel(self.ledger.dialect, self.channel);
        successor.generation = self.generation.wrapping_add(1);
        successor
    }

    /// The methods that give a new channel this one's limits and running consumers, in the order to
    /// send them. It still works after a close.
    pub fn rebuild(&self) -> impl Iterator<Item = Step> {
        self.rebuild_within(&self.ledger.connection)
    }

    pub(crate) fn rebuild_within(&self, budget: &ConnectionBudget) -> impl Iterator<Item = Step> {
        let ledger = &self.ledger;
        let connection = Some(budget.window.limit).filter(|&limit| limit != Limit::NONE);
        let opening = [
            (ledger.transactions == Transactions::On).then_some(Step::TxSelect),
            self.pause_asked
                .then_some(Step::Flow(Flow { active: false })),
            connection.map(|limit| qos(&ledger.dialect, LimitScope::Connection, limit)),
        ];
        let consumers = (0..RANKS).flat_map(|turn| {
            ledger
                .running()
                .filter(move |(_, consumer)| rank(consumer) == turn)
        });
        let goals = consumers.map(|(id, consumer)| {
            let channel = if consumer.reach == Reach::Reached {
                ledger.channel.limit
            } else {
                Limit::NONE
            };
            (
                Limits {
                    consumer: consumer.asked,
                    channel,
                },
                Some(Step::Consume(id, consumer.mode, consumer.queue)),
            )
        });
        let last = Limits {
            consumer: ledger.consumer_limit,
            channel: ledger.channel.limit,
        };
        let mut now = Limits {
            consumer: None,
            channel: Limit::NONE,
        };
        let rest = goals
            .chain([(last, None)])
            .flat_map(move |(goal, consume)| {
                let [first, second] = now.move_to(goal, &ledger.dialect);
                [first, second, consume]
            });
        opening.into_iter().chain(rest).flatten()
    }
}

const RANKS: u8 = 5;

/// When a consumer starts.
///
/// Those that run on the broker's default go first, as no `basic.qos` can bring it back. Then those
/// outside the channel limit precede it, since it would get them refused. Those that only the
/// channel limit holds go last, since each per-consumer `basic.qos` may lift it for a moment.
fn rank(consumer: &Consumer) -> u8 {
    match (consumer.asked, consumer.reach) {
        (None, Reach::Missed | Reach::Unknown) => 0,
        (None, Reach::Reached) => 1,
        (Some(_), Reach::Missed | Reach::Unknown) => 2,
        (Some(Limit::NONE), Reach::Reached) => 4,
        (Some(_), Reach::Reached) => 3,
    }
}

/// What a channel is set to.
#[derive(Clone, Copy)]
struct Limits {
    consumer: Option<Limit>,
    channel: Limit,
}

impl Limits {
    /// The per-consumer limit goes first, because it can erase the channel's.
    fn move_to(&mut self, goal: Self, dialect: &Dialect) -> [Option<Step>; 2] {
        let consumer = goal.consumer.filter(|_| goal.consumer != self.consumer);
        if consumer.is_some() && dialect.consumer_limit_erases_channel_limit {
            self.channel = Limit::NONE;
        }
        let channel = (goal.channel != self.channel).then_some(goal.channel);
        *self = goal;
        [
            consumer.map(|limit| qos(dialect, LimitScope::Consumer, limit)),
            channel.map(|limit| qos(dialect, LimitScope::Channel, limit)),
        ]
    }
}

fn qos(dialect: &Dialect, scope: LimitScope, limit: Limit) -> Step {
    Step::Qos(Qos {
        prefetch_size: limit.size,
        prefetch_count: limit.count,
        global: dialect.without_global != scope,
    })
}
