//! The numbers and names that the specification gives to frames, encodings and composite types.

/// The length of a frame header, and of a protocol header.
pub(super) const HEADER_LEN: usize = 8;
/// How a protocol header starts, read as a frame's size (section 2.2).
pub(super) const MAGIC: u32 = u32::from_be_bytes(*b"AMQP");

// Frame types (sections 2.3.2 and 5.3.1).
pub(super) const AMQP_FRAME: u8 = 0;
pub(super) const SASL_FRAME: u8 = 1;

// Constructors (section 1.6).
pub(super) const DESCRIBED: u8 = 0x00;
pub(super) const NULL: u8 = 0x40;
pub(super) const TRUE: u8 = 0x41;
pub(super) const FALSE: u8 = 0x42;
pub(super) const UINT0: u8 = 0x43;
pub(super) const ULONG0: u8 = 0x44;
pub(super) const LIST0: u8 = 0x45;
pub(super) const UBYTE: u8 = 0x50;
pub(super) const UINT8: u8 = 0x52;
pub(super) const ULONG8: u8 = 0x53;
pub(super) const BOOLEAN: u8 = 0x56;
pub(super) const USHORT: u8 = 0x60;
pub(super) const UINT32: u8 = 0x70;
pub(super) const ULONG64: u8 = 0x80;
pub(super) const BINARY8: u8 = 0xa0;
pub(super) const STRING8: u8 = 0xa1;
pub(super) const SYMBOL8: u8 = 0xa3;
pub(super) const SYMBOL32: u8 = 0xb3;
pub(super) const LIST8: u8 = 0xc0;
pub(super) const MAP8: u8 = 0xc1;
pub(super) const LIST32: u8 = 0xd0;
pub(super) const ARRAY8: u8 = 0xe0;
pub(super) const ARRAY32: u8 = 0xf0;
/// The bit that turns a constructor with a one-byte size into that with a four-byte size.
pub(super) const WIDE: u8 = 0x10;

// Descriptors.
pub(super) const OPEN: u8 = 0x10;
pub(super) const BEGIN: u8 = 0x11;
pub(super) const ATTACH: u8 = 0x12;
pub(super) const FLOW: u8 = 0x13;
pub(super) const TRANSFER: u8 = 0x14;
pub(super) const DISPOSITION: u8 = 0x15;
pub(super) const DETACH: u8 = 0x16;
pub(super) const END: u8 = 0x17;
pub(super) const CLOSE: u8 = 0x18;
pub(super) const ERROR: u8 = 0x1d;
pub(super) const RECEIVED: u8 = 0x23;
pub(super) const ACCEPTED: u8 = 0x24;
pub(super) const REJECTED: u8 = 0x25;
pub(super) const RELEASED: u8 = 0x26;
pub(super) const MODIFIED: u8 = 0x27;
pub(super) const SOURCE: u8 = 0x28;
pub(super) const TARGET: u8 = 0x29;
pub(super) const SASL_MECHANISMS: u8 = 0x40;
pub(super) const SASL_INIT: u8 = 0x41;
pub(super) const SASL_CHALLENGE: u8 = 0x42;
pub(super) const SASL_RESPONSE: u8 = 0x43;
pub(super) const SASL_OUTCOME: u8 = 0x44;

/// The descriptors that have a symbolic form here, in the order of [`NAMES`].
const NAMED: &[u8] = &[
    OPEN,
    BEGIN,
    ATTACH,
    FLOW,
    TRANSFER,
    DISPOSITION,
    DETACH,
    END,
    CLOSE,
    ERROR,
    RECEIVED,
    ACCEPTED,
    REJECTED,
    RELEASED,
    MODIFIED,
    SOURCE,
    TARGET,
    SASL_MECHANISMS,
    SASL_INIT,
    SASL_CHALLENGE,
    SASL_RESPONSE,
    SASL_OUTCOME,
];
const NAMES: &[u8] = b"open begin attach flow transfer disposition detach end close error \
    received accepted rejected released modified source target \
    sasl-mechanisms sasl-init sasl-challenge sasl-response sasl-outcome";

/// The number of a symbolic descriptor such as `amqp:flow:list`.
#[cold]
pub(super) fn of_symbol(symbol: &[u8]) -> Option<u8> {
    let name = symbol.strip_prefix(b"amqp:")?.strip_suffix(b":list")?;
    let mut names = NAMES.split(|byte| *byte == b' ');
    NAMED.iter().copied().find(|_| names.next() == Some(name))
}
