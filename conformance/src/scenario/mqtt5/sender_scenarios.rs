//! What an MQTT 5 sender is put through.

use alloc::{vec, vec::Vec};

use super::sender::*;
use crate::scenario::script::{Script, closed, code};

const SUCCESS: u8 = 0;
const NO_SUBSCRIBERS: u8 = 0x10;
const NOT_AUTHORIZED: u8 = 0x87;
const NOT_FOUND: u8 = 0x92;

pub fn scripts() -> Vec<Script<Seen>> {
    [limits(), releases(), reconnects()]
        .into_iter()
        .flatten()
        .collect()
}

fn limits() -> Vec<Script<Seen>> {
    vec![
        Script::new(
            "keeps-to-the-limit",
            "3.3.4",
            "A message beyond Receive Maximum waits for an acknowledgement.",
        )
        .report("https://github.com/dotnet/MQTTnet/pull/2265")
        .then(connect(1))
        .then(queue(3, 1))
        .opens(PUBLISHES, 1)
        .then(puback(1, SUCCESS))
        .opens(PUBLISHES, 1),
        Script::new(
            "absent-is-65535",
            "3.2.2.3.3",
            "A peer that announces no Receive Maximum allows 65,535.",
        )
        .report("https://github.com/ntex-rs/ntex-mqtt/pull/100")
        .then(connect(None))
        .then(queue(5, 1))
        .opens(PUBLISHES, 5),
        Script::new(
            "zero-is-an-error",
            "3.1.2.11.3",
            "Receive Maximum 0 is a Protocol Error.",
        )
        .report("https://github.com/rabbitmq/rabbitmq-server/pull/17057")
        .then(connect(0))
        .must(closed(true))
        .under("4.13.1")
        .should(code(0x82_u8)),
        Script::new(
            "own-limit-is-no-wider",
            "3.3.4",
            "A local setting above the peer's limit does not replace it.",
        )
        .report("https://github.com/eclipse-mosquitto/mosquitto/issues/3002")
        .then(set_own_limit(20))
        .then(connect(10))
        .then(queue(25, 1))
        .opens(PUBLISHES, 10),
        Script::new(
            "one-quota-for-both-qos",
            "4.9",
            "QoS 1 and QoS 2 share one quota.",
        )
        .then(connect(2))
        .then(queue(1, 1))
        .opens(PUBLISHES, 1)
        .then(queue(2, 2))
        .fills(PUBLISHES, 1),
        Script::new(
            "qos0-takes-no-quota",
            "4.9",
            "QoS 0 leaves the quota as it is.",
        )
        .then(connect(1))
        .then(queue(3, 0))
        .then(queue(2, 1))
        .opens(PUBLISHES, 1),
        Script::new(
            "subscribe-takes-no-quota",
            "4.9",
            "SUBSCRIBE takes no quota, and SUBACK returns none.",
        )
        .report("https://github.com/espressif/esp-mqtt/issues/317")
        .then(is_client())
        .then(connect(1))
        .then(subscribe())
        .must(SUBSCRIBES.equals(1))
        .then(queue(2, 1))
        .opens(PUBLISHES, 1)
        .then(suback(1))
        .must(PUBLISHES.equals(0)),
        Script::new(
            "subscribe-passes-a-full-window",
            "3.3.4",
            "A full window delays no packet but PUBLISH.",
        )
        .then(is_client())
        .then(connect(1))
        .then(queue(2, 1))
        .opens(PUBLISHES, 1)
        .then(subscribe())
        .must(SUBSCRIBES.equals(1)),
        Script::new(
            "identifiers-are-not-slots",
            "2.2.1",
            "The limit bounds how many identifiers are in use, not their values.",
        )
        .then(connect(2))
        .then(queue(3, 1))
        .opens(PUBLISHES, 2)
        .then(puback(2, SUCCESS))
        .must(ID_CLASHES.equals(0))
        .under("4.9")
        .fills(PUBLISHES, 1),
        Script::new(
            "identifier-is-held-until-pubcomp",
            "2.2.1",
            "A QoS 2 identifier is in use until its PUBCOMP.",
        )
        .then(connect(2))
        .then(queue(3, 2))
        .opens(PUBLISHES, 2)
        .then_all([pubrec(1, SUCCESS), pubrec(2, SUCCESS), pubcomp(2, SUCCESS)])
        .must(ID_CLASHES.equals(0))
        .under("4.9")
        .fills(PUBLISHES, 1),
    ]
}

