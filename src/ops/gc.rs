//! `gc`: the only command that deletes a rescue or a pin.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::log::RescueEntry;
use crate::checkout::spares;
use crate::error::Result;
use crate::git::RefChange;
use crate::integrate::recover::recover;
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

pub fn gc(ws: &Workspace, older_than: SignedDuration, effect: Effect) -> Result<Report> {
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        rescues: Vec::new(),
        pins: 0,
        spares: 0,
        freed_bytes: trash::size(&ws.store),
    };
    if !ws.store.exists() {
        return Ok(report);
    }
    if effect == Effect::Apply {
        // First, since a deletion in progress may still add to a rescue.
        trash::empty(&ws.store, trash::Busy::Wait)?;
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
        report.freed_bytes += disk::size(&rescue.folder(&ws.store));
        report.rescues.push(RescueEntry::of(&ws.store, rescue));
        if effect == Effect::Apply {
            rescue.delete(ws)?;
        }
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
        trash::empty(&ws.store, trash::Busy::Wait)?;
    }
    Ok(report)
}
