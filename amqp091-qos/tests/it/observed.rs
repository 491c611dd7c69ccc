//! What RabbitMQ 4.2.5 did when tried, on each kind of queue.
//!
//! A script's steps are separated by `;`. The outcome of a step is the number of new deliveries to
//! each consumer so far, or the reply code that ended the run. 40 messages are queued at the start.
//!
//! | Word | Meaning |
//! |---|---|
//! | `C3`, `G3`, `size` | `basic.qos` with `global` off, on, and with a `prefetch-size` |
//! | `consume`, `noack`, `cancel`, `get` | A new consumer, a new no-ack one, cancel the first, `basic.get` |
//! | `reuse` | A new consumer under the first one's name |
//! | `ack2`, `upto2`, `reject2`, `nack2` | Single ack, multiple ack, reject, multiple nack; `!` is no requeue |
//! | `queue40` | More messages |

use amqp091_qos::{
    Ack, AckMode, Allowance, BodySize, ConsumerId, DeliveryTag, Dialect, Flow, Growable, Misuse,
    Nack, Outcome, PrefetchSize, Qos, QueueKind, Receiver, Recover, Reject, Scope, Sender,
    Violation,
};

use crate::{global, local};

/// A script, and its outcome on a classic queue, a quorum queue and a stream. `=` is as classic,
/// and `-` is not modelled.
#[rustfmt::skip]
const ROWS: &[(&str, [&str; 3])] = &[
    ("consume", ["40", "=", "406"]),
    ("C0 consume", ["40", "=", "406"]),
    ("queue4960 consume", ["5000", "2000", "406"]),
    ("queue4960 C0 consume", ["5000", "2000", "406"]),
    ("C1 consume", ["1", "=", "="]),
    ("C10 consume", ["10", "=", "="]),
    ("C65535 consume", ["40", "=", "="]),
    ("queue4960 C3000 consume", ["3000", "=", "="]),
    ("queue4960 C65535 consume", ["5000", "=", "="]),
    ("C5 consume; ack1; upto4", ["5; 1; 3", "=", "="]),
    ("C10 consume; ack1; ack2; ack3; ack4; ack5; ack6; ack7; ack8; ack9; ack10; ack11; ack12",
        ["10; 1; 1; 1; 1; 1; 1; 1; 1; 1; 1; 1; 1", "=", "="]),
    ("C5 consume consume", ["5/5", "=", "="]),
    ("G5 consume consume", ["5/0", "540", "406"]),
    ("C3 G5 consume consume", ["3/2", "540", "540"]),
    ("G5 C3 consume consume", ["3/3", "=", "="]),
    ("G5 C0 consume consume", ["40/0", "=", "406"]),
    ("C3 G0 consume consume", ["3/3", "=", "="]),
    ("G5 consume; C3", ["5; 35", "540", "406"]),
    ("G5 other-channel consume", ["40", "=", "406"]),
    ("C3 consume; C10; ack1; consume", ["3; 0; 1; 0/10", "=", "="]),
    ("C10 consume; C3 upto10", ["10; 10", "=", "="]),
    ("C3 consume; C0", ["3; 0", "=", "="]),
    ("consume; C3 queue40", ["40; 40", "=", "406"]),
    ("consume; C3 upto40 queue40", ["40; 40", "=", "406"]),
    ("G3 consume; G10; ack1; consume", ["3; 7; 1; 0/0", "540", "406"]),
    ("G10 consume; G3 upto10", ["10; 3", "540", "406"]),
    ("G3 consume; G0", ["3; 37", "540", "406"]),
    ("consume; G3 upto40 queue40", ["40; 3", "40; 40", "406"]),
    ("consume; G3 queue40", ["40; 0", "40; 40", "406"]),
    ("C10 consume; G3 upto10", ["10; 3", "10; 10", "10; 10"]),
    ("size", ["540", "=", "="]),
    ("C3 noack", ["40", "=", "540"]),
    ("G3 noack", ["40", "540", "406"]),
    ("C3 consume; noack", ["3; 0/37", "=", "3; 540"]),
    ("G3 consume; noack", ["3; 0/0", "540", "406"]),
    ("C3 consume; get get ack4", ["3; 0", "=", "3; 540"]),
    ("G3 consume; get get ack4", ["3; 0", "540", "406"]),
    ("C3 get get get get get consume", ["3", "=", "540"]),
    ("G3 get get get get get consume", ["3", "540", "540"]),
    ("C5 consume; upto0", ["5; 5", "=", "="]),
    ("C5 consume; ack0", ["5; 406", "=", "="]),
    ("C5 consume; ack1; ack1", ["5; 1; 406", "=", "="]),
    ("C5 consume; ack2; upto2", ["5; 1; 406", "=", "="]),
    ("C5 consume; upto99", ["5; 406", "=", "="]),
    ("C5 consume; ack99", ["5; 406", "=", "="]),
    ("C5 consume; reject1; nack4; nack0", ["5; 1; 3; 5", "=", "="]),
    ("C5 consume; reject!1; nack!4", ["5; 1; 3", "=", "="]),
    ("C5 consume; recover; ack6", ["5; 5; 1", "=", "="]),
    ("C5 consume; recover-async; ack6", ["5; 5; 1", "=", "="]),
    ("C5 consume; recover; ack1", ["5; 5; 406", "=", "="]),
    ("C5 consume; recover!", ["5; 540", "=", "="]),
    ("C3 consume; cancel consume; ack1", ["3; 0/3; 0/0", "=", "="]),
    ("G3 consume; cancel consume; ack1", ["3; 0/0; 0/1", "540", "406"]),
    ("C3 consume; cancel C65535 consume", ["3; 0/37", "=", "-"]),
    ("C3 consume; cancel C10 reuse", ["3; 10", "-", "="]),
    ("select C3 consume; ack1 ack2; commit; ack3; rollback; commit; ack3 commit",
        ["3; 0; 2; 0; 0; 0; 1", "=", "="]),
    ("select G3 consume; ack1 ack2; commit", ["3; 0; 2", "540", "406"]),
    ("pause", ["540", "=", "="]),
    ("C3 resume consume", ["3", "=", "="]),
    ("consume consume consume consume consume", ["40/0/0/0/0", "=", "406"]),
    ("C1 consume consume consume consume consume", ["1/1/1/1/1", "=", "="]),
    ("C250 consume consume consume consume consume", ["40/0/0/0/0", "=", "-"]),
];

