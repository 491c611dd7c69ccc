//! Ties the credit given upstream to the room there is downstream.
//!
//! A [`Relay`] joins any [`Receiver`] to any [`Sender`]. It holds no payloads: keep each message
//! under the [`Token`] that you gave, until the relay releases that token.
//!
//! | Event | What the relay does |
//! |---|---|
//! | Downstream settles a message | Acknowledges it upstream with the same outcome. MQTT cannot take a message back, so a released one is sent downstream again. |
//! | Downstream's room changes | An AMQP 1.0 upstream gets that much credit, up to the window. Other protocols keep the window that they announced. |
//! | Downstream stops, or is gone | Upstream gets credit 0, or no more acknowledgements. |
//! | Downstream drains | An AMQP 1.0 upstream is drained first. Otherwise the relay answers once nothing waits. |
//! | Downstream reconnects | Sends again what was in flight, in order. |
//! | Upstream reconnects | Releases what it had not acknowledged, which upstream will send again. |
//!
//! So delivery is at least once: after either reconnect, downstream may see a message twice.
#![doc = concat!("\n```\n", include_str!("../../examples/relay.rs"), "```")]

mod config;
mod held;

pub use config::{Config, Overrun, StorageTooSmall, Unwindowed};

use crate::window::{Delivery, Event, NotDue, Outcome, Receiver, Sender, SettleError};
use crate::{Storage, Window};
use held::{Held, Message};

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
    /// The message escapes windows, and the policy dropped it.
    Dropped,
}

/// Passes messages from an upstream receiver `U` to a downstream sender `D`.
///
/// Report each frame that arrives with [`on_upstream`](Self::on_upstream) or
/// [`on_downstream`](Self::on_downstream). After any call, send what
/// [`upstream_due`](Self::upstream_due) and [`downstream_due`](Self::downstream_due) give, reporting
/// each frame as sent, until both give `None`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Relay<U, D, S: Storage> {
    upstream: U,
    downstream: D,
    config: Config,
    held: Held<S>,
    /// Upstream has answered the drain that downstream waits on.
    dry: bool,
}

impl<U: Receiver, D: Sender, S: Storage> Relay<U, D, S> {
    /// Joins two ends that have not started their handshakes.
    ///
    /// # Errors
    ///
    /// If `S` cannot hold `window + spare` messages.
    pub fn new(mut upstream: U, downstream: D, config: Config) -> Result<Self, StorageTooSmall> {
        let bound = u64::from(config.window.get()).saturating_add(config.spare.into());
        if u64::try_from(S::CAPACITY).is_ok_and(|capacity| capacity < bound) {
            return Err(StorageTooSmall {
                bound,
                capacity: S::CAPACITY,
            });
        }
        // MQTT must announce a window even while downstream is stopped, and this is the one.
        upstream.set_window(Window::Bounded(config.window));
        let mut relay = Self {
            upstream,
            downstream,
            config,
            held: Held::NEW,
            dry: false,
        };
        relay.rebalance();
        Ok(relay)
    }

    /// How many tokens have not been released. Never more than `window + spare`.
    #[must_use]
    pub fn held(&self) -> usize {
        self.held.count()
    }

    /// Takes in a frame from upstream. If it completes a message, that message gets `token`.
    ///
    /// # Errors
    ///
    /// If upstream broke a rule. The token was not used. After an overrun, close the connection
    /// and call [`upstream_disconnected`](Self::upstream_disconnected).
    pub fn on_upstream(
        &mut self,
        frame: &U::Frame<'_>,
        token: Token,
    ) -> Result<Admission, U::Violation> {
        let admission = self
            .upstream
            .on_frame(frame)
            .and_then(|event| self.admit(event, token));
        self.rebalance();
        admission
    }

    /// Takes in a frame from downstream, calling `release` for each message that is finished.
    ///
    /// # Errors
    ///
    /// If downstream broke a rule.
    pub fn on_downstream(
        &mut self,
        frame: &D::Frame<'_>,
        mut release: impl FnMut(Token),
    ) -> Result<(), D::Violation> {
        let Self {
            upstream,
            downstream,
            held,
            ..
        } = self;
        let result = downstream.on_frame(frame, |id, outcome| {
            // A message that upstream took back by reconnecting is no longer held.
            if let Some(message) = held.take_in_flight(id) {
                finish(upstream, held, message, outcome, &mut release);
            }
        });
        self.rebalance();
        result
    }

