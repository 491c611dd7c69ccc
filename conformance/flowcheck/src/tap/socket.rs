//! One of a tapped connection's two sockets, with or without TLS. Nothing here blocks.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;

use mio::net::TcpStream;
use rustls::ClientConnection;
use socket2::SockRef;

pub struct Socket {
    pub tcp: TcpStream,
    tls: Option<Box<ClientConnection>>,
}

impl Socket {
    /// Left alone, the kernel would queue megabytes each way, and a side that stopped reading
    /// would not be felt for that long. `buffer` bounds what it queues.
    pub fn new(tcp: TcpStream, tls: Option<ClientConnection>, buffer: usize) -> io::Result<Self> {
        tcp.set_nodelay(true)?;
        let options = SockRef::from(&tcp);
        options.set_recv_buffer_size(buffer)?;
        // Linux can bound the unsent bytes alone, which leaves room for those in flight.
        #[cfg(target_os = "linux")]
        options.set_tcp_notsent_lowat(u32::try_from(buffer / 4).unwrap_or(u32::MAX))?;
        #[cfg(not(target_os = "linux"))]
        options.set_send_buffer_size(buffer)?;
        Ok(Self {
            tcp,
            tls: tls.map(Box::new),
        })
    }

    /// Tells the peer that nothing more will come. Call it again after `WouldBlock`.
    pub fn shut_down(&mut self) -> io::Result<()> {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
        }
        self.flush()?;
        self.tcp.shutdown(Shutdown::Write)
    }
}

// rustls's own `Stream` will not read while it has something to write. A broker that has stopped
// reading still speaks, and what it says then is the diagnosis.
impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else {
            return self.tcp.read(buffer);
        };
        loop {
            match tls.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // Many brokers close without TLS's own farewell.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(0),
                result => return result,
            }
            tls.read_tls(&mut self.tcp)?;
            (tls.process_new_packets())
                .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush()?;
        match &mut self.tls {
            Some(tls) => tls.writer().write(bytes),
            None => self.tcp.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        while let Some(tls) = self.tls.as_mut().filter(|tls| tls.wants_write()) {
            tls.write_tls(&mut self.tcp)?;
        }
        Ok(())
    }
}
