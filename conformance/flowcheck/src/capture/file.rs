//! The pcap and pcapng containers.

use std::{
    io::{self, Read},
    time::Duration,
};

use flate2::read::MultiGzDecoder;
use pcap_parser::{
    Block, InterfaceDescriptionBlock, Linktype, PcapError, PcapHeader, nom, parse_block_be,
    parse_block_le, parse_pcap_frame, parse_pcap_frame_be, parse_pcap_frame_modified,
    parse_pcap_header,
};

use super::Position;

/// A longer record is taken for damage. Wireshark draws the same line for a pcapng block.
const MAX_RECORD_BYTES: usize = 16 << 20;
const READ_BYTES: usize = 128 << 10;
const MAX_INTERFACES: usize = 1 << 16;
const PCAPNG_MAGIC: &[u8] = b"\n\r\r\n";
const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// Why a file could not be read at all.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is empty")]
    Empty,
    #[error("it ends inside the file header, before any packet")]
    NoHeader,
    #[error("it is a {0} archive; unpack it first (of compressed files, only gzip is read)")]
    Archive(&'static str),
    #[error(
        "it is not a pcap or pcapng file; record one with `tcpdump -w FILE`, \
         or convert another format with `editcap -F pcapng IN OUT`"
    )]
    UnknownFormat,
}

/// How a file ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Whole,
    /// In the middle of a record.
    CutOff,
    /// At a record that cannot be read.
    Damaged,
}

pub struct Packet<'a> {
    pub at: Position,
    pub link: Linktype,
    pub data: &'a [u8],
    /// How many bytes the snap length took off the end.
    pub snapped: usize,
}

pub fn for_each_packet(input: impl Read, visit: impl FnMut(Packet<'_>)) -> Result<Ending, Error> {
    let mut input = Buffer::new(input);
    input.fill_to(2)?;
    if input.bytes().starts_with(b"\x1f\x8b") {
        let head = input.bytes().to_vec();
        let unzipped = MultiGzDecoder::new(head.chain(input.source));
        read_records(Buffer::new(unzipped), visit)
    } else {
        read_records(input, visit)
    }
}

fn read_records(
    mut input: Buffer<impl Read>,
    mut visit: impl FnMut(Packet<'_>),
) -> Result<Ending, Error> {
    let mut format = Format::read(&mut input)?;
    let mut number = 0;
    loop {
        let waiting = input.bytes().len();
        match format.record(input.bytes()) {
            Ok((rest, packet)) => {
                let used = waiting - rest.len();
                if let Some(mut packet) = packet {
                    number += 1;
                    packet.at.packet = number;
                    visit(packet);
                }
                input.start += used;
            }
            Err(nom::Err::Incomplete(needed)) => {
                let wanted = match needed {
                    nom::Needed::Size(more) => waiting.saturating_add(more.get()),
                    nom::Needed::Unknown => waiting + 1,
                };
                if wanted > MAX_RECORD_BYTES {
                    return Ok(Ending::Damaged);
                }
                if !input.fill_to(wanted)? {
                    return Ok(input.ending());
                }
            }
            Err(_) => return Ok(Ending::Damaged),
        }
    }
}

/// The unread part of the input, in one slice.
struct Buffer<R> {
    source: R,
    space: Vec<u8>,
    start: usize,
    end: usize,
    /// Set if decompression failed.
    fault: Option<Ending>,
}

impl<R: Read> Buffer<R> {
    fn new(source: R) -> Self {
        Self {
            source,
            space: vec![0; READ_BYTES],
            start: 0,
            end: 0,
            fault: None,
        }
    }

    fn bytes(&self) -> &[u8] {
        &self.space[self.start..self.end]
    }

    /// Reads until `len` bytes wait. False if the input ends first.
    fn fill_to(&mut self, len: usize) -> io::Result<bool> {
        self.space.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        self.space.resize(len.max(self.space.len()), 0);
        while self.end < len && self.fault.is_none() {
            match self.source.read(&mut self.space[self.end..]) {
                Ok(0) => break,
                Ok(read) => self.end += read,
                Err(error) => match error.kind() {
                    io::ErrorKind::Interrupted => {}
                    io::ErrorKind::UnexpectedEof => self.fault = Some(Ending::CutOff),
                    io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
                        self.fault = Some(Ending::Damaged);
                    }
                    _ => return Err(error),
                },
            }
        }
        Ok(self.end >= len)
    }

    fn ending(&self) -> Ending {
        match self.fault {
            Some(ending) => ending,
            None if self.bytes().is_empty() => Ending::Whole,
            None => Ending::CutOff,
        }
    }
}

enum Format {
    Pcap(PcapHeader),
    PcapNg(Section),
}

type Parsed<'a> = nom::IResult<&'a [u8], Option<Packet<'a>>, PcapError<&'a [u8]>>;

impl Format {
    fn read(input: &mut Buffer<impl Read>) -> Result<Self, Error> {
        const HEADER_BYTES: usize = 24;
        input.fill_to(HEADER_BYTES)?;
        match input.bytes() {
            [] if input.fault.is_some() => Err(Error::NoHeader),
            [] => Err(Error::Empty),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Err(Error::Archive("zstd")),
            [0x04, 0x22, 0x4d, 0x18, ..] => Err(Error::Archive("lz4")),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Err(Error::Archive("xz")),
            [b'B', b'Z', b'h', ..] => Err(Error::Archive("bzip2")),
            [b'P', b'K', 3, 4, ..] => Err(Error::Archive("zip")),
            bytes if bytes.starts_with(PCAPNG_MAGIC) => Ok(Self::PcapNg(Section::default())),
            bytes => match parse_pcap_header(bytes) {
                Ok((_, header)) => {
                    input.start += HEADER_BYTES;
                    Ok(Self::Pcap(header))
                }
                Err(nom::Err::Incomplete(_)) if bytes.len() >= 4 => Err(Error::NoHeader),
                Err(_) => Err(Error::UnknownFormat),
            },
        }
    }

    fn record<'a>(&mut self, input: &'a [u8]) -> Parsed<'a> {
        match self {
            Self::Pcap(header) => pcap_record(header, input),
            Self::PcapNg(section) => section.block(input),
        }
    }
}

