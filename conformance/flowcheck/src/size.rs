//! `flowcheck size`: the window that a workload needs, and what it costs.

use std::io::Write;
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use flow_conformance::Window;
use flow_conformance::mapping::{Mapped, System};
use flow_conformance::sizing::{self, Bytes, Rate};
use serde::Serialize;

use crate::output::{BAD, Cell, Escaped, Grouped, Output, Status, Table};
use crate::units::{parse_rate, parse_size, parse_time, show_size};

const EXAMPLES: &str = "\
Examples (it answers what the options given allow):
  flowcheck size --rate 200/s --round-trip 5ms
  flowcheck size --rate 24000/s --service 12ms
  flowcheck size --consumers 10 --window 50 --message-size 3.2KB
  flowcheck size --window prefetch=1000 --window egress=50";

/// Work out the window that a workload needs, and what it costs
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Args {
    /// Messages for all consumers together, such as 200/s
    #[arg(long, value_parser = parse_rate)]
    rate: Option<Rate>,
    /// How long a worker spends on one message, such as 12ms
    #[arg(long, visible_alias = "service-time", value_name = "TIME", value_parser = parse_time)]
    service: Option<Duration>,
    /// From consumer to broker and back, such as 5ms
    #[arg(long, visible_alias = "rtt", value_name = "TIME", value_parser = parse_time)]
    round_trip: Option<Duration>,
    /// Client processes, each with one connection and its own memory
    #[arg(
        long,
        visible_alias = "connections",
        value_name = "N",
        default_value = "1"
    )]
    clients: NonZeroU32,
    /// Consumers in each client, each with its own window
    #[arg(long, value_name = "N", default_value = "1")]
    consumers: NonZeroU32,
    /// Workers for each consumer [default: as many as the rate needs, or 1]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroU32>,
    /// The size of one message, such as 3.2KB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    message_size: Option<Bytes>,
    /// What a client spends on each message it holds, beyond its size
    #[arg(long, value_name = "SIZE", value_parser = parse_size, requires = "message_size")]
    overhead: Option<Bytes>,
    /// What each client may spend on messages, such as 64MB
    #[arg(long, value_name = "SIZE", value_parser = parse_size, requires = "message_size")]
    memory: Option<Bytes>,
    /// A window to judge in place of the smallest: a count or `unlimited`. Repeat it for windows
    /// in series
    #[arg(long, value_name = "[NAME=]N", value_parser = parse_window)]
    window: Vec<(String, Window)>,
}

fn parse_window(text: &str) -> Result<(String, Window)> {
    let (name, count) = text.rsplit_once('=').unwrap_or(("window", text));
    if count.eq_ignore_ascii_case("unlimited") {
        return Ok((name.to_owned(), Window::Unlimited));
    }
    let count = count.parse().context("expected a count or `unlimited`")?;
    ensure!(
        count > 0,
        "0 means stop in one protocol and no limit in another; give a count or `unlimited`"
    );
    Ok((name.to_owned(), Window::room_for(count)))
}

/// The answers. `None` is one that the options do not give, or that has no bound.
#[derive(Debug, Serialize)]
struct Sizing {
    workers_needed: Option<u64>,
    workers_per_consumer: u64,
    in_transit: Option<u64>,
    smallest_window: Option<u32>,
    largest_window: Option<u32>,
    #[serde(flatten)]
    choice: Option<Choice>,
    problems: Vec<String>,
}

/// One window, and what follows from it.
#[derive(Debug, Serialize)]
struct Choice {
    window: Option<u32>,
    governed_by: Option<String>,
    settings: Vec<Setting>,
    redelivery_burst: Option<u64>,
    client_bytes: Option<u64>,
    broker_messages: Option<u64>,
    broker_bytes: Option<u64>,
}

#[derive(Debug, Serialize)]
struct Setting {
    system: &'static str,
    setting: &'static str,
    value: i64,
    narrowed: bool,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let sizing = args.size()?;
    if out.wants_json() {
        out.write_json(&sizing)?;
    } else {
        write!(out, "{}", sizing.table())?;
        for problem in &sizing.problems {
            writeln!(out, "{BAD}problem:{BAD:#} {}", Escaped(problem))?;
        }
    }
    Ok(Status::passed_if(sizing.problems.is_empty()))
}

impl Args {
    fn size(&self) -> Result<Sizing> {
        let all_consumers = self.consumers.checked_mul(self.clients);
        let all_consumers = all_consumers.context("that is more than 4,294,967,295 consumers")?;
        let share = self.rate.map(|rate| rate.shared_by(all_consumers));
        let workers_for = |rate: Option<Rate>| Some(sizing::workers(rate?, self.service?));
        let given = self.workers.map(|workers| workers.get().into());
        let workers = given.or(workers_for(share)).unwrap_or(1);
        // With no rate to meet, the aim is to keep the workers flat out.
        let pace = share.or_else(|| Rate::new(workers, self.service?));
        let transit = pace.zip(self.round_trip);
        let smallest = transit.map(|(pace, trip)| sizing::smallest_window(workers, pace, trip));
        let largest = self.memory.zip(self.footprint());
        let largest = largest.map(|(all, one)| sizing::largest_window(all, one, self.consumers));
        let governing = sizing::governing(self.window.iter().cloned());
        let window = governing.as_ref().map(|&(_, window)| window).or(smallest);
        if workers_for(share).is_none() && window.is_none() && largest.is_none() {
            bail!("there is nothing to work out from these options\n{EXAMPLES}");
        }

        let choice = window.map(|window| self.choose(window, governing, all_consumers));
        let mut sizing = Sizing {
            workers_needed: workers_for(self.rate),
            workers_per_consumer: workers,
            in_transit: transit.map(|(pace, trip)| pace.during(trip)),
            smallest_window: smallest.and_then(Window::ahead),
            largest_window: largest.and_then(Window::ahead),
            choice: choice.transpose()?,
            problems: Vec::new(),
        };
        sizing.find_problems(workers_for(share), window);
        Ok(sizing)
    }

