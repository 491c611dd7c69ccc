//! Runs the client that the firmware image `amqp091-device` links against our `Server`, with bytes
//! between them.

#[path = "../bare-metal/src/devices/amqp091.rs"]
mod device;

use amqp091_qos::wire::{Decoded, MaxSize, decode};
use amqp091_qos::{
    Ack, Blocked, BodySize, Cancel, Close, Consumer, ConsumerId, ContentHeader, Deliver,
    DeliveryTag, Dialect, Ended, Event, Fate, Fixed, Flow, Frame, Method, MethodId, Misuse, Other,
    Outcome, ReplyCode, Server, ShortStr, Ticket,
};
use device::{Board, Device, FRAME_LEN, News, Publish, Settings, Unsent};

const CONSUMER: Consumer = Consumer {
    channel: 1,
    id: ConsumerId::FIRST,
};
const ROUTE: &[u8] = b"\0\0\0\x01q\0";

/// The transport's output, and all that the application has heard.
#[derive(Default)]
struct Application {
    room: Vec<u8>,
    written: Vec<u8>,
    opened: usize,
    body: Vec<u8>,
    size: u64,
    messages: Vec<(Ticket, Vec<u8>)>,
    fates: Vec<(u64, Fate)>,
    cancels: usize,
    closed: Option<ReplyCode>,
}

impl Board for Application {
    fn room(&mut self) -> &mut [u8] {
        self.room.resize(FRAME_LEN, 0);
        &mut self.room
    }

    fn write(&mut self, len: usize) {
        self.written.extend(&self.room[..len]);
    }

    fn hear(&mut self, news: News<'_>) {
        match news {
            News::Opened => self.opened += 1,
            News::Delivery(deliver) => {
                assert_eq!(deliver.routing_key, text("key"));
                self.body.clear();
            }
            News::Header(header) => self.size = header.body_size,
            News::Body(piece) => self.body.extend(piece),
            News::Completed(ticket) => {
                assert_eq!(self.size, self.body.len() as u64);
                self.messages.push((ticket, self.body.clone()));
            }
            News::Published(number, fate) => self.fates.push((number.to_wire(), fate)),
            News::Cancelled => self.cancels += 1,
            News::Closed(code) => self.closed = Some(code),
        }
    }
}

struct Pair {
    device: Device<'static>,
    app: Application,
    /// What has reached the device and is not yet a whole frame.
    input: Vec<u8>,
    broker: Server<Fixed<32>, Fixed<1>>,
    /// The arguments of the device's methods that the broker does not interpret.
    asked: Vec<(MethodId, Vec<u8>)>,
    body: Vec<u8>,
    published: Vec<(Ticket, Vec<u8>)>,
    outcomes: Vec<(u64, Outcome)>,
}

fn text(text: &str) -> ShortStr<'_> {
    ShortStr::new(text).unwrap()
}

fn tag(number: u64) -> DeliveryTag {
    DeliveryTag::from_wire(number).unwrap()
}

fn on_connection(id: MethodId, arguments: &[u8]) -> Frame<'_> {
    Method::Other(Other { id, arguments }).on_channel(0)
}

fn deliver(delivery_tag: DeliveryTag) -> Frame<'static> {
    let deliver = Deliver {
        consumer_tag: text("device"),
        delivery_tag,
        redelivered: false,
        exchange: ShortStr::EMPTY,
        routing_key: text("key"),
    };
    Method::Deliver(deliver).on_channel(1)
}

fn header(body_size: u64) -> Frame<'static> {
    let header = ContentHeader {
        body_size,
        properties: &[0, 0],
    };
    Frame::Header { channel: 1, header }
}

fn body(payload: &[u8]) -> Frame<'_> {
    Frame::Body {
        channel: 1,
        payload,
    }
}

fn close(reply_code: ReplyCode) -> Close<'static> {
    Close {
        reply_code,
        reply_text: ShortStr::EMPTY,
        class_id: 0,
        method_id: 0,
    }
}

fn cancel(no_wait: bool) -> Frame<'static> {
    Method::Cancel(Cancel {
        consumer_tag: text("device"),
        no_wait,
    })
    .on_channel(1)
}

fn bytes(frame: Frame<'_>) -> Vec<u8> {
    let mut bytes = vec![0; frame.encoded_len().unwrap()];
    frame.encode(&mut bytes).unwrap();
    bytes
}

