//! From a link-layer frame, through any tunnels, to the TCP segment inside.

use std::net::SocketAddr;

use etherparse::{IpNumber, LaxIpSlice, SingleVlanSlice, TcpSlice, UdpSlice};
use pcap_parser::Linktype;

use super::{
    packet::{Packet, Segment, Skipped},
    sink::Position,
};

// Ethernet types. Tunnels use them too, to say what they carry.
const IPV4: u16 = 0x0800;
const IPV6: u16 = 0x86dd;
const ETHERNET: u16 = 0x6558;
const ERSPAN_2: u16 = 0x88be;
const ERSPAN_3: u16 = 0x22eb;

/// Some bytes, and the Ethernet type that says what they are.
type Layer<'a> = (u16, &'a [u8]);

/// The packet's TCP segment. Checksums are not checked, since offloading leaves them wrong in most
/// captures. An IP fragment is passed over, and so becomes a gap.
///
/// A tunnel's own addresses and network number are dropped. They can differ between the two
/// directions of a connection, and a capture on `any` has each packet both in and out of the tunnel.
pub fn segment<'a>(packet: &Packet<'a>, at: Position) -> Result<Segment<'a>, Skipped> {
    let data = packet.data;
    let mut layer = match packet.link.0 {
        1 => Some((ETHERNET, data)),
        113 => typed(data, 14, 16),       // Linux SLL
        276 => typed(data, 0, 20),        // Linux SLL2
        0 | 108 => data.get(4..).map(ip), // BSD loopback, whose address family differs by system
        12 | 14 => Some(ip(data)),        // raw IP, as the BSDs number it
        _ if matches!(packet.link, Linktype::RAW | Linktype::IPV4 | Linktype::IPV6) => {
            Some(ip(data))
        }
        other => return Err(Skipped::Link(other)),
    };
    // Each turn takes off a header, so the packet's length bounds the turns.
    loop {
        let (kind, bytes) = layer.ok_or(Skipped::Undecodable)?;
        layer = match kind {
            ETHERNET => typed(bytes, 12, 14),
            0x8100 | 0x88a8 | 0x9100 => (SingleVlanSlice::from_slice(bytes).ok())
                .map(|tag| (tag.ether_type().0, tag.payload_slice())),
            IPV4 | IPV6 => {
                let (header, _) = LaxIpSlice::from_slice(bytes).or(Err(Skipped::Undecodable))?;
                let body = header.payload();
                match body.ip_number {
                    _ if body.fragmented => return Err(Skipped::Wrapping("IP fragments")),
                    IpNumber::TCP => {
                        return tcp(&header, bytes.len(), packet, at).ok_or(Skipped::Undecodable);
                    }
                    IpNumber::IPV4 | IpNumber::IPV6 => Some(ip(body.payload)),
                    IpNumber::GRE => gre(body.payload)?,
                    IpNumber::UDP => udp(body.payload)?,
                    IpNumber(50) => return Err(Skipped::Wrapping("IPsec ESP")),
                    IpNumber(97) => return Err(Skipped::Wrapping("EtherIP")),
                    IpNumber(115) => return Err(Skipped::Wrapping("L2TP")),
                    IpNumber(132) => return Err(Skipped::Wrapping("SCTP")),
                    IpNumber(137) => return Err(Skipped::Wrapping("MPLS")),
                    IpNumber(other) => return Err(Skipped::IpProtocol(other)),
                }
            }
            0x8847 | 0x8848 => return Err(Skipped::Wrapping("MPLS")),
            0x8864 => return Err(Skipped::Wrapping("PPPoE")),
            0x880b => return Err(Skipped::Wrapping("PPTP")),
            0x88e5 => return Err(Skipped::Wrapping("MACsec")),
            0x88e7 => return Err(Skipped::Wrapping("802.1ah backbone bridging")),
            0x894f => return Err(Skipped::Wrapping("NSH")),
            other => return Err(Skipped::EtherType(other)),
        };
    }
}

/// An IP packet of either version. The parser goes by the packet's own first byte.
fn ip(bytes: &[u8]) -> Layer<'_> {
    (IPV4, bytes)
}

/// What follows a header that has an Ethernet type in it.
fn typed(bytes: &[u8], type_at: usize, header_len: usize) -> Option<Layer<'_>> {
    let kind = u16::from_be_bytes(*bytes.get(type_at..)?.first_chunk()?);
    Some((kind, bytes.get(header_len..)?))
}