fn releases() -> Vec<Script<Seen>> {
    vec![
        Script::new(
            "pubcomp-returns-quota",
            "4.9",
            "At QoS 2 the quota comes back with PUBCOMP, and PUBREL needs none.",
        )
        .then(connect(1))
        .then(queue(2, 2))
        .opens(PUBLISHES, 1)
        .then(pubrec(1, SUCCESS))
        .must(PUBLISHES.equals(0))
        .must(PUBRELS.lists([1]))
        .then(pubcomp(1, SUCCESS))
        .opens(PUBLISHES, 1),
        Script::new(
            "refused-pubrec-returns-quota",
            "4.9",
            "A PUBREC of 0x80 or above returns the quota.",
        )
        .report("https://github.com/bytebeamio/rumqtt/issues/1060")
        .then(connect(2))
        .then(queue(2, 2))
        .opens(PUBLISHES, 2)
        .then_all([1, 2].map(|exchange| pubrec(exchange, NOT_AUTHORIZED)))
        .then(queue(3, 2))
        .opens(PUBLISHES, 2),
        Script::new(
            "refused-pubrec-ends-the-exchange",
            "4.3.3",
            "No PUBREL follows a PUBREC of 0x80 or above.",
        )
        .report("https://github.com/eclipse-paho/paho.mqtt.python/pull/956")
        .then(connect(2))
        .then(queue(1, 2))
        .opens(PUBLISHES, 1)
        .then(pubrec(1, NOT_AUTHORIZED))
        .must(PUBRELS.lists([])),
        Script::new(
            "no-subscribers-is-a-success",
            "4.3.3",
            "PUBREC 0x10 is answered by PUBREL, and returns no quota.",
        )
        .then(is_client())
        .then(connect(1))
        .then(queue(2, 2))
        .opens(PUBLISHES, 1)
        .then(pubrec(1, NO_SUBSCRIBERS))
        .must(PUBRELS.lists([1]))
        .under("4.9")
        .must(PUBLISHES.equals(0)),
        Script::new(
            "refused-puback-returns-quota",
            "4.9",
            "A PUBACK returns the quota whatever its reason code.",
        )
        .then(connect(1))
        .then(queue(2, 1))
        .opens(PUBLISHES, 1)
        .then(puback(1, NOT_AUTHORIZED))
        .opens(PUBLISHES, 1),
        Script::new(
            "failed-pubcomp-returns-quota",
            "4.9",
            "A PUBCOMP returns the quota whatever its reason code.",
        )
        .then(connect(1))
        .then(queue(2, 2))
        .opens(PUBLISHES, 1)
        .then(pubrec(1, SUCCESS))
        .must(PUBRELS.lists([1]))
        .then(pubcomp(1, NOT_FOUND))
        .opens(PUBLISHES, 1),
        Script::new(
            "repeated-puback-returns-nothing",
            "4.9",
            "The quota never rises above its initial value.",
        )
        .then(connect(2))
        .then(queue(1, 1))
        .opens(PUBLISHES, 1)
        .then(puback(1, SUCCESS))
        .then(puback(1, SUCCESS))
        .may_close()
        .then(queue(3, 1))
        .opens(PUBLISHES, 2),
        Script::new(
            "failed-write-costs-nothing",
            "4.9",
            "A PUBLISH that never left takes no quota.",
        )
        .report("https://github.com/ukemp/ktor-mqtt/pull/27")
        .then_all([connect(2), fail_write(1), fail_write(1)])
        .then(queue(3, 1))
        .opens(PUBLISHES, 2),
    ]
}

