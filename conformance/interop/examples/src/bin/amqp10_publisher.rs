//! `amqp10_publisher URL ADDRESS TEXT...` publishes each text as a message.

use anyhow::{Result, bail};
use examples::amqp10::Publisher;
use fe2o3_amqp_types::messaging::Data;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [url, address, texts @ ..] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        bail!("usage: amqp10_publisher URL ADDRESS TEXT...");
    };
    let mut publisher = Publisher::connect(url, &[address]).await?;
    for text in texts {
        let sections = serde_amqp::to_vec(&Data(text.as_bytes().to_vec().into()))?;
        publisher.publish(0, async { sections.into() }).await?;
    }
    println!("{} accepted", publisher.close().await?);
    Ok(())
}
