//! Runs the fuzz targets' properties on seeded input.

mod bytes;
mod connection;
mod handshakes;
mod operations;
pub mod values;

use arbitrary::Unstructured;

use crate::streams::CAPTURES;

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
    for stream in CAPTURES.iter().flat_map(|capture| capture.sides) {
        bytes::check(stream);
        for _ in 0..40 {
            let mut damaged = stream[..60].to_vec();
            damaged[rng.usize(..60)] = if rng.bool() { rng.u8(..4) } else { rng.u8(..) };
            bytes::check(&damaged);
        }
    }
}

#[test]
fn of_two_faults_the_head_and_the_whole_name_the_first() {
    // Packet identifier 0, and then a property length that is not in its shortest form.
    bytes::check(b"\x32\x07\0\x01t\0\0\xf8\0");
}

#[test]
fn values_round_trip() {
    for_seeds(3000, 96, values::check);
}

#[test]
fn both_roles_joined_follow_the_model_and_lose_nothing() {
    for_seeds(60, 500, operations::joined);
}

#[test]
fn each_role_follows_the_model_whatever_its_peer_and_caller_do() {
    for_seeds(60, 1000, operations::unruly);
}

#[test]
fn any_handshake_sets_each_limit_on_the_other_side() {
    for_seeds(40, 400, handshakes::check);
}

#[test]
fn a_client_and_a_server_keep_the_wires_counts_and_lose_nothing() {
    for_seeds(200, 600, connection::joined);
}

#[test]
fn an_observer_agrees_with_the_machine_whatever_the_peer_sends() {
    for_seeds(200, 400, connection::unruly);
}
