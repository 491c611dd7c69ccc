//! What the broker does about one frame.

use std::time::Duration;

#[derive(Default)]
pub struct Reply {
    pub frames: Vec<Vec<u8>>,
    /// The frame ends the handshake.
    pub opens: bool,
    /// The peer wants this frame whenever nothing else has been sent for so long.
    pub heartbeat: Option<(Duration, Vec<u8>)>,
}

impl Reply {
    pub fn with(frames: impl Into<Vec<Vec<u8>>>) -> Self {
        Self {
            frames: frames.into(),
            ..Self::default()
        }
    }
}
