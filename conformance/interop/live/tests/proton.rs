//! Both of our AMQP 1.0 roles against Qpid Proton, with a monitor on the connection.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::TcpStream;
use std::process::{ChildStdout, Command, Stdio};
use std::time::Duration;

use amqp10_flow::wire::{self, Frame, MaxSize, Performative};
use amqp10_flow::{
    Attach, Disposition, Endpoint, Growable, Handle, Link, LinkCredit, Outcome, Policy, Receiver,
    Role, Sender, Serial, Session, SessionWindow, Terminus, Transfer,
};
use bytes::BytesMut;
use flow_conformance::monitor::{Monitor, Options, Report, Side, Stamp};
use live::{Process, require};

const COUNT: u32 = 1000;
const NEAR_THE_WRAP: Serial = Serial::new(u32::MAX - 20);
/// The protocol header, and an `open` with a max-frame-size of 512.
const OPEN: &[u8] =
    b"AMQP\0\x01\0\0\0\0\0\x17\x02\0\0\0\0\x53\x10\xc0\x0a\x03\xa1\x01c\x40\x70\0\0\x02\0";
const CLOSE: &[u8] = b"\0\0\0\x0c\x02\0\0\0\0\x53\x18\x45";

struct Connection<L: Link> {
    endpoint: Endpoint<L, Growable>,
    stream: TcpStream,
    input: BytesMut,
    monitor: Monitor,
    said: Lines<BufReader<ChildStdout>>,
    _proton: Process,
}

impl<L: Link> Connection<L> {
    fn open(link: L, attach: Attach) -> Self {
        let mut command = Command::new(require("PYTHON"));
        command
            .args(["tests/proton_peer.py", &COUNT.to_string()])
            .stdout(Stdio::piped());
        let mut proton = Process(command.spawn().unwrap());
        let mut said = BufReader::new(proton.0.stdout.take().unwrap()).lines();
        let stream =
            TcpStream::connect(format!("127.0.0.1:{}", said.next().unwrap().unwrap())).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(30)))
            .unwrap();
        stream.set_nodelay(true).unwrap();
        let mut this = Self {
            // The window is smaller than the largest message, so it binds too.
            endpoint: Endpoint::new(Session::new(NEAR_THE_WRAP, SessionWindow::frames(3)), link),
            stream,
            input: BytesMut::new(),
            monitor: Monitor::new(Options::default()),
            said,
            _proton: proton,
        };
        this.write_bytes(OPEN);
        let begin = this.endpoint.begin_due().unwrap();
        this.endpoint.sent_begin(&begin).unwrap();
        this.write(Performative::Begin(begin));
        let node = Some(Terminus::Address("node"));
        let attach = Attach {
            source: node,
            target: node,
            ..attach
        };
        this.endpoint.sent_attach(&attach).unwrap();
        this.write(Performative::Attach(attach));
        this
    }

    fn write_bytes(&mut self, bytes: &[u8]) {
        self.monitor.feed(Side::Client, bytes, Stamp::default());
        self.stream.write_all(bytes).unwrap();
    }

    fn write(&mut self, performative: Performative) {
        let mut bytes = Vec::new();
        performative.on_channel(0).put(&mut bytes).unwrap();
        self.write_bytes(&bytes);
    }

    /// Sends the flows that are due, and takes in one frame.
    fn step(&mut self, on_transfer: impl FnOnce(&mut Self, &Transfer)) {
        while let Some(flow) = self.endpoint.flow_due() {
            self.endpoint.sent_flow(&flow).unwrap();
            self.write(Performative::Flow(flow));
        }
        let bytes = loop {
            if let Some(bytes) = wire::split(&mut self.input, MaxSize::new(512)).unwrap() {
                break bytes;
            }
            let mut chunk = [0; 4096];
            let len = self.stream.read(&mut chunk).unwrap();
            assert!(len > 0, "Proton hung up");
            self.input.extend_from_slice(&chunk[..len]);
        };
        self.monitor.feed(Side::Server, &bytes, Stamp::default());
        let Some(Frame::Performative { performative, .. }) =
            wire::decode(&bytes, MaxSize::ANY).unwrap().complete()
        else {
            return;
        };
        match performative {
            Performative::Begin(begin) => self.endpoint.on_begin(&begin).unwrap(),
            Performative::Attach(attach) => self.endpoint.on_attach(&attach).unwrap(),
            Performative::Flow(flow) => self.endpoint.on_flow(&flow).unwrap(),
            Performative::Disposition(range) => self.endpoint.on_disposition(&range, drop).unwrap(),
            Performative::Transfer(transfer) => on_transfer(self, &transfer),
            ending => panic!("{ending:?}"),
        }
    }

    fn close(mut self) -> Report {
        self.write_bytes(CLOSE);
        assert_eq!(
            self.said.next().unwrap().unwrap(),
            COUNT.to_string(),
            "accepted, by Proton's count"
        );
        let report = self.monitor.finish(Stamp::default()).unwrap();
        assert_eq!(report.violations().next(), None);
        report
    }
}

#[test]
fn our_receiver_bounds_and_drains_protons_sender() {
    let link = Receiver::new(Policy::OnSettlement, LinkCredit::from_wire(10));
    let mut connection = Connection::open(link, Attach::receiver("link", Handle(0)));
    let (mut arrived, mut frames, mut held) = (0, 0, Vec::new());
    while arrived < COUNT {
        connection.step(|connection, transfer| {
            let part = connection.endpoint.on_transfer(transfer).unwrap().unwrap();
            frames += 1;
            arrived += u32::from(part.is_last());
            held.extend(part.is_last().then_some(part.delivery().id()));
        });
        // Nothing is settled until the window is full.
        if held.len() == 10 {
            let accept = Disposition {
                last: Some(held[9]),
                ..Disposition::settle(Role::Receiver, held[0], Outcome::Accepted)
            };
            connection.endpoint.sent_disposition(&accept, drop).unwrap();
            connection.write(Performative::Disposition(accept));
            held.clear();
        }
    }
    connection.endpoint.link_mut().drain();
    while connection.endpoint.link().is_draining() {
        connection.step(|_, transfer| panic!("{transfer:?}"));
    }
    assert_eq!(
        connection.endpoint.link().delivery_count(),
        Some(Serial::new(COUNT + 10))
    );
    assert!(frames >= COUNT + 3 * COUNT / 10);
    let totals = connection.close().to_client;
    assert_eq!((totals.deliveries, totals.peak_unacked), (COUNT.into(), 10));
}

#[test]
fn our_sender_keeps_to_protons_credit_across_the_wrap() {
    let mut connection = Connection::open(
        Sender::new(),
        Attach::sender("link", Handle(0), NEAR_THE_WRAP),
    );
    let (mut sent, mut most_credit) = (0, 0);
    while sent < COUNT || connection.endpoint.outstanding() > 0 {
        most_credit = most_credit.max(connection.endpoint.link().allowance());
        while sent < COUNT && connection.endpoint.can_send().is_ok() {
            let tag = sent.to_be_bytes();
            // A message whose value is null.
            let transfer = Transfer {
                payload: b"\0\x53\x77\x40",
                ..Transfer::new(Handle(0), NEAR_THE_WRAP.plus(sent), &tag)
            };
            connection.endpoint.sent_transfer(&transfer).unwrap();
            connection.write(Performative::Transfer(transfer));
            sent += 1;
        }
        connection.step(|_, transfer| panic!("{transfer:?}"));
    }
    assert_eq!(most_credit, 7);
    assert_eq!(connection.close().to_server.deliveries, u64::from(COUNT));
}
