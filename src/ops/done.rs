//! `done` is how an agent says that its task is finished.
//!
//! An exit status cannot say that, since a host also exits with 0 when its agent has asked a
//! question. `done` runs inside the host's sandbox, where a commit may be impossible to sign. So it
//! only checks the work and leaves a note, and teamtree commits once the agent has ended.

use schemars::JsonSchema;
use serde::Serialize;

use super::Identity;
use crate::agents::record::{Done, Stage};
use crate::agents::{self, AgentRecord, Ending};
use crate::error::{Error, Result};
use crate::limits::MESSAGE_BYTES;
use crate::place::TeamPath;
use crate::problem::AgentProblem;
use crate::shipping::hand_in::commit_what_is_left;
use crate::team::{Effect, Repository};

/// What a teammate that is done has left uncommitted.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DoneReport")]
pub struct Report {
    pub dry_run: bool,
    #[serde(flatten)]
    pub identity: Identity,
    pub uncommitted: Vec<TeamPath>,
    /// Whether those files are committed already. Otherwise they are when the agent has ended.
    pub committed: bool,
}

pub fn done(repository: &Repository, summary: Option<&str>, effect: Effect) -> Result<Report> {
    let summary = summary.map(str::trim).filter(|summary| !summary.is_empty());
    if summary.is_some_and(|summary| summary.len() > MESSAGE_BYTES) {
        return Err(Error::usage(format!(
            "a summary may have up to {MESSAGE_BYTES} bytes"
        )));
    }
    let state = repository.store.read()?;
    let teammate = repository
        .caller(&state)
        .ok_or(AgentProblem::DoneWithoutTeammate)?;
    let checked = commit_what_is_left(repository, &state, teammate, Effect::DryRun);
    // If the agent now gives up, the lead needs to know what has stopped it.
    if let Err(refusal) = &checked
        && effect == Effect::Apply
        && agents::is_inside_one()
    {
        AgentRecord::update(&repository.agents_git_dir(teammate)?, |record| {
            record.refusal_of_done = Some(refusal.message());
        })?;
    }
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        identity: teammate.into(),
        uncommitted: checked?,
        committed: false,
    };
    if effect == Effect::DryRun {
        return Ok(report);
    }
    report.committed = AgentRecord::update(&repository.agents_git_dir(teammate)?, |record| {
        record.refusal_of_done = None;
        record.done = Some(Done {
            summary: summary.map(str::to_owned),
        });
        // From inside a sandbox, the agent's process cannot be seen.
        let run = &record.run;
        let is_running = run.is_alive() || (agents::is_inside_one() && !run.stage.is_over());
        if !is_running && run.stage != Stage::NoAgent {
            record.end(Ending::Done, None);
        }
        let is_end_seen = record.run.supervisor().is_some() || record.run.hooks.is_some();
        !(is_running && is_end_seen)
    })?;
    if report.committed {
        commit_what_is_left(repository, &state, teammate, Effect::Apply)?;
    }
    Ok(report)
}
