//! The side that publishes.

mod ledger;
mod reconnect;
mod reservation;
mod step;

pub use ledger::Sender;
pub use reservation::Reservation;
pub use step::{Progress, Resend, SendStep};
