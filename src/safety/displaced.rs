//! Keeps a ref to what a command displaces outside a removal: the commits that `undo` takes off a
//! branch, and staged versions that `--commit` replaces with newer ones.

use jiff::Timestamp;

use super::WorktreeStatus;
use crate::error::Result;
use crate::git::{Oid, RefChange, Repo};
use crate::paths::RepoPath;

/// The name of each ref below this starts with the time of its making.
const REFS: &str = "refs/teamtree/displaced/";

pub fn keep(repo: &Repo, commit: Oid) -> Result<()> {
    repo.change_refs([RefChange::Set(
        format!("{REFS}{}-{commit}", Timestamp::now().as_second()),
        commit,
    )])
}

/// Keeps a ref to the staged versions of these files that differ from what is on disk.
pub fn keep_staged(
    repo: &Repo,
    status: &WorktreeStatus,
    paths: &std::collections::BTreeSet<RepoPath>,
) -> Result<()> {
    let mut staged: Vec<_> = status.known_changes().iter().collect();
    staged.retain(|change| change.is_staged && change.is_unstaged && paths.contains(&change.path));
    let work_tree = status.teammate.work_tree();
    let on_disk = work_tree.hash_files(staged.iter().map(|change| &change.path))?;
    let mut displaced = Vec::new();
    for change in staged {
        let current = on_disk.get(&change.path).map(|entry| entry.oid);
        displaced.extend(change.blobs.iter().filter(|blob| Some(**blob) != current));
    }
    if displaced.is_empty() {
        return Ok(());
    }
    let tree = repo.bundle(&[], &displaced)?;
    keep(repo, repo.throwaway(tree, &[])?)
}

/// Lists the refs that were made up to a time, with their commits.
pub fn made_until(repo: &Repo, cutoff: Timestamp) -> Result<Vec<(String, Oid)>> {
    let second = |name: &str| {
        name.strip_prefix(REFS)?
            .split('-')
            .next()?
            .parse::<i64>()
            .ok()
    };
    let is_old =
        |(name, _): &(String, Oid)| second(name).is_some_and(|second| second <= cutoff.as_second());
    Ok(repo.refs_under(REFS)?.into_iter().filter(is_old).collect())
}
