//! The messages that a relay is responsible for.

use super::Token;
use crate::Storage;
use crate::storage::Queue;
use crate::window::{Delivery, DeliveryId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Message {
    pub token: Token,
    pub upstream: Delivery,
    /// Its id when it was last sent, unless downstream has answered since.
    pub downstream: Option<DeliveryId>,
}

/// Messages in order of arrival: first those in flight downstream, then those that wait.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Held<S: Storage> {
    messages: S::Queue<Message>,
    in_flight: usize,
    presettled: usize,
    unwindowed: usize,
}

impl<S: Storage> Held<S> {
    pub const NEW: Self = Self {
        messages: Queue::NEW,
        in_flight: 0,
        presettled: 0,
        unwindowed: 0,
    };

    pub fn count(&self) -> usize {
        self.messages.count()
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    pub fn presettled(&self) -> usize {
        self.presettled
    }

    pub fn unwindowed(&self) -> usize {
        self.unwindowed
    }

    pub fn next_waiting(&self) -> Option<Message> {
        self.messages.at(self.in_flight)
    }

    /// Puts a message last among those that wait. False if there is no room.
    #[must_use]
    pub fn add(&mut self, token: Token, upstream: Delivery) -> bool {
        let added = self.messages.add(Message {
            token,
            upstream,
            downstream: None,
        });
        if let Some(tally) = self.tally(upstream).filter(|_| added) {
            *tally = tally.saturating_add(1);
        }
        added
    }

    /// The next waiting message went downstream.
    pub fn sent(&mut self, id: DeliveryId) {
        if let Some(message) = self.next_waiting() {
            self.messages.replace(
                self.in_flight,
                Message {
                    downstream: Some(id),
                    ..message
                },
            );
            self.in_flight = self.in_flight.saturating_add(1);
        }
    }

    pub fn take_next_waiting(&mut self) -> Option<Message> {
        self.take(self.in_flight)
    }

    pub fn take_in_flight(&mut self, id: DeliveryId) -> Option<Message> {
        let found = self.messages.find(|message| message.downstream == Some(id));
        let (index, _) = found.filter(|(index, _)| *index < self.in_flight)?;
        self.in_flight = self.in_flight.saturating_sub(1);
        self.take(index)
    }

    fn take(&mut self, index: usize) -> Option<Message> {
        let message = self.messages.take(index)?;
        if let Some(tally) = self.tally(message.upstream) {
            *tally = tally.saturating_sub(1);
        }
        Some(message)
    }

    /// Everything in flight waits again, in its original order.
    pub fn recall(&mut self) {
        self.in_flight = 0;
    }

    /// Gives up the messages that upstream still owns.
    pub fn release_unsettled(&mut self, mut release: impl FnMut(Token)) {
        let was_in_flight = core::mem::take(&mut self.in_flight);
        for index in 0..self.count() {
            let Some(message) = self.messages.take(0) else {
                break;
            };
            if matches!(message.upstream, Delivery::Unsettled(_)) || !self.messages.add(message) {
                release(message.token);
            } else if index < was_in_flight {
                self.in_flight = self.in_flight.saturating_add(1);
            }
        }
    }

    fn tally(&mut self, arrival: Delivery) -> Option<&mut usize> {
        match arrival {
            Delivery::Unsettled(_) => None,
            Delivery::Presettled => Some(&mut self.presettled),
            Delivery::Unwindowed => Some(&mut self.unwindowed),
        }
    }
}
