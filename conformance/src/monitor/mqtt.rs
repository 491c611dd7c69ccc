//! Follows an MQTT connection, with a receiver's ledger for each direction.

use alloc::format;
use core::fmt;

use mqtt5_flow::{
    Ack, AckKind, Delivery, Growable, ReasonCode, ReceiveMaximum, Receiver, Session, Violation,
    ViolationKind,
    wire::{self, DecodeError, DecodeErrorKind, Decoded, MaxSize, Packet, PacketType},
};

use super::{
    Gate, Kind, Level, Limit, PerSide, Protocol, Side,
    journal::{Journal, Shortfall},
    meter::{Meter, Room, clip},
    search::{self, Probe},
    stream::{self, Step},
};

#[derive(Debug)]
pub(super) struct Follower {
    /// `None` until the handshake or the caller says.
    version: Option<Protocol>,
    /// By sender.
    directions: PerSide<Direction>,
}

/// The PUBLISH packets that go one way.
#[derive(Debug)]
struct Direction {
    ledger: Receiver<Growable>,
    meter: Meter,
    /// The sender published before it could know the limit, and has not shown that it does now.
    uninformed: bool,
    /// An acknowledgement may be for a message of an earlier connection (4.4).
    resumed: bool,
    /// Why the receiver has no limit of its own choosing.
    unlimited: Option<&'static str>,
}

impl Follower {
    pub fn new(journal: &mut Journal) -> Self {
        let directions = PerSide::new(|sender| Direction {
            ledger: Receiver::disconnected(),
            meter: Meter::new(
                format!("messages {} the client", way(sender)),
                sender,
                journal,
            ),
            uninformed: false,
            resumed: false,
            unlimited: None,
        });
        Self {
            version: journal.options.protocol,
            directions,
        }
    }

    /// Reads a packet as MQTT 5. `None` leaves it to be read in outline.
    fn read_strictly(&mut self, from: Side, input: &[u8], journal: &mut Journal) -> Option<Step> {
        let (head, used) = match wire::decode_head(input, MaxSize::ANY) {
            Ok(Decoded::Complete { value, used }) => (value, used),
            Ok(Decoded::NeedMore(_)) => return Some(Step::NeedMore),
            Err(error) => {
                self.refuse(from, error, journal);
                return None;
            }
        };
        match (from, head.packet) {
            (_, Packet::Publish(publish)) => self.publish(from, publish.delivery, journal),
            (_, Packet::Ack(ack)) => self.ack(from, &ack, journal),
            (Side::Client, Packet::Connect(connect)) => {
                self.version = Some(Protocol::Mqtt5);
                self.name(connect.client_id);
                let direction = &mut self.directions.server;
                if connect.receive_maximum.is_none() {
                    let why = "CONNECT has no Receive Maximum, so the server may send 65535 ahead";
                    direction.unlimited = Some(why);
                }
                direction.open(connect.receive_maximum, journal);
            }
            (Side::Server, Packet::Connack(connack)) => {
                self.version = Some(Protocol::Mqtt5);
                self.directions.client.resumed = connack.session_present;
                self.directions.server.resumed = connack.session_present;
                if !connack.reason_code.is_failure() {
                    let direction = &mut self.directions.client;
                    direction.uninformed = direction.meter.lane.totals.deliveries > 0;
                    direction.open(connack.receive_maximum, journal);
                }
            }
            (_, Packet::Disconnect(_)) => self.stop(journal),
            _ => {}
        }
        Some(Step::Frame(used.saturating_add(head.remaining)))
    }