    /// The frame to send upstream now. Changes nothing.
    #[must_use]
    pub fn upstream_due(&self) -> Option<U::Frame<'static>> {
        self.upstream.frame_due()
    }

    /// The frame to send downstream now, with the token of the message that it is to carry, if
    /// any. Changes nothing.
    #[must_use]
    pub fn downstream_due(&self) -> Option<(D::Frame<'static>, Option<Token>)> {
        self.downstream
            .frame_due()
            .map(|frame| (frame, None))
            .or_else(|| {
                let message = self.held.next_waiting()?;
                Some((
                    self.downstream.delivery_due(message.downstream)?,
                    Some(message.token),
                ))
            })
    }

    /// Counts a frame as sent upstream.
    ///
    /// # Errors
    ///
    /// If it may not be sent now. Nothing has changed.
    pub fn sent_upstream(&mut self, frame: &U::Frame<'_>) -> Result<(), NotDue> {
        self.upstream.sent(frame)?;
        self.rebalance();
        Ok(())
    }

    /// Counts a frame as sent downstream. If you split an AMQP 1.0 transfer, report each part
    /// before you write it: the session window may make a later part wait.
    ///
    /// A message that awaits no acknowledgement (QoS 0, pre-settled, or to a no-ack consumer)
    /// counts as accepted at once, and `release` is called for it.
    ///
    /// # Errors
    ///
    /// If it may not be sent now. Nothing has changed.
    pub fn sent_downstream(
        &mut self,
        frame: &D::Frame<'_>,
        release: impl FnOnce(Token),
    ) -> Result<(), NotDue> {
        match self.downstream.sent(frame)? {
            Some(Delivery::Unsettled(id)) => self.held.sent(id),
            Some(Delivery::Presettled | Delivery::Unwindowed) => {
                if let Some(message) = self.held.take_next_waiting() {
                    finish(
                        &mut self.upstream,
                        &mut self.held,
                        message,
                        Outcome::Accepted,
                        release,
                    );
                }
            }
            None => {}
        }
        self.rebalance();
        Ok(())
    }

    /// The upstream connection is gone. Calls `release` for each message that upstream still owns.
    pub fn upstream_disconnected(&mut self, release: impl FnMut(Token)) {
        self.upstream.disconnected();
        self.held.release_unsettled(release);
        self.rebalance();
    }

    /// The downstream connection is gone. What was in flight will be sent again.
    pub fn downstream_disconnected(&mut self) {
        self.downstream.disconnected();
        self.held.recall();
        self.rebalance();
    }

    fn admit(
        &mut self,
        event: Option<Event<U::Violation>>,
        token: Token,
    ) -> Result<Admission, U::Violation> {
        match event {
            None => Ok(Admission::NoMessage),
            Some(Event::Dry) => {
                self.dry = true;
                Ok(Admission::NoMessage)
            }
            Some(Event::Arrived(Delivery::Unwindowed))
                if self.config.unwindowed == Unwindowed::Drop =>
            {
                Ok(Admission::Dropped)
            }
            Some(Event::Arrived(arrival)) if self.hold(token, arrival) => Ok(Admission::Held),
            Some(Event::Arrived(_)) => Ok(Admission::Dropped),
            Some(Event::Overrun(arrival, violation)) => {
                let is_held = self.config.overrun == Overrun::UseSpare && self.hold(token, arrival);
                is_held.then_some(Admission::Held).ok_or(violation)
            }
        }
    }

    /// Holds a message unless it needs a spare place and there is none. The window's own places
    /// are promised to upstream, so an unwindowed message never takes one.
    fn hold(&mut self, token: Token, arrival: Delivery) -> bool {
        let (window, unwindowed) = (self.config.window.get(), number(self.held.unwindowed()));
        let windowed = number(self.held.count()).saturating_sub(unwindowed);
        let spare_used = windowed.saturating_sub(window).saturating_add(unwindowed);
        let is_promised = arrival != Delivery::Unwindowed && windowed < window;
        (is_promised || spare_used < self.config.spare) && self.held.add(token, arrival)
    }

    /// Brings upstream's window and both drains in line with downstream's state.
    fn rebalance(&mut self) {
        self.upstream.set_window(self.upstream_window());
        if !self.downstream.is_draining() {
            self.dry = false;
            self.upstream.abandon_drain();
        } else if self.held.next_waiting().is_none()
            && !self.upstream.is_draining()
            && (self.dry || !self.upstream.drain())
        {
            self.dry = false;
            self.downstream.finish_drain();
            self.upstream.set_window(self.upstream_window());
        }
    }

    fn upstream_window(&self) -> Window {
        let allowance = self.downstream.allowance().ahead().unwrap_or(u32::MAX);
        let room = allowance.saturating_add(number(self.held.in_flight()));
        if U::GRANTS_CREDIT {
            let room = room.min(self.config.window.get());
            Window::room_for(room.saturating_sub(number(self.held.presettled())))
        } else if room == 0 {
            Window::Stopped
        } else {
            // Narrowing would withhold acknowledgements that a publisher may be waiting for.
            Window::Bounded(self.config.window)
        }
    }
}

/// Passes an outcome upstream, or queues the message again if upstream cannot take it back.
fn finish<S: Storage>(
    upstream: &mut impl Receiver,
    held: &mut Held<S>,
    message: Message,
    outcome: Outcome,
    release: impl FnOnce(Token),
) {
    let is_finished = match message.upstream {
        Delivery::Unsettled(id) => upstream.settle(id, outcome) != Err(SettleError::CannotRelease),
        Delivery::Presettled | Delivery::Unwindowed => outcome != Outcome::Released,
    };
    // It has just left its place, so there is room to add it.
    if is_finished || !held.add(message.token, message.upstream) {
        release(message.token);
    }
}

/// A count of held messages, which `window + spare` keeps far below the limit of its type.
fn number(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}
