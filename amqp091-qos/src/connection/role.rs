//! Which end of a [`Connection`](crate::Connection) a machine is.

use super::event::Side;

/// The end that a machine plays. Sealed: use [`Client`](crate::Client) or [`Server`](crate::Server).
pub trait Role: sealed::Sealed {
    /// Whose frames the machine sends.
    const SIDE: Side;
}

/// The role of [`Client`](crate::Client).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Client;

/// The role of [`Server`](crate::Server).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Server;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Bystander;

impl Role for Client {
    const SIDE: Side = Side::Client;
}

impl Role for Server {
    const SIDE: Side = Side::Server;
}

impl sealed::Sealed for Client {
    const OURS: Option<Side> = Some(Side::Client);
}

impl sealed::Sealed for Server {
    const OURS: Option<Side> = Some(Side::Server);
}

impl sealed::Sealed for Bystander {
    const OURS: Option<Side> = None;
}

pub(super) use sealed::Sealed as Stance;

mod sealed {
    use super::Side;

    /// A role, or none.
    pub trait Sealed {
        const OURS: Option<Side>;
        const SERVES: bool = matches!(Self::OURS, Some(Side::Server));
        const OBSERVES: bool = Self::OURS.is_none();

        fn plays(side: Side) -> bool {
            Self::OURS == Some(side)
        }
    }
}
