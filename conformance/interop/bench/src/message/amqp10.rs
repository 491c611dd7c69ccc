//! A transfer in, its disposition out. We also write the flows that renew credit, and the peers do not.

use std::convert::identity;
use std::hint::black_box;

use amqp10_flow::wire::{Decoded, MaxSize, decode};
use amqp10_flow::{
    Attach, Begin, Connection, Event, Frame, Growable, Handle, LinkCredit, Outcome, Policy, Serial,
    SessionWindow, Transfer,
};
use criterion::Bencher;

use super::timing::{Contestant, PAYLOAD, WINDOW, output, time};
use crate::OURS;

pub const CONTESTANTS: &[Contestant] = &[
    (OURS, ours),
    ("fe2o3-amqp-types", fe2o3),
    ("ntex-amqp-codec", ntex),
];

fn write(number: u32, bytes: &mut Vec<u8>) {
    let tag = number.to_be_bytes();
    let transfer = Transfer {
        settled: Some(false),
        payload: &[b"\x00\x53\x75\xa0\x40", &PAYLOAD[..]].concat(),
        ..Transfer::new(Handle(0), Serial::new(number), &tag)
    };
    Frame::new(0, transfer).put(bytes).unwrap();
}

fn ours(bencher: &mut Bencher) {
    let credit = LinkCredit::from_wire(WINDOW.into());
    let mut connection = Connection::<Growable>::new(Policy::OnSettlement, credit);
    let begin = Begin::new(SessionWindow::frames(2048));
    let answer = Begin {
        remote_channel: Some(0),
        outgoing_window: u32::MAX,
        ..begin
    };
    for (request, answer) in [
        (Frame::new(0, begin), Frame::new(0, answer)),
        (
            Frame::new(0, Attach::receiver("orders", Handle(0))),
            Frame::new(0, Attach::sender("orders", Handle(0), Serial::new(0))),
        ),
    ] {
        connection.sent_frame(&request, drop).unwrap();
        connection.on_frame(&answer, drop).strict().unwrap();
    }
    while let Some(due) = connection.frame_due() {
        connection.sent_frame(&due, drop).unwrap();
    }
    let mut out = output();
    time(bencher, write, identity, |input| {
        let (mut rest, mut written) = (&input[..], 0);
        while let Ok(Decoded::Complete { value, used }) = &decode(rest, MaxSize::ANY) {
            let verdict = connection.on_frame(black_box(value), drop);
            if let Event::Completed(ticket) = verdict.strict().unwrap() {
                connection.settle(ticket, Outcome::Accepted).unwrap();
            }
            while let Some(due) = &connection.frame_due() {
                connection.sent_frame(due, drop).unwrap();
                written += due.encode(&mut out[written..]).unwrap();
            }
            rest = &rest[*used..];
        }
        assert!(rest.is_empty() && connection.outstanding() == 0);
        black_box(&out[..written]);
    });
}

/// It has no frame codec, so the headers are read and written here, unchecked.
fn fe2o3(bencher: &mut Bencher) {
    use fe2o3_amqp_types::definitions::Role;
    use fe2o3_amqp_types::messaging::{Accepted, DeliveryState};
    use fe2o3_amqp_types::performatives::{Disposition, Performative as Theirs};
    use serde::Serialize;

    let mut out = Vec::new();
    time(bencher, write, identity, |input| {
        let mut rest = &input[..];
        out.clear();
        while let Some(len) = rest.first_chunk() {
            let frame;
            (frame, rest) = rest.split_at(u32::from_be_bytes(*len) as usize);
            let parsed = serde_amqp::from_slice::<Theirs>(&frame[8..]);
            let Ok(Theirs::Transfer(transfer)) = black_box(&parsed) else {
                panic!("{parsed:?}");
            };
            let disposition = Theirs::Disposition(Disposition {
                role: Role::Receiver,
                first: transfer.delivery_id.unwrap(),
                last: None,
                settled: true,
                state: Some(DeliveryState::Accepted(Accepted {})),
                batchable: false,
            });
            out.extend_from_slice(&frame[..8]);
            let mut serializer = serde_amqp::ser::Serializer::from(&mut out);
            disposition.serialize(&mut serializer).unwrap();
        }
        black_box(&out);
    });
}

fn ntex(bencher: &mut Bencher) {
    use ntex_amqp_codec::protocol::{
        Accepted, DeliveryState, Disposition, DispositionInner, Frame as Theirs, Role,
    };
    use ntex_amqp_codec::{AmqpCodec, AmqpFrame, Encode};
    use ntex_codec::Decoder;

    let (codec, mut out) = (
        AmqpCodec::<AmqpFrame>::new(),
        ntex_bytes::BytePages::default(),
    );
    let fill = |bytes: Vec<u8>| ntex_bytes::BytesMut::from(&bytes[..]);
    time(bencher, write, fill, |input| {
        out.clear();
        while let Some(frame) = codec.decode(input).unwrap() {
            let Theirs::Transfer(transfer) = black_box(&frame).performative() else {
                panic!("{frame:?}");
            };
            let disposition = Disposition(Box::new(DispositionInner {
                role: Role::Receiver,
                first: transfer.delivery_id().unwrap(),
                last: None,
                settled: true,
                state: Some(DeliveryState::Accepted(Accepted {})),
                batchable: false,
            }));
            AmqpFrame::new(0, disposition.into()).encode(&mut out);
        }
        black_box(&out);
    });
}
