//! The socket and the loop around a client that is built on one of our machines.

use anyhow::Result;
use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::exam::Exam;

/// A client without a socket. Each method adds what it writes to `out`. An error ends the
/// connection, once `out` has been written.
pub trait Own {
    const PROTOCOL: &str;

    /// Takes one whole frame off the buffer.
    fn split(input: &mut BytesMut) -> Result<Option<Bytes>>;

    /// Makes a move, or answers `false` to decline it.
    fn on_move(&mut self, word: &str, numbers: &[u32], out: &mut Vec<u8>) -> Result<bool>;

    fn on_frame(&mut self, frame: &[u8], out: &mut Vec<u8>) -> Result<()>;

    /// Writes all that is due, and every waiting message that may go.
    fn flush(&mut self, out: &mut Vec<u8>) -> Result<()>;

    /// Whether the latest move is still under way, so that its answer must wait.
    fn is_busy(&self) -> bool;
}

pub async fn drive<C: Own>(mut client: C) -> Result<()> {
    let mut exam = Exam::join(C::PROTOCOL)?;
    let (mut socket, mut input) = (None::<TcpStream>, BytesMut::new());
    let mut answer = None;
    loop {
        let mut out = Vec::new();
        let read = async { socket.as_mut()?.read_buf(&mut input).await.ok().or(Some(0)) };
        let result = tokio::select! {
            biased;
            Some(length) = read => {
                socket.take_if(|_| length == 0);
                take_frames(&mut client, &mut input, &mut out)
            }
            line = exam.moves.recv(), if answer.is_none() => {
                let Some(line) = line else { return Ok(()) };
                let (word, numbers) = line.parts();
                if let "connect" | "reconnect" = word {
                    let new = TcpStream::connect((exam.host.as_str(), exam.port)).await?;
                    new.set_nodelay(true)?;
                    (socket, input) = (Some(new), BytesMut::new());
                }
                let made = matches!(word, "drop" | "sync") || client.on_move(word, numbers, &mut out)?;
                answer = Some(if made { "ok" } else { "no" });
                Ok(())
            }
        };
        let result = result.and_then(|()| client.flush(&mut out));
        if let Some(socket) = &mut socket {
            socket.write_all(&out).await?;
        }
        result?;
        if let Some(answer) = answer.take_if(|_| !client.is_busy()) {
            println!("{answer}");
        }
    }
}

fn take_frames<C: Own>(client: &mut C, input: &mut BytesMut, out: &mut Vec<u8>) -> Result<()> {
    while let Some(frame) = C::split(input)? {
        client.on_frame(&frame, out)?;
    }
    Ok(())
}
