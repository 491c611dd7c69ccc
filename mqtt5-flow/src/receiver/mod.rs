//! The side that acknowledges.

mod arrival;
mod reconnect;
mod step;
mod untracked;

pub use arrival::{Arrival, Completion, Ticket};
use step::Step;
use untracked::{Owner, Untracked};

use crate::{
    Ack, AckKind, Blocked, Delivery, Misuse, PacketId, QoS, ReasonCode, ReceiveMaximum,
    ReceiveQuota, Storage, Violation, ViolationKind,
    table::{Entry, PushError, Queue, Table},
};

/// One direction's receiver, in a client or a server: it checks the peer against our Receive
/// Maximum, follows each identifier, and puts acknowledgements in order.
///
/// Report packets with [`on_publish`](Self::on_publish) and [`on_pubrel`](Self::on_pubrel), and
/// finished messages with [`acknowledge`](Self::acknowledge). After each, write what
/// [`ack_due`](Self::ack_due) gives and report it with [`sent_ack`](Self::sent_ack). A caller that
/// builds its own acknowledgements, or only watches, needs just the `on_` and `sent_` methods.
/// Between connections call [`disconnect`](Self::disconnect) and then [`open`](Self::open).
///
/// ```
/// use mqtt5_flow::{Arrival, Delivery, Fixed, PacketId, ReasonCode, ReceiveMaximum, Receiver};
///
/// let mut receiver = Receiver::<Fixed<8>>::new(Some(ReceiveMaximum::from_wire(8)?))?;
/// if let Arrival::New(ticket) = receiver.on_publish(Delivery::AtLeastOnce(PacketId::MIN))? {
///     receiver.acknowledge(ticket, ReasonCode::SUCCESS)?;
/// }
/// assert_eq!(receiver.allowance(), 7);
/// while let Some(ack) = receiver.ack_due() {
///     receiver.sent_ack(&ack)?;
/// }
/// assert_eq!(receiver.allowance(), 8);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Receiver<S: Storage> {
    table: Table<Step, S>,
    /// Until the connection is open, it has the limit that no sender can overrun.
    quota: ReceiveQuota,
    untracked: Untracked,
    /// Counts connections, to tell old tickets from current ones.
    connection: u32,
    open: bool,
    paused: bool,
    /// The connection has exchanges that began before we saw it.
    mid_stream: bool,
}

impl<S: Storage> Receiver<S> {
    /// The receiver of an open connection on which we announced this Receive Maximum, or none.
    ///
    /// # Errors
    ///
    /// The limit is above the storage. An absent limit is 65,535.
    pub const fn new(limit: Option<ReceiveMaximum>) -> Result<Self, Misuse> {
        if let Err(misuse) = Self::check_limit(limit) {
            return Err(misuse);
        }
        let mut receiver = Self::disconnected();
        receiver.quota = ReceiveQuota::new(limit);
        receiver.open = true;
        Ok(receiver)
    }

    /// A receiver with no connection yet. What comes before [`open`](Self::open) is counted, and
    /// judged against no limit.
    #[must_use]
    pub const fn disconnected() -> Self {
        Self {
            table: Table::NEW,
            quota: ReceiveQuota::new(None),
            untracked: Untracked::NONE,
            connection: 0,
            open: false,
            paused: false,
            mid_stream: false,
        }
    }

    /// A ledger that joins a running connection. It counts the deliveries that it sees and accepts
    /// acknowledgements of those that it did not. It knows no limit unless [`open`](Self::open)
    /// supplies one.
    #[must_use]
    pub const fn mid_stream() -> Self {
        let mut receiver = Self::disconnected();
        receiver.mid_stream = true;
        receiver
    }

    pub(crate) const fn check_limit(limit: Option<ReceiveMaximum>) -> Result<(), Misuse> {
        let (limit, capacity) = (ReceiveMaximum::in_force(limit), Table::<Step, S>::CAPACITY);
        if limit.to_wire() <= capacity {
            Ok(())
        } else {
            Err(Misuse::LimitAboveStorage { limit, capacity })
        }
    }

    /// The limit in force, once the connection is open.
    #[must_use]
    pub const fn limit(&self) -> Option<ReceiveMaximum> {
        if self.open {
            Some(self.quota.limit())
        } else {
            None
        }
    }

    /// How many more QoS 1 and QoS 2 PUBLISH packets the peer may send. An unknown limit counts
    /// as 65,535.
    #[must_use]
    pub const fn allowance(&self) -> u16 {
        self.quota.allowance()
    }

