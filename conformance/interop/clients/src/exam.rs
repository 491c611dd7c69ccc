//! The driver's side of the protocol in `docs/drivers.md`.

use std::io::stdin;

use anyhow::{Result, bail};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

/// A line from the exam: a word, and numbers.
pub struct Move {
    word: String,
    numbers: Vec<u32>,
}

impl Move {
    /// For matching on.
    pub fn parts(&self) -> (&str, &[u32]) {
        (&self.word, &self.numbers)
    }
}

/// The exam, as a driver sees it.
pub struct Exam {
    pub host: String,
    pub port: u16,
    /// It ends when standard input does.
    pub moves: UnboundedReceiver<Move>,
}

impl Exam {
    /// Answers the first line, which must offer `protocol`.
    pub fn join(protocol: &str) -> Result<Self> {
        let first = stdin().lines().next().transpose()?.unwrap_or_default();
        let (host, port) = match first.split(' ').collect::<Vec<_>>()[..] {
            ["exam", "1", offered, host, port] if offered == protocol => {
                (host.into(), port.parse()?)
            }
            _ => {
                println!("no");
                bail!("this driver speaks {protocol} and version 1");
            }
        };
        let (sender, moves) = unbounded_channel();
        std::thread::spawn(move || -> Result<()> {
            for line in stdin().lines() {
                let line = line?;
                let mut words = line.split(' ');
                let word = words.next().unwrap_or_default().to_owned();
                let numbers = words.map(str::parse).collect::<Result<_, _>>()?;
                sender.send(Move { word, numbers })?;
            }
            Ok(())
        });
        println!("ok");
        Ok(Self { host, port, moves })
    }
}

/// Says that the application has been given a message, and gives its number.
pub fn report(body: &[u8]) -> Result<u32> {
    let number = std::str::from_utf8(body)?.parse()?;
    println!("message {number}");
    Ok(number)
}
