//! Thins out a folder on all cores, and asks about each thing in it.
//!
//! A removal uses this to delete a worktree but for the files that were written at the last moment.
//! Links are never followed.

use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::Path;

use rayon::prelude::*;

use super::disk;
use crate::error::{Result, cannot, if_found};
use crate::paths::RepoPath;

/// What is to become of a file or folder.
pub enum Choice {
    Keep,
    Delete,
    /// Each thing in the folder gets a choice of its own. The folder goes if nothing is kept.
    Descend,
}

/// This is given a thing's path and its metadata. The entry is the quick way to look at it again.
type Choose<'a> = dyn Fn(&RepoPath, &Metadata, &DirEntry) -> Result<Choice> + Sync + 'a;

/// Deletes what `choose` says below `top`, which itself stays.
pub fn prune(top: &Path, choose: &Choose) -> Result<()> {
    prune_folder(top, &RepoPath::default(), choose).map(drop)
}

/// Prunes one folder, and tells whether anything in it was kept.
fn prune_folder(top: &Path, folder: &RepoPath, choose: &Choose) -> Result<bool> {
    let on_disk = top.join(folder);
    let listing: io::Result<Vec<DirEntry>> = if_found(fs::read_dir(&on_disk))
        .and_then(|entries| entries.into_iter().flatten().collect());
    let mut kept = false;
    let mut inner = Vec::new();
    for entry in listing.map_err(cannot("list", &on_disk))? {
        let Some(meta) = if_found(entry.metadata()).map_err(cannot("inspect", &on_disk))? else {
            continue;
        };
        let path = folder.join(entry.file_name().as_encoded_bytes());
        match choose(&path, &meta, &entry)? {
            Choice::Keep => kept = true,
            Choice::Delete if meta.is_dir() => disk::remove_all(&entry.path())?,
            Choice::Delete => {
                let removed = if_found(fs::remove_file(entry.path()));
                removed.map_err(cannot("remove", &entry.path()))?;
            }
            Choice::Descend => {
                if disk::mode(&meta) & 0o700 != 0o700 {
                    disk::set_mode(&entry.path(), disk::mode(&meta) | 0o700)?;
                }
                inner.push(path);
            }
        }
    }
    let stays = |path: RepoPath| {
        Ok(prune_folder(top, &path, choose)? || !disk::remove_if_empty(&top.join(&path)))
    };
    inner
        .into_par_iter()
        .map(stays)
        .try_reduce(|| kept, |a, b| Ok(a || b))
}
