//! Counters that wrap.

use core::fmt;

/// A 32-bit serial number (RFC 1982; sections 2.8.8 to 2.8.10): a transfer-id, a delivery-id or a
/// delivery-count. It may start anywhere and wraps, so it has no total order.
///
/// ```
/// use amqp10_flow::Serial;
///
/// let start = Serial::new(u32::MAX - 1);
/// assert_eq!(start.plus(4), Serial::new(2));
/// assert_eq!(Serial::new(2).since(start), 4);
/// assert!(Serial::new(2).is_after(start));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Serial(u32);

impl Serial {
    /// The greatest distance at which two serial numbers still compare: 2^31-1.
    pub(crate) const MAX_DISTANCE: u32 = u32::MAX >> 1;

    /// The serial number that the wire writes as `value`.
    #[must_use]
    pub const fn new(value: u32) -> Self {
        Self(value)
    }

    /// The number as the wire writes it.
    #[must_use]
    pub const fn get(self) -> u32 {
        self.0
    }

    /// The number `steps` later.
    #[must_use]
    pub const fn plus(self, steps: u32) -> Self {
        Self(self.0.wrapping_add(steps))
    }

    /// The steps forward from `earlier` to this number.
    #[must_use]
    pub const fn since(self, earlier: Self) -> u32 {
        self.0.wrapping_sub(earlier.0)
    }

    /// Whether this number is 1 to 2^31-1 steps later than `other`.
    #[must_use]
    pub const fn is_after(self, other: Self) -> bool {
        matches!(self.since(other), 1..=Self::MAX_DISTANCE)
    }
}

impl fmt::Display for Serial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
