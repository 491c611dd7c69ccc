//! Names on the wire.

use core::{fmt, str};

/// A short string: up to 255 octets of UTF-8 with no zero octet (section 4.2.5.3).
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShortStr<'a>(&'a [u8]);

/// Why some text is not a [`ShortStr`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum ShortStrError {
    /// It has more than 255 octets.
    #[error("is longer than 255 octets")]
    TooLong,
    /// It holds a zero octet.
    #[error("holds a zero octet")]
    ZeroOctet,
    /// It is not UTF-8.
    #[error("is not UTF-8")]
    NotUtf8,
}

impl<'a> ShortStr<'a> {
    /// The empty string.
    pub const EMPTY: Self = Self(&[]);

    /// Checks `text`.
    #[inline]
    pub fn new(text: &'a str) -> Result<Self, ShortStrError> {
        Self::from_wire(text.as_bytes())
    }

    /// Checks the octets that follow the length.
    #[inline]
    pub fn from_wire(octets: &'a [u8]) -> Result<Self, ShortStrError> {
        if octets.len() > usize::from(u8::MAX) {
            return Err(ShortStrError::TooLong);
        }
        if !is_plain_ascii(octets) {
            check_unicode(octets)?;
        }
        Ok(Self(octets))
    }

    /// The octets, at no cost.
    #[must_use]
    pub const fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// The text. This reads the octets again, so compare names with `==` or [`Self::as_bytes`].
    #[must_use]
    pub fn as_str(self) -> &'a str {
        str::from_utf8(self.0).unwrap_or_default()
    }
}

/// Whether every octet is in 1..=127, tested a word at a time with the last word overlapping.
#[inline]
fn is_plain_ascii(octets: &[u8]) -> bool {
    // Taking 1 from a zero octet sets its top bit, which an octet above 127 has already.
    let is_plain = |word: &[u8; 8]| {
        let word = u64::from_ne_bytes(*word);
        (word | word.wrapping_sub(0x0101_0101_0101_0101)) & 0x8080_8080_8080_8080 == 0
    };
    let Some(last) = octets.last_chunk() else {
        return octets.iter().all(|octet| (1..=127).contains(octet));
    };
    let mut rest = octets;
    while let Some((word, after @ [_, ..])) = rest.split_first_chunk() {
        if !is_plain(word) {
            return false;
        }
        rest = after;
    }
    is_plain(last)
}

#[cold]
fn check_unicode(octets: &[u8]) -> Result<(), ShortStrError> {
    if octets.contains(&0) {
        return Err(ShortStrError::ZeroOctet);
    }
    str::from_utf8(octets)
        .map(drop)
        .map_err(|_| ShortStrError::NotUtf8)
}

impl fmt::Debug for ShortStr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Display for ShortStr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(feature = "arbitrary")]
impl<'a> arbitrary::Arbitrary<'a> for ShortStr<'a> {
    fn arbitrary(u: &mut arbitrary::Unstructured<'a>) -> arbitrary::Result<Self> {
        Ok(Self::new(u.arbitrary()?).unwrap_or_default())
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for ShortStr<'_> {
    fn format(&self, f: defmt::Formatter<'_>) {
        self.as_str().format(f);
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for ShortStr<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
