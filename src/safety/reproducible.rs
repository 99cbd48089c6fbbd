//! Proving, file by file, that a checkout would give back what is about to be deleted.
//!
//! Git calls a file unmodified in many cases where it is not: a filter strips a notebook's output,
//! `core.autocrlf` evens out line endings, `core.fileMode` hides a mode. It never looks inside a
//! folder named `.git`. So removal does not go by git's word. It walks the worktree itself, and
//! keeps each file for which it has neither of these proofs:
//!
//! - The file is the very one that teamtree checked out. Its inode and its time of change, which
//!   no program can set, are the same to the nanosecond.
//! - Its bytes and its mode are those that a checkout of HEAD would write.

use std::collections::HashSet;
use std::fs::Metadata;
use std::path::Path;

use rayon::prelude::*;

use crate::error::Result;
use crate::git::index::{Index, Stat};
use crate::git::{Entry, Head, Location, Oid, Repo, WorkTree};
use crate::paths::RepoPath;
use crate::system::disk;
use crate::workspace::Admin;

/// Lists the files and folders that are not proven reproducible, other than those in `sorted`.
pub fn unproven(
    repo: &Repo,
    top: &Path,
    admin: &Admin,
    head: Option<Oid>,
    sorted: &HashSet<&RepoPath>,
) -> Result<Vec<RepoPath>> {
    let mut first_checkout = None;
    if let Some((commit, file)) = admin.find_first_index()
        && let Some(head) = head
        && let Ok(changed) = repo.changed_paths(commit, head)
        && let Some(index) = Index::read(&file, head.width())?
    {
        first_checkout = Some((index, changed));
    }
    let proof = Proof {
        repo,
        top,
        prefix: RepoPath::default(),
        head,
        first_checkout,
        sorted,
    };
    Ok(proof.unproven_in(&RepoPath::default()))
}

/// The proofs for one repository: the worktree's own, or a submodule's.
struct Proof<'a> {
    repo: &'a Repo,
    top: &'a Path,
    /// The way from the worktree's top to this repository's.
    prefix: RepoPath,
    head: Option<Oid>,
    /// The index that the first checkout left, and the paths that commits have changed since.
    first_checkout: Option<(Index, Vec<RepoPath>)>,
    sorted: &'a HashSet<&'a RepoPath>,
}

impl Proof<'_> {
    /// Whatever cannot be read is unproven, so no failure here can lead to a deletion.
    fn unproven_in(&self, folder: &RepoPath) -> Vec<RepoPath> {
        let listing = std::fs::read_dir(self.top.join(folder))
            .and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let Ok(children) = listing else {
            return vec![self.prefix.join(folder.as_bytes())];
        };
        let mut unproven = Vec::new();
        let mut inner = Vec::new();
        for child in children {
            let path = folder.join(child.file_name().as_encoded_bytes());
            let from_top = self.prefix.join(path.as_bytes());
            match child.metadata() {
                _ if self.sorted.contains(&from_top) => {}
                Ok(meta) if path.as_bytes() == b".git" && meta.is_file() => {}
                Ok(meta) if meta.is_dir() && path.file_name() != b".git" => inner.push(path),
                // Sockets and pipes hold no data.
                Ok(meta) if !meta.is_dir() && !meta.is_file() && !meta.is_symlink() => {}
                Ok(meta) => match self.is_reproducible(&path, &meta) {
                    Ok(true) => {}
                    Ok(false) | Err(_) => unproven.push(from_top),
                },
                Err(_) => unproven.push(from_top),
            }
        }
        unproven.par_extend(
            inner
                .par_iter()
                .flat_map_iter(|folder| self.unproven_below(folder)),
        );
        unproven
    }

    fn unproven_below(&self, folder: &RepoPath) -> Vec<RepoPath> {
        let has_files = self
            .first_checkout
            .as_ref()
            .is_some_and(|(index, _)| index.has_folder(folder.as_bytes()));
        if has_files
            || !self
                .entry(folder)
                .is_ok_and(|entry| entry.is_some_and(Entry::is_submodule))
        {
            return self.unproven_in(folder);
        }
        let prefix = self.prefix.join(folder.as_bytes());
        let in_module = |module: Location| {
            let proof = Proof {
                repo: &Repo::open(&module.common).ok()?,
                top: &module.top,
                prefix: prefix.clone(),
                head: Head::read(&module.git_dir).ok()?.commit,
                first_checkout: None,
                sorted: self.sorted,
            };
            Some(proof.unproven_in(&RepoPath::default()))
        };
        Location::at(&self.top.join(folder))
            .and_then(in_module)
            .unwrap_or_else(|| self.unproven_in(folder))
    }

    fn entry(&self, path: &RepoPath) -> Result<Option<Entry>> {
        self.head
            .map_or(Ok(None), |head| self.repo.file_entry(head, path))
    }

    fn is_reproducible(&self, path: &RepoPath, meta: &Metadata) -> Result<bool> {
        if let Some((index, changed)) = &self.first_checkout
            && index.has_unchanged(path.as_bytes(), Stat::of(meta))
            && changed.binary_search(path).is_err()
        {
            return Ok(true);
        }
        let Some(entry) = self.entry(path)?.filter(|_| !meta.is_dir()) else {
            return Ok(false);
        };
        let file = self.top.join(path);
        if meta.is_symlink() {
            let target = disk::read_link(&file)?;
            return Ok(entry.is_link()
                && self.repo.hash_blob(target.as_os_str().as_encoded_bytes())? == entry.oid);
        }
        if entry.is_executable() != (disk::mode(meta) & 0o100 != 0) {
            return Ok(false);
        }
        if self.repo.hash_file(&file)? == entry.oid {
            return Ok(true);
        }
        Ok(disk::read(&file)? == Some(WorkTree(self.top).as_checked_out(path, entry)?))
    }
}
