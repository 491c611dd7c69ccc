//! Bytes to values and back.

mod decoded;

pub use decoded::{Decoded, NeedMore};
