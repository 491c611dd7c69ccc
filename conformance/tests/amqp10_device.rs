//! The firmware's AMQP 1.0 device, with a `Connection` as its broker and bytes between them.

#[path = "../bare-metal/src/devices/amqp10.rs"]
mod device;

use amqp10_flow::wire::{self, Decoded, MaxSize};
use amqp10_flow::{
    Attach, Begin, Connection, Detach, Disposition, End, Ended, Event, Fate, Flow, Frame, Growable,
    Handle, LinkCredit, LinkId, Other, Outcome, Part, Policy, ProtocolHeader, Role, Serial,
    SessionWindow, Subject, Ticket, Transfer,
};
use device::{Buffer, Device, MAX_MESSAGE};

/// The broker's handles, which are not the device's.
const SOURCE: Handle = Handle(7);
const TARGET: Handle = Handle(0);

#[derive(Default)]
struct Application {
    output: Vec<u8>,
    messages: Vec<(Part, Vec<u8>)>,
    outcomes: Vec<(u32, Option<Outcome>)>,
}

impl device::Port for Application {
    fn write(&mut self, bytes: &[u8]) {
        self.output.extend(bytes);
    }

    fn message(&mut self, part: &Part, payload: &[u8]) {
        self.messages.push((*part, payload.to_vec()));
    }

    fn published(&mut self, id: Serial, outcome: Option<Outcome>) {
        self.outcomes.push((id.get(), outcome));
    }
}

struct Pair {
    device: Device<'static, Application>,
    broker: Connection<Growable>,
    links: Vec<LinkId>,
    /// The name of each frame from the device, with the condition of its error.
    heard: Vec<String>,
    published: Vec<(Ticket, Vec<u8>)>,
    fates: Vec<Fate>,
    is_open: bool,
}

fn buffer() -> &'static mut Buffer {
    Box::leak(Box::new([0; 512]))
}

fn bytes(frame: &Frame) -> Vec<u8> {
    let mut bytes = vec![0; frame.encoded_len().unwrap()];
    frame.encode(&mut bytes).unwrap();
    bytes
}

impl Pair {
    /// The broker has begun the session with a window of `frames`, and will grant `credit`.
    fn begun(frames: u32, credit: u32) -> Self {
        let mut pair = Self {
            device: Device::open(Application::default(), buffer(), "commands", "readings").unwrap(),
            broker: Connection::new(Policy::OnSettlement, LinkCredit::from_wire(credit)),
            links: Vec::new(),
            heard: Vec::new(),
            published: Vec::new(),
            fates: Vec::new(),
            is_open: true,
        };
        pair.send(Frame::ProtocolHeader(ProtocolHeader::Amqp));
        assert_eq!(
            pair.take_heard(),
            ["protocol-header", "open", "begin", "attach", "attach"]
        );
        pair.send(Frame::Other(
            Other::from_encoded(0, b"\0\x53\x10\xc0\x04\x01\xa1\x01b").unwrap(),
        ));
        let begin = Begin {
            remote_channel: Some(0),
            ..Begin::new(SessionWindow::frames(frames))
        };
        pair.send(Frame::new(0, begin));
        pair
    }

    fn attached(frames: u32, credit: u32) -> Self {
        let mut pair = Self::begun(frames, credit);
        let source = Attach::sender("in", SOURCE, Serial::new(u32::MAX - 3));
        pair.send(Frame::new(0, source.with_addresses("commands", "device")));
        let target = Attach::receiver("out", TARGET);
        pair.send(Frame::new(0, target.with_addresses("device", "readings")));
        pair.turn();
        assert_eq!(pair.take_heard(), ["flow"]);
        pair
    }

    fn take_heard(&mut self) -> Vec<String> {
        std::mem::take(&mut self.heard)
    }

    /// The broker reads all that the device has written, and must find no violation.
    fn listen(&mut self) {
        let output = std::mem::take(&mut self.device.port.output);
        let mut rest = &output[..];
        while !rest.is_empty() {
            let Ok(Decoded::Complete { value, used }) = wire::decode(rest, MaxSize::new(512))
            else {
                panic!("the device wrote {rest:02x?}");
            };
            let verdict = self.broker.on_frame(&value, |ended| {
                if let Ended::Delivery { fate, .. } = ended {
                    self.fates.push(fate);
                }
            });
            assert_eq!(verdict.violation, None, "{value:?}");
            match verdict.event {
                Event::Requested(Subject::Link(link)) => self.links.push(link),
                Event::Completed(ticket) => self.published.push((ticket, value.payload().to_vec())),
                _ => {}
            }
            self.heard.push(match value.error() {
                Some(error) => format!("{} {}", value.name(), error.condition),
                None => value.name().into(),
            });
            rest = &rest[used..];
        }
    }

    /// Gives the device a frame's bytes, whether or not the broker may send them.
    fn inject(&mut self, bytes: &[u8]) {
        match self.device.receive(bytes) {
            Some(used) => assert_eq!(used, bytes.len()),
            None => self.is_open = false,
        }
        self.listen();
    }

