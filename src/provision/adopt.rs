//! Adopts a worktree that was made without teamtree, so that it becomes a teammate's.
//!
//! A crash while a worktree is made is fixed by removing that worktree. That must never happen to
//! an adopted one, so it is recorded as ready from the start, and then gets what it lacks.

use std::slice;

use super::{Source, WorktreeSpec};
use crate::carry::{self, Delivery};
use crate::checkout::{self, siblings};
use crate::error::Result;
use crate::git::{Oid, RefChange, WorkTree};
use crate::inventory::Baseline;
use crate::store::Locked;
use crate::system::disk;
use crate::team::WorktreeGitDir;

/// Marks the worktree as teamtree's and saves it as ready, if it is one to adopt.
pub(super) fn take_over(spec: &WorktreeSpec, state: &mut Locked) -> Result<()> {
    let Source::Adopted {
        location,
        tip,
        is_detached,
    } = spec.source
    else {
        return Ok(());
    };
    let (repository, worktree) = (spec.repository, &spec.worktree);
    let git_dir = WorktreeGitDir::at(location.git_dir.clone());
    location.prove()?;
    if is_detached {
        let create = RefChange::Create(worktree.branch().reference(), tip);
        repository.git()?.change_refs([create])?;
        WorkTree(&worktree.path).attach_head(&worktree.branch())?;
    }
    disk::create_folder(&worktree.out())?;
    git_dir.mark(state.get(&worktree.name)?)?;
    Baseline::mark_setup_as_due(&git_dir)?;
    checkout::activate(repository, state, slice::from_ref(worktree))?;
    let lock_file = git_dir.path.join("locked");
    if !disk::exists(&lock_file) {
        disk::replace(&lock_file, WorktreeGitDir::lock_reason(worktree).as_bytes())?;
    }
    Ok(())
}

/// Carries in the settings that the worktree lacks.
pub(super) fn carry_in(spec: &WorktreeSpec, tip: Oid) -> Result<Delivery> {
    let (repository, worktree) = (spec.repository, &spec.worktree);
    let mut delivery = carry::deliver(repository, slice::from_ref(worktree), tip, spec.carry_plan)?;
    let notes = siblings::link(repository, worktree, spec.carry_plan)?;
    delivery.notes.extend(notes);
    Ok(delivery)
}
