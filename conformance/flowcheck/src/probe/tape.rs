//! The bytes of one connection, in the order in which the probe wrote and read them.

use flow_conformance::monitor::Side;

pub type Tape = Vec<Chunk>;

pub struct Chunk {
    pub from: Side,
    /// The step of the experiment that was under way.
    pub step: Option<u64>,
    pub bytes: Vec<u8>,
}
