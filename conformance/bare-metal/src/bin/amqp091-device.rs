//! What an AMQP 0-9-1 device with one channel links: a whole client on the ledgers, with the codec.

#![no_std]
#![no_main]

#[path = "../devices/amqp091.rs"]
#[expect(dead_code, reason = "an application would read the news")]
mod device;

use bare_metal::{any, entry, keep};
use device::{Board, Device, News};

entry!(main);

struct Opaque;

impl Board for Opaque {
    fn room(&mut self) -> &mut [u8] {
        any()
    }

    fn write(&mut self, len: usize) {
        keep(len);
    }

    fn hear(&mut self, news: News<'_>) {
        keep(news);
    }
}

fn main() {
    let device = any::<&mut Device>;
    *device() = Device::new(any(), any());
    device().connect(&mut Opaque);
    keep(device().receive(any(), &mut Opaque));
    keep(device().settle(any(), any(), &mut Opaque));
    keep(device().publish(any(), &mut Opaque));
    keep(device().cancel(&mut Opaque));
    device().heartbeat(&mut Opaque);
    device().close(any(), &mut Opaque);
    device().disconnect(&mut Opaque);
}
