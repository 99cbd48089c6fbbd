//! The two folders that a checkout writes to.

use std::path::PathBuf;
use std::time::SystemTime;

use crate::git::{Oid, first_index};
use crate::store::Worktree;
use crate::team::WorktreeGitDir;

/// A worktree that is being filled: the folder for its files, and git's folder for it.
#[derive(Clone)]
pub struct Site<'a> {
    pub worktree: &'a Worktree,
    pub git_dir: WorktreeGitDir,
    /// The files that are written get this mtime.
    pub mtime: SystemTime,
}

impl Site<'_> {
    pub fn index_file(&self) -> PathBuf {
        self.git_dir.path.join("index")
    }

    pub fn keep_first_index(&self, commit: Oid) {
        first_index::keep(&self.git_dir.path, commit);
    }
}
