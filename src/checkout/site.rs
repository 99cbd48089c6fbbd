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
    pub admin: WorktreeGitDir,
    /// The files that are written get this date.
    pub date: SystemTime,
}

impl Site<'_> {
    pub fn index_file(&self) -> PathBuf {
        self.admin.0.join("index")
    }

    pub fn keep_first_index(&self, commit: Oid) {
        first_index::keep(&self.admin.0, commit);
    }
}
