//! `flowcheck decode`: show the frames in one direction of a connection.

mod amqp091;
mod amqp10;
mod hex;
mod mqtt5;
mod shown;

use std::cell::RefCell;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use flow_conformance::System;
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::input;
use crate::output::{self, BAD, Escaped, HEADING, Output, Status, Streamed};
use hex::LIMIT_MIB;
use shown::{Fault, Shown, join};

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
    /// Read hex text: plain, or a dump from xxd, `hexdump -C`, `od -t x1` or Wireshark
    #[arg(long)]
    hex: bool,
}

#[derive(Serialize)]
struct Decoded<'a, Frames> {
    frames: Frames,
    /// It is known once the frames have been written.
    error: &'a RefCell<Option<Json>>,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let read = match args.protocol {
        System::Amqp10 => amqp10::read,
        System::Mqtt5 => mqtt5::read,
        System::Amqp091 => amqp091::read,
        other => bail!("there is no codec for {other}; choose amqp10, mqtt5 or amqp091"),
    };
    let bytes = read_input(args)?;

    let (mut offset, fault) = (0, RefCell::new(None));
    let mut frames = std::iter::from_fn(|| {
        let (start, rest) = (offset, bytes.get(offset..).filter(|rest| !rest.is_empty())?);
        let frame = read(rest).map_err(|error| fault.replace(Some(fault_json(error, start))));
        let frame = frame.ok()?;
        offset += frame.used;
        Some((start, frame))
    });
    if out.wants_json() {
        let frames = Streamed::new(frames.map(|(offset, frame)| {
            let head = json!({ "type": frame.name, "offset": offset, "size": frame.used });
            join(head, frame.fields)
        }));
        out.write_json(&Decoded {
            frames,
            error: &fault,
        })?;
    } else {
        frames.try_for_each(|(offset, frame)| write_line(out, offset, &frame))?;
    }

    let fault = fault.into_inner();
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
        let text = input::read_text(&args.file, LIMIT_MIB)?;
        hex::parse(&text).with_context(|| name.clone())?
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
