//! Finishes what a crash cut short. Every command that changes worktrees or branches starts here.
//!
//! Suppose that `cleanup` is killed while it removes `api`. The state still says that this run is
//! removing `api`, but nobody holds the run's lock. The next command puts its own run in the dead
//! one's place, so that no third command does the same, and completes the removal.

use super::queue::{self, TargetLock};
use super::{branch, multi_repo_move};
use crate::checkout::{spares, worktree_config};
use crate::error::{Error, Result};
use crate::names::{Branch, Id};
use crate::safety::{self, Intent};
use crate::store::journal::Run;
use crate::store::set_aside;
use crate::store::{Phase, State, TargetMove, Worktree};
use crate::system::processes::Callers;
use crate::system::{disk, interrupt};
use crate::team::{Effect, InRepository, Progress, Repository, Snapshot, Team};
use crate::trash;

/// Tells whether a dead run left this worktree half made or half removed. A teammate that was only
/// being set up has all of its files, so it is left for `up` to go on with.
pub fn needs_recovery(repository: &Repository, state: &State, teammate: &Worktree) -> bool {
    let is_resumable =
        matches!(teammate.phase, Phase::SettingUp { .. }) && state.by_id(teammate.id).is_some();
    !is_resumable
        && teammate
            .phase
            .run()
            .is_some_and(|run| !repository.is_alive(run))
}

/// Starts a command that lands, makes or removes the work of a team. It waits for any other such
/// command on several repositories, finishes the work of dead runs, and reads the state.
pub fn begin(team: &Team, effect: Effect) -> Result<(Option<TargetLock>, Snapshot<'_>)> {
    let mut lock = None;
    if team.set().is_some() && effect == Effect::Apply {
        lock = Some(queue::wait_for_set(team.first())?);
    }
    let mut snapshot = recover_all(team, effect)?;
    if lock.is_some()
        && !snapshot.first().multi_repo_moves.is_empty()
        && team.repositories().is_ok()
    {
        multi_repo_move::settle(team)?;
        snapshot = team.read()?;
    }
    Ok((lock, snapshot))
}

/// Like [`begin`], for a command that need not wait. A landing that another command is at work on is
/// left alone.
pub fn begin_alongside(team: &Team, effect: Effect) -> Result<Snapshot<'_>> {
    let snapshot = recover_all(team, effect)?;
    if snapshot.first().multi_repo_moves.is_empty() || queue::is_set_busy(team.first())? {
        return Ok(snapshot);
    }
    let (_, snapshot) = begin(team, effect)?;
    Ok(snapshot)
}

fn recover_all(team: &Team, effect: Effect) -> Result<Snapshot<'_>> {
    // An inner worktree must go before the one around it.
    let inner_first = team.present().iter().rev();
    let recover_one = |repository| recover(repository, effect).in_repository(repository);
    let mut states = Error::gather(inner_first.map(recover_one))?;
    states.reverse();
    Ok(Snapshot::new(team, states))
}

/// Finishes the work of dead runs in one repository, and returns the state as it then is.
///
/// Work that cannot be finished stays recorded, and stops only the commands that need its branch.
pub fn recover(repository: &Repository, effect: Effect) -> Result<State> {
    repository.git()?;
    loop {
        let state = repository.store.read()?;
        if effect == Effect::DryRun {
            return Ok(state);
        }
        if state.may_have_old_config {
            repository.store.update(|state| {
                state.may_have_old_config = false;
                worktree_config::migrate(repository, state)
            })?;
            continue;
        }
        let can_recover = |branch: &Branch| repository.check_recovered(branch).is_ok();
        let dead_move = state
            .moving
            .iter()
            .find(|(run, change)| !repository.is_alive(*run) && can_recover(&change.branch));
        let half_made = state.worktrees().find(|worktree| {
            needs_recovery(repository, &state, worktree) && can_recover(&worktree.branch())
        });
        let (branch, outcome) = match (dead_move, half_made) {
            (Some((run, change)), _) => (
                change.branch.clone(),
                take_over_move(repository, *run, change),
            ),
            (None, Some(worktree)) => (worktree.branch(), take_over(repository, worktree)),
            (None, None) => {
                trash::clear_set_aside(&repository.store, set_aside::expiry())?;
                spares::drop_expired(&repository.store)?;
                trash::empty_in_background(&repository.store, &repository.here.common)?;
                return Ok(state);
            }
        };
        if let Err(cause) = outcome {
            interrupt::check()?;
            repository.note_unrecovered(&branch, cause);
        }
    }
}

/// Closes the move of a dead run, unless another command has got there first.
fn take_over_move(repository: &Repository, dead: Id, change: &TargetMove) -> Result<()> {
    Run::reap(&repository.store, dead)?;
    let run = repository.run()?;
    let is_taken = repository.store.update(|state| {
        let Some((by, _)) = state.moving.iter_mut().find(|(by, _)| *by == dead) else {
            return Ok(false);
        };
        *by = run;
        Ok(true)
    })?;
    if is_taken {
        branch::close_move(repository, run, change)?;
    }
    Ok(())
}

/// Removes a worktree that a dead run was making or removing, unless another command has got there
/// first.
fn take_over(repository: &Repository, found: &Worktree) -> Result<()> {
    if let Some(dead) = found.phase.run() {
        Run::reap(&repository.store, dead)?;
    }
    let run = repository.run()?;
    let taken = repository
        .store
        .update(|state| match state.worktree_mut(found.id) {
            Ok(teammate) if teammate.phase == found.phase => {
                teammate.phase = teammate.phase.taken_over(run);
                Ok(Some(teammate.clone()))
            }
            _ => Ok(None),
        })?;
    let Some(teammate) = taken else { return Ok(()) };
    repository.report(Progress::Working(&format!(
        "Finishing interrupted work on {}",
        teammate.name
    )));
    if let Phase::Removing { rescue, .. } = &teammate.phase {
        safety::finish_interrupted(repository, &teammate, rescue)?;
        // If the removal was called off, a half-made teammate is back in the hands of the dead run,
        // and the next round of `recover` finds it.
        return Ok(());
    }
    if teammate.makes_branch() {
        // Nobody but the dead run had any business with this branch, so its lock is ours.
        let lock = format!("{}.lock", teammate.branch().reference());
        disk::remove_all(&repository.here.common.join(lock))?;
    }
    abandon(repository, &teammate)
}

/// Removes a worktree that never became ready. From a teammate's, it rescues whatever may be someone's.
pub fn abandon(repository: &Repository, worktree: &Worktree) -> Result<()> {
    let state = repository.store.read()?;
    let Some(teammate) = state.by_id(worktree.id) else {
        return safety::remove_unused(repository, worktree);
    };
    for status in safety::look(repository, &[teammate], Callers::Count)? {
        let clearance = status.clear(repository, &state, Intent::Abandon)?;
        safety::remove(repository, clearance, None)?;
    }
    Ok(())
}
