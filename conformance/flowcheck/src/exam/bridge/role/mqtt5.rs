//! An MQTT 5 server, which keeps no session and sends at QoS 1 or below.

use std::collections::HashMap;

use anyhow::{Context, Result};
use flow_conformance::mapping::{System, Value};
use mqtt5_flow::wire::{self, DecodeErrorKind, MaxSize, Other, Packet, PacketType};
use mqtt5_flow::{
    Connack, Connect, Ended, Event, Growable, Outcome, PacketId, Property, Publish, QoS,
    ReasonCode, ReceiveMaximum, Server, Ticket, ViolationKind,
};

use super::neutral::{Fact, LITTLE, Malformed, Outgoing, Role, Sent};
use crate::exam::bridge::journal::{Answer, Number, Parting};
use crate::exam::bridge::window::Asked;
use crate::exam::broker::mqtt5::filters;
use crate::net::mqtt5::{decode, encode};

type Outbox = super::neutral::Outbox<Ticket>;

const SESSION_ENDS: &str = "its session at the source ends with the connection, so a broker \
    would discard what it has not acknowledged by then";

#[derive(Default)]
pub struct Mqtt5 {
    machine: Server<Growable>,
    /// What CONNECT said.
    receive_maximum: Option<ReceiveMaximum>,
    keeps_session: bool,
    /// The first filter with the highest QoS, and that QoS.
    subscription: Option<(String, QoS)>,
    unacknowledged: HashMap<PacketId, Number>,
}

impl Mqtt5 {
    fn send(&mut self, packet: Packet<'_>, out: &mut Outbox) -> Result<()> {
        let sent = self.machine.sent_frame(&packet, |_| {});
        sent.with_context(|| format!("cannot send {}", packet.packet_type()))?;
        out.bytes.extend(encode(packet)?);
        Ok(())
    }

    fn accept(&mut self, connect: &Connect<'_>, out: &mut Outbox) -> Result<()> {
        self.receive_maximum = connect.receive_maximum;
        let outlasts = |property| matches!(property, Property::SessionExpiryInterval(1..));
        self.keeps_session = connect.properties.iter().any(outlasts);
        // A client without an identifier must be given one (3.2.2.3.7).
        let assigned = [Property::AssignedClientIdentifier("flowcheck")];
        let assigned = &assigned[..connect.client_id.is_empty().into()];
        let connack = Connack {
            receive_maximum: Some(ReceiveMaximum::from_wire(LITTLE)?),
            properties: mqtt5_flow::Properties::new(assigned),
            ..Connack::default()
        };
        self.send(Packet::Connack(connack), out)
    }

    fn on_request(&mut self, request: Other<'_>) {
        for (filter, qos) in filters(request).unwrap_or_default() {
            match (request.packet_type, &self.subscription) {
                (PacketType::Unsubscribe, Some((ours, _))) if ours == filter => {
                    self.subscription = None;
                }
                (PacketType::Subscribe, Some((_, best))) if *best >= qos => {}
                (PacketType::Subscribe, _) => self.subscription = Some((filter.to_owned(), qos)),
                _ => {}
            }
        }
    }
}

impl Role for Mqtt5 {
    type Receipt = Ticket;

