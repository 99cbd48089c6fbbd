//! Takes paths out of a commit that is about to be made.

use std::path::Path;

use super::{Oid, WorkTree};
use crate::error::Result;
use crate::paths::RepoPath;

impl WorkTree<'_> {
    /// Sets the entries of these paths back to those of `head`, and leaves the files alone.
    ///
    /// `index` is the file that git gave to a hook, if that is not the usual one.
    pub fn unstage(self, index: Option<&Path>, head: Oid, paths: &[RepoPath]) -> Result<()> {
        // Without any path, `git reset` would unstage everything.
        if paths.is_empty() {
            return Ok(());
        }
        let mut git = self.git().env("GIT_LITERAL_PATHSPECS", "1");
        if let Some(index) = index {
            git = git.env("GIT_INDEX_FILE", index);
        }
        git.args([
            "reset",
            "--quiet",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ])
        .arg(head.to_string())
        .paths(paths)
        .run()
    }
}
