//! What holds for any sequence of events.

#[path = "checked.rs"]
mod checked;
#[path = "model.rs"]
mod model;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use arbitrary::{Result, Unstructured};
use checked::{CheckedReceiver, CheckedSender};
use mqtt5_flow::{
    Ack, AckKind, Arrival, Completion, Delivery, Fixed, Growable, PacketId, Progress, QoS,
    ReasonCode, ReceiveMaximum, Session, Storage, Ticket,
};

/// Above 8, so that a table must grow to fill it.
const SLOTS: usize = 11;

fn limit(u: &mut Unstructured) -> Result<ReceiveMaximum> {
    Ok(ReceiveMaximum::from_wire(*u.choose(&[1, 2, 3, 5, 11])?).unwrap())
}

fn code(u: &mut Unstructured) -> Result<ReasonCode> {
    Ok(ReasonCode::from_wire(*u.choose(&[0x00, 0x00, 0x10, 0x80])?))
}

/// Drives each machine alone, with a peer and a caller that keep to no rule.
pub fn unruly(u: &mut Unstructured) -> Result<()> {
    match u.int_in_range(0..=2)? {
        0 => unruly_with::<Fixed<2>>(u),
        1 => unruly_with::<Fixed<SLOTS>>(u),
        _ => unruly_with::<Growable>(u),
    }
}

fn unruly_with<S: Storage>(u: &mut Unstructured) -> Result<()> {
    let (mut sender, mut receiver) = (CheckedSender::<S>::new(), CheckedReceiver::<S>::new());
    // Few identifiers, so that events meet; far apart, they also collide in the index.
    let (spread, stride) = (*u.choose(&[2, 4, 13])?, *u.choose(&[1, 4096])?);
    while !u.is_empty() {
        let id = PacketId::from_wire(1 + stride * u.int_in_range::<u16>(0..=spread)?).unwrap();
        let (event, choice, code) = (u.int_in_range(0..=20_u8)?, u.arbitrary::<u8>()?, code(u)?);
        let kinds = [
            AckKind::Puback,
            AckKind::Pubrec,
            AckKind::Pubrec,
            AckKind::Pubrel,
            AckKind::Pubcomp,
        ];
        let ack = Ack::new(kinds[usize::from(choice % 5)], id).with_reason(code);
        let delivery = match choice % 8 {
            0 => Delivery::AtMostOnce,
            1..=2 => Delivery::AtLeastOnce(id),
            _ => Delivery::ExactlyOnce(id),
        };
        match event {
            0..=3 => {
                sender.sent_publish(delivery);
                receiver.on_publish(delivery);
            }
            4..=8 => {
                sender.on_ack(&ack);
                receiver.sent_ack(&ack);
            }
            9..=10 => {
                sender.sent_pubrel(id);
                receiver.on_pubrel(id);
            }
            11..=12 => {
                sender.real.resend_due().map(|due| sender.sent_publish(due));
                receiver.real.ack_due().map(|due| receiver.sent_ack(&due));
            }
            13..=14 => {
                sender.on_request_ack(id);
                receiver
                    .ticket(id)
                    .map(|ticket| receiver.acknowledge(ticket, true, code));
            }
            15 => {
                sender.sent_request(id);
                receiver.set_paused(choice < 64);
            }
            16 => match choice % 3 {
                0 => sender.set_cap(limit(u)?),
                1 => sender.sent_connect(),
                _ => drop(sender.skip_resend(id)),
            },
            17 => {
                sender.disconnect(choice < 64);
                receiver.disconnect(choice < 64);
            }
            _ => {
                let session = if choice < 40 {
                    Session::New
                } else {
                    Session::Resumed
                };
                let limit = limit(u)?;
                sender.open(limit, session);
                receiver.open(limit, session);
            }
        }
    }
    Ok(())
}

