//! `done` is how an agent says that its task is finished.
//!
//! An exit status cannot say that, since a host also exits with 0 when its agent has asked a
//! question. `done` runs inside the host's sandbox, where a commit may be impossible to sign. So it
//! only checks the work and leaves a note, and teamtree commits once the agent has ended.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Identity, check, commit};
use crate::agents::record::{Done, Stage};
use crate::agents::{self, AgentRecord, Ending};
use crate::error::{Error, Kind, Result};
use crate::integrate::{Assessment, Survey};
use crate::limits::MESSAGE_BYTES;
use crate::paths::RepoPath;
use crate::problem::{Agents, Secret};
use crate::store::{State, Teammate};
use crate::system::processes::Callers;
use crate::team::{Effect, Repository};

/// What a teammate that is done has left uncommitted.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DoneReport")]
pub struct Report {
    pub dry_run: bool,
    #[serde(flatten)]
    pub identity: Identity,
    pub uncommitted: Vec<RepoPath>,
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
    let mate = repository
        .caller(&state)
        .ok_or(Agents::DoneWithoutTeammate)?;
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        identity: mate.into(),
        uncommitted: commit_what_is_left(repository, &state, mate, Effect::DryRun)?,
        committed: false,
    };
    if effect == Effect::DryRun {
        return Ok(report);
    }
    report.committed = AgentRecord::update(&repository.agents_admin(mate)?, |record| {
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
        commit_what_is_left(repository, &state, mate, Effect::Apply)?;
    }
    Ok(report)
}

/// Commits a teammate's uncommitted files in all of its worktrees, and lists them. It fails if the
/// work could not land as it is.
pub(super) fn commit_what_is_left(
    repository: &Repository,
    state: &State,
    mate: &Teammate,
    effect: Effect,
) -> Result<Vec<RepoPath>> {
    let commit_in = |repository: &Repository, state: &State, mate: &Teammate| {
        // Only the others' work shows whether a file that it would claim is contested.
        let mut survey = if mate.rights.claims_by_writing() && effect == Effect::DryRun {
            Survey::around(repository, state, &[mate], Callers::OnlyTheWork)?
        } else {
            Survey::of(repository, state, &[mate], Callers::OnlyTheWork)?
        };
        if effect == Effect::Apply && survey.get(mate)?.status.is_merge_resolved() {
            survey.get(mate)?.status.prove(repository)?;
            mate.work_tree().conclude_merge()?;
            survey = Survey::of(repository, state, &[mate], Callers::OnlyTheWork)?;
        }
        let assessment = survey.get(mate)?;
        Error::all_clear(objection(&survey, assessment)?)?;
        let paths = match effect {
            Effect::Apply => commit::commit_for(repository, &survey, assessment, None, effect)?,
            Effect::DryRun => assessment.status.known_uncommitted(),
        };
        let from_folder = |path: &RepoPath| {
            RepoPath::new([repository.prefix().as_bytes(), path.as_bytes()].concat())
        };
        Ok(paths.iter().map(from_folder).collect::<Vec<_>>())
    };
    Ok(repository.ask_each(state, mate, commit_in)?.concat())
}

fn objection(survey: &Survey, assessment: &Assessment) -> Result<Option<Error>> {
    if let Some(objection) = check::objection(survey, assessment)? {
        // An agent that cannot sign can resolve a conflict, but not commit the merge.
        let lacks_only_the_commit =
            objection.is(Kind::MidOperation) && assessment.status.is_merge_resolved();
        if !lacks_only_the_commit {
            return Ok(Some(objection));
        }
    }
    let leaks = &survey.uncommitted_secrets(assessment)?;
    if !leaks.is_empty() {
        let name = assessment.name();
        return Ok(Some(Secret::SecretCopied { name, leaks }.into()));
    }
    let status = &assessment.status;
    if status
        .known_changes()
        .iter()
        .all(|change| change.can_be_committed())
    {
        return Ok(None);
    }
    Ok(status.unfinished())
}
