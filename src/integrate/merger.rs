//! Merges that remember squashes.
//!
//! A squash does not advance git's merge base, so a line that landed conflicts with its own next
//! version, and a later deletion looks landed already. Each squash therefore pins the teammate's
//! tip, and a side that has the squash merges as a throwaway commit that has that tip too.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::by_hand::{self, Squash};
use crate::error::Result;
use crate::git::{Merged, Oid, Repo};
use crate::paths::RepoPath;
use crate::store::{Landing, State};

pub struct Merger<'a> {
    pub repo: &'a Repo,
    landings: &'a [Landing],
    by_hand: Vec<Squash>,
    known: Mutex<HashMap<(Oid, Oid), Merged>>,
}

impl<'a> Merger<'a> {
    pub fn new(repo: &'a Repo, state: &'a State) -> Merger<'a> {
        Merger { repo, landings: &state.landings, by_hand: by_hand::squashes(repo, state), known: Mutex::default() }
    }

    pub fn merge(&self, ours: Oid, theirs: Oid, lead: &Path) -> Result<Merged> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(merged) = known().get(&(ours, theirs)) {
            return Ok(merged.clone());
        }
        let merged = self.repo.merge(self.with_pins(ours, theirs)?, self.with_pins(theirs, ours)?, lead)?;
        known().insert((ours, theirs), merged.clone());
        Ok(merged)
    }

    /// A throwaway commit that holds both, conflict markers and all.
    pub fn join(&self, ours: Oid, theirs: Oid, lead: &Path) -> Result<(Oid, Merged)> {
        let merged = self.merge(ours, theirs, lead)?;
        Ok((self.repo.throwaway(merged.tree, &[ours, theirs])?, merged))
    }

    /// The paths at which merging `tip` would change `onto`, or conflict.
    pub fn added(&self, onto: Oid, tip: Oid, lead: &Path) -> Result<Vec<RepoPath>> {
        let merged = self.merge(onto, tip, lead)?;
        let changed = self.repo.changed_paths(onto, merged.tree)?;
        Ok(changed.into_iter().chain(merged.conflicts).collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// The pinned tips of the squashes that `commit` has and `other` lacks.
    ///
    /// A squash that both have is in their merge base already. Its pin would be a second, older
    /// base there, and would hide a change that was reverted and then made again.
    pub fn pins(&self, commit: Oid, other: Oid) -> Result<Vec<Oid>> {
        if self.landings.is_empty() && self.by_hand.is_empty() {
            return Ok(Vec::new());
        }
        let own = self.repo.commits_only_in(commit, &[other])?;
        let mut pins: Vec<Oid> =
            self.by_hand.iter().filter(|squash| own.contains(&squash.commit)).map(|squash| squash.tip).collect();
        for landing in self.landings.iter().filter(|_| !own.is_empty()) {
            if own.contains(&landing.commit) || self.has_rewritten(&own, landing.commit)? {
                pins.push(landing.tip);
            }
        }
        pins.sort();
        pins.dedup();
        Ok(pins)
    }

    /// An amend or a rebase keeps a commit's author date, and its change.
    fn has_rewritten(&self, commits: &[Oid], squash: Oid) -> Result<bool> {
        let Ok(date) = self.repo.author_date(squash) else { return Ok(false) };
        // What was squashed has the change too, and may be from the same second.
        let is_original = |commit: Oid| {
            let mut tips = self.landings.iter().filter(|landing| landing.commit == squash).map(|landing| landing.tip);
            tips.any(|tip| {
                [(tip, commit), (commit, tip)].iter().any(|&(a, b)| self.repo.contains(a, b).unwrap_or(false))
            })
        };
        let is_twin =
            |commit: &Oid| self.repo.author_date(*commit).is_ok_and(|other| other == date) && !is_original(*commit);
        for twin in commits.iter().copied().filter(is_twin) {
            let tree = self.repo.tree_of(twin)?;
            let beside = self.repo.throwaway(tree, &self.repo.parents(squash)?)?;
            let merged = self.repo.merge(beside, squash, &self.repo.common)?;
            if merged.tree == tree && merged.conflicts.is_empty() && !self.repo.contains(twin, squash)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn with_pins(&self, commit: Oid, other: Oid) -> Result<Oid> {
        match self.pins(commit, other)? {
            pins if pins.is_empty() => Ok(commit),
            pins => self.repo.throwaway(self.repo.tree_of(commit)?, &[&[commit], &pins[..]].concat()),
        }
    }
}
