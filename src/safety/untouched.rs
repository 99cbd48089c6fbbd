//! A short cut for worktrees that nobody has staged or committed in, which is most that `cleanup`
//! meets.
//!
//! While the index is the very file that the checkout left, a file whose stat data still matches it
//! is unchanged. One walk then names the few paths that git must be asked about, at a third of the
//! cost of asking about all. It only ever narrows the question: git gives the answer.

use std::fs;

use std::path::Path;

use rayon::prelude::*;

use crate::error::Result;
use crate::git::index::{Index, Stat};
use crate::git::{Oid, Status, WorkTree};
use crate::paths::RepoPath;
use crate::workspace::Admin;

/// Beyond this, git is quicker without a list.
const FEW: usize = 100;

#[derive(Default)]
struct Found {
    unchanged: usize,
    /// Files and whole folders.
    others: Vec<RepoPath>,
}

/// `None` where the short cut does not apply.
pub fn status(top: &Path, admin: &Admin, head: Oid) -> Option<Result<Status>> {
    let [current, first] = [admin.0.join("index"), admin.first_index(head)];
    let written = current.metadata().ok().filter(|current| {
        first
            .metadata()
            .is_ok_and(|first| Stat::of(&first).inode() == Stat::of(current).inode())
    })?;
    let index = Index::read(&first, head.width())
        .ok()?
        .filter(Index::is_ordinary)?;
    let found = walk(top, &RepoPath::default(), &index, Stat::of(&written))?;
    let mut changed = 0;
    for path in &found.others {
        let Some(entry) = index.find(path.as_bytes()) else {
            continue;
        };
        // Git would take this file for unchanged, so it needs the long way.
        if Stat::of(&top.join(path).symlink_metadata().ok()?)
            .differs_within_a_second(index.stat(entry))
        {
            return None;
        }
        changed += 1;
    }
    if found.unchanged + changed != index.len() || found.others.len() > FEW {
        return None;
    }
    let status = if found.others.is_empty() {
        Ok(Status::default())
    } else {
        WorkTree(top).status_of(&found.others)
    };
    Some(status.map(|status| Status {
        tracked_files: index.len(),
        ..status
    }))
}

fn walk(top: &Path, folder: &RepoPath, index: &Index, written: Stat) -> Option<Found> {
    let mut found = Found::default();
    let mut inner = Vec::new();
    // A file that is as new as the index may have changed without a trace in its stat data.
    let is_unchanged = |path: &RepoPath, stat: Stat| {
        stat.modified() < written.modified() && index.has_unchanged(path.as_bytes(), stat)
    };
    for entry in fs::read_dir(top.join(folder)).ok()? {
        let entry = entry.ok()?;
        let path = folder.join(entry.file_name().as_encoded_bytes());
        if entry.file_type().ok()?.is_dir() && index.has_folder(path.as_bytes()) {
            inner.push(path);
        } else if is_unchanged(&path, Stat::of(&entry.metadata().ok()?)) {
            found.unchanged += 1;
        } else if path.as_bytes() != b".git" {
            found.others.push(path);
        }
    }
    for more in inner
        .par_iter()
        .map(|folder| walk(top, folder, index, written))
        .collect::<Option<Vec<Found>>>()?
    {
        found.unchanged += more.unchanged;
        found.others.extend(more.others);
    }
    Some(found)
}
