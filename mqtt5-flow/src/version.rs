//! The versions of MQTT.

/// Which MQTT a connection speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Version {
    /// MQTT 5.
    V5,
    /// MQTT 3.1 or 3.1.1, which have no limit on the wire and allow resending at any time.
    Older,
}
