//! The broker's side of a channel.

use crate::ledger::{Ledger, Transactions};
use crate::unacked::Entry;
use crate::{
    Ack, AckMode, Allowance, Blocked, BodySize, Caveats, ConnectionBudget, ConsumerId, Delivery,
    DeliveryTag, Dialect, Fixed, Flow, Misuse, Nack, Outcome, Prefetch, Qos, QueueKind, Recover,
    Reject, SendError, Storage, Violation, ViolationKind,
};

/// The broker's side of one channel: may this consumer have this message now?
///
/// This is a ledger for one channel. [`Server`](crate::Server) routes a whole connection's frames for you.
/// `S` stores the outstanding deliveries and `C` the consumers, one unless you say otherwise.
///
/// Pass each of the client's methods to its `on_` call. After `Ok`, write the method's `-ok` reply
/// before any further delivery; after a [`Violation`], close as it says. Ask [`Self::can_send`]
/// before a delivery and report it with [`Self::sent_deliver`]. Calls that end deliveries pass each
/// to `released`. Publisher confirms have nothing to do with the window, so they have no call.
///
/// ```
/// use amqp091_qos::{
///     Ack, AckMode, Blocked, BodySize, ConsumerId, Dialect, Fixed, LimitScope, Prefetch, Qos,
///     QueueKind, Sender,
/// };
///
/// let (worker, size) = (ConsumerId::FIRST, BodySize(100));
/// let mut sender = Sender::<Fixed<8>>::new(Dialect::RABBITMQ);
/// _ = sender.on_qos(Qos::new(Prefetch::from_wire(1)))?;
/// _ = sender.on_consume(worker, AckMode::Manual, QueueKind::Classic)?;
///
/// let tag = sender.next_tag();
/// sender.sent_deliver(worker, tag, size)?;
/// let full = Blocked::Count { scope: LimitScope::Consumer, limit: 1 };
/// assert_eq!(sender.can_send(worker, size), Err(full));
///
/// sender.on_ack(Ack::single(tag), |delivery, _| assert_eq!(delivery.tag, tag))?;
/// assert_eq!(sender.can_send(worker, size), Ok(()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sender<S: Storage, C: Storage = Fixed<1>> {
    ledger: Ledger<S, C>,
}

impl<S: Storage, C: Storage> Sender<S, C> {
    /// A channel that has just opened.
    #[must_use]
    pub const fn new(dialect: Dialect) -> Self {
        Self {
            ledger: Ledger::new(dialect),
        }
    }

    /// Runs `calls` with this channel sharing `budget` with the others of its connection. Make every
    /// call on such a channel this way, its close included.
    pub fn within<T>(
        &mut self,
        budget: &mut ConnectionBudget,
        calls: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.ledger.borrow_budget(budget);
        let result = calls(self);
        self.ledger.return_budget(budget);
        result
    }

    /// Whether `consumer` may have a message of this size now.
    ///
    /// # Errors
    ///
    /// The limit that binds.
    pub fn can_send(&self, consumer: ConsumerId, size: BodySize) -> Result<(), Blocked> {
        let mode = self.ledger.windows().admit(consumer, size)?.mode;
        if mode == AckMode::Manual && self.ledger.unacked.is_full() {
            return Err(Blocked::StorageFull);
        }
        Ok(())
    }

    /// How many more deliveries the counts let `consumer` have, whatever room the storage has. It is
    /// 0 when not one more octet may go, but a `prefetch-size` can stop larger messages sooner.
    #[must_use]
    pub fn allowance(&self, consumer: ConsumerId) -> Allowance {
        self.ledger.windows().allowance(consumer)
    }

    /// The lowest count that applies to `consumer`. `None` if it is not running.
    #[must_use]
    pub fn prefetch(&self, consumer: ConsumerId) -> Option<Prefetch> {
        self.ledger.windows().prefetch(consumer)
    }

    /// How many deliveries of the channel are outstanding, those of `basic.get` included.
    #[must_use]
    pub const fn outstanding(&self) -> u32 {
        self.ledger.unacked.len()
    }

    /// How many deliveries to `consumer` are outstanding.
    #[must_use]
    pub fn outstanding_for(&self, consumer: ConsumerId) -> u32 {
        self.ledger.outstanding_for(consumer)
    }

    /// The outstanding deliveries, oldest first.
    pub fn deliveries(&self) -> impl Iterator<Item = Delivery> {
        self.ledger.unacked.iter().map(Entry::delivery)
    }

    /// The tag after the last one sent.
    #[must_use]
    pub fn next_tag(&self) -> DeliveryTag {
        self.ledger.next_tag()
    }

    /// `basic.deliver` went out. Tags must rise.
    ///
    /// # Errors
    ///
    /// [`Blocked`] as from [`Self::can_send`], and [`Misuse`] if the tag does not rise.
    pub fn sent_deliver(
        &mut self,
        consumer: ConsumerId,
        tag: DeliveryTag,
        size: BodySize,
    ) -> Result<(), SendError> {
        self.ledger.windows().admit(consumer, size)?;
        self.ledger
            .deliver(consumer, tag, false)
            .map_err(send_error)?;
        self.ledger.weigh(size);
        Ok(())
    }

    /// `basic.get-ok` went out. No window limits it or counts it.
    ///
    /// # Errors
    ///
    /// [`Blocked`] if the channel is closed or the storage full, and [`Misuse`] if the tag does not
    /// rise.
    pub fn sent_get_ok(&mut self, tag: DeliveryTag, mode: AckMode) -> Result<(), SendError> {
        if self.ledger.closed {
            return Err(Blocked::Closed.into());
        }
        self.ledger.get_ok(tag, mode).map_err(send_error)
    }

