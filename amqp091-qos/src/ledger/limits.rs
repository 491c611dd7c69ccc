//! Setting limits, and asking what they allow.

use super::{Consumer, Ledger, Phase, Reach};
use crate::storage::{Slot, Slots};
use crate::window::Window;
use crate::{
    AckMode, Allowance, Blocked, BodySize, Caveats, ConsumerId, DeliveryTag, Dialect, Feature,
    Flow, Limit, LimitScope, Prefetch, PrefetchSize, Qos, QueueKind, Storage, Support, Violation,
    ViolationKind,
};

/// The limit that a consumer of `queue` gets for asking.
fn granted(dialect: &Dialect, queue: QueueKind, asked: Limit) -> Limit {
    match asked.count {
        Prefetch::Unlimited => Limit {
            count: dialect.rules(queue).unlimited_means,
            ..asked
        },
        Prefetch::Limited(_) => asked,
    }
}

impl<S: Storage, C: Storage> Ledger<S, C> {
    pub(crate) fn check_qos(&self, qos: Qos) -> Result<Caveats, Violation> {
        let dialect = &self.dialect;
        dialect.prefetch_size.check(
            Feature::PrefetchSize,
            qos.prefetch_size != PrefetchSize::Unlimited,
        )?;
        let (scope, limit) = (dialect.scope_of(qos), Limit::of(qos));
        let (per_consumer, limits) = (scope == LimitScope::Consumer, limit != Limit::NONE);
        let mut caveats = Caveats {
            erases_channel_limit: per_consumer
                && dialect.consumer_limit_erases_channel_limit
                && self.channel.limit != Limit::NONE,
            ignores_global: qos.global && scope == dialect.without_global,
            exceeds_storage: usize::from(qos.prefetch_count.to_wire()) > S::CAPACITY,
            ..Caveats::default()
        };
        for (_, consumer) in self.running() {
            if consumer.mode == AckMode::NoAck {
                caveats.meets_no_ack_consumer |= limits;
            } else if per_consumer {
                let differs = consumer.window.limit != granted(dialect, consumer.queue, limit);
                caveats.misses_running_consumers |= dialect.fixed_at_consume && differs;
            } else {
                caveats.misses_running_consumers |= limits && consumer.reach == Reach::Missed;
                caveats.may_miss_running_consumers |= limits && consumer.reach == Reach::Unknown;
            }
        }
        Ok(caveats)
    }

    /// Replaces a limit (`basic.qos`). A narrower one binds after [`Self::confirm_qos`].
    pub(crate) fn qos(&mut self, qos: Qos) -> Result<Caveats, Violation> {
        let caveats = self.check_qos(qos)?;
        let limit = Limit::of(qos);
        match self.dialect.scope_of(qos) {
            LimitScope::Consumer => self.set_consumer_limit(limit),
            LimitScope::Channel => self.channel.set(limit),
            LimitScope::Connection => {
                self.connection.set(limit);
                self.unconfirmed_on_connection = self.unconfirmed_on_connection.saturating_add(1);
            }
        }
        Ok(caveats)
    }

    fn set_consumer_limit(&mut self, limit: Limit) {
        self.consumer_limit = Some(limit);
        if self.dialect.consumer_limit_erases_channel_limit {
            self.channel.set(Limit::NONE);
        }
        if !self.dialect.fixed_at_consume {
            for consumer in self.consumers.as_mut() {
                consumer.asked = Some(limit);
                consumer
                    .window
                    .set(granted(&self.dialect, consumer.queue, limit));
            }
        }
    }

    /// The server has handled every `basic.qos` of this channel.
    pub(crate) fn confirm_qos(&mut self) {
        self.channel.confirm();
        for consumer in self.consumers.as_mut() {
            consumer.window.confirm();
        }
        self.connection
            .confirm(core::mem::take(&mut self.unconfirmed_on_connection));
    }

    pub(crate) fn check_flow(&self, flow: Flow) -> Result<(), Violation> {
        self.dialect.pause.check(Feature::Pause, !flow.active)
    }

    pub(crate) fn check_get(&self, queue: QueueKind) -> Result<(), Violation> {
        self.dialect.rules(queue).get.check(Feature::Get, true)
    }

    pub(crate) fn consume(
        &mut self,
        id: ConsumerId,
        mode: AckMode,
        queue: QueueKind,
    ) -> Result<Caveats, Violation> {
        if self
            .consumer(id)
            .is_some_and(|consumer| consumer.phase == Phase::Running)
        {
            return Err(Violation::new(ViolationKind::ConsumerInUse(id)));
        }
        // In mid-stream, a limit that we did not see may have been set.
        let default = (!self.mid_stream).then_some(Limit::messages(self.dialect.default_prefetch));
        let asked = self.consumer_limit.or(default);
        let (rules, no_ack) = (self.dialect.rules(queue), mode == AckMode::NoAck);
        let unlimited = asked.is_some_and(|asked| asked.count == Prefetch::Unlimited);
        // The order is RabbitMQ's, and decides the code.
        rules
            .unlimited
            .check(Feature::UnlimitedConsumer, unlimited)?;
        rules.no_ack.check(Feature::NoAck, no_ack)?;
        rules
            .channel_limit
            .check(Feature::ChannelLimit, self.channel.limit != Limit::NONE)?;

        let set = [
            self.consumer_limit.unwrap_or(Limit::NONE),
            self.channel.limit,
            self.connection.window.limit,
        ];
        let caveats = Caveats {
            meets_no_ack_consumer: no_ack && set != [Limit::NONE; 3],
            caps_unlimited: !no_ack && unlimited && rules.unlimited_means != Prefetch::Unlimited,
            ..Caveats::default()
        };
        let limit = asked.map_or(Limit::NONE, |asked| granted(&self.dialect, queue, asked));
        self.start(
            id,
            Consumer {
                mode,
                queue,
                reach: self.reach(queue),
                asked: self.consumer_limit,
                window: Window::new(limit),
                ..Consumer::VACANT
            },
        )?;
        Ok(caveats)
    }