/// RFC 2890 section 2, and the ERSPAN headers that mirror ports put inside it.
fn gre(bytes: &[u8]) -> Result<Option<Layer<'_>>, Skipped> {
    const CHECKSUM: u8 = 0x80;
    const ROUTING: u8 = 0x40;
    const KEY: u8 = 0x20;
    const SEQUENCE: u8 = 0x10;
    let flags = *bytes.first().ok_or(Skipped::Undecodable)?;
    if flags & ROUTING != 0 {
        return Err(Skipped::Wrapping("GRE with source routing"));
    }
    let fields = (flags & (CHECKSUM | KEY | SEQUENCE)).count_ones() as usize;
    Ok(typed(bytes, 2, 4 + 4 * fields).and_then(|(kind, inner)| {
        let erspan_len = match kind {
            // Type I has the same number, no sequence and no header.
            ERSPAN_2 => 8 * usize::from(flags & SEQUENCE != 0),
            ERSPAN_3 => 12 + 8 * usize::from(inner.get(11)? & 1),
            _ => return Some((kind, inner)),
        };
        Some((ETHERNET, inner.get(erspan_len..)?))
    }))
}

/// Clusters move their tunnels to ports of their own, so VXLAN (RFC 7348 section 5) and Geneve
/// (RFC 8926 section 3.4) are also known by their fixed bytes.
fn udp(bytes: &[u8]) -> Result<Option<Layer<'_>>, Skipped> {
    let udp = UdpSlice::from_slice_lax(bytes).or(Err(Skipped::Undecodable))?;
    let body = udp.payload();
    let ports = [udp.destination_port(), udp.source_port()];
    match (ports[0], body) {
        // VXLAN-GPE says what it carries, and 1 and 2 are the two versions of IP.
        (4790, [_, _, _, 1 | 2, _, _, _, _, inner @ ..]) => Ok(Some(ip(inner))),
        (4790, [_, _, _, 3, _, _, _, _, inner @ ..])
        | (4789 | 8472, [_, _, _, _, _, _, _, _, inner @ ..])
        | (_, [0x08, 0, 0, 0, _, _, _, 0, inner @ ..]) => Ok(Some((ETHERNET, inner))),
        (6081, [words @ ..0x40, ..]) | (_, [words @ ..0x40, _, 0x65, 0x58, _, _, _, 0, ..]) => {
            Ok(typed(body, 2, 8 + 4 * usize::from(*words)))
        }
        (4754, _) => gre(body),
        // A WireGuard data message, padded to 16 bytes.
        (_, [4, 0, 0, 0, ..]) if body.len() >= 32 && body.len().is_multiple_of(16) => {
            Err(Skipped::Wrapping("WireGuard"))
        }
        _ => Err((ports.into_iter().find_map(udp_tunnel)).map_or(Skipped::Udp, Skipped::Wrapping)),
    }
}

fn udp_tunnel(port: u16) -> Option<&'static str> {
    Some(match port {
        1194 => "OpenVPN",
        1701 => "L2TP",
        2152 => "GTP-U",
        3544 => "Teredo",
        4500 => "IPsec ESP",
        5247 => "CAPWAP",
        6635 => "MPLS",
        14567 => "QUIC",
        37008 => "TZSP",
        51820 | 51871 => "WireGuard",
        _ => return None,
    })
}

/// `captured` is how much of the IP packet the file has.
fn tcp<'a>(
    ip: &LaxIpSlice<'a>,
    captured: usize,
    packet: &Packet<'_>,
    at: Position,
) -> Option<Segment<'a>> {
    let stated_len = match ip {
        LaxIpSlice::Ipv4(ip) => usize::from(ip.header().total_len()),
        LaxIpSlice::Ipv6(ip) => match ip.header().payload_length() {
            0 => 0,
            len => usize::from(len) + ip.header().header_len(),
        },
    };
    let tcp = TcpSlice::from_slice(ip.payload().payload).ok()?;
    Some(Segment {
        at,
        source: SocketAddr::new(ip.source_addr(), tcp.source_port()),
        destination: SocketAddr::new(ip.destination_addr(), tcp.destination_port()),
        seq: tcp.sequence_number(),
        // Tools that make up packets tend to leave the number at 0.
        ack: Some(tcp.acknowledgment_number()).filter(|&ack| tcp.ack() && ack != 0),
        syn: tcp.syn(),
        fin: tcp.fin(),
        rst: tcp.rst(),
        shut: tcp.window_size() == 0,
        payload: tcp.payload(),
        missing: match stated_len {
            0 => packet.snapped, // segmentation offload leaves the length unset
            len => len.saturating_sub(captured),
        },
    })
}
