//! Tells a port that speaks something else from a broker that says no.

use flow_conformance::monitor::Side;

use super::run_state::RunState;
use crate::interrupt;
use crate::net::Protocol;

/// Adds to the error of a run's first experiment what the port's first bytes suggest.
pub fn explain(run: &RunState, error: anyhow::Error) -> anyhow::Error {
    let tapes = run.tapes.borrow();
    if tapes.is_empty() || interrupt::is_interrupted() {
        return error;
    }
    let received = tapes
        .iter()
        .flatten()
        .filter(|chunk| chunk.from == Side::Server);
    let answer: Vec<u8> = received
        .flat_map(|chunk| &chunk.bytes)
        .copied()
        .take(8)
        .collect();
    let (target, protocol) = (&run.target, run.target.protocol);
    let other = match (protocol, answer.as_slice()) {
        (_, []) => {
            let tls = if target.tls { "" } else { " without TLS" };
            return error.context(format!(
                "{target} sent nothing; does it speak {protocol}{tls}?"
            ));
        }
        (Protocol::Mqtt5, [0x20, 2, ..]) => "MQTT 3, which has no Receive Maximum",
        (Protocol::Mqtt5, [0x20, ..])
        | (Protocol::Amqp091, [1, 0, 0, ..])
        | (Protocol::Amqp10, [b'A', b'M', b'Q', b'P', 0 | 3, 1, 0, 0]) => return error,
        (_, b"AMQP\x00\x00\x09\x01") => "AMQP 0-9-1 (amqp://)",
        (_, [b'A', b'M', b'Q', b'P', 2, 1, 0, 0] | [0x15 | 0x16, 3, ..]) => {
            "TLS (mqtts://, amqps:// or amqp10s://)"
        }
        (_, [b'A', b'M', b'Q', b'P', _, 1, 0, 0]) => "AMQP 1.0 (amqp10://)",
        (_, [0x20, 2 | 3, ..]) => "MQTT (mqtt://)",
        (_, [b'H', b'T', b'T', b'P', ..]) => "HTTP",
        _ => "something else",
    };
    anyhow::anyhow!("{target} does not speak {protocol}: it answered in {other}")
}
