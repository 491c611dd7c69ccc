//! Properties that the fuzz targets share, run here on seeded input.

pub mod relay;

fn run_seeded(properties: &[relay::Property]) {
    for (case, run) in properties.iter().enumerate() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let input: Vec<u8> = (0..random.usize(..3000)).map(|_| random.u8(..)).collect();
            println!("case {case}, seed {seed}");
            run(&mut arbitrary::Unstructured::new(&input)).unwrap();
        }
    }
}

#[test]
fn the_relay_keeps_its_promises_for_all_nine_pairs() {
    run_seeded(&relay::PAIRS);
}

#[test]
fn the_relay_keeps_its_promises_between_several_legs() {
    run_seeded(&relay::fan::FANS);
}
