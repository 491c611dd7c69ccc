//! Properties on the wire (2.2.2). A value has no length of its own, so finding Receive Maximum
//! takes knowing every other property.

mod block;
pub(super) mod id;
mod id_set;
mod limit;
mod read;
mod value;
mod write;

pub(crate) use block::Block;
pub(super) use id_set::IdSet;
pub(super) use limit::find_limit;
pub(super) use read::{Found, properties};
pub(super) use write::Measured;
