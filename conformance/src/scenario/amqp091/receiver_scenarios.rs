//! What an AMQP 0-9-1 client is put through.

use alloc::{vec, vec::Vec};

use super::receiver::*;
use crate::scenario::Value;
use crate::scenario::script::{self, closed};

type Script = script::Script<Seen>;

const COUNT: &str = "basic.qos prefetch-count";

impl Script {
    /// A consumer with a full window.
    fn full(self, window: u32) -> Self {
        self.then(consume(window))
            .then_all((1..=window).map(|number| on_deliver(number, number.into())))
    }
}

pub fn scripts() -> Vec<Script> {
    vec![
        Script::new("qos-comes-before-consume", "basic.qos", "The limit is set before the consumer starts.")
            .then(consume(10)).policy(PREFETCH.equals(10)),
        Script::new("none-is-not-zero", COUNT, "An application that wants no messages is not given prefetch-count 0, which is all of them.")
            .report("https://github.com/wagslane/go-rabbitmq/issues/113")
            .then(consume(0)).may_close().policy(PREFETCH.is(Value::Absent)),
        Script::new("too-wide-is-not-unlimited", COUNT, "A window above 65,535 stays a limit.")
            .report("https://github.com/celery/celery/issues/3267")
            .then(consume(65_536)).policy(closed(false)).policy(PREFETCH.equals(65_535)),
        Script::new("resizing-reaches-the-consumer", "basic.qos global", "A new window takes effect, though RabbitMQ fixes a consumer's limit when it starts.")
            .report("https://github.com/celery/celery/pull/10253")
            .then(consume(1))
            .then(set_window(8)).policy(PREFETCH.equals(8)),
        Script::new("qos-is-sent-again", "basic.qos", "A new channel has no limit, so the limit is set again before consuming.")
            .report("https://github.com/smallrye/smallrye-reactive-messaging/issues/2084")
            .then(consume(10))
            .then(reconnect()).policy(PREFETCH.equals(10)),
        Script::new("second-ack-is-dropped", "basic.ack", "A delivery is acknowledged once, as a second ack closes the channel.")
            .full(2)
            .then(ack(1, 1)).policy(ACKED.lists([1]))
            .then(ack(1, 1)).must(ACKED.lists([])),
        Script::new("nack-all-voids-the-tags", "basic.ack", "A delivery that was given back with the rest is not acknowledged.")
            .report("https://github.com/amqp-rs/lapin/issues/155")
            .full(3)
            .then_all([nack_all(), ack(2, 2)]).must(ACKED.lists([]))
            .then_all([on_deliver(4, 4), ack(4, 4)]).policy(ACKED.lists([4])),
        Script::new("recover-voids-the-tags", "basic.ack", "A delivery from before basic.recover is not acknowledged.")
            .report("https://github.com/amqp-rs/lapin/issues/155")
            .full(3)
            .then_all([recover(), ack(2, 2)]).must(ACKED.lists([]))
            .then_all([on_deliver(4, 4), ack(4, 4)]).policy(ACKED.lists([4])),
        Script::new("old-tags-are-dropped", "domain delivery-tag", "A delivery from an earlier channel is not acknowledged, under tag 0 or any other.")
            .report("https://github.com/rabbitmq/rabbitmq-java-client/pull/343")
            .full(5)
            .then_all([reconnect(), ack(5, 5)]).must(ACKED.lists([])),
        Script::new("old-tag-is-not-the-new-one", "domain delivery-tag", "An old delivery's ack does not fall on the new channel's delivery with the same tag.")
            .full(1)
            .then_all([reconnect(), on_deliver(2, 1), ack(1, 1)]).must(ACKED.lists([]))
            .then(ack(2, 1)).policy(ACKED.lists([1])),
        Script::new("resent-deliveries-stand", "basic.recover requeue", "Deliveries that a broker sends again before basic.recover-ok can be acknowledged.")
            .edition(2)
            .full(2)
            .then_all([recover_without_requeue(), on_deliver(3, 3), on_deliver(4, 4), on_recover_ok()])
            .then(ack(3, 3)).policy(ACKED.lists([3]))
            .then(ack(4, 4)).policy(ACKED.lists([4])),
        Script::new("binary-routing-key-is-survived", "4.2.5.3", "A delivery whose routing key is not UTF-8, which any publisher can cause, can still be acknowledged.")
            .edition(2)
            .then(consume(2))
            .then(on_deliver_bytes(1, 1)).may_close().policy(closed(false))
            .then(ack(1, 1)).policy(ACKED.lists([1])),
    ]
}
