//! Whole packets over TCP. A future from here can be dropped without losing or cutting a packet.

use anyhow::{Context, Result, ensure};
use bytes::{Bytes, BytesMut};
use mqtt5_flow::Packet;
use mqtt5_flow::wire::{self, MaxSize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const MAX_SIZE: MaxSize = MaxSize::new(16 << 20);

pub struct Socket {
    stream: TcpStream,
    input: BytesMut,
    output: BytesMut,
}

pub fn decode(bytes: &[u8]) -> Result<Packet<'_>> {
    let packet = wire::decode(bytes, MAX_SIZE)?.complete();
    packet.context("the packet is cut short")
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

    /// Adds a packet to those that the next of the calls below writes.
    pub fn put(&mut self, packet: &Packet) -> Result<()> {
        packet.put(&mut self.output)?;
        Ok(())
    }

    /// The next packet. It writes while it waits, so neither side can block the other.
    pub async fn receive(&mut self) -> Result<Bytes> {
        loop {
            if let Some(packet) = wire::split(&mut self.input, MAX_SIZE)? {
                return Ok(packet);
            }
            let (mut reader, mut writer) = self.stream.split();
            let has_output = !self.output.is_empty();
            tokio::select! {
                read = reader.read_buf(&mut self.input) => ensure!(read? > 0, "the broker hung up"),
                written = writer.write_buf(&mut self.output), if has_output => {
                    written?;
                }
            }
        }
    }

    pub async fn flush(&mut self) -> Result<()> {
        Ok(self.stream.write_all_buf(&mut self.output).await?)
    }

    /// Writes what is left, and waits until the broker has read it and closed.
    pub async fn close(mut self) -> Result<()> {
        self.flush().await?;
        self.stream.shutdown().await?;
        tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await?;
        Ok(())
    }
}
