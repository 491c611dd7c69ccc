//! Why the monitor could not follow a connection.

/// Why a connection has no report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Unreadable {
    /// The bytes are encrypted.
    #[error("the traffic is TLS")]
    Tls,
    /// The bytes are wrapped in WebSocket frames.
    #[error("the traffic is WebSocket")]
    WebSocket,
    /// The bytes are none of the three protocols, or too few to tell.
    #[error("the traffic is not recognisably AMQP or MQTT")]
    Unrecognised,
}
