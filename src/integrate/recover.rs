//! Finishing what a crash cut short. Every command that changes worktrees or branches starts here.

use crate::error::Result;
use crate::integrate::branch;
use crate::names::Id;
use crate::safety::{self, Intent, trash};
use crate::store::journal::Run;
use crate::store::{Phase, State, TargetMove, Teammate, Worktree};
use crate::system::disk;
use crate::system::processes::Callers;
use crate::workspace::{Effect, Progress, Workspace};

/// A teammate that was only being set up has all of its files: `up` goes on with it.
pub fn needs_recovery(ws: &Workspace, state: &State, mate: &Worktree) -> bool {
    let is_resumable =
        matches!(mate.phase, Phase::SettingUp { .. }) && state.by_id(mate.id).is_some();
    !is_resumable && mate.phase.run().is_some_and(|run| !ws.is_alive(run))
}

/// Returns the state as it then is.
pub fn recover(ws: &Workspace, effect: Effect) -> Result<State> {
    ws.repo()?;
    loop {
        let state = ws.store.read()?;
        if effect == Effect::DryRun {
            return Ok(state);
        } else if let Some((run, change)) = state.moving.iter().find(|(run, _)| !ws.is_alive(*run))
        {
            Run::bury(&ws.store, *run)?;
            take_over_move(ws, *run, change)?;
        } else if let Some(mate) = state
            .worktrees()
            .find(|mate| needs_recovery(ws, &state, mate))
        {
            take_over(ws, mate)?;
        } else {
            trash::empty_in_background(&ws.store, &ws.here.common)?;
            return Ok(state);
        }
    }
}

/// Another command may have got there first, or the run may have ended well after all.
fn take_over_move(ws: &Workspace, dead: Id, change: &TargetMove) -> Result<()> {
    let run = ws.run()?;
    let taken = ws.store.update(|state| {
        Ok(state
            .moving
            .iter_mut()
            .find(|(by, _)| *by == dead)
            .map(|(by, _)| *by = run))
    })?;
    taken.map_or(Ok(()), |()| branch::settle(ws, run, change).map(drop))
}

fn take_over(ws: &Workspace, found: &Worktree) -> Result<()> {
    found
        .phase
        .run()
        .map_or(Ok(()), |dead| Run::bury(&ws.store, dead))?;
    let run = ws.run()?;
    let taken = ws.store.update(|state| {
        let still = state
            .worktree_mut(found.id)
            .ok()
            .filter(|mate| mate.phase == found.phase);
        Ok(still.map(|mate| {
            mate.phase = mate.phase.taken_over(run);
            mate.clone()
        }))
    })?;
    let Some(mate) = taken else { return Ok(()) };
    ws.report(Progress::Working(&format!(
        "Finishing interrupted work on {}",
        mate.name
    )));
    if let Phase::Removing { rescue, .. } = &mate.phase {
        safety::finish_interrupted(ws, &mate, rescue)?;
        // Called off, a half-made teammate is back in the hands of the dead run.
        return Ok(());
    }
    if matches!(
        mate.phase,
        Phase::Creating {
            makes_branch: true,
            ..
        }
    ) {
        // Nobody but the dead run had any business with this branch, so its lock is ours.
        disk::remove_all(
            &ws.here
                .common
                .join(format!("{}.lock", mate.branch().reference())),
        )?;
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
