//! What holds for a `Client`, a `Server` and an `Observer` under any sequence of events.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use arbitrary::{Result, Unstructured};
use mqtt5_flow::{
    Ack, AckKind, Client, Connack, Connect, Delivery, Ended, Event, Fixed, Growable, Observer,
    Outcome, Packet, PacketId, Publish, QoS, ReasonCode, ReceiveMaximum, Reservation, Server, Side,
    Ticket, ViolationKind,
};

/// Calls the same method on the client or the server.
macro_rules! on {
    ($pair:expr, $side:expr, $($call:tt)+) => {
        match $side {
            Side::Client => $pair.client.$($call)+,
            Side::Server => $pair.server.$($call)+,
        }
    };
}

const SIDES: [Side; 2] = [Side::Client, Side::Server];

fn limit(u: &mut Unstructured) -> Result<ReceiveMaximum> {
    Ok(ReceiveMaximum::from_wire(*u.choose(&[1, 2, 3, 9])?).unwrap())
}

fn code(u: &mut Unstructured) -> Result<ReasonCode> {
    Ok(ReasonCode::from_wire(*u.choose(&[0, 0, 0x80, 0x91])?))
}

fn handshake(limits: [ReceiveMaximum; 2], resumed: bool) -> [Packet<'static>; 2] {
    let connect = Connect {
        receive_maximum: Some(limits[0]),
        ..Connect::default()
    };
    let connack = Connack {
        receive_maximum: Some(limits[1]),
        session_present: resumed,
        ..Connack::default()
    };
    [Packet::Connect(connect), Packet::Connack(connack)]
}

/// The plain model of one side: what it has written, and what its application holds.
#[derive(Default)]
struct Model {
    /// Packets on their way to the peer, each PUBLISH with its message's number.
    wire: VecDeque<(Packet<'static>, Option<usize>)>,
    /// Its own messages that have not ended.
    store: BTreeMap<PacketId, usize>,
    /// What MQTT-3.3.4-7 counts on this connection, and the peer's limit on it.
    unacknowledged: BTreeSet<PacketId>,
    limit: usize,
    reservations: Vec<Reservation>,
    tickets: Vec<(Ticket, usize)>,
}

#[derive(Default)]
struct Pair {
    client: Client<Fixed<12>, Growable>,
    server: Server<Growable, Fixed<24>>,
    observer: Observer<Growable>,
    models: [Model; 2],
    /// Each message's QoS, and how often it was accepted.
    messages: Vec<(QoS, u32)>,
}

/// Joins a client and a server by queues that a drop empties, with messages going both ways. Neither
/// they nor an observer find a fault, the limits hold on the wire, and once the drops end every
/// message ends, once, and was accepted if its sender is told so: at QoS 2, only once.
pub fn joined(u: &mut Unstructured) -> Result<()> {
    let mut pair = Pair::default();
    pair.connect([limit(u)?, limit(u)?], false);
    while !u.is_empty() {
        let side = *u.choose(&SIDES)?;
        match u.int_in_range(0..=40_u8)? {
            0..=7 => pair.reserve(side, u.arbitrary()?),
            8..=14 => pair.spend(side, u.arbitrary()?, u.ratio(1, 6)?),
            15..=23 => pair.send_due(side),
            24..=33 => pair.deliver(side),
            34..=39 => pair.settle(side, u.arbitrary()?, code(u)?),
            _ => pair.connect([limit(u)?, limit(u)?], true),
        }
    }
    let reserved: usize = pair.models.iter().map(|it| it.reservations.len()).sum();
    let rounds = 8 * pair.messages.len() + reserved + 40;
    for side in SIDES.repeat(rounds) {
        pair.spend(side, 0, true);
        pair.send_due(side);
        pair.deliver(side);
        pair.settle(side, 0, ReasonCode::SUCCESS);
    }
    for side in SIDES {
        let model = &pair.models[side as usize];
        assert!(model.store.is_empty(), "stalled");
        assert_eq!(
            on!(pair, side, sender.allowance()),
            model.limit.try_into().unwrap_or(0)
        );
        assert_eq!(pair.observer.receiver(side).outstanding(), 0);
    }
    Ok(())
}

impl Pair {
    fn connect(&mut self, limits: [ReceiveMaximum; 2], resumed: bool) {
        self.observer = Observer::new();
        for side in SIDES {
            on!(self, side, disconnect(drop));
            let model = &mut self.models[side as usize];
            *model = Model {
                store: std::mem::take(&mut model.store),
                limit: limits[side.peer() as usize].to_wire().into(),
                ..Model::default()
            };
        }
        for (side, packet) in SIDES.into_iter().zip(handshake(limits, resumed)) {
            on!(self, side, sent_frame(&packet, drop)).unwrap();
            self.write(side, packet);
            self.deliver(side);
        }
    }

    fn write(&mut self, side: Side, packet: Packet<'static>) {
        assert_eq!(self.observer.observe(side, &packet, drop).violation, None);
        let model = &mut self.models[side as usize];
        let id = match packet {
            Packet::Publish(publish) => publish.delivery.packet_id(),
            _ => None,
        };
        assert!(id.is_none_or(|id| model.unacknowledged.insert(id)));
        assert!(model.unacknowledged.len() <= model.limit);
        let message = id.map(|id| model.store[&id]);
        model.wire.push_back((packet, message));
    }