    /// Takes on a consumer that started before the ledger did, and of which nothing is known.
    /// It fails if its first delivery would, so that the failure leaves no trace.
    pub(crate) fn adopt(
        &mut self,
        id: ConsumerId,
        first_tag: DeliveryTag,
    ) -> Result<(), Violation> {
        self.check_rising(first_tag)?;
        if self.unacked.is_full() {
            return Err(Violation::new(ViolationKind::StorageFull));
        }
        self.start(id, Consumer::VACANT)
    }

    fn start(&mut self, id: ConsumerId, consumer: Consumer) -> Result<(), Violation> {
        let since = self.last_tag;
        let room = self.consumers.grow_to(usize::from(id.0).saturating_add(1));
        let slot = self
            .slot_mut(id)
            .filter(|_| room)
            .ok_or(Violation::new(ViolationKind::NoRoomForConsumer(id)))?;
        *slot = Consumer {
            phase: Phase::Running,
            since,
            ..consumer
        };
        Ok(())
    }

    fn reach(&self, queue: QueueKind) -> Reach {
        // Under a channel limit, a queue that the limit could not reach would refuse the consumer.
        let certain = self.channel.limit != Limit::NONE || self.dialect.channel_limit_reaches_all();
        match self.dialect.rules(queue).channel_limit {
            Support::Refused(..) => Reach::Missed,
            Support::Supported if queue == QueueKind::Unknown && !certain => Reach::Unknown,
            Support::Supported => Reach::Reached,
        }
    }

    /// The windows that count a consumer's deliveries, narrowest scope first.
    pub(crate) fn windows<'a>(
        &'a self,
        consumer: &'a Consumer,
    ) -> impl Iterator<Item = (LimitScope, &'a Window)> {
        let applying = match (consumer.mode, consumer.reach) {
            // `basic.qos`: both limits are ignored under `no-ack`.
            (AckMode::NoAck, _) => 0,
            (AckMode::Manual, Reach::Missed | Reach::Unknown) => 1,
            (AckMode::Manual, Reach::Reached) => 3,
        };
        [
            (LimitScope::Consumer, &consumer.window),
            (LimitScope::Channel, &self.channel),
            (LimitScope::Connection, &self.connection.window),
        ]
        .into_iter()
        .take(applying)
    }

    pub(crate) fn limit(&self, id: ConsumerId, scope: LimitScope) -> Option<Limit> {
        let window = self
            .windows(self.consumer(id)?)
            .find(|&(other, _)| other == scope);
        Some(window.map_or(Limit::NONE, |(_, window)| window.in_force))
    }

    pub(crate) fn prefetch(&self, id: ConsumerId) -> Option<Prefetch> {
        let counts = self
            .windows(self.consumer(id)?)
            .map(|(_, window)| window.in_force.count.to_wire());
        Some(
            counts
                .filter(|&count| count != 0)
                .min()
                .map_or(Prefetch::Unlimited, Prefetch::from_wire),
        )
    }

    /// Whether the windows let a message through, whatever room the storage has.
    pub(crate) fn admit(&self, id: ConsumerId, size: BodySize) -> Result<&Consumer, Blocked> {
        if self.closed {
            return Err(Blocked::Closed);
        }
        let consumer = self.consumer(id).ok_or(Blocked::NotConsuming)?;
        if self.paused {
            return Err(Blocked::Paused);
        }
        if consumer.mode == AckMode::NoAck
            && consumer.reach == Reach::Reached
            && self.dialect.full_channel_holds_no_ack
        {
            self.channel.admit(LimitScope::Channel, size)?;
        }
        self.windows(consumer)
            .try_for_each(|(scope, window)| window.admit(scope, size))?;
        Ok(consumer)
    }

    /// The same for no message in particular: the smallest one that takes up room.
    pub(crate) fn admit_any(&self, id: ConsumerId) -> Result<&Consumer, Blocked> {
        self.admit(id, BodySize(1))
    }

    /// Whether a delivery that needs an acknowledgement may be on its way.
    pub(crate) fn any_window_has_room(&self) -> bool {
        self.consumers().any(|(id, consumer)| {
            consumer.mode == AckMode::Manual && self.admit(id, BodySize(0)).is_ok()
        })
    }

    pub(crate) fn allowance(&self, id: ConsumerId) -> Allowance {
        let Ok(consumer) = self.admit_any(id) else {
            return Allowance::Limited(0);
        };
        self.windows(consumer)
            .map(|(_, window)| window.allowance())
            .fold(Allowance::Unlimited, Ord::min)
    }
}
