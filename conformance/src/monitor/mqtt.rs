//! Follows an MQTT connection, with a receiver's ledger for each direction.

use alloc::{format, string::String};
use core::fmt;

use mqtt5_flow::{
    Ack, AckKind, Delivery, Growable, Properties, Property, ReasonCode, ReceiveMaximum, Receiver,
    Session, Violation, ViolationKind,
    wire::{self, DecodeError, DecodeErrorKind, Decoded, MaxSize, Packet, PacketType},
};

use super::{
    finding::Kind,
    journal::{Journal, Shortfall},
    lane::{Gate, Limit},
    meter::{Meter, Room},
    options::{PerSide, Protocol, Side},
    recorder::Fate,
    report::Scope,
    shape::{self, Probe},
    stream::{self, Step},
    text::clip,
    timeline::Level,
};

/// The flag of a PUBLISH that is sent again (3.3.1.1).
const DUP: u8 = 0x08;
/// A packet that is read in outline is waited for whole if it is shorter than this.
const MAX_OUTLINED_BYTES: usize = 512;

#[derive(Clone, Debug)]
pub(super) struct Follower {
    /// `None` until the handshake or the caller says.
    version: Option<Protocol>,
    /// By sender.
    directions: PerSide<Direction>,
}

/// The PUBLISH packets that go one way.
#[derive(Clone, Debug)]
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
            (_, Packet::Publish(publish)) => {
                self.directions
                    .of_mut(from)
                    .name_topic(publish.topic_name.as_bytes());
                self.publish(from, publish.delivery, publish.dup, journal);
            }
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
                if connack.reason_code.is_failure() {
                    close(from, connack.reason_code, connack.properties, journal);
                } else {
                    let direction = &mut self.directions.client;
                    direction.uninformed = direction.meter.lane.totals.deliveries > 0;
                    direction.open(connack.receive_maximum, journal);
                }
            }
            (_, Packet::Disconnect(disconnect)) => {
                close(from, disconnect.reason_code, disconnect.properties, journal);
                self.stop(journal);
            }
            (_, Packet::Other(other)) => self.subscription(other.packet_type, other.body, journal),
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

    /// Takes the lane's topic from SUBSCRIBE (3.8), and a refusal from SUBACK (3.9).
    fn subscription(&mut self, packet: PacketType, body: &[u8], journal: &mut Journal) {
        // After the packet identifier, version 5 has properties. Long ones are not looked past.
        let payload = match (self.version, body) {
            (Some(Protocol::Mqtt311), [_, _, payload @ ..]) => Some(payload),
            (Some(_), [_, _, len @ ..0x80, rest @ ..]) => rest.get(usize::from(*len)..),
            _ => None,
        };
        let payload = payload.unwrap_or_default();
        if packet == PacketType::Subscribe {
            self.directions.server.name_topic(prefixed(payload));
        } else if packet == PacketType::Suback {
            let mut codes = payload.iter().copied().map(ReasonCode::from_wire);
            if let Some(code) = codes.find(|code| code.is_failure()) {
                journal.close(
                    Side::Server,
                    Scope::Subscription,
                    Some(&format_args!("SUBACK {code}")),
                );
            }
        }
    }

    fn publish(&mut self, from: Side, delivery: Delivery, dup: bool, journal: &mut Journal) {
        let Some(id) = delivery.packet_id() else {
            return self.directions.of_mut(from).meter.count_at_most_once();
        };
        let judged = self.is_judged();
        let direction = self.directions.of_mut(from);
        let verdict = direction.ledger.on_publish(delivery);
        direction.meter.count_delivery(journal);
        direction
            .meter
            .hold(id.to_wire().into(), Some(dup), journal);
        direction.observe(journal);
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
        let id = ack.packet_id.to_wire().into();
        if ack.kind == AckKind::Pubrel {
            let direction = self.directions.of_mut(from);
            direction.meter.pass_turn(id, from.peer(), journal);
            if let (Err(violation), true) = (direction.ledger.on_pubrel(ack.packet_id), judged) {
                direction.judge(&violation, journal);
            }
            return;
        }
        let direction = self.directions.of_mut(from.peer());
        match (ack.returns_quota(), ack.reason_code.is_failure()) {
            (false, _) => direction.meter.pass_turn(id, from.peer(), journal),
            (true, false) => direction.meter.settle(id, Fate::Accepted, journal),
            (true, true) => direction.meter.settle(id, Fate::Refused, journal),
        }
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
        direction.observe(journal);
    }

    /// Older versions allow repeats, and have no limit on the wire.
    fn is_judged(&self) -> bool {
        self.version == Some(Protocol::Mqtt5)
    }

    fn stop(&mut self, journal: &Journal) {
        for direction in [&mut self.directions.client, &mut self.directions.server] {
            direction.meter.stop(journal);
        }
    }
}

