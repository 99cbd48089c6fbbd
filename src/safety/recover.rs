//! Finishes what a crash cut short. Every command that changes worktrees or branches starts here.
//!
//! Suppose that `cleanup` is killed while it removes `api`. The state still says that this run is
//! removing `api`, but nobody holds the run's lock. The next command puts its own run in the dead
//! one's place, so that no third command does the same, and completes the removal.

use super::branch;
use crate::checkout::{spares, worktree_config};
use crate::error::Result;
use crate::names::{Branch, Id};
use crate::safety::{self, Intent, trash};
use crate::store::journal::Run;
use crate::store::set_aside;
use crate::store::{Phase, State, TargetMove, Teammate, Worktree};
use crate::system::processes::Callers;
use crate::system::{disk, interrupt};
use crate::workspace::{Effect, Progress, Workspace};

/// Tells whether a dead run left this worktree half made or half removed. A teammate that was only
/// being set up has all of its files, so it is left for `up` to go on with.
pub fn needs_recovery(ws: &Workspace, state: &State, mate: &Worktree) -> bool {
    let is_resumable =
        matches!(mate.phase, Phase::SettingUp { .. }) && state.by_id(mate.id).is_some();
    !is_resumable && mate.phase.run().is_some_and(|run| !ws.is_alive(run))
}

/// Finishes the work of dead runs, and returns the state as it then is.
///
/// Work that cannot be finished stays recorded, and stops only the commands that need its branch.
pub fn recover(ws: &Workspace, effect: Effect) -> Result<State> {
    ws.repo()?;
    loop {
        let state = ws.store.read()?;
        if effect == Effect::DryRun {
            return Ok(state);
        }
        if state.may_have_old_config {
            ws.store.update(|state| {
                state.may_have_old_config = false;
                worktree_config::migrate(ws, state)
            })?;
            continue;
        }
        let is_open = |branch: &Branch| ws.check_recovered(branch).is_ok();
        let dead_move = state
            .moving
            .iter()
            .find(|(run, change)| !ws.is_alive(*run) && is_open(&change.branch));
        let half_made = state
            .worktrees()
            .find(|it| needs_recovery(ws, &state, it) && is_open(&it.branch()));
        let (branch, outcome) = match (dead_move, half_made) {
            (Some((run, change)), _) => (change.branch.clone(), take_over_move(ws, *run, change)),
            (None, Some(worktree)) => (worktree.branch(), take_over(ws, worktree)),
            (None, None) => {
                trash::clear_set_aside(&ws.store, set_aside::expiry())?;
                spares::drop_expired(&ws.store)?;
                trash::empty_in_background(&ws.store, &ws.here.common)?;
                return Ok(state);
            }
        };
        if let Err(cause) = outcome {
            interrupt::check()?;
            ws.note_unrecovered(&branch, cause);
        }
    }
}

/// Closes the move of a dead run, unless another command has got there first.
fn take_over_move(ws: &Workspace, dead: Id, change: &TargetMove) -> Result<()> {
    Run::bury(&ws.store, dead)?;
    let run = ws.run()?;
    let is_taken = ws.store.update(|state| {
        let Some((by, _)) = state.moving.iter_mut().find(|(by, _)| *by == dead) else {
            return Ok(false);
        };
        *by = run;
        Ok(true)
    })?;
    if is_taken {
        branch::close_move(ws, run, change)?;
    }
    Ok(())
}

/// Removes a worktree that a dead run was making or removing, unless another command has got there
/// first.
fn take_over(ws: &Workspace, found: &Worktree) -> Result<()> {
    if let Some(dead) = found.phase.run() {
        Run::bury(&ws.store, dead)?;
    }
    let run = ws.run()?;
    let taken = ws
        .store
        .update(|state| match state.worktree_mut(found.id) {
            Ok(mate) if mate.phase == found.phase => {
                mate.phase = mate.phase.taken_over(run);
                Ok(Some(mate.clone()))
            }
            _ => Ok(None),
        })?;
    let Some(mate) = taken else { return Ok(()) };
    ws.report(Progress::Working(&format!(
        "Finishing interrupted work on {}",
        mate.name
    )));
    if let Phase::Removing { rescue, .. } = &mate.phase {
        safety::finish_interrupted(ws, &mate, rescue)?;
        // If the removal was called off, a half-made teammate is back in the hands of the dead run,
        // and the next round of `recover` finds it.
        return Ok(());
    }
    if mate.makes_branch() {
        // Nobody but the dead run had any business with this branch, so its lock is ours.
        let lock = format!("{}.lock", mate.branch().reference());
        disk::remove_all(&ws.here.common.join(lock))?;
    }
    match ws.store.read()?.by_id(mate.id) {
        Some(teammate) => abandon(ws, teammate),
        None => safety::scrap(ws, &mate),
    }
}

/// Removes a teammate that never became ready, and rescues whatever may be someone's.
pub fn abandon(ws: &Workspace, mate: &Teammate) -> Result<()> {
    let state = ws.store.read()?;
    let mate = state.by_id(mate.id).unwrap_or(mate);
    for status in safety::look(ws, &[mate], Callers::Count)? {
        safety::remove(ws, status.clear(ws, &state, Intent::Abandon)?, None)?;
    }
    Ok(())
}
