//! `gc` is the only command that deletes a rescue, or a ref that keeps old work from being
//! collected.
//!
//! With `--older-than 30d`, the rescue of a teammate that was removed 40 days ago goes. The ref of
//! a squash of that age stays if a teammate is older still, since its next merge may start from
//! there.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::Outcome;
use super::log::RescueEntry;
use crate::authority::{self, Scope};
use crate::checkout::spares;
use crate::error::{Error, Result};
use crate::git::{Oid, RefChange};
use crate::problem::CheckoutProblem;
use crate::safety::displaced;
use crate::safety::recover;
use crate::safety::rescue::Rescue;
use crate::store::journal::Run;
use crate::store::{Landing, Phase, State, Store, set_aside};
use crate::system::disk;
use crate::team::{Effect, InRepository, Repository, Team};
use crate::trash;

/// What `gc` deleted.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "GcReport")]
pub struct Report {
    pub dry_run: bool,
    pub rescues: Vec<RescueEntry>,
    /// The number of refs that kept squashed, undone or replaced work.
    #[serde(rename = "pins")]
    pub refs: usize,
    pub spares: usize,
    /// The size of the build output and old copies that were set aside.
    pub set_aside_bytes: u64,
    /// The size of the deleted files. Git frees the commits in its own time.
    pub freed_bytes: u64,
}

/// The age from which `gc` deletes a rescue, unless it is given another.
const USUAL_AGE: SignedDuration = SignedDuration::from_hours(30 * 24);

pub(super) fn old_rescue_bytes(repository: &Repository) -> Result<u64> {
    let old = Rescue::made_until(&repository.store, Timestamp::now() - USUAL_AGE)?;
    Ok(old
        .iter()
        .map(|rescue| rescue.size(&repository.store))
        .sum())
}

pub fn gc(team: &Team, older_than: SignedDuration, effect: Effect) -> Result<Outcome<Report>> {
    let mut report = Report {
        dry_run: effect == Effect::DryRun,
        rescues: Vec::new(),
        refs: 0,
        spares: 0,
        set_aside_bytes: 0,
        freed_bytes: 0,
    };
    let mut used: Vec<&Repository> = team.present().iter().collect();
    used.retain(|repository| repository.store.exists());
    if used.is_empty() {
        return Ok(report.into());
    }
    authority::require(
        team.first(),
        team.read()?.first(),
        "run gc",
        Scope::Repository,
    )?;
    for Repository { store, .. } in &used {
        let set_aside = set_aside::size(store);
        report.set_aside_bytes += set_aside;
        report.freed_bytes +=
            set_aside + trash::size(store) + disk::size(&store.path(Store::TOOL_CACHES));
    }
    let (_lock, _) = recover::begin(team, effect)?;
    let mut failures = Vec::new();
    for repository in used {
        let outcome = match effect {
            Effect::DryRun => report.foresee(repository, older_than),
            Effect::Apply => report
                .delete(repository, older_than)
                .and_then(Error::all_clear),
        };
        failures.extend(outcome.in_repository(repository).err());
    }
    Ok(Outcome::new(report, failures))
}

impl Report {
    /// Fills the report with what would be deleted.
    fn foresee(&mut self, repository: &Repository, older_than: SignedDuration) -> Result<()> {
        let state = repository.store.read()?;
        let cutoff = cutoff(older_than);
        for rescue in old_rescues(repository, &state, cutoff)? {
            self.freed_bytes += disk::size(&rescue.folder(&repository.store));
            self.rescues.push(RescueEntry::of(repository, &rescue));
        }
        self.count(&Garbage::find(repository, &state, cutoff)?);
        Ok(())
    }