/// Joins a sender and a receiver by queues that a drop empties. Neither ever faults the other, the
/// window holds on the wire, and once the drops end every message gets through: at QoS 2, once.
pub fn joined(u: &mut Unstructured) -> Result<()> {
    let mut pair = Pair::new(limit(u)?);
    while !u.is_empty() {
        match u.int_in_range(0..=31_u8)? {
            0..=7 => pair.publish(u.arbitrary()?),
            8..=10 => pair.send_due(),
            11..=17 => pair.deliver_to_receiver(),
            18..=21 => pair.finish(u.arbitrary()?, code(u)?),
            22..=28 => pair.deliver_to_sender(),
            29 => pair.receiver.set_paused(u.ratio(1, 4)?),
            30 => pair.sender.set_cap(limit(u)?),
            _ => pair.reconnect(limit(u)?, u.arbitrary()?, u.ratio(1, 8)?),
        }
    }
    pair.receiver.set_paused(false);
    // The longest wait is for every slot's exchange in turn, each with all its packets, behind
    // whatever is on its way.
    for _ in 0..SLOTS * 8 + pair.to_receiver.len() {
        if pair.unfinished.is_empty() {
            break;
        }
        pair.send_due();
        pair.deliver_to_receiver();
        pair.finish(0, ReasonCode::SUCCESS);
        pair.deliver_to_sender();
    }
    assert_eq!(
        (pair.unfinished.len(), pair.receiver.real.outstanding()),
        (0, 0),
        "stalled"
    );
    Ok(())
}

/// A message's number, in the order of publication.
type Message = usize;

enum ToReceiver {
    Publish(Delivery, Message),
    Pubrel(PacketId),
}

enum ToSender {
    Connack(Session),
    Ack(Ack<'static>),
}

struct Held {
    ticket: Ticket,
    message: Message,
    current: bool,
}

struct Pair {
    sender: CheckedSender<Growable>,
    receiver: CheckedReceiver<Fixed<SLOTS>>,
    to_receiver: VecDeque<ToReceiver>,
    to_sender: VecDeque<ToSender>,
    limit: ReceiveMaximum,
    /// The sender has yet to learn that the session is gone.
    session_lost: bool,
    /// Each message's QoS, and how often the application accepted it.
    accepted: Vec<(QoS, u32)>,
    unfinished: BTreeMap<PacketId, Message>,
    held: Vec<Held>,
    /// What MQTT-3.3.4-7 counts, and the last message sent, on this connection.
    unacknowledged: BTreeSet<PacketId>,
    last_sent: Option<Message>,
}

impl Pair {
    fn new(limit: ReceiveMaximum) -> Self {
        let mut pair = Self {
            sender: CheckedSender::new(),
            receiver: CheckedReceiver::new(),
            to_receiver: VecDeque::new(),
            to_sender: VecDeque::new(),
            limit,
            session_lost: true,
            accepted: Vec::new(),
            unfinished: BTreeMap::new(),
            held: Vec::new(),
            unacknowledged: BTreeSet::new(),
            last_sent: None,
        };
        pair.reconnect(limit, (false, false), true);
        pair
    }

    fn reconnect(&mut self, limit: ReceiveMaximum, restart: (bool, bool), lose_session: bool) {
        (
            self.to_receiver,
            self.to_sender,
            self.unacknowledged,
            self.last_sent,
        ) = Default::default();
        (self.limit, self.session_lost) = (limit, self.session_lost || lose_session);
        let session = if self.session_lost {
            Session::New
        } else {
            Session::Resumed
        };
        self.sender.disconnect(restart.0);
        self.sender.sent_connect();
        let mut discarded = self.receiver.disconnect(restart.1);
        discarded.extend(self.receiver.open(limit, session).unwrap());
        self.held
            .retain(|it| !restart.1 && !discarded.contains(&it.ticket.packet_id()));
        self.held.iter_mut().for_each(|it| it.current = false);
        self.to_sender.push_back(ToSender::Connack(session));
    }

