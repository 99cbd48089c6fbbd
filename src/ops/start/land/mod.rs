//! `start --land` takes a team from its tasks to landed work.
//!
//! ```text
//! wait for the agents -> check the combined work -> land it
//!          ^                      |
//!          +-- tell those who can mend what is in the way, for up to --rounds times
//! ```
//!
//! With `--follow`, a push is not the end. A pull request's failed check, comment or conflict is one more
//! thing in the way, and the work has landed once it is merged.
//!
//! It is a loop around [`decide::next_action`]. Each step observes the worktrees and the agents'
//! records anew, so a run that was interrupted goes on when it is started again.

mod decide;
mod note;
mod review;
mod work;

use schemars::JsonSchema;
use serde::Serialize;

use self::decide::{Action, Agent, Observed, Progress, WorkState, next_action};
pub(super) use self::note::LandingNote;
use self::review::Follower;
use self::work::Check;
use super::Request;
use crate::agents::Activity;
use crate::agents::inbox::Source;
use crate::agents::record::Stage;
use crate::agents::{launch, messages};
use crate::error::{Error, Result};
use crate::hint::{Command, Hint};
use crate::limits::MESSAGE_BYTES;
use crate::names::Name;
use crate::ops::{cleanup, push, race, stop, wait};
use crate::ownership::Mode;
use crate::problem::AgentProblem;
use crate::system::interrupt;
use crate::team::{self, Effect, Team};
use crate::{command, text};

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
    /// Whether work was merged or pushed without a run of `verify`.
    pub untested: bool,
    pub cleanup: Option<cleanup::Report>,
    pub push: Option<push::Report>,
}

/// Lands the work of these teammates, and fills the report as it goes.
///
/// `earlier` is the note of a run that has landed it already, and has not finished its cleanup.
pub(super) fn land(
    team: &Team,
    request: &Request,
    names: &[Name],
    earlier: Option<LandingNote>,
    report: &mut Report,
) -> Result<()> {
    let note = LandingNote::begin(team, request, names, earlier)?;
    let outcome = if names.is_empty() {
        work::clean_up(team, &note.names(), request.verify, report)
    } else {
        run_loop(team, names, request, report)
    };
    note.close(team)?;
    outcome
}

fn run_loop(team: &Team, names: &[Name], request: &Request, report: &mut Report) -> Result<()> {
    let mut check = Check::default();
    let mut follower = Follower::default();
    let mut seen = Observed {
        is_interrupted: false,
        agents: all_busy(names),
        is_open_race: race::is_open(team, names)?,
        work: WorkState::Unchecked,
        rounds_used: 0,
        rounds_allowed: request.rounds.unwrap_or_default(),
        released: Vec::new(),
    };
    loop {
        seen.is_interrupted = interrupt::requested();
        // The rivals that have lost go at the first push.
        let names = &still_up(team, names)?;
        match next_action(&seen) {
            Action::Wait => {
                report.agents = wait::await_agents(team, names, None)?;
                seen.agents = observe_agents(
                    team,
                    &go_on(names, request),
                    &report.agents,
                    seen.is_open_race,
                )?;
                seen.work = WorkState::Unchecked;
            }
            Action::StopAgents => {
                stop::stop(team.first(), names, Effect::Apply)?;
                return Err(AgentProblem::LandingInterrupted.into());
            }
            Action::JudgeRivals => {
                report.rivals = race::judge(team, &wait::activities(&report.agents))?;
                seen.work = work::verdict_on_rivals(team, &report.rivals)?;
            }
            Action::Pick(winner) => {
                tell(team, &winner, "has the smallest change that passes");
                race::pick(team, names, &winner)?;
                seen.is_open_race = false;
                seen.agents.retain(|agent| agent.name == winner);
                seen.work = WorkState::Unchecked;
            }
            Action::Check => {
                check = Check::make(team, names)?;
                seen.work = check.verdict();
                // A commit may have been all that an agent lacked.
                report.agents = wait::await_agents(team, names, None)?;
            }
            Action::Release(held_up) => {
                let state = team.first().store.read()?;
                for teammate in state.in_order(&state.select(&held_up, &None)?)? {
                    launch::resume(team.first(), teammate)?;
                }
                seen.released = held_up;
                seen.agents = all_busy(names);
            }
            Action::SendBack(faults) => {
                send_back(team, &faults)?;
                seen.rounds_used += 1;
                report.rounds = seen.rounds_used;
                seen.released.clear();
                seen.agents = all_busy(names);
            }
            Action::Ship => seen.work = work::ship(team, names, &check, request, report)?,
            Action::AskForge => match follower.look(team, names) {
                Ok(work) => seen.work = work,
                Err(_) if interrupt::requested() => {}
                Err(error) => return Err(error),
            },
            Action::Pause => {
                review::pause();
                seen.work = WorkState::Pushed;
            }
            Action::PassOnReview(asked) => {
                follower.pass_on(team, &asked)?;
                seen.rounds_used += 1;
                report.rounds = seen.rounds_used;
                seen.agents = all_busy(names);
            }
            Action::CleanUp => {
                work::clean_up(team, names, request.verify, report)?;
                seen.work = WorkState::Shipped;
            }
            Action::Finish => return Ok(()),
            Action::GiveUp(error) => return Err(error),
        }
    }
}

