//! The uncommitted changes of a work tree, as plain data.

use super::Oid;
use crate::paths::RepoPath;

/// What kind of path an uncommitted change is to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Tracked,
    Untracked,
    /// An untracked folder that is a repository of its own.
    Repository,
    Submodule,
    /// In conflict.
    Unmerged,
}

/// An uncommitted change to one path.
#[derive(Clone, Debug)]
pub struct Change {
    pub path: RepoPath,
    pub kind: ChangeKind,
    pub is_staged: bool,
    /// `git add` would change its entry. Edits inside a submodule would not.
    pub is_unstaged: bool,
    /// Content that may exist only in the index.
    pub blobs: Vec<Oid>,
}