    fn publish(&mut self, qos: QoS) {
        if let Ok(delivery) = self.sender.real.next_delivery(qos) {
            let message = self.accepted.len();
            self.accepted.push((qos, 0));
            self.unfinished
                .extend(delivery.packet_id().map(|id| (id, message)));
            self.write(delivery, message);
        }
    }

    fn write(&mut self, delivery: Delivery, message: Message) {
        self.sender.sent_publish(delivery).unwrap();
        self.to_receiver
            .push_back(ToReceiver::Publish(delivery, message));
        if let Some(id) = delivery.packet_id() {
            assert!(self.unacknowledged.insert(id));
            assert!(self.unacknowledged.len() <= self.limit.to_wire().into());
            // MQTT-4.6.0-1
            assert!(self.last_sent.replace(message) < Some(message));
        }
    }

    fn send_due(&mut self) {
        if let Some(Ack { packet_id, .. }) = self.sender.real.pubrel_due() {
            self.sender.sent_pubrel(packet_id).unwrap();
            self.to_receiver.push_back(ToReceiver::Pubrel(packet_id));
        }
        if let Some(delivery) = self.sender.real.resend_due() {
            self.write(delivery, self.unfinished[&delivery.packet_id().unwrap()]);
        }
    }

    fn deliver_to_receiver(&mut self) {
        match self.to_receiver.pop_front() {
            Some(ToReceiver::Publish(delivery, message)) => {
                match self.receiver.on_publish(delivery) {
                    Some((Arrival::New(ticket), false)) => self.held.push(Held {
                        ticket,
                        message,
                        current: true,
                    }),
                    Some((Arrival::Redelivered(ticket), false)) => {
                        let held = self.held.iter_mut().find(|it| it.message == message);
                        *held.unwrap() = Held {
                            ticket,
                            message,
                            current: true,
                        };
                    }
                    Some((Arrival::Repeat, false)) => assert_eq!(self.accepted[message].1, 1),
                    Some((Arrival::AtMostOnce, false)) => {}
                    other => panic!("{delivery:?} gave {other:?}"),
                }
            }
            Some(ToReceiver::Pubrel(id)) => {
                if let Completion::Immediate(ack) = self.receiver.on_pubrel(id).unwrap() {
                    self.to_sender.push_back(ToSender::Ack(ack));
                }
            }
            None => {}
        }
    }

    /// The application tries to finish one of its messages, starting from this place.
    fn finish(&mut self, place: u8, code: ReasonCode) {
        self.held.sort_by_key(|it| !it.current);
        let Some(at) = usize::from(place).checked_rem(self.held.len()) else {
            return;
        };
        let Held {
            ticket,
            message,
            current,
        } = self.held[at];
        if self.receiver.acknowledge(ticket, current, code).is_some() {
            self.held.remove(at);
            let (qos, times) = &mut self.accepted[message];
            *times += u32::from(!code.is_failure());
            assert!(*qos == QoS::AtLeastOnce || *times <= 1, "delivered twice");
        }
    }

    fn deliver_to_sender(&mut self) {
        if let Some(ack) = self.receiver.real.ack_due() {
            self.receiver.sent_ack(&ack).unwrap();
            self.to_sender.push_back(ToSender::Ack(ack));
        }
        match self.to_sender.pop_front() {
            Some(ToSender::Connack(session)) => {
                self.session_lost = false;
                for id in self.sender.open(self.limit, session).unwrap() {
                    self.unfinished.remove(&id).unwrap();
                }
            }
            Some(ToSender::Ack(ack)) => {
                let progress = self.sender.on_ack(&ack).unwrap();
                if progress != Progress::Received {
                    self.unacknowledged.remove(&ack.packet_id);
                    let message = self.unfinished.remove(&ack.packet_id).unwrap();
                    assert!(
                        progress != Progress::Completed || self.accepted[message].1 > 0,
                        "lost"
                    );
                }
            }
            None => {}
        }
    }
}
