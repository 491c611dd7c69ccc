//! Frames that are searched for, after a loss or a late start.

use amqp10_flow::wire::Performative;
use amqp10_flow::{Attach, Begin, Flow, Handle, LinkCredit, LinkFlow, Serial, Transfer};
use amqp091_qos::wire::{ContentHeader, Frame, Method, PROTOCOL_HEADER};
use amqp091_qos::{Ack, Consume, Deliver, DeliveryTag, Prefetch, Qos, ShortStr};
use fastrand::Rng;
use flow_conformance::monitor::{Kind, Protocol};

use super::{Client, Script, Server};

/// One protocol's bytes for a consumer with a window.
struct Speaker {
    /// The client's and the server's.
    handshake: fn(u16) -> [Vec<u8>; 2],
    deliver: fn(u16, &[u8]) -> Vec<u8>,
    /// Settles the delivery with this number, and so makes room for one more.
    settle: fn(u16, u16) -> Vec<u8>,
}

const MQTT: Speaker = Speaker {
    handshake: |window| {
        let connect = [
            b"\x10\x10\0\x04MQTT\x05\x02\0\0\x03\x21",
            &window.to_be_bytes()[..],
            b"\0\0",
        ];
        [connect.concat(), b"\x20\x03\0\0\0".to_vec()]
    },
    deliver: |number, payload| {
        let mut packet = vec![0x32];
        let mut len = payload.len() + 6;
        while len > 0 {
            packet.push(u8::try_from(len % 128).unwrap() | if len > 127 { 0x80 } else { 0 });
            len /= 128;
        }
        [
            &packet,
            &b"\0\x01t"[..],
            &(number + 1).to_be_bytes(),
            &[0],
            payload,
        ]
        .concat()
    },
    settle: |number, _| [[0x40, 2], (number + 1).to_be_bytes()].concat(),
};

fn amqp10(frames: &[Performative<'_>]) -> Vec<u8> {
    let encode = |frame: &Performative<'_>| {
        let mut bytes = vec![0; 1 << 12];
        let len = frame.on_channel(0).encode(&mut bytes).unwrap();
        bytes[..len].to_vec()
    };
    frames.iter().flat_map(encode).collect()
}

fn grant(count: u16, credit: u16) -> Performative<'static> {
    let count = Some(Serial::new(count.into()));
    let flow = Flow {
        next_incoming_id: count,
        incoming_window: 1000,
        ..Flow::default()
    };
    Performative::Flow(flow.with_link(LinkFlow {
        delivery_count: count,
        link_credit: Some(LinkCredit::from_wire(credit.into())),
        ..LinkFlow::default()
    }))
}

const AMQP10: Speaker = Speaker {
    handshake: |window| {
        let begin = Begin {
            incoming_window: 1000,
            ..Begin::default()
        };
        let client = [
            Performative::Begin(begin),
            Performative::Attach(Attach::receiver("a", Handle(0))),
            grant(0, window),
        ];
        let server = [
            Performative::Begin(Begin {
                remote_channel: Some(0),
                ..begin
            }),
            Performative::Attach(Attach::sender("a", Handle(0), Serial::new(0))),
        ];
        [amqp10(&client), amqp10(&server)].map(|frames| [b"AMQP\0\x01\0\0", &frames[..]].concat())
    },
    deliver: |number, payload| {
        let transfer = Transfer::new(Handle(0), Serial::new(number.into()), b"t");
        amqp10(&[Performative::Transfer(Transfer {
            payload,
            ..transfer
        })])
    },
    settle: |number, window| amqp10(&[grant(number + 1, window)]),
};

fn amqp091(frames: &[Frame<'_>]) -> Vec<u8> {
    let encode = |frame: &Frame<'_>| {
        let mut bytes = vec![0; 1 << 12];
        let len = frame.encode(&mut bytes).unwrap();
        bytes[..len].to_vec()
    };
    frames.iter().flat_map(encode).collect()
}

fn tag(number: u16) -> DeliveryTag {
    DeliveryTag::from_wire(u64::from(number) + 1).unwrap()
}

const AMQP091: Speaker = Speaker {
    handshake: |window| {
        let consumer_tag = ShortStr::new("a").unwrap();
        let consume = Consume {
            consumer_tag,
            ..Consume::default()
        };
        let client = [
            Method::ChannelOpen,
            Method::Qos(Qos::new(Prefetch::from_wire(window))),
            Method::Consume(consume),
        ];
        let server = [
            Method::ChannelOpenOk,
            Method::QosOk,
            Method::ConsumeOk { consumer_tag },
        ];
        let [client, server] =
            [client, server].map(|methods| amqp091(&methods.map(|method| method.on_channel(1))));
        [[&PROTOCOL_HEADER, &client[..]].concat(), server]
    },
    deliver: |number, payload| {
        let deliver = Deliver {
            consumer_tag: ShortStr::new("a").unwrap(),
            delivery_tag: tag(number),
            redelivered: false,
            exchange: ShortStr::EMPTY,
            routing_key: ShortStr::EMPTY,
        };
        let header = ContentHeader {
            body_size: payload.len() as u64,
            properties: &[0, 0],
        };
        amqp091(&[
            Method::Deliver(deliver).on_channel(1),
            Frame::Header { channel: 1, header },
            Frame::Body {
                channel: 1,
                payload,
            },
        ])
    },
    settle: |number, _| amqp091(&[Method::Ack(Ack::single(tag(number))).on_channel(1)]),
};

