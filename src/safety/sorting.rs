//! Sorts the files of a worktree that is being removed, and moves the precious ones out.

use std::path::Path;

use super::rescue::{Rescue, Saved};
use crate::carry::Matcher;
use crate::error::Result;
use crate::inventory::{
    Baseline, BuildCaches, Fate, GitView, Inventory, InventoryRequest, Occasion, fate,
};
use crate::paths::RepoPath;
use crate::problem::CheckoutProblem;
use crate::store::{Settings, Store, Worktree, set_aside};
use crate::system::{access, disk};
use crate::team::Repository;

/// A worktree's files, wherever they lie now.
pub(super) struct Files<'a> {
    pub top: &'a Path,
    /// This is `None` if the worktree could not be inspected.
    pub view: Option<&'a GitView>,
    pub baseline: &'a Baseline,
}

impl Files<'_> {
    pub fn inventory(
        &self,
        repository: &Repository,
        worktree: &Worktree,
        settings: &Settings,
        build_caches: BuildCaches,
    ) -> Result<Inventory> {
        let Some(view) = self.view else {
            return Inventory::all_unknown(self.top);
        };
        let request = InventoryRequest {
            top: self.top,
            lead: &worktree.lead,
            baseline: self.baseline,
            disposable: &Matcher::of_key("disposable", &settings.carry.disposable)?,
            passed_over: &worktree.inner_repositories(),
            build_caches,
        };
        request.of_worktree(
            repository.git()?,
            &repository.git_dir_of(worktree)?.path,
            view,
        )
    }

    /// Lists what a removal is to save. It refuses if any of that could not be moved.
    pub fn to_save(&self, worktree: &Worktree, inventory: &Inventory) -> Result<Saved> {
        let kept = inventory.at_removal(Fate::Rescue);
        if let Some(path) = kept
            .iter()
            .find(|path| !access::can_move(&self.top.join(path)))
        {
            let (name, top) = (&worktree.name, &worktree.path);
            return Err(CheckoutProblem::Unmovable { name, top, path }.into());
        }
        Ok(Saved {
            kept,
            absent: self.deleted_files(),
            caches: inventory.caches().map(|item| item.path.clone()).collect(),
            set_aside: inventory.at_removal(Fate::SetAside),
        })
    }

    /// Lists the tracked and carried files that are gone, but for those that `setup` would delete again.
    fn deleted_files(&self) -> Vec<RepoPath> {
        let Some(view) = self.view else {
            return Vec::new();
        };
        let is_deleted = |path: &&RepoPath| {
            let by_setup = self.baseline.kind_if_not_work(self.top, path, true);
            matches!(disk::metadata_in(self.top, path), Ok(None))
                && by_setup.is_none_or(|kind| fate(kind, Occasion::Removal) == Fate::Rescue)
        };
        let known = view.changed.iter().chain(self.baseline.copies.keys());
        known.filter(is_deleted).cloned().collect()
    }
}

/// Moves what the rescue lists out of `top`. A repeat moves what a first try has left.
pub(super) fn move_out(store: &Store, rescue: &Rescue, top: &Path) -> Result<()> {
    disk::create_private_folder(&rescue.files(store))?;
    // A folder that is set aside may hold something that is rescued, so this comes first.
    set_aside::move_missing(top, &rescue.files(store), &rescue.saved.kept)?;
    set_aside::put(store, &rescue.id, top, &rescue.saved.set_aside)
}
