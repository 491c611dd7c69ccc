//! A slow subscriber, fed with what Mosquitto 2.0.20 sent to a client whose Receive Maximum was 5.
//!
//! `cargo run -p mqtt5-flow --example subscriber --features bytes`

use std::{collections::VecDeque, error::Error};

use bytes::BytesMut;
use mqtt5_flow::wire::{self, MaxSize};
use mqtt5_flow::{
    Client, Connect, Event, Fixed, Other, Packet, PacketType, ReasonCode, ReceiveMaximum, Ticket,
};

const FROM_BROKER: &[u8] = include_bytes!("mosquitto.bin");
const MAX_SIZE: MaxSize = MaxSize::new(1024);
/// Identifier 1, no properties, and the filter `#` at QoS 1.
const SUBSCRIBE: Packet = Packet::Other(Other {
    packet_type: PacketType::Subscribe,
    body: b"\0\x01\0\0\x01#\x01",
});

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
        self.send(&Packet::Connect(connect))
    }

    /// Every packet is reported before it is written.
    fn send(&mut self, packet: &Packet) -> Result {
        self.client.sent_frame(packet, |_ended| {})?;
        packet.put(&mut self.output)?;
        println!(
            "{} goes: the broker may send {} more",
            packet.packet_type(),
            self.room()
        );
        Ok(())
    }

    /// Takes whatever one read of the socket gave.
    fn read(&mut self, chunk: &[u8]) -> Result {
        self.input.extend_from_slice(chunk);
        while let Some(bytes) = wire::split(&mut self.input, MAX_SIZE)? {
            let packet = wire::decode(&bytes, MAX_SIZE)?.complete();
            self.handle(&packet.ok_or("`split` gives whole packets")?)?;
            // This application gets to work only once the broker can send it no more.
            if self.room() == 0 {
                self.finish_one()?;
            }
        }
        Ok(())
    }

    fn handle(&mut self, packet: &Packet) -> Result {
        let verdict = self.client.on_frame(packet, |_ended| {});
        println!(
            "{} came: the broker may send {} more",
            packet.packet_type(),
            self.room()
        );
        match verdict.strict() {
            Ok(Event::Opened(_)) => self.send(&SUBSCRIBE)?,
            Ok(Event::Completed(ticket)) => self.work.extend(ticket),
            Ok(_) => {}
            Err(violation) => {
                self.send(&self.client.refusal(violation.code()).into())?;
                return Err(violation.into());
            }
        }
        self.send_due()
    }

    fn finish_one(&mut self) -> Result {
        if let Some(ticket) = self.work.pop_front() {
            self.client.settle(ticket, ReasonCode::SUCCESS)?;
        }
        self.send_due()
    }

    fn send_due(&mut self) -> Result {
        while let Some(packet) = self.client.frame_due() {
            self.send(&packet)?;
        }
        Ok(())
    }

    fn room(&self) -> u16 {
        self.client.receiver.allowance()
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
    expected.extend(b"\x82\x07\0\x01\0\0\x01#\x01");
    expected.extend((1..=30).flat_map(|id| [0x40, 2, 0, id]));
    for longest in [1, 2, 7, 23, 1000] {
        assert_eq!(run(longest).unwrap(), expected);
    }
}
