//! Bytes to values and back. Nothing here allocates, recurses or panics.
//!
//! ```
//! use amqp091_qos::wire::{Decoded, Frame, MaxSize, Method, decode};
//! use amqp091_qos::{Prefetch, Qos};
//!
//! let method = Method::Qos(Qos::new(Prefetch::from_wire(10)));
//! let frame = Frame::Method { channel: 1, method };
//! let mut bytes = [0; 64];
//! let used = frame.encode(&mut bytes)?;
//! assert_eq!(decode(&bytes, MaxSize::ANY)?, Decoded::Complete { value: frame, used });
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arguments;
#[cfg(feature = "bytes")]
mod buffer;
mod decode;
mod decoded;
mod encode;
mod error;
mod field;
mod layout;
mod other;
mod primitive;
mod table;

#[cfg(feature = "bytes")]
pub use buffer::{split, split_unread};
pub use decode::{MaxSize, decode, decode_head};
pub use decoded::{Decoded, NeedMore};
pub use error::{DecodeError, DecodeErrorKind, EncodeError};
pub use layout::PROTOCOL_HEADER;
pub use other::DeclaredQueue;
pub use table::FieldValue;

pub use crate::{ContentHeader, Frame, Head, Method, MethodId, Other};
