//! `send` gives a message to a teammate's agent.
//!
//! The message goes into the teammate's inbox. A working agent's hook finds it there. One that has
//! ended is run again, and one that is idle in a pane is prompted, so that its hook runs.
//! Nothing is typed over a draft or into a dialog. The message then comes with the next prompt.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, start};
use crate::agents::inbox::Source;
use crate::agents::{self, AgentRecord, AgentState};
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
    /// Its pane has a draft or a dialog in it, so it gets the message with its next prompt.
    NextPrompt,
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
    let sender = ws.caller(&state);
    let from = sender.map(|mate| &mate.name);
    let mut mates = state.select(&Vec::from_iter(name.cloned()), &ws.team(&state))?;
    if name.is_none() {
        mates.retain(|mate| Some(&mate.name) != from && agents::activity(ws, mate).is_some());
    }
    if mates.is_empty() {
        return Err(Agents::NobodyToTell.into());
    }
    let source = from.cloned().map_or(Source::Lead, Source::Teammate);
    let mut teammates = Vec::new();
    for mate in mates {
        let delivery = match effect {
            Effect::Apply => deliver(ws, mate, source.clone(), text)?,
            Effect::DryRun => Delivery::NextStep,
        };
        if let Some(sender) = sender
            && effect == Effect::Apply
        {
            AgentRecord::update(&ws.admin(sender)?, |record| {
                if !record.recipients.contains(&mate.name) {
                    record.recipients.push(mate.name.clone());
                }
            })?;
        }
        let identity = mate.into();
        teammates.push(Entry { identity, delivery });
    }
    Ok(Report {
        dry_run: effect == Effect::DryRun,
        teammates,
    })
}

pub(super) fn deliver(
    ws: &Workspace,
    mate: &Teammate,
    source: Source,
    text: &str,
) -> Result<Delivery> {
    let detail = format!(
        "to {}: {}",
        mate.name,
        text.lines().next().unwrap_or_default()
    );
    let sender = match &source {
        Source::Teammate(name) => Some(name),
        Source::Task | Source::Lead => None,
    };
    ws.store.log(log::Kind::Send, sender, detail);
    AgentRecord::update(&ws.admin(mate)?, |record| record.inbox.add(source, text))?;
    wake(ws, mate)
}

/// Has the teammate's agent look at its inbox.
fn wake(ws: &Workspace, mate: &Teammate) -> Result<Delivery> {
    let admin = ws.admin(mate)?;
    let Some(activity) = agents::activity(ws, mate).filter(|activity| activity.is_running()) else {
        // An agent that was started from here would be inside this one's fence or sandbox.
        let is_resumed = !agents::is_inside_one() && start::resume(ws, mate)?;
        return Ok(if is_resumed {
            Delivery::Resumed
        } else {
            Delivery::NextStart
        });
    };
    let is_waiting = || AgentRecord::read(&admin).map(|record| record.inbox.has_waiting());
    let record = AgentRecord::read(&admin)?;
    if activity.state == AgentState::Idle
        && let Some((host, pane)) = record.host.zip(record.run.pane)
    {
        if !pane.enter(mate, &host.input_line, PROMPT) {
            return Ok(Delivery::NextPrompt);
        }
        let began = Instant::now();
        while is_waiting()? && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(50));
        }
    }
    Ok(if is_waiting()? {
        Delivery::NextStep
    } else {
        Delivery::Delivered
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
