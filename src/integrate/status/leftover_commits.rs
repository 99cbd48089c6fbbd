//! Finds the teammates that still hold work which has just been discarded or undone.
//!
//! If `tests` has synced `api`, and `api` is then discarded, api's commits live on in the branch of
//! `tests`. The merge would stop at them, so the command that discards says so at once.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::git::Oid;
use crate::hint::Hint;
use crate::integrate::{RepoStatus, TeammateStatus};
use crate::names::Name;
use crate::problem;
use crate::store::{Import, Operation, State, TargetMove, Teammate};
use crate::team::Repository;

/// A teammate whose branch holds work that went without landing.
#[derive(Serialize, JsonSchema)]
pub struct AffectedTeammate {
    pub name: Name,
    /// The command that takes that work out of its branch, as a line for a shell.
    pub command: String,
    /// The same, as a list of arguments.
    pub remedy: Hint,
    #[serde(skip)]
    commits: Vec<Oid>,
}

impl AffectedTeammate {
    fn new(
        repository: &Repository,
        teammate: &Teammate,
        remedy: Hint,
        commits: Vec<Oid>,
    ) -> AffectedTeammate {
        let remedy = remedy.spelled_for(&repository.place);
        AffectedTeammate {
            name: teammate.name.clone(),
            command: remedy.shell_line(),
            remedy,
            commits,
        }
    }
}

/// Finds the staying teammates whose branches hold unlanded commits of the removed ones.
///
/// `landed` are tips that count as being on the target, as in a dry run.
pub fn by_removal(
    repo_status: &RepoStatus,
    removed: &[&TeammateStatus],
    staying: &[&TeammateStatus],
    landed: &[Oid],
) -> Result<Vec<AffectedTeammate>> {
    let history = &repo_status.history;
    let mut affected = Vec::new();
    for teammate_status in staying {
        let teammate = teammate_status.teammate();
        let Ok(work) = teammate_status.work() else {
            continue;
        };
        let mut public = [&work.public_tips(), landed].concat();
        public.extend(work.upstream.as_ref().map(|upstream| upstream.tip));
        let mut held = Vec::new();
        for commit in history.merger.between(&[work.tip], &public)? {
            for gone in removed {
                // What the removed teammate had itself taken from others is not withdrawn.
                let is_theirs = match history.maker(commit) {
                    Some(maker) => {
                        maker.id == gone.teammate().id && !history.has_made(teammate, commit)
                    }
                    None => {
                        gone.work
                            .iter()
                            .any(|theirs| theirs.unlanded.contains(&commit))
                            && !history.repo.contains(gone.teammate().base, commit)?
                            && history.repo.parents(commit)?.len() == 1
                    }
                };
                if is_theirs {
                    held.push(commit);
                }
            }
        }
        if !held.is_empty() {
            let remedy = problem::clear_dropped(&teammate.name);
            affected.push(AffectedTeammate::new(
                repo_status.repository,
                teammate,
                remedy,
                history.repo.newest_of(&held)?,
            ));
        }
    }
    Ok(affected)
}

/// Notes where the commits came from, since the proof of that goes with the discarded worktree.
pub fn remember(repository: &Repository, affected: &[AffectedTeammate]) -> Result<()> {
    for teammate in affected {
        repository.store.update(|state| {
            let imports = teammate.commits.iter().map(|&commit| Import { commit });
            state.get_mut(&teammate.name)?.imports.extend(imports);
            Ok(())
        })?;
    }
    Ok(())
}

/// Finds the teammates whose branches hold the commit that `undo` has taken off the target.
pub fn by_undo(
    repository: &Repository,
    state: &State,
    operation: &Operation,
    undone: &TargetMove,
) -> Result<Vec<AffectedTeammate>> {
    let repo = repository.git()?;
    let mut affected = Vec::new();
    for teammate in state.teammates() {
        if let Ok(Some(tip)) = repo.tip(&teammate.branch())
            && repo.contains(tip, undone.to)?
        {
            let landed = operation
                .landed
                .iter()
                .rfind(|(name, _)| *name == teammate.name);
            let onto = landed.map_or(undone.from, |(_, tip)| *tip);
            if onto == undone.to {
                continue;
            }
            let remedy = problem::clear_undone(
                &teammate.name,
                teammate.git_command(),
                onto.short(),
                undone.to.short(),
            );
            affected.push(AffectedTeammate::new(
                repository,
                teammate,
                remedy,
                Vec::new(),
            ));
        }
    }
    Ok(affected)
}
