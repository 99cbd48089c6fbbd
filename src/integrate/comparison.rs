//! What `doubt` has found out about a branch, and how an answer to it is written into a commit.

use crate::git::Oid;
use crate::paths::RepoPath;

pub(super) const TRAILER: &str = "Teamtree-Decided: ";

/// A merge whose result depends on the reading.
#[derive(Clone, Debug)]
pub struct Doubt {
    /// The files whose result differs.
    pub paths: Vec<RepoPath>,
    /// Whether changes are involved that the target or another teammate has dropped.
    pub is_about_dropped: bool,
    /// The commit that gives the doubt, for the user to look at.
    pub commit: Oid,
    /// The merge base and the target's side if the changes had landed.
    pub(super) base: Oid,
    pub(super) ours: Oid,
}

/// What comparing the two readings has shown.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    pub doubt: Option<Doubt>,
    /// A commit of the target that provably had all of the teammate's work.
    pub landed_in: Option<Oid>,
    /// The commits that the target has dropped and of which the branch has copies.
    pub dropped_copies: Vec<Oid>,
    /// Whether the branch holds withdrawn commits about which no sync has decided yet.
    pub has_undecided_withdrawn: bool,
}

/// Writes the lines of a commit message that record a decision about these commits.
pub fn trailers(commits: &[Oid]) -> String {
    commits
        .iter()
        .map(|commit| format!("{TRAILER}{commit}\n"))
        .collect()
}
