//! The broker's methods.

use super::Receiver;
use crate::ledger::Phase;
use crate::window::Window;
use crate::{
    AckMode, BodySize, ConsumerId, Delivery, DeliveryTag, Flow, LimitScope, Outcome, Storage,
    Violation, ViolationKind,
};

impl<S: Storage, C: Storage> Receiver<S, C> {
    /// `basic.qos-ok` arrived. Narrower limits bind once no `basic.qos` awaits a reply.
    pub fn on_qos_ok(&mut self) {
        self.unconfirmed_qos = self.unconfirmed_qos.saturating_sub(1);
        if self.unconfirmed_qos == 0 {
            self.ledger.confirm_qos();
        }
    }

    /// `basic.deliver` arrived.
    ///
    /// After [`ViolationKind::StorageFull`] the delivery is not on the books, though a later multiple
    /// ack would cover it. Release something and call again before the next delivery, or close.
    pub fn on_deliver(&mut self, consumer: ConsumerId, tag: DeliveryTag) -> Result<(), Violation> {
        if self.ledger.closed {
            return Ok(());
        }
        if self.ledger.mid_stream && self.ledger.consumer(consumer).is_none() {
            self.ledger.adopt(consumer, tag)?;
        }
        self.ledger.deliver(consumer, tag)?;
        if self.ledger.consumer(consumer).is_none() {
            return Err(Violation::new(ViolationKind::NotConsuming(consumer)));
        }
        if self.ledger.paused {
            return Err(Violation::new(ViolationKind::Paused));
        }
        self.judge(consumer, Window::overrun)
    }

    /// The content header of a `basic.deliver` arrived. Only `prefetch-size` needs this call.
    pub fn on_content_header(&mut self, size: BodySize) -> Result<(), Violation> {
        match self.ledger.weigh(size) {
            Some(consumer) => self.judge(consumer, Window::size_overrun),
            None => Ok(()),
        }
    }

    /// `basic.get-ok` arrived, for a `basic.get` in this mode. No window limits it or counts it.
    pub fn on_get_ok(&mut self, tag: DeliveryTag, mode: AckMode) -> Result<(), Violation> {
        if self.ledger.closed {
            Ok(())
        } else {
            self.ledger.get_ok(tag, mode)
        }
    }

    /// `basic.cancel-ok` arrived. The consumer's deliveries stay outstanding.
    pub fn on_cancel_ok(&mut self, consumer: ConsumerId) {
        self.move_consumer(consumer, Phase::Cancelling, Phase::Idle);
    }

    /// The broker's own `basic.cancel` arrived. The consumer's deliveries stay outstanding.
    pub fn on_cancel(&mut self, consumer: ConsumerId) {
        self.ledger.cancel(consumer);
    }

    /// `basic.recover-ok` arrived. It releases the deliveries that crossed the `basic.recover`.
    pub fn on_recover_ok(&mut self, released: impl FnMut(Delivery, Outcome)) {
        if self.unconfirmed_recovers > 0 || self.ledger.mid_stream {
            self.unconfirmed_recovers = self.unconfirmed_recovers.saturating_sub(1);
            self.ledger.requeue_open(released);
        }
    }

    /// `channel.flow-ok` arrived.
    pub fn on_flow_ok(&mut self, flow: Flow) {
        self.ledger.paused = self.pause_asked && !flow.active;
    }

    /// `channel.close` arrived, or the connection ended. All that is outstanding is requeued.
    pub fn on_close(&mut self, released: impl FnMut(Delivery, Outcome)) {
        self.ledger.close(released);
    }

    /// The first of a consumer's windows that `test` faults.
    fn judge(
        &self,
        id: ConsumerId,
        test: impl Fn(&Window, LimitScope) -> Option<ViolationKind>,
    ) -> Result<(), Violation> {
        let consumer = self.ledger.consumer(id).filter(|_| !self.may_overcount);
        let fault = consumer.and_then(|consumer| {
            self.ledger
                .windows(consumer)
                .find_map(|(scope, window)| test(window, scope))
        });
        fault.map_or(Ok(()), |kind| Err(Violation::new(kind)))
    }
}
