//! What an MQTT 5 receiver is put through.

use alloc::{vec, vec::Vec};

use super::receiver::*;
use crate::scenario::script::{Script, closed, code};

const SUCCESS: u8 = 0;
const NOT_AUTHORIZED: u8 = 0x87;
const RECEIVE_MAXIMUM_EXCEEDED: u8 = 0x93;

pub fn scripts() -> Vec<Script<Seen>> {
    let (first, second) = (message(1, 1, 7), message(2, 1, 8));
    let exact = message(1, 2, 7);
    vec![
        Script::new("a-full-window-is-legal", "3.3.4", "Exactly Receive Maximum may be unacknowledged, and PUBACK makes room.")
            .then_all([connect(2), publish(first), publish(second)])
            .then(acknowledge(first, SUCCESS)).must(PUBACKS.lists([7]))
            .then(publish(message(3, 1, 9))).must(DELIVERED.lists([1, 2, 3])),
        Script::new("overrun-disconnects", "3.3.4", "One more than Receive Maximum ends the connection with 0x93.")
            .then_all([connect(1), publish(first), publish(second)])
            .must(closed(true)).must(code(RECEIVE_MAXIMUM_EXCEEDED)),
        Script::new("qos0-is-not-counted", "3.3.4", "QoS 0 neither fills the window nor overruns it.")
            .then_all([connect(1), publish(message(1, 0, 0)), publish(second)])
            .then(publish(message(3, 0, 0))).must(DELIVERED.lists([1, 2, 3])),
        Script::new("pubrec-frees-nothing", "3.3.4", "A QoS 2 message counts until its PUBCOMP.")
            .then_all([connect(1), publish(exact)])
            .then(acknowledge(exact, SUCCESS)).must(PUBRECS.lists([7]))
            .then(publish(second)).must(closed(true)).must(code(RECEIVE_MAXIMUM_EXCEEDED)),
        Script::new("pubcomp-frees-the-slot", "4.3.3", "After PUBCOMP the slot is free, and the identifier means a new message.")
            .then_all([connect(1), publish(exact)])
            .then(acknowledge(exact, SUCCESS)).must(PUBRECS.lists([7]))
            .then(pubrel(7)).must(PUBCOMPS.lists([7]))
            .then(publish(message(2, 2, 7))).must(DELIVERED.lists([1, 2])),
        Script::new("refusal-frees-the-slot", "4.9", "A PUBREC of 0x80 or above frees the slot.")
            .then_all([connect(1), publish(exact)])
            .then(acknowledge(exact, NOT_AUTHORIZED)).must(PUBRECS.lists([7]))
            .then(publish(second)).must(DELIVERED.lists([1, 2])),
        Script::new("repeat-is-not-delivered", "4.3.3", "A QoS 2 message that comes again before PUBREL gets a PUBREC, and is not delivered twice.")
            .then_all([connect(1), publish(exact)])
            .then(acknowledge(exact, SUCCESS)).must(PUBRECS.lists([7]))
            .then(reconnect(1, true))
            .then(publish(repeat(2, exact))).must(DELIVERED.lists([1])).must(PUBRECS.lists([7])),
        Script::new("every-pubrel-is-answered", "4.3.3", "A PUBREL gets its PUBCOMP even if the last connection finished the exchange.")
            .then_all([connect(1), publish(exact), acknowledge(exact, SUCCESS)])
            .then(pubrel(7)).must(PUBCOMPS.lists([7]))
            .then(reconnect(1, true))
            .then(pubrel(7)).must(PUBCOMPS.lists([7])),
        Script::new("acks-keep-their-order", "4.6", "A client acknowledges in the order that messages came, however they finish.")
            .then_all([is_client(), connect(2), publish(first), publish(second)])
            .then(acknowledge(second, SUCCESS)).must(PUBACKS.lists([]))
            .then(acknowledge(first, SUCCESS)).must(PUBACKS.lists([7, 8])),
        Script::new("window-starts-afresh", "4.9", "What the last connection left unacknowledged does not count against this one.")
            .then_all([connect(1), publish(first), reconnect(1, false)])
            .then(publish(second)).must(DELIVERED.lists([1, 2])),
        Script::new("stale-ack-is-held", "4.4", "A message from an earlier connection is acknowledged only once it has come again.")
            .report("https://github.com/hivemq/hivemq-mqtt-client/pull/428")
            .then_all([connect(2), publish(first), reconnect(2, true)])
            .then(acknowledge(first, SUCCESS)).must(PUBACKS.lists([]))
            .then(publish(repeat(2, first))).policy(DELIVERED.lists([1, 2]))
            .then(acknowledge(repeat(2, first), SUCCESS)).must(PUBACKS.lists([7])),
        Script::new("live-repeat-is-answered", "4.3.3", "A QoS 2 message that a peer resends without reconnecting gets another PUBREC, takes no second slot, and is not delivered twice.")
            .edition(2)
            .then_all([connect(1), publish(exact)])
            .then(acknowledge(exact, SUCCESS)).must(PUBRECS.lists([7]))
            .then(publish(repeat(2, exact))).may_close().must(DELIVERED.lists([1])).policy(PUBRECS.lists([7])),
        Script::new("repeated-pubrel-is-answered", "4.3.3", "A PUBREL that a peer resends without reconnecting gets another PUBCOMP.")
            .edition(2)
            .then_all([connect(1), publish(exact), acknowledge(exact, SUCCESS)])
            .then(pubrel(7)).must(PUBCOMPS.lists([7]))
            .then(pubrel(7)).may_close().policy(PUBCOMPS.lists([7])),
        Script::new("reuse-keeps-the-first-message", "3.4.2.1", "When a peer reuses an identifier, the first message with it can still be accepted.")
            .edition(2)
            .then_all([connect(2), publish(first)])
            .then(publish(message(2, 1, 7))).may_close()
            .then(acknowledge(first, SUCCESS)).policy(ACCEPTED.lists([7])),
    ]
}
