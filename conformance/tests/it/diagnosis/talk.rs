//! One lane of any protocol, as timed frames at a point of observation.

use std::time::Duration;

use amqp10_flow::wire::Performative;
use amqp10_flow::{
    Attach, Begin, Detach, Disposition, ErrorInfo, Flow, Handle, LinkCredit, Outcome, Role, Serial,
    Terminus, Transfer,
};
use flow_conformance::diagnosis::{Cause, Diagnosis, whose_move};
use flow_conformance::monitor::Protocol::{Amqp10, Amqp091, Mqtt5, Mqtt311};
use flow_conformance::monitor::Side::{Client, Server};
use flow_conformance::monitor::{
    Monitor, Options, Protocol, Report, Side, Stamp, Start, Transport,
};

use super::told::diagnose;

/// A protocol, and who sends the deliveries.
pub type Way = (Protocol, Side);

pub const CREDIT: [Way; 2] = [(Amqp10, Server), (Amqp10, Client)];
/// The ways with a window on the wire.
pub const WINDOWED: [Way; 5] = [
    CREDIT[0],
    CREDIT[1],
    (Mqtt5, Server),
    (Mqtt5, Client),
    (Amqp091, Server),
];

pub fn every_way() -> impl Iterator<Item = Way> {
    WINDOWED
        .into_iter()
        .chain([(Mqtt311, Server), (Mqtt311, Client), (Amqp091, Client)])
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[derive(Clone)]
enum Event {
    Bytes(Vec<u8>),
    Transport(Transport),
}

#[derive(Clone)]
pub struct Talk {
    protocol: Protocol,
    pub sender: Side,
    pub receiver: Side,
    /// 0 is no limit.
    pub window: u16,
    /// From the point of observation to the client and back, and to the server and back.
    halves: [Duration; 2],
    pub now: Duration,
    events: Vec<(Duration, Side, Event)>,
    pub sent: u16,
    /// How many deliveries the receiver is known to have had, and how many it has answered.
    seen: u16,
    answered: u16,
    /// Whether an AMQP 1.0 receiver gives a credit back with each settlement.
    pub tops_up: bool,
    /// The tag of the 0-9-1 consumer that deliveries go to.
    pub consumer: u8,
    options: Options,
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&u32::try_from(bytes.len()).unwrap().to_be_bytes(), bytes].concat()
}

fn mqtt(first: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&[first, body.len().try_into().unwrap()], &body[..]].concat()
}

impl Talk {
    pub fn new(way: Way, window: u16) -> Self {
        Self::apart(way, window, [Duration::from_micros(100); 2])
    }

    /// Time passes only in waits, so that a threshold can be met exactly.
    pub fn instant(way: Way, window: u16) -> Self {
        Self::apart(way, window, [Duration::ZERO; 2])
    }

    pub fn apart((protocol, sender): Way, window: u16, halves: [Duration; 2]) -> Self {
        let mut talk = Self {
            protocol,
            sender,
            receiver: sender.peer(),
            window,
            halves,
            now: Duration::ZERO,
            events: Vec::new(),
            sent: 0,
            seen: 0,
            answered: 0,
            tops_up: true,
            consumer: b'c',
            options: Options::default(),
        };
        match protocol {
            Amqp10 => talk.open_amqp10(),
            Amqp091 => talk.open_amqp091(),
            _ => talk.open_mqtt(),
        }
        talk
    }

    pub fn half(&self, side: Side) -> Duration {
        self.halves[usize::from(side == Server)]
    }

    /// Lets the time pass that this side needs to answer.
    fn turn(&mut self, side: Side) -> &mut Self {
        self.now += self.half(side);
        self
    }

