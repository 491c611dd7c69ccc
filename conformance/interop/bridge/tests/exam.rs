//! `flowcheck exam bridge` finds no fault in the example bridge.

use std::process::Command;

#[test]
fn it_passes_the_exam_towards_both_amqps() {
    for to in ["amqp091", "amqp10"] {
        let output = Command::new(live::require("FLOWCHECK"))
            .args(["exam", "bridge", "mqtt5", to, "--expect", "mqtt5", "10"])
            .args(["--", env!("CARGO_BIN_EXE_bridge")])
            .args(["{source}", "in", "{destination}", "out", "--window", "10"])
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "{report}\n{output:?}");
        assert!(report.contains("that is exact"), "{report}");
        let row = report.lines().find(|row| row.contains("settles-nothing"));
        let counts = Vec::from_iter(row.unwrap().split_whitespace().skip(3));
        let [taken, _, accepted, acknowledged, _] = counts[..] else {
            panic!("{report}");
        };
        assert_eq!([taken, accepted, acknowledged], ["10", "0", "0"]);
    }
}
