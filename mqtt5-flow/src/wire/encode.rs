//! Values to bytes, always in the shortest form.

use super::{
    EncodeError, Other, Packet, PacketType,
    field::Field,
    primitive::VARINT_MAX,
    properties::{IdSet, Measured},
    rules::{self, ConnectFlags},
    sink::{Sink, SizeOnly, binary_len, sum, text_len, topic_len, varint_len},
};
use crate::{Ack, Connack, Connect, Disconnect, Publish, ReasonCode, Will};

type Written = Result<usize, EncodeError>;

impl Packet<'_> {
    /// How many bytes [`encode`](Self::encode) writes.
    ///
    /// # Errors
    ///
    /// The packet is illegal on the wire.
    #[inline]
    pub fn encoded_len(&self) -> Result<usize, EncodeError> {
        self.write(SizeOnly)
    }

    /// Writes the packet at the start of `out`, and gives its length.
    ///
    /// # Errors
    ///
    /// The packet is illegal on the wire, or `out` is too small. Nothing is written.
    #[inline]
    pub fn encode(&self, out: &mut [u8]) -> Result<usize, EncodeError> {
        self.write(out)
    }

    #[inline]
    pub(super) fn write(&self, out: impl Sink) -> Written {
        match self {
            Self::Connect(packet) => connect(packet, out),
            Self::Connack(packet) => connack(packet, out),
            Self::Publish(packet) => publish(packet, out),
            Self::Ack(packet) => ack(packet, out),
            Self::Disconnect(packet) => disconnect(packet, out),
            Self::Other(packet) => other(packet, out),
        }
    }
}

/// Writes a fixed header and then a body of `len` bytes.
#[cfg_attr(not(target_os = "none"), inline(always))]
fn frame<S: Sink>(mut out: S, first_byte: u8, len: usize, body: impl FnOnce(&mut S)) -> Written {
    let Ok(remaining @ ..=VARINT_MAX) = u32::try_from(len) else {
        return Err(EncodeError::too_large(Field::RemainingLength));
    };
    let size = sum([1, varint_len(remaining), len]);
    if out.begin(size)? {
        out.put(&[first_byte]);
        out.varint(remaining);
        body(&mut out);
    }
    Ok(size)
}

fn connect(connect: &Connect<'_>, out: impl Sink) -> Written {
    const PROTOCOL: &[u8] = b"\x00\x04MQTT\x05";
    let properties = Measured::new(connect.receive_maximum, &connect.properties, IdSet::CONNECT)?;
    rules::connect(properties.ids)?;
    let will = connect.will.as_ref().map(MeasuredWill::new).transpose()?;
    let len = sum([
        PROTOCOL.len(),
        3,
        properties.encoded_len(),
        text_len(Field::ClientId, connect.client_id)?,
        will.as_ref().map_or(0, |will| will.len),
        connect
            .user_name
            .map_or(Ok(0), |name| text_len(Field::UserName, name))?,
        connect
            .password
            .map_or(Ok(0), |password| binary_len(Field::Password, password))?,
    ]);
    frame(
        out,
        PacketType::Connect.first_byte(),
        len,
        #[cfg_attr(not(target_os = "none"), inline(always))]
        |out| {
            let [high, low] = connect.keep_alive.to_be_bytes();
            out.put(PROTOCOL);
            out.put(&[connect_flags(connect).bits(), high, low]);
            properties.write(out);
            out.binary(connect.client_id.as_bytes());
            if let Some(MeasuredWill {
                will, properties, ..
            }) = will
            {
                properties.write(out);
                out.binary(will.topic.as_bytes());
                out.binary(will.payload);
            }
            if let Some(name) = connect.user_name {
                out.binary(name.as_bytes());
            }
            if let Some(password) = connect.password {
                out.binary(password);
            }
        },
    )
}

