//! Cuts a pcap or pcapng file into its records.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Read},
    time::Duration,
};

use flate2::read::MultiGzDecoder;
use pcap_parser::{
    Linktype, PcapHeader, parse_pcap_frame, parse_pcap_frame_be, parse_pcap_frame_modified,
    parse_pcap_header,
};

use super::{
    packet::{Packet, Record},
    pcapng::{self, Section},
};

/// A longer record is taken for damage. Wireshark draws the same line for a pcapng block.
const MAX_RECORD_BYTES: usize = 16 << 20;
const READ_BYTES: usize = 128 << 10;
const PCAP_HEADER_BYTES: usize = 24;
/// No record is shorter, and so much tells a record's length or a file's header.
const LEAD_BYTES: usize = 12;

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

/// Why there is no next record.
pub enum Stop {
    Ended(Ending),
    Failed(io::Error),
}

const DAMAGED: Stop = Stop::Ended(Ending::Damaged);

enum Format {
    Pcap(PcapHeader),
    PcapNg(Section),
}

pub struct Records<'r> {
    input: Input<'r>,
    format: Format,
}

impl<'r> Records<'r> {
    /// Reads the file's header. The file may be gzipped.
    pub fn open(source: impl Read + 'r) -> Result<Self, Error> {
        let mut input = Input::new(source);
        let mut filled = input.fill_to(LEAD_BYTES);
        if input.record.starts_with(b"\x1f\x8b") {
            let zipped = io::Cursor::new(input.record).chain(input.source);
            input = Input::new(MultiGzDecoder::new(zipped));
            filled = input.fill_to(LEAD_BYTES);
        }
        let format = match (&input.record[..], filled) {
            (_, Err(Stop::Failed(error))) => return Err(error.into()),
            ([], Err(Stop::Ended(Ending::Whole))) => return Err(Error::Empty),
            ([], _) => return Err(Error::NoHeader),
            ([0x28, 0xb5, 0x2f, 0xfd, ..], _) => return Err(Error::Archive("zstd")),
            ([0x04, 0x22, 0x4d, 0x18, ..], _) => return Err(Error::Archive("lz4")),
            ([0xfd, b'7', b'z', b'X', b'Z', ..], _) => return Err(Error::Archive("xz")),
            ([b'B', b'Z', b'h', ..], _) => return Err(Error::Archive("bzip2")),
            ([b'P', b'K', 3, 4, ..], _) => return Err(Error::Archive("zip")),
            (lead, _) if lead.starts_with(pcapng::MAGIC) || is_pcap(lead) => input.header(),
            _ => return Err(Error::UnknownFormat),
        };
        match format {
            Ok(format) => Ok(Self { input, format }),
            Err(Stop::Failed(error)) => Err(error.into()),
            Err(Stop::Ended(Ending::Damaged)) => Err(Error::UnknownFormat),
            Err(Stop::Ended(_)) => Err(Error::NoHeader),
        }
    }

    pub fn next(&mut self) -> Result<Record<'_>, Stop> {
        self.input.record.clear();
        self.input.fill_to(LEAD_BYTES)?;
        let lead = &self.input.record[..];
        // A magic number could be the time of a packet, so the version is
        // asked for too.
        let is_header = is_pcap(lead) && matches!(lead[4..8], [2, 0, 4, 0] | [0, 2, 0, 4]);
        if is_header || pcapng::starts_section(lead) {
            let lawful = !is_header && matches!(self.format, Format::PcapNg(_));
            self.format = self.input.header()?;
            return Ok(if lawful {
                Record::Section
            } else {
                Record::Joined
            });
        }
        match &mut self.format {
            Format::Pcap(header) => pcap_record(header, &mut self.input).map(Record::Packet),
            Format::PcapNg(section) => {
                self.input.fill_to(section.block_len(lead))?;
                section.read(&self.input.record).ok_or(DAMAGED)
            }
        }
    }
}

/// The time of a capture's first packet.
pub fn first_time(source: impl Read) -> Result<Option<Duration>, Error> {
    let mut records = Records::open(source)?;
    loop {
        match records.next() {
            Ok(Record::Packet(packet)) => return Ok(packet.time),
            Ok(_) => {}
            Err(_) => return Ok(None),
        }
    }
}

