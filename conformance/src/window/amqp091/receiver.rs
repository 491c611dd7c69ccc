//! The client's end.

use amqp091_qos::wire::Method;
use amqp091_qos::{
    self as qos, Ack, AckMode, Consume, DeliveryTag, Dialect, Effect, LimitScope, Misuse, Prefetch,
    Qos, QueueKind, Reject, Violation,
};

use super::CONSUMER;
use crate::window::inbox::{Inbox, means_under};
use crate::window::{
    self, Delivery, DeliveryId, Endpoint, Event, Means, NotDue, Outcome, SettleError, Window,
};
use crate::{Storage, mapping};

/// A client with one consumer. It does not consume until its window is open, and always sends
/// `basic.qos` first, on a new channel too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Receiver<S: Storage> {
    machine: qos::Receiver<S::Amqp091>,
    dialect: Dialect,
    inbox: Inbox<DeliveryTag, S>,
    wanted: Window,
    ceiling: Option<Window>,
    /// How it consumes, once `basic.consume` has gone out.
    mode: Option<AckMode>,
    awaits_reply: bool,
}

impl<S: Storage> Receiver<S> {
    /// A channel that has just opened, to a broker of this dialect. Its window is stopped.
    #[must_use]
    pub const fn new(dialect: Dialect) -> Self {
        Self {
            machine: qos::Receiver::new(dialect),
            dialect,
            inbox: Inbox::NEW,
            wanted: Window::Stopped,
            ceiling: None,
            mode: None,
            awaits_reply: false,
        }
    }

    fn is_fixed(&self) -> bool {
        self.dialect.fixed_at_consume && self.dialect.without_global == LimitScope::Consumer
    }

    /// Whether a `basic.qos` would still change the consumer's limit.
    fn qos_reaches(&self) -> bool {
        self.mode
            .is_none_or(|mode| mode == AckMode::Manual && !self.is_fixed())
    }

    fn in_force(&self) -> Window {
        self.machine
            .prefetch(CONSUMER)
            .map_or(Window::Unlimited, Window::from)
    }

    fn request_due(&self) -> Option<Method<'static>> {
        if self.awaits_reply || !self.qos_reaches() {
            return None;
        }
        let ceiling = self
            .ceiling
            .filter(|_| self.is_fixed() && self.wanted != Window::Stopped);
        let count = match mapping::to_prefetch(ceiling.unwrap_or(self.wanted)).value() {
            Ok(count) => count,
            // Withholding acknowledgements stops only a broker that has some limit.
            Err(_) if self.mode.is_some() && self.in_force() == Window::Unlimited => {
                Prefetch::limited(1)?
            }
            Err(_) => return None,
        };
        if self.machine.last_qos().map(|qos| qos.prefetch_count) == Some(count) {
            self.mode
                .is_none()
                .then(|| Method::Consume(Consume::default()))
        } else {
            Some(Method::Qos(Qos::new(count)))
        }
    }

    fn ack_due(&self) -> Option<Method<'static>> {
        let (tag, outcome) = self.inbox.oldest_settled()?;
        let is_narrowed_by_qos = self.qos_reaches() && self.wanted != Window::Stopped;
        let reject = |requeue| {
            Method::Reject(Reject {
                delivery_tag: Some(tag),
                requeue,
            })
        };
        (is_narrowed_by_qos || self.inbox.may_acknowledge(self.in_force(), self.wanted)).then(
            || match outcome {
                Outcome::Accepted => Method::Ack(Ack::single(tag)),
                Outcome::Rejected => reject(false),
                Outcome::Released => reject(true),
            },
        )
    }

    fn apply_sent(&mut self, method: &Method<'_>) -> Result<(), Misuse> {
        let released = |delivery: qos::Delivery, _| self.inbox.remove(delivery.tag);
        match *method {
            Method::Ack(ack) => self.machine.sent_ack(ack, released)?,
            Method::Nack(nack) => self.machine.sent_nack(nack, released)?,
            Method::Reject(reject) => self.machine.sent_reject(reject, released)?,
            Method::Qos(qos) => {
                let _ = self.machine.sent_qos(qos)?;
                self.awaits_reply = true;
            }
            Method::Consume(consume) => {
                let _ =
                    self.machine
                        .sent_consume(CONSUMER, consume.ack_mode(), QueueKind::Unknown)?;
                self.mode = Some(consume.ack_mode());
                self.awaits_reply = !consume.no_wait;
            }
            Method::Cancel(_) => self.machine.sent_cancel(CONSUMER)?,
            Method::ChannelClose(_) => self.machine.sent_close(released),
            _ => {}
        }
        Ok(())
    }

    fn on_deliver(&mut self, tag: DeliveryTag) -> Result<Option<Event<Violation>>, Violation> {
        let before = self.machine.outstanding();
        let overrun = match self.machine.on_deliver(CONSUMER, tag) {
            Err(violation) if violation.effect() == Effect::Ignored => return Err(violation),
            result => result.err(),
        };
        let delivery = match self.mode {
            _ if self.machine.outstanding() > before => self.inbox.add(tag),
            Some(AckMode::NoAck) => Delivery::Unwindowed,
            // It crossed our channel.close, so the broker has requeued it.
            _ => return Ok(None),
        };
        Ok(Some(Event::new(delivery, overrun)))
    }
}

