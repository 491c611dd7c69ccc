//! Drives fe2o3-amqp for `flowcheck exam client amqp10`. Each link has a task, since sending and
//! receiving both wait.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use clients::{Exam, Move, report};
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::types::messaging::Data;
use fe2o3_amqp::types::primitives::Binary;
use fe2o3_amqp::{Connection, Receiver, Sender, Session};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

/// The link of each message.
type Links = Arc<Mutex<HashMap<u32, u32>>>;

async fn send(mut sender: Sender, mut moves: UnboundedReceiver<Move>) -> Result<()> {
    let mut outcomes = Vec::new();
    while let Some((_, &[_, size])) = moves.recv().await.as_ref().map(Move::parts) {
        let body = Data(Binary::from(vec![0; size.try_into()?]));
        outcomes.push(sender.send_batchable(body).await?);
    }
    Ok(())
}

async fn receive(
    mut receiver: Receiver,
    link: u32,
    links: Links,
    mut moves: UnboundedReceiver<Move>,
) -> Result<()> {
    let mut held = HashMap::new();
    loop {
        tokio::select! {
            delivery = receiver.recv::<Data>() => match delivery {
                Ok(delivery) => {
                    let number = report(&delivery.body().0)?;
                    links.lock().unwrap().insert(number, link);
                    held.insert(number, delivery);
                }
                // To drop the receiver would detach it, which the client has not chosen to do.
                Err(_) => return std::future::pending().await,
            },
            Some(line) = moves.recv() => match line.parts() {
                ("ack", &[number]) => receiver.accept(&held[&number]).await?,
                ("window", &[_, window]) => receiver.set_credit(window).await?,
                _ => receiver.drain().await?,
            },
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut exam = Exam::join("amqp10")?;
    // The first move is `connect`.
    exam.moves.recv().await;
    let url = format!("amqp://{}:{}", exam.host, exam.port);
    let mut connection = Connection::open("exam", url.as_str()).await?;
    println!("ok");
    let (mut session, mut tasks, links) = (None, HashMap::new(), Links::default());
    while let Some(line) = exam.moves.recv().await {
        let (task, moves) = unbounded_channel();
        let mut answer = "ok";
        match (line.parts(), &mut session) {
            (("begin", &[window, first_id]), _) => {
                let builder = Session::builder().incoming_window(window);
                session = Some(
                    builder
                        .next_outgoing_id(first_id)
                        .begin(&mut connection)
                        .await?,
                );
            }
            (("sender", &[link, count]), Some(session)) => {
                let builder = Sender::builder().name(link.to_string()).target("exam");
                let sender = builder
                    .initial_delivery_count(count)
                    .attach(session)
                    .await?;
                tasks.insert(link, task);
                tokio::spawn(send(sender, moves));
            }
            (("receiver", &[link, window]), Some(session)) => {
                let builder = Receiver::builder().name(link.to_string()).source("exam");
                let builder = builder
                    .credit_mode(CreditMode::Auto(window))
                    .auto_accept(false);
                match builder.attach(session).await {
                    Ok(receiver) => _ = tokio::spawn(receive(receiver, link, links.clone(), moves)),
                    Err(refusal) => eprintln!("{refusal}"),
                }
                tasks.insert(link, task);
            }
            (("ack", &[number]), _) => _ = tasks[&links.lock().unwrap()[&number]].send(line),
            (("send" | "window" | "drain", &[link, ..]), _) => _ = tasks[&link].send(line),
            (("sync", _), _) => tokio::task::yield_now().await,
            _ => answer = "no",
        }
        println!("{answer}");
    }
    Ok(())
}
