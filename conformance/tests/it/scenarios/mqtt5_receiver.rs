use std::collections::BTreeMap;

use flow_conformance::scenario::Stop;
use flow_conformance::scenario::mqtt5::{self as kit, AckKind, Packet, Publish};
use mqtt5_flow::{
    Ack, Arrival, Completion, Delivery, Growable, PacketId, ReasonCode, ReceiveMaximum, Receiver,
    Session, Ticket, ViolationKind,
};

use super::Fault;

pub struct Ours {
    fault: Fault,
    receiver: Receiver<Growable>,
    tickets: BTreeMap<u32, Ticket>,
    written: Vec<Packet>,
}

impl Ours {
    pub fn new(fault: Fault) -> Self {
        Self {
            fault,
            receiver: Receiver::disconnected(),
            tickets: BTreeMap::new(),
            written: Vec::new(),
        }
    }
}

impl kit::Receiver for Ours {
    fn connect(&mut self, limit: u16) -> Result<(), Stop> {
        self.reconnect(limit, false)
    }

    fn reconnect(&mut self, mut limit: u16, mut resumed: bool) -> Result<(), Stop> {
        match self.fault {
            "a-full-window-is-legal" => limit -= 1,
            "overrun-disconnects" => limit += 1,
            "repeat-is-not-delivered" => resumed = false,
            "window-starts-afresh" if self.receiver.outstanding() > 0 => return Ok(()),
            _ => {}
        }
        self.receiver.disconnect(drop);
        let session = if resumed {
            Session::Resumed
        } else {
            Session::New
        };
        Ok(self
            .receiver
            .open(Some(ReceiveMaximum::from_wire(limit)?), session, drop)?)
    }

    fn on_publish(&mut self, publish: Publish) -> Result<bool, Stop> {
        let delivery = match PacketId::from_wire(publish.packet_id) {
            None if self.fault == "qos0-is-not-counted" => Delivery::AtLeastOnce(PacketId::MIN),
            None => Delivery::AtMostOnce,
            Some(id) if publish.qos == 1 => Delivery::AtLeastOnce(id),
            Some(id) => Delivery::ExactlyOnce(id),
        };
        let arrival = self.receiver.on_publish(delivery);
        match (arrival.map_err(|violation| violation.kind()), self.fault) {
            (Err(ViolationKind::PacketIdInUse(id)), "reuse-keeps-the-first-message") => {
                // The refusal ends the exchange that it shares an identifier with.
                self.receiver.sent_ack(&Ack::new(AckKind::Puback, id))?;
                return Ok(false);
            }
            (Err(ViolationKind::PacketIdInUse(_)), _) => return Ok(false),
            (Ok(Arrival::Repeat), "live-repeat-is-answered") => self.receiver.pause(),
            _ => {}
        }
        let arrival = arrival.map_err(|violation| Stop::closed(violation.code().to_wire()))?;
        if let Arrival::New(ticket) = arrival {
            self.tickets.insert(publish.number, ticket);
        }
        Ok(matches!(arrival, Arrival::New(_) | Arrival::AtMostOnce))
    }

    fn acknowledge(&mut self, publish: Publish, mut code: u8) -> Result<(), Stop> {
        let ticket = self.tickets[&publish.number];
        match self.fault {
            "pubrec-frees-nothing" => code = 0x80,
            "refusal-frees-the-slot" => code = 0,
            "acks-keep-their-order" | "stale-ack-is-held" => {
                self.written
                    .push(Ack::new(AckKind::Puback, ticket.packet_id()).into());
            }
            _ => {}
        }
        // A stale ticket is refused, and the connection goes on.
        let _ = self
            .receiver
            .acknowledge(ticket, ReasonCode::from_wire(code));
        Ok(())
    }

    fn on_pubrel(&mut self, id: u16) -> Result<(), Stop> {
        let id = PacketId::from_wire(id).unwrap();
        if self.fault == "pubcomp-frees-the-slot" {
            self.written.push(Ack::new(AckKind::Pubcomp, id).into());
        } else if let Completion::Immediate(pubcomp) = self.receiver.on_pubrel(id)? {
            self.receiver.sent_ack(&pubcomp)?;
            if !["every-pubrel-is-answered", "repeated-pubrel-is-answered"].contains(&self.fault) {
                self.written.push(pubcomp.into());
            }
        }
        Ok(())
    }

    fn written(&mut self) -> Result<Vec<Packet>, Stop> {
        while let Some(ack) = self.receiver.ack_due() {
            self.receiver.sent_ack(&ack)?;
            self.written.push(ack.into());
        }
        Ok(std::mem::take(&mut self.written))
    }
}
