//! Puts a rescue's files back into the new worktree of a teammate that is restored.

use std::time::SystemTime;

use rayon::prelude::*;

use super::{Source, WorktreeSpec};
use crate::checkout::{self, submodules};
use crate::error::Result;
use crate::git::{BranchUse, Oid};
use crate::inventory::Baseline;
use crate::paths::RepoPath;
use crate::safety::rescue::Rescue;
use crate::store::journal::step;
use crate::store::{Worktree, set_aside};
use crate::system::interrupt;
use crate::team::{InRepository, Repository};

/// The files that had been set aside with one rescue, and that its worktree has again.
pub(super) struct RestoredSetAside<'a> {
    repository: &'a Repository,
    rescue: &'a Rescue,
    paths: Vec<RepoPath>,
}

pub(super) fn lay_rescues_over<'a>(
    specs: &[WorktreeSpec<'a>],
    started: SystemTime,
) -> Result<Vec<RestoredSetAside<'a>>> {
    let mut restored = Vec::new();
    for spec in specs {
        if let (Some(rescue), Source::New { commit, .. }) = (spec.overlay, &spec.source) {
            restored.push((spec, rescue, *commit));
        }
    }
    let lay_over = |(spec, rescue, commit): (&WorktreeSpec<'a>, &'a Rescue, Oid)| {
        let repository = spec.repository;
        let paths = put_files_back(repository, rescue, &spec.worktree, commit, started);
        Ok(RestoredSetAside {
            repository,
            rescue,
            paths: paths.in_repository(repository)?,
        })
    };
    restored.into_par_iter().map(lay_over).collect()
}

/// Deletes the set-aside files that the worktrees have again. A failure only wastes room for some days.
pub(super) fn forget_set_aside(all: Vec<RestoredSetAside>) {
    for lent in all {
        let _ = set_aside::forget(&lent.repository.store, &lent.rescue.id, &lent.paths);
    }
}

/// Puts a rescue's files into a worktree, and lists those that have come back from being set aside.
fn put_files_back(
    repository: &Repository,
    rescue: &Rescue,
    worktree: &Worktree,
    head: Oid,
    started: SystemTime,
) -> Result<Vec<RepoPath>> {
    interrupt::check()?;
    step();
    let repo = repository.git()?;
    let git_dir = repository.git_dir_of(worktree)?;
    // The teammate may have been on another branch, which has moved or is in use by now.
    let must_detach = match &rescue.other_branch {
        Some(branch) => {
            let is_free = matches!(repo.use_of(branch, &[&worktree.lead])?, BranchUse::Free);
            !is_free || repo.tip(branch)? != Some(head)
        }
        None => false,
    };
    // An old copy of `.env` does not replace the current one, nor does output a tracked file.
    let baseline = Baseline::read(&git_dir)?;
    let may_replace =
        |path: &RepoPath| Ok(!baseline.has_copy(path) && repo.file_entry(head, path)?.is_none());
    let were_set_aside =
        set_aside::lend(&repository.store, &rescue.id, &worktree.path, &may_replace)?;
    rescue.lay_over(&repository.store, &worktree.path, &git_dir)?;
    rescue.lay_over_home(&repository.store, worktree.home())?;
    checkout::set_mtimes_of_restored_files(
        repository,
        worktree,
        head,
        &rescue.files(&repository.store),
        started,
    )?;
    if must_detach {
        worktree.work_tree().detach_head(head)?;
    }
    submodules::relink(repo, &git_dir.path, &worktree.path)?;
    worktree.work_tree().refresh_index()?;
    Ok(were_set_aside)
}
