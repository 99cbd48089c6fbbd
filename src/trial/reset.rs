//! Clears out a trial worktree, so that `verify` passes there only if it would in a new one.
//!
//! What becomes of a file depends on its kind, and on who may have written it: teamtree or `setup`,
//! `verify`, or someone who has looked around there since.

use std::collections::BTreeSet;
use std::path::Path;

use super::TrialWorktree;
use crate::error::Result;
use crate::git::Oid;
use crate::inventory::{self, Fate, Inventory, Kind, Occasion, Written, fate, packages};
use crate::paths::RepoPath;
use crate::safety::WorktreeStatus;
use crate::safety::rescue::Rescue;
use crate::store::{log, set_aside};
use crate::system::disk::{self, FsTime};
use crate::team::Progress;
use crate::text;
use crate::trash;

/// The paths that are to leave a trial worktree, by their fates.
#[derive(Default)]
pub(super) struct Clearing {
    to_rescue: Vec<RepoPath>,
    to_set_aside: Vec<RepoPath>,
    pub to_delete: Vec<RepoPath>,
}

impl TrialWorktree<'_> {
    pub(super) fn plan_clearing(&self, inventory: &Inventory) -> Clearing {
        let mut clearing = Clearing::default();
        for item in &inventory.items {
            let fate_if = |written| fate(item.kind, Occasion::TrialReset(written));
            let (earliest, latest) = (
                fate_if(Written::ByTeamtreeOrSetup),
                fate_if(Written::Afterwards),
            );
            // To find out when a large folder was written takes long, and mostly makes no difference.
            let fate = if earliest == latest {
                earliest
            } else {
                fate_if(self.last_written(&item.path))
            };
            match fate {
                Fate::Leave => {}
                Fate::Delete => clearing.to_delete.push(item.path.clone()),
                Fate::SetAside => clearing.to_set_aside.push(item.path.clone()),
                Fate::Rescue => clearing.to_rescue.push(item.path.clone()),
            }
        }
        clearing
    }

    /// Keeps each folder that `setup` has made whole, or else has it go whole. It returns whether any goes.
    ///
    /// If git ignores `build/` and not `.venv`, a package's own `build` looks like output. No installer
    /// brings that back to a virtualenv that exists.
    pub(super) fn keep_setups_folders_whole(
        &self,
        clearing: &mut Clearing,
        inventory: &Inventory,
    ) -> Result<bool> {
        let folders = self.folders_made_by_setup(inventory)?;
        let folder_of = |path: &RepoPath| path.folders().find(|folder| folders.contains(folder));
        clearing.to_delete.retain(|path| {
            folder_of(path).is_none() || self.last_written(path) != Written::ByTeamtreeOrSetup
        });
        let leaving = [
            &clearing.to_delete,
            &clearing.to_set_aside,
            &clearing.to_rescue,
        ];
        let broken: BTreeSet<RepoPath> = leaving
            .into_iter()
            .flatten()
            .filter_map(folder_of)
            .collect();
        clearing.to_delete.extend(broken.iter().cloned());
        Ok(!broken.is_empty())
    }

    /// Lists the folders that no commit has, and that hold files of `setup`'s which git sees.
    fn folders_made_by_setup(&self, inventory: &Inventory) -> Result<BTreeSet<RepoPath>> {
        let mut with_its_files = BTreeSet::new();
        for item in &inventory.items {
            if matches!(item.kind, Kind::BySetup { .. }) {
                with_its_files.extend(item.path.folders());
            }
        }
        let repo = self.repository.git()?;
        let mut folders = BTreeSet::new();
        for folder in with_its_files {
            if repo.entry(self.record.tip, &folder)?.is_none() {
                folders.insert(folder);
            }
        }
        Ok(folders)
    }

    fn last_written(&self, path: &RepoPath) -> Written {
        let on_disk = self.worktree.path.join(path);
        if has_changed_since(&on_disk, self.record.verified_at) {
            Written::Afterwards
        } else if has_changed_since(&on_disk, self.record.prepared_at) {
            Written::DuringVerify
        } else {
            Written::ByTeamtreeOrSetup
        }
    }

    /// Lists the caches that are sound, but are not for the files of `commit`.
    pub(super) fn misplaced_caches(
        &self,
        status: &WorktreeStatus,
        inventory: &Inventory,
        commit: Oid,
    ) -> Result<Vec<RepoPath>> {
        let repo = self.repository.git()?;
        let changed = repo.changed_paths(self.record.tip, commit)?;
        let mut misplaced = Vec::new();
        for cache in inventory.caches().map(|item| &item.path) {
            let loses_its_place = inventory::has_place_in(repo, self.record.tip, cache)?
                && !inventory::has_place_in(repo, commit, cache)?;
            let install = status.baseline.packages.get(cache);
            let is_outdated_copy = install.is_some_and(|install| install.copied_from.is_some())
                && !packages::equal_the_leads(&status.baseline, &self.worktree.lead, cache);
            let is_outdated_install = install.is_some_and(|install| install.copied_from.is_none())
                && packages::cannot_be_updated(&self.worktree.path, cache, &changed);
            if loses_its_place || is_outdated_copy || is_outdated_install {
                misplaced.push(cache.clone());
            }
        }
        Ok(misplaced)
    }

    /// Takes the paths out, and saves what may be someone's work, with any commit made here.
    pub(super) fn clear_out(&self, status: &WorktreeStatus, clearing: &Clearing) -> Result<()> {
        let (store, top) = (&self.repository.store, &self.worktree.path);
        self.rescue(status, &clearing.to_rescue)?;
        let id = set_aside::new_id(&self.worktree.name);
        set_aside::put(store, &id, top, &clearing.to_set_aside)?;
        let all = [&clearing.to_delete[..], &clearing.to_set_aside].concat();
        trash::take_out(store, top, &all)
    }

    fn rescue(&self, status: &WorktreeStatus, paths: &[RepoPath]) -> Result<()> {
        let head = status
            .inspection()
            .ok()
            .and_then(|inspection| inspection.head.commit);
        let mut tips: Vec<Oid> = status.tip.into_iter().chain(head).collect();
        tips.retain(|tip| *tip != self.record.tip);
        if paths.is_empty() && tips.is_empty() {
            return Ok(());
        }
        let state = self.repository.store.read()?;
        tips.dedup();
        let keeper = self.repository.git()?.octopus_commit(&tips)?;
        let rescue = Rescue::of_files(self.repository, &state, &status.teammate, keeper, paths)?;
        let folder = text::path(&rescue.folder(&self.repository.store));
        let note = format!("changes made in {} went to {folder}", self.worktree.name);
        self.repository
            .report(Progress::Output(&self.worktree.name, note.as_bytes()));
        self.repository.log(&state, log::Kind::Rescue, note);
        Ok(())
    }
}

/// Tells whether a worktree that has just been set up has files that each reset takes out.
pub(super) fn has_output(inventory: &Inventory) -> bool {
    let occasion = Occasion::TrialReset(Written::ByTeamtreeOrSetup);
    let goes = |kind: Kind| fate(kind, occasion) == Fate::Delete;
    inventory.items.iter().any(|item| goes(item.kind))
}

/// Tells whether anything at or below a path has changed. What cannot be read counts as changed.
fn has_changed_since(path: &Path, since: FsTime) -> bool {
    let Ok(meta) = disk::metadata(path) else {
        return true;
    };
    match meta {
        None => false,
        Some(meta) if FsTime::of_change(&meta) >= since => true,
        Some(meta) if !meta.is_dir() => false,
        Some(_) => disk::children(path).map_or(true, |inner| {
            inner.iter().any(|child| has_changed_since(child, since))
        }),
    }
}
