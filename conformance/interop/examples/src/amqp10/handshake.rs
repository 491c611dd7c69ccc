//! The login and the `open`, whose bodies come from the `fe2o3-amqp-types` crate.

use amqp10_flow::{Frame, Other, ProtocolHeader};
use anyhow::{Context, Result, bail, ensure};
use fe2o3_amqp_types::performatives::Open;
use fe2o3_amqp_types::sasl::{SaslCode, SaslInit, SaslOutcome};

use super::socket::{MAX_FRAME, Socket, decode};

/// Connects to `amqp://[USER:PASSWORD@]HOST:PORT`, and gives the largest frame that may be sent.
///
/// It sends no heartbeats, so the connection must not stay idle for the broker's idle-time-out.
pub async fn open(url: &str) -> Result<(Socket, u32)> {
    let (_, rest) = url.split_once("://").context("the URL has no scheme")?;
    let (login, address) = rest.split_once('@').unwrap_or(("guest:guest", rest));
    let mut socket = Socket::connect(address.trim_end_matches('/')).await?;

    let init = serde_amqp::to_vec(&SaslInit {
        mechanism: "PLAIN".into(),
        initial_response: Some(
            format!("\0{}", login.replacen(':', "\0", 1))
                .into_bytes()
                .into(),
        ),
        hostname: None,
    })?;
    start(&mut socket, ProtocolHeader::Sasl, &init).await?;
    let _mechanisms = socket.receive().await?;
    let outcome: SaslOutcome = serde_amqp::from_slice(other(&socket.receive().await?)?.body())?;
    ensure!(outcome.code == SaslCode::Ok, "the broker refused the login");

    let open = serde_amqp::to_vec(&Open {
        container_id: format!("example-{}", std::process::id()),
        hostname: None,
        max_frame_size: MAX_FRAME.into(),
        channel_max: Default::default(),
        idle_time_out: None,
        outgoing_locales: None,
        incoming_locales: None,
        offered_capabilities: None,
        desired_capabilities: None,
        properties: None,
    })?;
    start(&mut socket, ProtocolHeader::Amqp, &open).await?;
    let theirs = other(&socket.receive().await?)?.max_frame_size();
    Ok((socket, theirs.unwrap_or(u32::MAX).min(MAX_FRAME)))
}

/// Sends a protocol header and the first frame of its layer, and waits for the same header.
async fn start(socket: &mut Socket, header: ProtocolHeader, body: &[u8]) -> Result<()> {
    let header = Frame::ProtocolHeader(header);
    socket.put(&header)?;
    socket.put(&Frame::Other(Other::from_encoded(0, body)?))?;
    ensure!(
        decode(&socket.receive().await?)? == header,
        "the broker speaks another protocol"
    );
    Ok(())
}

fn other(frame: &[u8]) -> Result<Other<'_>> {
    match decode(frame)? {
        Frame::Other(other) => Ok(other),
        frame => bail!("the broker sent {} during the handshake", frame.name()),
    }
}
