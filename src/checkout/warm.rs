//! Gives a worktree the caches of the spare that was at its path.
//!
//! If `api` has built `target/` and comes up again a day later, it is as if `api` had stayed and
//! run `git switch`: what differs is newer than `target/`, and all else is as old as it was.

use std::time::SystemTime;

use super::spares::{CACHES, Spare};
use super::{Order, tasks};
use crate::carry::{Fingerprint, Manifest, looks_like_output};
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
    for cache in &spare.caches {
        let kept = spare.folder.join(CACHES).join(cache);
        let has_place = cache.folders().all(|it| disk::is_folder(&top.join(it)))
            && ws.repo()?.entry(order.commit, cache)?.is_none();
        let is_outdated =
            || tools::holds_packages(&kept) && has_other_dependencies(ws, order, worktree, spare);
        if has_place && !is_outdated() && std::fs::rename(&kept, top.join(cache)).is_ok() {
            placed.push(cache.clone());
        }
    }
    if placed.is_empty() {
        return Ok(());
    }
    // What this commit does not ignore would count as the teammate's work.
    let visible = worktree.work_tree().status_of(&placed)?.changes;
    let is_in = |path: &RepoPath, cache: &RepoPath| path.as_bytes().starts_with(cache.as_bytes());
    for cache in placed {
        if visible.iter().any(|change| is_in(&change.path, &cache)) {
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

/// Dates the carried settings that differ from the spare's after what was built from those.
pub(super) fn date_new_settings(worktree: &Worktree, admin: &Admin, spare: &Spare) -> Result<()> {
    let top = &worktree.path;
    for path in Manifest::read(admin)?.paths() {
        let file = top.join(path);
        let before = spare.copies.iter().find(|(other, _)| other == path);
        let is_same = before.is_some_and(|(_, was): &(_, Fingerprint)| was.fits(top, path));
        let is_file = disk::metadata(&file)?.is_some_and(|meta| meta.is_file());
        if is_file && !is_same && !looks_like_output(top, path)? {
            dates::set_date(&file, SystemTime::now())?;
        }
    }
    Ok(())
}
