//! Gives a worktree the caches of the spare that was at its path.
//!
//! If `api` has built `target/` and comes up again a day later, it is as if `api` had stayed and
//! run `git switch`: what differs is newer than `target/`, and all else is as old as it was.

use std::cell::LazyCell;
use std::time::SystemTime;

use super::spares::{CACHES, Spare};
use super::{Order, tasks};
use crate::carry::{self, Fingerprint, Item, Manifest, looks_like_output};
use crate::error::Result;
use crate::paths::RepoPath;
use crate::store::Worktree;
use crate::system::{dates, disk};
use crate::tools;
use crate::workspace::{Admin, Workspace};

/// Moves in the caches that still have a place among the checked-out files.
pub(super) fn put_caches_back(
    ws: &Workspace,
    order: &Order,
    worktree: &Worktree,
    spare: &Spare,
) -> Result<()> {
    let top = &worktree.path;
    let mut placed = Vec::new();
    let has_other_settings = LazyCell::new(|| has_other_settings(order, worktree, spare));
    for cache in &spare.caches {
        let kept = spare.folder.join(CACHES).join(cache);
        let has_place = cache.folders().all(|it| disk::is_folder(&top.join(it)))
            && ws.repo()?.entry(order.commit, cache)?.is_none();
        let is_outdated = || match tools::holds_packages(&kept) {
            true => has_other_dependencies(ws, order, worktree, spare),
            false => *has_other_settings,
        };
        if has_place && !is_outdated() && std::fs::rename(&kept, top.join(cache)).is_ok() {
            placed.push(cache.clone());
        }
    }
    if placed.is_empty() {
        return Ok(());
    }
    // What this commit does not ignore would count as the teammate's work.
    let visible = worktree.work_tree().status_of(&placed)?.changes;
    for cache in placed {
        if visible.iter().any(|change| change.path.is_within(&cache)) {
            disk::rename(&top.join(&cache), &spare.folder.join(CACHES).join(&cache))?;
        }
    }
    Ok(())
}

/// Tells whether the spare's packages may not be the commit's, with no `setup` to mend that.
fn has_other_dependencies(ws: &Workspace, order: &Order, new: &Worktree, spare: &Spare) -> bool {
    let changed = || ws.repo()?.changed_paths(spare.head, order.commit);
    tasks::setup_of(new, order.settings).is_none()
        && changed().map_or(true, |paths| paths.iter().any(tools::calls_for_setup))
}

/// Tells whether a setting differs from the spare's. A build may have read it without telling its
/// tool, and so would hold the old value for good.
fn has_other_settings(order: &Order, new: &Worktree, spare: &Spare) -> bool {
    let lead = &new.lead;
    let is_same = |path: &RepoPath| {
        Fingerprint::of(lead, path).is_ok_and(|now| spare.had_copy(path, now.as_ref()))
    };
    // Databases and the hosts' files change all the time, and no build reads them.
    let is_of_no_matter = |path: &RepoPath| {
        carry::is_for_agents(path)
            || lead.join(path).exists() && looks_like_output(lead, path) == Ok(true)
    };
    let items = &order.carry_plan.items;
    let is_new = |(path, item): (&RepoPath, &Item)| {
        matches!(item, Item::File) && !is_same(path) && !is_of_no_matter(path)
    };
    let is_gone = |path: &RepoPath| !items.contains_key(path) && !is_of_no_matter(path);
    items.iter().any(is_new) || spare.copies.iter().any(|(path, _)| is_gone(path))
}

/// Dates the carried settings that differ from the spare's after what was built from those.
pub(super) fn date_new_settings(worktree: &Worktree, admin: &Admin, spare: &Spare) -> Result<()> {
    let (top, manifest) = (&worktree.path, Manifest::read(admin)?);
    for path in manifest.paths() {
        let file = top.join(path);
        let is_file = disk::metadata(&file)?.is_some_and(|meta| meta.is_file());
        if is_file
            && !spare.had_copy(path, manifest.original(path))
            && !looks_like_output(top, path)?
        {
            dates::set_date(&file, SystemTime::now())?;
        }
    }
    Ok(())
}