impl Pair {
    fn open(dialect: Dialect) -> Self {
        let settings = Settings {
            login: b"\0\0\0\0\x05PLAIN\0\0\0\x04\0a\0b\x05en_US",
            virtual_host: b"\x01/\0\0",
            queue: text("jobs"),
            consumer_tag: text("device"),
        };
        let mut pair = Self {
            device: Device::new(dialect, settings),
            app: Application::default(),
            input: Vec::new(),
            broker: Server::new(dialect),
            asked: Vec::new(),
            body: Vec::new(),
            published: Vec::new(),
            outcomes: Vec::new(),
        };
        pair.connect(131_072);
        pair
    }

    fn connect(&mut self, frame_max: u32) {
        self.broker.disconnect(drop);
        self.asked.clear();
        self.device.connect(&mut self.app);
        assert_eq!(self.app.written, b"AMQP\0\0\x09\x01");
        self.flush();
        let offer = [&[7, 255][..], &frame_max.to_be_bytes(), &[0, 10]].concat();
        self.send(on_connection(MethodId::CONNECTION_START, b"\0\x09"));
        self.send(on_connection(MethodId::CONNECTION_TUNE, &offer));
        self.send(on_connection(MethodId::CONNECTION_OPEN_OK, b"\0"));
    }

    /// Bytes reach the device, a few at a time.
    fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(5) {
            self.input.extend(piece);
            while let used @ 1.. = self.device.receive(&self.input, &mut self.app) {
                self.input.drain(..used);
            }
        }
    }

    fn send(&mut self, frame: Frame<'_>) {
        self.broker.sent_frame(frame, drop).unwrap();
        self.feed(&bytes(frame));
        self.flush();
    }

    /// The broker reads all that the device has written, finds no fault, and sends what it owes.
    fn flush(&mut self) {
        let written = std::mem::take(&mut self.app.written);
        let mut rest = &written[..];
        while let Decoded::Complete { value, used } = decode(rest, MaxSize::new(4096)).unwrap() {
            self.read(value);
            rest = &rest[used..];
        }
        assert!(rest.is_empty());
        if let Some(due) = self.broker.frame_due() {
            self.send(due.frame());
        }
    }

    fn read(&mut self, frame: Frame<'_>) {
        match frame {
            Frame::Method {
                method: Method::Other(other),
                ..
            } => self.asked.push((other.id, other.arguments.into())),
            Frame::Body { payload, .. } => self.body.extend(payload),
            _ => {}
        }
        let verdict = self.broker.on_frame(frame, |ended| {
            if let Ended::Delivery { tag, outcome, .. } = ended {
                self.outcomes.push((tag.to_wire(), outcome));
            }
        });
        if let Event::Completed(message) = verdict.strict().unwrap() {
            let body = std::mem::take(&mut self.body);
            self.published.push((message.ticket.unwrap(), body));
        }
    }

    fn deliver(&mut self, payload: &[u8]) -> Result<Ticket, Blocked> {
        let size = payload.len() as u64;
        self.broker.can_send(CONSUMER, BodySize(size))?;
        self.send(deliver(self.broker.channel(1).unwrap().next_tag()));
        self.send(header(size));
        payload
            .chunks(8184)
            .for_each(|piece| self.send(body(piece)));
        let (ticket, received) = self.app.messages.pop().unwrap();
        assert_eq!(received, payload);
        Ok(ticket)
    }

    fn settle(&mut self, ticket: Ticket, outcome: Outcome) -> Result<(), Misuse> {
        let result = self.device.settle(ticket, outcome, &mut self.app);
        self.flush();
        result
    }

    fn publish(&mut self, body: &[u8]) -> Result<u64, Unsent> {
        let message = Publish {
            route: ROUTE,
            properties: &[0, 0],
            body,
        };
        let result = self.device.publish(&message, &mut self.app);
        self.flush();
        result.map(DeliveryTag::to_wire)
    }
}

#[test]
fn logs_in_and_never_tunes_above_the_offer() {
    let mut pair = Pair::open(Dialect::RABBITMQ);
    for (offered, tuned) in [(0, 8192_u32), (4096, 4096), (131_072, 8192)] {
        pair.connect(offered);
        let [login, tune, open] = &pair.asked[..] else {
            panic!("{:?}", pair.asked)
        };
        assert_eq!(
            [login.0, tune.0, open.0],
            [
                MethodId::CONNECTION_START_OK,
                MethodId::CONNECTION_TUNE_OK,
                MethodId::CONNECTION_OPEN
            ]
        );
        assert_eq!(
            tune.1,
            [&[0, 1][..], &tuned.to_be_bytes(), &[0, 60]].concat()
        );
    }
    pair.send(Frame::Heartbeat);
    pair.device.heartbeat(&mut pair.app);
    assert_eq!(pair.app.written, bytes(Frame::Heartbeat));
    assert_eq!((pair.app.opened, pair.app.closed), (4, None));
}

