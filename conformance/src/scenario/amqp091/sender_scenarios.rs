//! What an AMQP 0-9-1 broker is put through.

use alloc::{vec, vec::Vec};

use super::Rules::{RabbitMq, Specification};
use super::sender::*;
use crate::scenario::script::{self, Fact, closed, code};

type Script = script::Script<Seen>;

const FIRST: Fact<Seen> = DELIVERIES.of(0);
const SECOND: Fact<Seen> = DELIVERIES.of(1);

const COUNT: &str = "basic.qos prefetch-count";
const GLOBAL: &str = "basic.qos global";
const PRECONDITION_FAILED: u16 = 406;

fn qos(count: u16) -> Action {
    on_qos(0, count, false)
}

/// A consumer starts, and gets a backlog.
fn consume(consumer: u16) -> [Action; 2] {
    [on_consume(consumer, false), queue(consumer, 40, 1)]
}

impl Script {
    /// One consumer, whose window is full.
    fn full(self, count: u16) -> Self {
        let section = self.scenario.section;
        self.then(qos(count))
            .then_all(consume(0))
            .under(COUNT)
            .opens(FIRST, count.into())
            .under(section)
    }

    fn refused(self) -> Self {
        self.must(closed(true)).must(code(PRECONDITION_FAILED))
    }
}

pub fn scripts() -> Vec<Script> {
    [limits(), releases(), scopes()]
        .into_iter()
        .flatten()
        .collect()
}

fn limits() -> Vec<Script> {
    vec![
        Script::new(
            "keeps-to-the-limit",
            COUNT,
            "A message beyond prefetch-count waits for an acknowledgement.",
        )
        .full(1)
        .then(on_ack(1, false))
        .opens(FIRST, 1),
        Script::new(
            "zero-is-unlimited",
            COUNT,
            "prefetch-count 0 sets no limit.",
        )
        .report("https://github.com/wagslane/go-rabbitmq/issues/113")
        .then(qos(0))
        .then_all(consume(0))
        .opens(FIRST, 40),
        Script::new(
            "zero-is-no-hidden-number",
            COUNT,
            "Unlimited lets through no fewer than a large limit would.",
        )
        .report("https://github.com/rabbitmq/rabbitmq-server/issues/14485")
        .then_all([qos(0), on_consume(0, false)])
        .then(queue(0, 2001, 1))
        .opens(FIRST, 2001),
        Script::new(
            "limits-do-not-add-up",
            "basic.qos-ok",
            "A second basic.qos replaces the first.",
        )
        .then(qos(5))
        .full(2),
        Script::new(
            "no-ack-is-not-limited",
            "basic.qos",
            "No limit holds a no-ack consumer.",
        )
        .then_all([qos(1), on_consume(0, true)])
        .then(queue(0, 5, 1))
        .must(FIRST.equals(5)),
        Script::new(
            "size-limits-octets",
            "basic.qos prefetch-size",
            "Messages go while they fit prefetch-size, and an exact fit is one.",
        )
        .then_all([
            follow(Specification),
            on_qos(300, 0, false),
            on_consume(0, false),
        ])
        .then(queue(0, 5, 100))
        .opens(FIRST, 3),
        Script::new(
            "size-lets-a-lone-message-through",
            "basic.qos prefetch-size",
            "With nothing outstanding, one message goes whatever its size.",
        )
        .then_all([
            follow(Specification),
            on_qos(10, 0, false),
            on_consume(0, false),
        ])
        .then(queue(0, 2, 100))
        .opens(FIRST, 1),
        Script::new(
            "flow-pauses",
            "channel.flow",
            "channel.flow stops and restarts deliveries.",
        )
        .then_all([follow(Specification), qos(2), on_flow(false)])
        .then_all(consume(0))
        .must(FIRST.equals(0))
        .then(on_flow(true))
        .opens(FIRST, 2),
    ]
}