    /// What one message costs the client that holds it.
    fn footprint(&self) -> Option<Bytes> {
        let overhead = self.overhead.unwrap_or_default();
        Some(Bytes(self.message_size?.0.saturating_add(overhead.0)))
    }

    fn choose(
        &self,
        window: Window,
        governing: Option<(String, Window)>,
        all_consumers: NonZeroU32,
    ) -> Result<Choice> {
        let setting = |system: System| {
            let mapped = system.write(window);
            anyhow::Ok(Setting {
                system: system.name(),
                setting: system.setting(),
                value: mapped.value()?,
                narrowed: matches!(mapped, Mapped::Narrowed(_)),
            })
        };
        let in_client = sizing::held(window, self.consumers);
        let in_broker = sizing::held(window, all_consumers);
        let bytes = |each: Option<Bytes>, count: Option<u64>| Some(each?.times(count?).0);
        let governing = governing.filter(|_| self.window.len() > 1);
        Ok(Choice {
            window: window.ahead(),
            governed_by: governing.map(|(name, _)| name),
            settings: Result::from_iter(System::PROTOCOLS.map(setting))?,
            redelivery_burst: in_client,
            client_bytes: bytes(self.footprint(), in_client),
            broker_messages: in_broker,
            broker_bytes: bytes(self.message_size, in_broker),
        })
    }
}

impl Sizing {
    fn find_problems(&mut self, workers_needed_each: Option<u64>, window: Option<Window>) {
        let workers = self.workers_per_consumer;
        if let Some(needed) = workers_needed_each.filter(|&needed| needed > workers) {
            let problem = format!("each consumer needs {needed} workers and has {workers}");
            self.problems.push(problem);
        }
        // Without a round trip the floor is unknown, but no lower than one message a worker.
        let at_least = u32::try_from(workers).unwrap_or(u32::MAX);
        let floor = self.smallest_window.unwrap_or(at_least);
        let window = window.unwrap_or(Window::room_for(floor));
        if window < Window::room_for(floor) {
            let problem = format!("workers will sit idle with a window below {floor}");
            self.problems.push(problem);
        }
        match self.largest_window {
            Some(largest) if largest < floor => self.problems.push(format!(
                "the workers need a window of {floor}, and memory has room for {largest}"
            )),
            Some(largest) if window > Window::room_for(largest) => self.problems.push(format!(
                "a window above {largest} will not fit in memory once it fills"
            )),
            _ => {}
        }
    }

    fn table(&self) -> Table<3> {
        let mut table = Table::new(["Quantity", "Value", "Meaning"]);
        let mut row = |name: &str, value: Option<String>, meaning: &str| {
            if let Some(value) = value {
                table.push([Cell::new(name), Cell::new(value), Cell::new(meaning)]);
            }
        };
        let count = |count: Option<u64>| count.map(|count| Grouped(count).to_string());
        let window = |window: Option<u32>| count(window.map(u64::from));
        let bounded = |value: Option<String>| value.or(Some("unlimited".to_owned()));
        let size = |bytes: Option<u64>| bytes.map(Bytes).map(show_size);

        let each = Grouped(self.workers_per_consumer);
        row(
            "workers needed",
            count(self.workers_needed),
            "in all, with no headroom",
        );
        row(
            "in transit",
            count(self.in_transit),
            "for each consumer, over one round trip",
        );
        let floor = format!("{each} at work, plus those in transit");
        row("smallest window", window(self.smallest_window), &floor);
        row(
            "largest window",
            window(self.largest_window),
            "that fits in a client's memory",
        );
        if let Some(choice) = &self.choice {
            let why = match &choice.governed_by {
                Some(name) => format!("{name} governs, as the smallest in series"),
                None => "for each consumer".to_owned(),
            };
            row("window", bounded(window(choice.window)), &why);
            for setting in &choice.settings {
                let how = if setting.narrowed {
                    "the widest it can be"
                } else {
                    ""
                };
                row(
                    &format!("  {}", setting.setting),
                    Some(setting.value.to_string()),
                    how,
                );
            }
            let burst = bounded(count(choice.redelivery_burst));
            row(
                "redelivery burst",
                burst,
                "messages, when one client crashes",
            );
            row(
                "client memory",
                size(choice.client_bytes),
                "with its windows full",
            );
            let unacknowledged = bounded(count(choice.broker_messages));
            row(
                "broker holds",
                unacknowledged,
                "unacknowledged, for all connections",
            );
            row(
                "broker memory",
                size(choice.broker_bytes),
                "for those messages",
            );
        }
        table
    }
}
