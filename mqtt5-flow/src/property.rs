//! The properties of a packet, other than Receive Maximum.

use core::{
    fmt,
    hash::{Hash, Hasher},
    num::{NonZeroU16, NonZeroU32},
};

use crate::QoS;
#[cfg(feature = "codec")]
use crate::wire::Block;

/// One property (2.2.2.2). Receive Maximum is not among them: it is a field of
/// [`Connect`](crate::Connect) and [`Connack`](crate::Connack), so it cannot be given twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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

/// A packet's properties, in order: borrowed from the bytes that were decoded, or from a list.
///
/// ```
/// use mqtt5_flow::{Connect, Properties, Property};
///
/// let list = [Property::SessionExpiryInterval(60)];
/// let connect = Connect { properties: Properties::new(&list), ..Connect::default() };
/// assert!(connect.properties.iter().eq(list));
/// ```
#[derive(Clone, Copy)]
pub struct Properties<'a>(pub(crate) Source<'a>);

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    List(&'a [Property<'a>]),
    #[cfg(feature = "codec")]
    Wire(Block<'a>),
}

impl<'a> Properties<'a> {
    /// No properties.
    pub const NONE: Self = Self::new(&[]);

    /// These properties. Encoding checks that the packet may carry them.
    #[must_use]
    pub const fn new(list: &'a [Property<'a>]) -> Self {
        Self(Source::List(list))
    }

    /// Each property, in order.
    pub fn iter(&self) -> impl Iterator<Item = Property<'a>> + Clone + use<'a> {
        let mut rest = self.0;
        core::iter::from_fn(move || match &mut rest {
            Source::List(list) => {
                let (first, others) = list.split_first()?;
                *list = others;
                Some(*first)
            }
            #[cfg(feature = "codec")]
            Source::Wire(block) => block.pop(),
        })
    }
}

impl Default for Properties<'_> {
    fn default() -> Self {
        Self::NONE
    }
}

impl PartialEq for Properties<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Properties<'_> {}

impl Hash for Properties<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.iter().count().hash(state);
        self.iter().for_each(|property| property.hash(state));
    }
}

impl fmt::Debug for Properties<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
