//! What holds for any bytes at all.

use bytes::BytesMut;
use mqtt5_flow::wire::{
    DecodeError, Decoded, MaxSize, Packet, decode, decode_head, decode_outline, salvage, split,
};
use mqtt5_flow::{Fixed, Growable, Observer, Publish, Receiver, Sender, Side};

const MAX: MaxSize = MaxSize::new(4096);

/// Nothing panics, chunking changes nothing, the three readings agree, and what decodes or imports
/// survives being written again.
pub fn check(input: &[u8]) {
    let whole = split_in_chunks(input, input.len().max(1));
    for chunk_len in [1, 11] {
        assert_eq!(split_in_chunks(input, chunk_len), whole);
    }
    let (packets, error) = whole;
    let mut rest = input;
    for bytes in &packets {
        // What follows a packet has no bearing on it.
        assert_eq!(decode(rest, MAX), decode(bytes, MAX));
        check_packet(bytes);
        rest = &rest[bytes.len()..];
    }
    match decode(rest, MAX) {
        Ok(decoded) => assert!(matches!((decoded, error), (Decoded::NeedMore(_), None))),
        Err(found) => assert!(error.is_none_or(|error| error == found)),
    }
    let _ = (decode_head(rest, MAX), decode_outline(rest, MAX));
    check_session(input);

    let mut observer = Observer::<Fixed<4>>::new();
    for (bytes, from) in packets
        .iter()
        .zip([Side::Client, Side::Server].repeat(packets.len()))
    {
        if let Ok((reading, used)) = observer.read(from, bytes, drop).map(complete) {
            assert_eq!(used + reading.head.remaining, bytes.len());
        }
    }
}

fn split_in_chunks(input: &[u8], chunk_len: usize) -> (Vec<bytes::Bytes>, Option<DecodeError>) {
    let (mut packets, mut buffer) = (Vec::new(), BytesMut::new());
    for chunk in input.chunks(chunk_len) {
        buffer.extend_from_slice(chunk);
        while let Some(next) = split(&mut buffer, MAX).transpose() {
            match next {
                Ok(packet) => packets.push(packet),
                Err(error) => return (packets, Some(error)),
            }
        }
    }
    (packets, None)
}

fn complete<T>(decoded: Decoded<T>) -> (T, usize) {
    match decoded {
        Decoded::Complete { value, used } => (value, used),
        Decoded::NeedMore(_) => panic!("a whole packet needs no more"),
    }
}

fn check_packet(bytes: &[u8]) {
    let head = decode_head(bytes, MAX).map(complete);
    let outline = decode_outline(bytes, MAX).map(complete);
    let packet = match decode(bytes, MAX).map(complete) {
        Ok((packet, used)) => {
            assert_eq!(used, bytes.len());
            packet
        }
        Err(error) => return assert_eq!(head.unwrap_err().code(), error.code()),
    };

    let ((head, head_len), (outline, outline_len)) = (head.unwrap(), outline.unwrap());
    assert_eq!(
        [head_len + head.remaining, outline_len + outline.remaining],
        [bytes.len(); 2]
    );
    assert_eq!(outline.packet_type, packet.packet_type());
    match packet {
        Packet::Publish(publish) => {
            assert_eq!(
                head.packet,
                Packet::Publish(Publish {
                    payload: &[],
                    ..publish
                })
            );
            assert_eq!(
                (head.remaining, outline.delivery),
                (publish.payload.len(), Some(publish.delivery))
            );
        }
        Packet::Ack(ack) => {
            let plain = mqtt5_flow::Ack::new(ack.kind, ack.packet_id).with_reason(ack.reason_code);
            assert_eq!((head.packet, outline.ack()), (packet, Some(plain)));
        }
        _ => assert_eq!((head.packet, head.remaining), (packet, 0)),
    }

    let (salvaged, salvaged_len) = complete(salvage(bytes, MAX).unwrap());
    assert_eq!(salvaged_len + salvaged.remaining, bytes.len());
    match (salvaged.packet, packet) {
        (Packet::Connect(a), Packet::Connect(b)) => assert_eq!(
            (a.receive_maximum, a.clean_start, a.client_id),
            (b.receive_maximum, b.clean_start, b.client_id)
        ),
        (Packet::Connack(a), Packet::Connack(b)) => assert_eq!(
            (a.receive_maximum, a.session_present, a.reason_code),
            (b.receive_maximum, b.session_present, b.reason_code)
        ),
        (Packet::Publish(a), Packet::Publish(b)) => assert_eq!(
            (a.delivery, a.dup, a.topic_name),
            (b.delivery, b.dup, b.topic_name)
        ),
        (Packet::Ack(ack), _) => assert_eq!(Some(ack), outline.ack()),
        (Packet::Other(other), _) => assert_eq!(other.packet_id(), outline.packet_id),
        (salvaged, _) => assert_eq!(salvaged, packet),
    }

    let mut written = vec![0; bytes.len()];
    let len = packet.encode(&mut written).unwrap();
    assert_eq!(decode(&written, MAX).map(complete), Ok((packet, len)));
}

fn check_session(data: &[u8]) {
    let mut written = vec![0; data.len()];
    if let Ok(sender) = Sender::<Growable>::import_session(data) {
        assert_eq!(sender.export_session(&mut written), Ok(data.len()));
        assert_eq!(written, data);
    }
    if let Ok(receiver) = Receiver::<Fixed<16>>::import_session(data) {
        assert_eq!(receiver.export_session(&mut written), Ok(data.len()));
        // An import counts as a new connection, in bytes 5 to 8.
        assert_eq!(written[9..], data[9..]);
    }
}
