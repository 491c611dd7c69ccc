//! Each machine beside its model. Every call goes to both, and they must agree.

use mqtt5_flow::{
    Ack, AckKind, Arrival, Completion, Delivery, Effect, PacketId, Progress, QoS, ReasonCode,
    ReceiveMaximum, Receiver, Sender, Session, Storage, Ticket,
};

use super::model::{self, Verdict};

pub struct CheckedSender<S: Storage> {
    pub real: Sender<S>,
    model: model::Sender,
}

impl<S: Storage> CheckedSender<S> {
    pub fn new() -> Self {
        Self {
            real: Sender::disconnected(),
            model: model::Sender::new(S::CAPACITY),
        }
    }

    fn both<T: PartialEq + std::fmt::Debug, E>(
        &mut self,
        real: impl FnOnce(&mut Sender<S>) -> Result<T, E>,
        model: impl FnOnce(&mut model::Sender) -> Option<T>,
    ) -> Option<T> {
        let before = self.real.clone();
        let outcome = real(&mut self.real).ok();
        assert_eq!(outcome, model(&mut self.model), "from {before:?}");
        assert!(outcome.is_some() || self.real == before);
        self.compare();
        outcome
    }

    fn compare(&self) {
        let Self { real, model } = self;
        assert_eq!(
            (
                real.allowance(),
                real.outstanding(),
                real.oldest(),
                real.peer_limit()
            ),
            (
                model.allowance(),
                model.outstanding(),
                model.oldest(),
                model.limit
            )
        );
        assert_eq!(
            (
                real.can_send(QoS::AtLeastOnce).is_ok(),
                real.resend_due(),
                real.pubrel_due().map(|ack| ack.packet_id)
            ),
            (model.can_send(), model.resend_due(), model.pubrel_due())
        );
        assert!(real.resend_plan().eq(model.resend_plan()));
        assert!(!model.in_use(real.next_id().unwrap()));
    }

    pub fn sent_publish(&mut self, delivery: Delivery) -> Option<()> {
        self.both(
            |real| real.sent_publish(delivery),
            |model| model.sent_publish(delivery),
        )
    }

    pub fn skip_resend(&mut self, id: PacketId) -> Option<()> {
        self.both(|real| real.skip_resend(id), |model| model.skip_resend(id))
    }

    pub fn sent_pubrel(&mut self, id: PacketId) -> Option<()> {
        self.both(|real| real.sent_pubrel(id), |model| model.sent_pubrel(id))
    }

    pub fn on_ack(&mut self, ack: &Ack) -> Option<Progress> {
        self.both(|real| real.on_ack(ack), |model| model.on_ack(ack))
    }

    pub fn sent_request(&mut self, id: PacketId) -> Option<()> {
        self.both(|real| real.sent_request(id), |model| model.sent_request(id))
    }

    pub fn on_request_ack(&mut self, id: PacketId) -> Option<()> {
        self.both(
            |real| real.on_request_ack(id),
            |model| model.on_request_ack(id),
        )
    }

    pub fn open(&mut self, limit: ReceiveMaximum, session: Session) -> Option<Vec<PacketId>> {
        let mut discarded = Vec::new();
        self.both(
            |real| {
                real.open(Some(limit), session, |id| discarded.push(id))
                    .map(|()| discarded)
            },
            |model| model.open(limit, session),
        )
    }

    pub fn set_cap(&mut self, cap: ReceiveMaximum) {
        self.real.set_cap(cap);
        self.model.cap = Some(cap);
        self.compare();
    }

    pub fn sent_connect(&mut self) {
        self.real.sent_connect();
        self.model.sent_connect();
        self.compare();
    }

    /// With `restart`, only the exported session is left.
    pub fn disconnect(&mut self, restart: bool) {
        if restart {
            let mut data = vec![0; self.real.session_len()];
            self.real.export_session(&mut data).unwrap();
            (self.real, self.model.cap) = (Sender::import_session(&data).unwrap(), None);
        } else {
            self.real.disconnect();
        }
        self.model.disconnect();
        self.compare();
    }
}

pub struct CheckedReceiver<S: Storage> {
    pub real: Receiver<S>,
    model: model::Receiver,
}

impl<S: Storage> CheckedReceiver<S> {
    pub fn new() -> Self {
        Self {
            real: Receiver::disconnected(),
            model: model::Receiver::new(S::CAPACITY),
        }
    }

    /// `before` is the state that a refusal must leave.
    fn compare<T: PartialEq + std::fmt::Debug>(
        &self,
        before: &Receiver<S>,
        outcome: Option<T>,
        expected: Option<T>,
    ) -> Option<T> {
        let Self { real, model } = self;
        assert_eq!(outcome, expected, "from {before:?}");
        assert!(outcome.is_some() || real == before);
        assert_eq!(
            (
                real.allowance(),
                real.outstanding(),
                real.oldest(),
                real.ack_due()
            ),
            (
                model.allowance(),
                model.outstanding(),
                model.oldest(),
                model.ack_due()
            )
        );
        outcome
    }

