//! Tells which files a branch has renamed, as `git diff --find-renames` does.

use git2::{Delta, DiffFindOptions, DiffOptions};

use super::objects::peel;
use super::{Oid, Repo};
use crate::error::Result;
use crate::paths::RepoPath;

/// A file that has moved, with or without a change.
pub struct Rename {
    pub from: RepoPath,
    pub to: RepoPath,
}

impl Repo {
    /// Lists the files that have moved between two commits.
    pub fn renames(&self, old: Oid, new: Oid) -> Result<Vec<Rename>> {
        let changed = self.changed_paths(old, new)?;
        if changed.is_empty() {
            return Ok(Vec::new());
        }
        // Without a list of paths, libgit2 would read all of both trees.
        let mut options = DiffOptions::new();
        options.disable_pathspec_match(true);
        for path in &changed {
            options.pathspec(path.as_bytes())?;
        }
        let libgit2 = self.libgit2();
        let (old, new) = (peel(&libgit2, old)?, peel(&libgit2, new)?);
        let mut diff = libgit2.diff_tree_to_tree(Some(&old), Some(&new), Some(&mut options))?;
        diff.find_similar(Some(DiffFindOptions::new().renames(true)))?;
        let mut renames = Vec::new();
        for delta in diff.deltas() {
            if delta.status() == Delta::Renamed
                && let Some(from) = delta.old_file().path_bytes()
                && let Some(to) = delta.new_file().path_bytes()
            {
                renames.push(Rename {
                    from: RepoPath::new(from),
                    to: RepoPath::new(to),
                });
            }
        }
        Ok(renames)
    }
}
