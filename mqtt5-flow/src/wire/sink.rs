//! Measuring and writing the data representations of 1.5. A packet is measured, and refused if it
//! must be, before any of it is written, so writing cannot fail.

use super::{
    EncodeError,
    field::Field,
    text::{check_text, check_topic},
};

/// Adds lengths. A total that overflows is too large for any packet, and so is `usize::MAX`.
#[inline]
pub(super) fn sum<const N: usize>(lengths: [usize; N]) -> usize {
    lengths.into_iter().fold(0, usize::saturating_add)
}

#[inline]
pub(super) const fn varint_len(value: u32) -> usize {
    match value {
        0..0x80 => 1,
        0x80..0x4000 => 2,
        0x4000..0x20_0000 => 3,
        _ => 4,
    }
}

#[inline]
pub(super) fn binary_len(field: Field, bytes: &[u8]) -> Result<usize, EncodeError> {
    let len = u16::try_from(bytes.len()).map_err(|_| EncodeError::too_large(field))?;
    Ok(sum([2, len.into()]))
}

#[inline]
pub(super) fn text_len(field: Field, text: &str) -> Result<usize, EncodeError> {
    let len = binary_len(field, text.as_bytes())?;
    check_text(field, text)?;
    Ok(len)
}

#[inline]
pub(super) fn topic_len(field: Field, topic: &str) -> Result<usize, EncodeError> {
    let len = binary_len(field, topic.as_bytes())?;
    check_topic(field, topic)?;
    Ok(len)
}

/// Where a packet goes.
pub(super) trait Sink {
    /// Whether to go on and write a packet of `size` bytes.
    fn begin(&mut self, size: usize) -> Result<bool, EncodeError>;

    fn put(&mut self, bytes: &[u8]);

    #[inline]
    fn varint(&mut self, mut value: u32) {
        loop {
            let [low, ..] = value.to_le_bytes();
            value >>= 7;
            if value == 0 {
                return self.put(&[low]);
            }
            self.put(&[low | 0x80]);
        }
    }

    /// Writes bytes that `binary_len` has passed.
    #[inline]
    fn binary(&mut self, bytes: &[u8]) {
        let [.., high, low] = bytes.len().to_be_bytes();
        self.put(&[high, low]);
        self.put(bytes);
    }
}

#[inline]
pub(super) fn room(needed: usize, available: usize) -> Result<bool, EncodeError> {
    if needed <= available {
        Ok(true)
    } else {
        Err(EncodeError::BufferTooSmall { needed })
    }
}

impl Sink for &mut [u8] {
    #[inline]
    fn begin(&mut self, size: usize) -> Result<bool, EncodeError> {
        room(size, self.len())
    }

    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        if let Some((target, rest)) = core::mem::take(self).split_at_mut_checked(bytes.len()) {
            target.copy_from_slice(bytes);
            *self = rest;
        }
    }
}

/// Stops once the size is known.
pub(super) struct SizeOnly;

impl Sink for SizeOnly {
    #[inline]
    fn begin(&mut self, _: usize) -> Result<bool, EncodeError> {
        Ok(false)
    }

    fn put(&mut self, _: &[u8]) {}
}