    /// Deletes, and fills the report. It returns what could not be deleted, which keeps nothing
    /// else from going.
    fn delete(
        &mut self,
        repository: &Repository,
        older_than: SignedDuration,
    ) -> Result<Vec<Error>> {
        // The trash is emptied first, since a deletion in progress may still add to a rescue.
        trash::clear_set_aside(&repository.store, Timestamp::now())?;
        let _ = trash::empty(&repository.store, trash::Busy::Wait);
        Run::forget_dead(&repository.store)?;
        disk::remove_all(&repository.store.path(Store::HISTORY_CACHE))?;
        disk::remove_all(&repository.store.path(Store::TOOL_CACHES))?;
        let state = repository.store.read()?;
        let cutoff = cutoff(older_than);
        let mut failures = Vec::new();
        for rescue in old_rescues(repository, &state, cutoff)? {
            let folder = &rescue.folder(&repository.store);
            let size = disk::size(folder);
            let entry = RescueEntry::of(repository, &rescue);
            match rescue.delete(repository) {
                Ok(()) => {
                    self.freed_bytes += size;
                    self.rescues.push(entry);
                }
                Err(error) => {
                    let cause = error.message();
                    failures.push(CheckoutProblem::TrashStuck { folder, cause }.into());
                }
            }
        }
        repository.store.update(|state| {
            state
                .operations
                .retain(|operation| operation.time > cutoff || operation.by.is_some());
            let unneeded = Garbage::find(repository, state, cutoff)?;
            self.count(&unneeded);
            unneeded.delete(repository)
        })?;
        if let Err(error) = trash::empty(&repository.store, trash::Busy::Wait) {
            failures.push(error);
        }
        Ok(failures)
    }

    fn count(&mut self, unneeded: &Garbage) {
        self.refs += unneeded.refs.len();
        self.spares += unneeded.spares.len();
        self.freed_bytes += unneeded.spare_bytes;
    }
}

fn cutoff(age: SignedDuration) -> Timestamp {
    Timestamp::now().checked_sub(age).unwrap_or(Timestamp::MIN)
}

/// Lists the rescues from before the cutoff, but none that a removal is still filling.
fn old_rescues(repository: &Repository, state: &State, cutoff: Timestamp) -> Result<Vec<Rescue>> {
    let mut rescues = Rescue::all(&repository.store)?;
    rescues.retain(|rescue| rescue.time <= cutoff);
    for worktree in state.worktrees() {
        if let Phase::Removing { rescue: in_use, .. } = &worktree.phase {
            rescues.retain(|rescue| rescue.id != *in_use);
        }
    }
    Ok(rescues)
}

/// The refs and spare checkouts that can go.
struct Garbage {
    refs: Vec<(String, Oid)>,
    spares: Vec<PathBuf>,
    spare_bytes: u64,
}

impl Garbage {
    fn find(repository: &Repository, state: &State, cutoff: Timestamp) -> Result<Garbage> {
        let repo = repository.git()?;
        // A squash matters to every teammate that is older than it, and to any that may come back.
        let mut oldest = cutoff;
        for worktree in state.worktrees() {
            oldest = oldest.min(worktree.created);
        }
        for rescue in Rescue::all(&repository.store)? {
            if rescue.time > cutoff {
                oldest = oldest.min(rescue.teammate.created);
            }
        }
        let recent = state.ledger.iter().filter(|landing| landing.time > oldest);
        let needed: Vec<String> = recent.map(Landing::ref_name).collect();

        let mut refs = displaced::made_until(repo, cutoff)?;
        for (name, commit) in repo.refs_under(Landing::REFS)? {
            if !needed.contains(&name) {
                refs.push((name, commit));
            }
        }
        Ok(Garbage {
            refs,
            spares: spares::folders(&repository.store)?,
            spare_bytes: spares::list(&repository.store)?
                .iter()
                .map(|spare| spare.bytes)
                .sum(),
        })
    }

    fn delete(self, repository: &Repository) -> Result<()> {
        let deletions = self
            .refs
            .into_iter()
            .map(|(name, commit)| RefChange::Delete(name, commit));
        repository.git()?.change_refs(deletions)?;
        for spare in &self.spares {
            spares::throw_away(&repository.store, spare)?;
        }
        Ok(())
    }
}
