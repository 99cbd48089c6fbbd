//! Decides whether a cache still fits the files around it.
//!
//! tsc notes in `node_modules/.cache` that it has written `dist/app.js`, and does not write it again.
//! Cargo does the same for what a build script has generated. So a build's cache stays only together
//! with all that the build may have made.

use std::path::Path;

use super::{Item, Kind, Reuse};
use crate::carry;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::paths::RepoPath;
use crate::system::disk;
use crate::tools;

/// Tells whether a cache may count on this ignored path being there.
pub(super) fn may_be_built(path: &RepoPath) -> bool {
    !tools::is_always_written_anew(path.file_name())
        && tools::locking(path).is_none()
        && !carry::is_for_agents(path)
}

/// Marks the caches that would outlive one of the `built` paths.
pub(super) fn retire_those_without_output(top: &Path, items: &mut Vec<Item>, built: &[RepoPath]) {
    if built.is_empty() {
        return;
    }
    let mut among_packages = Vec::new();
    for item in items.iter_mut() {
        if !matches!(item.kind, Kind::Cache(Reuse::InSpare | Reuse::OnlyHere)) {
            continue;
        }
        let on_disk = top.join(&item.path);
        let project = item.path.folders().last().unwrap_or_default();
        if tools::holds_packages(&on_disk) {
            let children = disk::children(&on_disk).unwrap_or_default();
            let folders = children.iter().filter(|child| disk::is_folder(child));
            let paths = folders.filter_map(|child| RepoPath::below(top, child));
            among_packages.extend(paths.filter(|path| tools::is_written_in_use(path.file_name())));
        } else if project.is_top() || built.iter().any(|path| path.is_within(&project)) {
            item.kind = Kind::Cache(Reuse::Never);
        }
    }
    for path in among_packages {
        items.push(Item::new(path, Kind::Cache(Reuse::Never)));
    }
}

/// Tells whether a cache can lie among the files of a commit.
///
/// Its folder must be one of the commit's. Python would import a package of which only
/// `__pycache__` is left.
pub fn has_place_in(repo: &Repo, commit: Oid, cache: &RepoPath) -> Result<bool> {
    let has_its_folder = match cache.folders().last() {
        Some(folder) => matches!(repo.entry(commit, &folder)?, Some(entry) if entry.is_folder()),
        None => true,
    };
    Ok(has_its_folder && repo.entry(commit, cache)?.is_none())
}
