//! Merges that touch no checkout, and whose merge base takes some links into account.
//!
//! ```text
//! main      A---S---T    With the link "S holds C", the merge base of T and D is C, and not A.
//!            \
//! teammate    B---C---D
//! ```
//!
//! Only the base is ever made up. Both sides keep the files that they really have.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::regenerate::Rules;
use crate::error::Result;
use crate::git::{Grafts, Merged, Oid, Repo};
use crate::paths::RepoPath;
use crate::store::State;

/// Works out merges of commits. A merger and its clones share one cache of results.
#[derive(Clone)]
pub struct Merger<'a> {
    pub repo: &'a Repo,
    pub regenerate: Rules<'a>,
    /// The links, as further parents. Only `links` adds to them.
    pub(super) grafts: Grafts,
    /// The merges so far, by the trees of the base, of ours and of theirs.
    cache: Arc<Mutex<HashMap<[Oid; 3], Merged>>>,
}

impl<'a> Merger<'a> {
    /// Makes a merger that knows of no link.
    pub fn new(repo: &'a Repo, state: &'a State) -> Merger<'a> {
        Merger {
            repo,
            regenerate: Rules::of(state),
            grafts: Grafts::default(),
            cache: Arc::default(),
        }
    }

    /// Returns a merger that merges as plain git does.
    pub fn without_links(&self) -> Merger<'a> {
        Merger {
            grafts: Grafts::default(),
            ..self.clone()
        }
    }

    /// Finds the merge bases of two commits.
    pub fn bases(&self, ours: Oid, theirs: Oid) -> Result<Vec<Oid>> {
        self.repo.merge_bases_under(&self.grafts, ours, theirs)
    }

    /// Tells whether `commit` is in the history of `tip`, by descent or through a link.
    pub fn holds(&self, tip: Oid, commit: Oid) -> Result<bool> {
        Ok(tip == commit || self.bases(tip, commit)?.contains(&commit))
    }

    /// Lists the commits that any of `tips` holds and none of `others` does, parents first.
    pub fn between(&self, tips: &[Oid], others: &[Oid]) -> Result<Vec<Oid>> {
        self.repo.commits_between_under(&self.grafts, tips, others)
    }

    /// Picks those of the commits that none of `holders` holds.
    pub fn not_held(&self, commits: &[Oid], holders: &[Oid]) -> Result<Vec<Oid>> {
        let free: HashSet<Oid> = self.between(commits, holders)?.into_iter().collect();
        Ok(commits
            .iter()
            .copied()
            .filter(|commit| free.contains(commit))
            .collect())
    }

    /// Returns the one commit from which a merge of these two starts.
    pub fn base(&self, ours: Oid, theirs: Oid, lead: &Path) -> Result<Oid> {
        let base = self.join_all(&self.bases(ours, theirs)?, lead)?;
        base.ok_or_else(|| self.repo.unrelated(ours, theirs))
    }

    /// Merges two commits under the attributes of `ours`. Merge drivers see the files of `lead`.
    pub fn merge(&self, ours: Oid, theirs: Oid, lead: &Path) -> Result<Merged> {
        self.merge_from(self.base(ours, theirs, lead)?, ours, theirs, lead)
    }

    /// Merges the files of two commits as if `base` were their only common ancestor.
    pub fn merge_from(&self, base: Oid, ours: Oid, theirs: Oid, lead: &Path) -> Result<Merged> {
        let repo = self.repo;
        let trees = [
            repo.tree_of(base)?,
            repo.tree_of(ours)?,
            repo.tree_of(theirs)?,
        ];
        let cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(merged) = cache().get(&trees) {
            return Ok(merged.clone());
        }
        let mut merged = repo.merge(trees, lead)?;
        if !self.regenerate.is_empty() {
            self.regenerate.set_aside(repo, &mut merged, trees, lead)?;
        }
        cache().insert(trees, merged.clone());
        Ok(merged)
    }

    /// Makes a throwaway commit that holds both, conflict markers and all.
    pub fn join(&self, ours: Oid, theirs: Oid, lead: &Path) -> Result<(Oid, Merged)> {
        let merged = self.merge(ours, theirs, lead)?;
        Ok((self.repo.throwaway(merged.tree, &[ours, theirs])?, merged))
    }

    /// Makes one commit that holds all of these, unless there are none.
    pub fn join_all(&self, commits: &[Oid], lead: &Path) -> Result<Option<Oid>> {
        let Some((&first, rest)) = commits.split_first() else {
            return Ok(None);
        };
        let mut joined = first;
        for &commit in rest {
            if self.holds(commit, joined)? {
                joined = commit;
            } else if !self.holds(joined, commit)? {
                (joined, _) = self.join(joined, commit, lead)?;
            }
        }
        Ok(Some(joined))
    }

    /// Lists the paths at which merging `tip` would change `onto`, or conflict.
    pub fn paths_changed_by_merging(
        &self,
        onto: Oid,
        tip: Oid,
        lead: &Path,
    ) -> Result<Vec<RepoPath>> {
        let merged = self.merge(onto, tip, lead)?;
        let mut paths: BTreeSet<RepoPath> = self
            .repo
            .changed_paths(onto, merged.tree)?
            .into_iter()
            .collect();
        paths.extend(merged.conflicts);
        paths.extend(merged.to_regenerate.paths());
        Ok(paths.into_iter().collect())
    }

    /// Tells whether `onto` has all changes of `tip` already. Unrelated commits have none in common.
    pub fn adds_nothing(&self, onto: Oid, tip: Oid, lead: &Path) -> Result<bool> {
        let Some(base) = self.join_all(&self.bases(onto, tip)?, lead)? else {
            return Ok(false);
        };
        let differing = self.repo.changed_paths(onto, tip)?;
        let changed = self.repo.changed_paths(base, tip)?;
        let has_same_files = changed
            .iter()
            .all(|path| differing.binary_search(path).is_err());
        Ok(has_same_files || self.paths_changed_by_merging(onto, tip, lead)?.is_empty())
    }
}
