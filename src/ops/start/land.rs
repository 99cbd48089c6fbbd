//! `start --land` takes a team from its tasks to landed work.
//!
//! ```text
//! wait for the agents -> try the combined work -> land it
//!          ^                      |
//!          +-- tell those whose work is in the way, for up to --rounds times
//! ```
//!
//! It keeps no record of its own. Each round starts from what the worktrees hold, so a run that was
//! interrupted goes on when it is started again.

use schemars::JsonSchema;
use serde::Serialize;

use crate::agents::inbox::Message;
use crate::agents::launch::{Launch, Stage};
use crate::error::{Code, Error, Result};
use crate::integrate::decision::Finish;
use crate::integrate::{Plan, Survey, Uncommitted};
use crate::names::Name;
use crate::ops::across::{self, Join, Place};
use crate::ops::{attach, cleanup, merge, push, race, send, stop, try_out, wait};
use crate::ownership::Mode;
use crate::problem::Agents;
use crate::store::{State, Teammate};
use crate::system::interrupt;
use crate::system::processes::Callers;
use crate::text;
use crate::workspace::{Effect, Progress, Workspace};

/// An agent is sent this many of the last lines of a failed `verify`.
const LINES_OF_OUTPUT: usize = 60;

/// How the work has got to its target, or how far.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "LandReport")]
pub struct Report {
    /// How often agents were sent back to work.
    pub rounds: usize,
    /// The agents, as they last ended.
    pub agents: Vec<wait::Entry>,
    /// In a race, the attempts as they were last judged, the best first.
    pub rivals: Vec<race::Rival>,
    pub cleanup: Option<cleanup::Report>,
    pub push: Option<push::Report>,
}

/// What is in the way of landing, with the teammate that can mend it.
type Faults = Vec<(Name, Error)>;

/// Fills the report as it goes. An error is one that no agent could mend in time.
pub(super) fn land(
    ws: &Workspace,
    names: &[Name],
    rounds: usize,
    report: &mut Report,
) -> Result<()> {
    loop {
        let faults = match await_agents(ws, names, report)? {
            _ if !report.rivals.is_empty() => land_best(ws, names, report)?,
            faults if faults.is_empty() => try_to_land(ws, names, report)?,
            faults => faults,
        };
        if faults.is_empty() {
            return Ok(());
        }
        if report.rounds == rounds {
            return Err(Agents::OutOfRounds { rounds, faults }.into());
        }
        report.rounds += 1;
        send_back(ws, names, &faults)?;
    }
}

/// Waits for the agents, and stops them at Ctrl-C. Only work that cannot land is a fault to mend.
pub(super) fn await_agents(ws: &Workspace, names: &[Name], report: &mut Report) -> Result<Faults> {
    let outcome = wait::wait(ws, names, None)?;
    if interrupt::requested() {
        stop::stop(ws, names, Effect::Apply)?;
        return Err(Agents::LandingInterrupted.into());
    }
    report.agents = outcome.report.teammates;
    let state = ws.store.read()?;
    if state.select(names, &None)?.iter().all(|mate| mate.is_rival) {
        report.rivals = outcome.report.rivals;
        return Error::all_clear(outcome.error).map(|()| Faults::new());
    }
    let mut faults = Faults::new();
    let (mut failures, mut held_up) = (Vec::new(), Vec::new());
    for entry in &report.agents {
        let name = &entry.identity.name;
        let mate = state.get(name)?;
        match Launch::read(&ws.admin(mate)?).map(|launch| launch.stage) {
            Some(Stage::LeftWork { .. }) => {
                let reason = crate::ops::check::send_back_reason(ws, &state, mate)?;
                faults.extend(reason.map(|reason| (name.clone(), reason)));
            }
            Some(Stage::HeldUp { .. }) => {
                held_up.extend(wait::failure(name, entry.activity.as_ref()))
            }
            _ => failures.extend(wait::failure(name, entry.activity.as_ref())),
        }
    }
    if faults.is_empty() && failures.is_empty() && !held_up.is_empty() {
        faults = Forecast::make(ws, names)?.blamed;
        faults.retain(|(_, stop)| stop.kinds == ["conflict"]);
    }
    // Those that are held up start once the faults before them are mended.
    if faults.is_empty() {
        failures.extend(held_up);
    }
    Error::all_clear(failures).map(|()| faults)
}

