//! Keeps for seven days what is very likely worthless, but is not proven to be.
//!
//! A removed worktree's `dist/` is mostly a build's output, and may be large, so a rescue would be
//! the wrong place for it. But someone may have written `dist/index.html` by hand.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use super::Store;
use super::journal::step;
use crate::error::Result;
use crate::names::{Id, Name};
use crate::paths::RepoPath;
use crate::system::disk;

const FOLDER: &str = "set-aside";
pub const DAYS: i64 = 7;

/// Makes an id for what is taken out of a worktree now, be it set aside or rescued.
pub fn new_id(name: &Name) -> String {
    let time = Timestamp::now().strftime("%Y%m%d-%H%M%S");
    format!("{time}-{name}-{}", Id::random())
}

/// Returns the folder for what was set aside under an id.
pub fn folder(store: &Store, id: &str) -> PathBuf {
    store.path(FOLDER).join(id)
}

/// Moves paths out of a checkout, unless a first try has done so.
pub fn put(store: &Store, id: &str, top: &Path, paths: &[RepoPath]) -> Result<()> {
    move_missing(top, &folder(store, id), paths)
}

/// Moves paths back into a checkout that lacks them.
pub fn take_back(store: &Store, id: &str, top: &Path, paths: &[RepoPath]) -> Result<()> {
    move_missing(&folder(store, id), top, paths)
}

pub fn move_missing(from: &Path, to: &Path, paths: &[RepoPath]) -> Result<()> {
    for path in paths {
        if disk::metadata_in(from, path)?.is_some() && !disk::exists(&to.join(path)) {
            disk::move_all(&from.join(path), &to.join(path))?;
            step();
        }
    }
    Ok(())
}

pub fn size(store: &Store) -> u64 {
    disk::size(&store.path(FOLDER))
}

/// Returns the time up to which what was set aside has had its days.
pub fn expiry() -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(DAYS * 24)
}

/// Lists the folders that were set aside up to a time.
pub fn made_until(store: &Store, cutoff: Timestamp) -> Result<Vec<PathBuf>> {
    let latest = store
        .path(FOLDER)
        .join(cutoff.strftime("%Y%m%d-%H%M%S~").to_string());
    let mut folders = disk::children(&store.path(FOLDER))?;
    folders.retain(|folder| *folder < latest);
    Ok(folders)
}
