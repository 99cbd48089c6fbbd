//! `send` gives a message to a teammate's agent.
//!
//! The message goes into the teammate's inbox. A working agent's hook finds it there. One that has
//! ended is run again, and one that is idle in a pane is prompted, so that its hook runs.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, start};
use crate::agents::inbox::{self, Message};
use crate::agents::launch::Launch;
use crate::agents::{self, AgentState};
use crate::error::{Error, Result};
use crate::limits::MESSAGE_BYTES;
use crate::names::Name;
use crate::problem::Agents;
use crate::store::{Teammate, log};
use crate::workspace::{Effect, Workspace};

/// This is typed into a pane. The message itself comes through the hook, so it is never typed twice.
const PROMPT: &str = "Read the message that teamtree has for you.";
/// How long a host gets to confirm a prompt.
const PATIENCE: Duration = Duration::from_secs(5);

/// What has become of the message.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SendReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
}

/// One teammate that it is for.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SendEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    pub delivery: Delivery,
}

/// How a message reaches an agent.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    /// The agent's hook has taken it.
    Delivered,
    /// The agent had ended, and runs again with it.
    Resumed,
    /// The agent is running, and gets it at its next step.
    NextStep,
    /// It waits until the agent is started again.
    NextStart,
}

/// With no name, it goes to each of the team that has had an agent, but for the sender.
pub fn send(ws: &Workspace, name: Option<&Name>, text: &str, effect: Effect) -> Result<Report> {
    if text.trim().is_empty() || text.len() > MESSAGE_BYTES {
        return Err(Error::usage(format!(
            "a message must have from 1 to {MESSAGE_BYTES} bytes of text"
        )));
    }
    let state = ws.store.read()?;
    let from = ws.caller(&state).map(|mate| &mate.name);
    let mut mates = state.select(&Vec::from_iter(name.cloned()), &ws.team(&state))?;
    if name.is_none() {
        mates.retain(|mate| Some(&mate.name) != from && agents::activity(ws, mate).is_some());
    }
    if mates.is_empty() {
        return Err(Agents::NobodyToTell.into());
    }
    let message = Message {
        from: from.cloned(),
        text: text.to_owned(),
    };
    let mut teammates = Vec::new();
    for mate in mates {
        let delivery = match effect {
            Effect::Apply => deliver(ws, mate, &message)?,
            Effect::DryRun => Delivery::NextStep,
        };
        let identity = mate.into();
        teammates.push(Entry { identity, delivery });
    }
    Ok(Report {
        dry_run: effect == Effect::DryRun,
        teammates,
    })
}

pub(super) fn deliver(ws: &Workspace, mate: &Teammate, message: &Message) -> Result<Delivery> {
    let admin = ws.admin(mate)?;
    // A supervisor takes its last look at the inbox under this lock.
    let state = ws.store.lock()?;
    inbox::add(&admin, message)?;
    drop(state);
    let first_line = message.text.lines().next().unwrap_or_default();
    let detail = format!("to {}: {first_line}", mate.name);
    ws.store.log(log::Kind::Send, message.from.as_ref(), detail);
    wake(ws, mate)
}

/// Has the teammate's agent look at its inbox.
pub(super) fn wake(ws: &Workspace, mate: &Teammate) -> Result<Delivery> {
    let admin = ws.admin(mate)?;
    let launch = Launch::read(&admin);
    let state = agents::activity(ws, mate).map(|activity| activity.state);
    if matches!(state, None | Some(AgentState::Exited)) {
        // An agent that was started from here would be inside this one's fence or sandbox.
        let is_resumed = !agents::is_inside_one() && start::resume(ws, mate)?;
        return Ok(if is_resumed {
            Delivery::Resumed
        } else {
            Delivery::NextStart
        });
    }
    // An agent that needs an answer would take the prompt for that.
    let pane = launch
        .and_then(|it| it.pane)
        .filter(|_| state == Some(AgentState::Idle));
    if pane.is_some_and(|pane| pane.enter(mate, PROMPT)) {
        let began = Instant::now();
        while inbox::count(&admin) > 0 && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(50));
        }
    }
    Ok(match inbox::count(&admin) {
        0 => Delivery::Delivered,
        _ => Delivery::NextStep,
    })
}

/// Wakes each agent that has finished, and has messages which a teammate could only leave for it.
pub(super) fn wake_finished<'a>(
    ws: &Workspace,
    mates: impl Iterator<Item = &'a Teammate>,
) -> Result<()> {
    for mate in mates {
        if agents::activity(ws, mate).is_some_and(|it| it.is_to_be_woken()) {
            wake(ws, mate)?;
        }
    }
    Ok(())
}
