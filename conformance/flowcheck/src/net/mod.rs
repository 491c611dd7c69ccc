//! Sockets, URLs and TLS, for the commands that talk to other programs.

pub mod amqp091;
pub mod amqp10;
pub mod mqtt5;
mod protocol;
mod socket;
mod target;
mod tls;
mod transport;

pub use protocol::{MAX_FRAME, Protocol};
pub use socket::{LOOPBACK, Listener, dial, parse_listen};
pub use target::Target;
pub use tls::{TlsArgs, secure};
pub use transport::{Closed, Transport};
