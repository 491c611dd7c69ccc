//! A client on `mqtt5-flow`, for `flowcheck exam client mqtt5`.

use std::collections::{HashMap, VecDeque};

use anyhow::{Context, Result};
use bytes::{Bytes, BytesMut};
use clients::{Own, drive, report};
use mqtt5_flow::wire::{self, MaxSize};
use mqtt5_flow::{
    Client, Connect, Event, Growable, Other, Packet, PacketType, Properties, Property, Publish,
    QoS, ReasonCode, ReceiveMaximum, Ticket,
};

const TOPIC: &str = "exam";

#[derive(Default)]
struct Driver {
    client: Client<Growable>,
    is_connecting: bool,
    waiting: VecDeque<QoS>,
    held: HashMap<u32, Ticket>,
}

impl Driver {
    fn send(&mut self, packet: Packet<'_>, out: &mut Vec<u8>) -> Result<()> {
        self.client.sent_frame(&packet, |_| {})?;
        packet.put(out)?;
        Ok(())
    }

    /// Tells the server which rule it broke.
    fn refuse<T>(&self, code: ReasonCode, error: anyhow::Error, out: &mut Vec<u8>) -> Result<T> {
        Packet::from(self.client.refusal(code)).put(out)?;
        Err(error)
    }
}

impl Own for Driver {
    const PROTOCOL: &str = "mqtt5";

    fn split(input: &mut BytesMut) -> Result<Option<Bytes>> {
        Ok(wire::split(input, MaxSize::ANY)?)
    }

    fn on_move(&mut self, word: &str, numbers: &[u32], out: &mut Vec<u8>) -> Result<bool> {
        let qos = |level: u32| QoS::from_wire(level.try_into()?).context("no such QoS");
        match (word, numbers) {
            ("limit", &[limit]) => self
                .client
                .sender
                .set_cap(ReceiveMaximum::from_wire(limit.try_into()?)?),
            ("connect" | "reconnect", &[window]) => {
                self.client.disconnect(|_| {});
                self.is_connecting = true;
                let connect = Connect {
                    clean_start: false,
                    client_id: "exam",
                    receive_maximum: Some(ReceiveMaximum::from_wire(window.try_into()?)?),
                    properties: Properties::new(&[Property::SessionExpiryInterval(3600)]),
                    ..Connect::default()
                };
                self.send(Packet::Connect(connect), out)?;
            }
            ("publish", &[level]) => self.waiting.push_back(qos(level)?),
            ("abandon", &[level]) => {
                let reservation = self.client.reserve(qos(level)?)?;
                self.client.give_back(reservation);
            }
            ("subscribe", []) => {
                let id = self
                    .client
                    .sender
                    .next_id()
                    .context("no identifier is free")?;
                // No properties, and one filter at QoS 2.
                let body = &[&id.to_wire().to_be_bytes()[..], b"\0\0\x04exam\x02"].concat();
                let packet_type = PacketType::Subscribe;
                self.send(Packet::Other(Other { packet_type, body }), out)?;
            }
            ("ack", &[number, reason]) => {
                let reason = ReasonCode::from_wire(reason.try_into()?);
                if let Err(refusal) = self.client.settle(self.held[&number], reason) {
                    eprintln!("{refusal}");
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn on_frame(&mut self, frame: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let packet = match wire::decode(frame, MaxSize::ANY) {
            Ok(decoded) => decoded.complete().context("a packet is cut short")?,
            Err(error) => return self.refuse(error.code(), error.into(), out),
        };
        match (self.client.on_frame(&packet, |_| {}).strict(), packet) {
            (Ok(Event::Opened(_)), _) => self.is_connecting = false,
            (Ok(Event::Completed(ticket)), Packet::Publish(publish)) => {
                let number = report(publish.payload)?;
                self.held.extend(ticket.map(|ticket| (number, ticket)));
            }
            (Err(violation), _) if violation.code() == ReasonCode::RECEIVE_MAXIMUM_EXCEEDED => {
                return self.refuse(violation.code(), violation.into(), out);
            }
            // Real servers repeat packets, which changes no count, so this client carries on.
            (Err(violation), _) => eprintln!("{violation}"),
            (Ok(_), _) => {}
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Vec<u8>) -> Result<()> {
        while let Some(mut packet) = self.client.frame_due() {
            if let Packet::Publish(resent) = &mut packet {
                resent.topic_name = TOPIC;
            }
            self.send(packet, out)?;
        }
        while let Some(Ok(delivery)) = self
            .waiting
            .front()
            .map(|qos| self.client.sender.next_delivery(*qos))
        {
            self.waiting.pop_front();
            self.send(Packet::Publish(Publish::new(delivery, TOPIC, b"")), out)?;
        }
        Ok(())
    }

    fn is_busy(&self) -> bool {
        self.is_connecting
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    drive(Driver::default()).await
}
