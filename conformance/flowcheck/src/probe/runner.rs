//! Runs experiments, and counts what each step brings.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::experiment::{Action, Expected, Experiment, Session, Step, Unsupported, plan};
use super::report::{Observation, Trial};
use super::run_state::RunState;
use super::{judge, wrong_protocol};
use crate::interrupt;
use crate::net::Closed;

/// Runs the control, and then the experiments named in `only`, or all if that is empty.
pub fn run<S: Session>(run: &Rc<RunState>, only: &[String]) -> Result<Vec<Trial>> {
    let plan = plan::<S>()?;
    let names: Vec<_> = plan.iter().map(|experiment| experiment.name).collect();
    if let Some(unknown) = only.iter().find(|name| !names.contains(&name.as_str())) {
        let protocol = run.target.protocol;
        bail!(
            "{protocol} has no experiment `{unknown}`; it has {}",
            names.join(", ")
        );
    }

    run.start_experiment();
    S::inspect(run).map_err(|error| wrong_protocol::explain(run, error))?;
    let (mut trials, mut known) = (Vec::new(), HashSet::new());
    for (number, experiment) in plan.iter().enumerate() {
        let name = format!("{}{number:02}", run.name);
        if number == 0 {
            let control =
                conduct::<S>(run, experiment, &name, &mut known).and_then(require_delivery);
            trials.push(control.map_err(|error| wrong_protocol::explain(run, error))?);
        } else if only.is_empty() || only.iter().any(|name| name == experiment.name) {
            let trial = conduct::<S>(run, experiment, &name, &mut known);
            trials.push(trial.with_context(|| format!("in the experiment `{}`", experiment.name))?);
        }
    }
    ensure!(!interrupt::is_interrupted(), "interrupted");
    Ok(trials)
}

/// A broker that lets nothing through would otherwise seem to keep every window.
fn require_delivery(trial: Trial) -> Result<Trial> {
    for step in &trial.steps {
        if let Some(closed) = &step.closed {
            return Err(closed.clone().into());
        }
        ensure!(
            step.messages > 0,
            "the broker took the probe's messages but delivered none; may this user consume?"
        );
    }
    if let Some(reason) = &trial.skipped {
        bail!("{reason}");
    }
    Ok(trial)
}

fn conduct<S: Session>(
    run: &Rc<RunState>,
    experiment: &Experiment<S::Special>,
    name: &str,
    known: &mut HashSet<String>,
) -> Result<Trial> {
    run.tapes.take();
    run.start_experiment();
    let mut session = S::open(run, name.to_owned())?;
    let observed = observe(run, &mut session, &experiment.steps);

    run.start_cleaning_up();
    let cleaned = session.clean_up();

    let mut trial = Trial::new(experiment.name);
    match (observed, cleaned) {
        (Err(error), Err(left)) => return Err(anyhow!("{error:#}\n{left:#}")),
        (Ok(_), Err(left)) => return Err(left),
        (Err(error), Ok(())) => trial.skipped = Some(error.downcast::<Unsupported>()?.to_string()),
        (Ok(steps), Ok(())) => trial.steps = steps,
    }
    trial.findings = judge::findings(&run.tapes.take(), &trial.steps, name, known)?;
    Ok(trial)
}

/// Takes the steps in turn, up to one that the broker answers by closing.
fn observe<S: Session>(
    run: &RunState,
    session: &mut S,
    steps: &[Step<S::Special>],
) -> Result<Vec<Observation>> {
    let mut observations = Vec::new();
    let mut published = 0;
    for (number, step) in (0..).zip(steps) {
        run.step.set(Some(number));
        let before = session.delivered();
        let hoped_for = match step.expected {
            Expected::Messages(count) => before + count,
            Expected::Refusal => u32::MAX,
        };
        let closed = act(session, &step.actions, &mut published)
            .and_then(|()| await_silence(run, session, hoped_for))
            .err()
            .map(anyhow::Error::downcast::<Closed>)
            .transpose()?;
        let last = closed.is_some();
        observations.push(Observation {
            label: step.label.clone(),
            expected: step.expected,
            messages: session.delivered() - before,
            published,
            unanswered_drain: !last && session.is_draining(),
            closed,
        });
        if last {
            break;
        }
    }
    Ok(observations)
}

fn act<S: Session>(
    session: &mut S,
    actions: &[Action<S::Special>],
    published: &mut u32,
) -> Result<()> {
    actions.iter().try_for_each(|action| match *action {
        Action::Consume(window) => session.consume(window),
        Action::Publish(count) => {
            *published += count;
            session.publish(count)
        }
        Action::Acknowledge => session.acknowledge(),
        Action::Special(special) => session.perform(special),
    })
}

/// Takes in messages until they stop. No protocol says "that was all", so the end is a silence
/// between two round trips, which a broker that is merely slow or far away cannot produce.
pub fn await_silence<S: Session>(run: &RunState, session: &mut S, hoped_for: u32) -> Result<()> {
    let progress = |session: &S| (session.delivered(), session.is_draining());
    session.round_trip()?;
    loop {
        let before = progress(session);
        let complete = session.delivered() >= hoped_for && !session.is_draining();
        let until = Instant::now()
            + if complete {
                run.silence
            } else {
                run.patience()
            };
        while progress(session) == before && session.listen(until)? {}
        if progress(session) == before {
            session.round_trip()?;
        }
        if progress(session) == before {
            return Ok(());
        }
    }
}