    fn open_amqp10(&mut self) {
        for (side, remote_channel) in [(Client, None), (Server, Some(0))] {
            self.turn(side).send(side, b"AMQP\0\x01\0\0".into());
            let begin = Begin {
                remote_channel,
                incoming_window: 1 << 20,
                ..Begin::default()
            };
            self.perform(side, Performative::Begin(begin));
        }
        for side in [Client, Server] {
            let attach = match side == self.sender {
                true => Attach::sender("link", Handle(0), Serial::new(0)),
                false => Attach::receiver("link", Handle(0)),
            };
            let node = Some(Terminus::Address("jobs"));
            self.turn(side).perform(
                side,
                Performative::Attach(Attach {
                    source: node,
                    target: node,
                    ..attach
                }),
            );
        }
        if self.receiver == Client {
            self.turn(Client);
        }
        self.grant(if self.window == 0 {
            i32::MAX.unsigned_abs()
        } else {
            self.window.into()
        });
    }

    fn open_amqp091(&mut self) {
        let capabilities = sized(b"\x10per_consumer_qost\x01");
        let properties = sized(&[b"\x0ccapabilitiesF", &capabilities[..]].concat());
        self.send(Client, b"AMQP\0\0\x09\x01".into());
        self.turn(Server).method(
            Server,
            [10, 10],
            &[b"\0\x09", &properties, &sized(b"PLAIN"), &sized(b"en")],
        );
        self.turn(Client).method(Client, [20, 10], &[b"\0"]);
        self.turn(Server).method(Server, [20, 11], &[&sized(b"")]);
        if self.sender == Client {
            self.turn(Client).method(Client, [85, 10], &[b"\0"]);
            return self.turn(Server).method(Server, [85, 11], &[]);
        }
        self.qos(self.window);
        self.consume("c", "jobs", false);
    }

    pub fn qos(&mut self, count: u16) {
        self.turn(Client)
            .method(Client, [60, 10], &[&[0; 4], &count.to_be_bytes(), b"\0"]);
        self.turn(Server).method(Server, [60, 11], &[]);
    }

    pub fn consume(&mut self, tag: &str, queue: &str, no_ack: bool) {
        let [tag, queue] =
            [tag, queue].map(|name| [&[name.len().try_into().unwrap()], name.as_bytes()].concat());
        let flags = [u8::from(no_ack) << 1];
        self.turn(Client).method(
            Client,
            [60, 20],
            &[b"\0\0", &queue, &tag, &flags, &sized(b"")],
        );
        self.turn(Server).method(Server, [60, 21], &[&tag]);
    }

    /// Cancels the consumer that deliveries go to.
    pub fn cancel(&mut self, by: Side) {
        let tag = [1, self.consumer];
        self.method(by, [60, 30], &[&tag, &[(by == Server).into()]]);
        if by == Client {
            self.method(Server, [60, 31], &[&tag]);
        }
    }

    fn open_mqtt(&mut self) {
        let limit = |side| match (self.protocol, self.window) {
            (Mqtt311, _) => vec![],
            (_, 1..) if side == self.receiver => {
                [&[3, 0x21], &self.window.to_be_bytes()[..]].concat()
            }
            _ => vec![0],
        };
        let (clients, servers, none) = (limit(Client), limit(Server), self.no_properties());
        let version = if self.protocol == Mqtt5 { 5 } else { 4 };
        self.send(
            Client,
            mqtt(
                0x10,
                &[b"\0\x04MQTT", &[version], b"\x02\0\0", &clients, b"\0\x01c"],
            ),
        );
        self.turn(Server)
            .send(Server, mqtt(0x20, &[b"\0\0", &servers]));
        if self.receiver == Client {
            self.turn(Client).send(
                Client,
                mqtt(0x82, &[b"\0\x01", none, b"\0\x0d$share/g/jobs\x01"]),
            );
            self.turn(Server)
                .send(Server, mqtt(0x90, &[b"\0\x01", none, b"\x01"]));
        }
    }