fn connect_flags(connect: &Connect<'_>) -> ConnectFlags {
    let mut flags = ConnectFlags::empty();
    flags.set(ConnectFlags::CLEAN_START, connect.clean_start);
    flags.set(ConnectFlags::USER_NAME, connect.user_name.is_some());
    flags.set(ConnectFlags::PASSWORD, connect.password.is_some());
    if let Some(will) = &connect.will {
        flags |= ConnectFlags::WILL | ConnectFlags::from_bits_retain(will.qos.to_wire() << 3);
        flags.set(ConnectFlags::WILL_RETAIN, will.retain);
    }
    flags
}

struct MeasuredWill<'a> {
    will: &'a Will<'a>,
    properties: Measured<'a>,
    len: usize,
}

impl<'a> MeasuredWill<'a> {
    fn new(will: &'a Will<'a>) -> Result<Self, EncodeError> {
        rules::will_topic(will.topic)?;
        let properties = Measured::new(None, &will.properties, IdSet::WILL)?;
        let len = sum([
            properties.encoded_len(),
            topic_len(Field::WillTopic, will.topic)?,
            binary_len(Field::WillPayload, will.payload)?,
        ]);
        Ok(Self {
            will,
            properties,
            len,
        })
    }
}

fn connack(connack: &Connack<'_>, out: impl Sink) -> Written {
    rules::connack(connack)?;
    let properties = Measured::new(connack.receive_maximum, &connack.properties, IdSet::CONNACK)?;
    let len = sum([2, properties.encoded_len()]);
    frame(out, PacketType::Connack.first_byte(), len, |out| {
        out.put(&[
            connack.session_present.into(),
            connack.reason_code.to_wire(),
        ]);
        properties.write(out);
    })
}

#[inline]
fn publish(publish: &Publish<'_>, out: impl Sink) -> Written {
    let properties = Measured::new(None, &publish.properties, IdSet::PUBLISH)?;
    rules::publish(publish, properties.ids)?;
    let id = publish.delivery.packet_id();
    let len = sum([
        topic_len(Field::TopicName, publish.topic_name)?,
        id.map_or(0, |_| 2),
        properties.encoded_len(),
        publish.payload.len(),
    ]);
    frame(out, rules::publish_first_byte(publish), len, |out| {
        out.binary(publish.topic_name.as_bytes());
        if let Some(id) = id {
            out.put(&id.to_wire().to_be_bytes());
        }
        properties.write(out);
        out.put(publish.payload);
    })
}

#[inline]
fn ack(ack: &Ack<'_>, out: impl Sink) -> Written {
    rules::ack(ack.kind, ack.reason_code)?;
    let properties = Measured::new(None, &ack.properties, IdSet::ACK)?;
    let id = ack.packet_id.to_wire().to_be_bytes();
    with_reason(
        out,
        PacketType::of_ack(ack.kind),
        &id,
        ack.reason_code,
        properties,
    )
}

fn disconnect(disconnect: &Disconnect<'_>, out: impl Sink) -> Written {
    rules::disconnect(disconnect.reason_code)?;
    let properties = Measured::new(None, &disconnect.properties, IdSet::DISCONNECT)?;
    with_reason(
        out,
        PacketType::Disconnect,
        &[],
        disconnect.reason_code,
        properties,
    )
}

/// A packet that may leave out empty properties, and then a successful code (3.4.2.1, 3.14.2.1).
#[inline]
fn with_reason<const N: usize>(
    out: impl Sink,
    packet_type: PacketType,
    start: &[u8; N],
    code: ReasonCode,
    properties: Measured<'_>,
) -> Written {
    let first_byte = packet_type.first_byte();
    if properties.is_empty() && code == ReasonCode::SUCCESS {
        return frame(out, first_byte, N, |out| out.put(start));
    }
    let properties = Some(properties).filter(|properties| !properties.is_empty());
    let len = sum([
        N,
        1,
        properties.map_or(0, |properties| properties.encoded_len()),
    ]);
    frame(out, first_byte, len, |out| {
        out.put(start);
        out.put(&[code.to_wire()]);
        if let Some(properties) = properties {
            properties.write(out);
        }
    })
}

fn other(other: &Other<'_>, out: impl Sink) -> Written {
    rules::other(other)?;
    frame(
        out,
        other.packet_type.first_byte(),
        other.body.len(),
        |out| out.put(other.body),
    )
}
