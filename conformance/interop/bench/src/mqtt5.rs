//! MQTT 5 codecs.

use std::hint::black_box;

use bytes::BytesMut;
use criterion::BatchSize;
use mqtt5_flow::wire::Packet;
use mqtt5_flow::{
    Ack, AckKind, Connack, Connect, Delivery, PacketId, Properties, Property, Publish,
    ReceiveMaximum,
};
use ntex_codec::{Decoder, Encoder};

use crate::OURS;
use crate::codecs::{BATCH, Codec, Protocol, captured, fill_slice, our_decoder};

pub fn protocol() -> Protocol {
    let (id, receive_maximum) = (
        PacketId::from_wire(1000).unwrap(),
        ReceiveMaximum::from_wire(20).ok(),
    );
    let connect = Connect {
        clean_start: true,
        keep_alive: 60,
        receive_maximum,
        properties: Properties::new(&[Property::SessionExpiryInterval(3600)]),
        client_id: "sensor-gateway-17",
        ..Connect::default()
    };
    // As Mosquitto sends it.
    let connack = Connack {
        receive_maximum,
        properties: Properties::new(&[Property::TopicAliasMaximum(10)]),
        ..Connack::default()
    };
    let publish = Publish::new(
        Delivery::AtLeastOnce(id),
        "sensors/17/temperature",
        &[b'm'; 64],
    );
    let packets = [
        ("CONNECT", Packet::Connect(connect)),
        ("CONNACK", Packet::Connack(connack)),
        ("PUBLISH", Packet::Publish(publish)),
        ("PUBACK", Packet::Ack(Ack::new(AckKind::Puback, id))),
    ];
    let frames = packets.map(|(name, packet)| {
        let mut bytes = Vec::new();
        packet.put(&mut bytes).unwrap();
        (name, bytes)
    });
    Protocol {
        name: "mqtt5",
        frames: frames.into(),
        stream: captured("mqtt5-flow", |input| {
            let (packet, len) = read(input);
            (
                len,
                !matches!(packet, Packet::Other(_) | Packet::Disconnect(_)),
            )
        }),
        codecs: vec![ours(), rumqttc(), ntex(), protocol_core()],
    }
}

our_decoder!(mqtt5_flow, Packet);

fn ours() -> Codec {
    Codec {
        name: OURS,
        decode: decode_all,
        encode: |bencher, frame| {
            // A caller builds its properties as a list, where decoding leaves them as bytes.
            let (mut packet, mut list) = (read(frame).0, Vec::new());
            if let Packet::Connect(Connect { properties, .. })
            | Packet::Connack(Connack { properties, .. }) = &mut packet
            {
                list.extend(properties.iter());
                *properties = Properties::new(&list);
            }
            fill_slice(bencher, &packet, |value, out| value.encode(out).unwrap());
        },
    }
}

fn rumqttc() -> Codec {
    use rumqttc::v5::mqttbytes::v5::Packet as Theirs;

    Codec {
        name: "rumqttc",
        decode: |bencher, input| {
            input.drain(
                bencher,
                |bytes| BytesMut::from(bytes),
                |buffer| {
                    assert!(black_box(&Theirs::read(buffer, None)).is_ok());
                },
            );
        },
        encode: |bencher, frame| {
            let value = Theirs::read(&mut frame.into(), None).unwrap();
            let mut buffer = BytesMut::new();
            bencher.iter(|| {
                buffer.clear();
                for _ in 0..BATCH {
                    black_box(&value).write(&mut buffer, None).unwrap();
                }
                black_box(&buffer);
            });
        },
    }
}

fn ntex() -> Codec {
    use ntex_mqtt::v5::codec::{Codec as Theirs, Decoded, Encoded};

    Codec {
        name: "ntex-mqtt",
        decode: |bencher, input| {
            let codec = Theirs::new();
            input.drain(
                bencher,
                |bytes| ntex_bytes::BytesMut::from(bytes),
                |buffer| {
                    assert!(matches!(black_box(&codec.decode(buffer)), Ok(Some(_))));
                },
            );
        },
        encode: |bencher, frame| {
            let (codec, mut pages) = (Theirs::new(), ntex_bytes::BytePages::default());
            let value = match Theirs::new().decode(&mut frame.into()).unwrap().unwrap() {
                Decoded::Packet(packet, _) => Encoded::Packet(packet),
                Decoded::Publish(publish, payload, _) => Encoded::Publish(publish, Some(payload)),
                other => panic!("{other:?}"),
            };
            // It consumes its values. Making them is not timed.
            let run = |values: &mut Vec<_>| {
                pages.clear();
                values
                    .drain(..)
                    .for_each(|value| codec.encodev(value, &mut pages).unwrap());
                black_box(&pages);
            };
            bencher.iter_batched_ref(
                || vec![value.clone(); BATCH],
                run,
                BatchSize::NumIterations(8),
            );
        },
    }
}

/// Its parsers take a packet's body, so the fixed header is read here, unchecked.
fn protocol_core() -> Codec {
    use mqtt_protocol_core::mqtt::packet::{Packet as Theirs, v5_0};
    use mqtt_protocol_core::mqtt::prelude::GenericPacketTrait;

    #[inline]
    fn parse(bytes: &[u8], then: impl FnOnce(Theirs)) -> usize {
        assert!(bytes[1] < 0x80);
        let body = &bytes[2..][..bytes[1].into()];
        then(match bytes[0] >> 4 {
            1 => v5_0::Connect::parse(body).unwrap().0.into(),
            2 => v5_0::Connack::parse(body).unwrap().0.into(),
            3 => v5_0::Publish::parse(bytes[0] & 15, body.into())
                .unwrap()
                .0
                .into(),
            4 => v5_0::Puback::parse(body).unwrap().0.into(),
            5 => v5_0::Pubrec::parse(body).unwrap().0.into(),
            6 => v5_0::Pubrel::parse(body).unwrap().0.into(),
            _ => v5_0::Pubcomp::parse(body).unwrap().0.into(),
        });
        2 + body.len()
    }

    Codec {
        name: "mqtt-protocol-core",
        decode: |bencher, input| {
            input.walk(bencher, |bytes| parse(bytes, |value| _ = black_box(&value)));
        },
        encode: |bencher, frame| {
            parse(frame, |value| {
                bencher.iter(|| {
                    (0..BATCH)
                        .for_each(|_| drop(black_box(black_box(&value).to_continuous_buffer())))
                });
            });
        },
    }
}
