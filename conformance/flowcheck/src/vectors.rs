//! `flowcheck vectors`: the mappings and scenarios as JSON, in the format of `docs/vectors.md`.

use anyhow::Result;
use flow_conformance::check::Carrier;
use flow_conformance::mapping::{self, System};
use flow_conformance::scenario::{Check, Expected, Kit, Scenario, Step, Value};
use serde_json::{Map, Value as Json, json};

use crate::check::LANDMARKS;
use crate::output::{Output, Status, hex};
use crate::{map, setting};

const VERSION: u32 = 1;

/// Export the mappings and scenarios as JSON, for other languages
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  flowcheck vectors > vectors.json")]
pub struct Args {
    /// Leave out the scenarios of later editions
    #[arg(long, value_name = "N", default_value_t = Kit::EDITION)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(Kit::EDITION)))]
    edition: u32,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let scenarios = Kit::new().edition(args.edition).scenarios();
    out.write_json(&json!({
        "format": "flowcheck-vectors",
        "version": VERSION,
        "edition": args.edition,
        "mappings": mappings(),
        "scenarios": Json::from_iter(scenarios.iter().map(scenario)),
    }))?;
    Ok(Status::Passed)
}

fn mappings() -> Vec<Json> {
    let mut rows = Vec::new();
    for from in System::PROTOCOLS {
        for value in LANDMARKS {
            let Ok(source) = Carrier::of(from, value) else {
                continue;
            };
            rows.extend(System::PROTOCOLS.map(|to| {
                let mapped = mapping::translate(from, value, to);
                let number = mapped.ok().and_then(|mapped| mapped.value().ok());
                let target = number.and_then(|n| Carrier::of(to, mapping::Value::Number(n)).ok());
                json!({
                    "from": from.name(),
                    "value": setting::to_json(value),
                    "wire": hex(source.as_bytes()),
                    "to": to.name(),
                    "mapped": number,
                    "mapped_wire": target.map(|target| hex(target.as_bytes())),
                    "fidelity": map::fidelity(mapped).0,
                })
            }));
        }
    }
    rows
}

fn scenario(scenario: &Scenario) -> Json {
    json!({
        "protocol": scenario.protocol.name(),
        "role": scenario.role.to_string(),
        "name": scenario.name,
        "edition": scenario.edition,
        "summary": scenario.summary,
        "section": scenario.section,
        "reports": scenario.reports,
        "steps": Json::from_iter(scenario.steps.iter().map(step)),
    })
}

fn step(step: &Step) -> Json {
    let arguments = step.arguments.iter();
    let arguments = arguments.map(|(name, argument)| (name.to_string(), value(argument)));
    json!({
        "action": step.action,
        "arguments": Map::from_iter(arguments),
        "wire": hex(&step.wire),
        "wire_to_server": step.wire_to_server.as_deref().map(hex),
        "may_close": step.may_close,
        "checks": Json::from_iter(step.checks.iter().map(check)),
    })
}

pub fn check(check: &Check) -> Json {
    let (relation, expected) = match &check.expected {
        Expected::Equals(expected) => ("equals", value(expected)),
        Expected::AtMost(most) => ("at_most", json!(most)),
        Expected::AtLeast(least) => ("at_least", json!(least)),
    };
    json!({
        "fact": check.fact,
        "of": check.of,
        "relation": relation,
        "value": expected,
        "basis": check.basis.to_string(),
        "section": check.section,
    })
}

pub fn value(value: &Value) -> Json {
    match value {
        Value::Absent => Json::Null,
        Value::Flag(flag) => json!(flag),
        Value::Number(number) => json!(number),
        Value::Text(text) => json!(text),
        Value::List(numbers) => json!(numbers),
    }
}
