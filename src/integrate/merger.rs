//! Merges that touch no checkout and that know of the squashes in the ledger.
//!
//! ```text
//! main      A---S---T    The ledger says that S holds the work up to C. So T enters the merge as
//!            \           a throwaway commit with T's files and the parents T and C, and git finds
//! teammate    B---C---D  the merge base C by itself.
//! ```

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::regenerate::Rules;
use crate::error::Result;
use crate::git::{Merged, Oid, Repo};
use crate::paths::RepoPath;
use crate::store::{Evidence, Landing, State};

/// Works out merges of commits, each of them once.
pub struct Merger<'a> {
    pub repo: &'a Repo,
    pub regenerate: Rules<'a>,
    /// For each commit in the ledger, the tips that it holds without descending from them.
    squashed: HashMap<Oid, Vec<Oid>>,
    /// Commits that two teammates made apart, each with the commit that one of them made next.
    coincidences: Mutex<Vec<(Oid, Oid)>>,
    known: Mutex<HashMap<(Oid, Oid), Merged>>,
}

impl<'a> Merger<'a> {
    /// Makes a merger. The `observed` landings count as if the state's ledger had them.
    pub fn new(repo: &'a Repo, state: &'a State, observed: &[Landing]) -> Merger<'a> {
        let mut squashed: HashMap<Oid, Vec<Oid>> = HashMap::new();
        for landing in state.ledger.iter().chain(observed) {
            if landing.evidence != Evidence::Merged {
                squashed
                    .entry(landing.commit)
                    .or_default()
                    .push(landing.tip);
            }
        }
        Merger {
            repo,
            regenerate: Rules::of(state),
            squashed,
            coincidences: Mutex::default(),
            known: Mutex::default(),
        }
    }

    /// Notes that the teammate who made `next` made its parent too, apart from another teammate.
    ///
    /// The same change on the same parent, by one user in one second, gives the same commit id. Git
    /// takes that for shared history, so one teammate's revert would erase the other's change.
    pub fn note_coincidence(&self, commit: Oid, next: Oid) {
        self.coincidences().push((commit, next));
    }

    /// Lists the commits that two teammates are known to have made apart.
    pub fn coinciding_commits(&self) -> Vec<Oid> {
        self.coincidences()
            .iter()
            .map(|(commit, _)| *commit)
            .collect()
    }

    fn coincidences(&self) -> MutexGuard<'_, Vec<(Oid, Oid)>> {
        self.coincidences
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Merges two commits under the attributes of `ours`. Merge drivers see the files of `lead`.
    pub fn merge(&self, ours: Oid, theirs: Oid, lead: &Path) -> Result<Merged> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(merged) = known().get(&(ours, theirs)) {
            return Ok(merged.clone());
        }
        let merged = if self.squashed.is_empty()
            && self.regenerate.is_empty()
            && self.coincidences().is_empty()
        {
            self.repo.merge(ours, theirs, lead)?
        } else {
            // Git would join several merge bases by itself, but without the ledger.
            let bases = self.bases(ours, theirs)?;
            let base = self.join_all(&bases, lead)?;
            let base = base.ok_or_else(|| self.repo.unrelated(ours, theirs))?;
            self.merge_from(base, ours, theirs, lead)?
        };
        known().insert((ours, theirs), merged.clone());
        Ok(merged)
    }

    /// Merges the files of two commits as if `base` were their only common ancestor.
    pub fn merge_from(&self, base: Oid, ours: Oid, theirs: Oid, lead: &Path) -> Result<Merged> {
        let repo = self.repo;
        let root = repo.throwaway(repo.tree_of(base)?, &[])?;
        let child = |commit| repo.throwaway(repo.tree_of(commit)?, &[root]);
        if repo.tree_of(base)? == repo.tree_of(theirs)? {
            return Ok(Merged::clean(repo.tree_of(ours)?));
        }
        let mut merged = repo.merge(child(ours)?, child(theirs)?, lead)?;
        if !self.regenerate.is_empty() {
            self.regenerate
                .set_aside(repo, &mut merged, [base, ours, theirs], lead)?;
        }
        Ok(merged)
    }

    /// Finds the merge bases of two commits, with squashed tips counted as ancestors.
    pub fn bases(&self, ours: Oid, theirs: Oid) -> Result<Vec<Oid>> {
        let repo = self.repo;
        let mut bases = repo.merge_bases(
            self.with_squashed(ours, theirs)?,
            self.with_squashed(theirs, ours)?,
        )?;
        let coincidences = self.coincidences().clone();
        for (commit, next) in coincidences {
            if bases == [commit] && repo.contains(ours, next)? != repo.contains(theirs, next)? {
                bases = repo.parents(commit)?;
            }
        }
        Ok(bases)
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
            if !self.repo.contains(joined, commit)? {
                joined = self.join(joined, commit, lead)?.0;
            }
        }
        Ok(Some(joined))
    }

    /// Lists the paths at which merging `tip` would change `onto`, or conflict.
    pub fn added(&self, onto: Oid, tip: Oid, lead: &Path) -> Result<Vec<RepoPath>> {
        let merged = self.merge(onto, tip, lead)?;
        let mut paths = BTreeSet::from_iter(self.repo.changed_paths(onto, merged.tree)?);
        paths.extend(merged.conflicts);
        paths.extend(merged.to_regenerate);
        Ok(paths.into_iter().collect())
    }

    /// Tells whether `commit` is in the history of `tip`, by descent or through a squash.
    pub fn holds(&self, tip: Oid, commit: Oid) -> Result<bool> {
        self.repo.contains(self.with_squashed(tip, commit)?, commit)
    }

    /// Returns the commit as it must enter a merge with `other`.
    pub fn with_squashed(&self, commit: Oid, other: Oid) -> Result<Oid> {
        let tips = self.squashed_tips(commit, other)?;
        if tips.is_empty() {
            Ok(commit)
        } else {
            self.repo.graft(commit, &tips)
        }
    }

    /// Lists the tips of the squashes that `commit` has and `other` lacks.
    ///
    /// A squash that both have is in their merge base already. Its tip would be a second, older
    /// base there, and would hide a change that was reverted and then made again.
    pub fn squashed_tips(&self, commit: Oid, other: Oid) -> Result<Vec<Oid>> {
        if self.squashed.is_empty() {
            return Ok(Vec::new());
        }
        let own: HashSet<Oid> = self
            .repo
            .commits_only_in(commit, &[other])?
            .into_iter()
            .collect();
        let tips = own
            .iter()
            .filter_map(|commit| self.squashed.get(commit))
            .flatten();
        // Git has collected a tip only if no branch had it any more.
        let existing: BTreeSet<Oid> = tips
            .copied()
            .filter(|tip| self.repo.has_commit(*tip))
            .collect();
        Ok(existing.into_iter().collect())
    }
}
