//! Finds the commits that both sides of a merge once had, and that one side has dropped.
//!
//! ```text
//! main      A            The lead has reset K away. Git would take K for the teammate's work, and
//!            \           bring it back. So main is suspected to hold K.
//! teammate    K---W
//! ```
//!
//! The other way round, a teammate that amends a commit which has landed is suspected to hold it.

use std::collections::HashSet;

use super::{History, Sides};
use crate::error::Result;
use crate::git::{Oid, has_some_of};
use crate::integrate::Merger;
use crate::store::Teammate;

/// The commits that the target had during a teammate's life, and has no more.
pub struct FormerCommits {
    /// Those that it holds through no link either.
    pub dropped: HashSet<Oid>,
    /// Those that it holds all the same, as after a rebase.
    pub replaced: HashSet<Oid>,
    /// Those of landings that were taken back whole. That work is to land again.
    undone: HashSet<Oid>,
}

impl History<'_> {
    /// Lists the commits that the target has dropped, going by the known links alone.
    pub fn dropped_by_target(&self, sides: Sides) -> Result<HashSet<Oid>> {
        Ok(self.former_commits(&self.merger, sides)?.dropped)
    }

    pub(super) fn former_commits(&self, merger: &Merger, sides: Sides) -> Result<FormerCommits> {
        let teammate = sides.teammate;
        let target = self.target_of(teammate)?;
        let line = self.lines.of_target(teammate)?;
        let mut tips = line.left.clone();
        // The ledger knows of teamtree's own moves even where the reflog has expired.
        let landings = self
            .landings_since(teammate)
            .filter(|landing| landing.target == teammate.target);
        tips.extend(landings.map(|landing| landing.commit));
        let gone: HashSet<Oid> = self
            .repo
            .commits_between(&tips, &[target])?
            .into_iter()
            .collect();
        let mut dropped: HashSet<Oid> = merger.between(&tips, &[target])?.into_iter().collect();
        let replaced = &gone - &dropped;

        let mut by_undo = Vec::new();
        for &[from, to] in &line.undone {
            by_undo.extend(self.repo.commits_only_in(from, &[to])?);
        }
        let mut undone = HashSet::new();
        for [from, to] in self.arrivals(merger, sides, &dropped)? {
            let commits = self.repo.commits_between(&[to], &[from])?;
            let fork = self.repo.merge_bases(to, target)?.first().copied();
            if commits.iter().all(|commit| dropped.contains(commit))
                && (by_undo.contains(&to)
                    || !has_some_of(self.repo, [from, to], [fork.unwrap_or(from), target])?)
            {
                // A tip that landed as a copy may hold commits that the target had dropped before.
                let held = merger.between(&[to], &[from])?;
                undone.extend(held.into_iter().filter(|commit| !gone.contains(commit)));
                undone.extend(commits);
            }
        }
        if let Some(upstream) = self.upstream_of(teammate) {
            let left = &self.lines.since(teammate, &upstream.reference, None)?.left;
            dropped.extend(merger.between(left, &[upstream.tip, target])?);
        }
        Ok(FormerCommits {
            dropped: &dropped - &undone,
            replaced,
            undone,
        })
    }

    /// Lists the moves of the target that brought in the work of today's teammates, and that it has
    /// dropped.
    fn arrivals(
        &self,
        merger: &Merger,
        sides: Sides,
        dropped: &HashSet<Oid>,
    ) -> Result<Vec<[Oid; 2]>> {
        let mut arrivals = Vec::new();
        let mut by_hand = self.lines.of_target(sides.teammate)?.moves.clone();
        for landing in self.landings_since(sides.teammate) {
            by_hand.retain(|[_, to]| *to != landing.commit);
            if dropped.contains(&landing.commit)
                && self
                    .state
                    .teammates()
                    .any(|teammate| landing.is_of(teammate))
            {
                arrivals.push([landing.start(self.repo)?, landing.commit]);
            }
        }
        for [from, to] in by_hand.into_iter().filter(|[_, to]| dropped.contains(to)) {
            for commit in merger.between(&[to], &[from])? {
                // Of two commits with the same changes, only the older can be the original.
                let is_original = self.repo.contains(to, commit)?
                    || self.repo.time_of(commit)? < self.repo.time_of(to)?;
                if is_original && self.maker(commit).is_some() {
                    arrivals.push([from, to]);
                    break;
                }
            }
        }
        Ok(arrivals)
    }

    /// Lists the commits that the branch holds and that their source has dropped, parents first.
    ///
    /// The source is the target, its upstream, or another teammate. `offered` are the tips of the
    /// teammates that this one builds on.
    pub(super) fn dropped(
        &self,
        merger: &Merger,
        sides: Sides,
        former: &FormerCommits,
        offered: &[Oid],
    ) -> Result<Vec<Oid>> {
        let Sides {
            teammate,
            tip,
            target,
        } = sides;
        let mut targets = vec![target, self.target_of(teammate)?];
        targets.extend(self.upstream_of(teammate).map(|upstream| upstream.tip));
        let sources = [&targets, offered].concat();
        let imports = teammate.imported_commits();
        let mut imported: HashSet<Oid> = merger.between(&imports, &sources)?.into_iter().collect();
        imported.extend(self.only_passed_around(merger, teammate, &targets, offered)?);
        for commit in self.landed_on_former_targets(teammate)? {
            imported.remove(&commit);
        }
        let unclaimed: HashSet<Oid> = merger.between(&[tip], &sources)?.into_iter().collect();

        let mut dropped = Vec::new();
        for commit in merger.between(&[tip], &[target])? {
            let has_lost_its_source = match self.other_maker(teammate, commit) {
                Some(maker) => unclaimed.contains(&commit) && !self.still_has(maker, commit)?,
                None if self.has_made(teammate, commit) => false,
                None => imported.contains(&commit) && !former.undone.contains(&commit),
            };
            if has_lost_its_source || former.dropped.contains(&commit) {
                dropped.push(commit);
            }
        }
        Ok(dropped)
    }

    /// Lists the commits as which this teammate's work, or that of a writer beside it, has landed on
    /// another target. A squash or a rebase made them, and they are still that work.
    fn landed_on_former_targets(&self, teammate: &Teammate) -> Result<Vec<Oid>> {
        let mut commits = Vec::new();
        for writer in self.state.peers(&teammate.target) {
            for landing in self.landings_of(writer) {
                if landing.target != teammate.target {
                    commits.extend(landing.commits(self.repo)?);
                }
            }
        }
        Ok(commits)
    }

    /// Lists the teammate's imports that are on no target, and that its lenders have only imported too.
    ///
    /// Two teammates that have synced with their former target hold each other's work, and the lead's
    /// commits. Each would take the other for the source of those, and nobody would be asked. A teammate
    /// that this one is after does count as a source, since it is asked itself before anything lands.
    fn only_passed_around(
        &self,
        merger: &Merger,
        teammate: &Teammate,
        targets: &[Oid],
        offered: &[Oid],
    ) -> Result<Vec<Oid>> {
        if offered.is_empty() {
            return Ok(Vec::new());
        }
        let predecessors = self.predecessors(teammate)?;
        let mut with_source = HashSet::new();
        for peer in self.state.peers(&teammate.target) {
            let Some(tip) = self.repo.tip(&peer.branch())? else {
                continue;
            };
            if peer.id == teammate.id || !offered.contains(&tip) {
                continue;
            }
            let mut not_its_own = targets.to_vec();
            if predecessors.iter().all(|(other, _)| other.id != peer.id) {
                not_its_own.extend(peer.imported_commits());
            }
            with_source.extend(merger.between(&[tip], &not_its_own)?);
        }
        let mut passed_around = Vec::new();
        for commit in merger.between(&teammate.imported_commits(), targets)? {
            // The merges of a `sync` have no maker, and may have come back to their branch as imports.
            if !with_source.contains(&commit) && self.repo.parents(commit)?.len() == 1 {
                passed_around.push(commit);
            }
        }
        Ok(passed_around)
    }

    /// Lists the commits that `sync` once brought from a teammate which has gone since, without landing.
    pub(super) fn lost_imports(
        &self,
        merger: &Merger,
        sides: Sides,
        former: &FormerCommits,
        offered: &[Oid],
    ) -> Result<Vec<Oid>> {
        let imports = sides.teammate.imported_commits();
        let mut lost = merger.between(&imports, &[&[sides.target, sides.tip], offered].concat())?;
        lost.retain(|commit| {
            self.maker(*commit).is_none()
                && !former.undone.contains(commit)
                && !former.dropped.contains(commit)
        });
        Ok(lost)
    }

    /// Finds the teammate's own merges that git got wrong, since it knew of no link.
    ///
    /// Each comes with a throwaway commit of what the merge should have been.
    pub(super) fn merges_without_links(
        &self,
        sides: Sides,
        commits: &[Oid],
    ) -> Result<Vec<[Oid; 2]>> {
        let (repo, teammate) = (self.repo, sides.teammate);
        let mut found = Vec::new();
        for &merge in commits {
            if let [ours, theirs] = repo.parents(merge)?[..]
                && (teammate
                    .imports
                    .iter()
                    .all(|import| import.commit != theirs)
                    || self.has_merged_by_hand(teammate, merge)?)
                && let bases @ [_, ..] = &repo.merge_bases(ours, theirs)?[..]
                && self.merger.bases(ours, theirs)? != bases
            {
                let plain = self
                    .merger
                    .without_links()
                    .merge(ours, theirs, &teammate.lead)?;
                let (correct_merge, merged) = self.merger.join(ours, theirs, &teammate.lead)?;
                if plain.tree == repo.tree_of(merge)?
                    && merged.tree != plain.tree
                    && merged.conflicts.is_empty()
                {
                    found.push([correct_merge, merge]);
                }
            }
        }
        Ok(found)
    }

    /// Lists the tips that the teammate may have amended or reset away.
    pub(super) fn tips_taken_back(&self, sides: Sides) -> Result<Vec<Oid>> {
        let Sides {
            teammate,
            tip,
            target,
        } = sides;
        if self.repo.tip(&teammate.branch())? != Some(tip) {
            return Ok(Vec::new());
        }
        let mut tips: Vec<Oid> = self
            .landings_of(teammate)
            .map(|landing| landing.tip)
            .collect();
        let line = self.lines.of_teammate(teammate)?;
        for &[from, to] in line
            .moves
            .iter()
            .filter(|[from, _]| line.left.contains(from))
        {
            // To go back to the target and keep nothing is to start on the next task.
            if !self.repo.contains(target, to)? || has_some_of(self.repo, [to, from], [to, tip])? {
                tips.push(from);
            }
        }
        Ok(tips)
    }

    /// Lists the teammate's commits that have landed, and that it has since amended or reset away.
    pub(super) fn amended(&self, merger: &Merger, sides: Sides) -> Result<Vec<Oid>> {
        let Sides {
            teammate,
            tip,
            target,
        } = sides;
        let tips = self.tips_taken_back(sides)?;
        let mut landed = merger.between(&tips, &[tip])?;
        let unlanded = merger.not_held(&landed, &[target])?;
        landed.retain(|commit| !unlanded.contains(commit));
        if landed.is_empty() {
            return Ok(landed);
        }
        // A teammate takes nothing back by resetting away what it had only merged. Its own work may
        // have come back to it as a squash, or rebased.
        let own = self.made_or_landed_by(teammate)?;
        let own = own.into_iter().map(|commit| self.repo.authorship(commit));
        let own = own.collect::<Result<HashSet<_>>>()?;
        let mut amended = Vec::new();
        for commit in landed {
            if own.contains(&self.repo.authorship(commit)?) {
                amended.push(commit);
            }
        }
        Ok(amended)
    }
}