    fn refuse(&mut self, from: Side, error: DecodeError, journal: &mut Journal) {
        if matches!(error.kind(), DecodeErrorKind::OlderVersion(_)) {
            // A server of an older version answers a version 5 CONNECT in its own.
            if from == Side::Client || self.version.is_none() {
                self.version = Some(Protocol::Mqtt311);
            }
        } else if error.field() == "Receive Maximum" && error.code() == ReasonCode::PROTOCOL_ERROR {
            self.version = Some(Protocol::Mqtt5);
            let section = if from == Side::Client {
                "3.1.2.11.3"
            } else {
                "3.2.2.3.3"
            };
            let lane = Some(self.directions.of(from.peer()).meter.lane.id);
            journal.accuse(
                Kind::IllegalValue,
                from,
                lane,
                Section(section),
                format_args!("{error}; that direction has no limit to judge"),
            );
        } else if journal.complete && error.kind() != DecodeErrorKind::UnknownProtocol {
            let malformed = error.code() == ReasonCode::MALFORMED_PACKET;
            let kind = if malformed {
                Kind::Malformed
            } else {
                Kind::IllegalValue
            };
            journal.accuse(kind, from, None, Section("4.13"), error);
        }
    }

    fn name(&mut self, client_id: &str) {
        for sender in [Side::Client, Side::Server]
            .into_iter()
            .filter(|_| !client_id.is_empty())
        {
            let name = format!("messages {} client \"{}\"", way(sender), clip(client_id));
            self.directions.of_mut(sender).meter.lane.name = name;
        }
    }

    fn publish(&mut self, from: Side, delivery: Delivery, journal: &mut Journal) {
        if delivery == Delivery::AtMostOnce {
            return;
        }
        let judged = self.is_judged();
        let direction = self.directions.of_mut(from);
        let verdict = direction.ledger.on_publish(delivery);
        direction.meter.count_delivery(journal);
        direction.observe(None, journal);
        if let Some(why) = direction.unlimited {
            direction.meter.note_unlimited(journal, why);
        }
        if let (Err(violation), true) = (verdict, judged) {
            direction.judge(&violation, journal);
        }
    }

    fn ack(&mut self, from: Side, ack: &Ack<'_>, journal: &mut Journal) {
        let judged = self.is_judged();
        // It answers something that came after the CONNACK.
        self.directions.of_mut(from).uninformed = false;
        if ack.kind == AckKind::Pubrel {
            let direction = self.directions.of_mut(from);
            if let (Err(violation), true) = (direction.ledger.on_pubrel(ack.packet_id), judged) {
                direction.judge(&violation, journal);
            }
            return;
        }
        let direction = self.directions.of_mut(from.peer());
        let holder = (direction.ledger.allowance() == 0).then(|| direction.oldest());
        let lane = &mut direction.meter.lane;
        match direction.ledger.sent_ack(ack) {
            Ok(()) if ack.kind == AckKind::Pubrec && ack.returns_quota() => {
                lane.refused = lane.refused.saturating_add(1);
            }
            Err(misuse) if judged && !direction.resumed => {
                journal.accuse(
                    Kind::BadAck,
                    from,
                    Some(lane.id),
                    Section("4.3"),
                    format_args!("{}: {misuse}", lane.name),
                );
            }
            _ => {}
        }
        direction.uninformed &= direction.ledger.outstanding() > 0;
        direction.observe(holder.flatten(), journal);
    }

    /// Older versions allow repeats, and have no limit on the wire.
    fn is_judged(&self) -> bool {
        self.version == Some(Protocol::Mqtt5)
    }

    fn stop(&mut self, journal: &Journal) {
        for direction in [&mut self.directions.client, &mut self.directions.server] {
            let oldest = direction.oldest();
            direction.meter.stop(journal, || oldest);
        }
    }
}

impl Direction {
    fn open(&mut self, limit: Option<ReceiveMaximum>, journal: &mut Journal) {
        if self.ledger.open(limit, Session::New, |_| {}).is_ok() {
            let count = Limit::Count(ReceiveMaximum::in_force(limit).to_wire().into());
            self.meter.lane.asked = limit.map_or(Limit::Unlimited, |_| count);
            self.meter.lane.in_force = count;
            self.observe(None, journal);
        }
    }

    fn oldest(&self) -> Option<u64> {
        self.ledger.oldest().map(|id| id.to_wire().into())
    }