/// A broker and a client with no delay between them.
struct Pair {
    dialect: Dialect,
    queue: QueueKind,
    sender: Sender<Growable, Growable>,
    receiver: Receiver<Growable, Growable>,
    ready: u64,
    delivered: Vec<u32>,
}

/// The client must refuse to send just what the broker would refuse to take.
fn agree<T: PartialEq + std::fmt::Debug>(
    broker: Result<T, Violation>,
    client: Result<T, Misuse>,
) -> Result<(), Violation> {
    assert_eq!(
        client.as_ref().map_err(|&misuse| misuse),
        broker
            .as_ref()
            .map_err(|&violation| Misuse::WouldViolate(violation))
    );
    broker.map(drop)
}

impl Pair {
    fn qos(&mut self, qos: Qos) -> Result<(), Violation> {
        agree(self.sender.on_qos(qos), self.receiver.sent_qos(qos))?;
        self.receiver.on_qos_ok();
        Ok(())
    }

    fn consume(&mut self, mode: AckMode) -> Result<(), Violation> {
        let id = ConsumerId(self.delivered.len().try_into().unwrap());
        self.delivered.push(0);
        self.start(id, mode)
    }

    fn start(&mut self, id: ConsumerId, mode: AckMode) -> Result<(), Violation> {
        agree(
            self.sender.on_consume(id, mode, self.queue),
            self.receiver.sent_consume(id, mode, self.queue),
        )
    }

    fn get(&mut self) -> Result<(), Violation> {
        agree(
            self.sender.on_get(self.queue),
            self.receiver.sent_get(self.queue),
        )?;
        let tag = self.sender.next_tag();
        self.sender.sent_get_ok(tag, AckMode::Manual).unwrap();
        self.ready -= 1;
        self.receiver.on_get_ok(tag, AckMode::Manual)
    }

    fn command(&mut self, word: &str) -> Result<(), Violation> {
        let verb = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let number: u16 = word[verb.len()..].parse().unwrap_or(0);
        let (delivery_tag, requeue) = (DeliveryTag::from_wire(number.into()), !verb.ends_with('!'));
        let Self {
            sender,
            receiver,
            ready,
            ..
        } = self;
        let back = |_, outcome| *ready += u64::from(outcome == Outcome::Requeued);
        let ignore = |_, _| {};
        match verb.trim_end_matches('!') {
            "C" => self.qos(local(number))?,
            "G" => self.qos(global(number))?,
            "size" => self.qos(Qos {
                prefetch_size: PrefetchSize::from_wire(1024),
                ..local(0)
            })?,
            "consume" => self.consume(AckMode::Manual)?,
            "noack" => self.consume(AckMode::NoAck)?,
            "reuse" => self.start(ConsumerId::FIRST, AckMode::Manual)?,
            "get" => self.get()?,
            "queue" => self.ready += u64::from(number),
            "other-channel" => {
                (*sender, *receiver) = (Sender::new(self.dialect), Receiver::new(self.dialect));
            }
            "cancel" => {
                receiver.sent_cancel(ConsumerId::FIRST).unwrap();
                sender.on_cancel(ConsumerId::FIRST);
                receiver.on_cancel_ok(ConsumerId::FIRST);
            }
            "ack" | "upto" => {
                let ack = Ack {
                    delivery_tag,
                    multiple: verb == "upto",
                };
                agree(sender.on_ack(ack, back), receiver.sent_ack(ack, ignore))?;
            }
            "reject" => {
                let reject = Reject {
                    delivery_tag,
                    requeue,
                };
                agree(
                    sender.on_reject(reject, back),
                    receiver.sent_reject(reject, ignore),
                )?;
            }
            "nack" => {
                let nack = Nack {
                    delivery_tag,
                    multiple: true,
                    requeue,
                };
                agree(sender.on_nack(nack, back), receiver.sent_nack(nack, ignore))?;
            }
            "recover" => {
                agree(
                    sender.on_recover(Recover { requeue }, back),
                    receiver.sent_recover(Recover { requeue }, ignore),
                )?;
                receiver.on_recover_ok(ignore);
            }
            "recover-async" => agree(
                sender.on_recover(Recover { requeue }, back),
                receiver.sent_recover_async(Recover { requeue }, ignore),
            )?,
            "select" => {
                receiver.sent_tx_select().unwrap();
                sender.on_tx_select();
            }
            "commit" => agree(sender.on_tx_commit(back), receiver.sent_tx_commit(ignore))?,
            "rollback" => agree(sender.on_tx_rollback(), receiver.sent_tx_rollback())?,
            "pause" | "resume" => {
                let flow = Flow {
                    active: verb == "resume",
                };
                agree(sender.on_flow(flow), receiver.sent_flow(flow))?;
                receiver.on_flow_ok(flow);
            }
            _ => panic!("no such word: {word}"),
        }
        self.deliver_all();
        Ok(())
    }