    fn reserve(&mut self, side: Side, qos: QoS) {
        let reservation = on!(self, side, reserve(qos)).ok();
        self.models[side as usize].reservations.extend(reservation);
    }

    fn spend(&mut self, side: Side, place: usize, cancelled: bool) {
        let model = &mut self.models[side as usize];
        let Some(at) = place.checked_rem(model.reservations.len()) else {
            return;
        };
        let reservation = model.reservations.remove(at);
        if cancelled {
            return on!(self, side, give_back(reservation));
        }
        let delivery = reservation.delivery();
        if let Some(id) = delivery.packet_id() {
            assert_eq!(model.store.insert(id, self.messages.len()), None);
        }
        self.messages.push((delivery.qos(), 0));
        let packet = Packet::Publish(Publish::new(delivery, "t", &[]));
        on!(self, side, sent_reserved(reservation, &packet)).unwrap();
        self.write(side, packet);
    }

    fn send_due(&mut self, side: Side) {
        if let Some(packet) = on!(self, side, frame_due()) {
            on!(self, side, sent_frame(&packet, drop)).unwrap();
            self.write(side, packet);
        }
    }

    fn deliver(&mut self, from: Side) {
        let Some((packet, message)) = self.models[from as usize].wire.pop_front() else {
            return;
        };
        let (side, mut ended) = (from.peer(), Vec::new());
        let verdict = on!(self, side, on_frame(&packet, |it| ended.push(it)));
        assert_eq!(verdict.violation, None);
        let model = &mut self.models[side as usize];
        if let Event::Completed(Some(ticket)) | Event::Redelivered(ticket) = verdict.event {
            model.tickets.push((ticket, message.unwrap()));
        }
        match (packet, &ended[..]) {
            (Packet::Ack(ack), &[Ended::Sent(id, outcome)]) => {
                assert!(ack.returns_quota() && ack.packet_id == id);
                model.unacknowledged.remove(&id);
                let (_, accepted) = self.messages[model.store.remove(&id).unwrap()];
                assert!(outcome != Outcome::Accepted || accepted > 0, "lost");
            }
            (Packet::Ack(ack), []) => assert!(!ack.returns_quota()),
            (_, ended) => assert_eq!(ended, []),
        }
    }

    fn settle(&mut self, side: Side, place: usize, code: ReasonCode) {
        let tickets = &mut self.models[side as usize].tickets;
        let Some(at) = place.checked_rem(tickets.len()) else {
            return;
        };
        let (ticket, message) = tickets.remove(at);
        on!(self, side, settle(ticket, code)).unwrap();
        assert!(on!(self, side, settle(ticket, code)).is_err());
        let (qos, accepted) = &mut self.messages[message];
        *accepted += u32::from(!code.is_failure());
        assert!(*qos != QoS::ExactlyOnce || *accepted <= 1, "accepted twice");
    }
}

/// A client carries on against a server that keeps to no rule. An observer says the same of each of
/// the server's packets, and never blames the client, which can always send what is due.
pub fn unruly(u: &mut Unstructured) -> Result<()> {
    let (mut client, mut observer) = (Client::<Growable>::new(), Observer::<Growable>::new());
    let [connect, connack] = handshake([limit(u)?, limit(u)?], false);
    client.sent_frame(&connect, drop).unwrap();
    let _ = observer.observe(Side::Client, &connect, drop);
    let mut tickets = Vec::new();
    let mut packet = connack;
    loop {
        let verdict = client.on_frame(&packet, drop);
        assert_eq!(observer.observe(Side::Server, &packet, drop), verdict);
        if let Event::Completed(ticket) = verdict.event {
            tickets.extend(ticket);
        }
        let kind = verdict.violation.map(|it| it.kind());
        assert!(!matches!(kind, Some(ViolationKind::StorageFull(_))));
        if u.is_empty() {
            break;
        }
        if !tickets.is_empty() && u.arbitrary()? {
            let ticket = tickets.remove(u.choose_index(tickets.len())?);
            // Not 0x91, which on the wire reads as the answer to a repeat.
            let code = *u.choose(&[ReasonCode::SUCCESS, ReasonCode::QUOTA_EXCEEDED])?;
            client.settle(ticket, code).unwrap();
        }
        answer(&mut client, &mut observer);
        let id = PacketId::from_wire(u.int_in_range(1..=4)?).unwrap();
        let delivery = *u.choose(&[Delivery::AtLeastOnce(id), Delivery::ExactlyOnce(id)])?;
        packet = match u.int_in_range(0..=4)? {
            0 | 1 => Packet::Ack(Ack::new(AckKind::Pubrel, id)),
            choice => Packet::Publish(Publish {
                dup: choice == 2,
                ..Publish::new(delivery, "t", &[])
            }),
        };
    }
    Ok(())
}

fn answer(client: &mut Client<Growable>, observer: &mut Observer<Growable>) {
    for _ in 0..100 {
        let Some(due) = client.frame_due() else {
            let seen = observer.receiver(Side::Client).outstanding();
            return assert_eq!(seen, client.receiver.outstanding());
        };
        client.sent_frame(&due, drop).unwrap();
        assert_eq!(observer.observe(Side::Client, &due, drop).violation, None);
    }
    panic!("packets fall due without end");
}
