//! PUBLISH in, PUBACK out.

use std::convert::identity;
use std::hint::black_box;

use bytes::BytesMut;
use criterion::Bencher;
use mqtt5_flow::wire::{Decoded, MaxSize, decode};
use mqtt5_flow::{
    Client, Connack, Connect, Delivery, Event, Growable, Packet, PacketId, Publish, ReasonCode,
    ReceiveMaximum,
};

use super::timing::{Contestant, PAYLOAD, WINDOW, output, time};
use crate::OURS;
use crate::codecs::BATCH;

pub const CONTESTANTS: &[Contestant] = &[
    (OURS, ours),
    ("rumqttc", rumqttc),
    ("ntex-mqtt", ntex),
    ("mqtt-protocol-core", protocol_core),
];

fn write(number: u32, bytes: &mut Vec<u8>) {
    let id = PacketId::from_wire((number % 65_535 + 1).try_into().unwrap()).unwrap();
    let publish = Publish::new(
        Delivery::AtLeastOnce(id),
        "sensors/17/temperature",
        &PAYLOAD,
    );
    Packet::Publish(publish).put(bytes).unwrap();
}

fn ours(bencher: &mut Bencher) {
    let (mut client, mut out) = (Client::<Growable>::new(), output());
    let connect = Connect {
        receive_maximum: ReceiveMaximum::from_wire(WINDOW).ok(),
        ..Connect::default()
    };
    client.sent_frame(&Packet::Connect(connect), drop).unwrap();
    let connack = Packet::Connack(Connack::default());
    client.on_frame(&connack, drop).strict().unwrap();
    time(bencher, write, identity, |input| {
        let (mut rest, mut written) = (&input[..], 0);
        while let Ok(Decoded::Complete { value, used }) = &decode(rest, MaxSize::ANY) {
            let verdict = client.on_frame(black_box(value), drop);
            if let Event::Completed(Some(ticket)) = verdict.strict().unwrap() {
                client.settle(ticket, ReasonCode::SUCCESS).unwrap();
            }
            while let Some(due) = &client.frame_due() {
                client.sent_frame(due, drop).unwrap();
                written += due.encode(&mut out[written..]).unwrap();
            }
            rest = &rest[*used..];
        }
        assert_eq!(black_box(&out[..written]).len(), 4 * BATCH);
    });
}

fn rumqttc(bencher: &mut Bencher) {
    use rumqttc::v5::mqttbytes::v5::{Packet as Theirs, PubAck};

    let mut out = BytesMut::new();
    let fill = |bytes: Vec<u8>| BytesMut::from(&bytes[..]);
    time(bencher, write, fill, |input| {
        out.clear();
        while !input.is_empty() {
            let packet = Theirs::read(input, None);
            let Ok(Theirs::Publish(publish)) = black_box(&packet) else {
                panic!("{packet:?}");
            };
            let puback = Theirs::PubAck(PubAck::new(publish.pkid, None));
            puback.write(&mut out, None).unwrap();
        }
        black_box(&out);
    });
}

fn ntex(bencher: &mut Bencher) {
    use ntex_codec::{Decoder, Encoder};
    use ntex_mqtt::v5::codec::{Codec, Decoded, Encoded, Packet as Theirs, PublishAck};

    let (codec, mut out) = (Codec::new(), ntex_bytes::BytePages::default());
    let fill = |bytes: Vec<u8>| ntex_bytes::BytesMut::from(&bytes[..]);
    time(bencher, write, fill, |input| {
        out.clear();
        while !input.is_empty() {
            let packet = codec.decode(input);
            let Ok(Some(Decoded::Publish(publish, ..))) = black_box(&packet) else {
                panic!("{packet:?}");
            };
            let puback = Theirs::PublishAck(PublishAck {
                packet_id: publish.packet_id.unwrap(),
                ..PublishAck::default()
            });
            codec.encodev(Encoded::Packet(puback), &mut out).unwrap();
        }
        black_box(&out);
    });
}

/// Its parsers take a packet's body, so the fixed header is read here, unchecked.
fn protocol_core(bencher: &mut Bencher) {
    use mqtt_protocol_core::mqtt::packet::v5_0::{Puback, Publish as Theirs};

    time(bencher, write, identity, |input| {
        let mut rest = &input[..];
        while let [first_byte, len, others @ ..] = rest {
            let body;
            (body, rest) = others.split_at((*len).into());
            let (publish, _) = Theirs::parse(first_byte & 15, body.into()).unwrap();
            let id = black_box(&publish).packet_id().unwrap();
            let puback = Puback::builder().packet_id(id).build().unwrap();
            black_box(puback.to_continuous_buffer());
        }
    });
}
