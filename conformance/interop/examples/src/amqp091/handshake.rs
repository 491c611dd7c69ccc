//! The login and the goodbye, whose frames come from the `amq-protocol` crate.

use amq_protocol::auth::{Credentials, SASLMechanism};
use amq_protocol::frame::{AMQPFrame, WriteContext, gen_frame};
use amq_protocol::protocol::AMQPClass;
use amq_protocol::protocol::connection::{AMQPMethod, Close, Open, StartOk, TuneOk};
use amq_protocol::types::{AMQPValue, FieldTable};
use amq_protocol::uri::AMQPUri;
use amqp091_qos::wire::{MaxSize, decode};
use amqp091_qos::{Dialect, Frame, Method, MethodId};
use anyhow::{Context, Result, anyhow, bail};
use tokio::net::TcpStream;

use super::socket::Socket;

/// Logs in, and gives the broker's dialect.
pub async fn connect(url: &str) -> Result<(Socket, Dialect)> {
    let uri: AMQPUri = url.parse().map_err(|_| anyhow!("not an amqp:// URL"))?;
    let stream = TcpStream::connect((&*uri.authority.host, uri.authority.port)).await?;
    stream.set_nodelay(true)?;
    let mut socket = Socket::new(stream);
    socket.write(Frame::ProtocolHeader)?;
    let dialect = socket.until(MethodId::CONNECTION_START).await?;

    let (mut capabilities, mut client_properties) = (FieldTable::default(), FieldTable::default());
    for name in ["connection.blocked", "consumer_cancel_notify"] {
        capabilities.insert(name.into(), AMQPValue::Boolean(true));
    }
    client_properties.insert("capabilities".into(), AMQPValue::FieldTable(capabilities));
    let user = uri.authority.userinfo;
    let credentials = Credentials::new(user.username.into(), user.password.into());
    socket.say(AMQPMethod::StartOk(StartOk {
        client_properties,
        mechanism: "PLAIN".into(),
        response: credentials.sasl_auth_string(SASLMechanism::Plain),
        locale: "en_US".into(),
    }))?;
    socket.until(MethodId::CONNECTION_TUNE).await?;
    socket.say(AMQPMethod::TuneOk(TuneOk {
        channel_max: 2047,
        frame_max: Socket::FRAME_MAX,
        heartbeat: 0,
    }))?;
    let virtual_host = uri.vhost.into();
    socket.say(AMQPMethod::Open(Open { virtual_host }))?;
    socket.until(MethodId::CONNECTION_OPEN_OK).await?;
    Ok((socket, dialect.context("connection.start names no broker")?))
}

impl Socket {
    /// Closes the connection, once the broker has read all that was written.
    pub async fn close(mut self) -> Result<()> {
        self.say(AMQPMethod::Close(Close {
            reply_code: 200,
            ..Close::default()
        }))?;
        self.until(MethodId::CONNECTION_CLOSE_OK).await.map(drop)
    }

    fn say(&mut self, method: AMQPMethod) -> Result<()> {
        let frame = AMQPFrame::Method(0, AMQPClass::Connection(method));
        let written = gen_frame(&frame)(WriteContext::from(Vec::new()))?;
        self.output.extend_from_slice(&written.write);
        Ok(())
    }

    /// Reads up to a method, and gives the dialect if that announces one.
    async fn until(&mut self, wanted: MethodId) -> Result<Option<Dialect>> {
        loop {
            let bytes = self.read().await?;
            if let Some(Frame::Method { method, .. }) = decode(&bytes, MaxSize::ANY)?.complete() {
                match method {
                    Method::ConnectionClose(close) => bail!("{}", close.reply_text),
                    _ if method.id() != wanted => {}
                    Method::Other(other) => return Ok(other.dialect()?),
                    _ => return Ok(None),
                }
            }
        }
    }
}
