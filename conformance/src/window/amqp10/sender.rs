//! The end that spends credit.

use amqp10_flow::wire::Performative;
use amqp10_flow::{self as amqp, Attach, Disposition, Role, Serial, Transfer, Violation};

use super::{End, HANDLE};
use crate::Storage;
use crate::table::Table;
use crate::window::{self, Delivery, DeliveryId, Endpoint, NotDue, Outcome, Window};

/// Sends unsettled, unless the caller sets `settled` on a delivery's first frame before reporting
/// it as sent. A delivery may be split over several frames, but not aborted or settled midway.
///
/// A delivery that ends as `modified`, or with no outcome, counts as [`Outcome::Released`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sender<S: Storage> {
    end: End<amqp::Sender, S::Amqp10>,
    start: Serial,
    /// The drain that the receiver last asked for may be answered.
    is_dry: bool,
    /// The latest delivery began unsettled.
    is_tracked: bool,
    /// The ranges that a receiver which settles second waits for us to settle (section 2.8.3).
    to_settle: Table<(Serial, Option<Serial>, amqp::Outcome), S>,
}

impl<S: Storage> Sender<S> {
    /// An end with no session yet, whose counters start at 0.
    #[must_use]
    pub const fn new() -> Self {
        Self::starting_at(Serial::new(0))
    }

    /// The same, with the transfer-id and the delivery-count starting at `start`.
    #[must_use]
    pub const fn starting_at(start: Serial) -> Self {
        let end = End::new(start, amqp::Sender::new());
        Self {
            end,
            start,
            is_dry: false,
            is_tracked: false,
            to_settle: Table::NEW,
        }
    }

    fn link(&self) -> &amqp::Sender {
        self.end.machine.link()
    }

    fn settlement_due(&self) -> Option<Performative<'static>> {
        let (first, last, outcome) = self.to_settle.front()?;
        Some(Performative::Disposition(Disposition {
            last,
            ..Disposition::settle(Role::Sender, first, outcome)
        }))
    }

    fn sent_transfer(&mut self, transfer: &Transfer<'_>) -> Result<Option<Delivery>, NotDue> {
        let settles_midway =
            self.link().is_mid_delivery() && self.is_tracked && transfer.settled == Some(true);
        if transfer.aborted || settles_midway {
            return Err(NotDue);
        }
        let part = self
            .end
            .machine
            .sent_transfer(transfer)
            .map_err(|_| NotDue)?;
        self.is_tracked = !part.is_settled();
        let delivery = if part.is_settled() {
            Delivery::Presettled
        } else {
            Delivery::Unsettled(delivery_id(part.delivery()))
        };
        Ok(part.is_first().then_some(delivery))
    }

    fn on_disposition(
        &mut self,
        disposition: &Disposition<'_>,
        mut settled: impl FnMut(DeliveryId, Outcome),
    ) -> Result<(), Violation> {
        let outcome = match disposition.outcome() {
            Some(amqp::Outcome::Accepted) => Outcome::Accepted,
            Some(amqp::Outcome::Rejected) => Outcome::Rejected,
            _ => Outcome::Released,
        };
        let awaits_us = disposition.role == Role::Receiver
            && !disposition.settled
            && self
                .end
                .machine
                .unsettled()
                .covered_by(disposition)
                .next()
                .is_some();
        // Deliveries wait behind this queue, so it has room for all that are unsettled.
        let we_settle = disposition.outcome().is_some_and(|outcome| {
            awaits_us
                && self
                    .to_settle
                    .push(0, (disposition.first, disposition.last, outcome))
                    .is_some()
        });
        let disposition = Disposition {
            settled: disposition.settled || we_settle,
            ..*disposition
        };
        self.end.machine.on_disposition(&disposition, |delivery| {
            settled(delivery_id(delivery), outcome);
        })
    }
}

fn delivery_id(delivery: amqp::Delivery) -> DeliveryId {
    DeliveryId(delivery.id().get().into())
}

impl<S: Storage> Default for Sender<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Storage> Endpoint for Sender<S> {
    type Frame<'a> = Performative<'a>;
    type Violation = Violation;

    fn frame_due(&self) -> Option<Performative<'static>> {
        let may_have_more =
            self.link().is_draining() && self.link().allowance() > 0 && !self.is_dry;
        let handshake = self
            .end
            .handshake_due(Attach::sender("", HANDLE, self.start));
        handshake
            .or_else(|| self.settlement_due())
            .or_else(|| self.end.flow_due(may_have_more))
    }

    fn sent(&mut self, frame: &Performative<'_>) -> Result<Option<Delivery>, NotDue> {
        match frame {
            Performative::Transfer(transfer) => return self.sent_transfer(transfer),
            // Any other disposition would end a delivery with nobody told.
            Performative::Disposition(_) if self.settlement_due() != Some(*frame) => {
                return Err(NotDue);
            }
            _ => self.end.sent(frame, |_| {}).map_err(|_| NotDue)?,
        }
        if matches!(frame, Performative::Disposition(_)) {
            self.to_settle
                .first()
                .map(|slot| self.to_settle.remove(slot));
        }
        self.is_dry &= self.link().is_draining();
        Ok(None)
    }

    fn disconnected(&mut self) {
        *self = Self::starting_at(self.start);
    }
}

impl<S: Storage> window::Sender for Sender<S> {
    fn allowance(&self) -> Window {
        Window::room_for(if self.is_dry {
            0
        } else {
            self.end.machine.allowance()
        })
    }

    fn delivery_due(&self, _: Option<DeliveryId>) -> Option<Performative<'static>> {
        let machine = &self.end.machine;
        let is_busy = self.is_dry || self.link().is_mid_delivery() || self.to_settle.count() > 0;
        (!is_busy && machine.can_send().is_ok()).then(|| {
            Performative::Transfer(Transfer::new(
                HANDLE,
                machine.session().next_delivery_id(),
                &[],
            ))
        })
    }

    fn on_frame(
        &mut self,
        frame: &Performative<'_>,
        mut settled: impl FnMut(DeliveryId, Outcome),
    ) -> Result<(), Violation> {
        match frame {
            Performative::Disposition(disposition) => {
                return self.on_disposition(disposition, settled);
            }
            Performative::Flow(flow) if flow.handle.is_some() => self.is_dry = false,
            _ => {}
        }
        self.end.on_frame(frame, |delivery| {
            settled(delivery_id(delivery), Outcome::Released);
        })
    }

    /// False while the session window is shut, so that it is not taken for an empty queue.
    fn is_draining(&self) -> bool {
        self.link().is_draining() && self.allowance() != Window::Stopped
    }

    fn finish_drain(&mut self) {
        self.is_dry = self.link().is_draining();
    }
}
