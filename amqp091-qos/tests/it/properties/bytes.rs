//! What holds for any bytes at all.

use amqp091_qos::wire::{
    DecodeError, Decoded, EncodeError, Frame, MaxSize, Method, decode, decode_head, split,
    split_unread,
};
use amqp091_qos::{Ack, Nack, Reject};
use bytes::BytesMut;

const MAX: MaxSize = MaxSize::new(4096);

/// Nothing panics, chunking changes nothing, and what decodes survives encoding.
pub fn check(input: &[u8]) {
    let mut frames = Vec::new();
    let mut rest = input;
    let error = loop {
        match decode(rest, MAX) {
            Ok(Decoded::Complete { value, used }) => {
                let (bytes, after) = rest.split_at(used);
                check_head(value, bytes);
                let unread = |input: &[u8]| split_unread(&mut input.into(), MAX).unwrap();
                assert_eq!(
                    unread(&rest[..rest.len().min(used + 1)]).as_deref(),
                    Some(bytes)
                );
                assert_eq!(unread(&bytes[..used - 1]), None);
                check_reencoding(value, used);
                look_inside(value);
                frames.push(bytes.to_vec());
                rest = after;
            }
            Ok(Decoded::NeedMore(_)) => break None,
            Err(error) => break Some(error),
        }
    };
    for chunk_len in [1, 11] {
        assert_eq!(read_in_chunks(input, chunk_len), (frames.clone(), error));
    }
}

fn read_in_chunks(input: &[u8], chunk_len: usize) -> (Vec<Vec<u8>>, Option<DecodeError>) {
    let (mut frames, mut buffer) = (Vec::new(), BytesMut::new());
    for chunk in input.chunks(chunk_len) {
        buffer.extend_from_slice(chunk);
        loop {
            match split(&mut buffer, MAX) {
                Ok(Some(frame)) => frames.push(frame.to_vec()),
                Ok(None) => break,
                Err(error) => return (frames, Some(error)),
            }
        }
    }
    (frames, None)
}

fn check_head(frame: Frame, bytes: &[u8]) {
    let Ok(Decoded::Complete { value: head, used }) = decode_head(bytes, MAX) else {
        panic!("{frame:?} has no head");
    };
    assert_eq!(used + head.remaining, bytes.len());
    match frame {
        Frame::Body { channel, payload } => assert_eq!(
            (head.frame, head.remaining),
            (
                Frame::Body {
                    channel,
                    payload: &[]
                },
                payload.len() + 1
            )
        ),
        whole => assert_eq!((head.frame, head.remaining), (whole, 0)),
    }
}

fn check_reencoding(frame: Frame, len: usize) {
    let mut bytes = vec![0; len];
    let encoded = frame.encode(&mut bytes);
    // Tag 0 without `multiple` is read, so that a broker can answer 406, but never written.
    if let Frame::Method {
        method:
            Method::Ack(Ack {
                delivery_tag: None,
                multiple: false,
            })
            | Method::Nack(Nack {
                delivery_tag: None,
                multiple: false,
                ..
            })
            | Method::Reject(Reject {
                delivery_tag: None, ..
            }),
        ..
    } = frame
    {
        return assert!(matches!(
            encoded,
            Err(EncodeError::Illegal {
                field: "delivery-tag",
                ..
            })
        ));
    }
    assert_eq!(
        decode(&bytes, MAX),
        Ok(Decoded::Complete {
            value: frame,
            used: encoded.unwrap()
        })
    );
}

/// The lookups read bytes that decoding has not checked.
fn look_inside(frame: Frame) {
    match frame {
        Frame::Method {
            method: Method::Other(other),
            ..
        } => {
            let name = other.id.name();
            assert_eq!(
                other.per_consumer_qos() != Ok(None),
                name == Some("connection.start")
            );
            assert_eq!(
                other.declared_queue() != Ok(None),
                name == Some("queue.declare")
            );
        }
        Frame::Method {
            method: Method::Consume(consume),
            ..
        } => {
            let too_long_for_a_name = "x".repeat(256);
            assert!(!matches!(
                consume.arguments.get(&too_long_for_a_name),
                Ok(Some(_))
            ));
        }
        _ => {}
    }
}
