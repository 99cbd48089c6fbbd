//! A short cut to the status of a worktree in which nothing is staged.
//!
//! There the index equals HEAD, and a file whose stat data still matches the index is unchanged.
//! So is one that was written just before the index, if it still has the bytes of its blob. One
//! walk names the few other paths, at a third of the cost of asking git about all. Git judges those.

use std::fs;
use std::path::Path;

use rayon::prelude::*;

use super::index::{Index, Stat};
use super::status::FEW_PATHS;
use super::{Entry, Location, Oid, Repo, Status, WorkTree};
use crate::error::Result;
use crate::paths::RepoPath;
use crate::system::disk;
use crate::system::stat::is_executable;

/// A file of up to this size is hashed here if its stat data proves nothing.
const SMALL: u64 = 1 << 20;

#[derive(Default)]
struct Found {
    unchanged: usize,
    /// These are the files and whole folders that git must be asked about.
    others: Vec<RepoPath>,
}

impl Repo {
    /// Reads the status of a checkout that teamtree has not made, by the short cut if that applies.
    pub fn status_in(&self, checkout: &Location) -> Result<Status> {
        let files = WorkTree(&checkout.top);
        if let Some(head) = self.head_of(&checkout.git_dir)?.commit
            && let Some(status) = files.quick_status(&checkout.git_dir, self.tree_of(head)?, None)
        {
            return status;
        }
        files.status(&checkout.git_dir, self.null_oid().width())
    }
}

impl WorkTree<'_> {
    /// Returns `None` where the short cut does not apply.
    ///
    /// `tree` is that of HEAD. `first_index` is a hard link to the index that its checkout wrote.
    pub fn quick_status(
        self,
        git_dir: &Path,
        tree: Oid,
        first_index: Option<&Path>,
    ) -> Option<Result<Status>> {
        let top = self.0;
        let file = git_dir.join("index");
        let written = Stat::of(&file.metadata().ok()?);
        let index = Index::read(&file, tree.width())
            .ok()?
            .filter(Index::is_ordinary)?;
        if Stat::of(&file.metadata().ok()?) != written {
            return None;
        }
        let first = first_index.and_then(|first| first.metadata().ok());
        let is_from_checkout =
            first.is_some_and(|first| Stat::of(&first).inode() == written.inode());
        // A file that is as new as the index may have changed without a trace in its stat data.
        let trusted_before = if is_from_checkout {
            written.modified()
        } else if index.holds_tree(tree) {
            (written.modified().0, 0)
        } else {
            return None;
        };
        // A submodule has a status of its own, unless its folder is empty.
        let submodules = index.submodules();
        for path in &submodules {
            let folder = top.join(path);
            if !disk::is_folder(&folder) || fs::read_dir(folder).ok()?.next().is_some() {
                return None;
            }
        }

        let mut found = walk(top, &RepoPath::default(), &index, trusted_before)?;
        found.unchanged += found
            .others
            .extract_if(.., |path| submodules.contains(path))
            .count();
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
        if found.unchanged + changed != index.len() || found.others.len() > FEW_PATHS {
            return None;
        }
        let status = if found.others.is_empty() {
            Ok(Status::default())
        } else {
            WorkTree(top).status_of(&found.others)
        };
        Some(status.map(|status| Status {
            tracked_files: index.len(),
            submodules,
            ..status
        }))
    }
}

fn walk(top: &Path, folder: &RepoPath, index: &Index, trusted_before: (u32, u32)) -> Option<Found> {
    let mut found = Found::default();
    let mut inner = Vec::new();
    let is_unchanged = |path: &RepoPath, meta: &fs::Metadata| {
        let stat = Stat::of(meta);
        let fits = |number: usize| {
            let has_its_mode = |entry: Entry| {
                !entry.is_submodule()
                    && (entry.is_link() || entry.is_executable() == is_executable(meta))
            };
            // A file that cannot be read is not proven untouched, so git is asked about it.
            let has_its_content = |entry: Entry| {
                stat.modified() < trusted_before
                    || meta.is_file()
                        && meta.len() <= SMALL
                        && entry
                            .oid
                            .hash_likewise(&top.join(path))
                            .is_ok_and(|now| now == entry.oid)
            };
            let entry = index.entry(number);
            index.stat(number) == stat
                && entry.is_ok_and(|it| has_its_mode(it) && has_its_content(it))
        };
        index.find(path.as_bytes()).is_some_and(fits)
    };
    for entry in fs::read_dir(top.join(folder)).ok()? {
        let entry = entry.ok()?;
        let path = folder.join(entry.file_name().as_encoded_bytes());
        if entry.file_type().ok()?.is_dir() && index.has_folder(path.as_bytes()) {
            inner.push(path);
        } else if is_unchanged(&path, &entry.metadata().ok()?) {
            found.unchanged += 1;
        } else if path.as_bytes() != b".git" {
            found.others.push(path);
        }
        if found.others.len() > FEW_PATHS {
            return None;
        }
    }
    for more in inner
        .par_iter()
        .map(|folder| walk(top, folder, index, trusted_before))
        .collect::<Option<Vec<Found>>>()?
    {
        found.unchanged += more.unchanged;
        found.others.extend(more.others);
    }
    Some(found)
}
