//! The machines' rules, one at a time.

mod confirms;
mod limits;
mod recovery;
mod resending;
mod settling;
mod storage;

use amqp091_qos::AckMode::Manual;
use amqp091_qos::QueueKind::Classic;
use amqp091_qos::{
    BodySize, ConsumerId, Dialect, Fixed, Misuse, PrefetchSize, Qos, Receiver, Sender,
    ViolationKind,
};

use crate::{local, tag};

pub const A: ConsumerId = ConsumerId(0);
pub const B: ConsumerId = ConsumerId(1);
const SMALL: BodySize = BodySize(1);

pub fn would_violate<T: std::fmt::Debug>(result: Result<T, Misuse>) -> ViolationKind {
    match result {
        Err(Misuse::WouldViolate(violation)) => violation.kind(),
        other => panic!("{other:?}"),
    }
}

pub fn sized(octets: u32) -> Qos {
    Qos {
        prefetch_size: PrefetchSize::from_wire(octets),
        ..local(0)
    }
}

/// A broker with consumer `A` running under `qos`.
fn broker(dialect: Dialect, qos: Qos) -> Sender<Fixed<4>, Fixed<2>> {
    let mut sender = Sender::new(dialect);
    _ = sender.on_qos(qos).unwrap();
    _ = sender.on_consume(A, Manual, Classic).unwrap();
    sender
}

/// A client with consumer `A` running under `qos`, and tags up to `delivered` outstanding.
pub fn client(dialect: Dialect, qos: Qos, delivered: u64) -> Receiver<Fixed<4>, Fixed<2>> {
    let mut receiver = Receiver::new(dialect);
    _ = receiver.sent_qos(qos).unwrap();
    receiver.on_qos_ok();
    _ = receiver.sent_consume(A, Manual, Classic).unwrap();
    (1..=delivered).for_each(|n| receiver.on_deliver(A, tag(n)).unwrap());
    receiver
}
