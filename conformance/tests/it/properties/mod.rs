//! Properties that the fuzz targets share, run here on seeded input.

pub mod relay;

#[test]
fn the_relay_keeps_its_promises_for_all_nine_pairs() {
    for (pair, run) in relay::PAIRS.into_iter().enumerate() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let input: Vec<u8> = (0..random.usize(..3000)).map(|_| random.u8(..)).collect();
            println!("pair {pair}, seed {seed}");
            run(&mut arbitrary::Unstructured::new(&input)).unwrap();
        }
    }
}
