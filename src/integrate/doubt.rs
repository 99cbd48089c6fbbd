//! Decides whether git's plain merge of a teammate's branch can be trusted.
//!
//! There are two reasons why it may bring back what someone removed. The branch may hold commits
//! that were withdrawn (see `history`), or the two sides may share changes through a copy (see
//! `copies`). So the merge is worked out twice: once as git would, and once as if those changes
//! had landed. If the results agree, the reason does not matter. If not, teamtree stops, and the
//! user picks a reading with `sync --assume`.
//!
//! To leave withdrawn commits out, that sync makes the teammate's commits again without them. In
//! every other case it makes a merge commit that names them in its message, so that the question is
//! not asked again. If that merge is called off, its answer goes with it.

use std::collections::{BTreeMap, BTreeSet};

use super::comparison::{Comparison, Doubt, TRAILER};
use super::copies::{BetterBase, Copy};
use super::{History, Work};
use crate::error::Result;
use crate::git::{Merged, Oid};
use crate::paths::RepoPath;
use crate::store::{Evidence, Landing, Teammate};

/// How to take the changes that a teammate's branch and its target have both had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Reading {
    /// They had landed, so whatever either side did to them afterwards holds
    Landed,
    /// They are new work, as plain git takes them to be
    New,
}

impl Doubt {
    /// Merges the teammate's tip under a reading. A conflict has the teammate's side as "ours".
    pub fn merge(
        &self,
        history: &History,
        mate: &Teammate,
        work: &Work,
        reading: Reading,
    ) -> Result<Merged> {
        let merge = |ours, theirs| match reading {
            Reading::Landed => history
                .merger
                .merge_from(self.base, ours, theirs, &mate.lead),
            Reading::New => history.merger.merge(ours, theirs, &mate.lead),
        };
        let target_side = match reading {
            Reading::Landed => self.ours,
            Reading::New => work.context,
        };
        let merged = merge(target_side, work.tip)?;
        if merged.conflicts.is_empty() {
            Ok(merged)
        } else {
            merge(work.tip, target_side)
        }
    }
}

/// What it takes to compare the two readings of one teammate's branch.
pub(super) struct Readings<'a> {
    pub history: &'a History<'a>,
    pub mate: &'a Teammate,
    pub work: &'a Work,
}

