//! The relay's frames, in and out, and the window that follows from them.

use super::config::{Config, Overrun, StorageTooSmall, Unwindowed};
use super::held::{Held, number};
use super::message::{Admission, Cause, Release, Token};
use crate::storage::Storage;
use crate::window::outbox::Stage;
use crate::window::{
    Delivery, DeliveryId, Event, Means, NotDue, Outcome, Receiver, Sender, Window,
};

/// Passes messages from an upstream receiver `U` to a downstream sender `D`.
///
/// Report each frame that arrives with [`on_upstream`](Self::on_upstream) or
/// [`on_downstream`](Self::on_downstream). After any call, send what
/// [`upstream_due`](Self::upstream_due) and [`downstream_due`](Self::downstream_due) give, reporting
/// each frame as sent, until both give `None`. Then look at [`ended_legs`](Self::ended_legs).
///
/// A call that releases tokens has a twin, ending in `_with`, that gives the whole [`Release`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Relay<U, D, S: Storage> {
    pub(super) upstream: U,
    pub(super) downstream: D,
    pub(super) config: Config,
    pub(super) held: Held<S>,
    /// What the caller has narrowed the window to.
    pub(super) window: Window,
    pub(super) intake: Intake,
    pub(super) dropped: u64,
    /// Upstream has answered the drain that downstream waits on.
    dry: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Intake {
    Open,
    Paused,
    ShuttingDown,
}

impl<U: Receiver, D: Sender, S: Storage> Relay<U, D, S> {
    /// Joins two ends that have not started their handshakes.
    ///
    /// # Errors
    ///
    /// If `S` cannot hold `window + spare` messages, or there are more sources than `window`.
    pub fn new(mut upstream: U, downstream: D, config: Config) -> Result<Self, StorageTooSmall> {
        let bound = u64::from(config.window.get()).saturating_add(config.spare.into());
        let sources = (!upstream.set_ceiling(config.window)).then(|| upstream.legs());
        if sources.is_some() || u64::try_from(S::CAPACITY).is_ok_and(|capacity| capacity < bound) {
            let capacity = S::CAPACITY;
            return Err(StorageTooSmall {
                bound,
                capacity,
                sources,
            });
        }
        // MQTT must announce a window even while downstream is stopped, and this is the one.
        let window = Window::Bounded(config.window);
        let _ = upstream.set_window(window);
        let mut relay = Self {
            upstream,
            downstream,
            config,
            held: Held::NEW,
            window,
            intake: Intake::Open,
            dropped: 0,
            dry: false,
        };
        relay.rebalance();
        Ok(relay)
    }

    /// How many tokens have not been released. Never more than `window + spare`.
    #[must_use]
    pub fn held(&self) -> usize {
        self.held.messages.total()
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
        self.on_downstream_with(frame, |released| release(released.token))
    }

