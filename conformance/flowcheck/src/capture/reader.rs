//! Reads capture files, one after another, as one capture.

use std::{collections::BTreeMap, io::Read, net::SocketAddr, time::Duration};

use pcap_parser::Linktype;

use super::{
    clock::Clock,
    exported::Numbering,
    file::{Ending, Error, Records, Stop},
    link,
    packet::{Packet, Record, Skipped},
    sink::Sink,
    tcp::Table,
};

/// What a capture held, apart from its streams.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub packets: u64,
    /// The earliest time and the latest, which is when the capture stopped if the file says so.
    pub period: Option<(Duration, Duration)>,
    /// The period, less the breaks between unrelated files.
    pub length: Duration,
    /// In the order in which they were read.
    pub files: Vec<File>,
    /// Packets that the snap length cut short.
    pub snapped: u64,
    /// Packets that gave no TCP segment.
    pub skipped: BTreeMap<Skipped, u64>,
    /// Some packets were Wireshark's exported PDUs.
    pub exported: bool,
    /// The first end to advertise a TCP window of zero, and its peer.
    pub zero_window: Option<(SocketAddr, SocketAddr)>,
    /// Times that the limit on held bytes ended the wait for a missing segment.
    pub waits_abandoned: u64,
    /// The limit on open connections was reached.
    pub crowded: bool,
}

#[derive(Clone, Debug, Default)]
pub struct File {
    pub name: String,
    /// How many packets the files before it had.
    pub packets_before: u64,
    pub packets: u64,
    /// How many more captures were appended to it, each with its header.
    pub joined: u64,
    pub ending: Ending,
}

pub struct Reader<'s, S: Sink> {
    table: Table<'s, S>,
    clock: Clock,
    numbering: Numbering,
    summary: Summary,
}

impl<'s, S: Sink> Reader<'s, S> {
    pub fn new(sink: &'s mut S) -> Self {
        Self {
            table: Table::new(sink),
            clock: Clock::default(),
            numbering: Numbering::default(),
            summary: Summary::default(),
        }
    }

    /// Reads a pcap or pcapng file, gzipped or not. A connection may run on from the file before.
    ///
    /// A file that is cut off or damaged part of the way is read up to there: see [`File::ending`].
    pub fn read(&mut self, name: &str, input: impl Read) -> Result<(), Error> {
        let mut records = Records::open(input)?;
        let (packets_before, mut joined) = (self.clock.packets(), 0);
        self.clock.begin_file();
        let ending = loop {
            match records.next() {
                Ok(Record::Packet(packet)) => self.add(&packet),
                Ok(Record::Section) => self.clock.begin_file(),
                Ok(Record::Joined) => {
                    self.clock.begin_file();
                    joined += 1;
                }
                // In the wrong unit, a time is decades away and has no effect.
                Ok(Record::Stopped(times)) => times
                    .into_iter()
                    .flatten()
                    .for_each(|end| self.run_until(end)),
                Ok(Record::Other) => {}
                Err(Stop::Ended(ending)) => break ending,
                Err(Stop::Failed(error)) => return Err(error.into()),
            }
        };
        self.summary.files.push(File {
            name: name.to_owned(),
            packets_before,
            packets: self.clock.packets() - packets_before,
            joined,
            ending,
        });
        Ok(())
    }

    /// The latest time that has been read.
    pub fn latest(&self) -> Option<Duration> {
        self.clock.end_after(self.clock.packets()).time
    }

    /// The capture went on until `end`, with no more packets.
    pub fn run_until(&mut self, end: Duration) {
        self.clock.run_until(end);
    }

    /// Closes the connections that are still open.
    pub fn finish(self) -> Summary {
        let mut summary = self.summary;
        let cut_off = (summary.files.last()).is_some_and(|file| file.ending != Ending::Whole);
        (summary.waits_abandoned, summary.crowded) =
            (self.table.waits_abandoned, self.table.crowded);
        self.table.finish(&self.clock, cut_off);
        summary.packets = self.clock.packets();
        (summary.period, summary.length) = (self.clock.period(), self.clock.length());
        summary
    }

    fn add(&mut self, packet: &Packet<'_>) {
        let at = self.clock.tick(packet.time);
        let summary = &mut self.summary;
        summary.snapped += u64::from(packet.snapped > 0);
        let segment = if packet.link == Linktype::WIRESHARK_UPPER_PDU {
            summary.exported = true;
            self.numbering.segment(packet, at)
        } else {
            link::segment(packet, at)
        };
        match segment {
            Ok(segment) => {
                if segment.shut && !(segment.syn || segment.rst) {
                    summary
                        .zero_window
                        .get_or_insert((segment.source, segment.destination));
                }
                if let Some(earlier_packet) = self.table.add(&segment) {
                    self.clock.link(earlier_packet);
                }
            }
            Err(_) if packet.data.is_empty() => {}
            Err(skipped) => *summary.skipped.entry(skipped).or_default() += 1,
        }
    }
}
