//! A slow subscriber, fed with what Mosquitto 2.0.20 sent to a client whose Receive Maximum was 5.
//!
//! `cargo run -p mqtt5-flow --example subscriber --features bytes`

use std::{collections::VecDeque, error::Error};

use bytes::BytesMut;
use mqtt5_flow::wire::{self, Decoded, MaxSize, Packet};
use mqtt5_flow::{Arrival, Client, Connect, Fixed, ReasonCode, ReceiveMaximum, Ticket};

const FROM_BROKER: &[u8] = include_bytes!("mosquitto.bin");
const MAX_SIZE: MaxSize = MaxSize::new(1024);

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

#[derive(Default)]
struct Subscriber {
    client: Client<Fixed<5>>,
    input: BytesMut,
    output: BytesMut,
    /// The messages that the application has not finished.
    work: VecDeque<Ticket>,
}

impl Subscriber {
    fn connect(&mut self) -> Result {
        let connect = Connect {
            client_id: "sub",
            clean_start: true,
            keep_alive: 60,
            receive_maximum: Some(ReceiveMaximum::from_wire(5)?),
            ..Connect::default()
        };
        self.client.sent_connect(&connect)?;
        Packet::Connect(connect).put(&mut self.output)?;
        Ok(())
    }

    /// Takes whatever one read of the socket gave.
    fn read(&mut self, chunk: &[u8]) -> Result {
        self.input.extend_from_slice(chunk);
        while let Some(bytes) = wire::split(&mut self.input, MAX_SIZE)? {
            if let Decoded::Complete { value, .. } = wire::decode(&bytes, MAX_SIZE)? {
                self.handle(&value)?;
            }
            // This application gets to work only once the broker can send it no more.
            if self.client.receiver.allowance() == 0 {
                self.finish_one()?;
            }
        }
        Ok(())
    }

    fn handle(&mut self, packet: &Packet) -> Result {
        match packet {
            Packet::Connack(connack) => {
                self.client.on_connack(connack, |_discarded| {})?;
                println!("connected: we may send {}", self.client.sender.allowance());
            }
            Packet::Publish(publish) => {
                match self.client.receiver.on_publish(publish.delivery) {
                    Ok(Arrival::New(ticket)) => self.work.push_back(ticket),
                    Ok(_) => {}
                    Err(violation) => {
                        Packet::from(self.client.refusal(violation.code()))
                            .put(&mut self.output)?;
                        return Err(violation.into());
                    }
                }
                let (qos, room) = (
                    publish.delivery.qos().to_wire(),
                    self.client.receiver.allowance(),
                );
                println!(
                    "QoS {qos} on {:?}: the broker may send {room} more",
                    publish.topic_name
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn finish_one(&mut self) -> Result {
        let receiver = &mut self.client.receiver;
        if let Some(ticket) = self.work.pop_front() {
            receiver.acknowledge(ticket, ReasonCode::SUCCESS)?;
        }
        while let Some(ack) = receiver.ack_due() {
            receiver.sent_ack(&ack)?;
            Packet::Ack(ack).put(&mut self.output)?;
            println!("{} {}", ack.kind, ack.packet_id);
        }
        Ok(())
    }
}

/// Reads the stream in chunks of 1 to `longest` bytes, and gives the bytes to send.
fn run(longest: usize) -> Result<BytesMut> {
    let mut subscriber = Subscriber::default();
    subscriber.connect()?;
    let mut rest = FROM_BROKER;
    for len in (1..=longest).rev().cycle() {
        let chunk;
        (chunk, rest) = rest.split_at(len.min(rest.len()));
        subscriber.read(chunk)?;
        if rest.is_empty() {
            break;
        }
    }
    while !subscriber.work.is_empty() {
        subscriber.finish_one()?;
    }
    Ok(subscriber.output)
}

fn main() -> Result {
    println!("{} bytes to send", run(23)?.len());
    Ok(())
}

#[test]
fn any_chunking_gives_the_connect_and_the_pubacks_that_the_real_client_sent() {
    let mut expected = b"\x10\x13\0\x04MQTT\x05\x02\0\x3C\x03\x21\0\x05\0\x03sub".to_vec();
    expected.extend((1..=30).flat_map(|id| [0x40, 2, 0, id]));
    for longest in [1, 2, 7, 23, 1000] {
        assert_eq!(run(longest).unwrap(), expected);
    }
}
