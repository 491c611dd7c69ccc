//! What holds for any bytes at all.

use amqp10_flow::Role;
use amqp10_flow::wire::{
    DecodeError, Decoded, EncodeError, Frame, Head, MaxSize, Performative, decode, decode_head,
    split,
};
use bytes::BytesMut;

const MAX: MaxSize = MaxSize::new(1 << 20);

/// Nothing panics, chunking changes nothing, and what decodes survives encoding.
pub fn check(input: &[u8]) {
    let mut frames = Vec::new();
    let mut rest = input;
    let error = loop {
        let head = decode_head(rest, MAX);
        match decode(rest, MAX) {
            Ok(Decoded::Complete { value, used }) => {
                assert_eq!(head, Ok(head_of(value, used)));
                check_reencoding(value, used);
                look_inside(value);
                let (frame, after) = rest.split_at(used);
                frames.push(frame.to_vec());
                rest = after;
            }
            Ok(Decoded::NeedMore(_)) => break None,
            Err(error) => {
                assert_eq!(head, Err(error));
                break Some(error);
            }
        }
    };
    let expected = (frames, error);
    for chunk_len in [3, 61] {
        assert_eq!(read_in_chunks(input, chunk_len), expected);
    }
}

fn read_in_chunks(input: &[u8], chunk_len: usize) -> (Vec<Vec<u8>>, Option<DecodeError>) {
    let (mut frames, mut buffer) = (Vec::new(), BytesMut::new());
    let read = input.chunks(chunk_len).try_for_each(|chunk| {
        buffer.extend_from_slice(chunk);
        while let Some(frame) = split(&mut buffer, MAX)? {
            assert!(matches!(decode(&frame, MAX)?, Decoded::Complete { .. }));
            frames.push(frame.to_vec());
        }
        Ok(())
    });
    (frames, read.err())
}

fn head_of(mut frame: Frame<'_>, len: usize) -> Decoded<Head<'_>> {
    let remaining = match &mut frame {
        Frame::Performative {
            performative: Performative::Transfer(transfer),
            ..
        } => std::mem::take(&mut transfer.payload).len(),
        _ => 0,
    };
    Decoded::Complete {
        value: Head { frame, remaining },
        used: len - remaining,
    }
}

/// We write the shortest form, so the frame's own length is room enough.
fn check_reencoding(value: Frame, len: usize) {
    let mut bytes = vec![0; len];
    match value.encode(&mut bytes) {
        Ok(used) => assert_eq!(decode(&bytes, MAX), Ok(Decoded::Complete { value, used })),
        Err(error) => assert!(
            matches!(error, EncodeError::Illegal { .. }) && is_only_read(value),
            "{value:?}: {error}"
        ),
    }
}

/// Two faults are decoded so that a machine can report them (sections 2.7.3 and 2.7.4).
fn is_only_read(frame: Frame) -> bool {
    let Frame::Performative { performative, .. } = frame else {
        return false;
    };
    match performative {
        Performative::Attach(attach) => {
            attach.role == Role::Sender && attach.initial_delivery_count.is_none()
        }
        Performative::Flow(flow) => flow.handle.is_none(),
        _ => false,
    }
}

/// The lookups read bytes that decoding has not checked.
fn look_inside(frame: Frame) {
    if let Frame::Other(other) = frame {
        assert!(other.error().is_none() || frame.name() == "close");
        assert!(other.max_frame_size().is_none() || frame.name() == "open");
    }
}
