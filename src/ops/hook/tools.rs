//! Decides on an agent's tool calls: its edits, its reads and its shell commands.

use std::path::{Path, PathBuf};

use super::call::Call;
use crate::agents::{AgentRecord, stash};
use crate::error::{Error, Result};
use crate::hosts::{Allowed, Reply, ShellCommand, Verdict, claude};
use crate::inventory::Baseline;
use crate::ops::guard::{self, Actor};
use crate::paths::RepoPath;
use crate::problem::AgentProblem;
use crate::store::{State, Teammate, log, multi_repo};
use crate::system::disk;
use crate::team::Repository;

/// The team that a hook call comes from, and who in it has made the call.
#[derive(Clone, Copy)]
pub struct CallersTeam<'a> {
    pub repository: &'a Repository,
    pub state: &'a State,
    pub actor: Actor<'a>,
}

/// Judges an edit. A file in another repository is judged by that one's team, by its path alone.
pub fn edit(call: &Call, team: Option<CallersTeam>, files: &[PathBuf]) -> Result<Verdict> {
    let own_repository = team.map(|team| &team.repository.here.common);
    let mut refusals = Vec::new();
    for file in files {
        let file = call.cwd.join(file);
        if let Some(team) = team {
            refusals.push(guard::edit(team.repository, team.state, team.actor, &file)?);
        }
        if let Some(checkout) = Repository::locate(&disk::resolve(&file))
            && own_repository != Some(&checkout.common)
        {
            let others_team = call.open(&checkout.top, None)?;
            let other = others_team.first();
            let state = other.store.read()?;
            // In another of its own team's repositories, the caller is still who it is.
            let is_ours = |teammate: &Teammate| {
                team.is_some_and(|CallersTeam { repository, .. }| {
                    repository.set.is_some() && teammate.set() == repository.set
                })
            };
            let actor = match team.map(|team| team.actor) {
                Some(Actor::Teammate(teammate)) => state
                    .at_home(teammate.home())
                    .map_or(Actor::Unknown, Actor::Teammate),
                Some(Actor::Lead) if state.teammates().any(is_ours) => Actor::Lead,
                _ => Actor::Unknown,
            };
            refusals.push(guard::edit(other, &state, actor, &file)?);
        }
    }
    Ok(match Error::combine(refusals.into_iter().flatten()) {
        Some(refusal) => Verdict::Deny(refusal),
        None => Verdict::Proceed,
    })
}

/// Sends a teammate's read of the lead checkout to its own copy, which it may have changed.
pub fn read(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    asked: &Path,
) -> Result<Verdict> {
    let resolved = disk::resolve(asked);
    if teammate.multi_repo.is_some() {
        return Ok(read_in_home(state, teammate, asked, &resolved));
    }
    let in_lead = RepoPath::below(&teammate.lead, &resolved);
    // The worktrees may lie inside the lead checkout, and may have links into it.
    let is_in_worktree = state.at(&resolved).is_some() || state.at(asked).is_some();
    let Some(path) = in_lead.filter(|path| !path.is_within(&RepoPath::new(".git"))) else {
        return Ok(Verdict::Proceed);
    };
    if is_in_worktree || !teammate.path.is_dir() {
        return Ok(Verdict::Proceed);
    }
    if path.is_top() {
        return Ok(Verdict::ReadInstead(teammate.path.to_path_buf()));
    }
    let own_copy = teammate.path.join(&path);
    let is_redirected = if disk::exists(&own_copy) {
        // A carried file is the same as the lead's, and the user may have a rule against its path.
        !Baseline::read(&repository.git_dir_of(teammate)?)?.is_untouched(&teammate.path, &path)
    } else {
        // A file that the teammate has deleted is gone. One that it never had, such as the lead's
        // untracked notes, can be read where it is.
        repository.git()?.entry(teammate.base, &path)?.is_some()
    };
    Ok(if is_redirected {
        Verdict::ReadInstead(own_copy)
    } else {
        Verdict::Proceed
    })
}

/// Redirects a read by a teammate with several repositories, whose home mirrors the lead's folders.
fn read_in_home(state: &State, teammate: &Teammate, asked: &Path, resolved: &Path) -> Verdict {
    let mut places = teammate.neighbours();
    places.push((teammate.lead_folder(), teammate.folder()));
    let own_copy = places
        .iter()
        .find_map(|(lead, own)| Some(multi_repo::below(own, &RepoPath::below(lead, resolved)?)));
    let is_elsewhere = state.at_home(resolved).or(state.at_home(asked)).is_none()
        && !resolved.iter().any(|component| component == ".git");
    // The user may have a rule against the path of a file that is the same as the lead's.
    let differs = |copy: &PathBuf| {
        copy.is_dir() || copy.exists() && disk::read(copy).ok() != disk::read(resolved).ok()
    };
    match own_copy {
        Some(copy) if is_elsewhere && differs(&copy) => Verdict::ReadInstead(copy),
        _ => Verdict::Proceed,
    }
}

/// Judges a teammate's shell command. It refuses `git stash`, and any publishing that a headless
/// agent is not allowed. Any other command is made to run in the teammate's worktree.
pub fn shell(
    call: &Call,
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    line: &str,
) -> Result<Reply> {
    if stash::stashes(line) {
        return Ok(call.reply(refuse(
            repository,
            teammate,
            AgentProblem::SharedStash {
                git: teammate.git_command(),
            },
        )));
    }
    if let Some(command) = &Allowed::of(state, teammate).unnamed_publishing(line)
        && AgentRecord::read(&repository.agents_git_dir(teammate)?)?.must_say_done()
    {
        return Ok(call.reply(refuse(
            repository,
            teammate,
            AgentProblem::Publishes { command },
        )));
    }
    if !teammate.path.is_dir() {
        return Ok(call.reply(refuse(
            repository,
            teammate,
            AgentProblem::WorktreeGone {
                name: &teammate.name,
            },
        )));
    }
    if !call.host.runs_teams {
        return Ok(call.reply(Verdict::Proceed));
    }
    let folder = teammate.folder();
    let has_variables = std::env::var_os("TEAMTREE_PATH").is_some_and(|path| path == folder);
    let command = ShellCommand {
        line,
        cwd: &call.cwd,
        folder: if call.cwd.starts_with(teammate.home()) {
            &call.cwd
        } else {
            &folder
        },
        variables: if has_variables {
            Vec::new()
        } else {
            teammate.environment(state)
        },
        is_fenced: state.settings(teammate).fence,
        notes: &call.notes(repository),
    };
    claude::redirect_shell(call.payload, &command)
}

/// Denies a teammate's tool call, and logs that.
pub fn refuse(repository: &Repository, teammate: &Teammate, problem: AgentProblem) -> Verdict {
    let refusal = Error::from(problem);
    let detail = format!("tool: {}", refusal.message());
    repository
        .store
        .log(log::Kind::Refusal, Some(&teammate.name), detail);
    Verdict::Deny(refusal)
}
