//! Between [`Window`] and the three protocols' own types.

use core::num::{NonZeroU16, NonZeroU32};

use amqp10_flow::LinkCredit;
use amqp091_qos::Prefetch;
use mqtt5_flow::ReceiveMaximum;

use super::{Mapped, Remedy};
use crate::Window;

impl From<LinkCredit> for Window {
    /// AMQP 1.0, 2.6.7: credit 0 stops the sender.
    fn from(credit: LinkCredit) -> Self {
        Self::room_for(credit.to_wire())
    }
}

impl From<ReceiveMaximum> for Window {
    fn from(maximum: ReceiveMaximum) -> Self {
        Self::room_for(maximum.to_wire().into())
    }
}

impl From<Prefetch> for Window {
    /// AMQP 0-9-1, `basic.qos`: 0 sets no limit.
    fn from(prefetch: Prefetch) -> Self {
        match prefetch {
            Prefetch::Unlimited => Self::Unlimited,
            Prefetch::Limited(count) => Self::Bounded(count.into()),
        }
    }
}

/// The link credit for a window, at most 2^31-1.
///
/// [`Window::OnDemand`] is credit 0, with one more granted whenever the application asks. Credit is
/// spent by each delivery, so keeping any window open takes a policy that grants it again.
pub fn to_link_credit(window: Window) -> Mapped<LinkCredit> {
    match window.ahead().map(LinkCredit::from_wire) {
        Some(credit) if credit.is_grantable() => Mapped::Exact(credit),
        _ => Mapped::Narrowed(LinkCredit::MAX_GRANT),
    }
}

/// The Receive Maximum for a window. MQTT has neither "stop" nor "unlimited".
pub fn to_receive_maximum(window: Window) -> Mapped<ReceiveMaximum> {
    let count = match window {
        Window::Stopped => Mapped::Inexpressible(Remedy::DoNotSubscribe),
        Window::OnDemand => Mapped::Inexpressible(Remedy::AllowOneAhead),
        Window::Bounded(count) => sixteen_bits(count),
        Window::Unlimited => Mapped::Narrowed(NonZeroU16::MAX),
    };
    count.map(ReceiveMaximum::new)
}

/// The prefetch count for a window. A bounded window stays bounded, however wide.
pub fn to_prefetch(window: Window) -> Mapped<Prefetch> {
    match window {
        Window::Stopped => Mapped::Inexpressible(Remedy::CancelConsumer),
        Window::OnDemand => Mapped::Inexpressible(Remedy::BasicGet),
        Window::Bounded(count) => sixteen_bits(count).map(Prefetch::Limited),
        Window::Unlimited => Mapped::Exact(Prefetch::Unlimited),
    }
}

fn sixteen_bits(count: NonZeroU32) -> Mapped<NonZeroU16> {
    NonZeroU16::try_from(count).map_or(Mapped::Narrowed(NonZeroU16::MAX), Mapped::Exact)
}