fn reconnects() -> Vec<Script<Seen>> {
    vec![
        Script::new(
            "resends-take-quota",
            "4.9",
            "Resent and new messages share the new connection's quota.",
        )
        .report("https://github.com/eclipse-mosquitto/mosquitto/issues/1822")
        .then(connect(10))
        .then(queue(10, 1))
        .opens(PUBLISHES, 10)
        .then(reconnect(10, true))
        .opens(PUBLISHES, 10)
        .then(queue(5, 1))
        .must(PUBLISHES.equals(0)),
        Script::new(
            "resends-keep-to-a-lower-limit",
            "4.9",
            "What does not fit the new connection's limit waits, even if it was sent before.",
        )
        .then(connect(3))
        .then(queue(3, 1))
        .opens(PUBLISHES, 3)
        .then(reconnect(1, true))
        .opens(PUBLISHES, 1),
        Script::new(
            "quota-starts-afresh",
            "4.9",
            "The quota is not session state, so a spent one does not stall the next connection.",
        )
        .report("https://github.com/halfgaar/FlashMQ/issues/173")
        .then(connect(1))
        .then(queue(1, 1))
        .opens(PUBLISHES, 1)
        .then(reconnect(4, true))
        .must(RESENT.lists([1]))
        .then(puback(1, SUCCESS))
        .then(queue(5, 1))
        .opens(PUBLISHES, 4),
        Script::new(
            "limit-is-not-remembered",
            "3.2.2.3.3",
            "A connection with no Receive Maximum does not inherit the last one's.",
        )
        .then(connect(1))
        .then(reconnect(None, false))
        .then(queue(5, 1))
        .opens(PUBLISHES, 5),
        Script::new(
            "new-session-frees-everything",
            "3.2.2.1.1",
            "With no session, every identifier is free and nothing is resent.",
        )
        .report("https://github.com/bytebeamio/rumqtt/issues/1056")
        .then(connect(2))
        .then(queue(3, 1))
        .opens(PUBLISHES, 2)
        .then(puback(2, SUCCESS))
        .then(reconnect(2, false))
        .must(DUPS.lists([]))
        .must(PUBLISHES.at_most(1))
        .under("4.9")
        .then(queue(1, 1))
        .must(PUBLISHES.equals(1)),
        Script::new(
            "resends-have-dup",
            "3.3.1.1",
            "A resent PUBLISH has its old identifier and DUP set.",
        )
        .then(connect(2))
        .then(queue(1, 1))
        .opens(PUBLISHES, 1)
        .must(DUPS.lists([]))
        .then(reconnect(2, true))
        .must(DUPS.lists([1]))
        .under("4.4")
        .must(RESENT.lists([1])),
        Script::new(
            "resends-keep-their-order",
            "4.6",
            "A client resends in the order that it first sent.",
        )
        .then(is_client())
        .then(connect(2))
        .then(queue(3, 1))
        .opens(PUBLISHES, 2)
        .then(puback(1, SUCCESS))
        .fills(PUBLISHES, 1)
        .then(reconnect(2, true))
        .fills(PUBLISHES, 2)
        .must(RESENT.lists([2, 3])),
        Script::new(
            "carried-pubrel-holds-a-slot",
            "3.3.4",
            "After PUBREC only the PUBREL is resent, and its PUBCOMP does not widen the window.",
        )
        .then(connect(2))
        .then(queue(1, 2))
        .opens(PUBLISHES, 1)
        .then(pubrec(1, SUCCESS))
        .must(PUBRELS.lists([1]))
        .under("4.4")
        .then(reconnect(2, true))
        .must(PUBRELS.lists([1]))
        .must(PUBLISHES.equals(0))
        .under("3.3.4")
        .then(queue(3, 1))
        .must(PUBLISHES.at_most(2))
        .policy(PUBLISHES.equals(1))
        .then(pubcomp(1, SUCCESS))
        .fills(PUBLISHES, 1),
    ]
}
