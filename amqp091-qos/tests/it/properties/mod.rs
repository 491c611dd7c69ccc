//! Runs the fuzz targets' properties on seeded input.

mod bytes;
mod connection;
mod operations;
mod values;

use arbitrary::Unstructured;

use crate::streams::STREAMS;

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
    for stream in STREAMS
        .iter()
        .flat_map(|stream| [stream.to_server, stream.to_client])
    {
        bytes::check(stream);
        for _ in 0..20 {
            let mut damaged = stream[..stream.len().min(1200)].to_vec();
            let place = rng.usize(..damaged.len());
            damaged[place] = if rng.bool() { rng.u8(..4) } else { rng.u8(..) };
            bytes::check(&damaged);
        }
    }
}

#[test]
fn values_round_trip() {
    for_seeds(20_000, 96, values::check);
}

#[test]
fn both_roles_follow_the_model() {
    for_seeds(250, 3000, operations::check);
}

#[test]
fn a_client_and_a_server_follow_the_model() {
    for_seeds(100, 3000, connection::check);
}
