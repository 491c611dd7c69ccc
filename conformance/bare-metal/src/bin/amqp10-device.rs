//! A whole AMQP 1.0 device, with the codec: it consumes on one link and publishes on another.
//!
//! It takes any bytes in any state. Each job is a function of its own, as in a device.

#![no_std]
#![no_main]

#[path = "../devices/amqp10.rs"]
mod device;

use amqp10_flow::{Outcome, Part, Serial};
use bare_metal::{any, entry, keep};

entry!(main);

type Device = device::Device<'static, Opaque>;

struct Opaque;

impl device::Port for Opaque {
    fn write(&mut self, bytes: &[u8]) {
        keep(bytes);
    }

    fn message(&mut self, part: &Part, payload: &[u8]) {
        keep((part, payload));
    }

    fn published(&mut self, id: Serial, outcome: Option<Outcome>) {
        keep((id, outcome));
    }
}

fn main() {
    let (device, buffer, address, bytes, settlement): (&mut Device, _, _, _, _) = any();
    open(buffer, address);
    receive(device, bytes);
    publish(device, bytes);
    settle(device, settlement);
    device.close();
}

#[inline(never)]
fn open(buffer: &'static mut device::Buffer, address: &str) {
    keep(Device::open(Opaque, buffer, address, address));
}

#[inline(never)]
fn receive(device: &mut Device, input: &[u8]) {
    keep(device.receive(input));
}

#[inline(never)]
fn publish(device: &mut Device, message: &[u8]) {
    keep(device.publish(message));
}

#[inline(never)]
fn settle(device: &mut Device, (id, outcome): (Serial, Outcome)) {
    device.settle(id, outcome);
}