#[test]
fn consumes_within_its_prefetch_and_settles_in_any_order() {
    use Outcome::{Acked, Discarded, Requeued};
    for dialect in [Dialect::SPECIFICATION, Dialect::RABBITMQ, Dialect::LAVINMQ] {
        let mut pair = Pair::open(dialect);
        let slow = pair.deliver(&[7; 20_000]).unwrap();
        let mut held: Vec<_> = std::iter::from_fn(|| pair.deliver(b"").ok()).collect();
        assert_eq!(held.len(), 15);
        for (turn, outcome) in [Acked, Requeued, Discarded]
            .repeat(40)
            .into_iter()
            .enumerate()
        {
            let ticket = held.remove(turn % 15);
            pair.settle(ticket, outcome).unwrap();
            assert!(pair.settle(ticket, outcome).is_err());
            assert_eq!(pair.outcomes.pop(), Some((ticket.tag().to_wire(), outcome)));
            held.push(pair.deliver(b"next").unwrap());
            assert!(pair.deliver(b"").is_err());
        }
        pair.settle(slow, Acked).unwrap();
        assert_eq!((pair.outcomes, pair.app.closed), (vec![(1, Acked)], None));
    }
}

#[test]
fn publishes_within_its_window_and_hears_each_fate_once() {
    let mut pair = Pair::open(Dialect::RABBITMQ);
    for number in 1..=16 {
        let payload = vec![7; usize::from(number - 1) * 700];
        assert_eq!(pair.publish(&payload), Ok(u16::into(number)));
        assert_eq!(pair.published.last().unwrap().1, payload);
    }
    assert_eq!(pair.asked.last().unwrap().1, ROUTE);
    assert_eq!(
        pair.publish(b""),
        Err(Unsent::Blocked(Blocked::Unconfirmed { limit: 16 }))
    );

    for (at, outcome) in [
        (0, Outcome::Acked),
        (1, Outcome::Acked),
        (4, Outcome::Discarded),
    ] {
        pair.broker.settle(pair.published[at].0, outcome).unwrap();
    }
    pair.flush();
    assert_eq!(
        std::mem::take(&mut pair.app.fates),
        [(1, Fate::Acked), (2, Fate::Acked), (5, Fate::Nacked)]
    );
    assert_eq!(pair.publish(b""), Ok(17));

    pair.device.disconnect(&mut pair.app);
    let lost = (3..=17)
        .filter(|&number| number != 5)
        .map(|number| (number, Fate::Lost));
    assert_eq!(pair.app.fates, lost.collect::<Vec<_>>());
}

#[test]
fn refuses_whole_a_message_that_it_cannot_frame() {
    let mut pair = Pair::open(Dialect::RABBITMQ);
    let long = [0; FRAME_LEN - 19];
    for (route, properties) in [(ROUTE, &long[..]), (ROUTE, &[0]), (&long, &[0, 0])] {
        let message = Publish {
            route,
            properties,
            body: b"",
        };
        assert_eq!(
            pair.device.publish(&message, &mut pair.app),
            Err(Unsent::Illegal)
        );
    }
    assert!(pair.app.written.is_empty());
    let message = Publish {
        route: ROUTE,
        properties: &long[1..],
        body: b"",
    };
    assert_eq!(pair.device.publish(&message, &mut pair.app), Ok(tag(1)));
    pair.flush();
    assert_eq!(pair.published.len(), 1);
}

#[test]
fn holds_back_under_flow_and_blocked() {
    let flow = |active| Method::Flow(Flow { active }).on_channel(1);
    let blocked = on_connection(MethodId::CONNECTION_BLOCKED, b"\0");
    let unblocked = on_connection(MethodId::CONNECTION_UNBLOCKED, b"");
    for (stop, go, why) in [
        (flow(false), flow(true), Blocked::Paused),
        (blocked, unblocked, Blocked::Connection),
    ] {
        let mut pair = Pair::open(Dialect::RABBITMQ);
        pair.send(stop);
        assert_eq!(pair.publish(b""), Err(Unsent::Blocked(why)));
        pair.send(go);
        assert_eq!(pair.publish(b""), Ok(1));
        pair.send(stop);
        pair.connect(0);
        assert_eq!(pair.publish(b""), Ok(1));
    }
    let mut pair = Pair::open(Dialect::RABBITMQ);
    pair.feed(&bytes(flow(false)));
    let flow_ok = Method::FlowOk(Flow { active: false });
    assert_eq!(pair.app.written, bytes(flow_ok.on_channel(1)));
}