    /// [`on_downstream`](Self::on_downstream), with each message's outcome.
    ///
    /// # Errors
    ///
    /// If downstream broke a rule.
    pub fn on_downstream_with(
        &mut self,
        frame: &D::Frame<'_>,
        mut release: impl FnMut(Release),
    ) -> Result<(), D::Violation> {
        let result = self.downstream.on_frame_with(frame, |id, outcome| {
            let end = match outcome {
                Some(outcome) => (outcome, Cause::Downstream),
                None => (Outcome::Released, Cause::DownstreamLost),
            };
            // A message that upstream took back by reconnecting is no longer held.
            let message = self.held.messages.take_in_flight(id);
            let finish = |message| {
                self.held
                    .finish(&mut self.upstream, &self.config, message, end)
            };
            message.and_then(finish).map(&mut release);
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
        if let Some(frame) = self.downstream.frame_due() {
            return Some((frame, None));
        }
        let messages = &self.held.messages;
        let (frame, message) = match self.downstream.copy_due() {
            Some((frame, id)) => (frame, messages.in_flight(id)?),
            None => {
                let message = messages.next_waiting()?;
                (self.downstream.delivery_due(message.id)?, message)
            }
        };
        Some((frame, Some(Token(message.name))))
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
        self.sent_downstream_with(frame, |released| release(released.token))
    }

    /// [`sent_downstream`](Self::sent_downstream), with the message's outcome.
    ///
    /// # Errors
    ///
    /// If it may not be sent now. Nothing has changed.
    pub fn sent_downstream_with(
        &mut self,
        frame: &D::Frame<'_>,
        release: impl FnOnce(Release),
    ) -> Result<(), NotDue> {
        let messages = &mut self.held.messages;
        let mut ended = None;
        match self.downstream.sent(frame)? {
            Some(Delivery::Unsettled(id)) => messages.sent(id),
            Some(_) => ended = messages.take_next_waiting().zip(Some(Outcome::Accepted)),
            None => {}
        }
        if let Some((id, outcome)) = self.downstream.poll_settled() {
            ended = messages.take_in_flight(id).zip(Some(outcome));
        }
        if let Some((message, outcome)) = ended {
            let end = (outcome, Cause::Downstream);
            self.held
                .finish(&mut self.upstream, &self.config, message, end)
                .map(release);
        }
        self.rebalance();
        Ok(())
    }

    /// The upstream connection is gone. Calls `release` for each message that upstream still owns.
    pub fn upstream_disconnected(&mut self, mut release: impl FnMut(Token)) {
        self.upstream_disconnected_with(|released| release(released.token));
    }

    /// [`upstream_disconnected`](Self::upstream_disconnected), with each message's outcome.
    pub fn upstream_disconnected_with(&mut self, release: impl FnMut(Release)) {
        self.upstream.disconnected();
        self.release_lost(|_, _| true, release);
    }

    /// The downstream connection is gone. What was in flight will be sent again.
    pub fn downstream_disconnected(&mut self) {
        self.downstream.disconnected();
        self.held.messages.recall();
        self.rebalance();
    }

    /// Releases the messages whose connection `is_lost`, unless ours is the only copy.
    pub(super) fn release_lost(
        &mut self,
        is_lost: impl Fn(&U, DeliveryId) -> bool,
        release: impl FnMut(Release),
    ) {
        let upstream = &self.upstream;
        let will_repeat = |id| is_lost(upstream, id) && upstream.will_repeat(id);
        self.held.give_up(
            Cause::UpstreamLost,
            |item| item.value.unsettled().is_some_and(will_repeat),
            release,
        );
        self.downstream
            .retain(|id| self.held.messages.in_flight(id).is_some());
        self.rebalance();
    }

    fn admit(
        &mut self,
        event: Option<Event<U::Violation>>,
        token: Token,
    ) -> Result<Admission, U::Violation> {
        let (arrival, overrun) = match event {
            Some(Event::Arrived(arrival)) => (arrival, None),
            Some(Event::Overrun(arrival, violation)) => (arrival, Some(violation)),
            other => {
                self.dry |= matches!(other, Some(Event::Dry));
                return Ok(Admission::NoMessage);
            }
        };
        let is_taking = self.intake != Intake::ShuttingDown;
        let will_repeat =
            matches!(arrival, Delivery::Unsettled(id) if self.upstream.will_repeat(id));
        let is_tolerated = overrun.is_none() || self.config.overrun == Overrun::UseSpare;
        if is_tolerated && will_repeat && !is_taking {
            return Ok(Admission::Dropped);
        }
        let is_unwindowed = arrival == Delivery::Unwindowed;
        let is_wanted =
            !is_unwindowed || (is_taking && self.config.unwindowed == Unwindowed::UseSpare);
        // Among several sources, the window's free places are promised to the others.
        let is_extra = is_unwindowed || (overrun.is_some() && self.upstream.legs() > 1);
        if is_tolerated && is_wanted && self.held.admit(&self.config, token, arrival, is_extra) {
            return Ok(Admission::Held);
        }
        if !will_repeat {
            self.dropped = self.dropped.saturating_add(1);
            if let Delivery::Unsettled(id) = arrival {
                // Nothing goes on the wire: this only frees the place in its source's share.
                let _ = self.upstream.settle(id, Outcome::Rejected);
            }
        }
        overrun.map_or(Ok(Admission::Dropped), Err)
    }

    /// Brings upstream's window and both drains in line with downstream's state.
    pub(super) fn rebalance(&mut self) {
        let _ = self.apply_window();
        if self.intake == Intake::ShuttingDown {
            self.upstream.release_withheld();
        }
        if !self.downstream.is_draining() {
            self.dry = false;
            self.upstream.abandon_drain();
        } else if self.held.messages.next_waiting().is_none()
            && !self.upstream.is_draining()
            && (self.dry || !self.upstream.drain())
        {
            self.dry = false;
            self.downstream.finish_drain();
            let _ = self.apply_window();
        }
    }

    pub(super) fn apply_window(&mut self) -> Means {
        let allowance = self.downstream.allowance().ahead().unwrap_or(u32::MAX);
        let room = allowance.saturating_add(number(self.held.messages.count(Stage::InFlight)));
        let window = if room == 0 || self.intake != Intake::Open {
            Window::Stopped
        } else if U::GRANTS_CREDIT {
            let room = room.min(self.window.ahead().unwrap_or(room));
            Window::room_for(room.saturating_sub(self.held.presettled()))
        } else {
            // Narrowing to the room would withhold acknowledgements that a publisher may await.
            self.window
        };
        self.upstream.set_window(window)
    }
}
