//! The frames that move a counter, as plain values. Fields have the specification's names.

mod delivery;
mod flow;
mod lifecycle;
mod opaque;

pub use delivery::{DeliveryState, Disposition, Outcome, Transfer};
pub use flow::{Flow, LinkCredit, LinkFlow};
pub use lifecycle::{
    Attach, Begin, Detach, End, ErrorInfo, Handle, ReceiverSettleMode, Role, SenderSettleMode,
};
pub use opaque::{Described, Map, Symbols, Terminus};
