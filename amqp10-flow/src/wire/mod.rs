//! Bytes to values and back.
//!
//! Decoding accepts every legal encoding, and encoding writes the shortest. Nothing here
//! allocates, recurses or panics.
//!
//! ```
//! use amqp10_flow::wire::{self, Decoded, Frame, MaxSize, Performative};
//! use amqp10_flow::{Disposition, Outcome, Role, Serial};
//!
//! let accept = Disposition::settle(Role::Receiver, Serial::new(7), Outcome::Accepted);
//! let frame = Frame::Performative { channel: 0, performative: Performative::Disposition(accept) };
//!
//! let mut buffer = [0; 64];
//! let used = frame.encode(&mut buffer)?;
//! assert_eq!(wire::decode(&buffer, MaxSize::ANY)?, Decoded::Complete { value: frame, used });
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "bytes")]
mod buffer;
mod code;
mod composite;
mod decode;
mod decoded;
mod encode;
mod error;
mod fault;
mod field;
mod frame;
mod layout;
mod opaque;
mod other;
mod performative;
mod primitive;
mod salvage;
mod writer;

#[cfg(feature = "bytes")]
pub use buffer::split;
pub use decode::{decode, decode_head};
pub use decoded::{Decoded, NeedMore};
pub use error::{DecodeError, DecodeErrorKind, EncodeError};
pub use frame::{Head, MaxSize};
pub use salvage::salvage;

pub use crate::value::{Frame, Other, OtherKind, Performative, ProtocolHeader};
