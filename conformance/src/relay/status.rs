//! What a relay holds, and what it waits for.

use core::fmt;

use super::machine::{Intake, Relay};
use super::message::Token;
use crate::storage::Storage;
use crate::window::outbox::Stage;
use crate::window::{LegState, Receiver, Sender, Window};

/// Where a relay's messages are. The first three add up to [`Relay::held`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Counts {
    /// Held until downstream has room.
    pub waiting: usize,
    /// Sent to at least one destination, and not settled by all.
    pub in_flight: usize,
    /// Set aside for the caller.
    pub parked: usize,
    /// Finished and released, but not acknowledged upstream. Exiting now would repeat them.
    pub withheld: usize,
    /// Not taken, and never to come again, since the relay was made.
    pub dropped: u64,
}

/// One of a relay's legs. A lone source or destination is number 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Leg {
    /// Upstream.
    Source(usize),
    /// Downstream.
    Destination(usize),
}

/// What has to happen for a relay to move on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wait {
    /// Nothing: it has shut down.
    Nothing,
    /// The caller has to send the frames that are due.
    Sending,
    /// This leg has to open, or be connected again.
    Connection(Leg, LegState),
    /// This destination has to make room.
    Room(Leg),
    /// This destination has to settle what it was sent.
    Settlement(Leg),
    /// The caller has to finish or unpark a message.
    Parked,
    /// The caller has to resume, or open the window.
    Paused,
    /// Upstream has to send: there is room, and nothing is held.
    Messages,
}

impl<U: Receiver, D: Sender, S: Storage> Relay<U, D, S> {
    /// The receiver.
    pub fn upstream(&self) -> &U {
        &self.upstream
    }

    /// The sender.
    pub fn downstream(&self) -> &D {
        &self.downstream
    }

    /// Where the messages are.
    #[must_use]
    pub fn counts(&self) -> Counts {
        let messages = &self.held.messages;
        Counts {
            waiting: messages.count(Stage::Waiting),
            in_flight: messages.count(Stage::InFlight),
            parked: messages.count(Stage::Parked),
            withheld: self.upstream.withheld(),
            dropped: self.dropped,
        }
    }

    /// How often a message that waits or is parked has been handed back.
    #[must_use]
    pub fn retries(&self, token: Token) -> Option<u32> {
        Some(self.held.messages.unsent(token.0)?.value.retries)
    }

    /// The messages that are set aside, the latest first.
    pub fn parked(&self) -> impl Iterator<Item = Token> {
        self.held.messages.parked().map(|item| Token(item.name))
    }

    /// The legs that were refused, cancelled or closed. Each stays here, and carries nothing, until
    /// you report its connection as gone and make a new one.
    pub fn ended_legs(&self) -> impl Iterator<Item = (Leg, LegState)> {
        let legs = self.destinations().chain(self.sources());
        legs.filter(|(_, state)| state.has_ended())
    }

    /// Whether a [clean stop](Self::shut_down) is over: nothing is held, and every acknowledgement
    /// that can be sent has been. Flush your sockets before you exit.
    #[must_use]
    pub fn is_shut_down(&self) -> bool {
        self.intake == Intake::ShuttingDown
            && self.held() == 0
            && !self.upstream.owes_acknowledgement()
    }

    /// What the relay waits for. Where there are several things, this is the one that most needs
    /// attention: the caller's own move, then a leg that is down, then the oldest message's.
    #[must_use]
    pub fn waits_for(&self) -> Wait {
        if self.is_shut_down() {
            return Wait::Nothing;
        }
        if self.upstream_due().is_some() || self.downstream_due().is_some() {
            return Wait::Sending;
        }
        let is_down =
            |&(_, state): &(Leg, LegState)| state.has_ended() || state == LegState::Suspended;
        let down = self.destinations().chain(self.sources()).find(is_down);
        let is_opening = |&(_, state): &(Leg, LegState)| state == LegState::Opening;
        if let Some((leg, state)) = down.or_else(|| self.destinations().find(is_opening)) {
            return Wait::Connection(leg, state);
        }
        let (counts, laggard) = (self.counts(), self.downstream.laggard());
        let slowest = Leg::Destination(laggard.map_or(0, |laggard| laggard.leg));
        let lacks_room = laggard.map_or(counts.waiting, |laggard| laggard.waiting) > 0;
        if counts.parked > 0 {
            Wait::Parked
        } else if lacks_room {
            Wait::Room(slowest)
        } else if counts.in_flight > 0 {
            Wait::Settlement(slowest)
        } else if self.intake != Intake::Open || self.window == Window::Stopped {
            Wait::Paused
        } else if self.downstream.allowance() == Window::Stopped {
            Wait::Room(slowest)
        } else {
            let opening = self.sources().find(is_opening);
            opening.map_or(Wait::Messages, |(leg, state)| Wait::Connection(leg, state))
        }
    }

    fn sources(&self) -> impl Iterator<Item = (Leg, LegState)> {
        (0..self.upstream.legs()).map(|leg| (Leg::Source(leg), self.upstream.leg_state(leg)))
    }

    fn destinations(&self) -> impl Iterator<Item = (Leg, LegState)> {
        (0..self.downstream.legs())
            .map(|leg| (Leg::Destination(leg), self.downstream.leg_state(leg)))
    }
}

impl fmt::Display for Leg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(leg) => write!(f, "source {leg}"),
            Self::Destination(leg) => write!(f, "destination {leg}"),
        }
    }
}

/// Completes "waiting for".
impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("nothing"),
            Self::Sending => f.write_str("the frames that are due to be sent"),
            Self::Connection(leg, state) => write!(f, "{leg}, which is {state}"),
            Self::Room(leg) => write!(f, "{leg} to make room"),
            Self::Settlement(leg) => write!(f, "{leg} to settle"),
            Self::Parked => f.write_str("a parked message to be finished"),
            Self::Paused => f.write_str("the pause to end"),
            Self::Messages => f.write_str("messages"),
        }
    }
}