fn releases() -> Vec<Script> {
    vec![
        Script::new(
            "multiple-frees-what-is-outstanding",
            "basic.ack",
            "A multiple ack frees the tags that are outstanding, not a difference of tags.",
        )
        .full(5)
        .then(on_ack(2, false))
        .fills(FIRST, 1)
        .then(on_ack(4, true))
        .fills(FIRST, 3),
        Script::new(
            "tag-zero-with-multiple-is-all",
            "basic.ack",
            "Tag 0 with multiple frees the whole window.",
        )
        .full(3)
        .then(on_ack(0, true))
        .opens(FIRST, 3),
        Script::new(
            "tag-zero-alone-is-an-error",
            "basic.ack",
            "Tag 0 without multiple names no delivery.",
        )
        .report("https://github.com/rabbitmq/rabbitmq-java-client/pull/343")
        .full(3)
        .then(on_ack(0, false))
        .must(FIRST.equals(0))
        .policy(closed(true))
        .policy(code(PRECONDITION_FAILED)),
        Script::new(
            "second-ack-is-an-error",
            "basic.ack",
            "Acknowledging a delivery twice closes the channel.",
        )
        .full(2)
        .then_all([on_ack(1, false), on_ack(1, false)])
        .refused(),
        Script::new(
            "reject-frees-a-slot",
            "basic.reject",
            "A rejected delivery is no longer outstanding.",
        )
        .full(1)
        .then(on_reject(1))
        .opens(FIRST, 1),
        Script::new(
            "nack-all-voids-the-tags",
            "basic.nack",
            "A nack of everything frees the whole window, and its tags are void.",
        )
        .report("https://github.com/amqp-rs/lapin/issues/155")
        .full(3)
        .then(on_nack(0, true))
        .opens(FIRST, 3)
        .under("basic.ack")
        .then(on_ack(2, false))
        .refused(),
        Script::new(
            "recover-frees-the-window",
            "basic.recover",
            "basic.recover frees the whole window.",
        )
        .full(3)
        .then(on_recover())
        .opens(FIRST, 3),
        Script::new(
            "cancel-leaves-deliveries-outstanding",
            "basic.cancel",
            "A cancelled consumer gets no more, and may still acknowledge what it has.",
        )
        .full(2)
        .then(on_cancel(0))
        .must(FIRST.equals(0))
        .then(on_ack(1, false))
        .must(FIRST.equals(0)),
        Script::new(
            "transaction-frees-at-commit",
            "tx.commit",
            "In a transaction an ack takes effect at the commit.",
        )
        .then(on_tx_select())
        .full(1)
        .then(on_ack(1, false))
        .must(FIRST.equals(0))
        .then(on_tx_commit())
        .opens(FIRST, 1),
    ]
}

fn scopes() -> Vec<Script> {
    vec![
        Script::new(
            "consumers-share-the-channel",
            GLOBAL,
            "In the specification, a limit without global is shared by the channel's consumers.",
        )
        .then(follow(Specification))
        .full(2)
        .then_all(consume(1))
        .must(SECOND.equals(0)),
        Script::new(
            "qos-reaches-running-consumers",
            "basic.qos-ok",
            "In the specification, a new limit applies at once.",
        )
        .report("https://github.com/celery/celery/pull/10253")
        .then(follow(Specification))
        .full(1)
        .then(qos(8))
        .fills(FIRST, 7)
        .then(qos(2))
        .must(FIRST.equals(0))
        .then(on_ack(7, true))
        .fills(FIRST, 1),
        Script::new(
            "rabbitmq-limits-each-consumer",
            GLOBAL,
            "In RabbitMQ, a limit without global is each consumer's own.",
        )
        .then(follow(RabbitMq))
        .full(2)
        .then_all(consume(1))
        .policy(SECOND.equals(2)),
        Script::new(
            "rabbitmq-fixes-the-limit-at-consume",
            GLOBAL,
            "In RabbitMQ, a running consumer keeps the limit that it started with.",
        )
        .report("https://github.com/celery/celery/pull/10253")
        .then(follow(RabbitMq))
        .full(1)
        .then(qos(8))
        .policy(FIRST.equals(0))
        .then_all(consume(1))
        .policy(SECOND.equals(8)),
        Script::new(
            "rabbitmq-applies-both-limits",
            GLOBAL,
            "In RabbitMQ, a delivery needs room under its consumer's limit and the channel's.",
        )
        .then_all([follow(RabbitMq), qos(3), on_qos(0, 5, true)])
        .then_all(consume(0))
        .policy(FIRST.equals(3))
        .then_all(consume(1))
        .policy(SECOND.equals(2)),
    ]
}
