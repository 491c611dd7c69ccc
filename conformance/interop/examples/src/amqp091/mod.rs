//! What the AMQP 0-9-1 consumer and publisher share: a socket, and the login.

mod handshake;
mod socket;

pub use handshake::connect;
pub use socket::Socket;