    fn on_frame(&mut self, bytes: &[u8], out: &mut Outbox) -> Result<()> {
        if is_zero_receive_maximum(bytes) {
            let asked = Asked::by_one(System::Mqtt5, Value::Number(0), true);
            out.facts.push(Fact::IllegalWindow(asked));
            let refusal = Connack {
                reason_code: ReasonCode::PROTOCOL_ERROR,
                ..Connack::default()
            };
            out.bytes.extend(encode(Packet::Connack(refusal))?);
            out.hangs_up = true;
            return Ok(());
        }
        let packet = decode(bytes).context(Malformed)?;
        let verdict = self.machine.on_frame(&packet, |ended| {
            if let Ended::Sent(id, outcome) = ended
                && let Some(number) = self.unacknowledged.remove(&id)
            {
                let parting = match outcome {
                    Outcome::Accepted => Parting::Acknowledged,
                    Outcome::Refused(_) => Parting::Rejected,
                    _ => Parting::Returned,
                };
                out.facts.push(Fact::Parted(number, parting));
            }
        });
        if let Some(violation) = verdict.violation.filter(|it| !it.is_harmless()) {
            let is_overrun = matches!(violation.kind(), ViolationKind::Overrun { .. });
            out.broken(is_overrun, violation);
        }
        match (verdict.event, packet) {
            (_, Packet::Connect(connect)) => self.accept(&connect, out)?,
            (Event::Completed(ticket), Packet::Publish(publish)) => {
                out.facts
                    .push(Fact::Published(publish.payload.to_vec(), ticket));
            }
            (_, Packet::Other(request)) => self.on_request(request),
            (_, Packet::Disconnect(_)) => out.hangs_up = true,
            _ => {}
        }
        Ok(())
    }

    fn send_answer(&mut self, packet: &[u8], out: &mut Outbox) -> Result<()> {
        self.send(decode(packet)?, out)
    }

    fn flush(&mut self, out: &mut Outbox) -> Result<()> {
        while let Some(packet) = self.machine.frame_due() {
            self.send(packet, out)?;
        }
        Ok(())
    }

    fn disconnect(&mut self, out: &mut Outbox) {
        if !self.keeps_session && !self.unacknowledged.is_empty() {
            out.facts.push(Fact::Remark("no-session", SESSION_ENDS));
        }
        let mut numbers = Vec::from_iter(self.unacknowledged.drain().map(|(_, number)| number));
        numbers.sort_unstable();
        let returned = |number| Fact::Parted(number, Parting::Returned);
        out.facts.extend(numbers.into_iter().map(returned));
    }

    fn asked(&self) -> Option<Asked> {
        let (_, qos) = self.subscription.as_ref()?;
        let limit = self.receive_maximum.map(|limit| u32::from(limit.to_wire()));
        Some(Asked::by_one(
            System::Mqtt5,
            limit.into(),
            *qos != QoS::AtMostOnce,
        ))
    }

    fn deliver(&mut self, message: &Outgoing, out: &mut Outbox) -> Result<Option<Sent>> {
        let Some((filter, qos)) = &self.subscription else {
            return Ok(None);
        };
        let Ok(delivery) = self
            .machine
            .sender
            .next_delivery(QoS::AtLeastOnce.min(*qos))
        else {
            return Ok(None);
        };
        let topic = topic_under(filter);
        self.send(
            Packet::Publish(Publish::new(delivery, &topic, &message.body)),
            out,
        )?;
        Ok(Some(match delivery.packet_id() {
            Some(id) => {
                self.unacknowledged.insert(id, message.number);
                Sent::AwaitsAcknowledgement
            }
            None => Sent::Forgotten,
        }))
    }

    fn settle(&mut self, ticket: Ticket, answer: Answer, _: &mut Outbox) -> bool {
        let code = match answer {
            Answer::Accept => ReasonCode::SUCCESS,
            Answer::Refuse => ReasonCode::UNSPECIFIED_ERROR,
        };
        self.machine.settle(ticket, code).is_ok()
    }
}

/// What a bridge sends that copies another protocol's 0. It is a protocol error (3.1.2.11.3).
fn is_zero_receive_maximum(packet: &[u8]) -> bool {
    wire::decode(packet, MaxSize::ANY).is_err_and(|error| {
        error.kind() == DecodeErrorKind::Zero && error.field() == "Receive Maximum"
    })
}

/// A topic that the filter matches (4.7.1 and 4.8.2).
fn topic_under(filter: &str) -> String {
    let shared = filter
        .strip_prefix("$share/")
        .and_then(|it| it.split_once('/'));
    let filter = shared.map_or(filter, |(_, filter)| filter);
    filter.replace(['+', '#'], "flowcheck")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_and_the_share_name_leave_the_topic() {
        assert_eq!(topic_under("$share/g/a/+/#"), "a/flowcheck/flowcheck");
    }
}
