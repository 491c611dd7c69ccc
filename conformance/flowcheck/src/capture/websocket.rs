//! Takes the WebSocket framing (RFC 6455 section 5) off one direction of a connection.
//!
//! A payload is passed on as it comes, so a frame of any size costs no memory. Messages mean
//! nothing here: MQTT and AMQP both treat the payloads as one stream of bytes.

use std::io::Cursor;

use tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Data, OpCode},
};

const MAX_HEADER_BYTES: usize = 14;

/// What a direction's bytes turn out to hold.
pub enum Piece<'a> {
    Payload(&'a [u8]),
    /// Some bytes were passed over, and there is no telling how much payload they held.
    Lost,
    /// A frame that an extension has transformed, which in practice is permessage-deflate.
    Compressed,
}

#[derive(Default)]
pub struct Deframer {
    /// No frame boundary is known.
    lost: bool,
    /// The beginning of a header that is not all here.
    header: Vec<u8>,
    /// How much of the current frame's payload is still to come.
    remaining: u64,
    /// Turned so that its first byte belongs to the next byte of payload.
    mask: [u8; 4],
    /// False in a ping, a pong or a close.
    is_data: bool,
}

impl Deframer {
    /// For a direction that is joined somewhere in its middle.
    pub fn lost() -> Self {
        Self {
            lost: true,
            ..Self::default()
        }
    }

    /// Steps over missing bytes. False unless they lie within one frame's data.
    pub fn bridge(&mut self, len: u64) -> bool {
        let within = self.is_data && len <= self.remaining;
        if within {
            self.advance(len);
        } else {
            *self = Self::lost();
        }
        within
    }

    /// The payloads in one chunk are passed on together, since where a chunk ends is a clue to
    /// where the frames inside end.
    pub fn feed(&mut self, mut bytes: &[u8], mut emit: impl FnMut(Piece<'_>)) {
        let mut payload = Vec::new();
        while !bytes.is_empty() {
            if self.lost {
                let start = (0..bytes.len()).find(|&at| starts_run(&bytes[at..], at == 0));
                if start != Some(0) {
                    emit(Piece::Lost);
                }
                let Some(start) = start else { return };
                (bytes, self.lost) = (&bytes[start..], false);
            }
            if self.remaining > 0 {
                let len =
                    usize::try_from(self.remaining).map_or(bytes.len(), |n| n.min(bytes.len()));
                let (part, rest) = bytes.split_at(len);
                if self.is_data {
                    let mask = self.mask.iter().cycle();
                    payload.extend(part.iter().zip(mask).map(|(byte, mask)| byte ^ mask));
                }
                self.advance(len as u64);
                bytes = rest;
                continue;
            }
            let had = self.header.len();
            self.header
                .extend(bytes.iter().take(MAX_HEADER_BYTES - had));
            match header(&self.header) {
                Ok(None) => break,
                Ok(Some(frame)) if frame.header.rsv1 => return emit(Piece::Compressed),
                Ok(Some(frame)) => {
                    bytes = &bytes[frame.header_len - had..];
                    self.header.clear();
                    self.remaining = frame.payload_len;
                    self.mask = frame.header.mask.unwrap_or_default();
                    self.is_data = matches!(frame.header.opcode, OpCode::Data(_));
                }
                Err(NoFrame) => {
                    emit(Piece::Payload(&std::mem::take(&mut payload)));
                    emit(Piece::Lost);
                    *self = Self::lost();
                    bytes = &bytes[1..];
                }
            }
        }
        emit(Piece::Payload(&payload));
    }

    fn advance(&mut self, len: u64) {
        self.remaining -= len;
        self.mask.rotate_left((len % 4) as usize);
    }
}

struct Frame {
    header: FrameHeader,
    header_len: usize,
    payload_len: u64,
}

struct NoFrame;

/// The header at the start of `bytes`, or `None` if more of it is to come.
fn header(bytes: &[u8]) -> Result<Option<Frame>, NoFrame> {
    let mut cursor = Cursor::new(bytes);
    let Some((header, payload_len)) = FrameHeader::parse(&mut cursor).or(Err(NoFrame))? else {
        return Ok(None);
    };
    let short_enough = match header.opcode {
        OpCode::Control(_) => payload_len <= 125 && header.is_final,
        OpCode::Data(_) => payload_len <= u32::MAX.into(),
    };
    if header.rsv2 || header.rsv3 || !short_enough {
        return Err(NoFrame);
    }
    let header_len = usize::try_from(cursor.position()).or(Err(NoFrame))?;
    Ok(Some(Frame {
        header,
        header_len,
        payload_len,
    }))
}

/// The frames that follow each other from the start of `bytes`, each with what comes after it, if
/// it ends within them. Only what a broker's connection carries is believed, and never two
/// frames of which one is masked and the other is not.
fn run(bytes: &[u8]) -> impl Iterator<Item = (Frame, Option<&[u8]>)> {
    let (mut rest, mut masked) = (Some(bytes), None);
    std::iter::from_fn(move || {
        let bytes = rest?;
        let frame = header(bytes).ok()??;
        let is_masked = frame.header.mask.is_some();
        let plausible = match frame.header.opcode {
            OpCode::Data(Data::Text) => false,
            OpCode::Data(_) => frame.payload_len > 0,
            OpCode::Control(_) => true,
        };
        let after = usize::try_from(frame.payload_len).ok();
        rest = after.and_then(|len| bytes[frame.header_len..].get(len..));
        (plausible && !frame.header.rsv1 && *masked.get_or_insert(is_masked) == is_masked)
            .then_some((frame, rest))
    })
}

/// Whether a frame can be believed to start here. A sender writes whole frames, so less is asked
/// at the start of a chunk than within one.
fn starts_run(bytes: &[u8], starts_chunk: bool) -> bool {
    const RUN: usize = 4;
    let is_binary = bytes.first() == Some(&0x82);
    (is_binary || starts_chunk)
        && run(bytes)
            .zip(1..)
            .any(|((frame, rest), frames)| match rest {
                Some([]) => starts_chunk || frames > 1,
                Some(_) => frames == RUN,
                None => is_binary && frame.payload_len > 125 && (starts_chunk || frames > 1),
            })
}

/// If the chunk is exactly some whole binary frames, pings or pongs, whether they are masked.
pub fn fills(chunk: &[u8]) -> Option<bool> {
    if !matches!(chunk, [0x82 | 0x89 | 0x8a, ..]) {
        return None;
    }
    let (last, _) = run(chunk).find(|(_, rest)| rest.is_some_and(<[u8]>::is_empty))?;
    Some(last.header.mask.is_some())
}
