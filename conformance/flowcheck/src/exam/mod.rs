//! `flowcheck exam`: plays the broker at a running program, and judges what that does.

mod bridge;
mod broker;
mod child;
mod client;

use anyhow::Result;

use crate::interrupt;
use crate::output::{Output, Status};

/// Test a running client or bridge, by playing its broker
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  flowcheck exam client mqtt5 -- python3 driver.py
  flowcheck exam bridge mqtt5 amqp091 -- ./bridge {source} {destination}")]
pub struct Args {
    #[command(subcommand)]
    subject: Subject,
}

#[derive(Debug, clap::Subcommand)]
enum Subject {
    Client(client::Args),
    Bridge(bridge::Args),
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    interrupt::catch(child::kill_all)?;
    match &args.subject {
        Subject::Client(args) => client::run(args, out),
        Subject::Bridge(args) => bridge::run(args, out),
    }
}
