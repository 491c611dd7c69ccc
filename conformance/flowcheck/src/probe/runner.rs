//! Runs experiments, and counts what each step brings.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Result, anyhow, bail};

use super::experiment::{Action, Expected, Experiment, Session, Step, Unsupported, plan};
use super::report::{Observation, Trial};
use super::run_state::RunState;
use super::{judge, wrong_protocol};
use crate::interrupt;
use crate::net::Closed;

/// Runs the control, and then the experiments named in `only`, or all if that is empty.
///
/// It fails only if the control measured nothing. An experiment that breaks off keeps its counts
/// and says why, and the next one starts on new connections.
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
        if number > 0 && !only.is_empty() && !only.iter().any(|name| name == experiment.name) {
            continue;
        }
        let name = format!("{}{number:02}", run.name);
        let mut trial = Trial::new(experiment.name);
        let is_clean = conduct::<S>(run, experiment, &name, &mut trial);
        if number == 0 {
            require_delivery(&mut trial).map_err(|error| wrong_protocol::explain(run, error))?;
        }
        trial.findings = judge::findings(&run.tapes.take(), &trial, &name, &mut known)?;
        // What is left in the user's queue would be counted by the next experiment.
        let is_spoiled = run.address.is_some() && trial.failure.is_some() && {
            run.start_experiment();
            !is_clean || S::inspect(run).is_err()
        };
        trials.push(trial);
        if is_spoiled || interrupt::is_interrupted() {
            break;
        }
    }
    Ok(trials)
}

/// A broker that lets nothing through would otherwise seem to keep every window.
fn require_delivery(control: &mut Trial) -> Result<()> {
    if control.steps.iter().any(|step| step.messages > 0) {
        return Ok(());
    }
    let closed = control.steps.iter().find_map(|step| step.closed.clone());
    Err(match (control.failure.take(), closed, &control.skipped) {
        (Some(failure), ..) => failure,
        (_, Some(closed), _) => closed.into(),
        (.., Some(reason)) => anyhow!("{reason}"),
        _ => anyhow!(
            "the broker took the probe's messages but delivered none; may this user consume?"
        ),
    })
}

/// Fills in the trial, and tells whether the experiment has left nothing on the broker.
fn conduct<S: Session>(
    run: &Rc<RunState>,
    experiment: &Experiment<S::Special>,
    name: &str,
    trial: &mut Trial,
) -> bool {
    run.tapes.take();
    run.start_experiment();
    let mut session = match S::open(run, name.to_owned()) {
        Ok(session) => session,
        Err(error) => {
            trial.failure = Some(error);
            return true;
        }
    };
    let observed = observe(run, &mut session, &experiment.steps, &mut trial.steps);
    match observed.map_err(anyhow::Error::downcast::<Unsupported>) {
        Ok(()) => {}
        Err(Ok(unsupported)) => {
            trial.steps.clear();
            trial.skipped = Some(unsupported.to_string());
        }
        Err(Err(error)) => trial.failure = Some(error),
    }

    run.start_cleaning_up();
    let Err(left) = session.clean_up() else {
        return true;
    };
    trial.failure = Some(match trial.failure.take() {
        Some(error) => anyhow!("{error:#}; {left:#}"),
        None => left,
    });
    false
}

/// Takes the steps in turn, up to one that fails or that the broker answers by closing.
fn observe<S: Session>(
    run: &RunState,
    session: &mut S,
    steps: &[Step<S::Special>],
    observations: &mut Vec<Observation>,
) -> Result<()> {
    let mut published = 0;
    for (number, step) in (0..).zip(steps) {
        run.step.set(Some(number));
        let before = session.delivered();
        let acted = act(session, &step.actions, &mut published);
        // A broker that sent too many at an earlier step may have fewer left than fit the window.
        let left = (published + session.backlog_not_published()).saturating_sub(before);
        let (expected, hoped_for) = match step.expected {
            Expected::Messages(room) if acted.is_ok() => {
                (Expected::Messages(room.min(left)), before + room.min(left))
            }
            expected => (expected, u32::MAX),
        };
        let result = acted.and_then(|()| await_silence(run, session, hoped_for));
        let closed = result.as_ref().err();
        let closed = closed.and_then(|error| error.downcast_ref::<Closed>().cloned());
        let is_refused = closed.is_some();
        observations.push(Observation {
            label: step.label.clone(),
            expected,
            messages: session.delivered() - before,
            published,
            unanswered_drain: result.is_ok() && session.is_draining(),
            is_cut_short: result.is_err() && !is_refused,
            closed,
        });
        if is_refused {
            break;
        }
        result?;
    }
    Ok(())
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
