//! Makes and removes the worktrees that a host asks for, for a session or an isolated subagent.

use std::path::Path;

use super::call::Call;
use crate::error::Result;
use crate::hosts::Verdict;
use crate::integrate::decision::Action;
use crate::names::Name;
use crate::ops::{cleanup, up};
use crate::problem::AgentProblem;
use crate::store::Purpose;
use crate::system::disk;
use crate::system::processes::Callers;
use crate::team::Effect;

/// Makes a worktree even where there is no team, since a host that has this hook makes none itself.
pub fn create(call: &Call, name: &Name) -> Result<Verdict> {
    let team = call.open(&call.cwd, call.label.clone())?;
    let request = up::Request {
        for_host: true,
        ..up::Request::just(name)
    };
    let report = up::up(&team, &request, Effect::Apply)?;
    Ok(Verdict::WorktreeIsAt(
        report.teammates[0].identity.path.to_path_buf(),
    ))
}

/// The worktree goes only if nothing in it is still to land.
pub fn remove(call: &Call, path: &Path) -> Result<Verdict> {
    let path = &disk::resolve(path);
    let Ok(team) = call.open(path, None) else {
        return Ok(Verdict::Proceed);
    };
    let state = team.first().store.read()?;
    let Some(teammate) = state.teammates().find(|teammate| *teammate.path == **path) else {
        return Err(AgentProblem::ForeignWorktree { path }.into());
    };
    if teammate.purpose != Purpose::Hosted {
        // The host has only borrowed the worktree of a teammate on the roster.
        return Ok(Verdict::Proceed);
    }
    let name = &teammate.name;
    let request = cleanup::Request::without_merging(vec![name.clone()], Callers::Overlook);
    let entries = cleanup::cleanup(&team, &request, Effect::Apply)?
        .report
        .teammates;
    let Some(kept) = entries.iter().find(|entry| entry.action == Action::Keep) else {
        return Ok(Verdict::Proceed);
    };
    let reason = kept.reason.as_deref().unwrap_or_default();
    Err(AgentProblem::WorktreeKept { name, path, reason }.into())
}
