//! Narrows a limit that cannot change, by withholding acknowledgements.
//!
//! A finished message keeps its place in the peer's window until it is acknowledged. Under an
//! announced limit of 10, keeping 7 acknowledgements back leaves 3 places, so the eighth and each
//! later one lets the oldest go.

use super::traits::Means;
use super::width::Window;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Withholding {
    /// The most deliveries that were ever unacknowledged at once on this connection.
    peak: usize,
    /// How many acknowledgements may go whatever the window.
    released: usize,
}

impl Withholding {
    pub const NEW: Self = Self {
        peak: 0,
        released: 0,
    };

    pub fn on_delivery(&mut self, unacknowledged: usize) {
        self.peak = self.peak.max(unacknowledged);
    }

    pub fn sent_acknowledgement(&mut self) {
        self.released = self.released.saturating_sub(1);
    }

    pub fn release(&mut self, withheld: usize) {
        self.released = withheld;
    }

    /// Whether one of the `withheld` may go, when the peer keeps to `announced`.
    ///
    /// A peer may use less than was announced, and withholding more than it uses would stop it. So
    /// the measure is the most that it has had outstanding.
    pub fn lets_go(&self, withheld: usize, announced: Window, wanted: Window) -> bool {
        match (announced.ahead(), wanted.ahead()) {
            _ if self.released > 0 => true,
            (Some(_), Some(0)) => false,
            (Some(announced), Some(wanted)) => {
                let [announced, wanted] = [announced, wanted].map(size);
                withheld > self.peak.min(announced).saturating_sub(wanted)
            }
            // Withholding does not slow a peer that has no limit.
            _ => true,
        }
    }
}

pub fn size(count: u32) -> usize {
    usize::try_from(count).unwrap_or(usize::MAX)
}

/// How `wanted` takes effect where the `announced` limit cannot change.
pub fn means_under(announced: Window, wanted: Window) -> Means {
    if wanted == announced {
        Means::Handshake
    } else if wanted < announced && announced != Window::Unlimited {
        Means::WithheldAcks
    } else {
        Means::NotPossible
    }
}