    fn deliver_all(&mut self) {
        for (id, delivered) in (0..).map(ConsumerId).zip(&mut self.delivered) {
            while self.ready > 0 && self.sender.allowance(id) > Allowance::Limited(0) {
                let tag = self.sender.next_tag();
                self.sender.sent_deliver(id, tag, BodySize(1)).unwrap();
                self.receiver.on_deliver(id, tag).unwrap();
                self.ready -= 1;
                *delivered += 1;
            }
            assert_eq!(self.receiver.allowance(id), self.sender.allowance(id));
        }
    }
}

fn run(dialect: Dialect, queue: QueueKind, script: &str) -> String {
    let mut pair = Pair {
        dialect,
        queue,
        sender: Sender::new(dialect),
        receiver: Receiver::new(dialect),
        ready: 40,
        delivered: vec![],
    };
    let mut outcomes = Vec::new();
    for step in script.split(';') {
        pair.delivered.fill(0);
        if let Err(violation) = step
            .split_whitespace()
            .try_for_each(|word| pair.command(word))
        {
            let code = violation.code().to_wire();
            assert_eq!(
                violation.scope(),
                if code == 406 {
                    Scope::Channel
                } else {
                    Scope::Connection
                }
            );
            outcomes.push(code.to_string());
            break;
        }
        outcomes.push(
            pair.delivered
                .iter()
                .map(u32::to_string)
                .collect::<Vec<_>>()
                .join("/"),
        );
    }
    outcomes.join("; ")
}

#[test]
fn rabbitmq_4_2() {
    for (script, outcomes) in ROWS {
        for (queue, outcome) in [QueueKind::Classic, QueueKind::Quorum, QueueKind::Stream]
            .into_iter()
            .zip(outcomes)
        {
            let expected = match *outcome {
                "-" => continue,
                "=" => outcomes[0],
                own => own,
            };
            assert_eq!(
                run(Dialect::RABBITMQ, queue, script),
                expected,
                "{script} on {queue:?}"
            );
        }
    }
}

/// From RabbitMQ's source, and not from a run.
#[test]
fn rabbitmq_4_3_takes_global_as_per_consumer() {
    for queue in [QueueKind::Classic, QueueKind::Quorum, QueueKind::Stream] {
        assert_eq!(
            run(Dialect::RABBITMQ_4_3, queue, "G5 consume consume; G9"),
            "5/5; 0/0"
        );
    }
}

/// From the specification's `basic.qos`, `basic.recover` and `channel.flow`.
#[test]
fn the_specification_differs() {
    for (script, expected) in [
        ("consume", "40"),
        ("C5 consume consume", "5/0"),
        ("C3 consume; C10; C10; C4 upto7; C0", "3; 7; 0; 1; 29"),
        ("G5 C3 consume; C9", "3; 2"),
        ("C3 consume; noack", "3; 0/37"),
        ("C3 consume; get get; ack4", "3; 0; 0"),
        ("C5 consume; recover!", "5; 5"),
        ("C3 pause consume; get; resume", "0; 0; 3"),
        ("pause noack; resume", "0; 40"),
        ("commit", "406"),
        ("rollback", "406"),
        ("select C3 consume; ack1; ack1", "3; 0; 406"),
    ] {
        assert_eq!(
            run(Dialect::SPECIFICATION, QueueKind::Stream, script),
            expected,
            "{script}"
        );
    }
}
