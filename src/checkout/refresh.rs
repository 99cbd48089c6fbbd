//! Keeps a worktree working after it was made.
//!
//! The lead edits its `.env`, `git clean` deletes a copy, or a merge brings a new lock file. In
//! each case the teammate's tests would start to fail for no fault of its own.

use std::slice;

use super::setup_run::Stage;
use super::{Leads, commit_guard, home, siblings, sparse, submodules, tasks};
use crate::carry::{self, CarryPlan};
use crate::error::Result;
use crate::git::{Head, Oid};
use crate::inventory::{Baseline, SetupState};
use crate::paths::RepoPath;
use crate::store::{Settings, Worktree};
use crate::system::disk;
use crate::team::{Repository, WorktreeGitDir};
use crate::tools;

/// Brings the carried files back and up to date, and returns those that it wrote.
///
/// It runs `setup` again if `tip` has other lock files than `setup` last saw, however they came in.
/// The caller must not hold the store's lock.
pub fn refresh(
    repository: &Repository,
    leads: &Leads,
    worktree: &Worktree,
    tip: Oid,
) -> Result<Vec<RepoPath>> {
    let git_dir = repository.git_dir_of(worktree)?;
    let state = repository.store.read()?;
    let settings = state.settings(worktree).clone();
    if let Some(teammate) = state.by_id(worktree.id) {
        sparse::widen(repository, &state, teammate)?;
    }
    let written = carry_again(repository, leads, worktree, &settings, tip)?;
    home::copy_team_folder(repository, worktree)?;
    let script = tasks::setup_of(worktree, &settings);
    // A `setup` that calls `teamtree sync` must not start itself again.
    if script.is_none() && worktree.multi_repo.is_none() || tasks::is_setup_running(&git_dir) {
        return Ok(written);
    }

    let repo = repository.git()?;
    let baseline = Baseline::read(&git_dir)?;
    let last_seen = baseline.set_up_for.unwrap_or(worktree.base);
    let mut changed = if repo.has_commit(last_seen)? {
        repo.changed_paths(last_seen, tip)?
    } else {
        repo.files(tip)?
    };
    if worktree.multi_repo.is_some() && changed.iter().any(tools::calls_for_setup) {
        home::mark_as_due(repository, worktree)?;
    }
    changed.extend(written.iter().cloned());
    let was_changed_by_setup = |path: &RepoPath| {
        let copy = baseline.copies.get(path);
        baseline.by_setup.contains_key(path) || copy.is_some_and(|copy| copy.is_edited_by_setup)
    };
    let is_due = script.is_some_and(|script| {
        baseline.setup.has_succeeded(script) == Some(false)
            || changed
                .iter()
                .any(|path| tools::calls_for_setup(path) || was_changed_by_setup(path))
    });
    if is_due {
        set_up_again(repository, slice::from_ref(worktree), &settings)?;
    } else {
        Baseline::update(&git_dir, |baseline| baseline.set_up_for = Some(tip))?;
    }
    Ok(written)
}

/// Replaces a worktree's lost folder: it fills an empty one with what was committed and staged.
pub fn refill(
    repository: &Repository,
    worktree: &Worktree,
    git_dir: &WorktreeGitDir,
) -> Result<()> {
    worktree.work_tree().check_out_index()?;
    submodules::populate(&worktree.lead, &worktree.path)?;
    disk::create_folder(&worktree.out())?;
    // What `setup` made is lost too, so the next `up` or `sync` runs it again.
    Baseline::update(git_dir, |baseline| {
        baseline.setup = SetupState::Due;
        baseline.by_setup.clear();
        baseline.packages.clear();
    })?;
    let head = Head::read(&git_dir.path)?.commit.unwrap_or(worktree.base);
    let settings = repository.store.read()?.settings(worktree).clone();
    carry_again(repository, &Leads::default(), worktree, &settings, head)?;
    if worktree.multi_repo.is_some() {
        home::mark_as_due(repository, worktree)?;
    }
    home::copy_team_folder(repository, worktree)
}

fn carry_again(
    repository: &Repository,
    leads: &Leads,
    worktree: &Worktree,
    settings: &Settings,
    commit: Oid,
) -> Result<Vec<RepoPath>> {
    let plan = if worktree.carries {
        leads
            .of(repository, worktree)?
            .plan_carry(&settings.carry)?
    } else {
        CarryPlan::default()
    };
    let delivery = carry::deliver(repository, slice::from_ref(worktree), commit, &plan)?;
    siblings::link(repository, worktree, &plan)?;
    Ok(delivery.written)
}

/// Runs `setup` in worktrees that have had it before. The caller must not hold the store's lock.
///
/// The commit guard is off meanwhile, as it is the first time. With `core.hooksPath` set, some
/// hook managers refuse to install themselves.
pub fn set_up_again(
    repository: &Repository,
    worktrees: &[Worktree],
    settings: &Settings,
) -> Result<()> {
    if worktrees.is_empty() {
        return Ok(());
    }
    let job = |worktree| tasks::SetupJob {
        repository,
        worktree,
        settings,
    };
    let jobs: Vec<_> = worktrees.iter().map(job).collect();
    let state = repository.store.read()?;
    if worktrees
        .iter()
        .all(|worktree| state.by_id(worktree.id).is_none())
    {
        return tasks::run_setups(&jobs, Stage::InUse);
    }
    repository
        .store
        .update(|_| commit_guard::turn_off(repository, worktrees))?;
    let outcome = tasks::run_setups(&jobs, Stage::InUse);
    let guarded = repository
        .store
        .update(|_| commit_guard::install(repository, worktrees));
    outcome.and(guarded)
}
