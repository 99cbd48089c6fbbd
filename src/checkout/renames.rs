//! Follows a teammate's branch, or its target, after `git branch -m`.
//!
//! A worktree on another branch proves nothing, since its user may only have switched. A rename
//! also takes the old name away, and leaves a line in the new name's reflog.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::git::Head;
use crate::names::Branch;
use crate::store::Teammate;
use crate::team::Repository;

/// Records the new name of each branch that was renamed. A state that cannot be read is left alone.
pub fn follow_renames(repository: &Repository) -> Result<()> {
    let Ok(state) = repository.store.read() else {
        return Ok(());
    };
    for teammate in state.teammates().filter(|teammate| teammate.is_ready()) {
        if let Ok(Some(branch)) = new_name(repository, teammate) {
            repository.store.update(|state| {
                state.by_id_mut(teammate.id)?.branch_name = Some(branch);
                Ok(())
            })?;
        }
    }
    let targets = state
        .teammates()
        .filter_map(|teammate| teammate.target.as_ref());
    follow_targets(repository, targets.collect());
    Ok(())
}

/// Does the same for the targets that `undo` may have to move back, on which no teammate need be left.
pub fn follow_renames_for_undo(repository: &Repository) -> Result<()> {
    let state = repository.store.read()?;
    let moves = state
        .operations
        .iter()
        .flat_map(|operation| &operation.moves);
    follow_targets(repository, moves.map(|moved| &moved.branch).collect());
    Ok(())
}

fn follow_targets(repository: &Repository, targets: BTreeSet<&Branch>) {
    for old in targets {
        // Most often the main checkout is on the target, which settles it without opening the repository.
        if !old.is_remote()
            && !Head::is_on(&repository.here.common, old).unwrap_or(false)
            && let Ok(Some(new)) = repository.git().and_then(|repo| repo.new_name_of(old))
        {
            // This fails if another team has the same files there. A merge then names the missing target.
            let _ = repository
                .store
                .update(|state| state.rename_target(old, &new));
        }
    }
}

fn new_name(repository: &Repository, teammate: &Teammate) -> Result<Option<Branch>> {
    let old = teammate.branch();
    let Some(git_dir_name) = &teammate.git_dir else {
        return Ok(None);
    };
    let git_dir = repository.here.common.join("worktrees").join(git_dir_name);
    if Head::is_on(&git_dir, &old)? || repository.git()?.tip(&old)?.is_some() {
        return Ok(None);
    }
    let Some(now) = Head::read(&repository.git_dir_of(teammate)?.path)?.branch else {
        return Ok(None);
    };
    let is_followed =
        Some(&now) != teammate.target.as_ref() && repository.git()?.was_renamed(&old, &now)?;
    Ok(is_followed.then_some(now))
}
