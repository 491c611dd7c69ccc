//! The kit's MQTT 5 roles, over a socket.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use flow_conformance::scenario::Stop;
use flow_conformance::scenario::mqtt5::{AckKind, Packet, Publish, Receiver, Sender};
use mqtt5_flow::wire::{Packet as Wire, PacketType};
use mqtt5_flow::{Ack, Delivery, PacketId, ReasonCode};

use super::sitting::{Heard, Part, Sitting};
use crate::net::mqtt5::{decode, encode};

/// Property identifiers (section 2.2.2.2).
const ASSIGNED_CLIENT_IDENTIFIER: u8 = 0x12;
const RECEIVE_MAXIMUM: u8 = 0x21;

#[derive(Default)]
pub struct Broker {
    /// The latest CONNECT.
    connect: Connect,
    /// The SUBACK for each SUBSCRIBE, until a step sends it.
    subacks: HashMap<u16, Vec<u8>>,
    /// The identifiers that the client has sent a PUBREC or a PUBREL for.
    awaiting: HashSet<(AckKind, u16)>,
    /// The identifiers of the messages that the application has been told to acknowledge.
    finished: HashSet<u16>,
    /// Those of this connection's messages that it holds.
    held: HashSet<u16>,
    /// The identifier of the latest PUBLISH, until the client answers it.
    unanswered: Option<u16>,
}

#[derive(Clone, Copy, Default)]
struct Connect {
    receive_maximum: u16,
    clean_start: bool,
    is_nameless: bool,
}

impl Part for Broker {
    type Frame = Packet;

    fn hear(&mut self, frame: &[u8], answers: &mut Vec<Vec<u8>>) -> Result<Heard<Packet>> {
        Ok(match decode(frame)? {
            Wire::Connect(connect) => {
                self.connect = Connect {
                    receive_maximum: connect.receive_maximum.map_or(u16::MAX, |n| n.to_wire()),
                    clean_start: connect.clean_start,
                    is_nameless: connect.client_id.is_empty(),
                };
                Heard::Nothing
            }
            Wire::Publish(publish) => Heard::Frame(Packet::Publish {
                packet_id: publish.delivery.packet_id().map_or(0, PacketId::to_wire),
                qos: publish.delivery.qos().to_wire(),
                dup: publish.dup,
            }),
            Wire::Ack(ack) => self.on_ack(ack),
            Wire::Disconnect(disconnect) => Heard::Closed(disconnect.reason_code.to_wire().into()),
            Wire::Other(other) if other.packet_type == PacketType::Subscribe => {
                let packet_id = other.packet_id().context("SUBSCRIBE has no identifier")?;
                let packet_id = packet_id.to_wire();
                self.subacks
                    .insert(packet_id, std::mem::take(answers).concat());
                Heard::Frame(Packet::Subscribe { packet_id })
            }
            _ => Heard::Nothing,
        })
    }
}

impl Broker {
    fn on_ack(&mut self, ack: Ack<'_>) -> Heard<Packet> {
        let id = ack.packet_id.to_wire();
        self.awaiting.insert((ack.kind, id));
        if matches!(ack.kind, AckKind::Puback | AckKind::Pubrec) {
            self.unanswered.take_if(|unanswered| *unanswered == id);
            // That is lawful (section 4.3), and leaves the scenario no window that it can fill.
            if !self.finished.contains(&id) && !ack.reason_code.is_failure() {
                let kind = ack.kind;
                return Heard::Unfit(format!(
                    "the client sends {kind} without asking its application"
                ));
            }
        }
        Heard::Frame(ack.into())
    }
}

/// Written by hand, because no codec will write the Receive Maximum of 0 that one scenario needs.
fn connack(
    connect: Connect,
    receive_maximum: Option<u16>,
    session_present: bool,
) -> Result<Vec<u8>> {
    let mut properties = Vec::new();
    if let Some([high, low]) = receive_maximum.map(u16::to_be_bytes) {
        properties.extend([RECEIVE_MAXIMUM, high, low]);
    }
    if connect.is_nameless {
        properties.extend([ASSIGNED_CLIENT_IDENTIFIER, 0, 1, b'c']);
    }
    let length = u8::try_from(properties.len())?;
    let start = [0x20, length + 3, session_present.into(), 0, length];
    Ok([&start[..], &properties].concat())
}

fn ack(kind: AckKind, packet_id: u16, reason_code: u8) -> Result<Vec<u8>> {
    let ack = Ack::new(
        kind,
        PacketId::from_wire(packet_id).context("identifier 0")?,
    );
    encode(Wire::Ack(
        ack.with_reason(ReasonCode::from_wire(reason_code)),
    ))
}

impl Sitting<Broker> {
    fn accept_session(&mut self, limit: Option<u16>, session_present: bool) -> Result<(), Stop> {
        let connect = self.part.connect;
        // Such a CONNACK would break section 3.2.2.1.1.
        if session_present && connect.clean_start {
            return Err(self.skip("the client does not ask to resume its session"));
        }
        self.part.held.clear();
        self.send(connack(connect, limit, session_present))
    }

