//! The parts of a frame that an error can name.

use core::fmt;

/// Gives each field a variant and a name, from one row.
macro_rules! fields {
    ($($variant:ident = $name:literal;)*) => {
        /// Errors hold this and not the name, so firmware links the names only if it asks for one.
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub(super) enum Field {
            $($variant,)*
        }

        impl Field {
            /// The specification's name.
            pub(super) const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

fields! {
    Active = "active";
    Arguments = "arguments";
    BodySize = "body-size";
    Channel = "channel";
    ClassId = "class-id";
    ConsumerTag = "consumer-tag";
    DeliveryTag = "delivery-tag";
    EntryName = "field-name";
    EntryValue = "field-value";
    Exchange = "exchange";
    Frame = "frame";
    FrameEnd = "frame-end";
    Global = "global";
    MessageCount = "message-count";
    MethodId = "method-id";
    Multiple = "multiple";
    NoAck = "no-ack";
    NoLocal = "no-local";
    NoWait = "no-wait";
    Nowait = "nowait";
    Passive = "passive";
    Payload = "payload";
    PrefetchCount = "prefetch-count";
    PrefetchSize = "prefetch-size";
    PropertyFlags = "property-flags";
    ProtocolHeader = "protocol-header";
    Queue = "queue";
    Reason = "reason";
    Redelivered = "redelivered";
    ReplyCode = "reply-code";
    ReplyText = "reply-text";
    Requeue = "requeue";
    Reserved1 = "reserved-1";
    RoutingKey = "routing-key";
    ServerProperties = "server-properties";
    Size = "size";
    VersionMajor = "version-major";
    VersionMinor = "version-minor";
    Weight = "weight";
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Field {
    fn format(&self, f: defmt::Formatter<'_>) {
        self.name().format(f);
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Field {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
