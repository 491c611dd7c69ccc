//! A small MQTT client, on our own codec and sender.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use mqtt5_flow::wire::{self, MaxSize, Other, Packet, PacketType};
use mqtt5_flow::{Connect, Growable, Publish, QoS, Sender};

pub struct Client {
    stream: TcpStream,
    input: BytesMut,
    sender: Sender<Growable>,
    pub session_present: bool,
}

fn packet(bytes: &[u8]) -> Packet<'_> {
    let decoded = wire::decode(bytes, MaxSize::ANY).unwrap();
    decoded.complete().expect("it was split off whole")
}

impl Client {
    /// Takes over any session of that name, and ends it with the connection.
    pub fn connect(url: &str, client_id: &str) -> Self {
        let stream = TcpStream::connect(crate::address(url)).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        stream.set_nodelay(true).unwrap();
        let mut client = Self {
            stream,
            input: BytesMut::new(),
            sender: Sender::new(None),
            session_present: false,
        };
        client.write(Packet::Connect(Connect {
            client_id,
            ..Connect::default()
        }));
        let answer = client.read();
        let Packet::Connack(connack) = packet(&answer) else {
            panic!("no CONNACK");
        };
        client.sender = Sender::new(connack.receive_maximum);
        client.session_present = connack.session_present;
        client
    }

    /// Publishes at QoS 1, and waits until the broker has taken them all.
    pub fn publish(&mut self, topic: &str, payloads: impl IntoIterator<Item = String>) {
        for payload in payloads {
            while self.sender.allowance() == 0 {
                self.await_ack();
            }
            let delivery = self.sender.next_delivery(QoS::AtLeastOnce).unwrap();
            self.sender.sent_publish(delivery).unwrap();
            self.write(Packet::Publish(Publish::new(
                delivery,
                topic,
                payload.as_bytes(),
            )));
        }
        while self.sender.outstanding() > 0 {
            self.await_ack();
        }
    }

    /// The topics of all retained messages.
    pub fn retained(&mut self) -> Vec<String> {
        let other = |packet_type, body| Packet::Other(Other { packet_type, body });
        self.write(other(PacketType::Subscribe, b"\0\x01\0\0\x01#\0"));
        self.write(other(PacketType::Pingreq, b""));
        let mut topics = Vec::new();
        loop {
            match packet(&self.read()) {
                Packet::Publish(publish) if publish.retain => {
                    topics.push(publish.topic_name.to_owned())
                }
                answer if answer.packet_type() == PacketType::Pingresp => return topics,
                _ => {}
            }
        }
    }

    fn await_ack(&mut self) {
        let answer = self.read();
        let Packet::Ack(ack) = packet(&answer) else {
            panic!("no PUBACK");
        };
        self.sender.on_ack(&ack).unwrap();
    }

    fn write(&mut self, packet: Packet) {
        let mut bytes = Vec::new();
        packet.put(&mut bytes).unwrap();
        self.stream.write_all(&bytes).unwrap();
    }

    fn read(&mut self) -> Bytes {
        loop {
            if let Some(bytes) = wire::split(&mut self.input, MaxSize::ANY).unwrap() {
                return bytes;
            }
            let mut chunk = [0; 4096];
            let len = self.stream.read(&mut chunk).unwrap();
            assert!(len > 0, "the broker hung up");
            self.input.extend_from_slice(&chunk[..len]);
        }
    }
}
