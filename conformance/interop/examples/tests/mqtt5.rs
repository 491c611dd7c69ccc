//! The MQTT 5 examples against Mosquitto, whose Receive Maximum is 20.

use std::future::pending;
use std::time::Duration;

use anyhow::Result;
use examples::mqtt5::{Consumer, Publisher};
use mqtt5_flow::{Outcome, QoS, ReasonCode, ReceiveMaximum};
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(120);
const MOMENT: Duration = Duration::from_millis(200);

fn address() -> String {
    live::address(&live::require("MOSQUITTO_2_0_20_MQTT5")).to_owned()
}

/// Mosquitto handles a client's packets in order, so once a message on the last filter has come,
/// every subscription is in place.
async fn consumer(limit: u16, filters: &[&str], ready: &str) -> Result<Consumer> {
    let (limit, filters) = (
        ReceiveMaximum::from_wire(limit)?,
        [filters, &[ready]].concat(),
    );
    let mut consumer = Consumer::connect(&address(), limit, &filters).await?;
    loop {
        let mut publisher = Publisher::connect(&address()).await?;
        publisher
            .publish(ready, QoS::AtMostOnce, async { vec![] })
            .await?;
        publisher.close().await?;
        if let Ok(message) = timeout(MOMENT, consumer.next()).await {
            message?;
            return Ok(consumer);
        }
    }
}

/// Every ninth takes many reads and writes.
fn payload(number: u8) -> Vec<u8> {
    vec![
        number;
        if number.is_multiple_of(9) {
            1 << 20
        } else {
            64
        }
    ]
}

#[tokio::test]
async fn large_and_small_messages_flow_past_cancelled_futures() -> Result<()> {
    let run = async {
        let mut consumer = consumer(5, &["flow/once/#", "flow/exact"], "flow/ready").await?;
        let mut publisher = Publisher::connect(&address()).await?;
        for number in 0..60 {
            // More of these are dropped than the window has places, each while it may hold one.
            let never = publisher.publish("flow/once/a", QoS::AtLeastOnce, pending());
            if let Ok(result) = timeout(Duration::from_millis(5), never).await {
                panic!("attempt {number} ended with {result:?}");
            }
            let (topic, qos) = [
                ("flow/once/a", QoS::AtLeastOnce),
                ("flow/exact", QoS::ExactlyOnce),
            ][usize::from(number % 2)];
            publisher
                .publish(topic, qos, async { payload(number) })
                .await?;
        }
        assert_eq!(publisher.close().await?, [Outcome::Accepted; 60]);

        // The consumer works in batches, each from its newest message, and its waits are cancelled.
        let (mut held, mut seen) = (Vec::new(), Vec::new());
        while seen.len() < 60 {
            match timeout(Duration::from_millis(20), consumer.next()).await {
                Ok(message) => held.push(message?),
                Err(_) => {
                    while let Some(message) = held.pop() {
                        if let Some(&number) = message.payload.first() {
                            assert!(message.payload == payload(number));
                            seen.push(number);
                        }
                        consumer.finish(message)?;
                    }
                }
            }
        }
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..60));
        consumer.close().await
    };
    timeout(PATIENCE, run).await?
}

#[tokio::test]
async fn a_consumer_that_finishes_nothing_gets_its_limit_and_no_more() -> Result<()> {
    let run = async {
        let mut consumer = consumer(3, &["limit/work"], "limit/ready").await?;
        let mut publisher = Publisher::connect(&address()).await?;
        for number in 1..=8 {
            let payload = async { payload(number) };
            publisher
                .publish("limit/work", QoS::AtLeastOnce, payload)
                .await?;
        }
        publisher.close().await?;
        let mut held = Vec::new();
        while held.len() < 3 {
            held.extend(Some(consumer.next().await?).filter(|it| it.topic == "limit/work"));
        }
        assert!(timeout(MOMENT, consumer.next()).await.is_err());
        consumer.finish(held.remove(0))?;
        assert_eq!(consumer.next().await?.payload, payload(4));
        consumer.close().await
    };
    timeout(PATIENCE, run).await?
}

/// Mosquitto 2.0.20, as `.ci/brokers` sets it up, hangs up after a refusal. So this uses 2.0.11.
#[tokio::test]
async fn a_healthy_topic_flows_beside_a_refused_one() -> Result<()> {
    let run = async {
        let url = live::require("MOSQUITTO_2_0_11_MQTT5");
        let mut publisher = Publisher::connect(live::address(&url)).await?;
        for topic in ["refusal/healthy", "$SYS/refused"].repeat(30) {
            publisher
                .publish(topic, QoS::AtLeastOnce, async { payload(1) })
                .await?;
        }
        let refused = Outcome::Refused(ReasonCode::NOT_AUTHORIZED);
        assert_eq!(
            publisher.close().await?,
            [Outcome::Accepted, refused].repeat(30)
        );
        Ok(())
    };
    timeout(PATIENCE, run).await?
}
