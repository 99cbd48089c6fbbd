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
use crate::system::{dates, disk};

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

/// Sets copies of a checkout's paths aside, and returns the folder that has them.
pub fn copy(store: &Store, name: &Name, top: &Path, paths: &[RepoPath]) -> Result<PathBuf> {
    let copies = store.folder(FOLDER)?.join(new_id(name));
    for path in paths {
        let copy = copies.join(path);
        disk::create_folder(copy.parent().unwrap_or(&copies))?;
        disk::copy_all(&top.join(path), &copy)?;
    }
    Ok(copies)
}

/// Gives a checkout the files that were set aside from it, and lists those. Each also stays where it
/// is, until [`forget`] is called.
///
/// `may_replace` is asked about a file that the checkout has already.
pub fn lend(
    store: &Store,
    id: &str,
    top: &Path,
    may_replace: &dyn Fn(&RepoPath) -> Result<bool>,
) -> Result<Vec<RepoPath>> {
    let from = folder(store, id);
    let mut lent = Vec::new();
    let mut walk = walkdir::WalkDir::new(&from).min_depth(1).into_iter();
    // What cannot be read or placed stays set aside.
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let path = RepoPath::below(&from, entry.path()).unwrap_or_default();
        let place = top.join(&path);
        match (entry.file_type().is_dir(), disk::metadata(&place)?) {
            (true, None) => disk::create_folder(&place)?,
            (true, Some(present)) if present.is_dir() => {}
            (true, Some(_)) => walk.skip_current_dir(),
            (false, Some(present)) if present.is_dir() || !may_replace(&path)? => {}
            (false, _) => {
                disk::remove_all(&place)?;
                link_or_copy(entry.path(), &place)?;
                lent.push(path);
            }
        }
    }
    Ok(lent)
}

/// A copy keeps the mtime, which tells a build whether this output is current.
fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    if std::fs::hard_link(from, to).is_err() {
        disk::copy_all(from, to)?;
        if !to.is_symlink() && to.is_file() {
            dates::set_mtime(to, dates::mtime_of(from)?)?;
        }
    }
    Ok(())
}

/// Deletes the files that have gone back to their checkout for good.
pub fn forget(store: &Store, id: &str, paths: &[RepoPath]) -> Result<()> {
    let top = folder(store, id);
    for path in paths {
        disk::remove_all(&top.join(path))?;
        disk::remove_empty_folders(&top, path);
    }
    disk::remove_if_empty(&top);
    Ok(())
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

/// Returns the cutoff time: whatever was set aside before it may be deleted.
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
