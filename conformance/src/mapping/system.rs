//! The systems that a setting can belong to.

use core::fmt;

use mqtt5_flow::ReceiveMaximum;

use super::entry::{Entry, Kind, Reading};
use super::products;
use super::{Mapped, Value, ValueError, to_link_credit, to_prefetch, to_receive_maximum};
use crate::Window;

/// A protocol or a product, standing for its one setting that bounds what a consumer is sent.
///
/// The three protocols are backed by this project's machines. The products are rows of data, read
/// from their documentation and sources. A system parses from its [`name`](Self::name) and from
/// common spellings such as `AMQP 1.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum System {
    /// AMQP 1.0 `link-credit`.
    Amqp10,
    /// MQTT 5 Receive Maximum.
    Mqtt5,
    /// AMQP 0-9-1 `prefetch-count`.
    Amqp091,
    /// Kafka's `max.poll.records`.
    Kafka,
    /// Pulsar's `receiverQueueSize`.
    Pulsar,
    /// Amazon SQS's `MaxNumberOfMessages`.
    Sqs,
    /// Spring AMQP's prefetch in the simple listener container, with the default batch size.
    SpringAmqp,
    /// Spring AMQP's prefetch in the direct listener container.
    SpringAmqpDirect,
    /// Qpid JMS's prefetch.
    QpidJms,
    /// ActiveMQ Classic's queue prefetch.
    ActiveMq,
    /// Azure Service Bus's `PrefetchCount`.
    ServiceBus,
    /// NATS JetStream's `MaxAckPending`.
    Nats,
    /// Mosquitto's `max_inflight_messages`.
    Mosquitto,
    /// `prefetch-count` on a RabbitMQ quorum queue.
    RabbitMqQuorum,
    /// `prefetch-count` on a RabbitMQ stream.
    RabbitMqStream,
    /// The prefetch of a RabbitMQ shovel whose source speaks AMQP 0-9-1.
    ShovelAmqp091,
    /// The prefetch of a RabbitMQ shovel whose source speaks AMQP 1.0.
    ShovelAmqp10,
}

impl System {
    /// The three protocols.
    pub const PROTOCOLS: [Self; 3] = [Self::Amqp10, Self::Mqtt5, Self::Amqp091];

    /// Every system, the protocols first.
    pub const ALL: &'static [Self] = &[
        Self::Amqp10,
        Self::Mqtt5,
        Self::Amqp091,
        Self::Kafka,
        Self::Pulsar,
        Self::Sqs,
        Self::SpringAmqp,
        Self::SpringAmqpDirect,
        Self::QpidJms,
        Self::ActiveMq,
        Self::ServiceBus,
        Self::Nats,
        Self::Mosquitto,
        Self::RabbitMqQuorum,
        Self::RabbitMqStream,
        Self::ShovelAmqp091,
        Self::ShovelAmqp10,
    ];

    /// The short name that commands, tables and JSON use, such as `amqp10`.
    #[must_use]
    pub const fn name(self) -> &'static str {
        self.entry().name
    }

    /// The setting in words, such as `AMQP 1.0 link-credit`.
    #[must_use]
    pub const fn setting(self) -> &'static str {
        self.entry().setting
    }

    /// What the setting counts.
    #[must_use]
    pub const fn kind(self) -> Kind {
        self.entry().kind
    }

    /// Whether a machine of ours stands behind this system, and not a row of data.
    #[must_use]
    pub const fn is_protocol(self) -> bool {
        !matches!(self.entry().reading, Reading::Product(_))
    }

    /// The window that `value` gives.
    ///
    /// # Errors
    ///
    /// If the system refuses the value, or its meaning is not known.
    pub fn read(self, value: Value) -> Result<Window, ValueError> {
        match &self.entry().reading {
            // AMQP 1.0, 2.6.7: a link starts with no credit.
            Reading::LinkCredit => Ok(value.link_credit()?.map_or(Window::Stopped, Window::from)),
            // MQTT 5.0, 3.1.2.11.3: absent is 65535.
            Reading::ReceiveMaximum => {
                Ok(ReceiveMaximum::in_force(value.receive_maximum()?).into())
            }
            // AMQP 0-9-1: nothing limits a channel before its first basic.qos.
            Reading::Prefetch => Ok(value.prefetch()?.map_or(Window::Unlimited, Window::from)),
            Reading::Product(product) => product.read(value),
        }
    }

    /// The number that comes closest to `window` without letting more through.
    pub fn write(self, window: Window) -> Mapped<i64> {
        match &self.entry().reading {
            Reading::LinkCredit => to_link_credit(window).map(|n| n.to_wire().into()),
            Reading::ReceiveMaximum => to_receive_maximum(window).map(|n| n.to_wire().into()),
            Reading::Prefetch => to_prefetch(window).map(|n| n.to_wire().into()),
            Reading::Product(product) => product.write(window),
        }
    }

    const fn entry(self) -> &'static Entry {
        match self {
            Self::Amqp10 => &Entry {
                name: "amqp10",
                setting: "AMQP 1.0 link-credit",
                kind: Kind::Credit,
                reading: Reading::LinkCredit,
            },
            Self::Mqtt5 => &Entry {
                name: "mqtt5",
                setting: "MQTT 5 Receive Maximum",
                kind: Kind::Unacknowledged,
                reading: Reading::ReceiveMaximum,
            },
            Self::Amqp091 => &Entry {
                name: "amqp091",
                setting: "AMQP 0-9-1 prefetch-count",
                kind: Kind::Unacknowledged,
                reading: Reading::Prefetch,
            },
            Self::Kafka => &products::KAFKA,
            Self::Pulsar => &products::PULSAR,
            Self::Sqs => &products::SQS,
            Self::SpringAmqp => &products::SPRING_AMQP,
            Self::SpringAmqpDirect => &products::SPRING_AMQP_DIRECT,
            Self::QpidJms => &products::QPID_JMS,
            Self::ActiveMq => &products::ACTIVEMQ,
            Self::ServiceBus => &products::SERVICE_BUS,
            Self::Nats => &products::NATS,
            Self::Mosquitto => &products::MOSQUITTO,
            Self::RabbitMqQuorum => &products::RABBITMQ_QUORUM,
            Self::RabbitMqStream => &products::RABBITMQ_STREAM,
            Self::ShovelAmqp091 => &products::SHOVEL_AMQP091,
            Self::ShovelAmqp10 => &products::SHOVEL_AMQP10,
        }
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