fn pcap_record<'a>(header: &PcapHeader, input: &'a [u8]) -> Parsed<'a> {
    let (rest, record) = if header.is_modified_format() {
        parse_pcap_frame_modified(input)?
    } else if header.is_bigendian() {
        parse_pcap_frame_be(input)?
    } else {
        parse_pcap_frame(input)?
    };
    let fraction = if header.is_nanosecond_precision() {
        Duration::from_nanos(record.ts_usec.into())
    } else {
        Duration::from_micros(record.ts_usec.into())
    };
    let time = Duration::from_secs(record.ts_sec.into()) + fraction;
    // The upper half of the field describes the frame check sequence.
    let link = Linktype(header.network.0 & 0xffff);
    let packet = Packet::new(link, Some(time), record.data, record.origlen);
    Ok((rest, Some(packet)))
}

impl<'a> Packet<'a> {
    fn new(link: Linktype, time: Option<Duration>, data: &'a [u8], wire_len: u32) -> Self {
        Self {
            at: Position { packet: 0, time },
            link,
            data,
            snapped: (wire_len as usize).saturating_sub(data.len()),
        }
    }

    /// A record that Wireshark gives a number, but that holds no packet for us.
    fn placeholder() -> Self {
        Self::new(Linktype::RAW, None, &[], 0)
    }
}

#[derive(Default)]
struct Section {
    big_endian: bool,
    interfaces: Vec<Interface>,
}

impl Section {
    fn block<'a>(&mut self, input: &'a [u8]) -> Parsed<'a> {
        const OBSOLETE_PACKET_BLOCK: u32 = 2;
        let (rest, block) = if self.big_endian {
            parse_block_be(input)?
        } else {
            parse_block_le(input)?
        };
        let packet = match block {
            Block::SectionHeader(header) => {
                self.big_endian = header.big_endian();
                self.interfaces.clear();
                None
            }
            Block::InterfaceDescription(block) if self.interfaces.len() < MAX_INTERFACES => {
                self.interfaces.push(self.describe(&block));
                None
            }
            Block::EnhancedPacket(block) => {
                let ticks = u64::from(block.ts_high) << 32 | u64::from(block.ts_low);
                let interface = self.interfaces.get(block.if_id as usize);
                Some(interface.map_or_else(Packet::placeholder, |interface| {
                    let data = unpadded(block.data, block.caplen);
                    Packet::new(interface.link, interface.time(ticks), data, block.origlen)
                }))
            }
            Block::SimplePacket(block) => {
                let interface = self.interfaces.first();
                Some(interface.map_or_else(Packet::placeholder, |interface| {
                    let data = unpadded(block.data, block.origlen.min(interface.snap_len));
                    Packet::new(interface.link, None, data, block.origlen)
                }))
            }
            Block::SystemdJournalExport(_) | Block::Custom(_) => Some(Packet::placeholder()),
            Block::Unknown(block) if block.block_type == OBSOLETE_PACKET_BLOCK => {
                Some(Packet::placeholder())
            }
            _ => None,
        };
        Ok((rest, packet))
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

fn unpadded(data: &[u8], len: u32) -> &[u8] {
    data.get(..len as usize).unwrap_or(data)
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
