//! `mqtt5_consumer HOST:PORT FILTER...` prints the size of each message.

use anyhow::{Result, bail};
use examples::mqtt5::Consumer;
use mqtt5_flow::ReceiveMaximum;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let Some((address, filters @ [_, ..])) = arguments.split_first() else {
        bail!("usage: mqtt5_consumer HOST:PORT FILTER...");
    };
    let mut consumer = Consumer::connect(address, ReceiveMaximum::from_wire(10)?, filters).await?;
    loop {
        let message = consumer.next().await?;
        println!("{:?}: {} bytes", message.topic, message.payload.len());
        consumer.finish(message)?;
    }
}