    /// Opens a connection on which the client announces `window` and has its subscription.
    fn open(&mut self, verb: &str, window: u16, session_present: bool) -> Result<(), Stop> {
        self.connect(format_args!("{verb} {window}"))?;
        if self.part.connect.receive_maximum != window {
            return Err(self.skip("the client announces a Receive Maximum of its own choice"));
        }
        self.accept_session(None, session_present)?;
        if !session_present {
            self.ask("subscribe")?;
            self.require("the client did not subscribe", |it| {
                !it.part.subacks.is_empty()
            })?;
        }
        Ok(())
    }

    /// A receiver's subscriptions are no step of its scenario.
    fn grant_subscriptions(&mut self) -> Result<(), Stop> {
        let subacks = std::mem::take(&mut self.part.subacks);
        subacks
            .into_values()
            .try_for_each(|suback| self.send(Ok(suback)))
    }

    /// Sends the next packet of a QoS 2 exchange, once the client has sent the one `before`.
    fn follow(&mut self, before: AckKind, id: u16, next: Result<Vec<u8>>) -> Result<(), Stop> {
        if !self.hope(|it| it.part.awaiting.contains(&(before, id)))? {
            return Err(self.skip(&format!("the client sent no {before}")));
        }
        self.send(next)
    }
}

impl Sender for Sitting<Broker> {
    fn connect(&mut self, receive_maximum: Option<u16>) -> Result<(), Stop> {
        Sitting::connect(self, format_args!("connect {}", u16::MAX))?;
        self.accept_session(receive_maximum, false)
    }

    fn reconnect(
        &mut self,
        receive_maximum: Option<u16>,
        session_present: bool,
    ) -> Result<(), Stop> {
        Sitting::connect(self, format_args!("reconnect {}", u16::MAX))?;
        self.accept_session(receive_maximum, session_present)
    }

    fn queue(&mut self, qos: u8) -> Result<(), Stop> {
        self.ask(format_args!("publish {qos}"))
    }

    fn fail_write(&mut self, qos: u8) -> Result<(), Stop> {
        self.ask(format_args!("abandon {qos}"))
    }

    fn set_own_limit(&mut self, limit: u16) -> Result<(), Stop> {
        self.ask(format_args!("limit {limit}"))
    }

    fn subscribe(&mut self) -> Result<(), Stop> {
        self.ask("subscribe")
    }

    fn on_ack(&mut self, kind: AckKind, packet_id: u16, reason_code: u8) -> Result<(), Stop> {
        let bytes = ack(kind, packet_id, reason_code);
        match kind {
            AckKind::Pubcomp => self.follow(AckKind::Pubrel, packet_id, bytes),
            _ => self.send(bytes),
        }
    }

    fn on_suback(&mut self, packet_id: u16) -> Result<(), Stop> {
        match self.part.subacks.remove(&packet_id) {
            Some(suback) => self.send(Ok(suback)),
            None => Err(self.skip("the client sent no SUBSCRIBE")),
        }
    }

    fn written(&mut self) -> Result<Vec<Packet>, Stop> {
        Sitting::written(self)
    }

    fn wait_for_more(&mut self) -> bool {
        Sitting::wait_for_more(self)
    }
}

impl Receiver for Sitting<Broker> {
    fn connect(&mut self, receive_maximum: u16) -> Result<(), Stop> {
        self.open("connect", receive_maximum, false)?;
        self.grant_subscriptions()
    }

    fn reconnect(&mut self, receive_maximum: u16, session_present: bool) -> Result<(), Stop> {
        self.open("reconnect", receive_maximum, session_present)?;
        self.grant_subscriptions()
    }

    fn on_publish(&mut self, publish: Publish) -> Result<bool, Stop> {
        self.grant_subscriptions()?;
        let delivery = match PacketId::from_wire(publish.packet_id) {
            None => Delivery::AtMostOnce,
            Some(id) if publish.qos == 1 => Delivery::AtLeastOnce(id),
            Some(id) => Delivery::ExactlyOnce(id),
        };
        let body = publish.number.to_string();
        let mut packet = mqtt5_flow::Publish::new(delivery, "exam", body.as_bytes());
        packet.dup = publish.dup;
        self.part.unanswered = Some(publish.packet_id);
        self.send(encode(Wire::Publish(packet)))?;

        self.hope(|it| it.was_given(publish.number) || it.part.unanswered.is_none())?;
        // A client may answer first and hand the message over next.
        self.await_silence()?;
        let given = self.was_given(publish.number);
        let held = &self.part.held;
        let is_reuse = publish.qos > 0 && held.contains(&publish.packet_id);
        let is_behind_another = !held.is_empty() && !is_reuse;
        if !given && self.part.unanswered.is_some() && is_behind_another {
            return Err(self.skip("the client gives its application one message at a time"));
        }
        self.part.held.extend(given.then_some(publish.packet_id));
        Ok(given)
    }

    fn acknowledge(&mut self, publish: Publish, reason_code: u8) -> Result<(), Stop> {
        self.await_message(publish.number)?;
        self.part.finished.insert(publish.packet_id);
        self.part.held.remove(&publish.packet_id);
        self.ask(format_args!("ack {} {reason_code}", publish.number))
    }

    fn on_pubrel(&mut self, packet_id: u16) -> Result<(), Stop> {
        self.follow(
            AckKind::Pubrec,
            packet_id,
            ack(AckKind::Pubrel, packet_id, 0),
        )
    }

    fn written(&mut self) -> Result<Vec<Packet>, Stop> {
        Sitting::written(self)
    }

    fn wait_for_more(&mut self) -> bool {
        Sitting::wait_for_more(self)
    }
}
