//! What a relay says about one message.

use crate::window::Outcome;

/// The caller's name for a message that it keeps on the relay's behalf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token(pub u64);

/// What became of a frame from upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub enum Admission {
    /// It completed no new message, and the token was not used.
    NoMessage,
    /// Keep the message under the token until that is released.
    Held,
    /// The message is not kept. Either it escapes windows and the policy dropped it, or the relay
    /// is shutting down and has left it, unacknowledged, for upstream to send again.
    Dropped,
}

/// A message that the caller need not keep any longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Release {
    /// Its name.
    pub token: Token,
    /// What upstream is told. [`Outcome::Released`] means that it will come again.
    pub outcome: Outcome,
    /// Who decided that.
    pub cause: Cause,
    /// How often it was handed back before this.
    pub retries: u32,
}

/// Why a message was released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// Downstream settled it, or it was sent with no acknowledgement to wait for.
    Downstream,
    /// The caller finished it or gave it up.
    Caller,
    /// It used its last attempt.
    Exhausted,
    /// It went down with its link or channel downstream.
    DownstreamLost,
    /// Upstream's connection, link or channel is gone, so no outcome can reach it.
    UpstreamLost,
}

/// No message under this token waits or is parked: it is in flight, or is not held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("no message waits under token {}", .0.0)]
#[non_exhaustive]
pub struct NotWaiting(pub Token);
