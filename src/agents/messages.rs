//! Gets a message to a teammate's agent.
//!
//! The message goes into the teammate's inbox, where a working agent's hook finds it. An agent that
//! has ended is run again, and an agent that is idle in a pane is prompted, so that its hook runs.
//! Nothing is typed over a draft or into a dialog. The message then comes with the next prompt.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::inbox::Source;
use super::{AgentRecord, AgentState, activity, is_inside_one, launch};
use crate::error::Result;
use crate::limits::MESSAGE_BYTES;
use crate::store::{Teammate, log};
use crate::team::Repository;
use crate::text;

/// This is typed into a pane. The message itself comes through the hook, so it is never typed twice.
const PROMPT: &str = "Read the message that teamtree has for you.";
/// How long a host gets to confirm a prompt.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(5);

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

pub fn deliver(
    repository: &Repository,
    teammate: &Teammate,
    source: Source,
    text: &str,
) -> Result<Delivery> {
    let detail = format!(
        "to {}: {}",
        teammate.name,
        text.lines().next().unwrap_or_default()
    );
    let sender = match &source {
        Source::Teammate(name) => Some(name),
        Source::Task | Source::Lead | Source::Review => None,
    };
    repository.store.log(log::Kind::Send, sender, detail);
    AgentRecord::update(&repository.git_dir_of(teammate)?, |record| {
        record.inbox.add(source, text)
    })?;
    wake(repository, teammate)
}

/// A failed check or a review comment, in words.
pub struct FeedbackItem {
    pub id: String,
    pub text: String,
}

/// Gives the agent the items that it has not had, if there are any. They and their ids are recorded in
/// one write, so an interruption neither loses nor repeats any.
pub fn deliver_feedback(
    repository: &Repository,
    teammate: &Teammate,
    items: &[FeedbackItem],
) -> Result<Option<Delivery>> {
    let count = AgentRecord::update(&repository.git_dir_of(teammate)?, |record| {
        let new: Vec<&FeedbackItem> = items
            .iter()
            .filter(|item| !record.feedback_ids.contains(&item.id))
            .collect();
        for message in pack_into_messages(&new) {
            record.inbox.add(Source::Review, &message);
        }
        record
            .feedback_ids
            .extend(new.iter().map(|item| item.id.clone()));
        new.len()
    })?;
    if count == 0 {
        return Ok(None);
    }
    let detail = format!(
        "to {}: {} of feedback",
        teammate.name,
        text::count(count, "item")
    );
    repository.store.log(log::Kind::Send, None, detail);
    wake(repository, teammate).map(Some)
}

/// Joins items into as few messages as a host takes whole, once their lines are quoted and introduced.
fn pack_into_messages(items: &[&FeedbackItem]) -> Vec<String> {
    const ROOM: usize = MESSAGE_BYTES - 500;
    let quoted_size = |text: &str| text.len() + "> ".len() * (text.lines().count() + 2);
    let mut messages: Vec<String> = Vec::new();
    for item in items {
        match messages.last_mut() {
            Some(last) if quoted_size(last) + quoted_size(&item.text) <= ROOM => {
                *last = format!("{last}\n\n{}", item.text);
            }
            _ => messages.push(item.text.clone()),
        }
    }
    messages
}

/// Has the teammate's agent look at its inbox.
fn wake(repository: &Repository, teammate: &Teammate) -> Result<Delivery> {
    let git_dir = repository.git_dir_of(teammate)?;
    let Some(activity) = activity(repository, teammate).filter(|activity| activity.is_running())
    else {
        // An agent that was started from here would be inside this one's fence or sandbox.
        let is_resumed = !is_inside_one() && launch::resume(repository, teammate)?;
        return Ok(if is_resumed {
            Delivery::Resumed
        } else {
            Delivery::NextStart
        });
    };
    let is_waiting = || AgentRecord::read(&git_dir).map(|record| record.inbox.has_waiting());
    let record = AgentRecord::read(&git_dir)?;
    if activity.state == AgentState::Idle
        && let Some(host) = record.host
        && let Some(pane) = record.run.pane
    {
        if !pane.enter(teammate, &host.input_line, PROMPT) {
            return Ok(Delivery::NextPrompt);
        }
        let began = Instant::now();
        while is_waiting()? && began.elapsed() < PROMPT_TIMEOUT {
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
pub fn wake_finished<'a>(
    repository: &Repository,
    teammates: impl Iterator<Item = &'a Teammate>,
) -> Result<()> {
    for teammate in teammates {
        if activity(repository, teammate).is_some_and(|agent| agent.is_to_be_woken()) {
            wake(repository, teammate)?;
        }
    }
    Ok(())
}
