//! `flowcheck decode`: show the frames in one direction of a connection.

mod amqp091;
mod amqp10;
mod hex;
mod mqtt5;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use flow_conformance::System;
use serde_json::{Value as Json, json};

use crate::input;
use crate::output::{self, BAD, Escaped, HEADING, Output, Status};

const LIMIT_MIB: u32 = 16;

/// Show the frames in the bytes that one side of a connection sent
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  flowcheck decode amqp10 stream.bin
  echo '20 06 00 00 03 21 00 14' | flowcheck decode mqtt5 --hex")]
pub struct Args {
    /// amqp10, mqtt5 or amqp091
    protocol: System,
    /// The bytes, up to 16 MiB (`-` is standard input)
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Read hex text: plain, or a dump from xxd, `hexdump -C` or Wireshark
    #[arg(long)]
    hex: bool,
}

/// A frame's name and fields, and how many bytes it took.
struct Shown {
    name: String,
    fields: Json,
    used: usize,
}

/// Why the frames end before the input does.
enum Fault {
    Truncated {
        missing: usize,
    },
    Invalid {
        message: String,
        field: String,
        code: Json,
    },
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let read = match args.protocol {
        System::Amqp10 => amqp10::read,
        System::Mqtt5 => mqtt5::read,
        System::Amqp091 => amqp091::read,
        other => bail!("there is no codec for {other}; choose amqp10, mqtt5 or amqp091"),
    };
    let bytes = read_input(args)?;

    let (mut frames, mut offset, mut fault) = (Vec::new(), 0, None);
    while offset < bytes.len() && fault.is_none() {
        match read(&bytes[offset..]) {
            Ok(frame) => {
                if out.wants_json() {
                    let head = json!({ "type": frame.name, "offset": offset, "size": frame.used });
                    frames.push(join(head, frame.fields));
                } else {
                    write_line(out, offset, &frame)?;
                }
                offset += frame.used;
            }
            Err(error) => fault = Some(fault_json(error, offset)),
        }
    }

    if out.wants_json() {
        out.write_json(&json!({ "frames": frames, "error": fault }))?;
    }
    if let Some(message) = fault.as_ref().and_then(|fault| fault["message"].as_str()) {
        out.flush()?;
        output::inform(format_args!(
            "{BAD}at byte {offset}:{BAD:#} {}",
            Escaped(message)
        ));
        if let Some(hint) = (offset == 0).then(|| hint(&bytes)).flatten() {
            output::inform(hint);
        }
    }
    Ok(Status::passed_if(fault.is_none()))
}

fn read_input(args: &Args) -> Result<Vec<u8>> {
    let name = input::name(&args.file);
    let bytes = if args.hex {
        hex::parse(&input::read_text(&args.file, LIMIT_MIB)?).with_context(|| name.clone())?
    } else {
        input::read_bytes(&args.file, LIMIT_MIB)?
    };
    ensure!(!bytes.is_empty(), "{name} holds no bytes to decode");
    Ok(bytes)
}

/// What to do about input that is not a byte stream at all.
fn hint(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0xd4 | 0x4d, _, 0xb2, 0xa1, ..] | [0xa1, 0xb2, ..] | [0x0a, 0x0d, 0x0d, 0x0a, ..] => {
            Some("This looks like a packet capture: use `flowcheck audit`.")
        }
        _ => {
            let is_hex = str::from_utf8(bytes).is_ok_and(|text| hex::parse(text).is_ok());
            is_hex.then_some("This looks like hex text: add --hex.")
        }
    }
}

fn fault_json(fault: Fault, offset: usize) -> Json {
    match fault {
        Fault::Truncated { missing } => json!({
            "offset": offset,
            "message": format!("the input ends inside a frame, at least {missing} byte(s) short"),
            "missing": missing,
        }),
        Fault::Invalid {
            message,
            field,
            code,
        } => {
            json!({ "offset": offset, "message": message, "field": field, "code": code })
        }
    }
}

/// One line a frame, without the fields that are absent.
fn write_line(out: &mut Output, offset: usize, frame: &Shown) -> Result<()> {
    write!(out, "{offset:>6}  {HEADING}{}{HEADING:#}", frame.name)?;
    let fields = frame.fields.as_object().into_iter().flatten();
    for (name, value) in fields.filter(|(_, value)| !value.is_null()) {
        write!(out, " {name}={}", Escaped(&value.to_string()))?;
    }
    Ok(writeln!(out)?)
}

/// The fields of two objects, in order.
fn join(mut first: Json, second: Json) -> Json {
    if let (Json::Object(first), Json::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
