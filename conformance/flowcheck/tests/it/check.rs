//! `flowcheck check`, on our own mappings and on tables.

use serde_json::{Value, json};

use crate::run::{Run, command, flowcheck, flowcheck_with_input};

const TABLE: &str = "\
from,value,to,mapped
amqp091,0,amqp10,0
amqp10,65536,mqtt5,65535
mqtt5,absent,amqp091,absent
amqp10,0,amqp091,refuse
mqtt5,5,amqp10,6
amqp091,10,mqtt5,0
mqtt5,7,amqp091,7
";
const VERDICTS: [&str; 7] = [
    "inverted", "narrowed", "inverted", "refused", "widened", "illegal", "exact",
];

fn check(table: impl AsRef<[u8]>) -> Run {
    flowcheck_with_input(&["check", "--table", "-", "--json"], table.as_ref())
}

fn column(run: &Run, key: &str) -> Vec<Value> {
    run.json()["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

#[test]
fn with_no_arguments_our_mappings_are_checked_and_pass() {
    let run = flowcheck(&[]);
    let lines: Vec<_> = run
        .stdout
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    for expected in [
        "mqtt5 MQTT 5 Receive Maximum an error up to 65535",
        "amqp091 0 amqp10 inverted: stopped 2147483647 (narrowed)",
    ] {
        assert!(lines.iter().any(|line| line == expected), "{}", run.stdout);
    }
    assert!(lines.last().unwrap().starts_with("Passed: "));
    assert_eq!(run.status, 0);
}

#[test]
fn our_own_rows_cover_the_landmarks() {
    let run = flowcheck(&["--json"]);
    let json = run.json();
    let row = |from, value: Value, to| {
        let mut rows = json["rows"].as_array().unwrap().iter();
        let row = rows
            .find(|row| row["from"] == from && row["value"] == value && row["to"] == to)
            .unwrap();
        json!([row["mapped"], row["verdict"]])
    };
    assert_eq!(
        row("amqp091", json!(0), "amqp10"),
        json!([2_147_483_647, "narrowed"])
    );
    assert_eq!(
        row("mqtt5", json!("absent"), "amqp091"),
        json!([65535, "exact"])
    );
    assert_eq!(
        row("amqp10", json!(0), "amqp091"),
        json!(["refuse", "refused"])
    );
    assert!(json["summary"]["checked"].as_u64().unwrap() > 9 * 65537);
    assert_eq!(
        (&json["summary"]["failures"], &json["summary"]["warnings"]),
        (&json!(0), &json!(0))
    );
}

#[test]
fn each_row_of_a_table_gets_its_verdict() {
    let run = check(TABLE);
    assert_eq!(
        (run.status, column(&run, "verdict")),
        (1, VERDICTS.map(Value::from).to_vec())
    );
    assert_eq!(column(&run, "line"), [2, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn a_warning_alone_passes() {
    let run = check("from,value,to,mapped\namqp091,10,mqtt5,1");
    assert_eq!(
        (run.status, column(&run, "warning")),
        (0, vec![json!(true)])
    );
}

#[test]
fn tables_are_read_as_people_save_them() {
    let utf16: Vec<u8> = format!("\u{feff}{}", TABLE.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let reversed = TABLE
        .lines()
        .map(|line| line.rsplit(',').collect::<Vec<_>>().join(",") + ",a note\n");
    let markdown = TABLE
        .lines()
        .map(|line| format!("| {} |\n", line.replace(',', " | ")));
    let variants: [Vec<u8>; 11] = [
        format!("\u{feff}{}", TABLE.replace('\n', "\r\n")).into(),
        TABLE.replace('\n', "\r").into(),
        format!("sep=;\n{}", TABLE.replace(',', ";")).into(),
        TABLE.to_uppercase().replace(',', " , ").into(),
        TABLE
            .replace('\n', "\n\n,,,\n# a comment, with a \" in it\n")
            .into(),
        [&b"Caf\xe9 bridge, by protocol\n\n"[..], TABLE.as_bytes()].concat(),
        TABLE
            .replace("amqp10", "AMQP 1.0")
            .replace("mqtt5", "mqtt")
            .replace("amqp091", "amqp-0-9-1")
            .into(),
        TABLE
            .replace("65536", "\"65,536\"")
            .replace(",7\n", ",7.0\n")
            .into(),
        utf16,
        reversed.collect::<String>().into(),
        markdown
            .collect::<String>()
            .replacen('\n', "\n|---|--:|---|---|\n", 1)
            .into(),
    ];
    for variant in variants {
        let run = check(&variant);
        assert_eq!(
            column(&run, "verdict"),
            VERDICTS,
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
}

#[test]
fn what_is_ambiguous_is_named_with_its_line() {
    let cases = [
        ("mqtt5,,amqp10,0", "line 4: `value` is empty"),
        ("mqtt5,1,amqp10", "line 4: `mapped` is empty"),
        (
            "amqp,1,mqtt5,1",
            "line 4: `from` is \"amqp\": say which AMQP",
        ),
        ("mqtt5,1.000,amqp10,1", "line 4: `value` is \"1.000\""),
        (
            "amqp091,0,amqp10,2,147,483,647",
            "line 4: there are more cells",
        ),
        (
            "mqtt5,1,amqp10,\"1\nmqtt5,0,amqp10,0",
            "line 4: a quote is opened",
        ),
        (
            "mqtt5,\"a\nb\",amqp10,1\nmqtt5,\"0,500\",amqp10,1",
            "line 6: `value` is \"0,500\"",
        ),
        (
            "activemq,-1,amqp091,0",
            "line 4: ActiveMQ Classic prefetch -1 has no confirmed meaning",
        ),
        (
            "mqtt5,\x1b[2J,amqp10,1",
            "line 4: `value` is \"\\u{1b}[2J\"",
        ),
    ];
    for (row, message) in cases {
        let run = check(format!("from,value,to,mapped\r\n\r\n# ours\r\n{row}\r\n"));
        assert_eq!((run.status, run.stdout.as_str()), (2, ""), "{row}");
        assert!(run.stderr.contains(message), "{}", run.stderr);
    }
}

#[test]
fn a_file_that_is_no_table_says_why() {
    let cases = [
        ("", "no header row"),
        ("mqtt5,1,amqp10,1", "no header row"),
        ("from,value,to,mapped\n", "no rows"),
        ("from,value,to,mapped,value\n", "`value` 2 times"),
        ("PK\x03\x04\0\0", "is not text"),
    ];
    for (table, message) in cases {
        let run = check(table);
        assert_eq!(run.status, 2);
        assert!(run.stderr.contains(message), "{}", run.stderr);
    }
}

#[test]
fn the_shovel_table_fails_on_zero() {
    let table = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/examples/shovel.csv"
    );
    let run = flowcheck(&["check", "--table", table, "--json"]);
    assert_eq!(column(&run, "verdict"), ["exact", "exact", "illegal"]);
    assert_eq!(run.status, 1);
}

#[test]
fn a_closed_pipe_changes_neither_the_status_nor_standard_error() {
    let mut child = command(&["check", "--table", "-"]).spawn().unwrap();
    drop(child.stdout.take());
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), TABLE.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), output.stderr.as_slice()),
        (Some(1), &b""[..])
    );
}
