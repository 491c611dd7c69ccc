//! The fixed octets of a connection and of a frame.

/// The octets that open an AMQP 0-9-1 connection (section 4.2.2).
pub const PROTOCOL_HEADER: [u8; 8] = *b"AMQP\x00\x00\x09\x01";

// Section 4.2.3. Its text gives 4 for a heartbeat, but its XML and all brokers use 8.
pub(super) const METHOD: u8 = 1;
pub(super) const HEADER: u8 = 2;
pub(super) const BODY: u8 = 3;
pub(super) const HEARTBEAT: u8 = 8;
pub(super) const FRAME_END: u8 = 0xCE;
/// The type, the channel and the size.
pub(super) const HEADER_LEN: usize = 7;
/// The header and the end octet.
pub(super) const OVERHEAD: usize = 8;

const CONNECTION_CLASS: u16 = crate::MethodId::CONNECTION_START.class_id;
/// The only class that has content.
pub(super) const BASIC_CLASS: u16 = crate::MethodId::BASIC_PUBLISH.class_id;

impl crate::MethodId {
    /// Channel 0 carries the connection class and no other (section 4.2.3).
    #[inline]
    pub(super) const fn belongs_on(self, channel: u16) -> bool {
        (self.class_id == CONNECTION_CLASS) == (channel == 0)
    }
}
