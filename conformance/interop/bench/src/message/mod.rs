//! The whole path of one delivery of 64 bytes, beside each peer's codec alone on the same frames.

mod amqp091;
mod amqp10;
mod mqtt5;
mod timing;

use criterion::{Criterion, Throughput};

use crate::codecs::BATCH;

pub fn measure(criterion: &mut Criterion) {
    for (protocol, contestants) in [
        ("amqp10", amqp10::CONTESTANTS),
        ("mqtt5", mqtt5::CONTESTANTS),
        ("amqp091", amqp091::CONTESTANTS),
    ] {
        let mut group = criterion.benchmark_group(format!("message {protocol}"));
        group.throughput(Throughput::Elements(BATCH as u64));
        for (name, run) in contestants {
            group.bench_function(*name, run);
        }
    }
}
