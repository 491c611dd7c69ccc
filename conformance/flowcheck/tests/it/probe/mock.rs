//! Servers on loopback, which last as long as the test binary.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use bytes::BytesMut;
use mqtt5_flow::wire::{self, Decoded, MaxSize, Packet, PacketType};
use mqtt5_flow::{Ack, AckKind, Delivery, PacketId, Publish, ReceiveMaximum};

pub fn serve(handle: impl Fn(TcpStream) + Clone + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let handle = handle.clone();
            socket.set_nodelay(true).unwrap();
            thread::spawn(move || handle(socket));
        }
    });
    address
}

/// Gives the next answer each time the client speaks, and then only listens.
pub fn script(answers: &[&[u8]]) -> SocketAddr {
    let answers: Vec<_> = answers.iter().map(|answer| answer.to_vec()).collect();
    serve(move |mut socket| {
        let mut answers = answers.iter();
        while let Ok(1..) = socket.read(&mut [0; 4096]) {
            if let Some(answer) = answers.next() {
                socket.write_all(answer).unwrap();
            }
        }
    })
}

/// How an MQTT broker turns its subscriber's Receive Maximum into quota.
#[derive(Clone, Copy)]
pub struct Habit {
    pub at_first: fn(u16) -> u16,
    pub per_puback: u16,
    /// Whether it answers a PINGREQ from a subscriber with this Receive Maximum.
    pub answers_ping: fn(u16) -> bool,
    /// Its Server Keep Alive in seconds. It drops a client that is silent for three times as long.
    pub keep_alive: Option<u8>,
}

/// A broker for one subscriber at a time, at QoS 1. It has sent all that it will before it answers
/// anything else, so no count depends on timing.
pub fn mqtt_broker(habit: Habit) -> SocketAddr {
    let queue = Arc::new(Mutex::new(Queue::default()));
    serve(move |mut socket| {
        let (mut buffer, mut chunk, mut limit) = (BytesMut::new(), [0; 4096], 0);
        while let Ok(length @ 1..) = socket.read(&mut chunk) {
            buffer.extend_from_slice(&chunk[..length]);
            while let Some(bytes) = wire::split(&mut buffer, MaxSize::ANY).unwrap() {
                let Ok(Decoded::Complete { value, .. }) = wire::decode(&bytes, MaxSize::ANY) else {
                    return;
                };
                let mut queue = queue.lock().unwrap();
                let answer = match value {
                    Packet::Connect(connect) => {
                        limit = ReceiveMaximum::in_force(connect.receive_maximum).to_wire();
                        match habit.keep_alive {
                            Some(seconds) => {
                                let limit = Duration::from_secs(seconds.into()) * 3;
                                socket.set_read_timeout(Some(limit)).unwrap();
                                vec![0x20, 6, 0, 0, 3, 0x13, 0, seconds]
                            }
                            None => vec![0x20, 3, 0, 0, 0],
                        }
                    }
                    Packet::Other(other) if other.packet_type == PacketType::Subscribe => {
                        *queue = Queue {
                            subscriber: socket.try_clone().ok(),
                            quota: (habit.at_first)(limit),
                            ..Queue::default()
                        };
                        vec![0x90, 4, other.body[0], other.body[1], 0, 1]
                    }
                    Packet::Publish(publish) => {
                        queue.waiting += 1;
                        let id = publish.delivery.packet_id().unwrap();
                        encode(Packet::Ack(Ack::new(AckKind::Puback, id)))
                    }
                    Packet::Ack(_) => {
                        queue.quota += habit.per_puback;
                        Vec::new()
                    }
                    Packet::Other(_) if (habit.answers_ping)(limit) => vec![0xD0, 0],
                    Packet::Other(_) => Vec::new(),
                    _ => return queue.subscriber = None,
                };
                queue.deliver();
                socket.write_all(&answer).unwrap();
            }
        }
        let _ = socket.shutdown(Shutdown::Both);
    })
}

#[derive(Default)]
struct Queue {
    subscriber: Option<TcpStream>,
    quota: u16,
    waiting: u16,
    sent: u16,
}

impl Queue {
    fn deliver(&mut self) {
        while let (Some(subscriber), 1.., 1..) = (&mut self.subscriber, self.quota, self.waiting) {
            (self.quota, self.waiting, self.sent) =
                (self.quota - 1, self.waiting - 1, self.sent + 1);
            let delivery = Delivery::AtLeastOnce(PacketId::from_wire(self.sent).unwrap());
            let publish = Packet::Publish(Publish::new(delivery, "t", b""));
            subscriber.write_all(&encode(publish)).unwrap();
        }
    }
}

pub fn encode(packet: Packet<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.put(&mut bytes).unwrap();
    bytes
}
