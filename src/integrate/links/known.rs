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
    pub(super) fn add_known(&mut self, teammate: &'a Teammate) -> Result<Vec<&'a Teammate>> {
        let mut sources = self.state.before(teammate)?;
        let Some(tip) = self.repo.tip(&teammate.branch())? else {
            return Ok(sources);
        };
        let target = self.target_of(teammate)?;
        let mut targets = vec![target];
        let targets_line = self.lines.of_target(teammate)?;
        let mut rewrites = targets_line.rewrites.clone();
        if let Some(upstream) = self.upstream_of(teammate) {
            rewrites.extend(
                &self
                    .lines
                    .since(teammate, &upstream.reference, None)?
                    .rewrites,
            );
            if upstream.is_same_branch && !self.repo.contains(target, upstream.tip)? {
                targets.push(upstream.tip);
            }
        }
        for rewrite in rewrites {
            if self.is_faithful(rewrite, teammate)? {
                self.merger.link(rewrite)?;
            } else if self.is_targets_replacement(rewrite, &targets_line, teammate)? {
                self.note_replaced(rewrite)?;
                self.merger.link(rewrite)?;
            }
        }
        let own_line = self.lines.of_teammate(teammate)?;
        for &rewrite in &own_line.rewrites {
            if !self.matters_to_others(rewrite, teammate, &targets)? {
                continue;
            }
            if self.is_faithful(rewrite, teammate)? {
                self.observe(teammate, rewrite)?;
            } else if self.is_own_replacement(rewrite, &own_line, teammate, &targets)? {
                self.note_replaced(rewrite)?;
                self.observe(teammate, rewrite)?;
            }
        }

        let commits = self.repo.commits_only_in(tip, &[target])?;
        self.separate_identical_commits(teammate, &commits)?;
        for target in targets {
            for link in self.proof_of_landing(Sides {
                teammate,
                tip,
                target,
            })? {
                self.observe(teammate, link)?;
            }
        }
        let held = self.merger.between(&[tip], &[target])?;
        sources.extend(
            held.iter()
                .filter_map(|commit| self.other_maker(teammate, *commit)),
        );
        Ok(sources)
    }

    /// Adds a link for the ledger to keep, since the proof of it goes when the teammate does.
    pub(in crate::integrate) fn observe(&mut self, teammate: &Teammate, link: Link) -> Result<()> {
        let landing = Landing::new(teammate, link.held, link.holder, LandingKind::Observed);
        self.observed.push(landing);
        self.merger.link(link)
    }

    /// Lists `tip`, and the teammate's earlier tips that have led to it by rewrites which lost nothing.
    pub(in crate::integrate) fn with_faithful_rewrites(
        &self,
        teammate: &Teammate,
        tip: Oid,
    ) -> Result<Vec<Oid>> {
        let mut tips = vec![tip];
        for &rewrite in self.lines.of_teammate(teammate)?.rewrites.iter().rev() {
            if self.merger.not_held(&[rewrite.holder], &tips)?.is_empty()
                && self.is_faithful(rewrite, teammate)?
            {
                tips.push(rewrite.held);
            }
        }
        Ok(tips)
    }

    /// Tells whether a rewrite has lost nothing, if no link says so yet.
    fn is_faithful(&self, Link { holder, held }: Link, teammate: &Teammate) -> Result<bool> {
        Ok(!self.merger.holds(holder, held)?
            && self.merger.adds_nothing(holder, held, &teammate.lead)?)
    }

    /// Tells whether anyone else has a commit that a teammate's rewrite has left behind. Agents
    /// amend all the time, and most of that is not worth a merge.
    fn matters_to_others(
        &self,
        rewrite: Link,
        teammate: &Teammate,
        targets: &[Oid],
    ) -> Result<bool> {
        let mut others = targets.to_vec();
        for peer in self
            .state
            .peers(&teammate.target)
            .filter(|peer| peer.id != teammate.id)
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
    fn separate_identical_commits(&mut self, teammate: &Teammate, commits: &[Oid]) -> Result<()> {
        for &next in commits
            .iter()
            .filter(|commit| self.makers.contains_key(commit))
        {
            if let Some(&commit) = self.repo.parents(next)?.first()
                && self.has_made(teammate, commit)
                && (self.makers[&commit].len() > 1
                    || !commits.contains(&commit) && self.has_landed_without(teammate, commit)?)
            {
                let parents = self.repo.parents(commit)?;
                self.merger.grafts.replace_parent(next, commit, &parents);
            }
        }
        Ok(())
    }

    /// Tells whether a commit has landed with another teammate alone. It was then that one's own,
    /// since borrowed work never lands without its maker.
    fn has_landed_without(&self, teammate: &Teammate, commit: Oid) -> Result<bool> {
        let mut is_anothers = false;
        for landing in self
            .state
            .ledger
            .iter()
            .filter(|landing| landing.time >= teammate.created)
        {
            if !self.merger.holds(landing.tip, commit)? {
                continue;
            } else if landing.is_of(teammate) {
                return Ok(false);
            }
            is_anothers |= landing.is_by_teamtree()
                && !self.merger.holds(landing.start(self.repo)?, commit)?;
        }
        Ok(is_anothers)
    }
}
