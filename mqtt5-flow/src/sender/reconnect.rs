//! The sender from one connection to the next.

use super::{Resend, Sender, Step};
use crate::{
    Blocked, Delivery, Misuse, PacketId, QoS, ReceiveMaximum, SendError, Session, SessionError,
    Storage, session, table::Queue,
};

impl<S: Storage> Sender<S> {
    /// Our CONNECT went out. A client with nothing carried over may now send one message without
    /// waiting for CONNACK, since no limit is below 1 (3.3.4).
    pub const fn sent_connect(&mut self) {
        if self.outstanding() == 0 {
            self.quota.sent_connect();
        }
    }

    /// A successful CONNACK came or went, and the peer announced this Receive Maximum, or none.
    /// With a new session, `discarded` hears of each exchange that earlier connections left.
    ///
    /// # Errors
    ///
    /// The connection is already open.
    pub fn open(
        &mut self,
        peer_limit: Option<ReceiveMaximum>,
        session: Session,
        mut discarded: impl FnMut(PacketId),
    ) -> Result<(), Misuse> {
        if self.peer_limit().is_some() {
            return Err(Misuse::Handshake);
        }
        // With anything carried over no PUBLISH went early, so all of the quota is the session's.
        if session == Session::New && self.resend_plan().next().is_some() {
            self.table.retain(|id, step| match step.resend(id) {
                Some(_) => {
                    discarded(id);
                    None
                }
                None => Some(step),
            });
            self.resends = 0;
            self.quota.disconnect();
        }
        self.quota.open(peer_limit);
        Ok(())
    }

    /// The connection ended. The quota starts afresh, unfinished exchanges keep their identifiers
    /// and their order, and unanswered requests are forgotten.
    pub fn disconnect(&mut self) {
        self.quota.disconnect();
        (self.resends, self.request) = (0, None);
        self.table.retain(|_, step| {
            let carried = step.carried()?;
            if carried == Step::ResendPubrel {
                self.quota.carry_over(1);
            } else {
                self.resends = self.resends.saturating_add(1);
            }
            Some(carried)
        });
    }

    /// All that is still to be resent, in the order it was first sent. The limit may let only part
    /// of it go at once: [`pubrel_due`](Self::pubrel_due) and [`resend_due`](Self::resend_due) give
    /// each packet when it may.
    pub fn resend_plan(&self) -> impl Iterator<Item = Resend> {
        self.table
            .iter()
            .filter_map(|entry| entry.state.resend(entry.id))
    }

    /// The PUBLISH to resend now, with DUP set, if one waits and there is quota for it.
    #[must_use]
    pub fn resend_due(&self) -> Option<Delivery> {
        let entry = self.table.first(Queue::Publish)?;
        self.quota.can_send(QoS::AtLeastOnce).ok()?;
        match entry.state.resend(entry.id)? {
            Resend::Publish(delivery) => Some(delivery),
            Resend::Pubrel(_) => None,
        }
    }

    /// Gives up the next PUBLISH to resend, as if it had been delivered. A server does this with
    /// one above the new connection's Maximum Packet Size (MQTT-3.1.2-25).
    ///
    /// # Errors
    ///
    /// `id` is not that of the next PUBLISH to resend.
    pub fn skip_resend(&mut self, id: PacketId) -> Result<(), Misuse> {
        let next = self
            .table
            .first(Queue::Publish)
            .filter(|entry| entry.id == id);
        self.table.remove(next.ok_or(Misuse::NotNextResend(id))?);
        self.resends = self.resends.saturating_sub(1);
        Ok(())
    }

    pub(super) fn resent(
        &mut self,
        delivery: Delivery,
        id: PacketId,
        step: Step,
    ) -> Result<(), SendError> {
        if self.is_free(id) {
            return Err(Blocked::Resend.into());
        }
        let entry = self
            .table
            .get(id)
            .filter(|entry| entry.state.resend(id) == Some(Resend::Publish(delivery)));
        let entry = entry.ok_or(Misuse::PacketIdInUse(id))?;
        if self.resend_due() != Some(delivery) {
            return Err(Misuse::NotNextResend(id).into());
        }
        self.table.update(entry, step);
        self.resends = self.resends.saturating_sub(1);
        Ok(())
    }

    /// How many bytes [`export_session`](Self::export_session) writes: 11, and 3 an exchange.
    #[must_use]
    pub fn session_len(&self) -> usize {
        session::exported_len(&self.table)
    }

    /// Writes the unfinished exchanges in a form that this and every later release can import, and
    /// gives its length. The cap and the messages themselves are the caller's to store.
    ///
    /// # Errors
    ///
    /// `out` is too small.
    pub fn export_session(&self, out: &mut [u8]) -> Result<usize, SessionError> {
        session::export(&self.table, self.next_id.to_wire().into(), out)
    }

    /// A disconnected sender with an exported session, from storage of any kind or size.
    ///
    /// # Errors
    ///
    /// `data` is not exactly a sender's session, or the storage cannot hold it.
    pub fn import_session(data: &[u8]) -> Result<Self, SessionError> {
        let mut sender = Self::disconnected();
        let next_id = u16::try_from(session::import(&mut sender.table, data)?).ok();
        sender.next_id = next_id
            .and_then(PacketId::from_wire)
            .ok_or(SessionError::IllegalValue(session::COUNTER_OFFSET))?;
        sender.disconnect();
        Ok(sender)
    }
}
