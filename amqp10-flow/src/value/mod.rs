//! Frames as plain values. Fields have the specification's names.

mod delivery;
mod flow;
mod frame;
mod lifecycle;
mod opaque;

pub use delivery::{DeliveryState, Disposition, Outcome, Transfer};
pub use flow::{Flow, LinkCredit, LinkFlow};
pub use frame::{Frame, Other, OtherKind, Performative, ProtocolHeader};
pub use lifecycle::{
    Attach, Begin, Detach, End, ErrorInfo, Handle, ReceiverSettleMode, Role, SenderSettleMode,
};
pub use opaque::{Described, Map, Symbols, Terminus};