fn send_back(ws: &Workspace, names: &[Name], faults: &Faults) -> Result<()> {
    let state = ws.store.read()?;
    for mate in state.in_order(&state.select(names, &None)?)? {
        let own = Vec::from_iter(faults.iter().filter(|it| it.0 == mate.name).map(|it| &it.1));
        if let Some(first) = own.first() {
            let cause = first.message.lines().next().unwrap_or_default();
            ws.report(Progress::Output(
                &mate.name,
                format!("sent back: {cause}").as_bytes(),
            ));
            let text = format!(
                "The team's work cannot land yet. Mend this, and commit.\n\n{}",
                text::join(own, "\n\n")
            );
            send::deliver(ws, mate, &Message { from: None, text })?;
        } else if Launch::read(&ws.admin(mate)?)
            .is_some_and(|it| matches!(it.stage, Stage::HeldUp { .. }))
        {
            super::resume(ws, mate)?;
        }
    }
    Ok(())
}

/// Makes the best rival a teammate like any other, and lands it. If none passes, each is sent back.
fn land_best(ws: &Workspace, names: &[Name], report: &mut Report) -> Result<Faults> {
    let Some(best) = report.rivals.first().filter(|it| it.passed == Some(true)) else {
        let fault = |rival: &race::Rival| Some((rival.name.clone(), rival.error.clone()?));
        let faults = Faults::from_iter(report.rivals.iter().filter_map(fault));
        return match faults.is_empty() {
            true => Err(Agents::NoRivalHasWork.into()),
            false => Ok(faults),
        };
    };
    let best = best.name.clone();
    ws.report(Progress::Output(
        &best,
        b"has the smallest change that passes",
    ));
    for (part, names) in across::concerned(ws.parts()?, names)? {
        part.store.update(|state| {
            for name in &names {
                state.get_mut(name)?.rights.mode = if *name == best {
                    Mode::Write
                } else {
                    Mode::Scratch
                };
            }
            Ok(())
        })?;
    }
    let faults = try_to_land(ws, names, report)?;
    if report.push.is_some() {
        let request = cleanup::Request {
            finish: Finish::Merge,
            ..cleanup::Request::without_merging(
                Vec::from_iter(names.iter().filter(|it| **it != best).cloned()),
                Callers::Count,
            )
        };
        let outcome = cleanup::cleanup(ws, &request, Effect::Apply)?;
        report.cleanup = Some(outcome.report);
        Error::all_clear(outcome.error)?;
    }
    Ok(faults)
}

/// What a landing would meet, in all of the team's repositories.
#[derive(Default)]
struct Forecast<'a> {
    blamed: Faults,
    stops: Vec<(&'a Workspace, Error)>,
    by_push: bool,
    /// The last teammate whose work has files made again.
    regenerating: Option<Name>,
}

impl<'a> Forecast<'a> {
    fn make(ws: &'a Workspace, names: &[Name]) -> Result<Forecast<'a>> {
        let mut all = Forecast::default();
        for (part, names) in across::concerned(ws.parts()?, names)? {
            let state = part.store.read()?;
            let writers = writers_among(&state, &names)?;
            let survey = Survey::around(part, &state, &writers, Callers::Count)?;
            let plan = Plan::make(part, &survey, &writers, Uncommitted::Stops)?;
            let blamed = plan.blamed.into_iter();
            all.blamed
                .extend(blamed.map(|(name, stop)| (name, part.explain(stop))));
            all.stops
                .extend(plan.stops.into_iter().map(|stop| (part, stop)));
            all.by_push |= writers.iter().any(|mate| mate.ships_by_push())
                && (part.set.is_none() || !plan.routes.is_empty());
            let mut steps = plan.routes.iter().flat_map(|route| &route.steps);
            if let Some(step) = steps.rfind(|step| !step.regenerate.is_empty()) {
                all.regenerating = Some(step.mate.name.clone());
            }
        }
        Ok(all)
    }
}

fn writers_among<'a>(state: &'a State, names: &[Name]) -> Result<Vec<&'a Teammate>> {
    let mut writers = state.select(names, &None)?;
    writers.retain(|mate| mate.rights.mode == Mode::Write);
    Ok(writers)
}

