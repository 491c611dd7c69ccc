//! Frames on and off a socket.

use amqp091_qos::wire::{Frame, MaxSize, split_unread};
use anyhow::{Result, ensure};
use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// A connection with a buffer each way. Writing only fills the buffer, so no `await` comes between
/// reporting a frame and writing it, and every future here may be cancelled.
pub struct Socket {
    stream: TcpStream,
    input: BytesMut,
    pub(super) output: BytesMut,
}

impl Socket {
    /// The largest frame either way, which is RabbitMQ's default.
    pub const FRAME_MAX: u32 = 131_072;

    pub(super) fn new(stream: TcpStream) -> Self {
        Self {
            stream,
            input: BytesMut::new(),
            output: BytesMut::new(),
        }
    }

    pub fn write(&mut self, frame: Frame<'_>) -> Result<()> {
        frame.put(&mut self.output)?;
        Ok(())
    }

    /// The bytes of the next frame. What has been written goes out meanwhile.
    pub async fn read(&mut self) -> Result<Bytes> {
        loop {
            if let Some(frame) = split_unread(&mut self.input, MaxSize::new(Self::FRAME_MAX))? {
                return Ok(frame);
            }
            self.input.reserve(4096);
            let (mut reader, mut writer) = self.stream.split();
            tokio::select! {
                           read = reader.read_buf(&mut self.input) => ensure!(read? > 0, "the broker hung up"),
                           written = writer.write_buf(&mut self.output), if !self.output.is_empty() => {
            written?;
            }
                       }
        }
    }
}
