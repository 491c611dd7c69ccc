//! The messages that a relay is responsible for, and how each of them ends.

use super::config::{Config, Exhausted};
use super::message::{Cause, Release, Token};
use crate::storage::Storage;
use crate::window::outbox::{Item, Outbox};
use crate::window::{Delivery, DeliveryId, Outcome, Receiver, SettleError};

/// It has no padding, and so holds its [`Delivery`] in two parts. A wide window that is settled in
/// random order pays for each message's bytes in cache misses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(Rust, packed(2))]
pub struct Message {
    id: DeliveryId,
    kind: Kind,
    /// It may have a spare place only.
    is_extra: bool,
    pub retries: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Unsettled,
    Presettled,
    Unwindowed,
}

impl Message {
    fn new(upstream: Delivery, is_extra: bool) -> Self {
        let (kind, id) = match upstream {
            Delivery::Unsettled(id) => (Kind::Unsettled, id),
            Delivery::Presettled => (Kind::Presettled, DeliveryId(0)),
            Delivery::Unwindowed => (Kind::Unwindowed, DeliveryId(0)),
        };
        Self {
            id,
            kind,
            is_extra,
            retries: 0,
        }
    }

    /// Its id upstream, if upstream waits for an outcome.
    pub fn unsettled(self) -> Option<DeliveryId> {
        (self.kind == Kind::Unsettled).then_some(self.id)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Held<S: Storage> {
    /// Named by their tokens. One that is taken out goes to [`finish`](Self::finish), or back in.
    pub messages: Outbox<Message, S>,
    tally: Tally,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Tally {
    presettled: u32,
    extra: u32,
}

impl Tally {
    fn count(&mut self, message: Message, change: i32) {
        if message.kind == Kind::Presettled {
            self.presettled = self.presettled.saturating_add_signed(change);
        }
        if message.is_extra {
            self.extra = self.extra.saturating_add_signed(change);
        }
    }
}

impl<S: Storage> Held<S> {
    pub const NEW: Self = Self {
        messages: Outbox::NEW,
        tally: Tally {
            presettled: 0,
            extra: 0,
        },
    };

    pub fn presettled(&self) -> u32 {
        self.tally.presettled
    }

    /// Holds a message unless it needs a spare place and there is none. The window's own places
    /// are promised to upstream, so an extra message never takes one.
    #[must_use]
    pub fn admit(
        &mut self,
        config: &Config,
        token: Token,
        upstream: Delivery,
        is_extra: bool,
    ) -> bool {
        let (window, extra) = (config.window.get(), self.tally.extra);
        let windowed = number(self.messages.total()).saturating_sub(extra);
        let spare_used = windowed.saturating_sub(window).saturating_add(extra);
        let has_place = (!is_extra && windowed < window) || spare_used < config.spare;
        let message = Message::new(upstream, is_extra);
        let is_held = has_place && self.messages.add(token.0, message);
        self.tally.count(message, is_held.into());
        is_held
    }

    /// Passes an outcome upstream. A released message that upstream cannot take back stays here.
    pub fn finish(
        &mut self,
        upstream: &mut impl Receiver,
        config: &Config,
        Item {
            name,
            value: message,
            ..
        }: Item<Message>,
        (mut outcome, mut cause): (Outcome, Cause),
    ) -> Option<Release> {
        let mut settle = |outcome| match message.unsettled() {
            Some(id) => upstream.settle(id, outcome),
            _ if outcome == Outcome::Released => Err(SettleError::CannotRelease),
            _ => Ok(()),
        };
        let mut settled = settle(outcome);
        if settled == Err(SettleError::CannotRelease) {
            let is_attempt = cause != Cause::DownstreamLost;
            let retries = message.retries.saturating_add(is_attempt.into());
            let again = Message { retries, ..message };
            let poison = config
                .poison
                .filter(|cap| is_attempt && retries >= cap.attempts.get());
            // It has just left its place, so there is room to put it back.
            outcome = match poison.map(|poison| poison.then) {
                None if self.messages.add(name, again) => return None,
                Some(Exhausted::Park) if self.messages.park(name, again) => return None,
                None | Some(Exhausted::Park) => Outcome::Released,
                Some(Exhausted::Reject) => Outcome::Rejected,
                Some(Exhausted::Discard) => Outcome::Accepted,
            };
            (settled, cause) = (settle(outcome), Cause::Exhausted);
        }
        if settled == Err(SettleError::NotOpen) {
            (outcome, cause) = (Outcome::Released, Cause::UpstreamLost);
        }
        self.tally.count(message, -1);
        Some(Release {
            token: Token(name),
            outcome,
            cause,
            retries: message.retries,
        })
    }

    /// Lets go of the messages that `goes` picks, which upstream will send again.
    pub fn give_up(
        &mut self,
        cause: Cause,
        mut goes: impl FnMut(&Item<Message>) -> bool,
        mut release: impl FnMut(Release),
    ) {
        self.messages.retain(|item| {
            let goes = goes(item);
            if goes {
                self.tally.count(item.value, -1);
                let (token, retries) = (Token(item.name), item.value.retries);
                release(Release {
                    token,
                    outcome: Outcome::Released,
                    cause,
                    retries,
                });
            }
            !goes
        });
    }
}

/// A count of held messages, which `window + spare` keeps far below the limit of its type.
pub fn number(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}
