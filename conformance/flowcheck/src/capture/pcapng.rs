//! The blocks of a pcapng section. Those that say nothing of packets or time are not parsed, so a
//! fault inside one, such as a list of names with no end, does no harm.

use std::time::Duration;

use pcap_parser::{Block, InterfaceDescriptionBlock, Linktype, parse_block_be, parse_block_le};

use super::packet::{Packet, Record};

pub const MAGIC: &[u8] = b"\n\r\r\n";
const BYTE_ORDER: u32 = 0x1a2b_3c4d;
const MAX_INTERFACES: usize = 1 << 16;
const NANOS_PER_SECOND: u64 = 1_000_000_000;

const INTERFACE: u32 = 1;
const OBSOLETE_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const STATISTICS: u32 = 5;
const ENHANCED_PACKET: u32 = 6;
/// Journal entries and custom blocks, which Wireshark numbers like packets.
const NUMBERED: [u32; 3] = [9, 0xbad, 0x4000_0bad];

pub fn word(bytes: &[u8], at: usize, big_endian: bool) -> Option<u32> {
    let word = *bytes.get(at..)?.first_chunk()?;
    Some(match big_endian {
        true => u32::from_be_bytes(word),
        false => u32::from_le_bytes(word),
    })
}

pub fn starts_section(lead: &[u8]) -> bool {
    lead.starts_with(MAGIC)
        && [false, true]
            .map(|big| word(lead, 8, big))
            .contains(&Some(BYTE_ORDER))
}

pub struct Section {
    big_endian: bool,
    interfaces: Vec<Interface>,
}

impl Section {
    pub fn new(header: &[u8]) -> Self {
        Self {
            big_endian: word(header, 8, true) == Some(BYTE_ORDER),
            interfaces: Vec::new(),
        }
    }

    pub fn block_len(&self, lead: &[u8]) -> usize {
        word(lead, 4, self.big_endian).unwrap_or_default() as usize
    }

    /// Reads one whole block. `None` if it is damaged.
    pub fn read<'a>(&mut self, block: &'a [u8]) -> Option<Record<'a>> {
        let big_endian = self.big_endian;
        let word = |at| word(block, at, big_endian);
        let parse = if big_endian {
            parse_block_be
        } else {
            parse_block_le
        };
        if self.block_len(block) != block.len() || word(block.len().checked_sub(4)?) != word(4) {
            return None;
        }
        Some(match word(0)? {
            // The two differ only in the first word, of which the obsolete block gives half to a
            // count of drops. The parser knows only the other, and would collect its options.
            kind @ (ENHANCED_PACKET | OBSOLETE_PACKET) => {
                let interface = match (kind, big_endian) {
                    (ENHANCED_PACKET, _) => word(8)?,
                    (_, true) => word(8)? >> 16,
                    (_, false) => word(8)? & 0xffff,
                };
                let data = block.get(28..block.len() - 4)?.get(..word(20)? as usize)?;
                self.packet(
                    interface,
                    Some(ticks(word(12)?, word(16)?)),
                    data,
                    word(24)?,
                )
            }
            SIMPLE_PACKET => {
                let (wire_len, padded) = (word(8)?, block.get(12..block.len() - 4)?);
                let snap_len = self.interfaces.first().map_or(0, |first| first.snap_len);
                let data = padded
                    .get(..wire_len.min(snap_len) as usize)
                    .unwrap_or(padded);
                self.packet(0, None, data, wire_len)
            }
            INTERFACE if self.interfaces.len() < MAX_INTERFACES => {
                if let (_, Block::InterfaceDescription(block)) = parse(block).ok()? {
                    self.interfaces.push(self.describe(&block));
                }
                Record::Other
            }
            STATISTICS => {
                let Ok((_, Block::InterfaceStatistics(block))) = parse(block) else {
                    return Some(Record::Other);
                };
                // The parser reads an option as little-endian in any section.
                let native = |half: u32| if big_endian { half.swap_bytes() } else { half };
                let end = match block.isb_endtime() {
                    Some(Ok((high, low))) => ticks(native(high), native(low)),
                    _ => ticks(block.ts_high, block.ts_low),
                };
                let interface = self.interfaces.get(block.if_id as usize);
                // dumpcap 4.0 writes microseconds here, whatever the interface counts.
                let stated = interface.and_then(|interface| interface.time(end));
                Record::Stopped([stated, Some(Duration::from_micros(end))])
            }
            kind if NUMBERED.contains(&kind) => placeholder(),
            _ => Record::Other,
        })
    }

    fn packet<'a>(&self, id: u32, ticks: Option<u64>, data: &'a [u8], wire_len: u32) -> Record<'a> {
        let interface = self.interfaces.get(id as usize);
        interface.map_or_else(placeholder, |interface| {
            let time = ticks.and_then(|ticks| interface.time(ticks));
            Record::Packet(Packet::new(interface.link, time, data, wire_len))
        })
    }

    fn describe(&self, block: &InterfaceDescriptionBlock<'_>) -> Interface {
        // The parser reads the offset as little-endian in any section, and refuses binary
        // resolutions.
        let exponent = u32::from(block.if_tsresol & 0x7f);
        let base: u64 = if block.if_tsresol < 0x80 { 10 } else { 2 };
        Interface {
            link: block.linktype,
            snap_len: if block.snaplen == 0 {
                u32::MAX
            } else {
                block.snaplen
            },
            ticks_per_second: base.checked_pow(exponent),
            offset_seconds: if self.big_endian {
                block.if_tsoffset.swap_bytes()
            } else {
                block.if_tsoffset
            },
        }
    }
}

/// A record that Wireshark gives a number, but that holds no packet for us.
fn placeholder<'a>() -> Record<'a> {
    Record::Packet(Packet::new(Linktype::RAW, None, &[], 0))
}

fn ticks(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

struct Interface {
    link: Linktype,
    snap_len: u32,
    ticks_per_second: Option<u64>,
    offset_seconds: i64,
}

impl Interface {
    fn time(&self, ticks: u64) -> Option<Duration> {
        let rate = self.ticks_per_second?;
        let seconds = (ticks / rate).checked_add_signed(self.offset_seconds)?;
        let nanos = u128::from(ticks % rate) * u128::from(NANOS_PER_SECOND) / u128::from(rate);
        Some(Duration::new(seconds, nanos.try_into().ok()?))
    }
}
