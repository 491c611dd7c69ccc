//! The lines that a driver writes.

/// The version of the driver protocol, which `docs/drivers.md` defines.
pub const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Said<'a> {
    /// The oldest move that has no answer was handed to the client.
    Ok,
    /// The client cannot make that move, perhaps for this reason.
    No(&'a str),
    /// The application has been given the message with this number.
    Message(u32),
}

impl<'a> Said<'a> {
    /// `None` for a line that the protocol does not have.
    pub fn parse(line: &'a str) -> Option<Self> {
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        match (word, rest.trim()) {
            ("ok", "") => Some(Self::Ok),
            ("no", reason) => Some(Self::No(reason)),
            ("message", number) => number.parse().ok().map(Self::Message),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_three_lines_and_no_others() {
        assert_eq!(Said::parse("ok"), Some(Said::Ok));
        assert_eq!(Said::parse("no"), Some(Said::No("")));
        assert_eq!(Said::parse("no QoS 2"), Some(Said::No("QoS 2")));
        assert_eq!(Said::parse("message 0"), Some(Said::Message(0)));
        for line in ["", "okay", "ok 1", "not", "message", "message 4294967296"] {
            assert_eq!(Said::parse(line), None, "{line}");
        }
    }
}
