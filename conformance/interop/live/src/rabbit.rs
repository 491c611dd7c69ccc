//! RabbitMQ's queues, through lapin.

use futures_lite::StreamExt;
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use lapin::{Channel, Connection};
use tokio::runtime::Runtime;

pub struct Rabbit {
    connection: Connection,
    runtime: Runtime,
}

impl Rabbit {
    /// `broker` is as in `RABBITMQ_4_2_5`.
    pub fn connect(broker: &str) -> Self {
        let (url, runtime) = (
            crate::require(&format!("{broker}_AMQP091")),
            Runtime::new().unwrap(),
        );
        let connection = runtime
            .block_on(Connection::connect(&url, Default::default()))
            .unwrap();
        Self {
            connection,
            runtime,
        }
    }

    fn on_channel<T>(
        &self,
        job: impl AsyncFnOnce(&Channel) -> lapin::Result<T>,
    ) -> lapin::Result<T> {
        self.runtime.block_on(async {
            let channel = self.connection.create_channel().await?;
            let result = job(&channel).await?;
            channel.close(200, "".into()).await?;
            Ok(result)
        })
    }

    /// Makes an empty, durable queue.
    pub fn declare(&self, queue: &str) {
        self.on_channel(async |channel| {
            channel
                .queue_delete(queue.into(), Default::default())
                .await?;
            channel
                .queue_declare(
                    queue.into(),
                    QueueDeclareOptions::durable(),
                    Default::default(),
                )
                .await
        })
        .unwrap();
    }

    /// How many messages wait in the queue, if it exists.
    pub fn count(&self, queue: &str) -> Option<u32> {
        let passive = QueueDeclareOptions {
            passive: true,
            ..Default::default()
        };
        match self.on_channel(async |channel| {
            channel
                .queue_declare(queue.into(), passive, Default::default())
                .await
        }) {
            Ok(queue) => Some(queue.message_count()),
            Err(error) if error.to_string().contains("NOT_FOUND") => None,
            // It is exclusive to another connection, so it exists and cannot be counted.
            Err(error) if error.to_string().contains("RESOURCE_LOCKED") => Some(0),
            Err(error) => panic!("{error}"),
        }
    }

    pub fn publish(&self, queue: &str, payload: &[u8]) {
        self.on_channel(async |channel| {
            channel.confirm_select(Default::default()).await?;
            channel
                .basic_publish(
                    "".into(),
                    queue.into(),
                    Default::default(),
                    payload,
                    Default::default(),
                )
                .await?
                .await
        })
        .unwrap();
    }

    /// Takes messages until `is_last` says so. It panics if none comes for a minute.
    pub fn consume(&self, queue: &str, mut is_last: impl FnMut(&[u8]) -> bool) {
        self.on_channel(async |channel| {
            let no_ack = BasicConsumeOptions {
                no_ack: true,
                ..Default::default()
            };
            let mut consumer = channel
                .basic_consume(queue.into(), "".into(), no_ack, Default::default())
                .await?;
            loop {
                let next =
                    tokio::time::timeout(std::time::Duration::from_secs(60), consumer.next()).await;
                if is_last(&next.expect("messages are missing").unwrap()?.data) {
                    // Dropping the consumer would cancel it while the channel is closing.
                    return channel
                        .basic_cancel(consumer.tag(), Default::default())
                        .await;
                }
            }
        })
        .unwrap();
    }
}
