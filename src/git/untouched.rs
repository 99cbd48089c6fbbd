//! A short cut to the status of a worktree in which nothing is staged.
//!
//! There the index equals HEAD, and a file whose stat data still matches the index is unchanged.
//! So is one that was written just before the index, if it still has the bytes of its blob. One
//! walk names the few other paths, at a third of the cost of asking git about all. Git judges those.

use std::fs;
use std::path::Path;

use rayon::prelude::*;

use super::index::{Index, Stat};
use super::status::FEW_PATHS;
use super::{Entry, Repo, first_index};
use crate::error::{Error, Result};
use crate::paths::RepoPath;
use crate::system::disk;
use crate::system::stat::is_executable;

/// A file of up to this size is hashed here if its stat data proves nothing.
const MAX_HASHED_BYTES: u64 = 1 << 20;

#[derive(Default)]
struct Found {
    unchanged: usize,
    /// These are the files and whole folders that git must be asked about.
    others: Vec<RepoPath>,
}

/// Lists the paths that git must be asked about, or returns `None` where the short cut does not apply.
///
/// `index_stat` is the stat data that the index file had before it was read.
pub(super) fn other_paths(
    repo: &Repo,
    top: &Path,
    git_dir: &Path,
    index: &Index,
    index_stat: Stat,
) -> Result<Option<Vec<RepoPath>>> {
    let Some(head) = repo.head_of(git_dir)?.commit else {
        return Ok(None);
    };
    let stat_of = |file: &Path| Ok::<_, Error>(disk::metadata(file)?.map(|meta| Stat::of(&meta)));
    if stat_of(&git_dir.join("index"))? != Some(index_stat) {
        return Ok(None);
    }
    let first = stat_of(&first_index::path(git_dir, head))?;
    // A file that is as new as the index may have changed without a trace in its stat data.
    let trusted_before = if first.is_some_and(|first| first.inode() == index_stat.inode()) {
        index_stat.modified()
    } else if index.holds_tree(repo.tree_of(head)?) {
        let (seconds, _nanoseconds) = index_stat.modified();
        (seconds, 0)
    } else {
        return Ok(None);
    };
    Ok(differing_from_index(top, index, trusted_before))
}

/// Lists the paths that may differ from the index. Returns `None` if git must look at everything,
/// as when a folder cannot be read.
fn differing_from_index(
    top: &Path,
    index: &Index,
    trusted_before: (u32, u32),
) -> Option<Vec<RepoPath>> {
    // A submodule has a status of its own, unless its folder is empty.
    let submodules = index.submodules();
    for path in &submodules {
        let folder = top.join(path);
        if !disk::is_folder(&folder) || fs::read_dir(folder).ok()?.next().is_some() {
            return None;
        }
    }

    let mut found = walk(top, &RepoPath::default(), index, trusted_before)?;
    found.unchanged += found
        .others
        .extract_if(.., |path| submodules.contains(path))
        .count();
    let mut changed = 0;
    for path in &found.others {
        let Some(entry) = index.find(path.as_bytes()) else {
            continue;
        };
        // Git would take this file for unchanged, so it needs the long way.
        let on_disk = Stat::of(&top.join(path).symlink_metadata().ok()?);
        if on_disk.differs_within_a_second(index.stat(entry)) {
            return None;
        }
        changed += 1;
    }
    let has_seen_all = found.unchanged + changed == index.len();
    (has_seen_all && found.others.len() <= FEW_PATHS).then_some(found.others)
}

fn walk(top: &Path, folder: &RepoPath, index: &Index, trusted_before: (u32, u32)) -> Option<Found> {
    let mut found = Found::default();
    let mut subfolders = Vec::new();
    let is_unchanged = |path: &RepoPath, meta: &fs::Metadata| {
        let stat = Stat::of(meta);
        let fits = |number: usize| {
            let has_its_mode = |entry: Entry| {
                !entry.is_submodule()
                    && (entry.is_link() || entry.is_executable() == is_executable(meta))
            };
            // A file that cannot be read is not proven untouched, so git is asked about it.
            let has_its_content = |entry: Entry| {
                stat.modified() < trusted_before
                    || meta.is_file()
                        && meta.len() <= MAX_HASHED_BYTES
                        && entry
                            .oid
                            .hash_likewise(&top.join(path))
                            .is_ok_and(|now| now == entry.oid)
            };
            let entry = index.entry(number);
            index.stat(number) == stat
                && entry.is_ok_and(|entry| has_its_mode(entry) && has_its_content(entry))
        };
        index.find(path.as_bytes()).is_some_and(fits)
    };
    for entry in fs::read_dir(top.join(folder)).ok()? {
        let entry = entry.ok()?;
        let path = folder.join(entry.file_name().as_encoded_bytes());
        if entry.file_type().ok()?.is_dir() && index.has_folder(path.as_bytes()) {
            subfolders.push(path);
        } else if is_unchanged(&path, &entry.metadata().ok()?) {
            found.unchanged += 1;
        } else if path.as_bytes() != b".git" {
            found.others.push(path);
        }
        if found.others.len() > FEW_PATHS {
            return None;
        }
    }
    for more in subfolders
        .par_iter()
        .map(|folder| walk(top, folder, index, trusted_before))
        .collect::<Option<Vec<Found>>>()?
    {
        found.unchanged += more.unchanged;
        found.others.extend(more.others);
    }
    Some(found)
}
