//! How time grows with the number of consumers, channels and links, and memory with the number of
//! connections. All the traffic is lawful, so a violation fails the run.

use std::path::PathBuf;

use amqp10_flow::wire::Performative;
use amqp10_flow::{
    Attach, Begin, Detach, Disposition, Flow, Handle, LinkCredit, LinkFlow, Outcome, Role, Serial,
    Transfer,
};
use amqp091_qos::wire::{ContentHeader, Frame, Method, PROTOCOL_HEADER};
use amqp091_qos::{Ack, Consume, Deliver, DeliveryTag, Prefetch, Qos, ShortStr};

use crate::measure::{Cost, FLOWCHECK, measure};
use crate::packets::{Conversation, PLAIN, Segment};
use crate::traffic;

const CLIENT: usize = 0;
const SERVER: usize = 1;
/// How many messages each consumer or link gets.
const ROUNDS: u16 = 10;

/// Its name, the smaller size, the 0-9-1 dialect, and the traffic of a given size.
type Axis = (&'static str, u16, &'static str, fn(u16) -> Talk);

#[rustfmt::skip]
const AXES: [Axis; 6] = [
    ("consumers under a channel limit", 200, "rabbitmq", consumers_under_a_channel_limit),
    ("channels under a connection limit", 100, "spec", |channels| on_channels(channels, true)),
    ("a qos before each consume", 1000, "rabbitmq", a_qos_before_each_consume),
    ("channels with 5% loss", 200, "rabbitmq", |channels| on_channels(channels, false).lossy()),
    ("links under a session window of 10", 500, "spec", links_under_a_session_window),
    ("detaches beside an unsettled backlog", 2000, "spec", detaches_beside_a_backlog),
];

pub fn time() {
    for (name, size, dialect, talk) in AXES {
        let [small, large] = [size, 10 * size].map(|size| {
            let runs = audit(&format!("{name} {size}"), &talk(size).segments, dialect, 3);
            runs.iter()
                .map(|cost| cost.seconds)
                .fold(f64::MAX, f64::min)
        });
        println!(
            "{name}: {small:.3} s for {size}, {large:.3} s for {}: {:.1} times as long",
            10 * size,
            large / small
        );
    }
}

pub fn memory() {
    // The clients' own port is left out.
    let ports = |count| (1..).filter(|&port| port != 40_000).take(count);
    let report = |name: &str, connections: u16, segments: &[Segment]| {
        let Cost {
            megabytes,
            cpu_seconds,
            ..
        } = audit(name, segments, "rabbitmq", 1).remove(0);
        let each = megabytes * 1_000_000 / u64::from(connections);
        println!(
            "{connections} {name}: {megabytes} MB, {each} bytes each, {cpu_seconds:.1} s of CPU"
        );
    };
    let opened = |port, rounds: traffic::Round| {
        let (mut conversation, mut segments) = Conversation::open(port);
        for round in 0..2 {
            segments.extend(
                rounds(round)
                    .iter()
                    .enumerate()
                    .map(|(from, bytes)| conversation.says(from, bytes)),
            );
        }
        segments
    };
    for (name, _, rounds, _) in traffic::PROTOCOLS {
        let segments = Vec::from_iter(ports(49_000).flat_map(|port| opened(port, rounds)));
        report(&format!("open {name} connections"), 49_000, &segments);
    }

    let mut random = fastrand::Rng::with_seed(1);
    let mut others = Vec::from_iter(ports(45_000).map(|port| Conversation::open(port).0));
    let mut segments = opened(50_000, traffic::amqp091);
    for from in [CLIENT, SERVER].repeat(5) {
        segments.extend(others.iter_mut().map(|other| {
            let mut bytes = [0; 1400];
            random.fill(&mut bytes);
            other.says(from, &bytes)
        }));
    }
    report(
        "late-started connections of other traffic",
        45_000,
        &segments,
    );
}

