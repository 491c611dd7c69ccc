use std::collections::VecDeque;

use flow_conformance::scenario::Stop;
use flow_conformance::scenario::mqtt5::{self as kit, AckKind, Packet};
use mqtt5_flow::{
    Ack, Delivery, Growable, PacketId, QoS, ReasonCode, ReceiveMaximum, Sender, Session,
};

use super::Fault;

pub struct Ours {
    fault: Fault,
    sender: Sender<Growable>,
    waiting: VecDeque<QoS>,
    written: Vec<Packet>,
    own_limit: Option<u16>,
    /// How many messages a fault lets past the machine.
    uncounted: u16,
    stalled: bool,
}

impl Ours {
    pub fn new(fault: Fault) -> Self {
        Self {
            fault,
            sender: Sender::disconnected(),
            waiting: VecDeque::new(),
            written: Vec::new(),
            own_limit: None,
            uncounted: 0,
            stalled: false,
        }
    }

    /// Takes quota that never comes back.
    fn leak_if(&mut self, fault: Fault) -> Result<(), Stop> {
        if let (true, Ok(delivery)) = (
            self.fault == fault,
            self.sender.next_delivery(QoS::AtLeastOnce),
        ) {
            self.sender.sent_publish(delivery)?;
        }
        Ok(())
    }

    fn publish(&mut self, delivery: Delivery, dup: bool) -> Result<(), Stop> {
        self.sender.sent_publish(delivery)?;
        let mut packet_id = delivery.packet_id().map_or(0, PacketId::to_wire);
        if let "identifiers-are-not-slots" | "identifier-is-held-until-pubcomp" = self.fault {
            packet_id = (packet_id - 1) % self.sender.limit() + 1;
        }
        let dup = dup && self.fault != "resends-have-dup";
        self.written.push(Packet::Publish {
            packet_id,
            qos: delivery.qos().to_wire(),
            dup,
        });
        Ok(())
    }
}

impl kit::Sender for Ours {
    fn connect(&mut self, limit: Option<u16>) -> Result<(), Stop> {
        self.reconnect(limit, false)
    }

    fn reconnect(&mut self, mut limit: Option<u16>, mut resumed: bool) -> Result<(), Stop> {
        let old = self.sender.peer_limit().map(ReceiveMaximum::to_wire);
        match self.fault {
            "keeps-to-the-limit" | "zero-is-an-error" => limit = None,
            "own-limit-is-no-wider" => limit = self.own_limit,
            "absent-is-65535" => self.stalled = limit.is_none(),
            "resends-keep-to-a-lower-limit" | "limit-is-not-remembered" => limit = old.or(limit),
            "resends-take-quota" => self.uncounted = self.sender.outstanding(),
            "quota-starts-afresh" => self.stalled = old.is_some() && self.sender.allowance() == 0,
            "new-session-frees-everything" => resumed = true,
            _ => {}
        }
        let limit = limit.map(ReceiveMaximum::from_wire).transpose();
        let limit = limit.map_err(|zero| Stop::closed(zero.code().to_wire()))?;
        self.sender.disconnect();
        Ok(self.sender.open(
            limit,
            if resumed {
                Session::Resumed
            } else {
                Session::New
            },
            drop,
        )?)
    }

    fn set_own_limit(&mut self, limit: u16) -> Result<(), Stop> {
        self.own_limit = Some(limit);
        self.sender.set_cap(ReceiveMaximum::from_wire(limit)?);
        Ok(())
    }

    fn queue(&mut self, qos: u8) -> Result<(), Stop> {
        match qos {
            0 => self.leak_if("qos0-takes-no-quota")?,
            2 if self.fault == "one-quota-for-both-qos" => self.uncounted += 1,
            _ => {}
        }
        self.waiting.extend(QoS::from_wire(qos));
        Ok(())
    }

    fn fail_write(&mut self, qos: u8) -> Result<(), Stop> {
        let _never_sent = self.sender.next_delivery(QoS::from_wire(qos).unwrap());
        self.leak_if("failed-write-costs-nothing")
    }

    fn on_ack(&mut self, kind: AckKind, id: u16, mut code: u8) -> Result<(), Stop> {
        let is_pubcomp = kind == AckKind::Pubcomp;
        match self.fault {
            "refused-pubrec-returns-quota"
            | "refused-puback-returns-quota"
            | "failed-pubcomp-returns-quota"
                if code >= 0x80 =>
            {
                return Ok(());
            }
            "pubcomp-returns-quota" if is_pubcomp => return Ok(()),
            "refused-pubrec-ends-the-exchange" => code = 0,
            "no-subscribers-is-a-success" if code != 0 => code = 0x80,
            "carried-pubrel-holds-a-slot" if is_pubcomp => self.uncounted += 1,
            _ => {}
        }
        let ack = Ack::new(kind, PacketId::from_wire(id).unwrap());
        // The caller may carry on after a stray acknowledgement, and this one does.
        let stray = self
            .sender
            .on_ack(&ack.with_reason(ReasonCode::from_wire(code)))
            .is_err();
        self.uncounted += u16::from(stray && self.fault == "repeated-puback-returns-nothing");
        Ok(())
    }

    fn subscribe(&mut self) -> Result<(), Stop> {
        self.leak_if("subscribe-takes-no-quota")?;
        if self.fault == "subscribe-passes-a-full-window" && self.sender.allowance() == 0 {
            return Ok(());
        }
        let id = self.sender.next_id().unwrap();
        self.sender.sent_request(id)?;
        self.written.push(Packet::Subscribe {
            packet_id: id.to_wire(),
        });
        Ok(())
    }

    fn on_suback(&mut self, id: u16) -> Result<(), Stop> {
        Ok(self
            .sender
            .on_request_ack(PacketId::from_wire(id).unwrap())?)
    }

    fn written(&mut self) -> Result<Vec<Packet>, Stop> {
        if self.stalled {
            return Ok(Vec::new());
        }
        while let Some(pubrel) = self.sender.pubrel_due() {
            self.sender.sent_pubrel(pubrel.packet_id)?;
            self.written.push(pubrel.into());
        }
        while let Some(delivery) = self.sender.resend_due() {
            self.publish(delivery, true)?;
        }
        if self.fault == "resends-keep-their-order" {
            self.written.reverse();
        }
        while let Some(&qos) = self.waiting.front() {
            if let Ok(delivery) = self.sender.next_delivery(qos) {
                self.publish(delivery, false)?;
            } else if self.uncounted > 0 {
                self.uncounted -= 1;
                let packet_id = u16::MAX - self.uncounted;
                self.written.push(Packet::Publish {
                    packet_id,
                    qos: qos.to_wire(),
                    dup: false,
                });
            } else {
                break;
            }
            self.waiting.pop_front();
        }
        Ok(std::mem::take(&mut self.written))
    }
}
