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
        if tools::holds_packages(&on_disk) {
            let children = disk::children(&on_disk).unwrap_or_default();
            let folders = children.iter().filter(|child| disk::is_folder(child));
            let paths = folders.filter_map(|child| RepoPath::below(top, child));
            among_packages.extend(paths.filter(|path| tools::is_written_in_use(path.file_name())));
        } else if has_any_in_its_project(&item.path, built) {
            item.kind = Kind::Cache(Reuse::Never);
        }
    }
    for path in among_packages {
        items.push(Item::new(path, Kind::Cache(Reuse::Never)));
    }
}

/// Marks the `stamps` whose old times would keep an installer from making a `built` path again.
///
/// An editable install builds `speedups.so` among the sources. uv notes that in its cache in the home
/// folder, and while `pyproject.toml` is untouched it builds nothing, even for a new environment.
pub(super) fn retire_build_stamps(items: &mut Vec<Item>, stamps: &[RepoPath], built: &[RepoPath]) {
    for stamp in stamps {
        if has_any_in_its_project(stamp, built) {
            items.retain(|item| item.path != *stamp);
            items.push(Item::new(stamp.clone(), Kind::BuildStamp));
        }
    }
}

/// Tells whether one of the `built` paths lies beside or below this one.
fn has_any_in_its_project(path: &RepoPath, built: &[RepoPath]) -> bool {
    match path.folders().last() {
        Some(project) => built.iter().any(|path| path.is_within(&project)),
        None => !built.is_empty(),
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
