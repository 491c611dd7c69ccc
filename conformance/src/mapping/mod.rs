//! Carries a window from one system's setting to another's, never widening or inverting it.
//!
//! In code, go through the protocols' own types:
//!
//! ```
//! use amqp091_qos::Prefetch;
//! use amqp10_flow::LinkCredit;
//! use flow_conformance::mapping::{self, Mapped, Remedy};
//!
//! // Prefetch 0 is unlimited, so it becomes the most credit that is safe to grant.
//! let credit = mapping::to_link_credit(Prefetch::from_wire(0).into());
//! assert_eq!(credit, Mapped::Narrowed(LinkCredit::from_wire(2_147_483_647)));
//!
//! // Credit 0 is stop, which no prefetch can say.
//! let prefetch = mapping::to_prefetch(LinkCredit::from_wire(0).into());
//! assert_eq!(prefetch, Mapped::Inexpressible(Remedy::CancelConsumer));
//! ```
//!
//! For numbers from configuration, [`translate`] does the same between any two [`System`]s.

mod entry;
mod mapped;
mod names;
mod products;
mod protocols;
mod system;
mod value;

pub use entry::Kind;
pub use mapped::{Mapped, Remedy};
pub use names::UnknownSystem;
pub use protocols::{to_link_credit, to_prefetch, to_receive_maximum};
pub use system::System;
pub use value::{Value, ValueError};

/// The setting of `to` that comes closest to `value` in `from` without letting more through.
///
/// # Errors
///
/// If `value` has no meaning in `from`, such as Receive Maximum 0.
pub fn translate(from: System, value: Value, to: System) -> Result<Mapped<i64>, ValueError> {
    from.read(value).map(|window| to.write(window))
}