    fn send(&mut self, frame: Frame) {
        self.broker.sent_frame(&frame, drop).unwrap();
        let bytes = bytes(&frame);
        for short in 0..bytes.len() {
            assert_eq!(self.device.receive(&bytes[..short]), Some(0));
        }
        self.inject(&bytes);
    }

    fn turn(&mut self) {
        self.listen();
        while let Some(frame) = self.broker.frame_due() {
            self.send(frame);
        }
    }

    fn deliver(&mut self, payload: &[u8], more: bool) {
        let (channel, transfer) = self.broker.transfer(self.links[0], b"tag").unwrap();
        self.send(Frame::new(
            channel,
            Transfer {
                payload,
                more,
                ..transfer
            },
        ));
    }

    /// Delivers until a limit stops the broker, and gives the count.
    fn flood(&mut self) -> usize {
        self.turn();
        let before = self.device.port.messages.len();
        while self.broker.can_send(self.links[0]).is_ok() {
            self.deliver(b"command", false);
        }
        self.device.port.messages.len() - before
    }

    /// Publishes until a limit stops the device, and gives the count.
    fn fill(&mut self) -> usize {
        let count = std::iter::from_fn(|| self.device.publish(b"reading"))
            .take(1000)
            .count();
        self.listen();
        count
    }

    fn settle(&mut self, message: usize, outcome: Outcome) {
        let id = self.device.port.messages[message].0.delivery().id();
        self.device.settle(id, outcome);
        self.listen();
    }

    /// The device has closed with these frames, and now does nothing.
    #[track_caller]
    fn assert_closed(&mut self, frames: &[&str]) {
        assert!(!self.is_open);
        assert_eq!(
            self.device
                .receive(&bytes(&Frame::Heartbeat { channel: 0 })),
            None
        );
        assert_eq!(self.device.publish(b""), None);
        self.device.settle(Serial::new(0), Outcome::Accepted);
        self.device.close();
        self.listen();
        assert_eq!(self.take_heard(), frames);
    }
}

#[test]
fn its_open_states_the_limits_that_it_keeps() {
    let device = Device::open(Application::default(), buffer(), "a", "b").unwrap();
    let open = wire::decode(&device.port.output[8..], MaxSize::ANY)
        .unwrap()
        .complete();
    let Some(Frame::Other(open)) = open else {
        panic!("{open:?}")
    };
    assert_eq!(
        (open.max_frame_size(), open.channel_max()),
        (Some(512), Some(0))
    );
    assert!(Device::open(Application::default(), buffer(), "a", &"b".repeat(512)).is_none());
}

#[test]
fn credit_comes_back_as_messages_are_settled_in_any_order() {
    let mut pair = Pair::attached(100, 0);
    assert_eq!(pair.flood(), 16);
    pair.settle(15, Outcome::Rejected);
    assert_eq!(pair.flood(), 1);
    (0..15).for_each(|message| pair.settle(message, Outcome::Accepted));
    // The last few are not yet worth a flow, but follow once the credit is half used.
    assert_eq!(pair.flood(), 15);
    assert_eq!(pair.fates[0], Fate::Settled(Some(Outcome::Rejected)));
    assert_eq!(
        pair.fates[1..],
        [Fate::Settled(Some(Outcome::Accepted)); 15]
    );
}

#[test]
fn a_message_may_have_more_frames_than_the_session_window() {
    let mut pair = Pair::attached(100, 0);
    (0..=200).for_each(|number| pair.deliver(&[number], number < 200));
    let messages = &pair.device.port.messages;
    assert!(messages.iter().map(|(_, payload)| payload[0]).eq(0..=200));
    assert_eq!(
        messages.iter().position(|(part, _)| part.is_last()),
        Some(200)
    );
    pair.settle(200, Outcome::Released);
    assert_eq!(pair.fates, [Fate::Settled(Some(Outcome::Released))]);
}

#[test]
fn publishing_stops_at_the_credit_the_session_window_or_its_own_room() {
    for (frames, credit, sent) in [(100, 0, 0), (100, 5, 5), (3, 5, 3), (100, 100, 32)] {
        let mut pair = Pair::attached(frames, credit);
        assert_eq!((pair.fill(), pair.published.len()), (sent, sent));
    }
    assert_eq!(Pair::begun(100, 100).fill(), 0);
}

#[test]
fn each_publish_has_its_outcome_once() {
    let mut pair = Pair::attached(1000, 100);
    assert_eq!(pair.fill(), 32);
    pair.broker
        .settle(pair.published[2].0, Outcome::Rejected)
        .unwrap();
    pair.turn();
    assert_eq!(pair.fill(), 0, "the oldest is still unsettled");

    let range = Disposition {
        last: Some(Serial::new(3)),
        ..Disposition::settle(Role::Receiver, Serial::new(0), Outcome::Accepted)
    };
    // Neither a state alone nor news of the other direction settles anything.
    pair.inject(&bytes(&Frame::new(
        0,
        Disposition {
            settled: false,
            ..range
        },
    )));
    pair.inject(&bytes(&Frame::new(
        0,
        Disposition {
            role: Role::Sender,
            ..range
        },
    )));
    assert_eq!(pair.device.port.outcomes, [(2, Some(Outcome::Rejected))]);
    pair.send(Frame::new(0, range));
    assert_eq!(
        pair.device.port.outcomes[1..],
        [0, 1, 3].map(|id| (id, Some(Outcome::Accepted)))
    );

    assert_eq!(pair.fill(), 4);
    pair.device.close();
    assert!(
        pair.device.port.outcomes[4..]
            .iter()
            .copied()
            .eq((4..36).map(|id| (id, None)))
    );
}

