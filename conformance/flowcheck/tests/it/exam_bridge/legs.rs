//! The two connections of a test bridge, in each protocol. They count for themselves, and share
//! nothing with the exam but the codecs.

use std::io::Write;
use std::net::TcpStream;

use bytes::{Bytes, BytesMut};

/// How a leg is to be used.
#[derive(Clone, Copy)]
pub enum Use {
    /// With this wire value as its window.
    Consume {
        window: u16,
        acknowledges: bool,
    },
    Publish {
        is_answered: bool,
    },
}

pub enum Heard {
    Message(u64, Vec<u8>),
    /// Whether the publish with this id was accepted.
    Answer(u64, bool),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Parting {
    Acknowledge,
    Reject,
}

pub trait Leg {
    /// The whole handshake, without waiting for any answer.
    fn greet(&mut self, purpose: Use) -> Vec<u8>;
    fn split(&self, buffer: &mut BytesMut) -> Option<Bytes>;
    fn hear(&mut self, frame: &[u8]) -> Option<Heard>;
    fn settle(&mut self, id: u64, parting: Parting) -> Vec<u8>;
    /// `None` until the broker has spoken of it.
    fn has_room(&self) -> Option<bool>;
    fn publish(&mut self, body: &[u8]) -> (u64, Vec<u8>);
}

pub fn connect(url: &str, purpose: Use) -> Option<(Box<dyn Leg>, TcpStream)> {
    let (scheme, address) = url.split_once("://").unwrap();
    let mut leg: Box<dyn Leg> = match scheme {
        "amqp10" => Box::new(amqp10::Amqp10::default()),
        "amqp" => Box::new(amqp091::Amqp091::default()),
        _ => Box::new(mqtt5::Mqtt5::default()),
    };
    let mut socket = TcpStream::connect(address).ok()?;
    socket.set_nodelay(true).unwrap();
    socket.write_all(&leg.greet(purpose)).ok()?;
    Some((leg, socket))
}

mod mqtt5 {
    use mqtt5_flow::wire::{self, MaxSize, Packet};
    use mqtt5_flow::{Ack, AckKind, Delivery, PacketId, Publish, ReasonCode};

    use super::*;
    use crate::probe::mock::encode;

    #[derive(Default)]
    pub struct Mqtt5 {
        is_answered: bool,
        quota: Option<i32>,
        sent: u16,
    }

    impl Leg for Mqtt5 {
        fn greet(&mut self, purpose: Use) -> Vec<u8> {
            let connect = |[high, low]: [u8; 2]| {
                // Its session lasts a minute.
                let start = b"\x10\x16\0\x04MQTT\x05\x02\0\0\x08\x11\0\0\0\x3c\x21";
                [&start[..], &[high, low], b"\0\x01b"].concat()
            };
            match purpose {
                Use::Consume {
                    window,
                    acknowledges,
                } => {
                    let subscribe = b"\x82\x09\0\x01\0\0\x03a/#".to_vec();
                    [
                        connect(window.to_be_bytes()),
                        subscribe,
                        vec![acknowledges.into()],
                    ]
                    .concat()
                }
                Use::Publish { is_answered } => {
                    self.is_answered = is_answered;
                    connect([0, 1])
                }
            }
        }

        fn split(&self, buffer: &mut BytesMut) -> Option<Bytes> {
            wire::split(buffer, MaxSize::ANY).unwrap()
        }

        fn hear(&mut self, frame: &[u8]) -> Option<Heard> {
            match wire::decode(frame, MaxSize::ANY).unwrap().complete()? {
                Packet::Connack(it) => self.quota = Some(it.receive_maximum?.to_wire().into()),
                Packet::Publish(publish) => {
                    let id = publish.delivery.packet_id().map_or(0, PacketId::to_wire);
                    return Some(Heard::Message(id.into(), publish.payload.to_vec()));
                }
                Packet::Ack(ack) => {
                    *self.quota.as_mut()? += 1;
                    let id = ack.packet_id.to_wire().into();
                    return Some(Heard::Answer(id, !ack.reason_code.is_failure()));
                }
                _ => {}
            }
            None
        }

        fn settle(&mut self, id: u64, parting: Parting) -> Vec<u8> {
            let id = PacketId::from_wire(id.try_into().unwrap()).unwrap();
            let mut ack = Ack::new(AckKind::Puback, id);
            if parting == Parting::Reject {
                ack.reason_code = ReasonCode::UNSPECIFIED_ERROR;
            }
            encode(Packet::Ack(ack))
        }

        fn has_room(&self) -> Option<bool> {
            self.quota.map(|quota| quota > 0 || !self.is_answered)
        }

