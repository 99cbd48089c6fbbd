//! The two folders that a checkout writes to.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::git::Oid;
use crate::workspace::Admin;

/// A worktree that is being filled: the folder for its files, and git's folder for it.
pub struct Site<'a> {
    pub top: &'a Path,
    pub admin: Admin,
    /// The files that are written get this date.
    pub date: SystemTime,
    /// Whether it holds the spare of its own path, whose files keep their dates.
    pub is_warm: bool,
}

impl Site<'_> {
    pub fn index_file(&self) -> PathBuf {
        self.admin.0.join("index")
    }

    /// Gives the finished index a second name. Git replaces an index and never edits it, so the
    /// second name goes on showing what the checkout wrote.
    pub fn keep_first_index(&self, commit: Oid) {
        // A file system without hard links only loses the short cuts that this allows.
        let _ = std::fs::hard_link(self.index_file(), self.admin.first_index(commit));
    }
}