#[test]
fn the_longest_message_fits_a_frame_with_the_longest_head() {
    let mut pair = Pair::attached(100, 10);
    assert_eq!(pair.device.publish(&[0; MAX_MESSAGE + 1]), None);
    for number in 0..300 {
        assert_eq!(
            pair.device.publish(&[1; MAX_MESSAGE]),
            Some(Serial::new(number))
        );
        pair.listen();
        let (ticket, payload) = pair.published.pop().unwrap();
        assert_eq!(payload, [1; MAX_MESSAGE]);
        pair.broker.settle(ticket, Outcome::Accepted).unwrap();
        pair.turn();
    }
    assert_eq!(pair.device.port.outcomes.len(), 300);
}

#[test]
fn a_drain_and_an_echo_are_answered() {
    let mut pair = Pair::attached(100, 10);
    pair.broker.request_echo(pair.links[0]).unwrap();
    pair.turn();
    assert_eq!(pair.take_heard(), ["flow"]);
    pair.broker.drain(pair.links[1]).unwrap();
    pair.turn();
    assert_eq!(pair.take_heard(), ["flow"]);
    assert!(!pair.broker.receiver(pair.links[1]).unwrap().is_draining());
}

#[test]
fn a_detach_an_end_or_a_close_is_answered_and_loses_the_publishes() {
    let detach = |handle, closed| {
        Frame::new(
            0,
            Detach {
                handle,
                closed,
                error: None,
            },
        )
    };
    for (frame, answers) in [
        (detach(SOURCE, true), &["detach", "close"][..]),
        (detach(TARGET, false), &["detach", "close"]),
        (Frame::new(0, End::default()), &["end", "close"]),
        (Frame::CLOSE, &["close"]),
    ] {
        let mut pair = Pair::attached(100, 2);
        assert_eq!((pair.fill(), pair.flood()), (2, 16));
        pair.take_heard();
        pair.send(frame);
        pair.assert_closed(answers);
        assert_eq!(pair.device.port.outcomes, [(0, None), (1, None)]);
    }
}

#[test]
fn a_refused_link_gets_no_credit() {
    let mut pair = Pair::begun(100, 2);
    pair.send(Frame::new(0, Attach::sender("in", SOURCE, Serial::new(0))));
    pair.send(Frame::new(
        0,
        Detach {
            handle: SOURCE,
            closed: true,
            error: None,
        },
    ));
    pair.assert_closed(&["detach", "close"]);
}

#[test]
fn a_fault_ends_the_session_with_its_condition() {
    let id = Serial::new(16);
    let transfer = |handle| Transfer::new(handle, id, b"tag");
    let backwards = Disposition {
        last: Some(Serial::new(0)),
        ..Disposition::settle(Role::Receiver, id, Outcome::Accepted)
    };
    let ahead = Flow {
        next_incoming_id: Some(id),
        next_outgoing_id: id,
        ..Flow::default()
    };
    let framed = |performative: wire::Performative| bytes(&performative.on_channel(0));
    for (input, condition) in [
        (
            framed(transfer(SOURCE).into()),
            "link:transfer-limit-exceeded",
        ),
        (framed(transfer(TARGET).into()), "illegal-state"),
        (
            framed(transfer(Handle(9)).into()),
            "session:unattached-handle",
        ),
        (framed(ahead.into()), "session:window-violation"),
        (framed(backwards.into()), "invalid-field"),
        (framed(Begin::default().into()), "illegal-state"),
        (
            framed(Attach::receiver("out", SOURCE).into()),
            "session:handle-in-use",
        ),
        (
            framed(Attach::receiver("out", Handle(9)).into()),
            "session:handle-in-use",
        ),
        (
            framed(Attach::receiver("other", Handle(9)).into()),
            "resource-limit-exceeded",
        ),
        (bytes(&Frame::new(1, End::default())), "illegal-state"),
        (b"\0\0\x02\x01\x02\0\0\0".into(), "connection:framing-error"),
        (b"\0\0\0\x09\x02\0\0\0\x40".into(), "decode-error"),
    ] {
        let mut pair = Pair::attached(100, 2);
        assert_eq!(pair.flood(), 16);
        pair.take_heard();
        pair.inject(&input);
        pair.assert_closed(&[&format!("end amqp:{condition}"), "close"]);
        assert_eq!(pair.device.port.messages.len(), 16);
    }
}