impl Readings<'_> {
    /// Merges the branch under both readings, if they can differ, and tells what that shows.
    pub fn compare(&self) -> Result<Comparison> {
        let Readings {
            history,
            mate,
            work,
        } = *self;
        let merger = &history.merger;
        let (line, rewritten) = self.target_line()?;
        let mut dropped = match &mate.target {
            Some(branch) if !work.unlanded.is_empty() => {
                history.dropped_lately(mate, branch, work.target)?
            }
            _ => Vec::new(),
        };
        let decided = self.decided()?;
        let mut comparison = Comparison::default();
        for (&commit, &merge) in &decided {
            if !history.repo.contains(work.tip, commit)? {
                comparison.dropped_copies.push(commit);
            } else if history.repo.contains(work.context, commit)?
                && let Some(doubt) = self.doubt_of_return(commit, merge)?
            {
                comparison.doubt = Some(doubt);
                return Ok(comparison);
            }
        }
        dropped.retain(|commit| !work.unlanded.contains(commit) && !decided.contains_key(commit));
        let mut withdrawn = history.newest_of(&work.withdrawn)?;
        withdrawn.retain(|commit| !decided.contains_key(commit));
        comparison.has_undecided_withdrawn = !withdrawn.is_empty();
        if line.is_empty() && dropped.is_empty() && withdrawn.is_empty() {
            return Ok(comparison);
        }

        let ours = self.as_if_landed(&withdrawn, &line)?;
        let bases = merger.bases(ours, work.tip)?;
        let Some(base) = merger.join_all(&bases, &mate.lead)? else {
            return Ok(comparison);
        };
        let mut better = BetterBase::new(history, base, self.versions(&bases, base, &rewritten)?);
        let mut dropped_copies = better.add_copies_among(&dropped)?;
        let copies = better.add_copies_among(&line)?;
        if !copies.is_empty() {
            // A landing that is gone while a copy of it stays was amended, and not undone.
            dropped_copies.extend(better.add_copies_among(&self.own_dropped_landings(&decided)?)?);
        }
        comparison
            .dropped_copies
            .extend(dropped_copies.iter().map(|copy| copy.commit));
        let first_dropped = withdrawn
            .first()
            .copied()
            .or(dropped_copies.first().map(|copy| copy.commit));
        let Some(commit) = first_dropped.or(copies.last().map(|copy| copy.commit)) else {
            return Ok(comparison);
        };

        let base = better.commit()?;
        let plain = merger.merge(work.context, work.tip, &mate.lead)?;
        let other = merger.merge_from(base, ours, work.tip, &mate.lead)?;
        let adds_nothing = other.conflicts.is_empty()
            && other.to_regenerate.is_empty()
            && other.tree == history.repo.tree_of(work.context)?;
        if adds_nothing && first_dropped.is_none() {
            comparison.landed_in = self.proof_of_landing(&copies, &line, &plain)?;
        }
        let paths = self.differences(&plain, &other)?;
        if !paths.is_empty() && comparison.landed_in.is_none() {
            let is_about_dropped = first_dropped.is_some();
            comparison.doubt = Some(Doubt {
                paths,
                is_about_dropped,
                commit,
                base,
                ours,
            });
        }
        Ok(comparison)
    }

    /// Lists the target's commits that may be copies, oldest first, and among them the teammate's
    /// own landings whose tips it has since amended or reset away.
    fn target_line(&self) -> Result<(Vec<Oid>, Vec<&Landing>)> {
        let Readings {
            history,
            mate,
            work,
        } = *self;
        let mut line = Vec::new();
        let mut rewritten = Vec::new();
        let made_by_teamtree: Vec<&Landing> = history
            .landings_since(mate)
            .filter(|landing| landing.evidence != Evidence::Observed)
            .collect();
        for commit in history.repo.first_parents_only_in(work.target, work.tip)? {
            let mut landings = made_by_teamtree
                .iter()
                .filter(|landing| landing.commit == commit);
            match landings.clone().find(|landing| landing.is_of(mate)) {
                Some(own) if !history.repo.has_commit(own.tip) => {}
                // The merge starts from that landing, so all before it is dealt with.
                Some(own) if history.repo.contains(work.tip, own.tip)? => {
                    line.clear();
                    rewritten.clear();
                }
                Some(own) => {
                    line.push(commit);
                    rewritten.push(*own);
                }
                // The ledger explains another teammate's landing, however alike its changes are.
                None if let Some(other) = landings.next() => {
                    if !line.is_empty() {
                        let landed = history.commits_of(other);
                        line.retain(|earlier| !landed.contains(earlier));
                    }
                }
                None => line.push(commit),
            }
        }
        Ok((line, rewritten))
    }

    /// Lists the undecided commits of the teammate's landings that the target no longer has.
    fn own_dropped_landings(&self, decided: &BTreeMap<Oid, Oid>) -> Result<Vec<Oid>> {
        let Readings {
            history,
            mate,
            work,
        } = *self;
        let mut commits = Vec::new();
        for landing in history
            .landings_since(mate)
            .filter(|landing| landing.is_of(mate))
        {
            if history.repo.has_commit(landing.commit)
                && !history.repo.contains(work.target, landing.commit)?
            {
                commits.extend(history.commits_of(landing));
            }
        }
        commits.retain(|commit| !decided.contains_key(commit));
        Ok(commits)
    }

    /// Looks for a doubt about a commit that a sync left out, and that the target has again.
    ///
    /// To git, the sync's merge looks like a revert of that commit. So the other reading starts
    /// from what that merge took in.
    fn doubt_of_return(&self, commit: Oid, merge: Oid) -> Result<Option<Doubt>> {
        let Readings {
            history,
            mate,
            work,
        } = *self;
        let merger = &history.merger;
        let taken_in = history.repo.parents(merge)?.split_off(1);
        let is_merged_since = merger.bases(work.context, work.tip)?.iter().any(|base| {
            let has = |other: &Oid| history.repo.contains(*base, *other) == Ok(true);
            has(&commit)
                && taken_in.iter().all(has)
                && history.repo.contains(merge, *base) == Ok(false)
        });
        let Some(base) = merger.join_all(&taken_in, &mate.lead)? else {
            return Ok(None);
        };
        if is_merged_since {
            return Ok(None);
        }
        let plain = merger.merge(work.context, work.tip, &mate.lead)?;
        let other = merger.merge_from(base, work.context, work.tip, &mate.lead)?;
        let paths = self.differences(&plain, &other)?;
        if paths.is_empty() {
            return Ok(None);
        }
        Ok(Some(Doubt {
            paths,
            is_about_dropped: false,
            commit,
            base,
            ours: work.context,
        }))
    }

    /// Lists the commits about which an earlier sync has decided, each with that sync's merge
    /// commit.
    fn decided(&self) -> Result<BTreeMap<Oid, Oid>> {
        let mut decided = BTreeMap::new();
        for &commit in &self.work.unlanded {
            let message = self.history.repo.message(commit)?;
            let named = message
                .lines()
                .filter_map(|line| line.strip_prefix(TRAILER));
            for hex in named {
                if let Ok(dropped) = hex.trim().parse::<Oid>() {
                    decided.insert(dropped, commit);
                }
            }
        }
        Ok(decided)
    }

    /// Makes the target's side look as if it had merged the withdrawn commits and reverted them.
    fn as_if_landed(&self, withdrawn: &[Oid], line: &[Oid]) -> Result<Oid> {
        let Readings {
            history,
            mate,
            work,
        } = *self;
        if withdrawn.is_empty() {
            return Ok(work.context);
        }
        // A merge that was undone holds the teammate's own commits too, and those are still to
        // land.
        let mut tips = withdrawn.to_vec();
        for &commit in withdrawn {
            if !self.looks_amended(commit, line)? {
                tips.extend(history.merger.squashed_tips(commit, work.context)?);
            }
        }
        let mut below = history.repo.commits_between(&tips, &[work.context])?;
        let own = history.own(mate, &below)?;
        below.retain(|commit| own.contains(commit));
        let mut ours = work.context;
        for commit in history.newest_of(&below)? {
            let mut others = history.repo.commits_only_in(commit, &[work.context])?;
            others.retain(|earlier| work.withdrawn.contains(earlier));
            for earlier in history.newest_of(&others)? {
                ours = history.repo.graft(ours, &[earlier])?;
            }
            ours = history.merger.join(ours, commit, &mate.lead)?.0;
        }
        history.repo.graft(ours, withdrawn)
    }

    /// Tells whether a commit of `line` has a dropped one's parents, and changes one of its files.
    fn looks_amended(&self, dropped: Oid, line: &[Oid]) -> Result<bool> {
        let history = self.history;
        let parents = history.repo.parents(dropped)?;
        for &commit in line {
            if history.repo.parents(commit)? == parents {
                let before = history.repo.touched_by(dropped)?;
                let now = history.repo.touched_by(commit)?;
                return Ok(now.iter().any(|path| before.contains(path)));
            }
        }
        Ok(false)
    }

    /// Finds the commit at which the target had all of the work, unless it was only tried there.
    fn proof_of_landing(
        &self,
        copies: &[Copy],
        line: &[Oid],
        plain: &Merged,
    ) -> Result<Option<Oid>> {
        let Readings {
            history,
            mate,
            work,
        } = *self;
        let repo = history.repo;
        let Some(last) = copies.last() else {
            return Ok(None);
        };
        if !history
            .merger
            .added(last.commit, work.tip, &mate.lead)?
            .is_empty()
        {
            return Ok(None);
        }
        let mut to_land_again = repo.changed_paths(work.context, plain.tree)?;
        to_land_again.retain(|path| !plain.conflicts.contains(path));
        for copy in copies {
            if copy.paths.iter().all(|path| to_land_again.contains(path)) {
                return Ok(None);
            }
            let before = repo.parents(copy.commit)?[0];
            let from_last = line.iter().skip_while(|commit| **commit != last.commit);
            for &later in from_last.skip(1) {
                let touched = history.repo.touched_by(later)?;
                if touched.iter().any(|path| copy.paths.contains(path)) {
                    let since = repo.changed_paths(before, later)?;
                    if !copy.paths.iter().any(|path| since.contains(path)) {
                        return Ok(None);
                    }
                }
            }
        }
        Ok(Some(last.commit))
    }

    /// Lists the paths at which two merges differ. Two conflicts in one file count as the same.
    fn differences(&self, plain: &Merged, other: &Merged) -> Result<Vec<RepoPath>> {
        let mut paths =
            BTreeSet::from_iter(self.history.repo.changed_paths(plain.tree, other.tree)?);
        paths.extend(plain.conflicts.iter().chain(&other.conflicts).cloned());
        paths.retain(|path| !(plain.conflicts.contains(path) && other.conflicts.contains(path)));
        // A file that is made again in any case does not depend on the reading.
        paths.retain(|path| !plain.to_regenerate.contains(path));
        Ok(paths.into_iter().collect())
    }
}
