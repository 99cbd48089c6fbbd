//! `send` gives a message to a teammate's agent.

use schemars::JsonSchema;
use serde::Serialize;

use super::Identity;
use crate::agents::inbox::Source;
use crate::agents::messages::{Delivery, deliver};
use crate::agents::{self, AgentRecord};
use crate::error::{Error, Result};
use crate::limits::MESSAGE_BYTES;
use crate::names::Name;
use crate::problem::AgentProblem;
use crate::team::{Effect, Repository};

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

/// Sends a message. With no name, it goes to each teammate that has had an agent, except the sender.
pub fn send(
    repository: &Repository,
    name: Option<&Name>,
    text: &str,
    effect: Effect,
) -> Result<Report> {
    if text.trim().is_empty() || text.len() > MESSAGE_BYTES {
        return Err(Error::usage(format!(
            "a message must have from 1 to {MESSAGE_BYTES} bytes of text"
        )));
    }
    let state = repository.store.read()?;
    let sender = repository.caller(&state);
    let from = sender.map(|teammate| &teammate.name);
    let names: Vec<Name> = name.into_iter().cloned().collect();
    let mut selected = state.select(&names, &repository.team_label(&state))?;
    if name.is_none() {
        selected.retain(|teammate| {
            Some(&teammate.name) != from && agents::activity(repository, teammate).is_some()
        });
    }
    if selected.is_empty() {
        return Err(AgentProblem::NobodyToTell.into());
    }
    let source = from.cloned().map_or(Source::Lead, Source::Teammate);
    let mut teammates = Vec::new();
    for teammate in selected {
        let delivery = match effect {
            Effect::Apply => deliver(repository, teammate, source.clone(), text)?,
            Effect::DryRun => Delivery::NextStep,
        };
        if let Some(sender) = sender
            && effect == Effect::Apply
        {
            AgentRecord::update(&repository.git_dir_of(sender)?, |record| {
                if !record.recipients.contains(&teammate.name) {
                    record.recipients.push(teammate.name.clone());
                }
            })?;
        }
        let identity = teammate.into();
        teammates.push(Entry { identity, delivery });
    }
    Ok(Report {
        dry_run: effect == Effect::DryRun,
        teammates,
    })
}
