//! `wait` returns when the agents have finished, so that a script can go on to `cleanup`.
//!
//! An agent has finished when it has exited, or has ended its turn and is idle. A dialog in a pane
//! ends the wait at once, since a script cannot answer it. A failure or a headless agent's question
//! does not: the others' work goes on.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, Outcome, race};
use crate::agents::messages;
use crate::agents::{self, Activity, AgentState, Ending};
use crate::error::{Error, Result};
use crate::hint::Command;
use crate::names::{Id, Name};
use crate::problem::AgentProblem;
use crate::store::Teammate;
use crate::system::interrupt;
use crate::team::{Progress, Team};

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// While `wait` watches one headless agent, it looks at all of the agents this often.
const FULL_LOOK: Duration = Duration::from_secs(5);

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
    fn of(team: &Team, teammate: &Teammate) -> Entry {
        Entry {
            identity: teammate.into(),
            activity: agents::activity(team.first(), teammate),
        }
    }

    fn is_busy(&self) -> bool {
        self.activity
            .as_ref()
            .is_some_and(|activity| !activity.has_stopped())
    }

    fn is_at_dialog(&self) -> bool {
        let activity = self.activity.as_ref();
        activity
            .is_some_and(|activity| activity.is_running() && activity.state == AgentState::NeedsYou)
    }

    fn failure(&self) -> Option<Error> {
        failure(&self.identity.name, self.activity.as_ref()?, None)
    }
}

pub fn wait(team: &Team, names: &[Name], timeout: Option<Duration>) -> Result<Outcome<Report>> {
    let teammates = await_agents(team, names, timeout)?;
    let busy = teammates.iter().filter(|entry| entry.is_busy());
    let names: Vec<&Name> = busy.map(|entry| &entry.identity.name).collect();
    let (mut errors, mut rivals) = (Vec::new(), Vec::new());
    if let Some(timeout) = timeout
        && !names.is_empty()
        && !teammates.iter().any(Entry::is_at_dialog)
    {
        let seconds = timeout.as_secs();
        errors.push(AgentProblem::AgentsStillWorking { names, seconds }.into());
    } else if names.is_empty()
        && !interrupt::requested()
        && team.first().runs_for(&team.first().store.read()?).is_none()
    {
        rivals = race::judge(team, &activities(&teammates))?;
    }
    // A race needs only one to finish.
    let has_finisher = rivals.iter().any(|rival| rival.is_done);
    for entry in &teammates {
        let is_rival = rivals.iter().any(|rival| rival.name == entry.identity.name);
        if !(has_finisher && is_rival) {
            errors.extend(entry.failure());
        }
    }
    Ok(Outcome::new(Report { teammates, rivals }, errors))
}

/// Lists the teammates that have had an agent, each with what that is doing.
pub(super) fn activities(entries: &[Entry]) -> Vec<(&Name, &Activity)> {
    entries
        .iter()
        .filter_map(|entry| Some((&entry.identity.name, entry.activity.as_ref()?)))
        .collect()
}

/// Waits until all have stopped, one is at a dialog, or the time is up. Returns how they then are.
pub(super) fn await_agents(
    team: &Team,
    names: &[Name],
    timeout: Option<Duration>,
) -> Result<Vec<Entry>> {
    let awaited = select(team, names)?;
    let began = Instant::now();
    let must_end =
        || interrupt::requested() || timeout.is_some_and(|timeout| began.elapsed() >= timeout);
    // A quick agent is not kept waiting, and a slow one costs few looks.
    let pause = || std::thread::sleep((began.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    team.report(Progress::Working("Waiting for the agents to finish"));
    loop {
        let state = team.first().store.read()?;
        // A teammate that has been cleaned up in the meantime is left out.
        let teammates: Vec<&Teammate> = awaited.iter().filter_map(|id| state.by_id(*id)).collect();
        // A teammate cannot wake the agent that it has sent a message to.
        messages::wake_finished(team.first(), teammates.iter().copied())?;
        let entries: Vec<Entry> = teammates
            .iter()
            .map(|teammate| Entry::of(team, teammate))
            .collect();
        if must_end()
            || !entries.iter().any(Entry::is_busy)
            || entries.iter().any(Entry::is_at_dialog)
        {
            return Ok(entries);
        }
        let is_in_terminal = |entry: &Entry| {
            let activity = entry.activity.as_ref();
            activity.is_some_and(|activity| activity.is_running() && activity.log.is_none())
        };
        if entries.iter().any(is_in_terminal) {
            pause();
            continue;
        }
        // No headless agent opens a dialog, so it is enough to watch one at a time.
        let watched_since = Instant::now();
        for teammate in teammates {
            while Entry::of(team, teammate).is_busy()
                && !must_end()
                && watched_since.elapsed() < FULL_LOOK
            {
                pause();
            }
        }
    }
}

/// Returns the error for an agent that needs the user. `go_on` replaces the usual way to restart it.
pub(super) fn failure(name: &Name, activity: &Activity, go_on: Option<Command>) -> Option<Error> {
    let problem = match activity.outcome {
        None if activity.state == AgentState::NeedsYou => AgentProblem::AgentNeedsAnswer { name },
        Some(Ending::NeedsYou) => AgentProblem::AgentAsks {
            name,
            why: activity.failure.as_deref().unwrap_or("it has a question"),
        },
        Some(Ending::Denied) => AgentProblem::AgentDenied {
            name,
            denied: activity.account.all_denied().collect(),
            allow: activity.allow.as_deref(),
        },
        _ => AgentProblem::AgentFailed {
            name,
            why: activity.failure.as_deref()?,
            log: activity.log.as_deref(),
            go_on: go_on.unwrap_or_else(|| activity.command_to_go_on(name)),
        },
    };
    Some(problem.into())
}

/// Picks the teammates to wait for. One that runs `wait` is left out, since it would wait for itself.
fn select(team: &Team, names: &[Name]) -> Result<Vec<Id>> {
    let state = team.first().store.read()?;
    let caller = team.first().runs_for(&state).map(|caller| caller.id);
    let teammates = state.select(names, &team.first().team_label(&state))?;
    Ok(teammates
        .iter()
        .map(|teammate| teammate.id)
        .filter(|id| Some(*id) != caller)
        .collect())
}
