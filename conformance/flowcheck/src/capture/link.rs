//! From a link-layer frame to the TCP segment inside it.

use std::net::SocketAddr;

use etherparse::{EtherType, IpNumber, LaxIpSlice, SingleVlanSlice, TcpSlice};
use pcap_parser::Linktype;

use super::{Position, file::Packet};

pub struct Segment<'a> {
    pub at: Position,
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub seq: u32,
    pub ack: Option<u32>,
    pub syn: bool,
    pub fin: bool,
    pub rst: bool,
    pub payload: &'a [u8],
    /// Payload that was on the wire but is not in the file.
    pub missing: usize,
}

pub struct UnknownLink;

/// The packet's TCP segment, if it has one. Checksums are not checked, since offloading leaves
/// them wrong in most captures. An IP fragment is passed over, and so becomes a gap.
pub fn segment<'a>(packet: &Packet<'a>) -> Result<Option<Segment<'a>>, UnknownLink> {
    let data = packet.data;
    let ip = match packet.link.0 {
        1 => typed(data, 12, 14),   // Ethernet
        113 => typed(data, 14, 16), // Linux SLL
        276 => typed(data, 0, 20),  // Linux SLL2
        0 | 108 => data.get(4..),   // BSD loopback, whose address family differs by system
        12 | 14 => Some(data),      // raw IP, as the BSDs number it
        _ if matches!(packet.link, Linktype::RAW | Linktype::IPV4 | Linktype::IPV6) => Some(data),
        _ => return Err(UnknownLink),
    };
    Ok(ip.and_then(|ip| tcp(ip, packet)))
}

/// The IP packet behind a header that has an Ethernet type, and behind any VLAN tags.
fn typed(frame: &[u8], type_at: usize, header_len: usize) -> Option<&[u8]> {
    let mut ether_type = EtherType(u16::from_be_bytes(*frame.get(type_at..)?.first_chunk()?));
    let mut payload = frame.get(header_len..)?;
    loop {
        match ether_type {
            EtherType::IPV4 | EtherType::IPV6 => return Some(payload),
            EtherType::VLAN_TAGGED_FRAME
            | EtherType::PROVIDER_BRIDGING
            | EtherType::VLAN_DOUBLE_TAGGED_FRAME => {
                let tag = SingleVlanSlice::from_slice(payload).ok()?;
                (ether_type, payload) = (tag.ether_type(), tag.payload_slice());
            }
            _ => return None,
        }
    }
}

fn tcp<'a>(bytes: &'a [u8], packet: &Packet<'_>) -> Option<Segment<'a>> {
    let (ip, _) = LaxIpSlice::from_slice(bytes).ok()?;
    let body = ip.payload();
    if body.ip_number != IpNumber::TCP || body.fragmented {
        return None;
    }
    let stated_len = match &ip {
        LaxIpSlice::Ipv4(ip) => usize::from(ip.header().total_len()),
        LaxIpSlice::Ipv6(ip) => match ip.header().payload_length() {
            0 => 0,
            len => usize::from(len) + ip.header().header_len(),
        },
    };
    let tcp = TcpSlice::from_slice(body.payload).ok()?;
    Some(Segment {
        at: packet.at,
        source: SocketAddr::new(ip.source_addr(), tcp.source_port()),
        destination: SocketAddr::new(ip.destination_addr(), tcp.destination_port()),
        seq: tcp.sequence_number(),
        // Tools that make up packets tend to leave the number at 0.
        ack: Some(tcp.acknowledgment_number()).filter(|&ack| tcp.ack() && ack != 0),
        syn: tcp.syn(),
        fin: tcp.fin(),
        rst: tcp.rst(),
        payload: tcp.payload(),
        missing: match stated_len {
            0 => packet.snapped, // segmentation offload leaves the length unset
            len => len.saturating_sub(bytes.len()),
        },
    })
}
