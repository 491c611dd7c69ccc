//! The same ledgers, for someone who watches both directions and sends nothing.
//!
//! An observer judges both ends, so it refuses nothing that was really sent. It may stand anywhere
//! on the path, so it reports only what no crossing of frames can explain.

mod link;
mod origin;
mod session;

pub use link::LinkObserver;
pub use session::SessionObserver;
