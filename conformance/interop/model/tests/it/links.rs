//! Two AMQP 1.0 links on one session, whose window of frames is smaller than their credit.

use std::collections::VecDeque;

use amqp10_flow::{
    Attach, Begin, Connection, Event, Fixed, Frame, Handle, LinkCredit, LinkId, Outcome,
    Performative, Policy, Serial, SessionWindow, Ticket, Transfer,
};

use crate::explore::Subject;

type End = Connection<Fixed<4>, (), Fixed<2>, Fixed<1>>;

const CREDIT: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// One frame on this link. The first link's message takes two.
    Send(usize),
    ReachReceiver,
    ReachSender,
    Settle(usize),
    Pause(usize),
    Resume(usize),
    Drain(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Links {
    frames_left: [usize; 2],
    sender: End,
    forward: VecDeque<Frame<'static>>,
    back: VecDeque<Frame<'static>>,
    receiver: End,
    session_window: usize,
    /// Planted: the sender is told of this many more frames.
    overstated: u32,
    working: [VecDeque<Ticket>; 2],
}

fn link(end: &End, number: usize) -> LinkId {
    end.link(0, Handle(number as u32)).unwrap()
}

impl Links {
    pub fn new(session_window: u32, overstated: u32) -> Self {
        let mut sender = End::new(Policy::OnSettlement, LinkCredit::from_wire(CREDIT as u32));
        let mut receiver = sender.clone();
        let pass = |from: &mut End, to: &mut End, frame: Frame| {
            let _ = from.sent_frame(&frame, |_| {}).unwrap();
            let _ = to.on_frame(&frame, |_| {}).strict().unwrap();
        };
        let start = Serial::new(u32::MAX - 1);
        let begin = Begin {
            next_outgoing_id: start,
            ..Begin::new(SessionWindow::MAX)
        };
        pass(&mut sender, &mut receiver, Frame::new(0, begin));
        let answer = Begin {
            remote_channel: Some(0),
            ..Begin::new(SessionWindow::frames(session_window))
        };
        pass(&mut receiver, &mut sender, Frame::new(0, answer));
        for (name, handle) in [("a", Handle(0)), ("b", Handle(1))] {
            pass(
                &mut sender,
                &mut receiver,
                Frame::new(0, Attach::sender(name, handle, start)),
            );
            pass(
                &mut receiver,
                &mut sender,
                Frame::new(0, Attach::receiver(name, handle)),
            );
        }
        let mut links = Self {
            frames_left: [2, 2],
            sender,
            forward: VecDeque::new(),
            back: VecDeque::new(),
            receiver,
            session_window: session_window as usize,
            overstated,
            working: Default::default(),
        };
        links.take(Action::ReachSender);
        links
    }

    fn send(&mut self, number: usize) {
        let link = link(&self.sender, number);
        if self.frames_left[number] > 0 && self.sender.can_send(link).is_ok() {
            self.frames_left[number] -= 1;
            let more = number == 0 && self.frames_left[0] % 2 == 1;
            let (channel, transfer) = self.sender.transfer(link, &[]).unwrap();
            let frame = Frame::new(channel, Transfer { more, ..transfer });
            let _ = self.sender.sent_frame(&frame, |_| {}).unwrap();
            self.forward.push_back(frame);
        }
    }
}

impl Subject for Links {
    type Action = Action;

    const ROUTINE: &[Action] = &[
        Action::Send(0),
        Action::Send(1),
        Action::ReachReceiver,
        Action::ReachSender,
        Action::Settle(0),
        Action::Settle(1),
        Action::Resume(0),
    ];
    const UPSETS: &[Action] = &[Action::Pause(0), Action::Drain(1)];

    fn take(&mut self, action: Action) {
        let receiver = &mut self.receiver;
        match action {
            Action::Send(number) => self.send(number),
            Action::ReachReceiver => {
                let verdict = self
                    .forward
                    .pop_front()
                    .map(|frame| receiver.on_frame(&frame, |_| {}));
                if let Some(Event::Completed(ticket)) = verdict.map(|it| it.strict().unwrap()) {
                    self.working[usize::from(ticket.link() == link(receiver, 1))].push_back(ticket);
                }
            }
            Action::ReachSender => {
                if let Some(mut frame) = self.back.pop_front() {
                    if let Frame::Performative {
                        performative: Performative::Flow(flow),
                        ..
                    } = &mut frame
                    {
                        flow.incoming_window += self.overstated;
                    }
                    let _ = self.sender.on_frame(&frame, |_| {}).strict().unwrap();
                }
            }
            Action::Settle(number) => {
                if let Some(ticket) = self.working[number].pop_front() {
                    receiver.settle(ticket, Outcome::Accepted).unwrap();
                }
            }
            Action::Pause(number) => receiver.pause(link(receiver, number)).unwrap(),
            Action::Resume(number) => receiver.resume(link(receiver, number)).unwrap(),
            Action::Drain(number) => receiver.drain(link(receiver, number)).unwrap(),
        }
        for number in (0..2).filter(|&number| self.frames_left[number] == 0) {
            self.sender
                .finish_drain(link(&self.sender, number))
                .unwrap();
        }
        for (end, wire) in [
            (&mut self.sender, &mut self.forward),
            (&mut self.receiver, &mut self.back),
        ] {
            while let Some(frame) = end.frame_due() {
                let _ = end.sent_frame(&frame, |_| {}).unwrap();
                wire.push_back(frame);
            }
        }

        // Sections 2.5.6 and 2.6.7.
        let is_transfer = |frame: &&Frame| {
            matches!(
                frame,
                Frame::Performative {
                    performative: Performative::Transfer(_),
                    ..
                }
            )
        };
        assert!(
            self.forward.iter().filter(is_transfer).count() <= self.session_window,
            "sent beyond the window"
        );
        assert!(
            self.working.iter().all(|held| held.len() <= CREDIT),
            "sent beyond the credit"
        );
    }

    fn at_rest(&self) {
        for number in 0..2 {
            assert!(self.frames_left[number] == 0, "stalled with work and room");
            let ledger = self
                .receiver
                .receiver(link(&self.receiver, number))
                .unwrap();
            assert!(!ledger.is_draining(), "a drain got no answer");
        }
        assert_eq!(self.sender.outstanding() + self.receiver.outstanding(), 0);
    }
}
