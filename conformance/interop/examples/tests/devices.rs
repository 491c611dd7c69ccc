//! The clients of the two AMQP firmware images, against RabbitMQ. Each publishes to a queue and
//! consumes from it, over several of its windows.

#![expect(dead_code, reason = "the devices' own tests make the other calls")]

#[path = "../../../bare-metal/src/devices/amqp091.rs"]
mod amqp091;
#[path = "../../../bare-metal/src/devices/amqp10.rs"]
mod amqp10;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use live::Rabbit;

const BROKER: &str = "RABBITMQ_4_2_5";
const COUNT: u8 = 200;

/// What is around a device. `T` names a message that has yet to be settled.
struct Application<T> {
    socket: TcpStream,
    room: [u8; amqp091::FRAME_LEN],
    unsettled: Vec<T>,
    /// The last byte of each message, which is its number.
    numbers: Vec<u8>,
    accepted: u8,
}

impl<T> Application<T> {
    fn connect(protocol: &str) -> Self {
        let url = live::require(&format!("{BROKER}_{protocol}"));
        let socket = TcpStream::connect(live::address(&url)).unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(30)))
            .unwrap();
        Self {
            socket,
            room: [0; _],
            unsettled: Vec::new(),
            numbers: Vec::new(),
            accepted: 0,
        }
    }

    /// Adds to `input`, and says whether the broker is still there.
    fn read(&mut self, input: &mut Vec<u8>) -> bool {
        let len = self.socket.read(&mut self.room).unwrap();
        input.extend(&self.room[..len]);
        len > 0
    }

    fn is_done(&self) -> bool {
        self.accepted == COUNT && self.numbers.len() == usize::from(COUNT)
    }
}

impl amqp091::Board for Application<amqp091_qos::Ticket> {
    fn room(&mut self) -> &mut [u8] {
        &mut self.room
    }

    fn write(&mut self, len: usize) {
        self.socket.write_all(&self.room[..len]).unwrap();
    }

    fn hear(&mut self, news: amqp091::News<'_>) {
        match news {
            amqp091::News::Body(body) => self.numbers.extend(body),
            amqp091::News::Completed(ticket) => self.unsettled.push(ticket),
            amqp091::News::Published(_, amqp091_qos::Fate::Acked) => self.accepted += 1,
            _ => {}
        }
    }
}

#[test]
fn the_amqp091_device_gets_back_what_it_published() {
    use amqp091_qos::{Dialect, Outcome, ReplyCode, ShortStr};
    let rabbit = Rabbit::connect(BROKER);
    rabbit.declare("d091");
    let settings = amqp091::Settings {
        login: b"\0\0\0\0\x05PLAIN\0\0\0\x0c\0guest\0guest\x05en_US",
        virtual_host: b"\x01/\0\0",
        queue: ShortStr::new("d091").unwrap(),
        consumer_tag: ShortStr::new("device").unwrap(),
    };
    let mut device = amqp091::Device::new(Dialect::RABBITMQ, settings);
    let (mut app, mut input, mut next) = (Application::connect("AMQP091"), Vec::new(), 0);
    device.connect(&mut app);
    while !app.is_done() {
        assert!(app.read(&mut input));
        while let used @ 1.. = device.receive(&input, &mut app) {
            input.drain(..used);
        }
        while let Some(ticket) = app.unsettled.pop() {
            device.settle(ticket, Outcome::Acked, &mut app).unwrap();
        }
        while next < COUNT {
            let message = amqp091::Publish {
                route: b"\0\0\0\x04d091\0",
                properties: &[0, 0],
                body: &[next],
            };
            let Ok(_) = device.publish(&message, &mut app) else {
                break;
            };
            next += 1;
        }
    }
    device.close(ReplyCode::SUCCESS, &mut app);
    assert!(app.read(&mut input));
    assert!(app.numbers.into_iter().eq(0..COUNT));
    assert_eq!(rabbit.count("d091"), Some(0));
}

impl amqp10::Port for Application<amqp10_flow::Serial> {
    fn write(&mut self, bytes: &[u8]) {
        self.socket.write_all(bytes).unwrap();
    }

    fn message(&mut self, part: &amqp10_flow::Part, payload: &[u8]) {
        self.numbers.extend(payload.last());
        self.unsettled.push(part.delivery().id());
    }

    fn published(&mut self, _: amqp10_flow::Serial, outcome: Option<amqp10_flow::Outcome>) {
        self.accepted += u8::from(outcome == Some(amqp10_flow::Outcome::Accepted));
    }
}

#[test]
fn the_amqp10_device_gets_back_what_it_published() {
    let rabbit = Rabbit::connect(BROKER);
    rabbit.declare("d10");
    let (mut app, mut input, mut next) = (Application::connect("AMQP10"), Vec::new(), 0);
    // The device starts where SASL ends: after its header, and a `sasl-init` for ANONYMOUS.
    let login = b"AMQP\x03\x01\0\0\0\0\0\x19\x02\x01\0\0\0\x53\x41\xc0\x0c\x01\xa3\x09ANONYMOUS";
    app.socket.write_all(login).unwrap();
    while !input.windows(3).any(|outcome| outcome == b"\0\x53\x44") {
        assert!(app.read(&mut input));
    }
    input.clear();
    let mut buffer = [0; _];
    let mut device = amqp10::Device::open(app, &mut buffer, "/queues/d10", "/queues/d10").unwrap();
    while !device.port.is_done() {
        assert!(device.port.read(&mut input));
        while let used @ 1.. = device.receive(&input).unwrap() {
            input.drain(..used);
        }
        while let Some(id) = device.port.unsettled.pop() {
            device.settle(id, amqp10_flow::Outcome::Accepted);
        }
        // A data section of one byte.
        while next < COUNT && device.publish(&[0, 0x53, 0x75, 0xa0, 1, next]).is_some() {
            next += 1;
        }
    }
    device.close();
    assert!(device.port.read(&mut input));
    assert!(device.port.numbers.into_iter().eq(0..COUNT));
    assert_eq!(rabbit.count("d10"), Some(0));
}
