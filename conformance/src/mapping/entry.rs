//! What is known of one system's setting, and how a product's number is read and written.

use core::fmt;

use super::{Mapped, Remedy, Value, ValueError};
use crate::Window;

/// What a setting counts. Equal numbers of different kinds do not behave alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Deliveries that may still be sent. Only a new grant gives it back.
    Credit,
    /// Messages sent and not yet acknowledged.
    Unacknowledged,
    /// Messages that the client holds and has not yet handed to the application.
    Buffer,
    /// Messages that one call returns.
    Batch,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Credit => "is credit, which is spent and must be granted again",
            Self::Unacknowledged => {
                "bounds unacknowledged messages, and reopens on acknowledgement"
            }
            Self::Buffer => "bounds the client's buffer, not what is unacknowledged",
            Self::Batch => "bounds one call's batch, not what is fetched or unacknowledged",
        })
    }
}

/// Everything known about a system but its spellings.
pub(super) struct Entry {
    pub name: &'static str,
    pub setting: &'static str,
    pub kind: Kind,
    pub reading: Reading,
}

pub(super) enum Reading {
    LinkCredit,
    ReceiveMaximum,
    Prefetch,
    Product(Product),
}

type Meaning = Result<Window, ValueError>;

pub struct Product {
    pub absent: Meaning,
    pub zero: Meaning,
    pub negative: Meaning,
    /// From 1 to this, a number is a count.
    pub largest: u32,
    /// The numbers above `largest`. Each span gives its last number, and the rest are refused.
    pub above: &'static [(u32, Meaning)],
}

impl Product {
    pub fn read(&self, value: Value) -> Meaning {
        let Value::Number(number) = value else {
            return self.absent;
        };
        match u32::try_from(number) {
            Ok(0) => self.zero,
            Ok(count) if count <= self.largest => up_to(count),
            Ok(count) => {
                let span = self.above.iter().find(|(last, _)| count <= *last);
                span.map_or(REFUSED, |(_, meaning)| *meaning)
            }
            Err(_) if (i64::from(i32::MIN)..0).contains(&number) => self.negative,
            Err(_) => REFUSED,
        }
    }

    pub fn write(&self, window: Window) -> Mapped<i64> {
        match window {
            Window::Bounded(count) if count.get() <= self.largest => {
                Mapped::Exact(count.get().into())
            }
            _ if self.zero == Ok(window) => Mapped::Exact(0),
            _ if self.negative == Ok(window) => Mapped::Exact(-1),
            Window::Bounded(_) | Window::Unlimited => Mapped::Narrowed(self.largest.into()),
            Window::OnDemand => Mapped::Inexpressible(Remedy::AllowOneAhead),
            Window::Stopped => Mapped::Inexpressible(Remedy::StopReceiving),
        }
    }
}

pub const REFUSED: Meaning = Err(ValueError::OutOfRange);
pub const UNCONFIRMED: Meaning = Err(ValueError::Unconfirmed);

pub const fn up_to(count: u32) -> Meaning {
    Ok(Window::room_for(count))
}
