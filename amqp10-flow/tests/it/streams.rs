//! Real traffic. Each capture is the bytes of both directions, and tshark's reading of its frames.

use std::{collections::BTreeMap, fs, path::PathBuf};

use amqp10_flow::Role;
use amqp10_flow::wire::{self, Decoded, Frame, MaxSize, Performative};

pub type Row = BTreeMap<String, String>;

pub struct Capture {
    pub rows: Vec<Row>,
    pub c2s: Vec<u8>,
    pub s2c: Vec<u8>,
}

fn folder() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "streams"]
        .iter()
        .collect()
}

pub fn names() -> Vec<String> {
    let files = fs::read_dir(folder())
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = files
        .filter_map(|file| Some(file.to_str()?.strip_suffix(".frames.tsv")?.to_owned()))
        .collect();
    names.sort();
    assert_eq!(names.len(), 15);
    names
}

impl Capture {
    pub fn load(name: &str) -> Self {
        let read = |suffix| fs::read(folder().join(format!("{name}.{suffix}"))).unwrap();
        let table = String::from_utf8(read("frames.tsv")).unwrap();
        let mut lines = table
            .lines()
            .map(|line| line.split('\t').map(str::to_owned));
        let columns = lines.next().unwrap();
        Self {
            rows: lines
                .map(|cells| columns.clone().zip(cells).collect())
                .collect(),
            c2s: read("c2s.bin"),
            s2c: read("s2c.bin"),
        }
    }

    /// Each row in capture order, with its frame and that frame's bytes.
    pub fn frames(&self) -> Vec<(&Row, Frame<'_>, &[u8])> {
        let (mut c2s, mut s2c) = (&self.c2s[..], &self.s2c[..]);
        let mut frames = Vec::new();
        for row in &self.rows {
            let stream = if row["direction"] == "c2s" {
                &mut c2s
            } else {
                &mut s2c
            };
            let (frame, bytes) = next_frame(stream);
            frames.push((row, frame, bytes));
        }
        assert_eq!(
            (c2s, s2c),
            (&[][..], &[][..]),
            "bytes that no row accounts for"
        );
        frames
    }
}

/// The tables have no rows for protocol headers.
fn next_frame<'a>(stream: &mut &'a [u8]) -> (Frame<'a>, &'a [u8]) {
    loop {
        let Ok(Decoded::Complete { value, used }) = wire::decode(stream, MaxSize::ANY) else {
            panic!("no frame at {stream:02x?}");
        };
        let bytes;
        (bytes, *stream) = stream.split_at(used);
        if !matches!(value, Frame::ProtocolHeader(_)) {
            return (value, bytes);
        }
    }
}

/// A frame's fields under tshark's column names, with unset fields left out.
#[derive(Default)]
struct Cells(Row);

impl Cells {
    fn set(&mut self, column: &str, value: Option<impl ToString>) -> &mut Self {
        self.0
            .extend(value.map(|value| (column.to_owned(), value.to_string())));
        self
    }

    fn flag(&mut self, column: &str, value: bool) -> &mut Self {
        self.set(column, value.then_some(1))
    }

    fn performative(&mut self, performative: &Performative<'_>) -> &mut Self {
        match performative {
            Performative::Begin(begin) => self
                .set("remote_channel", begin.remote_channel)
                .set("next_outgoing_id", Some(begin.next_outgoing_id))
                .set("incoming_window", Some(begin.incoming_window))
                .set("outgoing_window", Some(begin.outgoing_window)),
            Performative::Attach(attach) => self
                .set("handle", Some(attach.handle))
                .flag("role", attach.role == Role::Receiver)
                .set("initial_delivery_count", attach.initial_delivery_count),
            Performative::Flow(flow) => self
                .set("next_incoming_id", flow.next_incoming_id)
                .set("incoming_window", Some(flow.incoming_window))
                .set("next_outgoing_id", Some(flow.next_outgoing_id))
                .set("outgoing_window", Some(flow.outgoing_window))
                .set("handle", flow.handle)
                .set("delivery_count", flow.delivery_count)
                .set("link_credit", flow.link_credit)
                .set("available", flow.available)
                .flag("drain", flow.drain)
                .flag("echo", flow.echo),
            Performative::Transfer(transfer) => self
                .set("handle", Some(transfer.handle))
                .set("delivery_id", transfer.delivery_id)
                .flag("settled", transfer.settled == Some(true))
                .flag("more", transfer.more)
                .flag("aborted", transfer.aborted),
            Performative::Disposition(disposition) => self
                .flag("role", disposition.role == Role::Receiver)
                .set("first", Some(disposition.first))
                .set("last", disposition.last)
                .flag("settled", disposition.settled),
            Performative::Detach(detach) => self
                .set("handle", Some(detach.handle))
                .set("error", detach.error.map(|error| error.condition)),
            Performative::End(end) => self.set("error", end.error.map(|error| error.condition)),
        }
    }
}

#[test]
fn every_frame_has_the_fields_that_tshark_reads() {
    const FLAGS: [&str; 6] = ["role", "drain", "echo", "settled", "more", "aborted"];
    for name in names() {
        for (row, frame, bytes) in Capture::load(&name).frames() {
            let mut cells = Cells::default();
            cells
                .set("performative", Some(frame.name()))
                .set("size", Some(bytes.len()));
            match &frame {
                Frame::Performative {
                    channel,
                    performative,
                } => cells
                    .set("channel", Some(channel))
                    .performative(performative),
                Frame::Other(other) => cells
                    .set("channel", Some(other.channel()))
                    .set("max_frame_size", other.max_frame_size())
                    .set("error", other.error().map(|error| error.condition)),
                _ => panic!("{name}: {frame:?}"),
            };
            let mut expected = row.clone();
            expected.retain(|column, cell| match column.as_str() {
                "packet" | "stream" | "direction" => false,
                column if FLAGS.contains(&column) => cell == "1",
                _ => !cell.is_empty(),
            });
            assert_eq!(cells.0, expected, "{name}, packet {}", row["packet"]);
        }
    }
}

#[test]
fn every_frame_encodes_to_the_same_value_and_no_longer() {
    for name in names() {
        for (_, frame, bytes) in Capture::load(&name).frames() {
            let mut buffer = vec![0; bytes.len()];
            let used = frame.encode(&mut buffer).unwrap();
            let again = wire::decode(&buffer[..used], MaxSize::ANY);
            assert_eq!(
                again,
                Ok(Decoded::Complete { value: frame, used }),
                "{name}"
            );
        }
    }
}

#[test]
fn every_attach_names_its_queue() {
    for name in names() {
        for (_, frame, _) in Capture::load(&name).frames() {
            if let Frame::Performative {
                performative: Performative::Attach(attach),
                ..
            } = frame
            {
                let termini = [attach.source, attach.target].into_iter().flatten();
                let addresses: Vec<_> = termini.filter_map(|terminus| terminus.address()).collect();
                assert!(
                    addresses.iter().any(|address| address.contains("/queue")),
                    "{name}: {attach:?}"
                );
            }
        }
    }
}