        fn publish(&mut self, body: &[u8]) -> (u64, Vec<u8>) {
            self.sent = self.sent % u16::MAX + 1;
            self.quota = self.quota.map(|quota| quota - 1);
            let delivery = match self.is_answered {
                true => Delivery::AtLeastOnce(PacketId::from_wire(self.sent).unwrap()),
                false => Delivery::AtMostOnce,
            };
            let publish = Packet::Publish(Publish::new(delivery, "b", body));
            (self.sent.into(), encode(publish))
        }
    }
}

mod amqp091 {
    use amqp091_qos::wire::{self, Decoded, Frame, MaxSize, Method, MethodId};

    use super::*;

    #[derive(Default)]
    pub struct Amqp091 {
        is_blocked: bool,
        delivery: u64,
        sent: u64,
    }

    fn frame(kind: u8, channel: u8, parts: &[&[u8]]) -> Vec<u8> {
        let payload = parts.concat();
        let size = u32::try_from(payload.len()).unwrap().to_be_bytes();
        [&[kind, 0, channel][..], &size, &payload, b"\xce"].concat()
    }

    fn method(class: u8, id: u8, arguments: &[&[u8]]) -> Vec<u8> {
        frame(
            1,
            (class != 10).into(),
            &[&[0, class, 0, id], &arguments.concat()],
        )
    }

    impl Leg for Amqp091 {
        fn greet(&mut self, purpose: Use) -> Vec<u8> {
            let properties = b"\0\0\0\x27\x0ccapabilitiesF\0\0\0\x15\x12connection.blockedt\x01";
            let mut frames = vec![
                wire::PROTOCOL_HEADER.to_vec(),
                method(10, 11, &[properties, b"\x05PLAIN\0\0\0\x04\0a\0b\x05en_US"]),
                method(10, 31, &[b"\0\x01\0\0\x10\0\0\0"]),
                method(10, 40, &[b"\x05other\0\0"]),
                method(20, 10, &[b"\0"]),
                method(50, 10, &[b"\0\0\x01q\0\0\0\0\0"]),
            ];
            match purpose {
                Use::Consume {
                    window,
                    acknowledges,
                } => frames.extend([
                    method(60, 10, &[&[0; 4], &window.to_be_bytes(), b"\0"]),
                    method(
                        60,
                        20,
                        &[b"\0\0\x01q\0", &[2 * u8::from(!acknowledges)], &[0; 4]],
                    ),
                ]),
                Use::Publish { is_answered: true } => frames.push(method(85, 10, &[b"\0"])),
                Use::Publish { .. } => {}
            }
            frames.concat()
        }

        fn split(&self, buffer: &mut BytesMut) -> Option<Bytes> {
            wire::split(buffer, MaxSize::ANY).unwrap()
        }

        fn hear(&mut self, frame: &[u8]) -> Option<Heard> {
            let Decoded::Complete { value, .. } = wire::decode(frame, MaxSize::ANY).unwrap() else {
                return None;
            };
            let method = match value {
                Frame::Method { method, .. } => method,
                Frame::Body { payload, .. } => {
                    return Some(Heard::Message(self.delivery, payload.to_vec()));
                }
                _ => return None,
            };
            // The exam confirms each publish by itself, so `multiple` needs no reading.
            let tag = || u64::from_be_bytes(frame[11..19].try_into().unwrap());
            match (method, method.id()) {
                (Method::Deliver(deliver), _) => self.delivery = deliver.delivery_tag.to_wire(),
                (Method::Ack(_), _) => return Some(Heard::Answer(tag(), true)),
                (Method::Nack(_), _) => return Some(Heard::Answer(tag(), false)),
                (_, MethodId::CONNECTION_BLOCKED) => self.is_blocked = true,
                (_, MethodId::CONNECTION_UNBLOCKED) => self.is_blocked = false,
                _ => {}
            }
            None
        }

        fn settle(&mut self, id: u64, parting: Parting) -> Vec<u8> {
            let kind = if parting == Parting::Reject { 90 } else { 80 };
            method(60, kind, &[&id.to_be_bytes(), b"\0"])
        }

        fn has_room(&self) -> Option<bool> {
            Some(!self.is_blocked)
        }

        fn publish(&mut self, body: &[u8]) -> (u64, Vec<u8>) {
            self.sent += 1;
            let size = (body.len() as u64).to_be_bytes();
            let frames = [
                method(60, 40, &[b"\0\0\0\x01q\0"]),
                frame(2, 1, &[b"\0\x3c\0\0", &size, b"\0\0"]),
                frame(3, 1, &[body]),
            ];
            (self.sent, frames.concat())
        }
    }
}

mod amqp10 {
    use amqp10_flow::wire::{self, Frame, MaxSize, Performative};
    use amqp10_flow::{
        Attach, Begin, Disposition, Flow, Handle, LinkCredit, Outcome, Role, SenderSettleMode,
        Serial, SessionWindow, Terminus, Transfer,
    };

