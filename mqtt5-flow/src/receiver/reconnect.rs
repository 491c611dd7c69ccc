//! The receiver from one connection to the next.

use super::{Receiver, Untracked};
use crate::{
    Misuse, PacketId, ReceiveMaximum, ReceiveQuota, Session, SessionError, Storage, session,
};

impl<S: Storage> Receiver<S> {
    /// A successful CONNACK came or went, and we announced this Receive Maximum, or none. With a
    /// new session, `discarded` hears of each exchange that earlier connections left. A server
    /// that has such exchanges calls this before it reports the connection's first PUBLISH.
    ///
    /// # Errors
    ///
    /// The connection is already open, or the limit is above the storage.
    pub fn open(
        &mut self,
        limit: Option<ReceiveMaximum>,
        session: Session,
        mut discarded: impl FnMut(PacketId),
    ) -> Result<(), Misuse> {
        if self.open {
            return Err(Misuse::Handshake);
        }
        Self::check_limit(limit)?;
        if session == Session::New {
            self.table.retain(|id, step| {
                if step.is_carried() {
                    discarded(id);
                    return None;
                }
                Some(step)
            });
        }
        self.quota.set_limit(ReceiveMaximum::in_force(limit));
        self.open = true;
        Ok(())
    }

    /// The connection ended, and with it every [`Ticket`](super::Ticket). QoS 2 messages that were
    /// not refused keep their identifiers. `discarded` hears of the other tracked messages, which
    /// are new if they come again.
    pub fn disconnect(&mut self, mut discarded: impl FnMut(PacketId)) {
        self.table.retain(|id, step| {
            let carried = step.carried();
            if carried.is_none() {
                discarded(id);
            }
            carried
        });
        self.quota = ReceiveQuota::new(None);
        self.untracked = Untracked::NONE;
        self.connection = self.connection.wrapping_add(1);
        (self.open, self.mid_stream) = (false, false);
    }

    /// How many bytes [`export_session`](Self::export_session) writes: 11, and 3 an identifier.
    #[must_use]
    pub fn session_len(&self) -> usize {
        session::exported_len(&self.table)
    }

    /// Writes the identifiers of the accepted QoS 2 messages in a form that this and every later
    /// release can import, and gives its length. A message that the application has not yet
    /// acknowledged is left out, so after an import it comes as new.
    ///
    /// # Errors
    ///
    /// `out` is too small.
    pub fn export_session(&self, out: &mut [u8]) -> Result<usize, SessionError> {
        session::export(&self.table, self.connection, out)
    }

    /// A disconnected receiver with an exported session, from storage of any kind or size.
    ///
    /// # Errors
    ///
    /// `data` is not exactly a receiver's session, or the storage cannot hold it.
    pub fn import_session(data: &[u8]) -> Result<Self, SessionError> {
        let mut receiver = Self::disconnected();
        receiver.connection = session::import(&mut receiver.table, data)?.wrapping_add(1);
        Ok(receiver)
    }
}
