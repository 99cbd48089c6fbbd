//! Keeps a ref to what a command displaces outside a removal: the commits that `undo` takes off a
//! branch, and staged versions that `--commit` replaces with newer ones.

use jiff::Timestamp;

use super::WorktreeStatus;
use crate::error::Result;
use crate::git::{Oid, RefChange, Repo};
use crate::paths::RepoPath;

/// Each name starts with the time of its making.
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
    let staged = || {
        status
            .known_changes()
            .iter()
            .filter(|change| change.is_staged && change.is_unstaged && paths.contains(&change.path))
    };
    let on_disk = status
        .mate
        .work_tree()
        .hash_files(staged().map(|change| &change.path))?;
    let is_displaced =
        |path: &RepoPath, blob: Oid| on_disk.get(path).is_none_or(|entry| entry.oid != blob);
    let displaced: Vec<Oid> = staged()
        .flat_map(|change| {
            change
                .blobs
                .iter()
                .copied()
                .filter(|blob| is_displaced(&change.path, *blob))
        })
        .collect();
    if displaced.is_empty() {
        Ok(())
    } else {
        keep(repo, repo.throwaway(repo.bundle(&[], &displaced)?, &[])?)
    }
}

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