fn is_pcap(lead: &[u8]) -> bool {
    const MAGIC: [u32; 3] = [0xa1b2_c3d4, 0xa1b2_3c4d, 0xa1b2_cd34];
    lead.first_chunk().is_some_and(|&word| {
        MAGIC.contains(&u32::from_le_bytes(word)) || MAGIC.contains(&u32::from_be_bytes(word))
    })
}

fn pcap_record<'a>(header: &PcapHeader, input: &'a mut Input<'_>) -> Result<Packet<'a>, Stop> {
    let word = |at| pcapng::word(&input.record, at, header.is_bigendian()).unwrap_or_default();
    let (fraction, len) = (word(4), word(8) as usize);
    let nanos_per_tick = if header.is_nanosecond_precision() {
        1
    } else {
        1000
    };
    let fraction = Duration::from_nanos(u64::from(fraction) * nanos_per_tick);
    // The format has no check of its own. Zeros are what a crash leaves, and a writer that rounds
    // up may leave a fraction of one second but not of two.
    if input.record == [0; LEAD_BYTES] || fraction.as_secs() > 1 {
        return Err(DAMAGED);
    }
    let parsed = if header.is_modified_format() {
        input.fill_to(len.saturating_add(24))?;
        parse_pcap_frame_modified(&input.record)
    } else {
        input.fill_to(len.saturating_add(16))?;
        match header.is_bigendian() {
            true => parse_pcap_frame_be(&input.record),
            false => parse_pcap_frame(&input.record),
        }
    };
    let (_, record) = parsed.map_err(|_| DAMAGED)?;
    let time = Duration::from_secs(record.ts_sec.into()) + fraction;
    // The upper half of the field describes the frame check sequence.
    let link = Linktype(header.network.0 & 0xffff);
    Ok(Packet::new(link, Some(time), record.data, record.origlen))
}

/// The input, and the record that is being read from it.
struct Input<'r> {
    source: BufReader<Box<dyn Read + 'r>>,
    record: Vec<u8>,
}

impl<'r> Input<'r> {
    fn new(source: impl Read + 'r) -> Self {
        Self {
            source: BufReader::with_capacity(READ_BYTES, Box::new(source)),
            record: Vec::new(),
        }
    }

    /// Reads on until the record has `len` bytes. What was read stays in it, whatever happens.
    fn fill_to(&mut self, len: usize) -> Result<(), Stop> {
        if len > MAX_RECORD_BYTES {
            return Err(DAMAGED);
        }
        while self.record.len() < len {
            let bytes = match self.source.fill_buf() {
                Ok([]) if self.record.is_empty() => return Err(Stop::Ended(Ending::Whole)),
                Ok([]) => return Err(Stop::Ended(Ending::CutOff)),
                Ok(bytes) => bytes,
                Err(error) => match error.kind() {
                    ErrorKind::Interrupted => continue,
                    // The next two are the decompressor's.
                    ErrorKind::UnexpectedEof => return Err(Stop::Ended(Ending::CutOff)),
                    ErrorKind::InvalidInput | ErrorKind::InvalidData => return Err(DAMAGED),
                    _ => return Err(Stop::Failed(error)),
                },
            };
            let taken = bytes.len().min(len - self.record.len());
            self.record.extend_from_slice(&bytes[..taken]);
            self.source.consume(taken);
        }
        Ok(())
    }

    /// Reads the rest of the file header that the record begins with.
    fn header(&mut self) -> Result<Format, Stop> {
        self.fill_to(LEAD_BYTES)?;
        if pcapng::starts_section(&self.record) {
            let section = Section::new(&self.record);
            self.fill_to(section.block_len(&self.record))?;
            return Ok(Format::PcapNg(section));
        }
        self.fill_to(PCAP_HEADER_BYTES)?;
        let (_, header) = parse_pcap_header(&self.record).map_err(|_| DAMAGED)?;
        Ok(Format::Pcap(header))
    }
}