fn try_to_land(ws: &Workspace, names: &[Name], report: &mut Report) -> Result<Faults> {
    let state = ws.store.read()?;
    let writers = writers_among(&state, names)?;
    commit_leftovers(ws, &writers)?;
    let forecast = Forecast::make(ws, names)?;
    if !forecast.blamed.is_empty() {
        return Ok(forecast.blamed);
    }
    Error::all_clear(across::explain(forecast.stops))?;

    let Err(stop) = ship(ws, &state, names, &writers, forecast.by_push, report) else {
        return Ok(Faults::new());
    };
    interrupt::check()?;
    if stop.code == Code::VerifyFailed {
        return blame(ws, &writers, stop, report.rounds);
    }
    let is_about_lock_files = |kind: &&str| kind.contains("regenerate") || *kind == "version-lost";
    match forecast.regenerating {
        Some(name) if stop.kinds.iter().any(is_about_lock_files) => Ok(vec![(name, stop)]),
        _ => Err(stop),
    }
}

/// Commits what the agents have left. A command that has no hooks was never sent back for that.
pub(in crate::ops) fn commit_leftovers(ws: &Workspace, mates: &[&Teammate]) -> Result<()> {
    let options = merge::Options {
        uncommitted: Uncommitted::Joins,
        ..merge::Options::default()
    };
    for part in ws.parts()? {
        let state = part.store.read()?;
        let mates = Vec::from_iter(mates.iter().filter_map(|mate| state.find(&mate.name)));
        for (name, mut paths) in merge::commit_all(part, &state, &mates, &options, Effect::Apply)? {
            Place::of(part).iter().for_each(|at| paths.place(at));
            let news = format!("committed what it had left: {}", text::list(paths));
            ws.report(Progress::Output(&name, news.as_bytes()));
        }
    }
    Ok(())
}

/// Cleans the teammates up or, if their target is remote, pushes them once they pass together.
fn ship(
    ws: &Workspace,
    state: &State,
    names: &[Name],
    writers: &[&Teammate],
    by_push: bool,
    report: &mut Report,
) -> Result<()> {
    let error = if by_push {
        let together = try_out::Request::of(writers.iter().copied());
        if writers.len() > 1 && state.settings(writers[0]).verify.is_some() {
            Error::all_clear(try_out::try_out(ws, &together, Effect::Apply)?.error)?;
        }
        let request = push::Request {
            names: together.names,
            together: None,
            again: false,
            merge: merge::Options::default(),
        };
        let outcome = push::push(ws, &request, Effect::Apply)?;
        report.push = Some(outcome.report);
        outcome.error
    } else {
        let request = cleanup::Request {
            finish: Finish::Merge,
            is_all_or_none: true,
            ..cleanup::Request::without_merging(names.to_vec(), Callers::Count)
        };
        let outcome = cleanup::cleanup(ws, &request, Effect::Apply)?;
        report.cleanup = Some(outcome.report);
        outcome.error
    };
    Error::all_clear(error)
}

/// Finds whose work fails `verify`, and words that with the end of the output.
fn blame(ws: &Workspace, writers: &[&Teammate], failure: Error, rounds: usize) -> Result<Faults> {
    let request = try_out::Request {
        blame: true,
        ..try_out::Request::of(writers.iter().copied())
    };
    let outcome = try_out::try_out(ws, &request, Effect::Apply)?;
    let (Some(found), Some(verdict)) = (outcome.report.blame, outcome.error) else {
        return Err(failure);
    };
    // Where the target fails alone, the task may be to mend that. Everyone is told once.
    if found.suspects.is_empty() && rounds > 0 {
        return Err(verdict);
    }
    let everyone = Vec::from_iter(writers.iter().map(|mate| mate.name.clone()));
    let suspects = if found.suspects.is_empty() {
        &everyone
    } else {
        &found.suspects
    };
    let fault = |name: &Name| {
        let message = with_output(&verdict, &found.output);
        let others = found.teammates.iter().filter(|other| *other != name);
        let hints = others.map(|other| {
            let sync = crate::command!["teamtree", "sync", name, "--with", other];
            crate::hint::Hint::run(format!("To get the work of {other}"), sync)
        });
        (
            name.clone(),
            Error::new(Code::VerifyFailed, message).hints(hints),
        )
    };
    Ok(suspects.iter().map(fault).collect())
}

/// Words a failure of `verify` for an agent, which cannot read the log.
pub(in crate::ops) fn with_output(failure: &Error, log: &std::path::Path) -> String {
    let output = attach::last_lines(log, LINES_OF_OUTPUT).join("\n");
    if output.is_empty() {
        return failure.message.clone();
    }
    format!("{}\nThe output of verify ends:\n{output}", failure.message)
}
