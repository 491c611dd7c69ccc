use amqp091_qos::wire::{Method, PROTOCOL_HEADER};
use amqp091_qos::{Ack, Consume, Deliver, DeliveryTag, Dialect, Prefetch, Qos, ShortStr, Table};
use flow_conformance::monitor::{Kind, Limit, Side, note_uneven_shares};

use super::{Client, Script, Server, has};

struct Channel {
    script: Script,
    delivered: u64,
}

fn name(text: &str) -> ShortStr<'_> {
    ShortStr::new(text).unwrap()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&u32::try_from(bytes.len()).unwrap().to_be_bytes(), bytes].concat()
}

impl Channel {
    /// Open, on a broker that does or does not announce `per_consumer_qos`.
    fn new(per_consumer_qos: bool) -> Self {
        let capabilities =
            sized(&[b"\x10per_consumer_qost", &[per_consumer_qos.into()][..]].concat());
        let properties = sized(&[b"\x0ccapabilitiesF", &capabilities[..]].concat());
        let start = [
            &b"\0\x0a\0\x0a\0\x09"[..],
            &properties,
            &sized(b"PLAIN"),
            &sized(b"en"),
        ]
        .concat();
        let mut channel = Self {
            script: Script::default(),
            delivered: 0,
        };
        channel.script.send(Client, &PROTOCOL_HEADER);
        channel
            .script
            .send(Server, &[&[1, 0, 0][..], &sized(&start), &[0xce]].concat());
        channel.send(Client, Method::ChannelOpen);
        channel.send(Server, Method::ChannelOpenOk);
        channel
    }

    fn send(&mut self, from: Side, method: Method<'_>) -> u64 {
        let mut bytes = [0; 256];
        let len = method.on_channel(1).encode(&mut bytes).unwrap();
        self.script.send(from, &bytes[..len])
    }

    fn ask(&mut self, count: u16) {
        self.send(Client, Method::Qos(Qos::new(Prefetch::from_wire(count))));
    }

    fn qos(&mut self, count: u16) {
        self.ask(count);
        self.send(Server, Method::QosOk);
    }

    fn consume(&mut self, tag: &str) {
        let consume = Consume {
            queue: name("jobs"),
            consumer_tag: name(""),
            no_local: false,
            no_ack: false,
            exclusive: false,
            no_wait: false,
            arguments: Table(&[]),
        };
        self.send(Client, Method::Consume(consume));
        self.send(
            Server,
            Method::ConsumeOk {
                consumer_tag: name(tag),
            },
        );
    }

    fn deliver(&mut self, tag: &str) -> u64 {
        self.delivered += 1;
        let deliver = Deliver {
            consumer_tag: name(tag),
            delivery_tag: DeliveryTag::from_wire(self.delivered).unwrap(),
            redelivered: false,
            exchange: name(""),
            routing_key: name("jobs"),
        };
        self.send(Server, Method::Deliver(deliver))
    }

    fn ack(&mut self, tag: u64) -> u64 {
        self.send(
            Client,
            Method::Ack(Ack::single(DeliveryTag::from_wire(tag).unwrap())),
        )
    }
}

#[test]
fn connection_start_decides_the_scope_of_a_limit_unless_the_caller_does() {
    let cases = [
        (true, None, false),
        (false, None, true),
        (true, Some(Dialect::SPECIFICATION), true),
        (false, Some(Dialect::RABBITMQ), false),
    ];
    for (per_consumer_qos, dialect, shared) in cases {
        let mut channel = Channel::new(per_consumer_qos);
        channel.script.options.dialect = dialect;
        channel.qos(1);
        channel.consume("a");
        channel.consume("b");
        channel.deliver("a");
        let second = channel.deliver("b");
        let expected = Vec::from_iter(shared.then_some((Kind::Overrun, Server, second)));
        assert_eq!(channel.script.violations(), expected);
    }
}

#[test]
fn a_lower_limit_binds_from_qos_ok() {
    let mut channel = Channel::new(false);
    channel.qos(5);
    channel.consume("a");
    channel.deliver("a");
    channel.ask(1);
    channel.deliver("a");
    channel.send(Server, Method::QosOk);
    let beyond = channel.deliver("a");
    assert_eq!(
        channel.script.violations(),
        [(Kind::Overrun, Server, beyond)]
    );
}

#[test]
fn a_late_limit_is_asked_for_and_not_in_force() {
    let mut channel = Channel::new(true);
    channel.consume("a");
    channel.qos(1);
    channel.deliver("a");
    channel.deliver("a");
    let report = channel.script.report();
    let lane = &report.lanes[0];
    assert_eq!(
        (lane.asked, lane.in_force),
        (Limit::Count(1), Limit::Unlimited)
    );
    assert!(has(&report, Kind::IneffectiveLimit) && has(&report, Kind::Unlimited));
    assert_eq!(report.violations().count(), 0);
}

#[test]
fn a_consumers_own_limit_outlives_a_lost_ack() {
    let mut channel = Channel::new(true);
    channel.qos(1);
    channel.consume("a");
    channel.deliver("a");
    channel.ack(1);
    channel.script.lose_last();
    channel.deliver("a");
    let beyond = channel.deliver("a");
    assert_eq!(
        channel.script.violations(),
        [(Kind::Overrun, Server, beyond)]
    );
}

#[test]
fn a_second_ack_is_a_violation() {
    let mut channel = Channel::new(true);
    channel.consume("a");
    channel.deliver("a");
    channel.ack(1);
    let again = channel.ack(1);
    assert_eq!(channel.script.violations(), [(Kind::BadAck, Client, again)]);
}

#[test]
fn a_share_is_uneven_only_if_one_consumer_holds_the_backlog() {
    for (split, uneven) in [([20, 0], true), ([10, 10], false)] {
        let mut reports = split.map(|deliveries| {
            let mut channel = Channel::new(true);
            channel.consume("a");
            (0..deliveries).for_each(|_| _ = channel.deliver("a"));
            channel.script.report()
        });
        note_uneven_shares(&mut reports.each_mut());
        assert_eq!(
            reports.map(|report| has(&report, Kind::UnevenShare)),
            [uneven, false]
        );
    }
}
