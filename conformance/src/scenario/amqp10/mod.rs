//! AMQP 1.0: link credit and session windows.
//!
//! A scenario has one session. A link has the same handle in both directions, and delivery-ids
//! count from 0.

mod convert;
mod granted;
mod receiver;
mod receiver_scenarios;
mod seen;
mod sender;
mod sender_scenarios;
mod wire;

use alloc::vec::Vec;

pub(super) use receiver_scenarios::scripts as receiver_scripts;
pub(super) use sender_scenarios::scripts as sender_scripts;

use super::Stop;

/// A session whose links send. The peer's first frames may cross yours.
pub trait Sender {
    /// The peer begins the session. Begin yours with this next-outgoing-id.
    fn on_begin(&mut self, begin: Begin, next_outgoing_id: u32) -> Result<(), Stop>;

    /// The peer attaches a receiver. Attach your sender with this initial-delivery-count.
    fn on_attach(&mut self, handle: u32, initial_delivery_count: u32) -> Result<(), Stop>;

    /// A flow arrives.
    fn on_flow(&mut self, flow: Flow) -> Result<(), Stop>;

    /// The application has one more message, of this many frames. Keep it until it may go, and
    /// send it unsettled.
    fn queue(&mut self, handle: u32, frames: u32) -> Result<(), Stop>;

    /// Sends all that may go now, and gives what was written since the last call.
    fn written(&mut self) -> Result<Vec<Frame>, Stop>;

    /// For code that [writes in its own time](super#code-that-writes-in-its-own-time).
    fn wait_for_more(&mut self) -> bool {
        false
    }

    /// The peer accepts and settles a range of deliveries.
    fn on_disposition(&mut self, first: u32, last: u32) -> Result<(), Stop> {
        let _ = (first, last);
        Err(Stop::unsupported("settlement"))
    }
}

/// A session whose links receive, and grant credit as they see fit.
pub trait Receiver {
    /// Begin the session with next-outgoing-id 0, and keep this many frames of window open.
    fn begin(&mut self, incoming_window: u32) -> Result<(), Stop>;

    /// Attach a receiver whose application wants to hold at most `window` unsettled messages. The
    /// peer's `begin` may not have come yet.
    fn attach(&mut self, handle: u32, window: u32) -> Result<(), Stop>;

    /// The peer's `begin` arrives.
    fn on_begin(&mut self, begin: Begin) -> Result<(), Stop>;

    /// The sender's `attach` arrives.
    fn on_attach(&mut self, handle: u32, initial_delivery_count: u32) -> Result<(), Stop>;

    /// A transfer frame arrives.
    fn on_transfer(&mut self, transfer: Transfer) -> Result<(), Stop>;

    /// The application accepts and settles a delivery.
    fn settle(&mut self, handle: u32, delivery_id: u32) -> Result<(), Stop>;

    /// Sends all that may go now, and gives what was written since the last call.
    fn written(&mut self) -> Result<Vec<Frame>, Stop>;

    /// For code that [writes in its own time](super#code-that-writes-in-its-own-time).
    fn wait_for_more(&mut self) -> bool {
        false
    }

    /// A flow arrives.
    fn on_flow(&mut self, flow: Flow) -> Result<(), Stop> {
        let _ = flow;
        Err(Stop::unsupported("a sender's flow"))
    }

    /// The application resizes a link's window.
    fn set_window(&mut self, handle: u32, window: u32) -> Result<(), Stop> {
        let _ = (handle, window);
        Err(Stop::unsupported("resizing a window"))
    }

    /// The application asks the sender to use its credit now or give it up.
    fn drain(&mut self, handle: u32) -> Result<(), Stop> {
        let _ = handle;
        Err(Stop::unsupported("draining"))
    }

    /// The sender refuses a link as Azure's library does: an `attach` arrives with no source, target
    /// or initial-delivery-count, and then a closing `detach`. Losing that link alone is `Ok`.
    fn on_refusal(&mut self, handle: u32) -> Result<(), Stop> {
        let _ = handle;
        Err(Stop::unsupported("a refused link"))
    }
}

/// The counters of a `begin` (section 2.7.2).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Begin {
    /// The id of the author's first transfer frame.
    pub next_outgoing_id: u32,
    /// How many frames the author can take.
    pub incoming_window: u32,
    /// How many frames the author could send.
    pub outgoing_window: u32,
}

/// Every field of a `flow` but its properties (section 2.7.4).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flow {
    /// The id of the next frame that the author expects.
    pub next_incoming_id: Option<u32>,
    /// How many frames the author can take from there.
    pub incoming_window: u32,
    /// The id of the author's next frame.
    pub next_outgoing_id: u32,
    /// How many frames the author could send.
    pub outgoing_window: u32,
    /// The link, if the flow is about one.
    pub handle: Option<u32>,
    /// The sender's count, as the author knows it.
    pub delivery_count: Option<u32>,
    /// The credit, counted from there.
    pub link_credit: Option<u32>,
    /// How many messages the sender has waiting.
    pub available: Option<u32>,
    /// Whether unused credit is to be given up.
    pub drain: bool,
    /// Whether the author asks for a flow in return.
    pub echo: bool,
}

/// A transfer frame from the peer (section 2.7.5). Every frame of a delivery repeats its id, and
/// its tag is that id as four big-endian bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Transfer {
    /// The link.
    pub handle: u32,
    /// The delivery's number in the session.
    pub delivery_id: u32,
    /// Whether the sender has settled it.
    pub settled: bool,
    /// Whether another frame of it follows.
    pub more: bool,
}

/// A frame that the implementation wrote. Leave out those that have no variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Frame {
    /// `begin`.
    Begin(Begin),
    /// `flow`.
    Flow(Flow),
    /// One `transfer` frame.
    Transfer {
        /// The link.
        handle: u32,
    },
}
