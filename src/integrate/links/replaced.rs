//! Finds the amends and rebases whose new commits win over the old, as with `git rebase --fork-point`.
//!
//! ```text
//! main      A---K'       The lead has fixed a typo in K with `git commit --amend`. The teammate only
//!            \           took K in, so K' holds K, and the fix stays.
//! teammate    K---W
//! ```
//!
//! A reset says less, since it may mean "move these commits to the branch". It gives no such link, and
//! nor does a rewrite that takes out any of another teammate's own work.

use std::collections::HashSet;

use super::lines::{Line, Maker};
use super::{History, Link};
use crate::error::Result;
use crate::git::{CommitOrigin, Oid, has_same_edit};
use crate::store::Teammate;

impl History<'_> {
    /// Tells whether a rewrite of the teammate's target replaces commits, if no link says so yet.
    pub(super) fn is_targets_replacement(
        &self,
        rewrite: Link,
        line: &Line,
        teammate: &Teammate,
    ) -> Result<bool> {
        if !line.replacements.contains(&rewrite)
            || self.merger.holds(rewrite.holder, rewrite.held)?
        {
            return Ok(false);
        }
        for peer in self.state.peers(&teammate.target) {
            if self.takes_out_work_of(rewrite, peer)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Tells whether a teammate has replaced commits of its own that none of the `targets` has had.
    /// A teammate that ships by push never counts, since its reviewers have a say in its commits
    /// too.
    pub(super) fn is_own_replacement(
        &self,
        rewrite: Link,
        line: &Line,
        teammate: &Teammate,
        targets: &[Oid],
    ) -> Result<bool> {
        if !line.replacements.contains(&rewrite) || teammate.ships_by_push() {
            return Ok(false);
        }
        let left = self.merger.between(&[rewrite.held], &[rewrite.holder])?;
        let former_targets = &self.lines.of_target(teammate)?.left;
        let unlanded = self.merger.not_held(&left, targets)?;
        let never_landed = self.merger.not_held(&left, former_targets)?;
        // The tip of a rebuilt branch holds all of the old one, of which an amend replaces nothing.
        let on_branch = self.repo.commits_only_in(rewrite.held, &[rewrite.holder])?;
        for &commit in &left {
            let has_landed = !unlanded.contains(&commit)
                || on_branch.contains(&commit) && !never_landed.contains(&commit);
            let is_own = self.has_made(teammate, commit) && self.maker_count(commit) == 1;
            if has_landed || !(is_own || self.repo.parents(commit)?.len() > 1) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Tells whether another teammate has replaced any of these commits, which it had made. They must
    /// leave this teammate's branch, since a plain `git rebase` would make them again.
    pub(super) fn has_replaced_any(&self, teammate: &Teammate, commits: &[Oid]) -> Result<bool> {
        for &commit in commits {
            if let Some(maker) = self.other_maker(teammate, commit)
                && let Some(tip) = self.repo.tip(&maker.branch())?
                && !self.repo.contains(tip, commit)?
                && self.merger.holds(tip, commit)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Finds the commit that has taken the place of one of the teammate's, if it has been replaced.
    pub fn replacement_of(&self, teammate: &Teammate, commit: Oid) -> Result<Option<Oid>> {
        let tips = self.tips_of(teammate, &teammate.branch())?;
        let Some(&tip) = tips.last() else {
            return Ok(None);
        };
        if teammate.ships_by_push() || self.repo.contains(tip, commit)? {
            return Ok(None);
        }
        for earlier in tips {
            if self.repo.contains(tip, earlier)? && self.merger.holds(earlier, commit)? {
                return Ok(Some(earlier));
            }
        }
        Ok(None)
    }

    /// Notes the commits that a rewrite has replaced with other changes.
    pub(super) fn note_replaced(&mut self, rewrite: Link) -> Result<()> {
        let old = self.repo.commits_only_in(rewrite.held, &[rewrite.holder])?;
        self.replaced.extend(old);
        Ok(())
    }

    /// Finds the copies that a plain `git rebase` has made of commits which others have replaced, or
    /// which have `lost` their source. To git they are the teammate's new work.
    pub(super) fn copies_of_replaced(
        &self,
        teammate: &Teammate,
        lost: &[Oid],
        commits: &[Oid],
    ) -> Result<Vec<Oid>> {
        let mut originals = HashSet::new();
        for &commit in self.replaced.iter().chain(lost) {
            if !self.has_made(teammate, commit) && self.repo.parents(commit)?.len() == 1 {
                originals.insert(self.repo.authorship(commit)?);
            }
        }
        let mut copies = Vec::new();
        for &commit in commits {
            if self.has_only_picked(teammate, commit)
                && originals.contains(&self.repo.authorship(commit)?)
            {
                copies.push(commit);
            }
        }
        Ok(copies)
    }

    fn has_only_picked(&self, teammate: &Teammate, commit: Oid) -> bool {
        let makers = self.makers.get(&commit);
        makers.is_some_and(|makers| {
            makers.contains(&Maker {
                id: teammate.id,
                making: CommitOrigin::Picked,
            })
        })
    }

    fn maker_count(&self, commit: Oid) -> usize {
        self.makers.get(&commit).map_or(0, Vec::len)
    }

    /// Tells whether a rewrite undoes any line that the teammate has written, landed or not.
    fn takes_out_work_of(&self, rewrite: Link, teammate: &Teammate) -> Result<bool> {
        let repo = self.repo;
        let mut own = self.made_or_landed_by(teammate)?;
        // A rebase picks other people's commits too.
        own.retain(|commit| !self.has_only_picked(teammate, *commit));
        // The commits of an adopted branch were made elsewhere.
        if let Some(tip) = repo.tip(&teammate.branch())?
            && teammate.has_adopted_branch
        {
            own.extend(repo.commits_only_in(tip, &[rewrite.held, self.target_of(teammate)?])?);
        }
        for commit in own {
            if let [parent] = repo.parents(commit)?[..]
                && has_same_edit(repo, [parent, commit], [rewrite.holder, rewrite.held])?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