    /// `basic.cancel` went out, as when a queue is deleted.
    pub fn sent_cancel(&mut self, consumer: ConsumerId) {
        self.ledger.cancel(consumer);
    }

    /// `channel.close` went out. All that is outstanding is requeued, and later methods are ignored.
    pub fn sent_close(&mut self, released: impl FnMut(Delivery, Outcome)) {
        self.ledger.close(released);
    }

    /// `basic.qos` arrived.
    ///
    /// # Errors
    ///
    /// The dialect refuses this.
    pub fn on_qos(&mut self, qos: Qos) -> Result<Caveats, Violation> {
        self.unless_closed(|ledger| {
            let caveats = ledger.qos(qos)?;
            ledger.confirm_qos();
            Ok(caveats)
        })
    }

    /// `basic.consume` arrived. A queue of unknown kind is taken as classic.
    ///
    /// # Errors
    ///
    /// The id is in use or beyond the storage, or the dialect refuses such a consumer.
    pub fn on_consume(
        &mut self,
        consumer: ConsumerId,
        mode: AckMode,
        queue: QueueKind,
    ) -> Result<Caveats, Violation> {
        let queue = if queue == QueueKind::Unknown {
            QueueKind::Classic
        } else {
            queue
        };
        self.unless_closed(|ledger| ledger.consume(consumer, mode, queue))
    }

    /// `basic.cancel` arrived. The consumer's deliveries stay outstanding.
    pub fn on_cancel(&mut self, consumer: ConsumerId) {
        self.ledger.cancel(consumer);
    }

    /// `basic.get` arrived.
    ///
    /// # Errors
    ///
    /// The dialect refuses this.
    pub fn on_get(&mut self, queue: QueueKind) -> Result<(), Violation> {
        self.unless_closed(|ledger| ledger.check_get(queue))
    }

    /// `basic.ack` arrived. In a transaction nothing is released until the commit.
    ///
    /// # Errors
    ///
    /// The tag is not outstanding.
    pub fn on_ack(
        &mut self,
        ack: Ack,
        released: impl FnMut(Delivery, Outcome),
    ) -> Result<(), Violation> {
        self.unless_closed(|ledger| ledger.settle(ack.into(), released))
    }

    /// `basic.nack` arrived. It frees the window as an ack does.
    ///
    /// # Errors
    ///
    /// The tag is not outstanding.
    pub fn on_nack(
        &mut self,
        nack: Nack,
        released: impl FnMut(Delivery, Outcome),
    ) -> Result<(), Violation> {
        self.unless_closed(|ledger| ledger.settle(nack.into(), released))
    }

    /// `basic.reject` arrived. It frees the window as an ack does.
    ///
    /// # Errors
    ///
    /// The tag is not outstanding.
    pub fn on_reject(
        &mut self,
        reject: Reject,
        released: impl FnMut(Delivery, Outcome),
    ) -> Result<(), Violation> {
        self.unless_closed(|ledger| ledger.settle(reject.into(), released))
    }

    /// `basic.recover` or `basic.recover-async` arrived. Send what it releases again, under new tags.
    ///
    /// # Errors
    ///
    /// The dialect refuses this.
    pub fn on_recover(
        &mut self,
        recover: Recover,
        released: impl FnMut(Delivery, Outcome),
    ) -> Result<(), Violation> {
        self.unless_closed(|ledger| ledger.recover(recover, released))
    }

    /// `channel.flow` arrived.
    ///
    /// # Errors
    ///
    /// The dialect refuses this.
    pub fn on_flow(&mut self, flow: Flow) -> Result<(), Violation> {
        self.unless_closed(|ledger| {
            ledger.check_flow(flow)?;
            ledger.paused = !flow.active;
            Ok(())
        })
    }

    /// `tx.select` arrived.
    pub fn on_tx_select(&mut self) {
        self.ledger.transactions = Transactions::On;
    }

    /// `tx.commit` arrived. It releases what the transaction settled, in no particular order.
    ///
    /// # Errors
    ///
    /// The channel is not transactional.
    pub fn on_tx_commit(
        &mut self,
        released: impl FnMut(Delivery, Outcome),
    ) -> Result<(), Violation> {
        self.unless_closed(|ledger| ledger.commit(released))
    }

    /// `tx.rollback` arrived. What the transaction settled may be settled again.
    ///
    /// # Errors
    ///
    /// The channel is not transactional.
    pub fn on_tx_rollback(&mut self) -> Result<(), Violation> {
        self.on_tx_rollback_with(|_, _| {})
    }

    /// The same, for a dialect with [`Dialect::frees_in_transaction`], where the rollback releases
    /// what the transaction settled. Send that again, under new tags.
    ///
    /// # Errors
    ///
    /// The channel is not transactional.
    pub fn on_tx_rollback_with(
        &mut self,
        released: impl FnMut(Delivery, Outcome),
    ) -> Result<(), Violation> {
        self.unless_closed(|ledger| ledger.rollback(released))
    }

    /// `channel.close` arrived, or the connection ended. All that is outstanding is requeued.
    pub fn on_close(&mut self, released: impl FnMut(Delivery, Outcome)) {
        self.ledger.close(released);
    }

    /// `channel.close`: methods that cross it are discarded.
    fn unless_closed<T: Default>(
        &mut self,
        apply: impl FnOnce(&mut Ledger<S, C>) -> Result<T, Violation>,
    ) -> Result<T, Violation> {
        if self.ledger.closed {
            Ok(T::default())
        } else {
            apply(&mut self.ledger)
        }
    }
}

fn send_error(violation: Violation) -> SendError {
    match violation.kind() {
        ViolationKind::StorageFull => Blocked::StorageFull.into(),
        _ => Misuse::WouldViolate(violation).into(),
    }
}
