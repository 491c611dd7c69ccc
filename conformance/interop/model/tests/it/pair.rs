//! One protocol's sender and receiver over two delayed queues.

use std::collections::{BTreeSet, VecDeque};

use flow_conformance::Window;
use flow_conformance::window::{
    Delivery, DeliveryId, Endpoint, Event, Means, Outcome, Receiver, Sender,
};

use crate::explore::Subject;
use crate::relay::legs::Leg;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Send,
    ReachReceiver,
    ReachSender,
    SettleOldest,
    SettleNewest,
    /// 0 is a pause.
    Resize(u32),
    Drain,
    Reconnect,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pair<L: Leg> {
    backlog: usize,
    sender: L::Sender,
    unsettled: BTreeSet<DeliveryId>,
    forward: VecDeque<L::Frame>,
    back: VecDeque<L::Frame>,
    receiver: L::Receiver,
    working: VecDeque<DeliveryId>,
    window: u32,
    last_open: u32,
    /// The widest window of this connection, since a lower one may cross deliveries.
    widest: u32,
    /// The window is kept by holding acknowledgements back, or is wider than the connection allows.
    is_indirect: bool,
}

impl<L: Leg> Pair<L> {
    pub fn new(backlog: usize, window: u32) -> Self {
        let (sender, receiver) = L::ends();
        let mut pair = Self {
            backlog,
            sender,
            unsettled: BTreeSet::new(),
            forward: VecDeque::new(),
            back: VecDeque::new(),
            receiver,
            working: VecDeque::new(),
            window,
            last_open: window,
            widest: window,
            is_indirect: false,
        };
        pair.take(Action::Resize(window));
        pair
    }

    fn send(&mut self) {
        if self.backlog > 0
            && let Some((Delivery::Unsettled(id), frame)) = self.sender.send()
        {
            self.backlog -= 1;
            assert!(self.unsettled.insert(id), "an identifier is in use twice");
            self.forward.push_back(frame);
        }
    }

    fn reach_receiver(&mut self) {
        let Some(frame) = self.forward.pop_front() else {
            return;
        };
        match self.receiver.on_frame(&frame).unwrap() {
            Some(Event::Arrived(Delivery::Unsettled(id))) => self.working.push_back(id),
            None | Some(Event::Dry) => {}
            Some(other) => panic!("beyond the window: {other:?}"),
        }
    }

    fn reach_sender(&mut self) {
        if let Some(frame) = self.back.pop_front() {
            let settled = |id, _| assert!(self.unsettled.remove(&id));
            self.sender.on_frame(&frame, settled).unwrap();
        }
    }

    fn settle(&mut self, id: Option<DeliveryId>) {
        if let Some(id) = id {
            self.receiver.settle(id, Outcome::Accepted).unwrap();
        }
    }

    fn resize(&mut self, window: u32) {
        let means = self.receiver.set_window(Window::room_for(window));
        self.is_indirect = matches!(means, Means::WithheldAcks | Means::NotPossible);
        (self.window, self.widest) = (window, self.widest.max(window));
        if window > 0 {
            self.last_open = window;
        }
    }

    fn reconnect(&mut self) {
        self.sender.disconnected();
        self.receiver.disconnected();
        self.backlog += self.unsettled.len();
        (self.unsettled, self.forward, self.back, self.working) = Default::default();
        self.resize(self.window);
        // An MQTT handshake cannot say "stop".
        self.widest = if self.is_indirect {
            self.last_open
        } else {
            self.window
        };
    }
}

impl<L: Leg> Subject for Pair<L> {
    type Action = Action;

    const ROUTINE: &[Action] = &[
        Action::Send,
        Action::ReachReceiver,
        Action::ReachSender,
        Action::SettleOldest,
        Action::SettleNewest,
    ];
    const UPSETS: &[Action] = &[
        Action::Resize(0),
        Action::Resize(1),
        Action::Resize(2),
        Action::Drain,
        Action::Reconnect,
    ];

    fn take(&mut self, action: Action) {
        match action {
            Action::Send => self.send(),
            Action::ReachReceiver => self.reach_receiver(),
            Action::ReachSender => self.reach_sender(),
            Action::SettleOldest => {
                let id = self.working.pop_front();
                self.settle(id);
            }
            Action::SettleNewest => {
                let id = self.working.pop_back();
                self.settle(id);
            }
            Action::Resize(window) => self.resize(window),
            Action::Drain => drop(self.receiver.drain()),
            Action::Reconnect => self.reconnect(),
        }
        if self.backlog == 0 {
            self.sender.finish_drain();
        }
        self.forward
            .extend(std::iter::from_fn(|| self.sender.poll_frame()));
        self.back
            .extend(std::iter::from_fn(|| self.receiver.poll_frame()).map(L::carry_back));

        assert!(
            self.unsettled.len() <= self.widest as usize,
            "sent beyond the window"
        );
        assert!(
            self.working.len() <= self.unsettled.len(),
            "the ends disagree on what is settled"
        );
    }

    /// Nothing is on its way, and the application has settled all that it got.
    fn at_rest(&self) {
        assert!(
            self.backlog == 0 || self.window == 0,
            "stalled with work and room"
        );
        assert!(
            self.unsettled.is_empty() || self.is_indirect,
            "the ends disagree on what is settled"
        );
        assert!(
            !self.receiver.is_draining() && !self.sender.is_draining(),
            "the ends disagree on a drain"
        );
        let allowance = self.sender.allowance().ahead();
        let limit = if self.is_indirect {
            self.widest
        } else {
            self.window
        };
        assert!(
            allowance.is_some_and(|allowance| allowance <= limit),
            "allowed beyond the window"
        );
    }
}
