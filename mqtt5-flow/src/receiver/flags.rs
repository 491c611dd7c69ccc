//! The receiver's three switches, in one byte.

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Flags(u8);

impl Flags {
    pub const NONE: Self = Self(0);
    /// CONNACK has accepted the connection.
    pub const OPEN: Self = Self(1);
    /// Acknowledgements are held back.
    pub const PAUSED: Self = Self(2);
    /// The connection has exchanges that began before we saw it.
    pub const MID_STREAM: Self = Self(4);

    #[inline]
    pub const fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    pub const fn set(&mut self, flag: Self, on: bool) {
        self.0 = if on {
            self.0 | flag.0
        } else {
            self.0 & !flag.0
        };
    }
}

impl core::fmt::Debug for Flags {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Flags")
            .field("open", &self.has(Self::OPEN))
            .field("paused", &self.has(Self::PAUSED))
            .field("mid_stream", &self.has(Self::MID_STREAM))
            .finish()
    }
}
