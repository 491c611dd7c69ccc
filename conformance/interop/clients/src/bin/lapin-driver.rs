//! Drives lapin for `flowcheck exam client amqp091`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use clients::{Exam, report};
use futures_lite::StreamExt;
use lapin::options::{BasicNackOptions, BasicRecoverOptions};
use lapin::{Acker, Connection, ConnectionProperties, Consumer};

type Held = Arc<Mutex<HashMap<u32, Acker>>>;

/// The stream goes on once the client has recovered from an error.
async fn receive(mut consumer: Consumer, held: Held) -> Result<()> {
    while let Some(delivery) = consumer.next().await {
        match delivery {
            Ok(delivery) => {
                _ = held
                    .lock()
                    .unwrap()
                    .insert(report(&delivery.data)?, delivery.acker)
            }
            Err(error) => eprintln!("{error}"),
        }
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut exam = Exam::join("amqp091")?;
    // The first move is `connect`.
    exam.moves.recv().await;
    let url = format!("amqp://{}:{}", exam.host, exam.port);
    let properties = ConnectionProperties::default().enable_auto_recover();
    let connection = Connection::connect(&url, properties).await?;
    let (channel, held) = (connection.create_channel().await?, Held::default());
    println!("ok");
    while let Some(line) = exam.moves.recv().await {
        let mut answer = "ok";
        match line.parts() {
            ("consume", &[0x1_0000..=u32::MAX]) => {
                answer = "no the window does not fit prefetch-count"
            }
            ("consume", &[window]) => {
                channel
                    .basic_qos(window.try_into()?, Default::default())
                    .await?;
                let (options, arguments) = Default::default();
                let consumer = channel.basic_consume("exam".into(), "".into(), options, arguments);
                tokio::spawn(receive(consumer.await?, held.clone()));
            }
            ("window", &[window]) => {
                channel
                    .basic_qos(window.try_into()?, Default::default())
                    .await?
            }
            ("ack", &[number]) => {
                let acker = held.lock().unwrap()[&number].clone();
                if let Err(refusal) = acker.ack(Default::default()).await {
                    eprintln!("{refusal}");
                }
            }
            ("nack-all", _) => {
                let (multiple, requeue) = (true, true);
                channel
                    .basic_nack(0, BasicNackOptions { multiple, requeue })
                    .await?;
            }
            ("recover", &[requeue]) => {
                channel
                    .basic_recover(BasicRecoverOptions {
                        requeue: requeue == 1,
                    })
                    .await?
            }
            // The client reconnects by itself.
            ("drop" | "reconnect" | "sync", _) => {}
            _ => answer = "no",
        }
        println!("{answer}");
    }
    Ok(())
}
