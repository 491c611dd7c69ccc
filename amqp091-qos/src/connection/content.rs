//! Follows a message through its frames (section 4.2.6): a method, a header, and as many body
//! frames as make up the header's size.

use super::event::{Event, Message};
use crate::{Violation, ViolationKind};

const STRAY: Violation = Violation::new(ViolationKind::StrayContent);

/// One direction of one channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Content {
    message: Option<Message>,
    /// The octets still to come, or 0 before the header.
    left: u64,
}

impl Content {
    pub(super) const IDLE: Self = Self {
        message: None,
        left: 0,
    };

    pub(super) const fn is_idle(&self) -> bool {
        self.message.is_none()
    }

    #[inline]
    pub(super) const fn begin(&mut self, message: Message) -> Event {
        (self.message, self.left) = (Some(message), 0);
        Event::Began(message)
    }

    #[inline]
    pub(super) fn header(&mut self, body_size: u64) -> Result<Event, Violation> {
        self.advance(Some(body_size).filter(|_| self.left == 0))
    }

    #[inline]
    pub(super) fn body(&mut self, len: u64) -> Result<Event, Violation> {
        self.advance(self.left.checked_sub(len).filter(|_| self.left != 0))
    }

    #[inline]
    fn advance(&mut self, left: Option<u64>) -> Result<Event, Violation> {
        let (message, left) = self.message.zip(left).ok_or(STRAY)?;
        self.left = left;
        if left > 0 {
            return Ok(Event::Continued(message));
        }
        self.message = None;
        Ok(Event::Completed(message))
    }
}
