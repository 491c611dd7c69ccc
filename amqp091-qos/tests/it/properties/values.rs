//! What holds for any frame that can be built.

use amqp091_qos::wire::{Decoded, EncodeError, Frame, MaxSize, decode};
use arbitrary::Unstructured;

/// A frame is refused outright, or has the predicted length and decodes to itself.
pub fn check(u: &mut Unstructured) -> arbitrary::Result<()> {
    let frame: Frame = u.arbitrary()?;
    let mut appended = Vec::new();
    assert_eq!(frame.put(&mut appended), frame.encoded_len());
    let len = match frame.encoded_len() {
        Ok(len) => len,
        Err(error) => {
            assert_eq!(
                (frame.encode(&mut [0; 64]), appended.len()),
                (Err(error), 0)
            );
            return Ok(());
        }
    };

    let mut bytes = vec![0xAA; len + 1];
    assert_eq!(
        frame.encode(&mut bytes[..len - 1]),
        Err(EncodeError::BufferTooSmall { needed: len })
    );
    assert!(bytes.iter().all(|&byte| byte == 0xAA));
    assert_eq!(frame.encode(&mut bytes), Ok(len));
    assert_eq!((&bytes[..len], bytes[len]), (&appended[..], 0xAA));
    assert_eq!(
        decode(&bytes, MaxSize::ANY),
        Ok(Decoded::Complete {
            value: frame,
            used: len
        })
    );

    for cut in 0..len {
        let Ok(Decoded::NeedMore(need)) = decode(&bytes[..cut], MaxSize::ANY) else {
            panic!("{cut} bytes of {frame:?} are not a prefix");
        };
        let end = cut + need.at_least().get();
        assert!(end == len || (cut < 7 && end == 7), "{frame:?} at {cut}");
    }
    Ok(())
}
