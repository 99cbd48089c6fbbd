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
use crate::carry::{Manifest, looks_like_output};
use crate::error::Result;
use crate::git::Oid;
use crate::git::index::{Index, Stat};
use crate::paths::{RepoPath, as_path};
use crate::store::Worktree;
use crate::system::{dates, disk};
use crate::workspace::{Admin, Workspace};

/// Git may compare whole seconds, and some file systems round to two.
const MARGIN: Duration = Duration::from_secs(2);

/// The name of the note with the date of a warm worktree's oldest file.
const OLDEST: &str = "oldest-source.json";

/// Returns the date for files that are checked out now, beside the caches of a `warm` spare.
pub(super) fn for_new_files(warm: Option<&Spare>) -> SystemTime {
    let just_before = SystemTime::now() - MARGIN;
    warm.map_or(just_before, |spare| {
        just_before.max(dates::of_time(spare.kept))
    })
}

/// Notes how old the files are that have kept their dates.
pub(super) fn note_oldest(site: &Site, kept: &[(usize, Stat)]) -> Result<()> {
    match kept.iter().map(|(_, stat)| stat.modified().0).min() {
        Some(second) if site.is_warm => disk::write_json(&site.admin.note(OLDEST), &second),
        _ => Ok(()),
    }
}

/// Returns when a worktree's oldest files were checked out, which is `made` unless it is warm.
pub fn oldest_source(admin: &Admin, made: SystemTime) -> Result<SystemTime> {
    let noted = disk::read_json(&admin.note(OLDEST))?.map(Duration::from_secs);
    Ok(noted.map_or(made, |it| made.min(SystemTime::UNIX_EPOCH + it)))
}

/// Dates back what git wrote in the same second as its index. Nobody else has been there yet.
pub fn date_back_gits_files(site: &Site, oid_width: usize) -> Result<()> {
    let index_file = site.index_file();
    let index = Index::read(&index_file, oid_width)?.filter(Index::is_whole);
    let (Some(index), Some(meta)) = (index, disk::metadata(&index_file)?) else {
        return Ok(());
    };
    let (index_second, _) = Stat::of(&meta).modified();
    let date_back = |n: usize| {
        let file = site.top.join(as_path(index.path(n)));
        let meta = file.symlink_metadata().ok()?;
        if !meta.is_file() || Stat::of(&meta) != index.stat(n) {
            return None;
        }
        dates::set_date(&file, site.date).ok()?;
        Some((n, Stat::of(&file.symlink_metadata().ok()?)))
    };
    let too_new = (0..index.len()).filter(|n| index.stat(*n).modified().0 >= index_second);
    index.write_with_stats(&index_file, too_new.filter_map(date_back))
}

/// Dates the files that came back from the folder `rescued`, in a restore that began at `started`.
///
/// Tracked files and carried settings are sources, and keep the date of their copying. Any other
/// file may be output from an older source. Those keep their order, and go before the checkout.
pub fn date_restored_files(
    ws: &Workspace,
    worktree: &Worktree,
    head: Oid,
    rescued: &Path,
    started: SystemTime,
) -> Result<()> {
    let admin = ws.admin(worktree)?;
    let manifest = Manifest::read(&admin)?;
    let mut others: Vec<(PathBuf, SystemTime)> = Vec::new();
    for entry in disk::walk(rescued).filter(|entry| entry.file_type().is_file()) {
        let Some(path) = RepoPath::below(rescued, entry.path()) else {
            continue;
        };
        let is_source = ws.repo()?.file_entry(head, &path)?.is_some()
            || manifest.has(&path) && !looks_like_output(&worktree.path, &path)?;
        let is_there = disk::metadata_in(&worktree.path, &path)?.is_some_and(|it| it.is_file());
        if is_there && !is_source {
            others.push((worktree.path.join(path), dates::date_of(entry.path())?));
        }
    }
    let latest_allowed = oldest_source(&admin, started)? - 2 * MARGIN;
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
