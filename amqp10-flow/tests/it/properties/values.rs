//! What holds for any frame that can be built.

use amqp10_flow::wire::{Decoded, EncodeError, Frame, MaxSize, decode};
use arbitrary::Unstructured;

/// A frame is refused outright, or has the predicted length and decodes to itself.
pub fn check(u: &mut Unstructured) -> arbitrary::Result<()> {
    let value: Frame = u.arbitrary()?;
    let mut appended = Vec::new();
    let predicted = value.encoded_len();
    assert_eq!(value.put(&mut appended), predicted);

    let used = appended.len();
    let mut buffer = vec![0x55; used + 1];
    let too_small = predicted.and(Err(EncodeError::BufferTooSmall { needed: used }));
    assert_eq!(
        value.encode(&mut buffer[..used.saturating_sub(1)]),
        too_small
    );
    assert_eq!(buffer, vec![0x55; used + 1], "a refusal writes nothing");
    assert_eq!(value.encode(&mut buffer), predicted);
    assert_eq!(buffer.split_last(), Some((&0x55, &appended[..])));

    if predicted.is_ok() {
        assert_eq!(
            decode(&buffer, MaxSize::ANY),
            Ok(Decoded::Complete { value, used })
        );
        for cut in 0..used {
            assert!(matches!(
                decode(&buffer[..cut], MaxSize::ANY),
                Ok(Decoded::NeedMore(_))
            ));
        }
    }
    Ok(())
}
