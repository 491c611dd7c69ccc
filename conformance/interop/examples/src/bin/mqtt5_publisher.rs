//! `mqtt5_publisher HOST:PORT TOPIC COUNT` publishes the numbers below COUNT at QoS 1.

use anyhow::{Context, Result, bail};
use examples::mqtt5::Publisher;
use mqtt5_flow::{Outcome, QoS};

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [address, topic, count] = &arguments[..] else {
        bail!("usage: mqtt5_publisher HOST:PORT TOPIC COUNT");
    };
    let count: u32 = count.parse().context("COUNT is not a number")?;
    let mut publisher = Publisher::connect(address).await?;
    for number in 0..count {
        let payload = async { number.to_string().into_bytes() };
        publisher.publish(topic, QoS::AtLeastOnce, payload).await?;
    }
    let outcomes = publisher.close().await?;
    let accepted = outcomes.iter().filter(|it| **it == Outcome::Accepted);
    println!("{} of {count} were accepted", accepted.count());
    Ok(())
}
