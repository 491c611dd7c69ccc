//! The `flow` performative and its link half.

use core::fmt;

use crate::{Handle, Map, Serial, Storage};

/// How many more deliveries a sender may start, counted from a delivery-count (section 2.6.7).
///
/// 0 means stop. Credit cannot be unlimited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct LinkCredit(u32);

impl LinkCredit {
    /// No credit: the sender must stop.
    pub const STOP: Self = Self(0);

    /// The most that the machines grant: 2^31-1. Above it, count plus credit is not a defined
    /// serial sum, and RabbitMQ 4 ends the session.
    pub const MAX_GRANT: Self = Self(Serial::MAX_DISTANCE);

    /// The credit that the wire writes as `value`. Every `uint` is legal.
    #[must_use]
    pub const fn from_wire(value: u32) -> Self {
        Self(value)
    }

    /// The number of deliveries, as the wire writes it.
    #[must_use]
    pub const fn to_wire(self) -> u32 {
        self.0
    }

    /// Whether this is at most [`MAX_GRANT`](Self::MAX_GRANT), so that every peer can take it.
    #[must_use]
    pub const fn is_grantable(self) -> bool {
        self.0 <= Self::MAX_GRANT.0
    }

    /// Whether storage `S` can hold this many unsettled deliveries. Links that share a storage
    /// need room for the sum of their windows.
    ///
    /// ```
    /// use amqp10_flow::{Fixed, LinkCredit};
    ///
    /// const WINDOW: LinkCredit = LinkCredit::from_wire(10);
    /// const _: () = assert!(WINDOW.fits::<Fixed<10>>() && !WINDOW.fits::<Fixed<9>>());
    /// ```
    #[must_use]
    #[allow(clippy::as_conversions, reason = "both widen, and `From` is not const")]
    pub const fn fits<S: Storage>(self) -> bool {
        self.0 as u128 <= S::CAPACITY as u128
    }
}

impl fmt::Display for LinkCredit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The `flow` performative (section 2.7.4): the state of a session and, with a handle, of a link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Flow<'a> {
    /// The next transfer-id that the author expects. Absent until it has seen the peer's `begin`.
    pub next_incoming_id: Option<Serial>,
    /// How many transfer frames the author can take, counted from `next_incoming_id`.
    pub incoming_window: u32,
    /// The transfer-id of the author's next transfer frame.
    pub next_outgoing_id: Serial,
    /// How many transfer frames the author could send.
    pub outgoing_window: u32,
    /// The author's handle for the link. Without one, the next four fields must be unset.
    pub handle: Option<Handle>,
    /// See [`LinkFlow::delivery_count`].
    pub delivery_count: Option<Serial>,
    /// See [`LinkFlow::link_credit`].
    pub link_credit: Option<LinkCredit>,
    /// See [`LinkFlow::available`].
    pub available: Option<u32>,
    /// See [`LinkFlow::drain`].
    pub drain: bool,
    /// Asks the peer for its state: the link's if there is a handle, or else the session's.
    pub echo: bool,
    /// Link state properties.
    pub properties: Option<Map<'a>>,
}

impl Flow<'_> {
    /// The link half, if the flow has a handle.
    #[inline]
    #[must_use]
    pub fn link(&self) -> Option<LinkFlow> {
        self.handle.map(|handle| LinkFlow {
            handle,
            delivery_count: self.delivery_count,
            link_credit: self.link_credit,
            available: self.available,
            drain: self.drain,
            echo: self.echo,
        })
    }

    /// This flow's session half, joined to `link`.
    #[inline]
    #[must_use]
    pub const fn with_link(self, link: LinkFlow) -> Self {
        Self {
            handle: Some(link.handle),
            delivery_count: link.delivery_count,
            link_credit: link.link_credit,
            available: link.available,
            drain: link.drain,
            echo: link.echo,
            ..self
        }
    }

    /// The first link field that is set although there is no handle (section 2.7.4).
    #[inline]
    pub(crate) const fn stray_link_field(&self) -> Option<&'static str> {
        if self.handle.is_some() {
            None
        } else if self.delivery_count.is_some() {
            Some("flow.delivery-count")
        } else if self.link_credit.is_some() {
            Some("flow.link-credit")
        } else if self.available.is_some() {
            Some("flow.available")
        } else if self.drain {
            Some("flow.drain")
        } else {
            None
        }
    }
}

/// The link half of a [`Flow`]. It borrows nothing, so it can pass between tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct LinkFlow {
    /// The author's handle for the link.
    pub handle: Handle,
    /// The sender's count, as far as the author knows it. A receiver leaves it out until it has
    /// seen the sender's `attach`.
    pub delivery_count: Option<Serial>,
    /// The credit, counted from `delivery_count`. Absent grants nothing new.
    pub link_credit: Option<LinkCredit>,
    /// How many messages the sender has waiting.
    pub available: Option<u32>,
    /// The sender is to give up the credit that it has no messages for.
    pub drain: bool,
    /// Asks the peer for its state of the link.
    pub echo: bool,
}
