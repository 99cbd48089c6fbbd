//! `stop` ends agents, with all that they have started. Their worktrees stay as they are.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, Outcome};
use crate::agents::launch::{Launch, Stage};
use crate::agents::{self, AgentState};
use crate::authority::{self, Scope};
use crate::error::Result;
use crate::names::Name;
use crate::problem::Agents;
use crate::store::{Teammate, log};
use crate::system::processes::{self, Signal};
use crate::workspace::{Effect, Workspace};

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

pub fn stop(ws: &Workspace, names: &[Name], effect: Effect) -> Result<Outcome<Report>> {
    let state = ws.store.read()?;
    let mut mates = state.in_order(&state.select(names, &ws.team(&state))?)?;
    let scope = Scope::Teammates(mates.iter().map(|mate| &mate.name).collect());
    authority::require(ws, &state, "stop an agent", scope)?;
    // Those that wait for others go first, so that none takes the other's end for its turn.
    mates.reverse();
    let mut teammates = Vec::new();
    let mut errors = Vec::new();
    for mate in mates {
        let is_running =
            agents::activity(ws, mate).is_some_and(|it| it.state != AgentState::Exited);
        let launch = ws.admin(mate).ok().and_then(|admin| Launch::read(&admin));
        match &launch {
            // The process may be a lead's, with the whole team inside.
            None if is_running => errors.push(Agents::NotOursToStop { name: &mate.name }.into()),
            Some(launch) if effect == Effect::Apply => end(ws, mate, launch)?,
            _ => {}
        }
        let stopped = is_running && launch.is_some();
        if stopped && effect == Effect::Apply {
            ws.log(&state, log::Kind::Stop, mate.name.as_str());
        }
        let identity = mate.into();
        teammates.insert(0, Entry { identity, stopped });
    }
    let dry_run = effect == Effect::DryRun;
    Ok(Outcome::new(Report { dry_run, teammates }, errors))
}

fn end(ws: &Workspace, mate: &Teammate, launch: &Launch) -> Result<()> {
    let admin = ws.admin(mate)?;
    if launch.is_alive() {
        let is_idle = agents::activity(ws, mate).is_some_and(|it| it.state == AgentState::Idle);
        let end = if is_idle {
            Stage::Exited { status: 0 }
        } else {
            Stage::Stopped
        };
        Launch::request_end(&admin, &end)?;
        // Until a supervisor takes the order up, the process is that of `start`.
        if launch.stage != Stage::Requested {
            processes::signal_tree(launch.process.pid, Signal::Term);
        }
        let began = Instant::now();
        while Launch::read_live(&admin).is_some() && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(20));
        }
        if let Some(mut launch) = Launch::read(&admin).filter(|it| !it.stage.is_over()) {
            if launch.is_alive() && launch.stage != Stage::Requested {
                processes::signal_tree(launch.process.pid, Signal::Kill);
            }
            launch.advance(&admin, end)?;
        }
    }
    agents::end_leftovers(mate, Some(launch.process.pid));
    Ok(())
}
