//! A socket with a buffer each way, so that a dropped future never loses half a frame.

use amqp10_flow::wire::{self, MaxSize};
use amqp10_flow::{Frame, OtherKind};
use anyhow::{Context, Result, bail, ensure};
use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Small, so that any sizeable message takes several frames.
pub const MAX_FRAME: u32 = 4096;

pub struct Socket {
    stream: TcpStream,
    input: BytesMut,
    output: BytesMut,
}

impl Socket {
    pub async fn connect(address: &str) -> Result<Self> {
        let stream = TcpStream::connect(address).await;
        let stream = stream.with_context(|| format!("cannot connect to {address}"))?;
        stream.set_nodelay(true)?;
        Ok(Self {
            stream,
            input: BytesMut::new(),
            output: BytesMut::new(),
        })
    }

    /// Queues a frame. It is written during [`receive`](Self::receive).
    pub fn put(&mut self, frame: &Frame<'_>) -> Result<()> {
        frame.put(&mut self.output)?;
        Ok(())
    }

    /// Writes what is queued until a whole frame has arrived. It is safe to cancel.
    pub async fn receive(&mut self) -> Result<Bytes> {
        loop {
            if let Some(frame) = wire::split(&mut self.input, MaxSize::new(MAX_FRAME))? {
                return Ok(frame);
            }
            let (mut reader, mut writer) = self.stream.split();
            tokio::select! {
                read = reader.read_buf(&mut self.input) => ensure!(read? > 0, "the broker hung up"),
                written = writer.write_buf(&mut self.output), if !self.output.is_empty() => { written?; }
            }
        }
    }

    /// Waits for the broker's answer to our `close`.
    pub async fn await_close(&mut self) -> Result<()> {
        loop {
            match decode(&self.receive().await?)? {
                Frame::Other(other) if other.kind() == OtherKind::Close => match other.error() {
                    Some(error) => bail!("the broker closed with {}", error.condition),
                    None => return Ok(()),
                },
                _ => {}
            }
        }
    }
}

pub fn decode(frame: &[u8]) -> Result<Frame<'_>> {
    let decoded = wire::decode(frame, MaxSize::ANY)?;
    decoded.complete().context("the frame is cut short")
}

/// The error in a `detach`, an `end` or a `close`, as text.
pub fn reason(frame: &Frame<'_>) -> String {
    use amqp10_flow::Performative::{Detach, End};
    let error = match frame {
        Frame::Performative {
            performative: Detach(detach),
            ..
        } => detach.error,
        Frame::Performative {
            performative: End(end),
            ..
        } => end.error,
        Frame::Other(close) => close.error(),
        _ => None,
    };
    error.map_or("no error".into(), |error| {
        format!(
            "{}: {}",
            error.condition,
            error.description.unwrap_or_default()
        )
    })
}