/// Records of one kind, end to end: Java's `writeUTF` strings, big-endian integers of two widths,
/// or the protocol's own frames.
struct Records {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Records {
    fn new(speaker: &Speaker, style: u8) -> Self {
        let (mut random, mut bytes, mut starts) = (Rng::with_seed(1), Vec::new(), Vec::new());
        while bytes.len() < 100_000 {
            starts.push(bytes.len());
            match style {
                0 => {
                    let len = random.u8(1..60);
                    bytes.extend([0, len]);
                    bytes.extend((0..len).map(|_| random.choice(*b"0123456789 abc-").unwrap()));
                }
                1 => bytes.extend(random.u32(..0x4000).to_be_bytes()),
                2 => bytes.extend((random.u16(..0x3e) << (8 * random.u32(..2))).to_be_bytes()),
                _ if random.u8(..20) == 0 => {
                    bytes.extend(&(speaker.handshake)(1)[random.usize(..2)]);
                }
                _ => bytes.extend((speaker.deliver)(
                    random.u16(..500),
                    &vec![b'x'; random.usize(1..90)],
                )),
            }
        }
        Self { bytes, starts }
    }

    /// Up to 3,000 bytes of whole records.
    fn payload(&self, random: &mut Rng) -> &[u8] {
        let boundary =
            |near: usize| self.starts[self.starts.partition_point(|&start| start < near)];
        let from = random.usize(..90_000);
        &self.bytes[boundary(from)..boundary(from + random.usize(..3000))]
    }
}

fn connected(speaker: &Speaker, window: u16) -> Script {
    let mut script = Script::default();
    script.options.dialect = Some(amqp091_qos::Dialect::RABBITMQ);
    let [client, server] = (speaker.handshake)(window);
    script.send(Client, &client);
    script.send(Server, &server);
    script
}

#[test]
fn lawful_traffic_with_structured_payloads_draws_no_violation_under_any_loss_or_late_start() {
    let speakers = [&MQTT, &AMQP10, &AMQP091].map(|speaker| {
        (
            speaker,
            [0, 1, 2, 3].map(|style| Records::new(speaker, style)),
        )
    });
    let mut counted = 0;
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let (speaker, styles) = &speakers[[0, 0, 0, 1, 2][random.usize(..5)]];
        let (window, records) = (random.u16(1..4), &styles[random.usize(..4)]);
        let segment = random.choice([536, 1448, 1460]).unwrap();
        let mut script = connected(speaker, window);
        let (mut sent, mut settled) = (0, 0);
        while sent < 20 {
            let burst = sent..random.u16(sent..=settled + window);
            sent = burst.end;
            let bytes =
                Vec::from_iter(burst.map(|n| (speaker.deliver)(n, records.payload(random))));
            bytes
                .concat()
                .chunks(segment)
                .for_each(|bytes| _ = script.send(Server, bytes));
            if settled < sent {
                script.send(Client, &(speaker.settle)(settled, window));
                settled += 1;
            }
        }
        if random.u8(..4) == 0 {
            let rest = script
                .packets
                .split_off(random.usize(1..script.packets.len() / 2));
            script.join_late();
            script.packets = rest;
        }
        let one_in = random.u8(3..30);
        script.lost = (0..script.packets.len())
            .filter(|_| random.u8(..one_in) == 0)
            .collect();
        if let Ok(report) = script.run(usize::MAX) {
            assert_eq!(report.violations().next(), None, "seed {seed}");
            counted += report.to_client.deliveries;
        }
    }
    assert!(counted > 1500 * 10, "only {counted} deliveries were found");
}

#[test]
fn an_overrun_is_found_once_the_frames_are_confirmed() {
    for speaker in [&MQTT, &AMQP091] {
        let mut script = connected(speaker, 2);
        let first = (speaker.deliver)(0, &[b'x'; 200]);
        script.send(Server, &first[..100]);
        script.lose_last();
        script.send(Server, &first[100..]);
        script.send(Client, &(speaker.settle)(0, 2));
        for number in 1..10 {
            script.send(Server, &(speaker.deliver)(number, b"x"));
        }
        let found = Vec::from_iter(
            script
                .violations()
                .into_iter()
                .map(|(kind, by, _)| (kind, by)),
        );
        assert_eq!(found, [(Kind::Overrun, Server)]);
    }
}

#[test]
fn a_start_within_a_very_large_message_is_searched_to_its_end() {
    for (speaker, protocol, aligned) in [
        (&MQTT, Protocol::Mqtt5, false),
        (&AMQP10, Protocol::Amqp10, true),
    ] {
        let mut script = Script::default();
        script.join_late();
        script.options.protocol = Some(protocol);
        let mut bytes = vec![b'x'; 5_000_000];
        let messages = (0..8).map(|number| (speaker.deliver)(number, b"after"));
        if !aligned {
            bytes.extend(messages.clone().flatten());
        }
        bytes
            .chunks(1448)
            .for_each(|bytes| _ = script.send(Server, bytes));
        if aligned {
            messages.for_each(|message| _ = script.send(Server, &message));
        }
        assert_eq!(script.report().to_client.deliveries, 8);
    }
}

#[test]
fn messages_that_span_segments_and_never_start_one_are_recognised() {
    for speaker in [&MQTT, &AMQP10, &AMQP091] {
        let mut script = Script::default();
        script.join_late();
        let bytes =
            Vec::from_iter((0..20).map(|number| (speaker.deliver)(number, &[b'x'; 3900]))).concat();
        bytes[100..]
            .chunks(1448)
            .for_each(|bytes| _ = script.send(Server, bytes));
        assert_eq!(script.report().to_client.deliveries, 19);
    }
}
