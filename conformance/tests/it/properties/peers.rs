//! The far ends of a relay's connections, each behind two delayed queues.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use flow_conformance::Window;
use flow_conformance::window::{
    Delivery, DeliveryId, Endpoint, Event, Outcome, Receiver, Sender, SettleError,
};

use super::legs::Leg;

/// A message's number, which is its token too.
pub type Message = u8;

/// Messages with a final outcome: true for accepted.
pub type Outcomes = BTreeSet<(Message, bool)>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Producer<L: Leg> {
    backlog: VecDeque<Message>,
    sender: L::Sender,
    pub unacknowledged: BTreeMap<DeliveryId, Message>,
    pub to_relay: VecDeque<(L::Frame, Option<Message>)>,
    from_relay: VecDeque<L::Frame>,
}

impl<L: Leg> Producer<L> {
    pub fn new(messages: impl Iterator<Item = Message>) -> Self {
        Self {
            backlog: messages.collect(),
            sender: L::ends().0,
            unacknowledged: BTreeMap::new(),
            to_relay: VecDeque::new(),
            from_relay: VecDeque::new(),
        }
    }

    pub fn left(&self) -> usize {
        self.backlog.len() + self.unacknowledged.len()
    }

    pub fn post(&mut self, frame: L::Frame) {
        self.from_relay.push_back(L::carry_back(frame));
    }

    pub fn flush(&mut self) {
        if self.backlog.is_empty() {
            self.sender.finish_drain();
        }
        while let Some(frame) = self.sender.poll_frame() {
            self.to_relay.push_back((frame, None));
        }
    }

    pub fn produce(&mut self) {
        let Some(&message) = self.backlog.front() else {
            return;
        };
        if let Some((Delivery::Unsettled(id), frame)) = self.sender.send() {
            self.backlog.pop_front();
            assert_eq!(self.unacknowledged.insert(id, message), None);
            self.to_relay.push_back((frame, Some(message)));
        }
    }

    /// Takes the next frame. A final outcome in it must be `is_true`.
    pub fn receive(&mut self, is_true: impl Fn(Message, bool) -> bool) {
        let Some(frame) = self.from_relay.pop_front() else {
            return;
        };
        let settled = |id, outcome| {
            let message = self.unacknowledged.remove(&id).unwrap();
            if outcome == Outcome::Released {
                self.backlog.push_front(message);
            } else {
                let is_accepted = outcome == Outcome::Accepted;
                assert!(
                    is_true(message, is_accepted),
                    "acknowledged upstream and lost"
                );
            }
        };
        self.sender.on_frame(&frame, settled).unwrap();
    }

    pub fn disconnect(&mut self) {
        (self.to_relay, self.from_relay) = Default::default();
        self.sender.disconnected();
        self.backlog
            .extend(std::mem::take(&mut self.unacknowledged).into_values());
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Consumer<L: Leg> {
    pub receiver: L::Receiver,
    first_window: u32,
    pub window: u32,
    pub working: VecDeque<(DeliveryId, Message)>,
    pub outcomes: Outcomes,
    pub from_relay: VecDeque<(L::Frame, Option<Message>)>,
    pub to_relay: VecDeque<L::Frame>,
}

impl<L: Leg> Consumer<L> {
    pub fn new(window: u32) -> Self {
        let mut consumer = Self {
            receiver: L::ends().1,
            first_window: window,
            window,
            working: VecDeque::new(),
            outcomes: Outcomes::new(),
            from_relay: VecDeque::new(),
            to_relay: VecDeque::new(),
        };
        consumer.set_window(window);
        consumer
    }

    pub fn set_window(&mut self, window: u32) {
        self.window = window;
        let _ = self.receiver.set_window(Window::room_for(window));
    }

    /// Opens the window: to 1 or 2 where credit can resize it, and otherwise as it began.
    pub fn resume(&mut self, wide: bool) {
        self.set_window(match L::Receiver::GRANTS_CREDIT {
            true => 1 + u32::from(wide),
            false => self.first_window,
        });
    }

    pub fn flush(&mut self) {
        while let Some(frame) = self.receiver.poll_frame() {
            self.to_relay.push_back(L::carry_back(frame));
        }
    }

    pub fn receive(&mut self) {
        let Some((frame, message)) = self.from_relay.pop_front() else {
            return;
        };
        match (self.receiver.on_frame(&frame).unwrap(), message) {
            (Some(Event::Arrived(Delivery::Unsettled(id))), Some(message)) => {
                self.working.push_back((id, message));
            }
            (None | Some(Event::Dry), None) => {}
            other => panic!("{other:?}"),
        }
    }

    /// Settles the oldest or the newest message, and gives it.
    pub fn settle(&mut self, newest: bool, outcome: Outcome) -> Option<Message> {
        let last = self.working.len().checked_sub(1)?;
        let index = if newest { last } else { 0 };
        let (id, message) = self.working[index];
        match self.receiver.settle(id, outcome) {
            Err(SettleError::CannotRelease) => return None,
            result => result.unwrap(),
        }
        self.working.remove(index);
        if outcome != Outcome::Released {
            self.outcomes
                .insert((message, outcome == Outcome::Accepted));
        }
        Some(message)
    }

    pub fn disconnect(&mut self) {
        (self.from_relay, self.to_relay, self.working) = Default::default();
        self.receiver.disconnected();
    }
}

/// Repeats `step` until it changes nothing.
pub fn until_still<W: Clone + PartialEq>(world: &mut W, step: impl Fn(&mut W)) {
    for _ in 0..1000 {
        let before = world.clone();
        step(world);
        if *world == before {
            return;
        }
    }
    panic!("frames never stop");
}
