//! Giving git the history that a squash leaves out.
//!
//! A squash does not advance git's merge base, so a line that landed conflicts with its own next
//! version, and a later deletion looks landed already. Each squash therefore pins the teammate's
//! tip, and a side that has the squash merges as a throwaway commit that has that tip too.

use jiff::Timestamp;

use super::Merger;
use super::by_hand::Squash;
use crate::error::Result;
use crate::git::{Oid, RefChange};
use crate::store::{Landing, Store, Teammate};

impl Merger<'_> {
    /// The commit as it must enter a merge with `other`.
    pub fn with_pins(&self, commit: Oid, other: Oid) -> Result<Oid> {
        match self.pins(commit, other)? {
            pins if pins.is_empty() => Ok(commit),
            pins => self.repo.graft(commit, &pins),
        }
    }

    /// The pinned tips of the squashes that `commit` has and `other` lacks.
    ///
    /// A squash that both have is in their merge base already. Its pin would be a second, older
    /// base there, and would hide a change that was reverted and then made again.
    pub fn pins(&self, commit: Oid, other: Oid) -> Result<Vec<Oid>> {
        if !self.has_squashes() {
            return Ok(Vec::new());
        }
        let own = self.repo.commits_only_in(commit, &[other])?;
        let mut pins: Vec<Oid> = self
            .by_hand
            .iter()
            .filter(|squash| own.contains(&squash.commit))
            .map(|squash| squash.tip)
            .collect();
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
        let repo = self.repo;
        let Ok(date) = repo.author_date(squash) else {
            return Ok(false);
        };
        for &twin in commits
            .iter()
            .filter(|commit| repo.author_date(**commit).is_ok_and(|other| other == date))
        {
            // `--commit` gives teammates' own commits that date too.
            let touched = repo.touched_by(twin)?;
            if !repo
                .touched_by(squash)?
                .iter()
                .all(|path| touched.contains(path))
                || self.is_squashed_in(squash, twin)
            {
                continue;
            }
            let tree = repo.tree_of(twin)?;
            let merged = repo.merge(
                repo.throwaway(tree, &repo.parents(squash)?)?,
                squash,
                &repo.common,
            )?;
            if merged.tree == tree && merged.conflicts.is_empty() && !repo.contains(twin, squash)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the commit is on a branch that went into the squash.
    fn is_squashed_in(&self, squash: Oid, commit: Oid) -> bool {
        let contains = |tip, commit| self.repo.contains(tip, commit).unwrap_or(false);
        let mut landings = self
            .landings
            .iter()
            .filter(|landing| landing.commit == squash);
        landings.any(|landing| contains(landing.tip, commit) || contains(commit, landing.tip))
    }

    pub(super) fn has_squashes(&self) -> bool {
        !self.landings.is_empty() || !self.by_hand.is_empty()
    }

    /// Records the teammate's squashes by hand, which cannot be found once it has synced, landed or gone.
    pub fn remember(&self, store: &Store, mate: &Teammate) -> Result<()> {
        let is_known = |squash: &Squash| {
            self.landings
                .iter()
                .any(|known| known.commit == squash.commit)
        };
        let found = self
            .by_hand
            .iter()
            .filter(|squash| squash.mate == mate.id && !is_known(squash));
        let new: Vec<Landing> = found
            .map(|squash| self.pin(squash.tip, squash.commit))
            .collect::<Result<_>>()?;
        if new.is_empty() {
            return Ok(());
        }
        store.update(|state| {
            state.ledger.extend(new);
            Ok(())
        })
    }

    /// Keeps a squashed tip alive, and the squash too, by which a rewritten one is recognised.
    pub fn pin(&self, tip: Oid, commit: Oid) -> Result<Landing> {
        let landing = Landing {
            teammate: None,
            target: None,
            evidence: crate::store::Evidence::Copied,
            tip,
            commit,
            time: Timestamp::now(),
        };
        self.repo.change_refs([RefChange::Set(
            landing.ref_name(),
            self.repo.tie(&[tip, commit])?,
        )])?;
        Ok(landing)
    }
}
