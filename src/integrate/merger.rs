//! Merges that remember squashes.
//!
//! A squash does not advance git's merge base, so a line that landed conflicts with its own next
//! version, and a later deletion looks landed already. Each squash therefore pins the teammate's
//! tip, and a side that has the squash merges as a throwaway commit that has that tip too.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;

use super::by_hand::{self, Squash};
use crate::error::Result;
use crate::git::{Merged, Oid, RefChange, Repo};
use crate::paths::RepoPath;
use crate::store::{Landing, State, Store, Teammate};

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

    /// Records the teammate's squashes by hand, which cannot be found once it has synced, landed or gone.
    pub fn remember(&self, store: &Store, mate: &Teammate) -> Result<()> {
        let is_known = |squash: &Squash| self.landings.iter().any(|known| known.commit == squash.commit);
        let found = self.by_hand.iter().filter(|squash| squash.mate == mate.id && !is_known(squash));
        let new: Vec<Landing> = found.map(|squash| self.pin(squash.tip, squash.commit)).collect::<Result<_>>()?;
        if new.is_empty() {
            return Ok(());
        }
        store.update(|state| {
            state.landings.extend(new);
            Ok(())
        })
    }

    /// Keeps a squashed tip alive, and the squash too, by which a rewritten one is recognised.
    pub fn pin(&self, tip: Oid, commit: Oid) -> Result<Landing> {
        let landing = Landing { tip, commit, time: Timestamp::now() };
        self.repo.change_refs([RefChange::Set(landing.pin_name(), self.repo.tie(&[tip, commit])?)])?;
        Ok(landing)
    }

    pub fn merge(&self, ours: Oid, theirs: Oid, lead: &Path) -> Result<Merged> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(merged) = known().get(&(ours, theirs)) {
            return Ok(merged.clone());
        }
        let mut sides = [self.with_pins(ours, theirs)?, self.with_pins(theirs, ours)?];
        if let Some(base) = self.joined_bases(sides, lead)? {
            for side in &mut sides {
                *side = self.repo.throwaway(self.repo.tree_of(*side)?, &[*side, base])?;
            }
        }
        let merged = self.repo.merge(sides[0], sides[1], lead)?;
        known().insert((ours, theirs), merged.clone());
        Ok(merged)
    }

    /// Git would merge several merge bases into one, and would do that without the pins.
    fn joined_bases(&self, [ours, theirs]: [Oid; 2], lead: &Path) -> Result<Option<Oid>> {
        let bases = if self.has_squashes() { self.repo.merge_bases(ours, theirs)? } else { Vec::new() };
        let [first, _, ..] = bases[..] else { return Ok(None) };
        bases[1..].iter().try_fold(first, |joined, base| Ok(self.join(joined, *base, lead)?.0)).map(Some)
    }

    fn has_squashes(&self) -> bool {
        !self.landings.is_empty() || !self.by_hand.is_empty()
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
        if !self.has_squashes() {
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
        let repo = self.repo;
        let Ok(date) = repo.author_date(squash) else { return Ok(false) };
        for &twin in commits.iter().filter(|commit| repo.author_date(**commit).is_ok_and(|other| other == date)) {
            // `--commit` gives teammates' own commits that date too.
            let touched = repo.touched_by(twin)?;
            if !repo.touched_by(squash)?.iter().all(|path| touched.contains(path)) || self.is_squashed_in(squash, twin)
            {
                continue;
            }
            let tree = repo.tree_of(twin)?;
            let merged = repo.merge(repo.throwaway(tree, &repo.parents(squash)?)?, squash, &repo.common)?;
            if merged.tree == tree && merged.conflicts.is_empty() && !repo.contains(twin, squash)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the commit is on a branch that went into the squash.
    fn is_squashed_in(&self, squash: Oid, commit: Oid) -> bool {
        let contains = |tip, commit| self.repo.contains(tip, commit).unwrap_or(false);
        let mut landings = self.landings.iter().filter(|landing| landing.commit == squash);
        landings.any(|landing| contains(landing.tip, commit) || contains(commit, landing.tip))
    }

    pub fn with_pins(&self, commit: Oid, other: Oid) -> Result<Oid> {
        match self.pins(commit, other)? {
            pins if pins.is_empty() => Ok(commit),
            pins => self.repo.throwaway(self.repo.tree_of(commit)?, &[&[commit], &pins[..]].concat()),
        }
    }
}
