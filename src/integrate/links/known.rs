//! Finds the links that rest on proof.
//!
//! ```text
//! before   A---M          `git pull --rebase` has turned the merge M into B'. Merging M into B'
//! after    A---X---B'     changes nothing, so B' holds M, and with it all that had landed.
//! ```

use super::{History, Link, Sides};
use crate::error::Result;
use crate::git::Oid;
use crate::store::{Landing, LandingKind, Teammate};

impl<'a> History<'a> {
    pub(super) fn add_ledger(&mut self) -> Result<()> {
        for landing in &self.state.ledger {
            let (holder, held) = (landing.commit, landing.tip);
            match landing.kind {
                LandingKind::Merged { .. } => {}
                // teamtree made this commit after the tip, so no cycle needs looking for.
                LandingKind::Copied { .. } => self.merger.grafts.add_parent(holder, held),
                _ => self.merger.link(Link { holder, held })?,
            }
        }
        Ok(())
    }

    /// Adds the links of one teammate and its target. It returns the teammates that it builds on.
    pub(super) fn add_known(&mut self, mate: &'a Teammate) -> Result<Vec<&'a Teammate>> {
        let mut sources = self.state.before(mate)?;
        let Some(tip) = self.repo.tip(&mate.branch())? else {
            return Ok(sources);
        };
        let target = self.target_of(mate)?;
        let mut targets = vec![target];
        let targets_line = self.lines.of_target(mate)?;
        let mut rewrites = targets_line.rewrites.clone();
        if let Some(upstream) = self.upstream_of(mate) {
            rewrites.extend(&self.lines.since(mate, &upstream.reference, None)?.rewrites);
            if upstream.is_same_branch && !self.repo.contains(target, upstream.tip)? {
                targets.push(upstream.tip);
            }
        }
        for rewrite in rewrites {
            if self.is_faithful(rewrite, mate)? {
                self.merger.link(rewrite)?;
            } else if self.is_targets_replacement(rewrite, &targets_line, mate)? {
                self.note_replaced(rewrite)?;
                self.merger.link(rewrite)?;
            }
        }
        let own_line = self.lines.of_teammate(mate)?;
        for &rewrite in &own_line.rewrites {
            if !self.matters_to_others(rewrite, mate, &targets)? {
                continue;
            }
            if self.is_faithful(rewrite, mate)? {
                self.observe(mate, rewrite)?;
            } else if self.is_own_replacement(rewrite, &own_line, mate, &targets)? {
                self.note_replaced(rewrite)?;
                self.observe(mate, rewrite)?;
            }
        }

        let commits = self.repo.commits_only_in(tip, &[target])?;
        self.separate_identical_commits(mate, &commits)?;
        for target in targets {
            for link in self.proof_of_landing(Sides { mate, tip, target })? {
                self.observe(mate, link)?;
            }
        }
        let held = self.merger.between(&[tip], &[target])?;
        sources.extend(
            held.iter()
                .filter_map(|commit| self.other_maker(mate, *commit)),
        );
        Ok(sources)
    }

    /// Adds a link for the ledger to keep, since the proof of it goes when the teammate does.
    pub(in crate::integrate) fn observe(&mut self, mate: &Teammate, link: Link) -> Result<()> {
        let landing = Landing::new(mate, link.held, link.holder, LandingKind::Observed);
        self.observed.push(landing);
        self.merger.link(link)
    }

    /// Lists `tip`, and the teammate's earlier tips that have led to it by rewrites which lost nothing.
    pub(in crate::integrate) fn with_faithful_rewrites(
        &self,
        mate: &Teammate,
        tip: Oid,
    ) -> Result<Vec<Oid>> {
        let mut tips = vec![tip];
        for &rewrite in self.lines.of_teammate(mate)?.rewrites.iter().rev() {
            if self.merger.not_held(&[rewrite.holder], &tips)?.is_empty()
                && self.is_faithful(rewrite, mate)?
            {
                tips.push(rewrite.held);
            }
        }
        Ok(tips)
    }

    /// Tells whether a rewrite has lost nothing, if no link says so yet.
    fn is_faithful(&self, Link { holder, held }: Link, mate: &Teammate) -> Result<bool> {
        Ok(!self.merger.holds(holder, held)?
            && self.merger.adds_nothing(holder, held, &mate.lead)?)
    }

    /// Tells whether anyone else has a commit that a teammate's rewrite has left behind. Agents
    /// amend all the time, and most of that is not worth a merge.
    fn matters_to_others(&self, rewrite: Link, mate: &Teammate, targets: &[Oid]) -> Result<bool> {
        let mut others = targets.to_vec();
        for peer in self
            .state
            .peers(&mate.target)
            .filter(|peer| peer.id != mate.id)
        {
            others.extend(self.repo.tip(&peer.branch())?);
        }
        let left = self.merger.between(&[rewrite.held], &[rewrite.holder])?;
        Ok(self.merger.not_held(&left, &others)?.len() < left.len())
    }

    /// Takes each commit that another teammate has made as well out of this one's history.
    ///
    /// The same change on the same parent, by one user in one second, gives the same commit id. Git
    /// takes that for shared history, so one teammate's revert would erase the other's change.
    fn separate_identical_commits(&mut self, mate: &Teammate, commits: &[Oid]) -> Result<()> {
        for &next in commits
            .iter()
            .filter(|commit| self.makers.contains_key(commit))
        {
            if let Some(&commit) = self.repo.parents(next)?.first()
                && self.has_made(mate, commit)
                && (self.makers[&commit].len() > 1
                    || !commits.contains(&commit) && self.has_landed_without(mate, commit)?)
            {
                let parents = self.repo.parents(commit)?;
                self.merger.grafts.replace_parent(next, commit, &parents);
            }
        }
        Ok(())
    }

    /// Tells whether a commit has landed with another teammate alone. It was then that one's own,
    /// since borrowed work never lands without its maker.
    fn has_landed_without(&self, mate: &Teammate, commit: Oid) -> Result<bool> {
        let mut is_anothers = false;
        for landing in self
            .state
            .ledger
            .iter()
            .filter(|landing| landing.time >= mate.created)
        {
            if !self.merger.holds(landing.tip, commit)? {
                continue;
            } else if landing.is_of(mate) {
                return Ok(false);
            }
            is_anothers |= landing.is_by_teamtree()
                && !self.merger.holds(landing.start(self.repo)?, commit)?;
        }
        Ok(is_anothers)
    }
}
