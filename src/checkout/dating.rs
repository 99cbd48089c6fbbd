//! Sets the dates of a new worktree's files, on which both git and build tools rely.
//!
//! Git hashes a file that is no older than its index on every `status`, until one rewrites the
//! index. teamtree's `status` never does, since an agent may be committing. So checked-out files
//! are dated two seconds back.
//!
//! A build tool skips a source that is older than its output. So whatever may be output is dated
//! before the checked-out files.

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

/// Returns the date for files that are checked out now, beside the caches of a `warm` spare.
pub(super) fn for_new_files(warm: Option<&Spare>) -> SystemTime {
    let just_before = SystemTime::now() - MARGIN;
    warm.map_or(just_before, |spare| {
        just_before.max(dates::of_time(spare.kept))
    })
}

/// Dates back what git wrote in the same second as its index. Nobody else has been there yet.
///
/// It returns the date of the oldest file, in seconds since 1970.
pub(super) fn date_back_gits_files(site: &Site, oid_width: usize) -> Result<Option<u64>> {
    let index_file = site.index_file();
    let index = Index::read(&index_file, oid_width)?.filter(Index::is_whole);
    let (Some(index), Some(meta)) = (index, disk::metadata(&index_file)?) else {
        return Ok(None);
    };
    let (index_second, _) = Stat::of(&meta).modified();
    let date_back = |n: usize| {
        let file = site.worktree.path.join(as_path(index.path(n)));
        let meta = file.symlink_metadata().ok()?;
        if !meta.is_file() || Stat::of(&meta) != index.stat(n) || meta.modified().ok()? <= site.date
        {
            return None;
        }
        dates::set_date(&file, site.date).ok()?;
        Some((n, Stat::of(&file.symlink_metadata().ok()?)))
    };
    let second_of = |n: usize| index.stat(n).modified().0;
    let too_new = (0..index.len()).filter(|n| second_of(*n) >= index_second);
    let dated: Vec<(usize, Stat)> = too_new.filter_map(date_back).collect();
    if !dated.is_empty() {
        index.write_with_stats(&index_file, dated.into_iter())?;
    }
    // A submodule's entry has no date.
    let seconds = (0..index.len()).map(second_of).filter(|second| *second > 0);
    Ok(seconds.min().map(u64::from))
}

/// Dates the files that came back from the folder `rescued`, in a restore that began at `started`.
///
/// Tracked files and carried settings are sources, and keep the date of their copying. Any other
/// file may be output from an older source. Those keep their order, and go before the checkout.
pub fn date_restored_files(
    repository: &Repository,
    worktree: &Worktree,
    head: Oid,
    rescued: &Path,
    started: SystemTime,
) -> Result<()> {
    let baseline = Baseline::read(&repository.admin(worktree)?)?;
    let mut others: Vec<(PathBuf, SystemTime)> = Vec::new();
    for entry in disk::walk(rescued).filter(|entry| entry.file_type().is_file()) {
        let Some(path) = RepoPath::below(rescued, entry.path()) else {
            continue;
        };
        let is_source = repository.git()?.file_entry(head, &path)?.is_some()
            || baseline.has_copy(&path) && !looks_like_output(&worktree.path, &path);
        let is_there = disk::metadata_in(&worktree.path, &path)?.is_some_and(|it| it.is_file());
        if is_there && !is_source {
            others.push((worktree.path.join(path), dates::date_of(entry.path())?));
        }
    }
    let latest_allowed = baseline.oldest_checkout(started) - 2 * MARGIN;
    let past_dates = others
        .iter()
        .map(|(_, date)| *date)
        .filter(|it| *it <= started);
    let latest = past_dates.max().unwrap_or(latest_allowed);
    let shift = latest.duration_since(latest_allowed).unwrap_or_default();
    for (file, date) in others {
        dates::set_date(&file, (date - shift).min(latest_allowed))?;
    }
    Ok(())
}
