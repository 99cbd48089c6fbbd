//! Keeps the files of a removed worktree as a spare, so that the next `up` need not write them.
//!
//! A spare comes with the index that teamtree wrote when it made those files. One is used again
//! only if its inode, size and both times are still as in that index, to the nanosecond. Its
//! change time moves with any edit or `chmod`, and cannot be set back.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use super::site::Site;
use crate::error::{Error, Result, cannot};
use crate::git::index::{Index, Stat};
use crate::names::Id;
use crate::paths::as_path;
use crate::store::journal::step;
use crate::store::{Store, Worktree};
use crate::system::disk;
use crate::system::open_folder::OpenFolder;
use crate::system::prune::{Choice, prune};
use crate::workspace::{Admin, Workspace};

const FOLDER: &str = "spares";
/// The name of the note that holds a worktree's index with only the files that teamtree wrote.
pub const PRISTINE: &str = "pristine-index";

pub fn list(store: &Store) -> Result<Vec<PathBuf>> {
    disk::children(&store.path(FOLDER))
}

/// Adds up the sizes in a spare's index, which is far quicker than a walk.
pub fn size(spare: &Path) -> u64 {
    let index = [20, 32]
        .into_iter()
        .find_map(|width| Index::read(&spare.join("index"), width).ok()?);
    index.map_or(0, |index| {
        (0..index.len()).map(|n| index.stat(n).size()).sum()
    })
}

/// Makes a spare of a folder that holds only unchanged files, unless there are `limit` already.
pub fn shelve(ws: &Workspace, tree: &Path, index: &Path, limit: usize) -> Result<()> {
    let draft = tree.with_file_name("spare");
    disk::create_folder(&draft)?;
    disk::rename(tree, &draft.join("tree"))?;
    disk::rename(index, &draft.join("index"))?;
    ws.store.update(|_| {
        if list(&ws.store)?.len() >= limit {
            return Ok(());
        }
        let name = Id::random().to_string();
        disk::rename(&draft, &ws.store.folder(FOLDER)?.join(name))
    })
}

/// Puts a spare in the place of an empty worktree, if there is one. The caller holds the lock.
pub(super) fn adopt(ws: &Workspace, mate: &Worktree, admin: &Admin) -> Result<()> {
    let Some(spare) = list(&ws.store)?.pop() else {
        return Ok(());
    };
    let tree = spare.join("tree");
    // Folders with different modes were made under different umasks, as were their files.
    let mode_of = |path: &Path| Ok::<_, Error>(disk::metadata(path)?.map(|meta| disk::mode(&meta)));
    let is_whole = disk::is_folder(&tree) && spare.join("index").is_file();
    if !is_whole || mode_of(&tree)? != mode_of(&mate.path)? {
        return disk::remove_all(&spare);
    }

    disk::remove_all(&tree.join(".git"))?;
    // This fails if the worktrees are on another file system, where a spare is of no use.
    if std::fs::rename(mate.path.join(".git"), tree.join(".git")).is_err() {
        return Ok(());
    }
    step();
    disk::rename(&tree, &mate.path)?;

    disk::rename(&spare.join("index"), &admin.note(PRISTINE))?;
    disk::remove_all(&spare)
}

/// Deletes all that an adopted spare holds but the files that `wanted` needs, and lists those.
///
/// They get `date`, since output from another version of a file may be newer than the spare.
pub(super) fn reuse(
    site: &Site,
    wanted: &Index,

    oid_width: usize,
    date: SystemTime,
) -> Result<Vec<(usize, Stat)>> {
    let old = Index::read(&site.admin.note(PRISTINE), oid_width)?;
    let is_unchanged = |n: usize, stat: Stat| {
        let Some(old) = &old else { return false };
        old.find_same(wanted, n)
            .is_some_and(|was| old.stat(was) == stat)
    };
    let folder_mode = disk::metadata(site.top)?.map(|meta| disk::mode(&meta));
    let top = OpenFolder::open(site.top)?;
    let kept = Mutex::new(Vec::new());
    prune(site.top, &|path, meta, entry| {
        let path = path.as_bytes();
        if path == b".git" {
            return Ok(Choice::Keep);
        }
        if meta.is_dir() && wanted.has_folder(path) && Some(disk::mode(meta)) == folder_mode {
            return Ok(Choice::Descend);
        }
        match wanted.find(path) {
            Some(n) if !meta.is_dir() && is_unchanged(n, Stat::of(meta)) => {
                let file = as_path(path);
                let renewed = top.set_date(file, date).and_then(|()| entry.metadata());
                let stat = Stat::of(&renewed.map_err(cannot("set the date of", file))?);
                kept.lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push((n, stat));
                Ok(Choice::Keep)
            }
            _ => Ok(Choice::Delete),
        }
    })?;
    Ok(kept.into_inner().unwrap_or_else(PoisonError::into_inner))
}
