//! What the caller can tell a relay to do.

use super::machine::{Intake, Relay};
use super::message::{Cause, NotWaiting, Release, Token};
use crate::storage::Storage;
use crate::window::outbox::Stage;
use crate::window::{
    Destinations, Means, Outcome, Receiver, Receivers, Sender, Senders, Sources, Window,
};

impl<U: Receiver, D: Sender, S: Storage> Relay<U, D, S> {
    /// Ends a message without forwarding it, so that it takes no credit and no confirm number.
    ///
    /// Accept one that is filtered out, reject one that cannot be converted, and release one that
    /// is to be tried later. Where upstream cannot take a released message back, that counts as an
    /// attempt and the message goes last in the queue: the answer is `None`, and you keep it.
    ///
    /// # Errors
    ///
    /// Unless the message waits or is parked.
    pub fn finish(
        &mut self,
        token: Token,
        outcome: Outcome,
    ) -> Result<Option<Release>, NotWaiting> {
        let message = self
            .held
            .messages
            .take_unsent(token.0)
            .ok_or(NotWaiting(token))?;
        let end = (outcome, Cause::Caller);
        let release = self
            .held
            .finish(&mut self.upstream, &self.config, message, end);
        self.rebalance();
        Ok(release)
    }

    /// Sets a message aside until you [`unpark`](Self::unpark) or [`finish`](Self::finish) it. It
    /// keeps its place in the window, and in MQTT holds back the acknowledgements of later ones.
    ///
    /// # Errors
    ///
    /// Unless the message waits or is parked.
    pub fn park(&mut self, token: Token) -> Result<(), NotWaiting> {
        self.requeue(token, Stage::Parked)
    }

    /// Puts a message last among those that wait.
    ///
    /// # Errors
    ///
    /// Unless the message waits or is parked.
    pub fn unpark(&mut self, token: Token) -> Result<(), NotWaiting> {
        self.requeue(token, Stage::Waiting)
    }

    /// Sets the window, up to the configured one, and says how the change reaches upstream. This
    /// takes a [`Governor`](crate::governor::Governor)'s answers.
    ///
    /// It limits what is taken, not what is forwarded, and messages that the earlier window allowed
    /// may still come. [`Window::OnDemand`] is not possible, and is ignored.
    pub fn set_window(&mut self, window: Window) -> Means {
        if window == Window::OnDemand {
            return Means::NotPossible;
        }
        self.window = window.min(Window::Bounded(self.config.window));
        self.rebalance();
        self.apply_window()
    }

    /// Shuts the window until [`resume`](Self::resume), whatever it is set to meanwhile.
    pub fn pause(&mut self) {
        self.set_intake(Intake::Paused);
    }

    /// Ends a pause. It does not end a shutdown.
    pub fn resume(&mut self) {
        self.set_intake(Intake::Open);
    }

    /// Lets the acknowledgements that are withheld as back-pressure go, so that their messages are
    /// not repeated after a crash. Upstream may send as many again, and the bound has room for them.
    pub fn release_withheld(&mut self) {
        self.upstream.release_withheld();
    }

    /// Starts a clean stop. Go on passing frames until [`is_shut_down`](Self::is_shut_down).
    ///
    /// MQTT and AMQP 0-9-1 brokers answer each acknowledgement with another message. Those are
    /// neither forwarded nor acknowledged, so the next run gets them, and downstream gets them once.
    pub fn shut_down(&mut self) {
        self.set_intake(Intake::ShuttingDown);
    }

    /// Starts a clean stop if none has started, and leaves the messages that wait or are parked for
    /// upstream to send again. This ends a stop that waits for a downstream with no room.
    ///
    /// A message that upstream will not send again stays, until it is sent or you finish it.
    pub fn abandon_unsent(&mut self, release: impl FnMut(Release)) {
        self.intake = Intake::ShuttingDown;
        let upstream = &self.upstream;
        self.held.give_up(
            Cause::Caller,
            |item| {
                item.stage != Stage::InFlight
                    && item
                        .value
                        .unsettled()
                        .is_some_and(|id| upstream.will_repeat(id))
            },
            release,
        );
        self.rebalance();
    }

    fn set_intake(&mut self, intake: Intake) {
        if self.intake != Intake::ShuttingDown {
            self.intake = intake;
        }
        self.rebalance();
    }

    fn requeue(&mut self, token: Token, stage: Stage) -> Result<(), NotWaiting> {
        let messages = &mut self.held.messages;
        let message = messages
            .take_unsent(token.0)
            .ok_or(NotWaiting(token))?
            .value;
        // It has just left its place, so there is room to put it back.
        let _ = match stage {
            Stage::Parked => messages.park(token.0, message),
            _ => messages.add(token.0, message),
        };
        self.rebalance();
        Ok(())
    }
}

impl<G: Receivers, D: Sender, S: Storage> Relay<Sources<G>, D, S> {
    /// One source's connection is gone. Calls `release` for each message that it still owns. Say
    /// that it is [writable](Self::set_source_writable) when you have connected again.
    pub fn source_disconnected(&mut self, leg: usize, release: impl FnMut(Release)) {
        let lost = self.upstream.leg_disconnected(leg);
        let is_lost =
            |sources: &Sources<G>, id| sources.leg_of(id).is_some_and(|leg| lost.contains(&leg));
        self.release_lost(is_lost, release);
    }

    /// See [`Sources::set_writable`].
    pub fn set_source_writable(&mut self, leg: usize, is_writable: bool) {
        self.upstream.set_writable(leg, is_writable);
    }
}

impl<U: Receiver, G: Senders, T: Storage, S: Storage> Relay<U, Destinations<G, T>, S> {
    /// One destination's connection is gone, and what it had not settled will be sent to it again.
    /// Say that it is [writable](Self::set_destination_writable) when you have connected again.
    pub fn destination_disconnected(&mut self, leg: usize) {
        self.downstream.leg_disconnected(leg);
        self.rebalance();
    }

    /// See [`Destinations::set_writable`].
    pub fn set_destination_writable(&mut self, leg: usize, is_writable: bool) {
        self.downstream.set_writable(leg, is_writable);
        self.rebalance();
    }
}
