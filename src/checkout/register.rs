//! Has git register new worktrees, marks them as teamtree's, and in the end declares them ready.

use super::{Batch, commit_guard, task_folders};
use crate::error::Result;
use crate::git::{Location, Model, NewBranch, Registration, WorkTree};
use crate::names::Branch;
use crate::problem::StartProblem;
use crate::store::journal::step;
use crate::store::{Locked, Phase, State, Worktree};
use crate::system::{disk, interrupt};
use crate::team::{Repository, WorktreeGitDir};

/// Refuses a worktree whose name, folder or branch is taken.
pub fn check_free(repository: &Repository, state: &State, worktree: &Worktree) -> Result<()> {
    let name = &worktree.name;
    let clashes = |other: &&Worktree| other.id != worktree.id && other.name.clashes_with(name);
    if let Some(other) = state.worktrees().find(clashes) {
        let existing = &other.name;
        return Err(StartProblem::NameTaken { name, existing }.into());
    }
    let path = &worktree.path;
    let is_empty_folder = disk::is_folder(path) && disk::children(path)?.is_empty();
    if disk::exists(path) && !is_empty_folder && worktree.git_dir.is_none() {
        return Err(StartProblem::FolderInTheWay { name, path }.into());
    }
    if let Some(path) = &task_folders::link_of(worktree)
        && disk::exists(path)
        && worktree.git_dir.is_none()
    {
        return Err(StartProblem::FolderInTheWay { name, path }.into());
    }
    if !worktree.makes_branch() {
        return Ok(());
    }
    // Git cannot have both a branch and other branches below its name.
    let repo = repository.git()?;
    let mut clashing = vec![worktree.branch()];
    let above = crate::paths::RepoPath::new(worktree.branch().as_str());
    clashing.extend(
        above
            .folders()
            .map(|folder| Branch::new(&folder.to_string())),
    );
    let below = repo.refs_under(&format!("{}/", worktree.branch().reference()))?;
    clashing.extend(below.iter().map(|(reference, _)| Branch::new(reference)));
    for branch in &clashing {
        if repo.tip(branch)?.is_some() {
            return Err(StartProblem::BranchInTheWay { name, branch }.into());
        }
    }
    repo.check_branch_spelling(&worktree.branch())
}

/// Gives each worktree of the batch an empty folder and its branch. The caller holds the lock.
pub fn register(repository: &Repository, state: &mut State, batch: &Batch) -> Result<()> {
    let repo = repository.git()?;
    let mut model: Option<Model> = None;
    for (number, worktree) in batch.worktrees.iter().enumerate() {
        step();
        interrupt::check()?;
        disk::create_folder(&worktree.out())?;
        let lead = WorkTree(&worktree.lead);
        let new = Registration {
            top: &worktree.path,
            branch: worktree.branch(),
            lock_reason: WorktreeGitDir::lock_reason(worktree),
        };
        match &model {
            Some(model) => repo.add_worktree_like(lead, &new, model)?,
            None if worktree.makes_branch() => {
                repo.add_worktree(lead, &new, NewBranch::At(batch.branch_tip))?;
            }
            None => repo.add_worktree(lead, &new, NewBranch::No)?,
        }
        if number == 0 && batch.worktrees.iter().all(Worktree::makes_branch) {
            model = new.as_model();
            if model.is_some() {
                let branches: Vec<_> = batch.worktrees[1..].iter().map(Worktree::branch).collect();
                repo.create_branches(lead, &branches, batch.branch_tip)?;
            }
        }
        step();
        mark_as_teamtrees(repository, state, worktree)?;
    }
    Ok(())
}

/// Marks a worktree that has just been registered as teamtree's.
fn mark_as_teamtrees(
    repository: &Repository,
    state: &mut State,
    worktree: &Worktree,
) -> Result<()> {
    let git_dir = match Location::link_in(&worktree.path) {
        Some(folder) => WorktreeGitDir::at(folder),
        None => repository.git_dir_of(worktree)?,
    };
    state.worktree_mut(worktree.id)?.git_dir = Some(git_dir.name());
    match state.by_id(worktree.id) {
        Some(teammate) => git_dir.mark(teammate)?,
        None => git_dir.mark(worktree)?,
    }
    task_folders::add_link(worktree)?;
    super::worktree_config::write_own_file(&git_dir)
}

/// Turns the commit guard on for the worktrees, and declares them ready.
pub fn activate(repository: &Repository, state: &mut Locked, worktrees: &[Worktree]) -> Result<()> {
    super::reflogs::keep(repository)?;
    // A trial worktree needs no guard, and may be made where git's config cannot be written.
    if worktrees
        .iter()
        .any(|worktree| state.by_id(worktree.id).is_some())
    {
        commit_guard::install(repository, worktrees)?;
    }
    for worktree in worktrees {
        let git_dir = repository.git_dir_of(worktree)?;
        let recorded = state.worktree_mut(worktree.id)?;
        recorded.phase = Phase::Ready;
        recorded.git_dir = Some(git_dir.name());
    }
    step();
    state.save()
}
