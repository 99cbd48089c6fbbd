//! The removal of a worktree that holds nobody's work, and so leaves no rescue.

use super::clearance::owns_branch;
use super::remove::{check_no_inner, unregister};
use crate::checkout::home;
use crate::checkout::spares::{self, RemovedWorktree};
use crate::error::{Error, Result};
use crate::store::journal::step;
use crate::store::{Phase, Settings, Worktree, set_aside};
use crate::system::disk::{self, FsTime};
use crate::team::Repository;
use crate::trash::LastLook;
use crate::trash::{Job, TREE};

/// Removes a worktree in which nobody but teamtree has been: one whose checkout failed, or the
/// one in which `verify` ran. It needs no free space.
pub fn remove_unused(repository: &Repository, teammate: &Worktree) -> Result<()> {
    let is_trial = repository
        .store
        .read()?
        .trials
        .iter()
        .any(|trial| trial.id == teammate.id);
    if !is_trial
        && !matches!(teammate.phase, Phase::Creating { by, .. } if repository.is_own_run(by))
    {
        return Err(Error::failed(format!(
            "{} may hold someone's work",
            teammate.name
        )));
    }
    check_no_inner(teammate)?;
    home::clear_and_set_aside(repository, teammate)?;
    let git_dir = repository.git_dir_of(teammate).ok();
    let tip = repository.git()?.tip(&teammate.branch())?;
    if git_dir
        .as_ref()
        .is_some_and(|git_dir| git_dir.is_linked_from(&teammate.path))
    {
        // The link goes last: it is what tells a repeat that the folder is ours.
        let link = teammate.path.join(".git");
        for child in disk::children(&teammate.path)? {
            if child != link {
                disk::remove_all(&child)?;
            }
        }
        disk::remove_all(&link)?;
    }
    step();
    if is_trial {
        disk::remove_all(&teammate.out())?;
    }
    let is_ours = is_trial
        || owns_branch(teammate, git_dir.as_ref())
            && (git_dir.is_some() || tip == Some(teammate.base));
    let tip_to_delete = if is_ours { tip } else { None };
    unregister(repository, teammate, tip_to_delete, &|git_dir| {
        disk::remove_all(&git_dir.path)
    })
}

/// Makes a spare of the files of a trial worktree that has been cleared out. [`remove_unused`] does the rest.
pub fn keep_trial_as_spare(
    repository: &Repository,
    trial: RemovedWorktree,
    settings: &Settings,
) -> Result<()> {
    check_no_inner(trial.worktree)?;
    let last_look = LastLook {
        rescue: set_aside::new_id(&trial.worktree.name),
        inspected: FsTime::NEVER,
        caches: trial
            .inventory
            .caches()
            .map(|item| item.path.clone())
            .collect(),
    };
    let mut job = Job::new(&repository.store, last_look);
    let _held = job.queue(&repository.store)?;
    disk::create_private_folder(&job.folder)?;
    disk::rename(&trial.worktree.path, &job.folder.join(TREE))?;
    job.last_look.inspected = FsTime::now_in(&job.folder)?;
    spares::add(repository, trial, &job, settings)
}