fn audit(name: &str, segments: &[Segment], dialect: &str, runs: usize) -> Vec<Cost> {
    let temporary = tempfile::tempdir().unwrap();
    let folder = std::env::var_os("KEEP_CAPTURES").map_or(temporary.path().into(), PathBuf::from);
    let path = folder.join(name.replace([' ', '%'], "-") + ".pcap");
    std::fs::write(&path, PLAIN.file(segments)).unwrap();
    let command = [
        FLOWCHECK,
        "audit",
        path.to_str().unwrap(),
        "--dialect",
        dialect,
    ];
    (0..runs).map(|_| measure(&command)).collect()
}

/// One connection, with each frame or delivery in a segment of its own.
struct Talk {
    conversation: Conversation,
    segments: Vec<Segment>,
}

impl Talk {
    fn open(headers: [&[u8]; 2]) -> Self {
        let (mut conversation, mut segments) = Conversation::open(5672);
        segments.extend([CLIENT, SERVER].map(|from| conversation.says(from, headers[from])));
        Self {
            conversation,
            segments,
        }
    }

    fn lossy(mut self) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let later = self.segments.split_off(4);
        self.segments
            .extend(later.into_iter().filter(|_| random.u8(..20) != 0));
        self
    }

    fn frames(&mut self, from: usize, frames: &[Frame<'_>]) {
        let mut bytes = Vec::new();
        frames
            .iter()
            .for_each(|frame| _ = frame.put(&mut bytes).unwrap());
        self.segments.push(self.conversation.says(from, &bytes));
    }

    fn ask(&mut self, channel: u16, request: Method<'_>, reply: Method<'_>) {
        self.frames(CLIENT, &[request.on_channel(channel)]);
        self.frames(SERVER, &[reply.on_channel(channel)]);
    }

    fn qos(&mut self, channel: u16, count: u16, global: bool) {
        let qos = Qos {
            global,
            ..Qos::new(Prefetch::from_wire(count))
        };
        self.ask(channel, Method::Qos(qos), Method::QosOk);
    }

    fn consume(&mut self, channel: u16, consumer: u16) {
        let name = consumer.to_string();
        let consumer_tag = ShortStr::new(&name).unwrap();
        let consume = Consume {
            queue: consumer_tag,
            consumer_tag,
            ..Consume::default()
        };
        self.ask(
            channel,
            Method::Consume(consume),
            Method::ConsumeOk { consumer_tag },
        );
    }

    fn deliver_and_acknowledge(&mut self, channel: u16, consumer: u16, tag: u64) {
        let (name, delivery_tag) = (consumer.to_string(), DeliveryTag::from_wire(tag).unwrap());
        let deliver = Deliver {
            consumer_tag: ShortStr::new(&name).unwrap(),
            delivery_tag,
            redelivered: false,
            exchange: ShortStr::EMPTY,
            routing_key: ShortStr::EMPTY,
        };
        let header = ContentHeader {
            body_size: 0,
            properties: &[0, 0],
        };
        self.frames(
            SERVER,
            &[
                Method::Deliver(deliver).on_channel(channel),
                Frame::Header { channel, header },
            ],
        );
        self.frames(
            CLIENT,
            &[Method::Ack(Ack::single(delivery_tag)).on_channel(channel)],
        );
    }

    fn say(&mut self, from: usize, performative: Performative<'_>) {
        let mut bytes = Vec::new();
        performative.on_channel(0).put(&mut bytes).unwrap();
        self.segments.push(self.conversation.says(from, &bytes));
    }

    fn session(incoming_window: u32) -> Self {
        let mut talk = Self::open([b"AMQP\0\x01\0\0"; 2]);
        let begin = Begin {
            incoming_window,
            ..Begin::default()
        };
        talk.say(CLIENT, Performative::Begin(begin));
        talk.say(
            SERVER,
            Performative::Begin(Begin {
                remote_channel: Some(0),
                ..begin
            }),
        );
        talk
    }

    /// `flow` has the session's fields.
    fn attach(&mut self, handle: Handle, credit: u32, flow: Flow<'_>) {
        let name = handle.0.to_string();
        self.say(
            CLIENT,
            Performative::Attach(Attach::receiver(&name, handle)),
        );
        self.say(
            SERVER,
            Performative::Attach(Attach::sender(&name, handle, Serial::new(0))),
        );
        let link = LinkFlow {
            handle,
            delivery_count: Some(Serial::new(0)),
            link_credit: Some(LinkCredit::from_wire(credit)),
            ..LinkFlow::default()
        };
        self.say(CLIENT, Performative::Flow(flow.with_link(link)));
    }

    fn transfer(&mut self, handle: Handle, id: u32) {
        let tag = id.to_be_bytes();
        self.say(
            SERVER,
            Performative::Transfer(Transfer::new(handle, Serial::new(id), &tag)),
        );
    }
}

