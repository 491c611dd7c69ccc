//! Whether a link is attached, at each of its ends (sections 2.6.3 to 2.6.6).

use crate::{Detach, Handle, Misuse, ViolationKind as Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    New,
    Attached,
    Detached,
    /// Ours only: detached with an error.
    Failed,
    /// Ours only: the peer has detached and attached again, and our detach is still owed.
    Overtaken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Attachment {
    handle: Handle,
    ours: Stage,
    peers: Stage,
}

impl Attachment {
    pub(crate) const NEW: Self = Self {
        handle: Handle(0),
        ours: Stage::New,
        peers: Stage::New,
    };

    /// Our handle, while we may send flows with it: pipelined ones too.
    #[inline]
    pub(crate) const fn handle(self) -> Option<Handle> {
        match (self.ours, self.peers) {
            (Stage::Attached, Stage::New | Stage::Attached) => Some(self.handle),
            _ => None,
        }
    }

    #[inline]
    pub(crate) const fn is_attached(self) -> bool {
        matches!((self.ours, self.peers), (Stage::Attached, Stage::Attached))
    }

    pub(crate) const fn we_attached(self) -> bool {
        !matches!(self.ours, Stage::New | Stage::Overtaken)
    }

    #[inline]
    pub(crate) const fn peer_attached(self) -> bool {
        !matches!(self.peers, Stage::New)
    }

    /// Whether the next attach, from either end, starts the counters afresh.
    pub(crate) const fn is_over(self) -> bool {
        matches!(self.peers, Stage::Detached)
    }

    /// Whether the peer may send a flow or a transfer.
    #[inline]
    pub(crate) const fn admit(self) -> Result<(), Kind> {
        match (self.ours, self.peers) {
            (Stage::Failed, Stage::Attached) => Err(Kind::ErrantLink),
            (_, Stage::Attached) => Ok(()),
            _ => Err(Kind::UnattachedHandle),
        }
    }

    /// Whether we may send a frame with `handle`.
    #[inline]
    pub(crate) fn check_handle(self, handle: Handle) -> Result<(), Misuse> {
        if self.ours == Stage::Attached && handle == self.handle {
            Ok(())
        } else {
            Err(Kind::UnattachedHandle.into())
        }
    }

    pub(crate) const fn on_attach(&mut self) -> Result<(), Kind> {
        self.ours = match (self.ours, self.peers) {
            (_, Stage::Attached) => return Err(Kind::HandleInUse),
            (Stage::Attached | Stage::Overtaken, Stage::Detached) => Stage::Overtaken,
            (_, Stage::Detached) => Stage::New,
            (ours, _) => ours,
        };
        self.peers = Stage::Attached;
        Ok(())
    }

    pub(crate) const fn on_detach(&mut self) -> Result<(), Kind> {
        if !matches!(self.peers, Stage::Attached) {
            return Err(Kind::UnattachedHandle);
        }
        self.peers = Stage::Detached;
        Ok(())
    }

    /// True if this starts a new attachment, and does not answer the peer's.
    pub(crate) fn sent_attach(&mut self, handle: Handle) -> Result<bool, Misuse> {
        let again = match self.ours {
            Stage::New => false,
            Stage::Attached | Stage::Overtaken => return Err(Kind::HandleInUse.into()),
            Stage::Detached | Stage::Failed if self.is_over() => true,
            Stage::Detached | Stage::Failed => return Err(Misuse::StillDetaching),
        };
        let peers = if again { Stage::New } else { self.peers };
        *self = Self {
            handle,
            ours: Stage::Attached,
            peers,
        };
        Ok(again)
    }

    pub(crate) fn sent_detach(&mut self, detach: &Detach<'_>) -> Result<(), Misuse> {
        self.ours = match self.ours {
            Stage::Overtaken if detach.handle == self.handle => Stage::New,
            _ => {
                self.check_handle(detach.handle)?;
                if detach.error.is_some() {
                    Stage::Failed
                } else {
                    Stage::Detached
                }
            }
        };
        Ok(())
    }
}