    /// The arrival, and whether it was an overrun. An untracked message is refused at once.
    pub fn on_publish(&mut self, delivery: Delivery) -> Option<(Arrival, bool)> {
        let before = self.real.clone();
        let outcome = match self.real.on_publish(delivery) {
            Ok(arrival) => Some((arrival, false)),
            Err(violation) => {
                assert_eq!(
                    violation.effect() == Effect::Applied,
                    violation.arrival().is_some()
                );
                violation.arrival().map(|arrival| (arrival, true))
            }
        };
        let Some(id) = delivery.packet_id() else {
            assert_eq!(
                (outcome, &self.real),
                (Some((Arrival::AtMostOnce, false)), &before)
            );
            return outcome;
        };
        let verdict = outcome.map(|(arrival, overrun)| match arrival {
            Arrival::New(_) => (Verdict::New, overrun),
            Arrival::Redelivered(_) => (Verdict::Redelivered, overrun),
            Arrival::Repeat => (Verdict::Repeat, overrun),
            Arrival::Untracked => {
                let kind = if delivery.qos() == QoS::AtLeastOnce {
                    AckKind::Puback
                } else {
                    AckKind::Pubrec
                };
                self.real
                    .sent_ack(&Ack::new(kind, id).with_reason(ReasonCode::QUOTA_EXCEEDED))
                    .unwrap();
                (Verdict::Untracked, overrun)
            }
            Arrival::AtMostOnce => panic!("{delivery:?} needs an answer"),
        });
        let expected = self.model.on_publish(delivery);
        // A refused PUBLISH or PUBREL may still be answered, which is a change of state.
        self.compare(&self.real, verdict, expected);
        outcome
    }

    /// An immediate answer counts as sent.
    pub fn on_pubrel(&mut self, id: PacketId) -> Option<Completion> {
        let outcome = self.real.on_pubrel(id).ok();
        if let Some(Completion::Immediate(ack)) = outcome {
            assert_eq!(ack.reason_code, ReasonCode::PACKET_IDENTIFIER_NOT_FOUND);
            self.real.sent_ack(&ack).unwrap();
        }
        let expected = self.model.on_pubrel(id);
        self.compare(
            &self.real,
            outcome.map(|it| it == Completion::Queued),
            expected,
        );
        outcome
    }

    pub fn ticket(&self, id: PacketId) -> Option<Ticket> {
        let ticket = self.real.ticket(id);
        assert_eq!(ticket.is_some(), self.model.holds(id));
        ticket
    }

    /// `current` is whether the ticket is from this connection.
    pub fn acknowledge(&mut self, ticket: Ticket, current: bool, code: ReasonCode) -> Option<()> {
        let before = self.real.clone();
        let outcome = self.real.acknowledge(ticket, code).ok();
        let expected = current
            .then(|| self.model.acknowledge(ticket.packet_id(), code))
            .flatten();
        self.compare(&before, outcome, expected)
    }

    pub fn sent_ack(&mut self, ack: &Ack) -> Option<()> {
        let before = self.real.clone();
        let (outcome, expected) = (self.real.sent_ack(ack).ok(), self.model.sent_ack(ack));
        self.compare(&before, outcome, expected)
    }

    pub fn set_paused(&mut self, paused: bool) {
        if paused {
            self.real.pause();
        } else {
            self.real.resume();
        }
        self.model.paused = paused;
        assert_eq!(self.real.ack_due(), self.model.ack_due());
    }

    pub fn open(&mut self, limit: ReceiveMaximum, session: Session) -> Option<Vec<PacketId>> {
        let (before, mut discarded) = (self.real.clone(), Vec::new());
        let outcome = self
            .real
            .open(Some(limit), session, |id| discarded.push(id));
        let expected = self.model.open(limit, session);
        self.compare(&before, outcome.ok().map(|()| discarded), expected)
    }

    /// With `restart`, only the exported session is left.
    pub fn disconnect(&mut self, restart: bool) -> Vec<PacketId> {
        let (before, mut discarded) = (self.real.clone(), Vec::new());
        self.real.disconnect(|id| discarded.push(id));
        let expected = self.model.disconnect();
        if restart {
            let mut data = vec![0; before.session_len()];
            before.export_session(&mut data).unwrap();
            self.real = Receiver::import_session(&data).unwrap();
            self.model.restart();
        }
        self.compare(&before, Some(discarded), Some(expected))
            .unwrap()
    }
}
