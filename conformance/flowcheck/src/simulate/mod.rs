//! `flowcheck simulate`: what a window does to a workload, in virtual time.
//!
//! A [`file`](mod@file) gives settings, [`keys`] reads them into a [`Scenario`], the [`engine`] runs that once
//! for each window, and [`text`] and [`plot`] show the [`report`].

mod engine;
mod file;
mod keys;
mod limits;
mod plot;
mod report;
mod scenario;
mod text;
mod value;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::output::{Output, Status};
use crate::{input, setting};
use file::Setting;
use report::{Case, Report, Run};
use scenario::Scenario;

macro_rules! examples {
    ($($name:literal),* $(,)?) => {
        /// Each example's name and text.
        const EXAMPLES: &[(&str, &str)] =
            &[$(($name, include_str!(concat!("../../examples/", $name, ".toml")))),*];
        const EXAMPLE_NAMES: &str = concat!("Example:\n  flowcheck simulate five-consumers --sweep 1,250\n\nThese run by name:" $(, "\n  ", $name)*);
    };
}

examples![
    "five-consumers",
    "kafka",
    "pulsar",
    "sqs",
    "round-trip",
    "egress-buffer",
    "shared-channel",
    "slow-message",
    "crash",
    "consumer-bias",
    "payout-fleet",
    "payout-fleet-ungoverned",
    "payout-fleet-5000",
];

/// Simulate a workload in virtual time, to see what a window does
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE_NAMES, arg_required_else_help = true)]
pub struct Args {
    /// A TOML file, `-` for standard input, or the name of an example
    file: PathBuf,
    /// Run each of these windows in place of the file's, such as 1,10,100
    #[arg(long, value_name = "WINDOWS", value_delimiter = ',', value_parser = parse_window)]
    sweep: Vec<String>,
    /// Replace a key in every case, such as clients.workers=4
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting)]
    set: Vec<Setting>,
    /// Also write a page with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// With --json, add each run's state over time
    #[arg(long)]
    timeline: bool,
    /// Print the file and run nothing, to start your own from an example
    #[arg(long, conflicts_with_all = ["sweep", "set", "html", "timeline"])]
    print: bool,
}

/// In `250,1,000` the last comma was meant to group thousands, and no window of 0 was asked for.
fn parse_window(text: &str) -> Result<String> {
    let text = text.trim();
    ensure!(
        !matches!(text.as_bytes(), [b'0', b'0'..=b'9', b'0'..=b'9']),
        "a comma separates windows here, so write 1000 and not 1,000"
    );
    Ok(text.to_owned())
}

fn parse_setting(text: &str) -> Result<Setting> {
    let (key, value) = text.split_once('=').context("expected KEY=VALUE")?;
    Ok(Setting {
        key: key.trim().to_owned(),
        values: vec![value.trim().trim_matches('"').to_owned()],
        origin: "--set".to_owned(),
    })
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let source = read(&args.file)?;
    if args.print {
        if out.wants_json() {
            out.write_json(&serde_json::json!({ "text": source }))?;
        } else {
            write!(out, "{source}")?;
        }
        return Ok(Status::Passed);
    }
    let scenarios = args.scenarios(&source)?;
    let mut report = Report {
        title: scenarios
            .first()
            .map(|first| first.title.clone())
            .unwrap_or_default(),
        cases: Result::from_iter(scenarios.iter().map(simulate))?,
    };
    let page = args.html.as_ref().map(|path| (path, plot::page(&report)));
    let mut kept = true;
    for run in report.cases.iter_mut().flat_map(|case| &mut case.runs) {
        kept &= run.limits.iter().all(|verdict| verdict.kept);
        if !args.timeline {
            run.results.timeline.clear();
        }
    }
    if out.wants_json() {
        out.write_json(&report)?;
    } else {
        text::write(&report, out)?;
    }
    if let Some((path, page)) = page {
        let written = std::fs::write(path, page.to_string());
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(Status::passed_if(kept))
}

/// The text of the file, or else of the example with that name.
fn read(path: &Path) -> Result<String> {
    let example = EXAMPLES.iter().find(|(name, _)| path == Path::new(name));
    match example {
        Some((_, text)) if !path.is_file() => Ok((*text).to_owned()),
        _ if path != Path::new("-") && matches!(path.try_exists(), Ok(false)) => {
            bail!(
                "{} is neither a file nor an example\n{EXAMPLE_NAMES}",
                path.display()
            )
        }
        _ => input::read_text(path, 1),
    }
}

impl Args {
    fn scenarios(&self, source: &str) -> Result<Vec<Scenario>> {
        let name = input::name(&self.file);
        if let Some(Ok(page)) = self.html.as_ref().map(|path| path.canonicalize()) {
            ensure!(
                self.file.canonicalize().ok() != Some(page),
                "--html would overwrite {name}"
            );
        }
        let sweep = (!self.sweep.is_empty()).then(|| Setting {
            key: "window".to_owned(),
            values: self.sweep.clone(),
            origin: "--sweep".to_owned(),
        });
        let mut scenarios = Vec::new();
        for mut settings in file::read_cases(&name, source)? {
            settings.extend(self.set.iter().chain(&sweep).cloned());
            scenarios.push(keys::read(&name, settings)?);
        }
        scenario::check_size(&scenarios)?;
        Ok(scenarios)
    }
}

fn simulate(scenario: &Scenario) -> Result<Case> {
    let run = |&value| {
        let results = engine::run(scenario, scenario.window(value)?)?;
        let limits = limits::judge(&scenario.limits, &results);
        anyhow::Ok(Run {
            window: setting::to_json(value),
            results,
            limits,
        })
    };
    let assumption = |key: &String| match scenario.setting(key) {
        Some(setting) => format!("{key} = {}", setting.values.join(", ")),
        None => format!("{key} left out"),
    };
    Ok(Case {
        name: scenario.name.clone(),
        protocol: scenario.system.name(),
        setting: scenario.system.setting(),
        model: !scenario.runs_on().is_protocol(),
        assumed: scenario.assumed.iter().map(assumption).collect(),
        runs: Result::from_iter(scenario.windows.iter().map(run))?,
    })
}
