//! The three protocols, as a command line names them and as a socket carries them.

use std::fmt;

use anyhow::Result;
use bytes::{Bytes, BytesMut};
use flow_conformance::System;

/// The largest frame that is taken, and announced where the protocol lets it be.
pub const MAX_FRAME: u32 = 128 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Protocol {
    /// AMQP 1.0
    #[value(name = "amqp10")]
    Amqp10,
    /// MQTT 5
    #[value(name = "mqtt5", alias = "mqtt")]
    Mqtt5,
    /// AMQP 0-9-1
    #[value(name = "amqp091", alias = "amqp")]
    Amqp091,
}

impl Protocol {
    pub fn system(self) -> System {
        match self {
            Self::Amqp10 => System::Amqp10,
            Self::Mqtt5 => System::Mqtt5,
            Self::Amqp091 => System::Amqp091,
        }
    }

    /// What its URLs start with, without TLS.
    pub fn scheme(self) -> &'static str {
        match self {
            Self::Amqp10 => "amqp10",
            Self::Mqtt5 => "mqtt",
            Self::Amqp091 => "amqp",
        }
    }

    /// Takes one whole frame off a buffer.
    pub fn split(self, buffer: &mut BytesMut) -> Result<Option<Bytes>> {
        use {amqp10_flow::wire as amqp10, amqp091_qos::wire as amqp091, mqtt5_flow::wire as mqtt};
        Ok(match self {
            Self::Amqp10 => amqp10::split(buffer, amqp10::MaxSize::new(MAX_FRAME))?,
            Self::Mqtt5 => mqtt::split(buffer, mqtt::MaxSize::new(MAX_FRAME))?,
            Self::Amqp091 => amqp091::split(buffer, amqp091::MaxSize::new(MAX_FRAME))?,
        })
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Amqp10 => "AMQP 1.0",
            Self::Mqtt5 => "MQTT 5",
            Self::Amqp091 => "AMQP 0-9-1",
        })
    }
}
