//! Runs `setup` in worktrees that have all of their files: first in the new ones, then in those that
//! were there already, and last in a plain folder that holds them.

use super::{OnSetupFailure, Source, WorktreeSpec, specs_in};
use crate::checkout::tasks::{self, SetupJob};
use crate::checkout::{self, Stage, home, sparse};
use crate::error::{Error, Result};
use crate::store::journal::step;
use crate::store::{Phase, Worktree};
use crate::system::threads::side_by_side;
use crate::team::{Repository, Team};

pub(super) fn set_up(
    team: &Team,
    specs: &[WorktreeSpec],
    on_failure: OnSetupFailure,
) -> Result<()> {
    let mut jobs = Vec::new();
    for spec in specs.iter().filter(|spec| spec.is_new() && has_setup(spec)) {
        jobs.push(SetupJob {
            repository: spec.repository,
            worktree: &spec.worktree,
            settings: spec.settings,
        });
    }
    match on_failure {
        OnSetupFailure::RollBack => {
            team.in_each(|repository| mark_as_setting_up(repository, specs))?;
            tasks::run_setups(&jobs, Stage::New)?;
        }
        OnSetupFailure::KeepAndReport => {
            let run_alone = |job| tasks::run_setups(job, Stage::New);
            Error::gather(side_by_side(jobs.chunks(1), run_alone))?;
        }
    }
    team.in_all_at_once(|repository| update_existing(repository, specs))?;
    set_up_folders(specs)
}

fn has_setup(spec: &WorktreeSpec) -> bool {
    spec.runs_setup && tasks::setup_of(&spec.worktree, spec.settings).is_some()
}

/// From here on, a crash leaves the new worktrees for `up` to go on with.
fn mark_as_setting_up(repository: &Repository, specs: &[WorktreeSpec]) -> Result<()> {
    let new = specs_in(specs, repository).filter(|spec| spec.is_new());
    // The worktrees of one home stay or go together, so each waits for the others' `setup`.
    let has_to_wait = |spec: &WorktreeSpec| has_setup(spec) || spec.worktree.multi_repo.is_some();
    if !new.clone().any(has_to_wait) {
        return Ok(());
    }
    let by = repository.run()?;
    repository.store.update(|state| {
        for spec in new {
            state.worktree_mut(spec.worktree.id)?.phase = Phase::SettingUp { by };
        }
        Ok(())
    })?;
    step();
    Ok(())
}

/// Widens the sparse worktrees that were there already, and runs `setup` again where it is due.
fn update_existing(repository: &Repository, specs: &[WorktreeSpec]) -> Result<()> {
    let existing = specs_in(specs, repository).filter(|spec| !spec.is_new());
    for spec in existing.clone() {
        let worktree = &spec.worktree;
        let is_sparse =
            !worktree.sparse.is_empty() && !matches!(spec.source, Source::Adopted { .. });
        if is_sparse
            && repository
                .git_dir_of(worktree)
                .is_ok_and(|git_dir| git_dir.is_linked_from(&worktree.path))
        {
            let state = repository.store.read()?;
            sparse::widen(repository, &state, state.get(&worktree.name)?)?;
        }
    }
    let due: Vec<&WorktreeSpec> = existing.filter(|spec| spec.runs_setup).collect();
    let Some(first) = due.first() else {
        return Ok(());
    };
    let worktrees: Vec<Worktree> = due.iter().map(|spec| spec.worktree.clone()).collect();
    checkout::set_up_again(repository, &worktrees, first.settings)
}

/// Fails with the first failure alone, since each teammate runs the same script.
fn set_up_folders(specs: &[WorktreeSpec]) -> Result<()> {
    let keepers = specs
        .iter()
        .filter(|spec| spec.worktree.keeps_plain_folder() && spec.worktree.path.exists())
        .filter_map(|spec| Some((spec, spec.folder_setup?)));
    side_by_side(keepers, |(spec, due)| {
        home::set_up(spec.repository, &spec.worktree, due)
    })
    .into_iter()
    .collect()
}
