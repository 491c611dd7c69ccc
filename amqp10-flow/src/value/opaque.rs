//! Fields that flow control does not interpret. They stay encoded, and are written back as they
//! came. Their outer type and size are checked, and their contents are not.

/// An encoded AMQP map: properties, annotations or unsettled state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Map<'a>(pub(crate) &'a [u8]);

/// An encoded symbol, or array of symbols: capabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Symbols<'a>(pub(crate) &'a [u8]);

/// An encoded value with a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Described<'a>(pub(crate) &'a [u8]);

impl<'a> Map<'a> {
    /// The encoding, from its constructor on.
    #[must_use]
    pub const fn as_encoded(self) -> &'a [u8] {
        self.0
    }
}

impl<'a> Symbols<'a> {
    /// The encoding, from its constructor on.
    #[must_use]
    pub const fn as_encoded(self) -> &'a [u8] {
        self.0
    }
}

impl<'a> Described<'a> {
    /// The encoding, from its constructor on.
    #[must_use]
    pub const fn as_encoded(self) -> &'a [u8] {
        self.0
    }
}

/// A link's source or target (sections 3.5.3 and 3.5.4). With the `codec` feature, `address`
/// reads the address of either form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum Terminus<'a> {
    /// An address, with every other field at its default.
    Address(&'a str),
    /// Anything else, such as a source with a filter or a transaction coordinator.
    Encoded(Described<'a>),
}

/// Random bytes are almost never an encoding, so these choose among a few that are.
#[cfg(feature = "arbitrary")]
mod samples {
    use arbitrary::{Arbitrary, Result, Unstructured};

    use super::{Described, Map, Symbols};

    impl<'a> Arbitrary<'a> for Map<'a> {
        fn arbitrary(u: &mut Unstructured<'a>) -> Result<Self> {
            u.choose_iter([
                Self(b"\xc1\x01\x00"),
                Self(b"\xc1\x05\x02\xa3\x01k\x41"),
                Self(b"\xd1\0\0\0\x0a\0\0\0\x02\xa3\x01k\xc0\x01\x00"),
            ])
        }
    }

    impl<'a> Arbitrary<'a> for Symbols<'a> {
        fn arbitrary(u: &mut Unstructured<'a>) -> Result<Self> {
            u.choose_iter([
                Self(b"\xa3\x01a"),
                Self(b"\xb3\0\0\0\x01a"),
                Self(b"\xe0\x06\x02\xa3\x01a\x01b"),
            ])
        }
    }

    impl<'a> Arbitrary<'a> for Described<'a> {
        fn arbitrary(u: &mut Unstructured<'a>) -> Result<Self> {
            u.choose_iter([
                Self(b"\x00\x53\x30\x45"),
                Self(b"\x00\x53\x28\xc0\x06\x02\xa1\x01q\x52\x01"),
                Self(b"\x00\x53\x34\xc0\x08\x02\xa0\x01t\x00\x53\x24\x45"),
            ])
        }
    }
}