    /// How many deliveries came on this connection and still take the peer's quota.
    #[must_use]
    pub const fn outstanding(&self) -> u16 {
        self.quota.outstanding()
    }

    /// Of those, the tracked one for which the peer's last packet is the oldest.
    #[must_use]
    pub fn oldest(&self) -> Option<PacketId> {
        self.table
            .iter()
            .find(|entry| !entry.state.is_carried())
            .map(|entry| entry.id)
    }

    /// Whether the peer may send a PUBLISH now, as far as this side can tell.
    ///
    /// # Errors
    ///
    /// Our limit is used up.
    pub const fn can_send(&self, qos: QoS) -> Result<(), Blocked> {
        if self.allowance() > 0 || matches!(qos, QoS::AtMostOnce) {
            return Ok(());
        }
        Err(Blocked::ReceiveMaximum(self.quota.limit()))
    }

    /// Whether acknowledgements are being held back.
    #[must_use]
    pub const fn is_paused(&self) -> bool {
        self.paused
    }

    /// Holds all acknowledgements back, on later connections too, so the peer stops once its quota
    /// is spent. MQTT has no other way: the limit cannot change while a connection lasts.
    pub const fn pause(&mut self) {
        self.paused = true;
    }

    /// Lets acknowledgements fall due again.
    pub const fn resume(&mut self) {
        self.paused = false;
    }

    /// A PUBLISH came.
    ///
    /// # Errors
    ///
    /// An overrun, which is counted all the same and has a [`Violation::arrival`]; or an
    /// identifier in use, which is ignored.
    #[inline]
    pub fn on_publish(&mut self, delivery: Delivery) -> Result<Arrival, Violation> {
        let (id, step) = match delivery {
            Delivery::AtMostOnce => return Ok(Arrival::AtMostOnce),
            Delivery::AtLeastOnce(id) => (id, Step::HeldQos1),
            Delivery::ExactlyOnce(id) => (id, Step::HeldQos2),
        };
        let arrival = match self.table.push(id, step) {
            Ok(()) => Arrival::New(self.new_ticket(id)),
            Err(PushError::Full) => {
                self.untracked.on_publish();
                Arrival::Untracked
            }
            Err(PushError::InUse(entry)) => {
                let arrival = self.on_repeat(entry, delivery.qos())?;
                if !entry.state.is_carried() {
                    return Ok(arrival);
                }
                arrival
            }
        };
        self.quota
            .on_publish(delivery.qos())
            .map_err(|overrun| overrun.with_arrival(arrival))?;
        Ok(arrival)
    }

    fn on_repeat(&mut self, entry: Entry<Step>, qos: QoS) -> Result<Arrival, Violation> {
        match (qos, entry.state) {
            // The PUBREC that is still to come answers both copies.
            (QoS::ExactlyOnce, Step::HeldQos2 | Step::PubrecDue(_) | Step::PubrecDueAgain) => {
                Ok(Arrival::Repeat)
            }
            (QoS::ExactlyOnce, Step::AwaitPubrel | Step::CarriedAwaitPubrel) => {
                self.table.requeue(entry, Step::PubrecDueAgain);
                Ok(Arrival::Repeat)
            }
            (QoS::ExactlyOnce, Step::CarriedHeld) => {
                self.table.requeue(entry, Step::HeldQos2);
                Ok(Arrival::Redelivered(self.new_ticket(entry.id)))
            }
            _ => Err(Violation::new(ViolationKind::PacketIdInUse(entry.id))),
        }
    }

    /// A PUBREL came. It frees nothing: the PUBCOMP does (3.3.4).
    ///
    /// # Errors
    ///
    /// The message has had no successful PUBREC, or a PUBREL has come already.
    pub fn on_pubrel(&mut self, packet_id: PacketId) -> Result<Completion, Violation> {
        let Some(entry) = self.table.get(packet_id) else {
            return Ok(Completion::Immediate(self.untracked.on_pubrel(packet_id)));
        };
        let step = match entry.state {
            Step::AwaitPubrel | Step::PubrecDueAgain => Step::PubcompDue,
            Step::CarriedAwaitPubrel => Step::CarriedPubcompDue,
            _ => {
                return Err(Violation::new(ViolationKind::WrongAck {
                    ack: AckKind::Pubrel,
                    packet_id,
                }));
            }
        };
        self.table.requeue(entry, step);
        Ok(Completion::Queued)
    }

