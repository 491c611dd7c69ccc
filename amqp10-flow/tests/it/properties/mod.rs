//! Runs the fuzz targets' properties on seeded input.

mod agreement;
mod bytes;
mod connection;
mod frames;
mod hostile;
mod operations;
mod tracking;
mod values;

use arbitrary::Unstructured;

use crate::streams::{Capture, names};

fn for_seeds(seeds: u64, len: usize, check: fn(&mut Unstructured) -> arbitrary::Result<()>) {
    for seed in 0..seeds {
        let mut input = vec![0; len];
        fastrand::Rng::with_seed(seed).fill(&mut input);
        println!("seed {seed}");
        check(&mut Unstructured::new(&input)).unwrap();
    }
}

#[test]
fn real_streams_and_damaged_copies() {
    let mut rng = fastrand::Rng::with_seed(1);
    for name in names() {
        let capture = Capture::load(&name);
        bytes::check(&capture.c2s);
        bytes::check(&capture.s2c);
        for (_, _, frame) in capture.frames().into_iter().take(20) {
            for _ in 0..5 {
                let mut damaged = frame.to_vec();
                damaged[rng.usize(..frame.len().min(60))] = rng.u8(..);
                bytes::check(&damaged);
            }
        }
    }
}

#[test]
fn values_round_trip() {
    for_seeds(2000, 128, values::check);
}

#[test]
fn both_roles_follow_the_model() {
    for_seeds(100, 1500, operations::check);
}

#[test]
fn unsettled_deliveries_follow_a_list() {
    for_seeds(60, 600, tracking::check);
}

#[test]
fn a_refused_frame_changes_nothing() {
    for_seeds(60, 1500, hostile::check);
}

#[test]
fn observers_agree_with_the_machines() {
    for_seeds(2000, 200, agreement::check);
}

#[test]
fn two_connections_follow_the_model() {
    for_seeds(60, 3000, connection::check);
}

#[test]
fn a_connection_survives_any_frames() {
    for_seeds(60, 3000, connection::check_hostile);
}