    /// `holder` is the oldest delivery as it stood before this packet.
    fn observe(&mut self, holder: Option<u64>, journal: &mut Journal) {
        let limit = self.ledger.limit();
        let room = match (limit, self.ledger.allowance()) {
            (Some(_), 0) => Room::Shut(Gate::ReceiveMaximum),
            (Some(_), room) if journal.complete => Room::Open(Limit::Count(room.into())),
            _ => Room::Unknown,
        };
        let level = Level {
            in_flight: self.ledger.outstanding().into(),
            limit: limit.map(|limit| limit.to_wire().into()),
        };
        self.meter.observe(level, room, journal, || holder);
    }

    fn judge(&self, violation: &Violation, journal: &mut Journal) {
        let kind = match violation.kind() {
            ViolationKind::Overrun { .. } if !self.uninformed => Kind::Overrun,
            ViolationKind::PacketIdInUse(_) if journal.complete => Kind::IllegalValue,
            ViolationKind::WrongAck { .. } if !self.resumed => Kind::BadAck,
            _ => return,
        };
        let (lane, section) = (&self.meter.lane, Section(violation.section()));
        journal.accuse(
            kind,
            lane.sender,
            Some(lane.id),
            section,
            format_args!("{}: {}", lane.name, violation.kind()),
        );
    }

    /// The limit lasts as long as the connection, so only the deliveries are forgotten.
    fn lose(&mut self, journal: &mut Journal) {
        let (limit, oldest) = (self.ledger.limit(), self.oldest());
        self.meter.lose(journal, || oldest);
        self.ledger = Receiver::mid_stream();
        if limit.is_some() {
            // It cannot fail: the ledger is new, and its storage grows.
            _ = self.ledger.open(limit, Session::New, |_| {});
        }
    }
}

impl stream::Follower for Follower {
    const PROBE: Probe = search::mqtt;

    fn read(&mut self, from: Side, input: &[u8], journal: &mut Journal) -> Step {
        let strict = match self.version {
            Some(Protocol::Mqtt311) => false,
            Some(_) if journal.complete => true,
            _ => matches!(input.first(), Some(0x10 | 0x20)),
        };
        if let Some(step) = strict
            .then(|| self.read_strictly(from, input, journal))
            .flatten()
        {
            return step;
        }
        let (outline, used) = match wire::decode_outline(input, MaxSize::ANY) {
            Ok(Decoded::Complete { value, used }) => (value, used),
            Ok(Decoded::NeedMore(_)) => return Step::NeedMore,
            Err(error) => {
                if !strict {
                    journal.accuse(Kind::Malformed, from, None, "MQTT 3.1.1 section 2", error);
                }
                return Step::Broken;
            }
        };
        if let Some(delivery) = outline.delivery {
            self.publish(from, delivery, journal);
        } else if let Some(ack) = outline.ack() {
            self.ack(from, &ack, journal);
        } else if outline.packet_type == PacketType::Disconnect {
            self.stop(journal);
        }
        Step::Frame(used.saturating_add(outline.remaining))
    }

    fn protocol(&self) -> Protocol {
        self.version.unwrap_or(Protocol::Mqtt5)
    }

    fn lose(&mut self, _: Side, journal: &mut Journal) {
        self.directions.client.lose(journal);
        self.directions.server.lose(journal);
    }

    fn finish(mut self, journal: &mut Journal) {
        if self.version.is_none() {
            let message = "no handshake shows the MQTT version, so version 5 is a guess";
            journal.fall_short(Shortfall::Version, message);
        }
        self.stop(journal);
        self.directions.server.meter.retire(journal);
        self.directions.client.meter.retire(journal);
    }
}

const fn way(sender: Side) -> &'static str {
    match sender {
        Side::Client => "from",
        Side::Server => "to",
    }
}

struct Section(&'static str);

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MQTT 5 section {}", self.0)
    }
}