impl<S: Storage> Endpoint for Receiver<S> {
    type Frame<'a> = Method<'a>;
    type Violation = Violation;

    fn frame_due(&self) -> Option<Method<'static>> {
        self.request_due().or_else(|| self.ack_due())
    }

    fn sent(&mut self, method: &Method<'_>) -> Result<Option<Delivery>, NotDue> {
        self.apply_sent(method).map(|()| None).map_err(|_| NotDue)
    }

    fn disconnected(&mut self) {
        self.machine = qos::Receiver::new(self.dialect);
        self.inbox.clear();
        self.mode = None;
        self.awaits_reply = false;
    }
}

impl<S: Storage> window::Receiver for Receiver<S> {
    const GRANTS_CREDIT: bool = false;

    fn set_window(&mut self, window: Window) -> Means {
        if window == Window::OnDemand {
            return Means::NotPossible;
        }
        let window = Inbox::<DeliveryTag, S>::fit(window);
        self.wanted = mapping::to_prefetch(window)
            .value()
            .map_or(Window::Stopped, Window::from);
        match self.mode {
            None => Means::Handshake,
            _ if !self.qos_reaches() => means_under(self.in_force(), self.wanted),
            _ if self.wanted == Window::Stopped => Means::WithheldAcks,
            _ => Means::Qos,
        }
    }

    fn on_frame(&mut self, method: &Method<'_>) -> Result<Option<Event<Violation>>, Violation> {
        match method {
            Method::Deliver(deliver) => return self.on_deliver(deliver.delivery_tag),
            Method::QosOk => {
                self.machine.on_qos_ok();
                self.awaits_reply = false;
            }
            Method::ConsumeOk { .. } => self.awaits_reply = false,
            Method::CancelOk { .. } => self.machine.on_cancel_ok(CONSUMER),
            Method::Cancel(_) => self.machine.on_cancel(CONSUMER),
            Method::ChannelClose(_) => self
                .machine
                .on_close(|delivery, _| self.inbox.remove(delivery.tag)),
            _ => {}
        }
        Ok(None)
    }

    fn set_ceiling(&mut self, ceiling: core::num::NonZeroU32) -> bool {
        self.ceiling = Some(Inbox::<DeliveryTag, S>::fit(Window::Bounded(ceiling)));
        true
    }

    fn withheld(&self) -> usize {
        self.inbox.withheld()
    }

    fn release_withheld(&mut self) {
        self.inbox.release_withheld();
    }

    fn owes_acknowledgement(&self) -> bool {
        self.withheld() > 0 && self.frame_due().is_some()
    }

    fn settle(&mut self, id: DeliveryId, outcome: Outcome) -> Result<(), SettleError> {
        self.inbox.settle(id, outcome).map(drop)
    }
}
