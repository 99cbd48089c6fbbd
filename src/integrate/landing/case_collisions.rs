//! Stops a merge that would add a name which the lead's disk cannot tell from another.
//!
//! ```text
//! api adds docs/Notes.md
//! web adds docs/notes.md
//! ```
//!
//! Git merges these without a conflict, but a Mac has room for only one of them. The lead checkout
//! would show an edit that nobody made, and its next commit would overwrite the other file.
//! A pair that the target or its upstream has already is not the teammates' doing, and passes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::paths::RepoPath;
use crate::problem::CaseProblem;
use crate::spelling::Case;
use crate::store::Teammate;

/// Refuses those of a teammate's changed `paths` that have a case collision in the tree `merged`.
///
/// A name that one of the `earlier` commits has is not new.
pub fn check(
    repo: &Repo,
    teammate: &Teammate,
    paths: &[RepoPath],
    earlier: &[Oid],
    merged: Oid,
) -> Result<()> {
    let case = repo.case_in(&teammate.lead)?;
    if case == Case::Sensitive {
        return Ok(());
    }
    let mut added = BTreeSet::new();
    for name in with_folders(paths) {
        if !any_has(repo, earlier, &name)? && any_has(repo, &[merged], &name)? {
            added.insert(name);
        }
    }
    if added.is_empty() {
        return Ok(());
    }
    let pairs = find_collisions(&added, &repo.files(merged)?, case);
    if pairs.is_empty() {
        return Ok(());
    }
    Err(CaseProblem::TwinNames {
        name: &teammate.name,
        git: teammate.git_command(),
        pairs: &pairs,
    }
    .into())
}

fn any_has(repo: &Repo, trees: &[Oid], name: &RepoPath) -> Result<bool> {
    for tree in trees {
        if repo.entry(*tree, name)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn with_folders(files: &[RepoPath]) -> BTreeSet<RepoPath> {
    let folders = files.iter().flat_map(RepoPath::folders);
    folders.chain(files.iter().cloned()).collect()
}

/// Pairs each added name with a file or folder whose name collides with it, if there is one.
fn find_collisions(
    added: &BTreeSet<RepoPath>,
    files: &[RepoPath],
    case: Case,
) -> Vec<(RepoPath, RepoPath)> {
    let by_key: HashMap<_, _> = added
        .iter()
        .map(|name| (case.path_key(name), name))
        .collect();
    let mut pairs = BTreeMap::new();
    for other in with_folders(files) {
        let Some(&new) = by_key.get(&case.path_key(&other)) else {
            continue;
        };
        // Renaming a folder mends all that is in it.
        let is_covered = new.folders().any(|folder| pairs.contains_key(&folder));
        if *new != other && !is_covered {
            pairs.insert(new.clone(), other);
        }
    }
    pairs.into_iter().collect()
}