    /// The ticket of a message that awaits [`acknowledge`](Self::acknowledge), for a caller that
    /// keeps only identifiers and drops them itself when the connection ends.
    #[must_use]
    pub fn ticket(&self, id: PacketId) -> Option<Ticket> {
        let held = matches!(self.table.get(id)?.state, Step::HeldQos1 | Step::HeldQos2);
        held.then(|| self.new_ticket(id))
    }

    /// The application accepts a message, or refuses it with a code of 0x80 or above. Messages may
    /// finish in any order; the answer falls due after those of earlier messages.
    ///
    /// # Errors
    ///
    /// The ticket is from an earlier connection or was used, or the code cannot answer a PUBLISH.
    #[inline]
    pub fn acknowledge(&mut self, ticket: Ticket, code: ReasonCode) -> Result<(), Misuse> {
        let id = ticket.packet_id;
        if ticket.connection != self.connection {
            return Err(Misuse::StaleAck(id));
        }
        if !code.answers_publish() {
            return Err(Misuse::ReasonCode(code));
        }
        let entry = self.table.get(id).ok_or(Misuse::AlreadyAcknowledged(id))?;
        let step = match entry.state {
            Step::HeldQos1 => Step::PubackDue(code),
            Step::HeldQos2 => Step::PubrecDue(code),
            _ => return Err(Misuse::AlreadyAcknowledged(id)),
        };
        self.table.update(entry, step);
        Ok(())
    }

    /// The PUBACK, PUBREC or PUBCOMP to send now. The first two follow the order in which their
    /// messages came (MQTT-4.6.0-2, MQTT-4.6.0-3). Nothing is due while paused or before CONNACK.
    #[inline]
    #[must_use]
    pub fn ack_due(&self) -> Option<Ack<'static>> {
        if self.paused || !(self.open || self.mid_stream) {
            return None;
        }
        let entry = self
            .table
            .first(Queue::Release)
            .or_else(|| self.table.first(Queue::Publish))?;
        entry.state.ack_due(entry.id)
    }

    /// A PUBACK, PUBREC or PUBCOMP went out, whether or not it came from
    /// [`ack_due`](Self::ack_due). The exchange is over if [`Ack::returns_quota`].
    ///
    /// # Errors
    ///
    /// No exchange on this connection called for it.
    #[inline]
    pub fn sent_ack(&mut self, ack: &Ack<'_>) -> Result<(), Misuse> {
        let Some(entry) = self.table.get(ack.packet_id) else {
            return self.sent_untracked_ack(ack);
        };
        match (entry.state, ack.kind, ack.returns_quota()) {
            (Step::HeldQos1 | Step::PubackDue(_), AckKind::Puback, _)
            | (Step::HeldQos2 | Step::PubrecDue(_) | Step::PubrecDueAgain, AckKind::Pubrec, true)
            | (Step::PubcompDue, AckKind::Pubcomp, _) => {
                self.table.remove(entry);
                self.quota.sent_ack(ack);
            }
            (
                Step::HeldQos2 | Step::PubrecDue(_) | Step::PubrecDueAgain,
                AckKind::Pubrec,
                false,
            ) => {
                self.table.update(entry, Step::AwaitPubrel);
            }
            // A caller may answer each copy of a repeated PUBLISH.
            (Step::AwaitPubrel | Step::PubcompDue, AckKind::Pubrec, false) => {}
            (Step::CarriedPubcompDue, AckKind::Pubcomp, _) => self.table.remove(entry),
            (step, ..) if step.is_carried() => return Err(Misuse::StaleAck(entry.id)),
            _ => {
                return Err(Misuse::WrongAck {
                    ack: ack.kind,
                    packet_id: entry.id,
                });
            }
        }
        Ok(())
    }

    fn sent_untracked_ack(&mut self, ack: &Ack<'_>) -> Result<(), Misuse> {
        match self.untracked.sent_ack(ack) {
            Some(Owner::ThisConnection) => self.quota.sent_ack(ack),
            None if !self.mid_stream => {
                return Err(Misuse::NotOutstanding {
                    ack: ack.kind,
                    packet_id: ack.packet_id,
                });
            }
            Some(Owner::EarlierConnection) | None => {}
        }
        Ok(())
    }

    const fn new_ticket(&self, packet_id: PacketId) -> Ticket {
        Ticket {
            packet_id,
            connection: self.connection,
        }
    }
}
