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
    // Most often the main checkout is on the target, which settles it without opening the repository.
    let git_dir = &repository.here.common;
    let targets = state
        .teammates()
        .filter_map(|teammate| teammate.target.as_ref());
    for old in targets.collect::<BTreeSet<_>>() {
        if !old.is_remote()
            && !Head::is_on(git_dir, old).unwrap_or(false)
            && let Ok(Some(new)) = new_name_of_target(repository, old)
        {
            // This fails if another team has the same files there. A merge then names the missing target.
            let _ = repository
                .store
                .update(|state| state.rename_target(old, &new));
        }
    }
    Ok(())
}

/// There is no answer if several branches have the rename in their reflogs, as a copy does.
fn new_name_of_target(repository: &Repository, old: &Branch) -> Result<Option<Branch>> {
    let repo = repository.git()?;
    if repo.tip(old)?.is_some() {
        return Ok(None);
    }
    let mut renamed = Vec::new();
    for (reference, _) in repo.refs_under("refs/heads/")? {
        let branch = Branch::new(&reference);
        if repo.was_renamed(old, &branch)? {
            renamed.push(branch);
        }
    }
    Ok(if renamed.len() == 1 {
        renamed.pop()
    } else {
        None
    })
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
