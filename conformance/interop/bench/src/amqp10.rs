//! AMQP 1.0 codecs.

use std::hint::black_box;

use amqp10_flow::wire::{Frame, Performative};
use amqp10_flow::{Flow, Handle, LinkCredit, Serial, Transfer};
use ntex_amqp_codec::{AmqpCodec, AmqpFrame, Encode};
use ntex_codec::Decoder;

use crate::OURS;
use crate::codecs::{BATCH, Codec, Protocol, captured, fill_slice, our_decoder};

pub fn protocol() -> Protocol {
    let flow = Flow {
        next_incoming_id: Some(Serial::new(1000)),
        incoming_window: 2048,
        next_outgoing_id: Serial::new(1),
        outgoing_window: 2048,
        handle: Some(Handle(0)),
        delivery_count: Some(Serial::new(1000)),
        link_credit: Some(LinkCredit::from_wire(100)),
        ..Flow::default()
    };
    let transfer = Transfer {
        settled: Some(false),
        payload: &[b"\x00\x53\x75\xa0\x40", &[b'm'; 64][..]].concat(),
        ..Transfer::new(Handle(0), Serial::new(1000), &[0, 0, 3, 232])
    };
    let bytes = |performative: Performative| {
        let mut bytes = Vec::new();
        performative.on_channel(0).put(&mut bytes).unwrap();
        bytes
    };
    Protocol {
        name: "amqp10",
        frames: vec![
            ("flow", bytes(Performative::Flow(flow))),
            ("transfer", bytes(Performative::Transfer(transfer))),
        ],
        stream: captured("amqp10-flow", |input| {
            let (frame, len) = read(input);
            (len, matches!(frame, Frame::Performative { .. }))
        }),
        codecs: vec![ours(), fe2o3(), ntex()],
    }
}

our_decoder!(amqp10_flow, Frame);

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

/// It has no frame codec, so its header is read and written here, unchecked.
fn fe2o3() -> Codec {
    use fe2o3_amqp_types::performatives::Performative as Theirs;

    Codec {
        name: "fe2o3-amqp-types",
        decode: |bencher, input| {
            input.walk(bencher, |bytes| {
                let len = u32::from_be_bytes(*bytes.first_chunk().unwrap()) as usize;
                assert!(black_box(&serde_amqp::from_slice::<Theirs>(&bytes[8..len])).is_ok());
                len
            });
        },
        encode: |bencher, frame| {
            use serde::Serialize;

            let value: Theirs = serde_amqp::from_slice(&frame[8..]).unwrap();
            let payload = match read(frame).0 {
                Frame::Performative {
                    performative: Performative::Transfer(it),
                    ..
                } => it.payload,
                _ => &[],
            };
            let mut buffer = Vec::new();
            bencher.iter(|| {
                buffer.clear();
                for _ in 0..BATCH {
                    buffer.extend_from_slice(&frame[..8]);
                    let mut serializer = serde_amqp::ser::Serializer::from(&mut buffer);
                    black_box(&value).serialize(&mut serializer).unwrap();
                    buffer.extend_from_slice(payload);
                }
                black_box(&buffer);
            });
        },
    }
}

fn ntex() -> Codec {
    Codec {
        name: "ntex-amqp-codec",
        decode: |bencher, input| {
            let codec = AmqpCodec::<AmqpFrame>::new();
            input.drain(
                bencher,
                |bytes| ntex_bytes::BytesMut::from(bytes),
                |buffer| {
                    assert!(matches!(black_box(&codec.decode(buffer)), Ok(Some(_))));
                },
            );
        },
        encode: |bencher, frame| {
            let value = AmqpCodec::<AmqpFrame>::new()
                .decode(&mut frame.into())
                .unwrap()
                .unwrap();
            let mut pages = ntex_bytes::BytePages::default();
            bencher.iter(|| {
                pages.clear();
                (0..BATCH).for_each(|_| black_box(&value).encode(&mut pages));
                black_box(&pages);
            });
        },
    }
}
