//! Spares: the files of removed worktrees, kept for the next `up` to rename.
//!
//! A spare comes with the index that teamtree wrote when it made those files. One is used again
//! only if its inode, size and both times are still as in that index, to the nanosecond. Its
//! change time moves with any edit or `chmod`, and cannot be set back.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::fast::Site;
use crate::error::Result;
use crate::git::index::{Index, Stat};
use crate::names::Id;
use crate::store::journal::step;
use crate::store::{Store, Worktree};
use crate::system::disk;
use crate::system::prune::{Choice, prune};
use crate::workspace::{Admin, Workspace};

const FOLDER: &str = "spares";
/// Among a worktree's notes: its index as first written.
pub const PRISTINE: &str = "pristine-index";

pub fn list(store: &Store) -> Result<Vec<PathBuf>> {
    disk::children(&store.path(FOLDER))
}

/// The sum of the sizes in its index, which is far quicker than a walk.
pub fn size(spare: &Path) -> u64 {
    let index = [20, 32]
        .into_iter()
        .find_map(|width| Index::read(&spare.join("index"), width).ok()?);
    index.map_or(0, |index| {
        (0..index.len()).map(|n| index.stat(n).size()).sum()
    })
}

/// Shelves a folder that holds only pristine files, unless `limit` spares are there already.
pub fn shelve(ws: &Workspace, tree: &Path, index: &Path, limit: usize) -> Result<()> {
    let draft = tree.with_file_name("spare");
    disk::create_folder(&draft)?;
    disk::rename(tree, &draft.join("tree"))?;
    disk::rename(index, &draft.join("index"))?;
    ws.store.update(|_| match list(&ws.store)?.len() < limit {
        true => disk::rename(
            &draft,
            &ws.store.folder(FOLDER)?.join(Id::random().to_string()),
        ),
        false => Ok(()),
    })
}

/// Puts a spare in the place of an empty worktree, if there is one. The caller holds the lock.
pub(super) fn adopt(ws: &Workspace, mate: &Worktree, admin: &Admin) -> Result<()> {
    let Some(spare) = list(&ws.store)?.pop() else {
        return Ok(());
    };
    let (tree, link) = (spare.join("tree"), mate.path.join(".git"));
    if !disk::is_folder(&tree) || !spare.join("index").is_file() {
        return disk::remove_all(&spare);
    }
    let mode = disk::metadata(&mate.path)?.map_or(0o755, |meta| disk::mode(&meta));
    disk::remove_all(&tree.join(".git"))?;
    // This fails if the worktrees are on another file system, where a spare is of no use.
    if std::fs::rename(&link, tree.join(".git")).is_err() {
        return Ok(());
    }
    step();
    disk::rename(&tree, &mate.path)?;
    disk::set_mode(&mate.path, mode)?;
    disk::rename(&spare.join("index"), &admin.note(PRISTINE))?;
    disk::remove_all(&spare)
}

/// Deletes all that an adopted spare holds but the files that `wanted` needs, and lists those.
pub(super) fn reuse(
    site: &Site,
    wanted: &Index,
    is_plain: &[bool],
    oid_width: usize,
) -> Result<Vec<(usize, Stat)>> {
    let old = Index::read(&site.admin.note(PRISTINE), oid_width)?;
    let folder_mode = disk::metadata(site.top)?.map(|meta| disk::mode(&meta));
    let reused = Mutex::new(Vec::new());
    prune(site.top, &|path, meta| {
        if path.as_bytes() == b".git" {
            return Ok(Choice::Keep);
        } else if meta.is_dir() {
            let is_needed =
                wanted.has_folder(path.as_bytes()) && Some(disk::mode(meta)) == folder_mode;
            return Ok(if is_needed {
                Choice::Descend
            } else {
                Choice::Delete
            });
        }
        let stat = Stat::of(meta);
        let is_unchanged = |n: &usize| {
            old.as_ref().is_some_and(|old| {
                old.find_same(wanted, *n)
                    .is_some_and(|was| old.stat(was) == stat)
            })
        };
        let Some(n) = wanted
            .find(path.as_bytes())
            .filter(|n| is_plain[*n])
            .filter(is_unchanged)
        else {
            return Ok(Choice::Delete);
        };
        reused
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((n, stat));
        Ok(Choice::Keep)
    })?;
    Ok(reused.into_inner().unwrap_or_else(PoisonError::into_inner))
}
