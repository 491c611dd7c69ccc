//! What flow control can still use of a frame that does not decode.

use nom::Parser;

use super::code::{self, AMQP_FRAME};
use super::composite::{descriptor, list};
use super::decode::{Start, decode_head, start};
use super::decoded::Decoded;
use super::error::DecodeError;
use super::frame::{Head, MaxSize};
use super::performative::performative;
use crate::Frame;

/// Like [`decode_head`], but where that fails, tries again without the fields that move no window:
/// capabilities, properties, a maximum message size, a disposition's state and an error.
///
/// An endpoint should close the connection on any [`DecodeError`]. This is for an observer, which
/// reports the error and would otherwise lose the limit that the frame states.
///
/// # Errors
/// The fault lies in a field that flow control needs.
pub fn salvage(input: &[u8], max_size: MaxSize) -> Result<Decoded<Head<'_>>, DecodeError> {
    decode_head(input, max_size).or_else(|error| {
        let (frame, used) = leading_fields(input, max_size).ok_or(error)?;
        let value = Head {
            frame,
            remaining: 0,
        };
        Ok(Decoded::Complete { value, used })
    })
}

fn leading_fields(input: &[u8], max_size: MaxSize) -> Option<(Frame<'_>, usize)> {
    let Ok(Start::Frame(header)) = start(input, max_size) else {
        return None;
    };
    let body = input.get(header.body_offset..header.size)?;
    let (_, (number, fields)) = (descriptor, list).parse_complete(body).ok()?;
    // In each of these lists, the fields that flow control reads come first.
    let number = number.filter(|_| header.kind == AMQP_FRAME)?;
    let leading = fields.first(match number {
        code::BEGIN => 5,
        code::ATTACH | code::FLOW => 10,
        code::DISPOSITION => 4,
        code::DETACH => 2,
        code::END => 0,
        _ => return None,
    })?;
    let frame = leading.read(
        number,
        |it| performative(number, it, &[]),
        |it| it.on_channel(header.channel),
    );
    Some((frame.ok()?, header.size))
}
