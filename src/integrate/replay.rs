//! Makes commits again on another base, as a rebase does, but outside every checkout.
//!
//! The tree that the commits must lead to is known beforehand, from a merge. A rebase can conflict
//! where that merge does not, as when the teammate has resolved a conflict in a merge commit. Such
//! a file gets its final version early, and the last commit makes up for whatever else is missing.

use std::path::Path;

use super::Merger;
use crate::error::Result;
use crate::git::{Oid, WorkTree};
use crate::store::Teammate;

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
        let picked = picked.settled_as_in(repo, tree)?;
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

/// Joins the `bases`, and replays a teammate's commits on top, so that they lead to `tree`. If the
/// commits add nothing there, one with this `message` does.
pub fn restack(
    merger: &Merger,
    teammate: &Teammate,
    bases: &[Oid],
    commits: &[Oid],
    tree: Oid,
    message: &str,
) -> Result<Oid> {
    let repo = merger.repo;
    let commit = |tree, parents: &[Oid], message: &str| {
        repo.commit(
            teammate.work_tree(),
            tree,
            parents,
            &format!("{}\n", message.trim_end()),
        )
    };
    let mut onto = bases[0];
    for &base in bases {
        if repo.contains(base, onto)? {
            onto = base;
        } else if !merger.holds(onto, base)? {
            let merged = merger
                .merge(onto, base, &teammate.lead)?
                .settled_as_in(repo, tree)?;
            onto = commit(
                merged,
                &[onto, base],
                &format!("Merge into {}", teammate.branch()),
            )?;
        }
    }
    match replay(merger, &teammate.path, commits, onto, tree)? {
        Some(tip) => Ok(tip),
        None => commit(tree, &[onto], message),
    }
}
