//! Frames on and off the buffers of the `bytes` crate.

use bytes::{BufMut, Bytes, BytesMut};

use super::decode::frame_len;
use super::encode::Sink;
use super::{DecodeError, Decoded, EncodeError, Frame, MaxSize, decode};

/// Takes the bytes of one whole, valid frame off the front of `buffer`, without copying, for
/// [`decode`] to read. `None` asks for more input. Then, and after an error, `buffer` is unchanged.
///
/// It decodes the frame to know that it is valid. If you decode it too, [`split_unread`] is quicker.
///
/// # Errors
///
/// As [`decode`].
pub fn split(buffer: &mut BytesMut, max: MaxSize) -> Result<Option<Bytes>, DecodeError> {
    Ok(match decode(buffer, max)? {
        Decoded::Complete { used, .. } => Some(buffer.split_to(used).freeze()),
        Decoded::NeedMore(_) => None,
    })
}

/// As [`split`], but reads only the frame's length and leaves its payload to [`decode`], so that
/// nothing is read twice.
///
/// # Errors
///
/// The input does not start with a frame, or that is above `max`.
#[inline]
pub fn split_unread(buffer: &mut BytesMut, max: MaxSize) -> Result<Option<Bytes>, DecodeError> {
    Ok(frame_len(buffer, max)?.map(|len| buffer.split_to(len).freeze()))
}

struct Put<'a, B>(&'a mut B);

impl<B: BufMut> Sink for Put<'_, B> {
    #[inline]
    fn octets(&mut self, octets: &[u8]) {
        self.0.put_slice(octets);
    }
}

impl Frame<'_> {
    /// Adds the frame to the end of `out`, and gives its length.
    ///
    /// # Errors
    ///
    /// The frame is illegal, or `out` cannot take it. Nothing is written.
    pub fn put(&self, out: &mut impl BufMut) -> Result<usize, EncodeError> {
        let needed = self.encoded_len()?;
        if out.remaining_mut() < needed {
            return Err(EncodeError::BufferTooSmall { needed });
        }
        self.write(needed, &mut Put(out));
        Ok(needed)
    }
}
