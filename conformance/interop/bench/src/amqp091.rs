//! AMQP 0-9-1 codecs.

use std::hint::black_box;

use amq_protocol::frame::{WriteContext, gen_frame, parse_frame};
use amqp091_qos::wire::{Frame, Method};
use amqp091_qos::{Ack, Deliver, DeliveryTag, Prefetch, Qos, ShortStr};

use crate::OURS;
use crate::codecs::{Codec, Protocol, captured, fill_slice, our_decoder};

pub fn protocol() -> Protocol {
    let tag = DeliveryTag::from_wire(1000).unwrap();
    let text = |text| ShortStr::new(text).unwrap();
    let deliver = Deliver {
        consumer_tag: text("amq.ctag-4fGh8kLm2nPq6rSt0uVwXy"),
        delivery_tag: tag,
        redelivered: false,
        exchange: text("orders"),
        routing_key: text("orders.eu.created"),
    };
    let bytes = |method: Method| {
        let mut bytes = Vec::new();
        method.on_channel(1).put(&mut bytes).unwrap();
        bytes
    };
    Protocol {
        name: "amqp091",
        frames: vec![
            (
                "basic.qos",
                bytes(Method::Qos(Qos::new(Prefetch::from_wire(100)))),
            ),
            ("basic.ack", bytes(Method::Ack(Ack::single(tag)))),
            ("basic.deliver", bytes(Method::Deliver(deliver))),
        ],
        stream: captured("amqp091-qos", |input| {
            // Channel 0 has the handshake, whose tables only the peer would parse.
            let (frame, len) = read(input);
            (len, frame.channel() != 0)
        }),
        codecs: vec![ours(), amq_protocol()],
    }
}

our_decoder!(amqp091_qos, Frame);

fn ours() -> Codec {
    Codec {
        name: OURS,
        decode: decode_all,
        encode: |bencher, frame| {
            fill_slice(bencher, &read(frame).0, |value, out| {
                value.encode(out).unwrap()
            })
        },
    }
}

fn amq_protocol() -> Codec {
    Codec {
        name: "amq-protocol",
        decode: |bencher, input| {
            input.walk(bencher, |bytes| {
                bytes.len() - black_box(&parse_frame(bytes)).as_ref().unwrap().0.len()
            });
        },
        encode: |bencher, frame| {
            fill_slice(bencher, &parse_frame(frame).unwrap().1, |value, out| {
                gen_frame(value)(WriteContext::from(out)).unwrap().position as usize
            });
        },
    }
}
