//! One property of a packet, other than Receive Maximum.

use core::{
    fmt,
    num::{NonZeroU16, NonZeroU32},
};

use crate::QoS;

/// One property (2.2.2.2). Receive Maximum is not among them: it is a field of
/// [`Connect`](crate::Connect) and [`Connack`](crate::Connack), so it cannot be given twice.
/// Its `Debug` and `defmt` forms leave out Authentication Data.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum Property<'a> {
    /// Whether the payload is UTF-8.
    PayloadFormatIndicator(bool),
    /// The message's lifetime in seconds.
    MessageExpiryInterval(u32),
    /// What the payload holds.
    ContentType(&'a str),
    /// Where to publish a response.
    ResponseTopic(&'a str),
    /// Ties a response to its request.
    CorrelationData(&'a [u8]),
    /// A subscription that matched, at most 268,435,455. May repeat.
    SubscriptionIdentifier(NonZeroU32),
    /// For how many seconds the session outlives its connection.
    SessionExpiryInterval(u32),
    /// The identifier that the server chose for the client.
    AssignedClientIdentifier(&'a str),
    /// The Keep Alive that the client must use, in seconds.
    ServerKeepAlive(u16),
    /// The method of enhanced authentication.
    AuthenticationMethod(&'a str),
    /// Data for that method.
    AuthenticationData(&'a [u8]),
    /// Whether failures may carry a Reason String and User Properties.
    RequestProblemInformation(bool),
    /// For how many seconds the Will Message is held back.
    WillDelayInterval(u32),
    /// Whether the client wants Response Information.
    RequestResponseInformation(bool),
    /// The basis for a Response Topic.
    ResponseInformation(&'a str),
    /// Another server to use.
    ServerReference(&'a str),
    /// A diagnostic for people to read.
    ReasonString(&'a str),
    /// The highest Topic Alias accepted.
    TopicAliasMaximum(u16),
    /// A number that stands for the Topic Name.
    TopicAlias(NonZeroU16),
    /// The highest QoS accepted: 0 or 1. QoS 2 is stated by leaving the property out.
    MaximumQoS(QoS),
    /// Whether the server keeps retained messages.
    RetainAvailable(bool),
    /// A name and a value. May repeat.
    UserProperty(&'a str, &'a str),
    /// The size of the largest packet accepted.
    MaximumPacketSize(NonZeroU32),
    /// Whether the server takes wildcard subscriptions.
    WildcardSubscriptionAvailable(bool),
    /// Whether the server takes Subscription Identifiers.
    SubscriptionIdentifierAvailable(bool),
    /// Whether the server takes shared subscriptions.
    SharedSubscriptionAvailable(bool),
}

/// A property's value, as far as a log may show it.
enum Shown<'a> {
    Flag(bool),
    Number(u32),
    QoS(QoS),
    Text(&'a str),
    Bytes(&'a [u8]),
    Pair(&'a str, &'a str),
    Hidden,
}

impl<'a> Property<'a> {
    fn shown(&self) -> (&'static str, Shown<'a>) {
        match *self {
            Self::PayloadFormatIndicator(it) => ("PayloadFormatIndicator", Shown::Flag(it)),
            Self::MessageExpiryInterval(it) => ("MessageExpiryInterval", Shown::Number(it)),
            Self::ContentType(it) => ("ContentType", Shown::Text(it)),
            Self::ResponseTopic(it) => ("ResponseTopic", Shown::Text(it)),
            Self::CorrelationData(it) => ("CorrelationData", Shown::Bytes(it)),
            Self::SubscriptionIdentifier(it) => ("SubscriptionIdentifier", Shown::Number(it.get())),
            Self::SessionExpiryInterval(it) => ("SessionExpiryInterval", Shown::Number(it)),
            Self::AssignedClientIdentifier(it) => ("AssignedClientIdentifier", Shown::Text(it)),
            Self::ServerKeepAlive(it) => ("ServerKeepAlive", Shown::Number(it.into())),
            Self::AuthenticationMethod(it) => ("AuthenticationMethod", Shown::Text(it)),
            Self::AuthenticationData(_) => ("AuthenticationData", Shown::Hidden),
            Self::RequestProblemInformation(it) => ("RequestProblemInformation", Shown::Flag(it)),
            Self::WillDelayInterval(it) => ("WillDelayInterval", Shown::Number(it)),
            Self::RequestResponseInformation(it) => ("RequestResponseInformation", Shown::Flag(it)),
            Self::ResponseInformation(it) => ("ResponseInformation", Shown::Text(it)),
            Self::ServerReference(it) => ("ServerReference", Shown::Text(it)),
            Self::ReasonString(it) => ("ReasonString", Shown::Text(it)),
            Self::TopicAliasMaximum(it) => ("TopicAliasMaximum", Shown::Number(it.into())),
            Self::TopicAlias(it) => ("TopicAlias", Shown::Number(it.get().into())),
            Self::MaximumQoS(it) => ("MaximumQoS", Shown::QoS(it)),
            Self::RetainAvailable(it) => ("RetainAvailable", Shown::Flag(it)),
            Self::UserProperty(name, value) => ("UserProperty", Shown::Pair(name, value)),
            Self::MaximumPacketSize(it) => ("MaximumPacketSize", Shown::Number(it.get())),
            Self::WildcardSubscriptionAvailable(it) => {
                ("WildcardSubscriptionAvailable", Shown::Flag(it))
            }
            Self::SubscriptionIdentifierAvailable(it) => {
                ("SubscriptionIdentifierAvailable", Shown::Flag(it))
            }
            Self::SharedSubscriptionAvailable(it) => {
                ("SharedSubscriptionAvailable", Shown::Flag(it))
            }
        }
    }
}

impl fmt::Debug for Property<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, value) = self.shown();
        let mut tuple = f.debug_tuple(name);
        match value {
            Shown::Flag(it) => tuple.field(&it),
            Shown::Number(it) => tuple.field(&it),
            Shown::QoS(it) => tuple.field(&it),
            Shown::Text(it) => tuple.field(&it),
            Shown::Bytes(it) => tuple.field(&it),
            Shown::Pair(key, it) => tuple.field(&key).field(&it),
            Shown::Hidden => tuple.field(&(..)),
        }
        .finish()
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Property<'_> {
    fn format(&self, f: defmt::Formatter<'_>) {
        let (name, value) = self.shown();
        match value {
            Shown::Flag(it) => defmt::write!(f, "{=str}({})", name, it),
            Shown::Number(it) => defmt::write!(f, "{=str}({})", name, it),
            Shown::QoS(it) => defmt::write!(f, "{=str}({})", name, it),
            Shown::Text(it) => defmt::write!(f, "{=str}({})", name, it),
            Shown::Bytes(it) => defmt::write!(f, "{=str}({})", name, it),
            Shown::Pair(key, it) => defmt::write!(f, "{=str}({}, {})", name, key, it),
            Shown::Hidden => defmt::write!(f, "{=str}(..)", name),
        }
    }
}
