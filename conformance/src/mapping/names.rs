//! The ways in which people write a system's name.

use core::{fmt, str::FromStr};

use super::System;

/// Spellings besides [`System::name`]. Case, spaces and punctuation never matter.
const ALIASES: &[(&str, System)] = &[
    ("amqp 1", System::Amqp10),
    ("amqp v1", System::Amqp10),
    ("amqp v1.0", System::Amqp10),
    ("amqp 1.0.0", System::Amqp10),
    ("amqp10-flow", System::Amqp10),
    ("mqtt", System::Mqtt5),
    ("mqtt 5.0", System::Mqtt5),
    ("mqtt v5", System::Mqtt5),
    ("mqtt v5.0", System::Mqtt5),
    ("mqtt5-flow", System::Mqtt5),
    ("amqp 0.9", System::Amqp091),
    ("amqp v0.9.1", System::Amqp091),
    ("amqp091-qos", System::Amqp091),
    ("rabbitmq classic", System::Amqp091),
    ("apache kafka", System::Kafka),
    ("apache pulsar", System::Pulsar),
    ("amazon sqs", System::Sqs),
    ("aws sqs", System::Sqs),
    ("spring", System::SpringAmqp),
    ("activemq classic", System::ActiveMq),
    ("azure service bus", System::ServiceBus),
    ("jetstream", System::Nats),
    ("nats jetstream", System::Nats),
    ("quorum", System::RabbitMqQuorum),
    ("quorum queue", System::RabbitMqQuorum),
    ("rabbitmq quorum queue", System::RabbitMqQuorum),
    ("stream", System::RabbitMqStream),
    ("rabbitmq streams", System::RabbitMqStream),
];

/// Names that are close to a system's, and why they are not taken for it.
const NEAR_MISSES: &[(&[&str], &str)] = &[
    (
        &["amqp"],
        "say which AMQP, amqp10 or amqp091: they read 0 in opposite ways",
    ),
    (
        &["rabbitmq"],
        "say which: amqp091, amqp10, mqtt5, rabbitmq-quorum or rabbitmq-stream",
    ),
    (
        &["shovel", "rabbitmq shovel"],
        "say which source: shovel-amqp091 or shovel-amqp10",
    ),
    (
        &["mqtt 3", "mqtt 3.1", "mqtt 3.1.1"],
        "MQTT has no Receive Maximum before version 5",
    ),
];

/// A name that is no [`System`]'s. It displays what to write instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnknownSystem {
    hint: Option<&'static str>,
}

impl FromStr for System {
    type Err = UnknownSystem;

    fn from_str(text: &str) -> Result<Self, UnknownSystem> {
        let is = |name: &str| letters(name).eq(letters(text));
        let names = Self::ALL.iter().map(|system| (system.name(), *system));
        let mut names = names.chain(ALIASES.iter().copied());
        let found = names.find_map(|(name, system)| is(name).then_some(system));
        found.ok_or_else(|| {
            let near = |(names, _): &&(&[&str], _)| names.iter().any(|name| is(name));
            let hint = NEAR_MISSES.iter().find(near).map(|(_, hint)| *hint);
            UnknownSystem { hint }
        })
    }
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    let letters = name.chars().filter(|c| c.is_alphanumeric());
    letters.map(|c| c.to_ascii_lowercase())
}

impl fmt::Display for UnknownSystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(hint) = self.hint {
            return f.write_str(hint);
        }
        let mut separator = "the known systems are";
        for system in System::ALL {
            write!(f, "{separator} {system}")?;
            separator = ",";
        }
        Ok(())
    }
}

impl core::error::Error for UnknownSystem {}
