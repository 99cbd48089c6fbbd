//! `gc`: the only command that deletes a rescue or a pin.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::Outcome;
use super::log::RescueEntry;
use crate::authority::{self, Scope};
use crate::checkout::spares;
use crate::error::Result;
use crate::git::RefChange;
use crate::integrate::recover::recover;
use crate::problem::Checkout;
use crate::safety::rescue::Rescue;
use crate::safety::{displaced, trash};
use crate::store::journal::Run;
use crate::store::{Landing, Phase, State};
use crate::system::disk;
use crate::workspace::{Effect, Workspace};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "GcReport")]
pub struct Report {
    pub dry_run: bool,
    pub rescues: Vec<RescueEntry>,
    /// Pins of squashed, undone and displaced work.
    pub pins: usize,
    pub spares: usize,
    /// Of files. Git frees the commits in its own time.
    pub freed_bytes: u64,
}

/// The age from which `gc` deletes a rescue, unless it is given another.
const USUAL_AGE: SignedDuration = SignedDuration::from_hours(30 * 24);

pub(super) fn old_rescue_bytes(ws: &Workspace) -> Result<u64> {
    let old = Rescue::made_until(&ws.store, Timestamp::now() - USUAL_AGE)?;
    Ok(old.iter().map(|rescue| rescue.size(&ws.store)).sum())
}

pub fn gc(ws: &Workspace, older_than: SignedDuration, effect: Effect) -> Result<Outcome<Report>> {
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        rescues: Vec::new(),
        pins: 0,
        spares: 0,
        freed_bytes: trash::size(&ws.store),
    };
    if !ws.store.exists() {
        return Ok(report.into());
    }
    authority::require(ws, &ws.store.read()?, "run gc", Scope::Repository)?;
    // What cannot be deleted is told at the end, and keeps nothing else from going.
    let mut failures = Vec::new();
    if effect == Effect::Apply {
        // This comes first, since a deletion in progress may still add to a rescue.
        let _ = trash::empty(&ws.store, trash::Busy::Wait);
        Run::forget_dead(&ws.store)?;
    }
    let (state, repo) = (recover(ws, effect)?, ws.repo()?);
    let cutoff = Timestamp::now()
        .checked_sub(older_than)
        .unwrap_or(Timestamp::MIN);
    let is_in_use = |rescue: &Rescue| {
        state.worktrees().any(
            |mate| matches!(&mate.phase, Phase::Removing { rescue: id, .. } if *id == rescue.id),
        )
    };
    for rescue in Rescue::all(&ws.store)?
        .iter()
        .filter(|rescue| rescue.time <= cutoff && !is_in_use(rescue))
    {
        let folder = &rescue.folder(&ws.store);
        let size = disk::size(folder);
        let entry = RescueEntry::of(&ws.store, rescue);
        if effect == Effect::Apply
            && let Err(cause) = rescue.delete(ws)
        {
            failures.push(
                Checkout::TrashStuck {
                    folder,
                    cause: cause.message,
                }
                .into(),
            );
            continue;
        }
        report.freed_bytes += size;
        report.rescues.push(entry);
    }
    let mut pins = displaced::made_until(repo, cutoff)?;
    let kept_rescues = Rescue::all(&ws.store)?;
    ws.change_state(effect, |state: &mut State| {
        // A squash matters to every teammate that was there before it, and to any that may come back.
        let births = state.worktrees().chain(
            kept_rescues
                .iter()
                .filter(|rescue| rescue.time > cutoff)
                .map(|rescue| &rescue.teammate.worktree),
        );
        let oldest = births
            .map(|mate| mate.created)
            .min()
            .map_or(cutoff, |oldest| oldest.min(cutoff));

        state
            .operations
            .retain(|operation| operation.time > cutoff || operation.by.is_some());
        let needed: Vec<String> = state
            .ledger
            .iter()
            .filter(|landing| landing.time > oldest)
            .map(Landing::ref_name)
            .collect();
        pins.extend(
            repo.refs_under(Landing::REFS)?
                .into_iter()
                .filter(|(name, _)| !needed.contains(name)),
        );
        report.pins = pins.len();
        let spares = spares::list(&ws.store)?;
        report.spares = spares.len();
        report.freed_bytes += spares.iter().map(|spare| spares::size(spare)).sum::<u64>();
        if effect == Effect::Apply {
            repo.change_refs(pins.drain(..).map(|(name, at)| RefChange::Delete(name, at)))?;
            spares
                .iter()
                .try_for_each(|spare| trash::throw_away(&ws.store, spare))?;
        }
        Ok(())
    })?;
    if effect == Effect::Apply {
        failures.extend(trash::empty(&ws.store, trash::Busy::Wait).err());
    }
    Ok(Outcome::new(report, failures))
}