    fn no_properties(&self) -> &'static [u8] {
        if self.protocol == Mqtt5 { b"\0" } else { b"" }
    }

    pub fn send(&mut self, from: Side, bytes: Vec<u8>) {
        self.events.push((self.now, from, Event::Bytes(bytes)));
    }

    pub fn transport(&mut self, side: Side, event: Transport) {
        self.events.push((self.now, side, Event::Transport(event)));
    }

    pub fn perform(&mut self, from: Side, performative: Performative<'_>) {
        let mut bytes = [0; 256];
        let len = performative.on_channel(0).encode(&mut bytes).unwrap();
        self.send(from, bytes[..len].into());
    }

    pub fn method(&mut self, from: Side, [class, method]: [u8; 2], arguments: &[&[u8]]) {
        let payload = [&[0, class, 0, method][..], &arguments.concat()].concat();
        self.frame(from, 1, u8::from(class != 10), &payload);
    }

    fn frame(&mut self, from: Side, kind: u8, channel: u8, payload: &[u8]) {
        self.send(
            from,
            [&[kind, 0, channel][..], &sized(payload), &[0xce]].concat(),
        );
    }

    pub fn wait(&mut self, time: Duration) {
        self.now += time;
    }

    /// Waits with both sides sending heartbeats.
    pub fn idle(&mut self, time: Duration) {
        for _ in 0..4 {
            self.wait(time / 4);
            for (side, ping) in [(Client, 0xc0), (Server, 0xd0)] {
                match self.protocol {
                    Amqp10 => self.send(side, b"\0\0\0\x08\x02\0\0\0".into()),
                    Amqp091 => self.frame(side, 8, 0, b""),
                    _ => self.send(side, vec![ping, 0]),
                }
            }
        }
    }

    /// Sends the next delivery, and returns its number, from 0.
    pub fn deliver(&mut self) -> u16 {
        self.deliver_as(false)
    }

    pub fn deliver_many(&mut self, count: u16) -> Vec<u16> {
        Vec::from_iter((0..count).map(|_| self.deliver()))
    }

    /// One delivery, acknowledged after this long.
    pub fn job(&mut self, time: Duration) {
        let number = self.deliver();
        self.wait(time);
        self.ack(number);
    }

    pub fn deliver_as(&mut self, repeat: bool) -> u16 {
        let (number, from) = (self.sent, self.sender);
        self.sent += 1;
        match (self.protocol, from) {
            (Amqp10, _) => {
                let transfer = Transfer::new(Handle(0), Serial::new(number.into()), b"t");
                self.perform(from, Performative::Transfer(transfer));
            }
            (Amqp091, _) => {
                let tag = u64::from(self.sent).to_be_bytes();
                match from {
                    Server => self.method(
                        from,
                        [60, 60],
                        &[&[1, self.consumer], &tag, &[repeat.into()], b"\0\x04jobs"],
                    ),
                    Client => self.method(from, [60, 40], &[b"\0\0\0\x04jobs\0"]),
                }
                self.frame(from, 2, 1, b"\0\x3c\0\0\0\0\0\0\0\0\0\0\0\0");
            }
            _ => {
                let parts = [
                    b"\0\x04jobs",
                    &self.sent.to_be_bytes()[..],
                    self.no_properties(),
                ];
                self.send(from, mqtt(0x32 | u8::from(repeat) << 3, &parts));
            }
        }
        number
    }

    pub fn ack(&mut self, number: u16) {
        self.answer(number, Outcome::Accepted);
    }

    pub fn hand_back(&mut self, number: u16) {
        self.answer(number, Outcome::Released);
    }

    fn answer(&mut self, number: u16, outcome: Outcome) {
        let (from, tag) = (self.receiver, u64::from(number + 1).to_be_bytes());
        self.seen = self.seen.max(number + 1);
        self.answered += 1;
        match (self.protocol, outcome) {
            (Amqp10, _) => {
                let settle =
                    Disposition::settle(Role::Receiver, Serial::new(number.into()), outcome);
                self.perform(from, Performative::Disposition(settle));
                if self.tops_up && self.window > 0 {
                    let flow =
                        self.flow(self.seen, (self.answered + self.window - self.seen).into());
                    self.perform(from, Performative::Flow(flow));
                }
            }
            (Amqp091, Outcome::Accepted) => self.method(from, [60, 80], &[&tag, b"\0"]),
            (Amqp091, _) => self.method(from, [60, 90], &[&tag, b"\x01"]),
            _ => self.send(from, mqtt(0x40, &[&tag[6..]])),
        }
    }

    /// The receiver's flow, with this delivery-count and credit.
    pub fn flow(&self, count: u16, credit: u32) -> Flow<'static> {
        Flow {
            next_incoming_id: Some(Serial::new(count.into())),
            incoming_window: 1 << 20,
            handle: Some(Handle(0)),
            delivery_count: Some(Serial::new(count.into())),
            link_credit: Some(LinkCredit::from_wire(credit)),
            ..Flow::default()
        }
    }

    pub fn grant(&mut self, credit: u32) {
        self.perform(
            self.receiver,
            Performative::Flow(self.flow(self.sent, credit)),
        );
    }

    /// Ends the lane with an error whose text is `why`.
    pub fn fail(&mut self, by: Side, why: &str) {
        let len = u8::try_from(why.len()).unwrap();
        match self.protocol {
            Amqp10 => {
                let error = Some(ErrorInfo {
                    condition: "amqp:internal-error",
                    description: Some(why),
                    info: None,
                });
                self.perform(
                    by,
                    Performative::Detach(Detach {
                        handle: Handle(0),
                        closed: true,
                        error,
                    }),
                );
            }
            Amqp091 => self.method(
                by,
                [20, 40],
                &[&406_u16.to_be_bytes(), &[len], why.as_bytes(), &[0; 4]],
            ),
            _ => self.send(
                by,
                mqtt(0xe0, &[&[0x80, len + 3, 0x1f, 0, len], why.as_bytes()]),
            ),
        }
    }

    /// The client ends the connection in the protocol's own way.
    pub fn leave(&mut self) {
        match self.protocol {
            Amqp10 => self.send(Client, b"\0\0\0\x0c\x02\0\0\0\0\x53\x18\x45".into()),
            Amqp091 => self.method(Client, [10, 50], &[b"\0\xc8\0\0\0\0\0"]),
            _ => self.send(Client, vec![0xe0, 0]),
        }
        self.transport(Client, Transport::Fin);
    }

    /// The capture begins only at this time.
    pub fn begin_at(&mut self, start: Duration) {
        self.events.retain(|(time, ..)| *time >= start);
        self.options.start = Start::Unknown;
    }

    /// The same traffic, later.
    pub fn delay(mut self, by: Duration) -> Self {
        self.events.iter_mut().for_each(|(time, ..)| *time += by);
        self.now += by;
        self
    }

    pub fn report(&self) -> Report {
        let stamp = |packet, time| Stamp {
            packet: Some(packet),
            time: Some(time),
        };
        let mut monitor = Monitor::new(self.options.clone());
        for ((time, side, event), packet) in self.events.iter().zip(1..) {
            match event {
                Event::Bytes(bytes) => monitor.feed(*side, bytes, stamp(packet, *time)),
                Event::Transport(event) => monitor.transport(*side, *event, stamp(packet, *time)),
            }
        }
        monitor
            .finish(stamp(self.events.len() as u64, self.now))
            .unwrap()
    }

    /// Asserts the first cause, and that the lane's ending agrees with it.
    #[track_caller]
    pub fn expect(&self, cause: Cause, by: impl Into<Option<Side>>) -> Vec<Diagnosis> {
        let (report, by) = (self.report(), by.into());
        let all = diagnose(&[&report]);
        let way = (self.protocol, self.sender, self.window);
        assert_eq!(
            all.first().map(|first| (first.cause, first.by)),
            Some((cause, by)),
            "{way:?}: {all:#?}"
        );
        if let (Some(lane), true) = (all[0].lane, all[0].ongoing) {
            assert_eq!(whose_move(report.lane(lane).unwrap(), &all), by, "{way:?}");
        }
        all
    }

    #[track_caller]
    pub fn expect_health(&self) {
        assert_eq!(
            diagnose(&[&self.report()]),
            [],
            "{:?}",
            (self.protocol, self.sender, self.window)
        );
    }
}
