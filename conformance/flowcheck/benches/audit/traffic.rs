//! One consumer with a window of 10, which gets ten messages of 100 bytes in a packet and
//! acknowledges them in the next.

const PAYLOAD: [u8; 100] = {
    // An AMQP 1.0 data section, so that tshark can read it.
    let mut payload = [b'x'; 100];
    (payload[0], payload[1], payload[2], payload[3], payload[4]) = (0, 0x53, 0x75, 0xa0, 95);
    payload
};

/// What the client and then the server send in a round. Round 0 is the handshake.
pub type Round = fn(u32) -> [Vec<u8>; 2];

#[rustfmt::skip]
pub const PROTOCOLS: [(&str, u16, Round, &str); 3] = [
    ("amqp10", 5672, amqp10, "amqp.performative.arguments.deliveryId amqp.performative.arguments.linkCredit"),
    ("mqtt5", 1883, mqtt5, "mqtt.msgtype mqtt.msgid"),
    ("amqp091", 5672, amqp091, "amqp.method.method amqp.method.arguments.delivery_tag"),
];

/// The numbers of the messages that a round acknowledges, and of those that it delivers.
fn numbers(round: u32) -> [std::ops::Range<u32>; 2] {
    [
        10 * round.saturating_sub(1)..10 * round,
        10 * round..10 * round + 10,
    ]
}

fn amqp10(round: u32) -> [Vec<u8>; 2] {
    use amqp10_flow::wire::Performative as P;
    use amqp10_flow::*;
    let [acknowledged, delivered] = numbers(round);
    let start = || {
        if round == 0 {
            b"AMQP\0\x01\0\0".to_vec()
        } else {
            Vec::new()
        }
    };
    let mut sides = [start(), start()];
    let mut put = |from: usize, frame: P| frame.on_channel(0).put(&mut sides[from]).unwrap();
    let count = (round > 0).then_some(Serial::new(delivered.start));
    if round == 0 {
        let begin = Begin {
            incoming_window: 100,
            ..Begin::default()
        };
        put(0, P::Begin(begin));
        put(0, P::Attach(Attach::receiver("link", Handle(0))));
        put(
            1,
            P::Begin(Begin {
                remote_channel: Some(0),
                ..begin
            }),
        );
        put(
            1,
            P::Attach(Attach::sender("link", Handle(0), Serial::new(0))),
        );
    }
    for id in acknowledged {
        put(
            0,
            P::Disposition(Disposition::settle(
                Role::Receiver,
                Serial::new(id),
                Outcome::Accepted,
            )),
        );
    }
    let link = LinkFlow {
        delivery_count: count,
        link_credit: Some(LinkCredit::from_wire(10)),
        ..LinkFlow::default()
    };
    put(
        0,
        P::Flow(
            Flow {
                next_incoming_id: count,
                incoming_window: 100,
                ..Flow::default()
            }
            .with_link(link),
        ),
    );
    for id in delivered {
        let tag = id.to_be_bytes();
        put(
            1,
            P::Transfer(Transfer {
                payload: &PAYLOAD,
                ..Transfer::new(Handle(0), Serial::new(id), &tag)
            }),
        );
    }
    sides
}

fn mqtt5(round: u32) -> [Vec<u8>; 2] {
    use mqtt5_flow::wire::Packet as P;
    use mqtt5_flow::*;
    let [acknowledged, delivered] = numbers(round);
    let mut sides = [Vec::new(), Vec::new()];
    let mut put = |from: usize, packet: P| packet.put(&mut sides[from]).unwrap();
    let id = |number: u32| PacketId::from_wire((number % 65_535 + 1).try_into().unwrap()).unwrap();
    if round == 0 {
        let receive_maximum = ReceiveMaximum::from_wire(10).ok();
        put(
            0,
            P::Connect(Connect {
                receive_maximum,
                clean_start: true,
                ..Connect::default()
            }),
        );
        put(1, P::Connack(Connack::default()));
    }
    for number in acknowledged {
        put(0, P::Ack(Ack::new(AckKind::Puback, id(number))));
    }
    for number in delivered {
        put(
            1,
            P::Publish(Publish::new(
                Delivery::AtLeastOnce(id(number)),
                "orders/new",
                &PAYLOAD,
            )),
        );
    }
    sides
}

pub fn amqp091(round: u32) -> [Vec<u8>; 2] {
    use amqp091_qos::wire::{ContentHeader, Frame, Method as M, PROTOCOL_HEADER};
    use amqp091_qos::*;
    let [acknowledged, delivered] = numbers(round);
    let mut sides = [
        if round == 0 {
            PROTOCOL_HEADER.to_vec()
        } else {
            Vec::new()
        },
        Vec::new(),
    ];
    let mut put = |from: usize, frame: Frame| frame.put(&mut sides[from]).unwrap();
    let (channel, name) = (1, ShortStr::new("orders").unwrap());
    let method = |method| M::on_channel(method, channel);
    let tag = |number: u32| DeliveryTag::from_wire(u64::from(number) + 1).unwrap();
    if round == 0 {
        put(0, method(M::ChannelOpen));
        put(0, method(M::Qos(Qos::new(Prefetch::from_wire(10)))));
        put(
            0,
            method(M::Consume(Consume {
                queue: name,
                consumer_tag: name,
                ..Consume::default()
            })),
        );
        for answer in [
            M::ChannelOpenOk,
            M::QosOk,
            M::ConsumeOk { consumer_tag: name },
        ] {
            put(1, method(answer));
        }
    }
    for number in acknowledged {
        put(0, method(M::Ack(Ack::single(tag(number)))));
    }
    for number in delivered {
        let deliver = Deliver {
            consumer_tag: name,
            delivery_tag: tag(number),
            redelivered: false,
            exchange: ShortStr::EMPTY,
            routing_key: name,
        };
        put(1, method(M::Deliver(deliver)));
        put(
            1,
            Frame::Header {
                channel,
                header: ContentHeader {
                    body_size: 100,
                    properties: &[0, 0],
                },
            },
        );
        put(
            1,
            Frame::Body {
                channel,
                payload: &PAYLOAD,
            },
        );
    }
    sides
}
