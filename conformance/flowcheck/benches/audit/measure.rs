//! Runs a command under GNU `time`.

use std::process::{Command, Stdio};
use std::time::Instant;

pub const FLOWCHECK: &str = env!("CARGO_BIN_EXE_flowcheck");

pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// The peak of resident memory.
    pub megabytes: u64,
}

pub fn measure(command: &[&str]) -> Cost {
    let start = Instant::now();
    let mut time = Command::new("time");
    time.args(["-f", "%U %S %M"])
        .args(command)
        .stdout(Stdio::null());
    let output = time.output().expect("GNU time");
    let seconds = start.elapsed().as_secs_f64();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    let fields = Vec::from_iter(errors.lines().last().unwrap().split(' '));
    Cost {
        seconds,
        cpu_seconds: fields[..2]
            .iter()
            .map(|field| field.parse::<f64>().unwrap())
            .sum(),
        megabytes: fields[2].parse::<u64>().unwrap() * 1024 / 1_000_000,
    }
}
