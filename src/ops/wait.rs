//! `wait` returns when the agents have finished, so that a script can go on to `cleanup`.
//!
//! An agent has finished when it has exited, or has ended its turn and is idle. A question to the
//! user ends the wait at once, since a script cannot answer it. A failure does not: the others'
//! work can still land.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, Outcome, race, send};
use crate::agents::{self, Activity, AgentState, Ending};
use crate::error::{Error, Result};
use crate::names::{Id, Name};
use crate::problem::Agents;
use crate::system::interrupt;
use crate::workspace::{Progress, Workspace};

/// How the agents stood when the wait ended.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "WaitReport")]
pub struct Report {
    pub teammates: Vec<Entry>,
    /// The rival attempts among them once all have stopped, the best first.
    pub rivals: Vec<race::Rival>,
}

/// One teammate's agent.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "WaitEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    /// A teammate that has never had an agent has none, and is not waited for.
    pub activity: Option<Activity>,
}

impl Entry {
    fn is_busy(&self) -> bool {
        self.activity
            .as_ref()
            .is_some_and(|activity| !activity.has_stopped())
    }

    fn needs_answer(&self) -> bool {
        self.activity
            .as_ref()
            .is_some_and(|activity| activity.state == AgentState::NeedsYou)
    }
}

pub fn wait(ws: &Workspace, names: &[Name], timeout: Option<Duration>) -> Result<Outcome<Report>> {
    let awaited = select(ws, names)?;
    let began = Instant::now();
    let mut errors = Vec::new();
    ws.report(Progress::Working("Waiting for the agents to finish"));
    let teammates = loop {
        let mut entries = look(ws, &awaited)?;
        // A teammate cannot wake the agent that it has sent a message to.
        let is_to_be_woken =
            |it: &&Entry| it.activity.as_ref().is_some_and(Activity::is_to_be_woken);
        let sleepers = Vec::from_iter(entries.iter().filter(is_to_be_woken));
        if !sleepers.is_empty() {
            let state = ws.store.read()?;
            send::wake_finished(
                ws,
                sleepers
                    .iter()
                    .filter_map(|it| state.find(&it.identity.name)),
            )?;
            entries = look(ws, &awaited)?;
        }
        if interrupt::requested()
            || !entries.iter().any(Entry::is_busy)
            || entries.iter().any(Entry::needs_answer)
        {
            break entries;
        }
        if let Some(timeout) = timeout.filter(|timeout| began.elapsed() >= *timeout) {
            let busy = entries.iter().filter(|entry| entry.is_busy());
            let names = busy.map(|entry| &entry.identity.name).collect();
            let seconds = timeout.as_secs();
            errors.push(Agents::AgentsStillWorking { names, seconds }.into());
            break entries;
        }
        std::thread::sleep(Duration::from_millis(100));
    };
    let mut rivals = Vec::new();
    let is_over = !interrupt::requested() && !teammates.iter().any(Entry::is_busy);
    if is_over && ws.runs_for(&ws.store.read()?).is_none() {
        rivals = race::judge(ws, &teammates)?;
    }
    // A race needs only one to finish.
    let is_rival = |entry: &Entry| rivals.iter().any(|it| it.name == entry.identity.name);
    let has_finished =
        |entry: &Entry| failure(&entry.identity.name, entry.activity.as_ref()).is_none();
    let has_finisher = teammates.iter().any(|it| is_rival(it) && has_finished(it));
    for entry in teammates
        .iter()
        .filter(|it| !(has_finisher && is_rival(it)))
    {
        let name = &entry.identity.name;
        if entry.needs_answer() {
            errors.push(Agents::AgentNeedsAnswer { name }.into());
        } else if let Some(error) = failure(name, entry.activity.as_ref()) {
            errors.push(error);
        }
    }
    Ok(Outcome::new(Report { teammates, rivals }, errors))
}

/// Returns the error for an agent that has exited without finishing.
pub(super) fn failure(name: &Name, activity: Option<&Activity>) -> Option<Error> {
    let activity = activity?;
    if activity.outcome == Some(Ending::Denied) {
        let summary = &activity.summary;
        let denied = summary.denied.iter().chain(&summary.denied_tools).collect();
        let allow = activity.allow.as_deref();
        return Some(
            Agents::AgentDenied {
                name,
                denied,
                allow,
            }
            .into(),
        );
    }
    let why = activity.failure.as_deref()?;
    let log = activity.log.as_deref();
    Some(Agents::AgentFailed { name, why, log }.into())
}

/// A teammate that runs `wait` is left out, since it would wait for itself.
fn select(ws: &Workspace, names: &[Name]) -> Result<Vec<Id>> {
    let state = ws.store.read()?;
    let caller = ws.runs_for(&state).map(|caller| caller.id);
    let mates = state.select(names, &ws.team(&state))?;
    Ok(mates
        .iter()
        .map(|mate| mate.id)
        .filter(|id| Some(*id) != caller)
        .collect())
}

/// A teammate that has been cleaned up in the meantime is left out.
fn look(ws: &Workspace, awaited: &[Id]) -> Result<Vec<Entry>> {
    let state = ws.store.read()?;
    let mates = awaited.iter().filter_map(|id| state.by_id(*id));
    let entries = mates.map(|mate| Entry {
        identity: mate.into(),
        activity: agents::activity(ws, mate),
    });
    Ok(entries.collect())
}
