//! Transfers, which only one role sends and only the other receives.

use crate::blocked::refusal;
use crate::{
    Blocked, Endpoint, Part, Receiver, SendError, Sender, Storage, Transfer, Violation,
    ViolationKind as Kind,
};

impl<S: Storage> Endpoint<Sender, S> {
    /// How many more deliveries of one frame each the credit and the session window let through.
    #[must_use]
    pub fn allowance(&self) -> u32 {
        let frames = self
            .session
            .can_send()
            .map_or(0, |()| self.session.remote_incoming_window());
        self.link
            .allowance()
            .min(frames.saturating_sub(self.link.is_mid_delivery().into()))
    }

    /// Whether the next transfer frame may be sent.
    ///
    /// # Errors
    /// The first limit that binds: attachment, credit, the session window, then storage. Storage
    /// does not hold back a pre-settled delivery.
    #[inline]
    pub fn can_send(&self) -> Result<(), Blocked> {
        self.check_windows()?;
        if self.link.needs_storage() && self.unsettled.is_full() {
            return Err(Blocked::StorageFull);
        }
        Ok(())
    }

    /// Our transfer frame went out. Number a new delivery with
    /// [`Session::next_delivery_id`](crate::Session::next_delivery_id).
    ///
    /// # Errors
    /// The endpoint is blocked, the frame breaks a rule of section 2.7.5, or its id does not rise.
    #[inline]
    pub fn sent_transfer(&mut self, transfer: &Transfer<'_>) -> Result<Part, SendError> {
        self.check_windows()?;
        let part = self.link.check_transfer(transfer)?;
        self.unsettled.record(part).map_err(refusal)?;
        self.session.sent_transfer(transfer)?;
        self.link.count_transfer(transfer, &part);
        Ok(part)
    }

    /// A transfer frame arrived, although the peer is the link's receiver. It uses the session
    /// window all the same.
    ///
    /// # Errors
    /// Always, unless our `end` had an error and the frame is to be dropped (section 2.5.4).
    pub fn on_transfer(&mut self, transfer: &Transfer<'_>) -> Result<(), Violation> {
        if !self.session.admits()? {
            return Ok(());
        }
        self.session.on_transfer()?;
        self.check_peer_handle(transfer.handle)
            .map_err(|violation| violation.kind().applied())?;
        Err(Kind::WrongRole.applied())
    }

    #[inline]
    fn check_windows(&self) -> Result<(), Blocked> {
        match self.session.can_send() {
            Err(Blocked::NotAttached) => Err(Blocked::NotAttached),
            session => self.link.can_send().and(session),
        }
    }
}

impl<S: Storage> Endpoint<Receiver, S> {
    /// How many more deliveries of one frame each the credit and the session window let through.
    #[must_use]
    pub fn allowance(&self) -> u32 {
        self.link.allowance().min(self.session.incoming_window())
    }

    /// A transfer frame arrived. It uses the session window whatever the link makes of it.
    ///
    /// `None` means that our `end` had an error, and the frame is to be dropped (section 2.5.4).
    ///
    /// # Errors
    /// The session's violation, or else the link's, or else that the delivery cannot be tracked
    /// and so is not outstanding. [`Violation::part`] tells whether the link counted the frame.
    #[inline]
    pub fn on_transfer(&mut self, transfer: &Transfer<'_>) -> Result<Option<Part>, Violation> {
        if !self.session.admits()? {
            return Ok(None);
        }
        let session = self.session.on_transfer();
        let link = self
            .check_peer_handle(transfer.handle)
            .and_then(|()| self.link.on_transfer(transfer));
        let part = link.map_or_else(|violation| violation.part(), Some);
        let tracked = part.map_or(Ok(()), |part| self.track(part));
        match session.and(link).and(tracked) {
            Ok(()) => Ok(part),
            Err(violation) => Err(violation.kind().applied().with_part(part)),
        }
    }

    #[inline]
    fn track(&mut self, part: Part) -> Result<(), Violation> {
        self.unsettled.record(part).map_err(|untracked| {
            // The link has just counted it, so this cannot fail.
            self.link.release(part.delivery().id()).ok();
            Kind::Untracked(untracked).applied()
        })
    }
}
