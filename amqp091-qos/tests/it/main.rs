//! The crate's tests, through its public API.

mod codec;
mod connection;
mod field_reports;
mod machines;
mod observed;
mod peers;
mod properties;
mod reports;
mod streams;
mod tables;

use amqp091_qos::{DeliveryTag, Prefetch, Qos};

fn tag(tag: u64) -> DeliveryTag {
    DeliveryTag::from_wire(tag).unwrap()
}

/// `basic.qos` with `global` off.
fn local(count: u16) -> Qos {
    Qos::new(Prefetch::from_wire(count))
}

/// `basic.qos` with `global` on.
fn global(count: u16) -> Qos {
    Qos::global(Prefetch::from_wire(count))
}
