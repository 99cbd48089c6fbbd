//! Proves, file by file, that a checkout would give back what a worktree has.
//!
//! Git calls a file unmodified in many cases where it is not: a filter strips a notebook's output,
//! `core.autocrlf` evens out line endings, `core.fileMode` hides a mode. So a file counts as committed
//! only with one of these proofs:
//!
//! - It is the very file that teamtree checked out. Its inode and its time of change, which no
//!   program can set, are the same to the nanosecond.
//! - Its bytes and its mode are those that a checkout of HEAD would write.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::Kind;
use crate::error::Result;
use crate::git::index::{Index, Stat};
use crate::git::{Entry, Oid, Repo, WorkTree, first_index};
use crate::paths::RepoPath;
use crate::system::disk::{self, FsTime};
use crate::system::stat;

/// What one repository tracks: the worktree's own, or a submodule's.
pub(super) struct Tracked<'a> {
    repo: &'a Repo,
    /// The way from the worktree's top to this repository's. All paths start at the worktree's top.
    pub prefix: RepoPath,
    top: PathBuf,
    git_dir: &'a Path,
    head: Oid,
    first_checkout: Option<FirstCheckout>,
    /// The mode that the umask gives a new folder.
    new_mode: u32,
}

struct FirstCheckout {
    index: Index,
    finished: FsTime,
    /// The paths that commits have changed since.
    changed: Vec<RepoPath>,
}

/// What a commit has in the place of a folder on disk.
#[derive(PartialEq, Eq)]
pub(super) enum InCommit {
    Folder,
    Submodule,
    NoFolder,
}

impl<'a> Tracked<'a> {
    pub fn new(
        repo: &'a Repo,
        worktree: &Path,
        prefix: RepoPath,
        git_dir: &'a Path,
        head: Oid,
    ) -> Result<Tracked<'a>> {
        let mut first_checkout = None;
        if let Some(commit) = first_index::find(git_dir)?
            && let Ok(changed) = repo.changed_paths(commit, head)
            && let file = first_index::path(git_dir, commit)
            && let Some(index) = Index::read(&file, head.width())?
            && let Some(meta) = disk::metadata(&file)?
        {
            let finished = FsTime::of_write(&meta);
            first_checkout = Some(FirstCheckout {
                index,
                finished,
                changed,
            });
        }
        let top = worktree.join(&prefix);
        Ok(Tracked {
            new_mode: disk::metadata(&top)?.map_or(0, |meta| disk::mode(&meta) & 0o777),
            repo,
            prefix,
            top,
            git_dir,
            head,
            first_checkout,
        })
    }

    fn own_path(&self, path: &RepoPath) -> RepoPath {
        match self.prefix.as_bytes().len() {
            0 => path.clone(),
            length => RepoPath::new(&path.as_bytes()[length + 1..]),
        }
    }

    /// A folder whose tree cannot be read is taken for an untracked one, and so is rescued.
    pub fn folder(&self, path: &RepoPath) -> InCommit {
        if let Some(first) = &self.first_checkout
            && first.changed.is_empty()
            && first.index.has_folder(path.as_bytes())
        {
            return InCommit::Folder;
        }
        match self.repo.entry(self.head, &self.own_path(path)) {
            Ok(Some(entry)) if entry.is_folder() => InCommit::Folder,
            Ok(Some(entry)) if entry.is_submodule() => InCommit::Submodule,
            _ => InCommit::NoFolder,
        }
    }

    /// Tells whether a tracked folder has its usual mode, and was not away since the checkout.
    ///
    /// After `mv src.bak src`, the files are older than what was built from the folder in between.
    pub fn has_stayed_in_place(&self, folder: &Metadata) -> bool {
        let first = self.first_checkout.as_ref();
        let since = first.map_or(FsTime::EVER, |first| first.finished);
        disk::mode(folder) & 0o777 == self.new_mode && !stat::was_moved_since(folder, since)
    }

    /// Tells whether this is the very file that was checked out, with no commit to it since.
    pub fn is_untouched(&self, path: &RepoPath, meta: &Metadata) -> bool {
        self.first_checkout.as_ref().is_some_and(|first| {
            first.index.has_unchanged(path.as_bytes(), Stat::of(meta))
                && first.changed.binary_search(path).is_err()
        })
    }

    /// Tells the kind of a file by its content. It returns `None` if the commit has no such file.
    pub fn kind_of(&self, path: &RepoPath, meta: &Metadata) -> Result<Option<Kind>> {
        let path = self.own_path(path);
        let Some(entry) = self.repo.file_entry(self.head, &path)? else {
            return Ok(None);
        };
        if !self.is_as_checked_out(&path, meta, entry)? {
            return Ok(Some(Kind::Edit));
        }
        let usual_mode = self.new_mode & if entry.is_executable() { 0o777 } else { 0o666 };
        let is_reusable = meta.is_file()
            && disk::mode(meta) == usual_mode
            && stat::nlink(meta) == 1
            && !stat::was_moved_since(meta, FsTime::EVER);
        Ok(Some(Kind::Committed { is_reusable }))
    }

    fn is_as_checked_out(&self, path: &RepoPath, meta: &Metadata, entry: Entry) -> Result<bool> {
        let file = self.top.join(path);
        if meta.is_symlink() {
            let target = disk::read_link(&file)?;
            return Ok(entry.is_link()
                && self.repo.hash_blob(target.as_os_str().as_encoded_bytes())? == entry.oid);
        }
        if entry.is_submodule() || entry.is_executable() != stat::is_executable(meta) {
            return Ok(false);
        }
        if self.repo.hash_file(&file)? == entry.oid {
            return Ok(true);
        }
        let converted = WorkTree(&self.top).as_checked_out(self.git_dir, path, entry)?;
        Ok(disk::read(&file)? == Some(converted))
    }
}