fn still_up(team: &Team, names: &[Name]) -> Result<Vec<Name>> {
    let state = team.first().store.read()?;
    let present: Vec<Name> = names
        .iter()
        .filter(|name| state.find(name).is_some())
        .cloned()
        .collect();
    // No names would mean the whole team.
    Ok(if present.is_empty() {
        names.to_vec()
    } else {
        present
    })
}

fn all_busy(names: &[Name]) -> Vec<Agent> {
    let busy = |name: &Name| Agent {
        name: name.clone(),
        progress: Progress::Busy,
    };
    names.iter().map(busy).collect()
}

/// Returns the command that goes on with this landing.
fn go_on(names: &[Name], request: &Request) -> Command {
    let follow = request.follows.then_some("--follow");
    command!["teamtree", "start"]
        .args(names)
        .arg("--land")
        .args(follow)
}

/// Tells how far each agent is. The rivals that have lost no longer count.
fn observe_agents(
    team: &Team,
    go_on: &Command,
    entries: &[wait::Entry],
    is_open_race: bool,
) -> Result<Vec<Agent>> {
    let state = team.first().store.read()?;
    let mut agents = Vec::new();
    for entry in entries {
        let name = &entry.identity.name;
        let teammate = state.get(name)?;
        if is_open_race || !teammate.is_rival || teammate.rights.mode == Mode::Write {
            let progress = match &entry.activity {
                Some(activity) => progress_of(name, activity, go_on),
                None => Progress::Done,
            };
            agents.push(Agent {
                name: name.clone(),
                progress,
            });
        }
    }
    Ok(agents)
}

fn progress_of(name: &Name, activity: &Activity, go_on: &Command) -> Progress {
    let is_question = activity.outcome.is_some_and(|ending| ending.is_question());
    let restart = (!activity.is_running()).then(|| go_on.clone());
    match wait::failure(name, activity, restart) {
        // The check of its work finds again why that could not be committed.
        Some(_) if activity.has_said_done => Progress::Done,
        Some(error) if !activity.has_stopped() => Progress::AtDialog(error),
        Some(error) if activity.stage == Stage::HeldUp => Progress::HeldUp(error),
        Some(error) if is_question => {
            Progress::Unfinished(error.hint(Hint::run("Then, to land the work", go_on.clone())))
        }
        Some(error) => Progress::Unfinished(error),
        None if activity.has_stopped() => Progress::Done,
        None => Progress::Busy,
    }
}

fn send_back(team: &Team, faults: &[(Name, Error)]) -> Result<()> {
    let state = team.first().store.read()?;
    for (name, fault) in faults {
        let cause = fault.message();
        tell(
            team,
            name,
            &format!("sent back: {}", cause.lines().next().unwrap_or_default()),
        );
        let text = format!("The work cannot land yet. Mend this.\n\n{fault}");
        messages::deliver(
            team.first(),
            state.get(name)?,
            Source::Lead,
            &text::shorten(&text, MESSAGE_BYTES),
        )?;
    }
    Ok(())
}

fn tell(team: &Team, name: &Name, news: &str) {
    team.report(team::Progress::Output(name, news.as_bytes()));
}
