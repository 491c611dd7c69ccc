//! Yes to AMQP 1.0's protocol headers, SASL, `open` and `close`.

use amqp10_flow::wire::{Frame, OtherKind, ProtocolHeader};
use anyhow::Result;
use fe2o3_amqp_types::primitives::Symbol;
use fe2o3_amqp_types::sasl::{SaslCode, SaslMechanisms, SaslOutcome};

use super::reply::Reply;
use crate::net::amqp10::{close, decode, encode, generate, heartbeat_interval, open};

const MECHANISMS: [&str; 3] = ["PLAIN", "ANONYMOUS", "EXTERNAL"];

pub fn reply(frame: &[u8], max_frame_size: u32) -> Result<Reply> {
    // A frame that cannot be read is the caller's to judge.
    let other = match decode(frame) {
        Ok(Frame::ProtocolHeader(ProtocolHeader::Sasl)) => {
            let mechanisms = generate(&SaslMechanisms {
                sasl_server_mechanisms: MECHANISMS.map(Symbol::from).to_vec().into(),
            })?;
            return Ok(Reply::with([frame.to_vec(), mechanisms]));
        }
        Ok(Frame::ProtocolHeader(_)) => return Ok(Reply::with([frame.to_vec()])),
        Ok(Frame::Other(other)) => other,
        _ => return Ok(Reply::default()),
    };
    Ok(match other.kind() {
        OtherKind::SaslInit => Reply::with([generate(&SaslOutcome {
            code: SaslCode::Ok,
            additional_data: None,
        })?]),
        OtherKind::Open => {
            let empty = encode(Frame::Heartbeat { channel: 0 })?;
            Reply {
                frames: vec![open("flowcheck", None, max_frame_size)?],
                opens: true,
                heartbeat: heartbeat_interval(other).map(|interval| (interval, empty)),
            }
        }
        OtherKind::Close => Reply::with([close()?]),
        _ => Reply::default(),
    })
}
