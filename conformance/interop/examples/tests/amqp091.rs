//! The AMQP 0-9-1 publisher and consumer, against RabbitMQ.

use std::collections::BTreeMap;
use std::process::Command;

use live::Rabbit;

const BROKER: &str = "RABBITMQ_4_2_5";

/// How often the program printed each line.
fn run(program: &str, arguments: &[&str]) -> Vec<(String, u32)> {
    let url = live::require(&format!("{BROKER}_AMQP091"));
    let mut command = Command::new("timeout");
    let output = command
        .args(["120", program, &url])
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let mut lines = BTreeMap::new();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        *lines.entry(line.to_owned()).or_default() += 1;
    }
    lines.into_iter().collect()
}

#[test]
fn large_messages_pass_beside_a_refused_queue_and_cancelled_futures() {
    let rabbit = Rabbit::connect(BROKER);
    let [a, b] = ["example-091-a", "example-091-b"].map(|queue| {
        rabbit.declare(queue);
        queue
    });

    // A message takes three body frames. Two places lost to cancelled futures would stall this.
    let confirms = run(
        env!("CARGO_BIN_EXE_amqp091_publisher"),
        &["25", "300000", a, b],
    );
    assert_eq!(confirms, [a, b].map(|queue| (format!("{queue} Acked"), 25)));
    assert_eq!([a, b].map(|queue| rabbit.count(queue)), [Some(25); 2]);

    let taken = run(
        env!("CARGO_BIN_EXE_amqp091_consumer"),
        &["50", a, "misspelt", b],
    );
    let expected = [
        (format!("{a} 300000"), 25),
        (format!("{b} 300000"), 25),
        ("misspelt refused: 404 not-found".into(), 1),
    ];
    assert_eq!(taken, expected);
    assert_eq!([a, b].map(|queue| rabbit.count(queue)), [Some(0); 2]);
}
