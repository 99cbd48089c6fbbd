//! Keeps for seven days what is very likely worthless, but is not proven to be.
//!
//! A removed worktree's `dist/` is mostly a build's output, and may be large, so a rescue would be
//! the wrong place for it. But someone may have written `dist/index.html` by hand.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use super::trash;
use crate::error::Result;
use crate::paths::RepoPath;
use crate::store::Store;
use crate::store::journal::step;
use crate::system::disk;

const FOLDER: &str = "set-aside";
pub const DAYS: i64 = 7;

/// Returns the folder for what was set aside under an id. Each id starts with its time.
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

pub(super) fn move_missing(from: &Path, to: &Path, paths: &[RepoPath]) -> Result<()> {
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

/// Hands to the trash what has had its seven days.
pub fn expire(store: &Store) -> Result<()> {
    clear_until(
        store,
        Timestamp::now() - SignedDuration::from_hours(DAYS * 24),
    )
}

pub fn clear_until(store: &Store, cutoff: Timestamp) -> Result<()> {
    let latest = cutoff.strftime("%Y%m%d-%H%M%S~").to_string();
    for folder in disk::children(&store.path(FOLDER))? {
        let id = folder.file_name().unwrap_or_default().to_string_lossy();
        // Another command may have taken it a moment ago.
        if *id < *latest
            && let Err(cause) = trash::throw_away_output(store, &folder, &id)
            && folder.exists()
        {
            return Err(cause);
        }
    }
    Ok(())
}
