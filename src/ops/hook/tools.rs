//! Decides on an agent's tool calls: its edits, its reads and its shell commands.

use std::path::{Path, PathBuf};

use super::call::Call;
use crate::agents::stash;
use crate::carry::Manifest;
use crate::error::{Error, Result};
use crate::hosts::{Reply, ShellCommand, Verdict};
use crate::ops::guard::{self, Actor};
use crate::paths::RepoPath;
use crate::problem::Agents;
use crate::store::{State, Teammate, log};
use crate::system::disk;
use crate::workspace::Workspace;

/// Judges an edit. A file in another repository is judged by that one's team, by its path alone.
pub fn edit(
    call: &Call,
    team: Option<(&Workspace, &State, Actor)>,
    files: &[PathBuf],
) -> Result<Verdict> {
    let own_repository = team.map(|(ws, ..)| &ws.here.common);
    let mut refusals = Vec::new();
    for file in files {
        let file = call.cwd.join(file);
        if let Some((ws, state, actor)) = team {
            refusals.push(guard::edit(ws, state, actor, &file)?);
        }
        if let Some(checkout) = Workspace::locate(&disk::resolve(&file))
            && own_repository != Some(&checkout.common)
        {
            let other = Workspace::open(&checkout.top, None, |_| {})?;
            refusals.push(guard::edit(
                &other,
                &other.store.read()?,
                Actor::Unknown,
                &file,
            )?);
        }
    }
    Ok(match Error::combine(refusals.into_iter().flatten()) {
        Some(refusal) => Verdict::Deny(refusal),
        None => Verdict::Proceed,
    })
}

/// Sends a teammate's read of the lead checkout to its own copy, which it may have changed.
pub fn read(ws: &Workspace, state: &State, mate: &Teammate, asked: &Path) -> Result<Verdict> {
    let resolved = disk::resolve(asked);
    let in_lead = RepoPath::below(&mate.lead, &resolved);
    // The worktrees may lie inside the lead checkout, and may have links into it.
    let is_in_worktree = state.at(&resolved).is_some() || state.at(asked).is_some();
    let Some(path) = in_lead.filter(|path| !path.is_within(&RepoPath::new(".git"))) else {
        return Ok(Verdict::Proceed);
    };
    if is_in_worktree || !mate.path.is_dir() {
        return Ok(Verdict::Proceed);
    }
    if path.is_top() {
        return Ok(Verdict::ReadInstead(mate.path.to_path_buf()));
    }
    let own_copy = mate.path.join(&path);
    let is_redirected = if disk::exists(&own_copy) {
        // A carried file is the same as the lead's, and the user may have a rule against its path.
        !Manifest::read(&ws.admin(mate)?)?.is_untouched(&mate.path, &path)
    } else {
        // A file that the teammate has deleted is gone. One that it never had, such as the lead's
        // untracked notes, can be read where it is.
        ws.repo()?.entry(mate.base, &path)?.is_some()
    };
    Ok(if is_redirected {
        Verdict::ReadInstead(own_copy)
    } else {
        Verdict::Proceed
    })
}

/// Refuses `git stash`, and has any other command of a teammate's run in its worktree.
pub fn shell(
    call: &Call,
    ws: &Workspace,
    state: &State,
    mate: &Teammate,
    line: &str,
) -> Result<Reply> {
    if stash::stashes(line) {
        return Ok(call.reply(refuse(ws, mate, Agents::SharedStash { git: mate.git() })));
    }
    if !mate.path.is_dir() {
        return Ok(call.reply(refuse(ws, mate, Agents::WorktreeGone { name: &mate.name })));
    }
    let has_variables = std::env::var_os("TEAMTREE_PATH").is_some_and(|path| path == *mate.path);
    let command = ShellCommand {
        line,
        cwd: &call.cwd,
        folder: if call.cwd.starts_with(&mate.path) {
            &call.cwd
        } else {
            &mate.path
        },
        variables: if has_variables {
            Vec::new()
        } else {
            mate.environment(state)
        },
        is_fenced: state.settings(mate).fence,
        notes: &call.notes(ws),
    };
    call.host.redirect_shell(call.payload, &command)
}

/// Denies a teammate's tool call, and logs that.
pub fn refuse(ws: &Workspace, mate: &Teammate, problem: Agents) -> Verdict {
    let refusal = Error::from(problem);
    let detail = format!("tool: {}", refusal.message);
    ws.store.log(log::Kind::Refusal, Some(&mate.name), detail);
    Verdict::Deny(refusal)
}