    use super::*;

    const WIDE: u32 = 1 << 20;

    #[derive(Default)]
    pub struct Amqp10 {
        is_presettled: bool,
        /// How many deliveries have passed, and how many may pass in all.
        count: u32,
        limit: Option<u32>,
    }

    fn encode(performative: Performative<'_>) -> Vec<u8> {
        let mut bytes = Vec::new();
        performative.on_channel(0).put(&mut bytes).unwrap();
        bytes
    }

    impl Amqp10 {
        fn grant(&mut self, more: u32) -> Vec<u8> {
            let limit = self.limit.get_or_insert(0);
            *limit += more;
            encode(Performative::Flow(Flow {
                next_incoming_id: Some(Serial::new(self.count)),
                incoming_window: WIDE,
                next_outgoing_id: Serial::new(0),
                outgoing_window: WIDE,
                handle: Some(Handle(0)),
                delivery_count: Some(Serial::new(self.count)),
                link_credit: Some(LinkCredit::from_wire(*limit - self.count)),
                available: None,
                drain: false,
                echo: false,
                properties: None,
            }))
        }
    }

    impl Leg for Amqp10 {
        fn greet(&mut self, purpose: Use) -> Vec<u8> {
            let (attach, flow, is_answered) = match purpose {
                Use::Consume {
                    window,
                    acknowledges,
                } => (
                    Attach::receiver("l", Handle(0)),
                    self.grant(window.into()),
                    acknowledges,
                ),
                Use::Publish { is_answered } => (
                    Attach::sender("l", Handle(0), Serial::new(0)),
                    Vec::new(),
                    is_answered,
                ),
            };
            self.is_presettled = !is_answered;
            let attach = Attach {
                snd_settle_mode: match is_answered {
                    true => SenderSettleMode::Unsettled,
                    false => SenderSettleMode::Settled,
                },
                source: Some(Terminus::Address("a")),
                target: Some(Terminus::Address("b")),
                ..attach
            };
            [
                b"AMQP\0\x01\0\0\0\0\0\x11\x02\0\0\0\0\x53\x10\xc0\x04\x01\xa1\x01b".to_vec(),
                encode(Performative::Begin(Begin::new(SessionWindow::frames(WIDE)))),
                encode(Performative::Attach(attach)),
                flow,
            ]
            .concat()
        }

        fn split(&self, buffer: &mut BytesMut) -> Option<Bytes> {
            wire::split(buffer, MaxSize::ANY).unwrap()
        }

        fn hear(&mut self, frame: &[u8]) -> Option<Heard> {
            let frame = wire::decode(frame, MaxSize::ANY).unwrap().complete()?;
            let Frame::Performative { performative, .. } = frame else {
                return None;
            };
            match performative {
                Performative::Flow(flow) => {
                    self.limit = Some(flow.delivery_count?.get() + flow.link_credit?.to_wire());
                    None
                }
                Performative::Transfer(transfer) => {
                    self.count += 1;
                    // The payload is one short data section.
                    let body = transfer.payload[5..].to_vec();
                    Some(Heard::Message(transfer.delivery_id?.get().into(), body))
                }
                Performative::Disposition(it) => {
                    let is_accepted = it.outcome() == Some(Outcome::Accepted);
                    Some(Heard::Answer(it.first.get().into(), is_accepted))
                }
                _ => None,
            }
        }

        fn settle(&mut self, id: u64, parting: Parting) -> Vec<u8> {
            let outcome = match parting {
                Parting::Acknowledge => Outcome::Accepted,
                Parting::Reject => Outcome::Rejected,
            };
            let id = Serial::new(id.try_into().unwrap());
            let disposition = Disposition::settle(Role::Receiver, id, outcome);
            [
                encode(Performative::Disposition(disposition)),
                self.grant(1),
            ]
            .concat()
        }

        fn has_room(&self) -> Option<bool> {
            self.limit.map(|limit| self.count < limit)
        }

        fn publish(&mut self, body: &[u8]) -> (u64, Vec<u8>) {
            let (id, tag) = (self.count, self.count.to_be_bytes());
            self.count += 1;
            let transfer = Transfer {
                settled: Some(self.is_presettled),
                payload: &[
                    b"\0\x53\x75\xa0",
                    &[body.len().try_into().unwrap()][..],
                    body,
                ]
                .concat(),
                ..Transfer::new(Handle(0), Serial::new(id), &tag)
            };
            (id.into(), encode(Performative::Transfer(transfer)))
        }
    }
}
