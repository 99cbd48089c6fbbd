//! Sets the mtimes of a new worktree's files, on which both git and build tools rely.
//!
//! Git hashes a file that is no older than its index on every `status`, until one rewrites the
//! index. teamtree's `status` never does, since an agent may be committing. So checked-out files
//! get an mtime two seconds in the past.
//!
//! A build tool skips a source that is older than its output. So whatever may be output gets an
//! mtime before that of the checked-out files.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::site::Site;
use super::spares::Spare;
use crate::carry::looks_like_output;
use crate::error::Result;
use crate::git::Oid;
use crate::git::index::{Index, Stat};
use crate::inventory::Baseline;
use crate::paths::{RepoPath, as_path};
use crate::store::Worktree;
use crate::system::{dates, disk};
use crate::team::Repository;

/// Git may compare whole seconds, and some file systems round to two.
const MARGIN: Duration = Duration::from_secs(2);

/// Returns the mtime for files that are checked out now, beside the caches of a `warm` spare.
pub(super) fn for_new_files(warm: Option<&Spare>) -> SystemTime {
    let just_before = SystemTime::now() - MARGIN;
    warm.map_or(just_before, |spare| {
        just_before.max(dates::of_time(spare.kept))
    })
}

/// Backdates the files that git wrote in the same second as its index. Nobody else may have used the
/// worktree yet.
///
/// It returns the mtime of the oldest file, in seconds since 1970.
pub(super) fn backdate_gits_files(site: &Site, oid_width: usize) -> Result<Option<u64>> {
    let index_file = site.index_file();
    let index = Index::read(&index_file, oid_width)?.filter(Index::is_whole);
    let (Some(index), Some(meta)) = (index, disk::metadata(&index_file)?) else {
        return Ok(None);
    };
    let (index_second, _) = Stat::of(&meta).modified();
    let backdate = |number: usize| {
        let file = site.worktree.path.join(as_path(index.path(number)));
        let meta = file.symlink_metadata().ok()?;
        if !meta.is_file()
            || Stat::of(&meta) != index.stat(number)
            || meta.modified().ok()? <= site.mtime
        {
            return None;
        }
        dates::set_mtime(&file, site.mtime).ok()?;
        Some((number, Stat::of(&file.symlink_metadata().ok()?)))
    };
    let second_of = |number: usize| {
        let (second, _) = index.stat(number).modified();
        second
    };
    let too_new = (0..index.len()).filter(|number| second_of(*number) >= index_second);
    let backdated: Vec<(usize, Stat)> = too_new.filter_map(backdate).collect();
    if !backdated.is_empty() {
        index.write_with_stats(&index_file, backdated.into_iter())?;
    }
    // A submodule's entry has no mtime.
    let seconds = (0..index.len()).map(second_of).filter(|second| *second > 0);
    Ok(seconds.min().map(u64::from))
}

/// Sets the mtimes of the files that a restore, begun at `started`, has copied from `rescued`.
///
/// Tracked files and carried settings are sources, and keep the time of their copying. Any other
/// file may be output from an older source. Those keep their order, and go before the checkout.
pub fn set_mtimes_of_restored_files(
    repository: &Repository,
    worktree: &Worktree,
    head: Oid,
    rescued: &Path,
    started: SystemTime,
) -> Result<()> {
    let baseline = Baseline::read(&repository.git_dir_of(worktree)?)?;
    let mut others: Vec<(PathBuf, SystemTime)> = Vec::new();
    for entry in disk::walk(rescued).filter(|entry| entry.file_type().is_file()) {
        let Some(path) = RepoPath::below(rescued, entry.path()) else {
            continue;
        };
        let is_source = repository.git()?.file_entry(head, &path)?.is_some()
            || baseline.has_copy(&path) && !looks_like_output(&worktree.path, &path);
        let is_there = disk::metadata_in(&worktree.path, &path)?.is_some_and(|meta| meta.is_file());
        if is_there && !is_source {
            others.push((worktree.path.join(path), dates::mtime_of(entry.path())?));
        }
    }
    let latest_allowed = baseline.oldest_checkout(started) - 2 * MARGIN;
    let past_mtimes = others
        .iter()
        .map(|(_, mtime)| *mtime)
        .filter(|mtime| *mtime <= started);
    let latest = past_mtimes.max().unwrap_or(latest_allowed);
    let shift = latest.duration_since(latest_allowed).unwrap_or_default();
    for (file, mtime) in others {
        dates::set_mtime(&file, (mtime - shift).min(latest_allowed))?;
    }
    Ok(())
}
