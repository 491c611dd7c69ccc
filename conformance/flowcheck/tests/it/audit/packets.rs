//! Writes captures of TCP segments between two ports of one host.

use etherparse::{PacketBuilder, TcpHeader};

#[derive(Clone)]
pub struct Segment {
    pub header: TcpHeader,
    pub payload: Vec<u8>,
}

/// A link-layer type, and what it puts before an IP packet.
pub type Link = (u32, &'static [u8]);

pub const ETHERNET: Link = (1, b"\0\0\0\0\0\0\0\0\0\0\0\0\x08\x00");

impl Segment {
    pub fn frame(&self, (_, prefix): Link, ipv6: bool) -> Vec<u8> {
        let ip = if ipv6 {
            let host = std::net::Ipv6Addr::LOCALHOST.octets();
            PacketBuilder::ipv6(host, host, 64)
        } else {
            PacketBuilder::ipv4([127, 0, 0, 1], [127, 0, 0, 1], 64)
        };
        let mut frame = prefix.to_vec();
        ip.tcp_header(self.header.clone())
            .write(&mut frame, &self.payload)
            .unwrap();
        frame
    }
}

/// One way to write a pcap file. Packets are 10 microseconds apart.
#[derive(Clone, Copy)]
pub struct Pcap {
    pub link: Link,
    pub ipv6: bool,
    pub word: fn(u32) -> [u8; 4],
    pub nanoseconds: bool,
    pub snap_len: usize,
}

pub const PLAIN: Pcap = Pcap {
    link: ETHERNET,
    ipv6: false,
    word: u32::to_le_bytes,
    nanoseconds: false,
    snap_len: 262_144,
};

impl Pcap {
    pub fn header(&self) -> Vec<u8> {
        let magic = if self.nanoseconds {
            0xa1b2_3c4d
        } else {
            0xa1b2_c3d4
        };
        // Two 16-bit numbers, 2 and 4.
        let version = if (self.word)(1)[0] == 1 {
            0x4_0002
        } else {
            0x2_0004
        };
        [magic, version, 0, 0, word(self.snap_len), self.link.0]
            .map(self.word)
            .concat()
    }

    pub fn record(&self, number: usize, frame: &[u8]) -> Vec<u8> {
        let kept = &frame[..frame.len().min(self.snap_len)];
        let fraction = number % 100_000 * if self.nanoseconds { 10_000 } else { 10 };
        let header = [number / 100_000, fraction, kept.len(), frame.len()];
        [&header.map(word).map(self.word).concat(), kept].concat()
    }

    pub fn file(&self, segments: &[Segment]) -> Vec<u8> {
        let frames = segments
            .iter()
            .map(|segment| segment.frame(self.link, self.ipv6));
        let records = frames
            .enumerate()
            .flat_map(|(n, frame)| self.record(n, &frame));
        self.header().into_iter().chain(records).collect()
    }
}

pub fn word(number: usize) -> u32 {
    number.try_into().unwrap()
}

/// One connection's segments, made as its two ends speak.
pub struct Conversation {
    /// The client's first.
    ports: [u16; 2],
    next: [u32; 2],
}

impl Conversation {
    /// With the segments of the TCP handshake.
    pub fn open(server_port: u16) -> (Self, Vec<Segment>) {
        let mut conversation = Self {
            ports: [40_000, server_port],
            next: [1000, 5000],
        };
        let handshake = [0, 1].map(|from| {
            let mut segment = conversation.says(from, &[]);
            (segment.header.syn, segment.header.ack) = (true, from == 1);
            conversation.next[from] += 1;
            segment
        });
        (conversation, handshake.into())
    }

    /// From the client, 0, or the server, 1.
    pub fn says(&mut self, from: usize, payload: &[u8]) -> Segment {
        let mut header = TcpHeader::new(
            self.ports[from],
            self.ports[1 - from],
            self.next[from],
            u16::MAX,
        );
        (header.ack, header.acknowledgment_number) = (true, self.next[1 - from]);
        self.next[from] = self.next[from].wrapping_add(word(payload.len()));
        Segment {
            header,
            payload: payload.to_vec(),
        }
    }
}