impl Direction {
    fn open(&mut self, limit: Option<ReceiveMaximum>, journal: &mut Journal) {
        if self.ledger.open(limit, Session::New, |_| {}).is_ok() {
            let count = Limit::Count(ReceiveMaximum::in_force(limit).to_wire().into());
            self.meter.lane.asked = limit.map_or(Limit::Unlimited, |_| count);
            self.meter.lane.in_force = count;
            self.observe(journal);
        }
    }

    /// The first topic or filter names the lane. Only a shared subscription has rivals (4.8.2).
    fn name_topic(&mut self, topic: &[u8]) {
        let lane = &mut self.meter.lane;
        if lane.address.is_none() && !topic.is_empty() {
            lane.address = Some(clip(&String::from_utf8_lossy(topic)));
            lane.exclusive = !topic.starts_with(b"$share/");
        }
    }

    fn observe(&mut self, journal: &mut Journal) {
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
        self.meter.observe(level, room, journal);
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
        let limit = self.ledger.limit();
        self.meter.lose(journal);
        self.ledger = Receiver::mid_stream();
        if limit.is_some() {
            // It cannot fail: the ledger is new, and its storage grows.
            _ = self.ledger.open(limit, Session::New, |_| {});
        }
    }
}

impl stream::Follower for Follower {
    const PROBE: Probe = shape::mqtt;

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
        let len = used.saturating_add(outline.remaining);
        let first = input.first().copied().unwrap_or_default();
        // The fixed header is a byte, and a length whose last byte has the top bit clear (2.1.1).
        let body = input.get(1..len.min(input.len())).unwrap_or_default();
        let body = body
            .splitn(2, |byte| *byte < 0x80)
            .nth(1)
            .unwrap_or_default();
        let is_short = outline.remaining < MAX_OUTLINED_BYTES;
        match (outline.delivery, outline.ack(), outline.packet_type) {
            (Some(delivery), ..) => {
                self.directions.of_mut(from).name_topic(prefixed(body));
                self.publish(from, delivery, first & DUP != 0, journal);
            }
            (_, Some(ack), _) => self.ack(from, &ack, journal),
            (.., PacketType::Connect) => {}
            _ if is_short && input.len() < len => return Step::NeedMore,
            (.., PacketType::Disconnect) => {
                let code = ReasonCode::from_wire(body.first().copied().unwrap_or_default());
                close(from, code, Properties::NONE, journal);
                self.stop(journal);
            }
            // MQTT 3.1.1 section 3.2.2.3
            (.., PacketType::Connack) => {
                if let [_, code @ 1..=0xff] = body {
                    journal.close(
                        from,
                        Scope::Connection,
                        Some(&format_args!("CONNACK return code {code}")),
                    );
                }
            }
            (.., packet) if is_short => self.subscription(packet, body, journal),
            _ => {}
        }
        Step::Frame(len)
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

/// The string at the start of `bytes`, which has its length before it (1.5.4).
fn prefixed(bytes: &[u8]) -> &[u8] {
    let text = bytes
        .split_first_chunk()
        .and_then(|(len, rest)| rest.get(..u16::from_be_bytes(*len).into()));
    text.unwrap_or_default()
}

fn close(by: Side, code: ReasonCode, properties: Properties<'_>, journal: &mut Journal) {
    let text = properties.iter().find_map(|property| match property {
        Property::ReasonString(text) => Some(text),
        _ => None,
    });
    let error = text.map_or_else(|| format!("{code}"), |text| format!("{code} {text}"));
    journal.close(by, Scope::Connection, code.is_failure().then_some(&error));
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
