//! The side that acknowledges.

mod flags;
mod ledger;
mod reconnect;
mod step;
mod strays;
mod untracked;

pub(crate) use ledger::Answered;
pub use ledger::Receiver;
pub use step::ReceiveStep;
pub(crate) use strays::Strays;
