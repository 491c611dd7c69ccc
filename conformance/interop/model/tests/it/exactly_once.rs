//! MQTT QoS 2 from a client to a server, in a session that outlives its connections.

use std::collections::{BTreeMap, VecDeque};

use mqtt5_flow::{
    Client, Connack, Connect, Ended, Event, Fixed, Packet, PacketId, Publish, QoS, ReasonCode,
    ReceiveMaximum, Receiver, Server, Ticket,
};

use crate::explore::Subject;

const MESSAGES: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Publish,
    ReachServer,
    ReachClient,
    SettleOldest,
    SettleNewest,
    /// The next connection has this Receive Maximum.
    Reconnect(u16),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ExactlyOnce {
    published: u8,
    client: Client<Fixed<2>, Fixed<0>>,
    /// The client's store: each message under its identifier, until its exchange ends.
    store: BTreeMap<PacketId, u8>,
    forward: VecDeque<(Packet<'static>, Option<u8>)>,
    back: VecDeque<Packet<'static>>,
    server: Server<Fixed<0>, Fixed<4>>,
    limit: u16,
    delivered: u8,
    working: VecDeque<Ticket>,
    /// Planted: the server claims the session, but has forgotten it.
    forgets: bool,
}

impl ExactlyOnce {
    pub fn new(limit: u16, forgets: bool) -> Self {
        let mut session = Self {
            published: 0,
            client: Client::new(),
            store: BTreeMap::new(),
            forward: VecDeque::new(),
            back: VecDeque::new(),
            server: Server::new(),
            limit,
            delivered: 0,
            working: VecDeque::new(),
            forgets,
        };
        session.connect(false);
        session
    }

    fn connect(&mut self, session_present: bool) {
        let connect = Packet::Connect(Connect {
            clean_start: false,
            ..Connect::default()
        });
        let _ = self.client.sent_frame(&connect, |_| {}).unwrap();
        let _ = self.server.on_frame(&connect, |_| {}).strict().unwrap();
        let receive_maximum = ReceiveMaximum::from_wire(self.limit).ok();
        let connack = Packet::Connack(Connack {
            session_present,
            receive_maximum,
            ..Connack::default()
        });
        let _ = self.server.sent_frame(&connack, |_| {}).unwrap();
        let _ = self
            .client
            .on_frame(&connack, |_| panic!("discarded"))
            .strict()
            .unwrap();
    }

    fn send(&mut self, packet: Packet<'static>) {
        let _ = self.client.sent_frame(&packet, |_| {}).unwrap();
        let message = match packet {
            Packet::Publish(publish) => Some(self.store[&publish.delivery.packet_id().unwrap()]),
            _ => None,
        };
        self.forward.push_back((packet, message));
    }

    fn reach_server(&mut self, packet: &Packet, message: Option<u8>) {
        match self.server.on_frame(packet, |_| {}).strict().unwrap() {
            Event::Completed(ticket) => {
                // MQTT-4.3.3-10, and MQTT-4.6.0-1 for the order.
                assert_eq!(
                    message,
                    Some(self.delivered),
                    "not delivered once and in order"
                );
                self.delivered += 1;
                self.working.extend(ticket);
            }
            Event::Redelivered(ticket) => self.working.push_back(ticket),
            _ => {}
        }
    }

    fn settle(&mut self, ticket: Option<Ticket>) {
        if let Some(ticket) = ticket {
            self.server.settle(ticket, ReasonCode::SUCCESS).unwrap();
        }
    }
}

impl Subject for ExactlyOnce {
    type Action = Action;

    const ROUTINE: &[Action] = &[
        Action::Publish,
        Action::ReachServer,
        Action::ReachClient,
        Action::SettleOldest,
        Action::SettleNewest,
    ];
    const UPSETS: &[Action] = &[Action::Reconnect(1), Action::Reconnect(2)];

    fn take(&mut self, action: Action) {
        match action {
            Action::Publish => {
                let next = self.client.sender.next_delivery(QoS::ExactlyOnce).ok();
                if let Some(delivery) = next.filter(|_| self.published < MESSAGES) {
                    assert_eq!(
                        self.store
                            .insert(delivery.packet_id().unwrap(), self.published),
                        None
                    );
                    self.published += 1;
                    self.send(Packet::Publish(Publish::new(delivery, "t", &[])));
                }
            }
            Action::ReachServer => {
                if let Some((packet, message)) = self.forward.pop_front() {
                    self.reach_server(&packet, message);
                }
            }
            Action::ReachClient => {
                if let Some(packet) = self.back.pop_front() {
                    let verdict = self.client.on_frame(&packet, |ended| {
                        if let Ended::Sent(id, _) = ended {
                            assert!(self.store.remove(&id).unwrap() < self.delivered, "lost");
                        }
                    });
                    let _ = verdict.strict().unwrap();
                }
            }
            Action::SettleOldest => {
                let ticket = self.working.pop_front();
                self.settle(ticket);
            }
            Action::SettleNewest => {
                let ticket = self.working.pop_back();
                self.settle(ticket);
            }
            Action::Reconnect(limit) => {
                self.client.disconnect(|_| panic!("discarded"));
                self.server.disconnect(|_| {});
                if self.forgets {
                    self.server.receiver = Receiver::disconnected();
                }
                (self.forward, self.back, self.working) = Default::default();
                self.limit = limit;
                self.connect(true);
            }
        }
        while let Some(packet) = self.client.frame_due() {
            self.send(packet);
        }
        while let Some(packet) = self.server.frame_due() {
            let _ = self.server.sent_frame(&packet, |_| {}).unwrap();
            self.back.push_back(packet);
        }
        // MQTT-3.3.4-7
        let unread = self
            .forward
            .iter()
            .filter(|(_, message)| message.is_some())
            .count();
        assert!(
            unread + self.working.len() <= self.limit.into(),
            "sent beyond the window"
        );
    }

    fn at_rest(&self) {
        assert!(
            self.delivered == MESSAGES && self.store.is_empty(),
            "stalled with work and room"
        );
    }
}
