//! What the libraries and the terminal tell the main loop.

use anyhow::Result;
use flow_conformance::window::local;
use mqtt5_flow::wire::Packet;
use tokio::sync::mpsc;

pub enum Event {
    /// A packet with the number of its source, and its payload.
    Upstream((usize, Packet<'static>), Vec<u8>),
    Downstream(local::Frame),
    Interrupt,
}

pub type Events = mpsc::Sender<Result<Event>>;

pub fn report_interrupts(events: Events) {
    tokio::spawn(async move {
        while tokio::signal::ctrl_c().await.is_ok() {
            // The main loop has ended, and a broker is slow to hang up.
            if events.send(Ok(Event::Interrupt)).await.is_err() {
                std::process::exit(1);
            }
        }
    });
}
