//! How brokers differ, as data.

use core::fmt;

use crate::{Prefetch, Qos, ReplyCode, Scope};

/// The kind of queue behind a consumer, which in RabbitMQ changes what a limit means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Default)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum QueueKind {
    /// Not known, so only what holds for every kind is assumed.
    #[default]
    Unknown,
    /// A classic queue.
    Classic,
    /// A quorum queue.
    Quorum,
    /// A stream.
    Stream,
}

/// Which deliveries one limit counts together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum LimitScope {
    /// Those of one consumer.
    Consumer,
    /// Those of all the consumers of a channel.
    Channel,
    /// Those of all the consumers of a connection.
    Connection,
}

impl fmt::Display for LimitScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Consumer => "consumer",
            Self::Channel => "channel",
            Self::Connection => "connection",
        })
    }
}

/// How a broker answers a request for a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Support {
    /// It does as asked.
    Supported,
    /// It closes the channel or the connection with this code.
    Refused(Scope, ReplyCode),
}

const NOT_IMPLEMENTED: Support = Support::Refused(Scope::Connection, ReplyCode::NOT_IMPLEMENTED);

/// The rules that depend on the kind of queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct QueueRules {
    /// Consuming with no per-consumer count.
    pub unlimited: Support,
    /// The count that such a consumer really gets.
    pub unlimited_means: Prefetch,
    /// Consuming while the channel has a limit. Where that is refused, a limit that is set later
    /// is accepted and does not reach the consumer.
    pub channel_limit: Support,
    /// Consuming with `no-ack`.
    pub no_ack: Support,
    /// `basic.get`.
    pub get: Support,
}

impl QueueRules {
    /// A queue with no rules of its own.
    pub const PLAIN: Self = Self {
        unlimited: Support::Supported,
        unlimited_means: Prefetch::Unlimited,
        channel_limit: Support::Supported,
        no_ack: Support::Supported,
        get: Support::Supported,
    };
}

/// How a broker reads `basic.qos`. For another broker, change the nearest constant:
///
/// ```
/// use amqp091_qos::{Dialect, LimitScope};
///
/// // One window for each channel, whatever `global` says.
/// let mut dialect = Dialect::SPECIFICATION;
/// dialect.with_global = LimitScope::Channel;
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Dialect {
    /// What a `basic.qos` limits when `global` is off.
    pub without_global: LimitScope,
    /// What a `basic.qos` limits when `global` is on.
    pub with_global: LimitScope,
    /// Each consumer's count until a per-consumer limit is set.
    pub default_prefetch: Prefetch,
    /// A consumer keeps the per-consumer limit that it started with.
    pub fixed_at_consume: bool,
    /// Setting a per-consumer limit lifts the channel's.
    pub consumer_limit_erases_channel_limit: bool,
    /// A no-ack consumer waits while others keep the channel's window full.
    pub full_channel_holds_no_ack: bool,
    /// A `prefetch-size` other than 0.
    pub prefetch_size: Support,
    /// `channel.flow` with `active` off.
    pub pause: Support,
    /// `basic.recover` with `requeue` off.
    pub recover_without_requeue: Support,
    /// The rules of [`QueueKind::Quorum`].
    pub quorum: QueueRules,
    /// The rules of [`QueueKind::Stream`].
    pub stream: QueueRules,
}

impl Dialect {
    /// The specification: limits on the channel and on the connection, in messages and in octets.
    pub const SPECIFICATION: Self = Self {
        without_global: LimitScope::Channel,
        with_global: LimitScope::Connection,
        default_prefetch: Prefetch::Unlimited,
        fixed_at_consume: false,
        consumer_limit_erases_channel_limit: false,
        full_channel_holds_no_ack: false,
        prefetch_size: Support::Supported,
        pause: Support::Supported,
        recover_without_requeue: Support::Supported,
        quorum: QueueRules::PLAIN,
        stream: QueueRules::PLAIN,
    };

    /// RabbitMQ from 3.7 to 4.2: limits on each new consumer and on the channel, in messages.
    pub const RABBITMQ: Self = Self {
        without_global: LimitScope::Consumer,
        with_global: LimitScope::Channel,
        default_prefetch: Prefetch::Unlimited,
        fixed_at_consume: true,
        consumer_limit_erases_channel_limit: true,
        full_channel_holds_no_ack: true,
        prefetch_size: NOT_IMPLEMENTED,
        pause: NOT_IMPLEMENTED,
        recover_without_requeue: NOT_IMPLEMENTED,
        quorum: QueueRules {
            unlimited_means: Prefetch::from_wire(2000),
            channel_limit: NOT_IMPLEMENTED,
            ..QueueRules::PLAIN
        },
        stream: QueueRules {
            unlimited: Support::Refused(Scope::Channel, ReplyCode::PRECONDITION_FAILED),
            unlimited_means: Prefetch::Unlimited,
            channel_limit: NOT_IMPLEMENTED,
            no_ack: NOT_IMPLEMENTED,
            get: NOT_IMPLEMENTED,
        },
    };

    /// RabbitMQ 4.3 as it ships, which answers `global` with `qos-ok` and treats it as off.
    pub const RABBITMQ_4_3: Self = Self {
        with_global: LimitScope::Consumer,
        ..Self::RABBITMQ
    };

    /// What `qos` limits on this broker.
    #[must_use]
    pub const fn scope_of(&self, qos: Qos) -> LimitScope {
        if qos.global {
            self.with_global
        } else {
            self.without_global
        }
    }

    pub(crate) const fn rules(&self, queue: QueueKind) -> &QueueRules {
        match queue {
            QueueKind::Unknown | QueueKind::Classic => &QueueRules::PLAIN,
            QueueKind::Quorum => &self.quorum,
            QueueKind::Stream => &self.stream,
        }
    }

    /// Whether a channel limit reaches the consumers of every kind of queue.
    pub(crate) fn channel_limit_reaches_all(&self) -> bool {
        [self.quorum, self.stream]
            .iter()
            .all(|rules| rules.channel_limit == Support::Supported)
    }
}