fn session_flow(received: u32, incoming_window: u32) -> Flow<'static> {
    Flow {
        next_incoming_id: Some(Serial::new(received)),
        incoming_window,
        ..Flow::default()
    }
}

/// Each consumer gets its messages in turn, on channel 1.
fn on_one_channel(consumers: u16, mut before_consume: impl FnMut(&mut Talk, u16)) -> Talk {
    let mut talk = Talk::open([&PROTOCOL_HEADER, b""]);
    talk.ask(1, Method::ChannelOpen, Method::ChannelOpenOk);
    for consumer in 0..consumers {
        before_consume(&mut talk, consumer);
        talk.consume(1, consumer);
    }
    for (consumer, tag) in (0..ROUNDS).flat_map(|_| 0..consumers).zip(1..) {
        talk.deliver_and_acknowledge(1, consumer, tag);
    }
    talk
}

/// The shared limit is 1, so every delivery shuts it and every acknowledgement opens it.
fn consumers_under_a_channel_limit(consumers: u16) -> Talk {
    on_one_channel(consumers, |talk, consumer| {
        if consumer == 0 {
            talk.qos(1, 1, true);
        }
    })
}

fn a_qos_before_each_consume(consumers: u16) -> Talk {
    on_one_channel(consumers, |talk, consumer| {
        talk.qos(1, 1 + consumer % 7, false);
    })
}

fn on_channels(channels: u16, global: bool) -> Talk {
    let mut talk = Talk::open([&PROTOCOL_HEADER, b""]);
    for channel in 1..=channels {
        talk.ask(channel, Method::ChannelOpen, Method::ChannelOpenOk);
        talk.qos(channel, 1, global);
        talk.consume(channel, channel);
    }
    for tag in 1..=ROUNDS {
        (1..=channels)
            .for_each(|channel| talk.deliver_and_acknowledge(channel, channel, tag.into()));
    }
    talk
}

fn links_under_a_session_window(links: u16) -> Talk {
    let mut talk = Talk::session(10);
    let handles = (0..links.into()).map(Handle);
    handles
        .clone()
        .for_each(|handle| talk.attach(handle, 100, session_flow(0, 10)));
    for (handle, id) in (0..ROUNDS).flat_map(|_| handles.clone()).zip(0..) {
        talk.transfer(handle, id);
        let settle = Disposition::settle(Role::Receiver, Serial::new(id), Outcome::Accepted);
        talk.say(CLIENT, Performative::Disposition(settle));
        if id % 10 == 9 {
            talk.say(CLIENT, Performative::Flow(session_flow(id + 1, 10)));
        }
    }
    talk
}

/// One link holds a backlog, and as many other links each take a message and detach.
fn detaches_beside_a_backlog(size: u16) -> Talk {
    const WIDE: u32 = 1 << 20;
    let (mut talk, size) = (Talk::session(WIDE), u32::from(size));
    talk.attach(Handle(0), size, session_flow(0, WIDE));
    (0..size).for_each(|id| talk.transfer(Handle(0), id));
    for id in size..2 * size {
        talk.attach(Handle(1), 1, session_flow(id, WIDE));
        talk.transfer(Handle(1), id);
        for from in [CLIENT, SERVER] {
            talk.say(
                from,
                Performative::Detach(Detach {
                    handle: Handle(1),
                    closed: true,
                    error: None,
                }),
            );
        }
    }
    talk
}