#[test]
fn hears_once_of_a_cancel_by_either_side_or_both() {
    for (ours, theirs) in [
        (true, None),
        (false, Some(true)),
        (false, Some(false)),
        (true, Some(true)),
    ] {
        let mut pair = Pair::open(Dialect::RABBITMQ);
        let ticket = pair.deliver(b"held").unwrap();
        if ours {
            pair.device.cancel(&mut pair.app).unwrap();
        }
        match theirs {
            Some(no_wait) => pair.send(cancel(no_wait)),
            None => pair.flush(),
        }
        assert_eq!(pair.deliver(b""), Err(Blocked::NotConsuming));
        pair.settle(ticket, Outcome::Acked).unwrap();
        assert_eq!((pair.app.cancels, pair.app.closed), (1, None));
    }
}

#[test]
fn a_suspended_consumer_goes_on() {
    let mut pair = Pair::open(Dialect::RABBITMQ_4_3);
    pair.feed(&bytes(cancel(true)));
    pair.deliver(b"resumed").unwrap();
    assert_eq!((pair.app.cancels, pair.app.closed), (0, None));
}

#[test]
fn any_close_ends_everything_and_the_next_connection_starts_afresh() {
    let code = ReplyCode::from_wire(320);
    let theirs = [
        Method::ChannelClose(close(code)).on_channel(1),
        Method::ConnectionClose(close(code)).on_channel(0),
    ];
    for frame in [None, Some(theirs[0]), Some(theirs[1])] {
        let mut pair = Pair::open(Dialect::RABBITMQ);
        let old = pair.deliver(b"held").unwrap();
        pair.publish(b"").unwrap();
        if let Some(frame) = frame {
            pair.send(frame);
        } else {
            pair.device.close(code, &mut pair.app);
            // This delivery crosses the close.
            pair.send(deliver(tag(2)));
        }
        assert_eq!(pair.app.closed, Some(code));
        assert_eq!(pair.app.fates, [(1, Fate::Lost)]);
        assert_eq!(pair.publish(b""), Err(Unsent::Blocked(Blocked::Closed)));
        assert_eq!(pair.settle(old, Outcome::Acked), Err(Misuse::Closed));
        assert_eq!(pair.device.cancel(&mut pair.app), Err(Misuse::Closed));

        pair.connect(0);
        assert_eq!(pair.deliver(b"again").unwrap().tag(), old.tag());
        assert_eq!(
            pair.settle(old, Outcome::Acked),
            Err(Misuse::OldChannel(old.tag()))
        );
        assert_eq!(pair.publish(b""), Ok(1));
    }
}

#[test]
fn closes_on_a_fault_with_its_code() {
    let flood = (1..=17).flat_map(|number| [deliver(tag(number)), header(0)]);
    let first = deliver(tag(1));
    for (frames, code) in [
        (flood.collect(), 506),
        (vec![first, header(0), first], 406),
        (vec![Method::Ack(Ack::single(tag(1))).on_channel(1)], 406),
        (vec![header(0)], 505),
        (vec![first, body(b"a")], 505),
        (vec![first, header(1), header(1)], 505),
        (vec![first, header(1), body(b"ab")], 505),
        (vec![first, deliver(tag(2))], 505),
        (vec![Method::QosOk.on_channel(2)], 504),
        (vec![Method::TxSelect.on_channel(1)], 503),
        (vec![on_connection(MethodId::CONNECTION_START, b"")], 503),
        (vec![body(&[0; 8185])], 501),
    ] {
        let mut pair = Pair::open(Dialect::RABBITMQ);
        frames.iter().for_each(|&frame| pair.feed(&bytes(frame)));
        let close = Method::ConnectionClose(close(ReplyCode::from_wire(code)));
        assert_eq!(pair.app.written, bytes(close.on_channel(0)), "{frames:?}");
    }
}

#[test]
fn hangs_up_without_a_close_on_what_is_not_a_frame() {
    for input in [
        &b"HTTP/1.1 400"[..],
        b"AMQP\0\x01\0\0",
        b"\x08\0\0\0\0\0\0\0",
    ] {
        let mut pair = Pair::open(Dialect::RABBITMQ);
        pair.feed(input);
        assert!(pair.app.closed.is_some() && pair.app.written.is_empty());
    }
}
