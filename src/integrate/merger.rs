//! Merges outside every checkout, which take squashes into account and are each worked out once.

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
    pub(super) landings: &'a [Landing],
    pub(super) by_hand: Vec<Squash>,
    known: Mutex<HashMap<(Oid, Oid), Merged>>,
}

impl<'a> Merger<'a> {
    pub fn new(repo: &'a Repo, state: &'a State) -> Merger<'a> {
        Merger {
            repo,
            landings: &state.ledger,
            by_hand: by_hand::squashes(repo, state),
            known: Mutex::default(),
        }
    }

    pub fn merge(&self, ours: Oid, theirs: Oid, lead: &Path) -> Result<Merged> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(merged) = known().get(&(ours, theirs)) {
            return Ok(merged.clone());
        }
        let mut sides = [self.with_pins(ours, theirs)?, self.with_pins(theirs, ours)?];
        if let Some(base) = self.joined_bases(sides, lead)? {
            sides = [
                self.repo.graft(sides[0], &[base])?,
                self.repo.graft(sides[1], &[base])?,
            ];
        }
        let merged = self.repo.merge(sides[0], sides[1], lead)?;
        known().insert((ours, theirs), merged.clone());
        Ok(merged)
    }

    /// Git would merge several merge bases into one, and would do that without the pins.
    fn joined_bases(&self, [ours, theirs]: [Oid; 2], lead: &Path) -> Result<Option<Oid>> {
        let bases = if self.has_squashes() {
            self.repo.merge_bases(ours, theirs)?
        } else {
            Vec::new()
        };
        let [first, _, ..] = bases[..] else {
            return Ok(None);
        };
        bases[1..]
            .iter()
            .try_fold(first, |joined, base| Ok(self.join(joined, *base, lead)?.0))
            .map(Some)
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
        Ok(changed
            .into_iter()
            .chain(merged.conflicts)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect())
    }
}
