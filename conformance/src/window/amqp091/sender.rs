//! The broker's end.

use amqp091_qos::wire::Method;
use amqp091_qos::{
    self as qos, AckMode, Allowance, BodySize, Deliver, Dialect, Flow, QueueKind, ShortStr,
    Violation,
};

use super::CONSUMER;
use crate::Storage;
use crate::window::{self, Delivery, DeliveryId, Endpoint, NotDue, Outcome, Window};

/// The replies that a request can leave due.
const REPLIES: [Method<'static>; 9] = [
    Method::QosOk,
    Method::ConsumeOk {
        consumer_tag: ShortStr::EMPTY,
    },
    Method::CancelOk {
        consumer_tag: ShortStr::EMPTY,
    },
    Method::RecoverOk,
    Method::FlowOk(Flow { active: false }),
    Method::FlowOk(Flow { active: true }),
    Method::TxSelectOk,
    Method::TxCommitOk,
    Method::TxRollbackOk,
];

/// A broker that feeds one consumer from a classic queue.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sender<S: Storage> {
    machine: qos::Sender<S::Amqp091>,
    dialect: Dialect,
    mode: AckMode,
    /// How many of each of [`REPLIES`] are due. Deliveries wait behind them.
    owed: [u8; REPLIES.len()],
}

impl<S: Storage> Sender<S> {
    /// A channel that has just opened, on a broker of this dialect.
    #[must_use]
    pub const fn new(dialect: Dialect) -> Self {
        Self {
            machine: qos::Sender::new(dialect),
            dialect,
            mode: AckMode::Manual,
            owed: [0; REPLIES.len()],
        }
    }

    fn owed(&mut self, reply: &Method<'_>) -> Option<&mut u8> {
        let is_reply = |known: &Method<'_>| match known {
            Method::FlowOk(_) => known == reply,
            _ => known.id() == reply.id(),
        };
        REPLIES
            .iter()
            .zip(&mut self.owed)
            .find_map(|(known, owed)| is_reply(known).then_some(owed))
    }

    /// Applies a method, and gives the reply that it asks for.
    fn apply(
        &mut self,
        method: &Method<'_>,
        released: impl FnMut(qos::Delivery, qos::Outcome),
    ) -> Result<Option<Method<'static>>, Violation> {
        let machine = &mut self.machine;
        let consumer_tag = ShortStr::EMPTY;
        match *method {
            Method::Ack(ack) => machine.on_ack(ack, released).map(|()| None),
            Method::Nack(nack) => machine.on_nack(nack, released).map(|()| None),
            Method::Reject(reject) => machine.on_reject(reject, released).map(|()| None),
            Method::Qos(qos) => machine.on_qos(qos).map(|_| Some(Method::QosOk)),
            Method::Consume(consume) => {
                let _ = machine.on_consume(CONSUMER, consume.ack_mode(), QueueKind::Classic)?;
                self.mode = consume.ack_mode();
                Ok((!consume.no_wait).then_some(Method::ConsumeOk { consumer_tag }))
            }
            Method::Cancel(cancel) => {
                machine.on_cancel(CONSUMER);
                Ok((!cancel.no_wait).then_some(Method::CancelOk { consumer_tag }))
            }
            Method::Recover(recover) => machine
                .on_recover(recover, released)
                .map(|()| Some(Method::RecoverOk)),
            Method::RecoverAsync(recover) => machine.on_recover(recover, released).map(|()| None),
            Method::Flow(flow) => machine.on_flow(flow).map(|()| Some(Method::FlowOk(flow))),
            Method::TxSelect => {
                machine.on_tx_select();
                Ok(Some(Method::TxSelectOk))
            }
            Method::TxCommit => machine
                .on_tx_commit(released)
                .map(|()| Some(Method::TxCommitOk)),
            Method::TxRollback => machine
                .on_tx_rollback()
                .map(|()| Some(Method::TxRollbackOk)),
            Method::ChannelClose(_) => {
                machine.on_close(released);
                Ok(None)
            }
            _ => Ok(None),
        }
    }
}

impl<S: Storage> Endpoint for Sender<S> {
    type Frame<'a> = Method<'a>;
    type Violation = Violation;

    fn frame_due(&self) -> Option<Method<'static>> {
        REPLIES
            .iter()
            .zip(&self.owed)
            .find_map(|(reply, owed)| (*owed > 0).then_some(*reply))
    }

    fn sent(&mut self, method: &Method<'_>) -> Result<Option<Delivery>, NotDue> {
        match method {
            Method::Deliver(Deliver { delivery_tag, .. }) => {
                self.machine
                    .sent_deliver(CONSUMER, *delivery_tag, BodySize(0))
                    .map_err(|_| NotDue)?;
                return Ok(Some(match self.mode {
                    AckMode::Manual => Delivery::Unsettled(DeliveryId(delivery_tag.to_wire())),
                    AckMode::NoAck => Delivery::Unwindowed,
                }));
            }
            Method::Cancel(_) => self.machine.sent_cancel(CONSUMER),
            reply => {
                if let Some(owed) = self.owed(reply) {
                    *owed = owed.checked_sub(1).ok_or(NotDue)?;
                }
            }
        }
        Ok(None)
    }

    fn disconnected(&mut self) {
        *self = Self::new(self.dialect);
    }
}

impl<S: Storage> window::Sender for Sender<S> {
    fn allowance(&self) -> Window {
        match self.machine.allowance(CONSUMER) {
            Allowance::Limited(count) => Window::room_for(count.into()),
            Allowance::Unlimited => Window::Unlimited,
        }
    }

    fn delivery_due(&self, earlier: Option<DeliveryId>) -> Option<Method<'static>> {
        let is_open =
            self.owed == [0; REPLIES.len()] && self.machine.can_send(CONSUMER, BodySize(0)).is_ok();
        is_open.then(|| {
            Method::Deliver(Deliver {
                consumer_tag: ShortStr::EMPTY,
                delivery_tag: self.machine.next_tag(),
                redelivered: earlier.is_some(),
                exchange: ShortStr::EMPTY,
                routing_key: ShortStr::EMPTY,
            })
        })
    }

    fn on_frame(
        &mut self,
        method: &Method<'_>,
        mut settled: impl FnMut(DeliveryId, Outcome),
    ) -> Result<(), Violation> {
        let reply = self.apply(method, |delivery, outcome| {
            let outcome = match outcome {
                qos::Outcome::Acked => Outcome::Accepted,
                qos::Outcome::Discarded => Outcome::Rejected,
                qos::Outcome::Requeued => Outcome::Released,
            };
            settled(DeliveryId(delivery.tag.to_wire()), outcome);
        })?;
        if let Some(owed) = reply.and_then(|reply| self.owed(&reply)) {
            *owed = owed.saturating_add(1);
        }
        Ok(())
    }
}
