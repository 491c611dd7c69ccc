//! What other systems make of a number, as data.
//!
//! Each row comes from the product's documentation or sources, which its comment names. What they
//! leave open is `UNCONFIRMED`.

use super::ValueError;
use super::entry::{Entry, Kind, Product, REFUSED, Reading, UNCONFIRMED, up_to};
use crate::Window;

/// The largest 32-bit signed integer, the type of most of these settings.
const INT: u32 = i32::MAX.unsigned_abs();

/// `ConsumerConfig.java`.
pub const KAFKA: Entry = Entry {
    name: "kafka",
    setting: "Kafka max.poll.records",
    kind: Kind::Batch,
    reading: Reading::Product(Product {
        absent: up_to(500),
        zero: REFUSED,
        negative: REFUSED,
        largest: INT,
        above: &[],
    }),
};

/// `ConsumerBuilderImpl.java`.
pub const PULSAR: Entry = Entry {
    name: "pulsar",
    setting: "Pulsar receiverQueueSize",
    kind: Kind::Buffer,
    reading: Reading::Product(Product {
        absent: up_to(1000),
        zero: Ok(Window::OnDemand),
        negative: REFUSED,
        largest: INT,
        above: &[],
    }),
};

/// The `ReceiveMessage` reference gives the range as 1 to 10.
pub const SQS: Entry = Entry {
    name: "sqs",
    setting: "SQS MaxNumberOfMessages",
    kind: Kind::Batch,
    reading: Reading::Product(Product {
        absent: up_to(1),
        zero: REFUSED,
        negative: REFUSED,
        largest: 10,
        above: &[],
    }),
};

/// `SimpleMessageListenerContainer.java` raises the prefetch to the batch size, 1 by default.
pub const SPRING_AMQP: Entry = Entry {
    name: "spring-amqp",
    setting: "Spring AMQP prefetch",
    kind: Kind::Unacknowledged,
    reading: Reading::Product(Product {
        absent: up_to(250),
        zero: up_to(1),
        negative: up_to(1),
        largest: 65_535,
        above: &[(INT, UNCONFIRMED)],
    }),
};

/// `DirectMessageListenerContainer.java` raises it only to 0, which reaches the broker.
pub const SPRING_AMQP_DIRECT: Entry = Entry {
    name: "spring-amqp-direct",
    setting: "Spring AMQP direct prefetch",
    kind: Kind::Unacknowledged,
    reading: Reading::Product(Product {
        absent: up_to(250),
        zero: Ok(Window::Unlimited),
        negative: Ok(Window::Unlimited),
        largest: 65_535,
        above: &[(INT, UNCONFIRMED)],
    }),
};

/// `JmsDefaultPrefetchPolicy.java`, with the default `maxPrefetchSize`.
pub const QPID_JMS: Entry = Entry {
    name: "qpid-jms",
    setting: "Qpid JMS prefetch",
    kind: Kind::Buffer,
    reading: Reading::Product(Product {
        absent: up_to(1000),
        zero: Ok(Window::OnDemand),
        negative: UNCONFIRMED,
        largest: 32_767,
        above: &[(INT, up_to(32_767))],
    }),
};

/// `ActiveMQPrefetchPolicy.java`.
pub const ACTIVEMQ: Entry = Entry {
    name: "activemq",
    setting: "ActiveMQ Classic prefetch",
    kind: Kind::Unacknowledged,
    reading: Reading::Product(Product {
        absent: up_to(1000),
        zero: Ok(Window::OnDemand),
        negative: UNCONFIRMED,
        largest: 32_767,
        above: &[(INT, up_to(32_767))],
    }),
};

/// The .NET client's `ServiceBusReceiverOptions.cs`. `largest` is only the bound of its type.
pub const SERVICE_BUS: Entry = Entry {
    name: "service-bus",
    setting: "Service Bus PrefetchCount",
    kind: Kind::Buffer,
    reading: Reading::Product(Product {
        absent: Ok(Window::OnDemand),
        zero: Ok(Window::OnDemand),
        negative: REFUSED,
        largest: INT,
        above: &[],
    }),
};

/// `server/consumer.go`, with no stream, account or server limit.
pub const NATS: Entry = Entry {
    name: "nats",
    setting: "NATS MaxAckPending",
    kind: Kind::Unacknowledged,
    reading: Reading::Product(Product {
        absent: up_to(1000),
        zero: up_to(1000),
        negative: Ok(Window::Unlimited),
        largest: INT,
        above: &[(u32::MAX, UNCONFIRMED)],
    }),
};

/// `src/conf.c` in 2.0.20 turns 65535 and negative numbers into 0.
pub const MOSQUITTO: Entry = Entry {
    name: "mosquitto",
    setting: "Mosquitto max_inflight_messages",
    kind: Kind::Unacknowledged,
    reading: Reading::Product(Product {
        absent: up_to(20),
        zero: Ok(Window::Unlimited),
        negative: Ok(Window::Unlimited),
        largest: 65_534,
        above: &[(65_535, Ok(Window::Unlimited))],
    }),
};

/// `rabbit_quorum_queue.erl` replaces 0, and only 0, with 2000.
pub const RABBITMQ_QUORUM: Entry = Entry {
    name: "rabbitmq-quorum",
    setting: "RabbitMQ quorum queue prefetch",
    kind: Kind::Unacknowledged,
    reading: Reading::Product(Product {
        absent: up_to(2000),
        zero: up_to(2000),
        negative: REFUSED,
        largest: 65_535,
        above: &[],
    }),
};

/// `rabbit_stream_queue.erl` refuses a consumer that has no prefetch.
pub const RABBITMQ_STREAM: Entry = Entry {
    name: "rabbitmq-stream",
    setting: "RabbitMQ stream prefetch",
    kind: Kind::Unacknowledged,
    reading: Reading::Product(Product {
        absent: Err(ValueError::Required),
        zero: REFUSED,
        negative: REFUSED,
        largest: 65_535,
        above: &[],
    }),
};

/// `rabbit_amqp091_shovel.erl` sends the number as `basic.qos`.
pub const SHOVEL_AMQP091: Entry = Entry {
    name: "shovel-amqp091",
    setting: "RabbitMQ shovel prefetch (0-9-1 source)",
    kind: Kind::Unacknowledged,
    reading: Reading::Product(Product {
        absent: up_to(1000),
        zero: Ok(Window::Unlimited),
        negative: REFUSED,
        largest: 65_535,
        above: &[(u32::MAX, UNCONFIRMED)],
    }),
};

/// `rabbit_amqp10_shovel.erl` grants the same number as link credit. RabbitMQ 4 cannot grant 0: the
/// shovel crashes and restarts, as seen on 4.2.5.
pub const SHOVEL_AMQP10: Entry = Entry {
    name: "shovel-amqp10",
    setting: "RabbitMQ shovel prefetch (1.0 source)",
    kind: Kind::Credit,
    reading: Reading::Product(Product {
        absent: up_to(1000),
        zero: Err(ValueError::Crashes),
        negative: UNCONFIRMED,
        largest: INT,
        above: &[(u32::MAX, UNCONFIRMED)],
    }),
};
