//! The receiver from one connection to the next.

use super::{flags::Flags, ledger::Receiver, step::Step, untracked::Untracked};
use crate::{
    Misuse, PacketId, ReceiveMaximum, ReceiveQuota, SendError, Session, SessionError, Storage,
    session,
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
        discarded: impl FnMut(PacketId),
    ) -> Result<(), Misuse> {
        if self.limit().is_some() {
            return Err(Misuse::Handshake);
        }
        Self::check_limit(limit)?;
        self.open_under(limit, session, discarded);
        Ok(())
    }

    /// Opens under any limit. What the storage cannot hold will be untracked.
    pub(crate) fn open_under(
        &mut self,
        limit: Option<ReceiveMaximum>,
        session: Session,
        mut discarded: impl FnMut(PacketId),
    ) {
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
        self.flags.set(Flags::OPEN, true);
    }

    /// Drops the exchange with this identifier if an earlier connection left it, and says whether.
    pub(crate) fn discard_carried(&mut self, id: PacketId) -> bool {
        let carried = self.table.get(id).filter(|entry| entry.state.is_carried());
        carried.map(|entry| self.table.remove(entry)).is_some()
    }

    /// Takes over a QoS 2 message from your own session store: one that was accepted on an earlier
    /// connection and awaits its PUBREL. If its PUBLISH comes again, it is a repeat.
    ///
    /// # Errors
    ///
    /// The identifier is in use, or the storage is full.
    pub fn adopt(&mut self, id: PacketId) -> Result<(), SendError> {
        self.table
            .push(id, Step::CarriedAwaitPubrel)
            .map_err(SendError::from)
    }

    /// The connection ended, and with it every [`Ticket`](crate::Ticket). QoS 2 messages that were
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
        self.flags.set(Flags::OPEN, false);
        self.flags.set(Flags::MID_STREAM, false);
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
