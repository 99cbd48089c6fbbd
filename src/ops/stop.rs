//! `stop` ends agents, with all that they have started. Their worktrees stay as they are.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, Outcome};
use crate::agents::record::{Stage, Starter};
use crate::agents::{self, Activity, AgentRecord, AgentState, Ending};
use crate::authority::{self, Scope};
use crate::error::Result;
use crate::names::Name;
use crate::problem::AgentProblem;
use crate::store::{State, Teammate, log};
use crate::system::processes::{self, Signal};
use crate::team::{Effect, Repository, WorktreeGitDir};

/// An agent that has not ended after this long is killed.
const PATIENCE: Duration = Duration::from_secs(5);

/// The agents that `stop` was about.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StopReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
}

/// One teammate's agent.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StopEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    /// This is false if no agent was running.
    pub stopped: bool,
}

pub fn stop(repository: &Repository, names: &[Name], effect: Effect) -> Result<Outcome<Report>> {
    let state = repository.store.read()?;
    let mut selected = state.in_order(&state.select(names, &repository.team_label(&state))?)?;
    let scope = Scope::Teammates(selected.iter().map(|teammate| &teammate.name).collect());
    authority::require(repository, &state, "stop an agent", scope)?;
    // Agents that wait for others are stopped first. Otherwise they could start when those end.
    selected.reverse();
    let mut teammates = Vec::new();
    let mut errors = Vec::new();
    for teammate in selected {
        let running = agents::activity(repository, teammate).filter(Activity::is_running);
        let record = repository
            .git_dir_of(teammate)
            .and_then(|git_dir| AgentRecord::read(&git_dir));
        let is_ours = record.is_ok_and(|record| record.run.starter != Starter::SomeoneElse);
        if running.is_some() && !is_ours {
            // The process may be a lead's, with the whole team inside.
            errors.push(
                AgentProblem::NotOursToStop {
                    name: &teammate.name,
                }
                .into(),
            );
        } else if is_ours && effect == Effect::Apply {
            end(repository, &state, teammate, running.as_ref())?;
        }
        let stopped = running.is_some() && is_ours;
        if stopped && effect == Effect::Apply {
            repository.log(&state, log::Kind::Stop, teammate.name.as_str());
        }
        let identity = teammate.into();
        teammates.insert(0, Entry { identity, stopped });
    }
    let dry_run = effect == Effect::DryRun;
    Ok(Outcome::new(Report { dry_run, teammates }, errors))
}

fn end(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    running: Option<&Activity>,
) -> Result<()> {
    let git_dir = repository.git_dir_of(teammate)?;
    if let Some(activity) = running {
        // An agent that has ended its turn is not cut short.
        let is_idle = activity.state == AgentState::Idle && activity.outcome.is_none();
        let ending = if is_idle {
            Ending::Done
        } else {
            Ending::Stopped
        };
        AgentRecord::update(&git_dir, |record| {
            record.run.requested_ending = Some(ending)
        })?;
        signal(&git_dir, Signal::Term)?;
        let began = Instant::now();
        while AgentRecord::read(&git_dir)?.run.is_alive() && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(20));
        }
        signal(&git_dir, Signal::Kill)?;
        AgentRecord::update(&git_dir, |record| {
            if !record.run.stage.is_over() {
                if !is_idle {
                    record.done = None;
                }
                record.end(ending, None);
            }
        })?;
    }
    let run = AgentRecord::read(&git_dir)?.run;
    let leader = run.supervisor().or(run.process.as_ref());
    agents::end_leftovers(state, teammate, leader.map(|process| process.pid));
    Ok(())
}

fn signal(git_dir: &WorktreeGitDir, signal: Signal) -> Result<()> {
    let run = AgentRecord::read(git_dir)?.run;
    // Until a supervisor takes the request up, the process is that of `start`.
    if let Some(process) = run.live_process()
        && run.stage != Stage::Requested
    {
        processes::signal_tree(process.pid, signal);
    }
    Ok(())
}
