//! Makes commits again on another base, as a rebase does, but outside every checkout.
//!
//! The tree that the commits must lead to is known beforehand, from a merge. A rebase can conflict
//! where that merge does not, as when the teammate has resolved a conflict in a merge commit. Such
//! a file gets its final version early, and the last commit makes up for whatever else is missing.

use std::collections::BTreeMap;
use std::path::Path;

use super::Merger;
use crate::error::Result;
use crate::git::{Oid, WorkTree};

/// Replays the commits that are no merges, each with its author and message, and returns the tip.
/// There is none if the commits add nothing to `onto`, although `tree` differs from its tree.
pub fn replay(
    merger: &Merger,
    checkout: &Path,
    commits: &[Oid],
    onto: Oid,
    tree: Oid,
) -> Result<Option<Oid>> {
    let repo = merger.repo;
    let mut tip = onto;
    for &commit in commits {
        let [parent] = repo.parents(commit)?[..] else {
            continue;
        };
        if parent == tip {
            tip = commit;
            continue;
        }
        let picked = merger.merge_from(parent, tip, commit, checkout)?;
        let mut final_versions = BTreeMap::new();
        for path in picked.conflicts.into_iter().chain(picked.to_regenerate) {
            let version = repo.file_entry(tree, &path)?;
            final_versions.insert(path, version);
        }
        let picked = repo.with_entries(picked.tree, &final_versions)?;
        let was_empty = repo.tree_of(parent)? == repo.tree_of(commit)?;
        if was_empty || picked != repo.tree_of(tip)? {
            tip = repo.copy_commit(WorkTree(checkout), commit, picked, &[tip])?;
        }
    }
    if repo.tree_of(tip)? == tree {
        Ok(Some(tip))
    } else if tip == onto {
        Ok(None)
    } else {
        let amended = repo.copy_commit(WorkTree(checkout), tip, tree, &repo.parents(tip)?)?;
        Ok(Some(amended))
    }
}
