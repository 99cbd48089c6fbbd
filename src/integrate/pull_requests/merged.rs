//! Finds the commit of the target that holds a pull request, and marks that as merged.
//!
//! ```text
//! origin/main        A-------S    S is a squash of the pull request.
//!                     \
//! the teammate         B          S differs from B, since a reviewer has changed it.
//!                       \
//! its remote branch      R        But S holds R, and R is what became of B. So S holds B too.
//! ```

use std::collections::BTreeSet;

use crate::error::Result;
use crate::git::{Oid, has_some_of};
use crate::integrate::links::Link;
use crate::integrate::{History, Sides};
use crate::store::{PullRequest, PullRequestState, Teammate};

impl History<'_> {
    pub(super) fn end_if_merged(
        &mut self,
        teammate: &Teammate,
        pull_request: &mut PullRequest,
    ) -> Result<()> {
        let tips = pull_request.tips();
        // A branch that stays after the merge may get further pushes, which are then a new pull
        // request.
        let may_be_earlier = pull_request.is_open() && pull_request.combined.is_none();
        let first = if may_be_earlier {
            0
        } else {
            pull_request.earlier.len()
        };
        for index in (first..tips.len()).rev() {
            let Some(holder) = self.holder_of(teammate, tips[index])? else {
                continue;
            };
            pull_request.cut_behind(index);
            return self.end_at(teammate, pull_request, holder);
        }
        Ok(())
    }

    fn end_at(
        &mut self,
        teammate: &Teammate,
        pull_request: &mut PullRequest,
        holder: Oid,
    ) -> Result<()> {
        pull_request.state = PullRequestState::Merged;
        for held in [pull_request.tip(), pull_request.own_tip()] {
            if !self.merger.holds(holder, held)? {
                self.observe(teammate, Link { holder, held })?;
            }
        }
        Ok(())
    }

    /// Takes the forge's word that the pull request was merged at `head`, as the commit `holder`. That
    /// holds the work whatever the merge has changed, but for what was pushed too late.
    pub fn note_merge(
        &mut self,
        teammate: &Teammate,
        pull_request: &mut PullRequest,
        head: Oid,
        holder: Oid,
    ) -> Result<()> {
        if self.cut_at_head(teammate, pull_request, head)? {
            self.end_at(teammate, pull_request, holder)?;
        }
        Ok(())
    }

    /// Links the copy of a merged pull request's work that the teammate has, if it rebased after
    /// its push.
    pub(super) fn link_rebased_copy(
        &mut self,
        teammate: &Teammate,
        pull_request: &PullRequest,
    ) -> Result<()> {
        let (repo, target, own) = (self.repo, self.target_of(teammate)?, pull_request.own_tip());
        let (Some(tip), true) = (repo.tip(&teammate.branch())?, repo.has_commit(own)?) else {
            return Ok(());
        };
        let unlanded = self
            .merger
            .not_held(&repo.commits_only_in(tip, &[target])?, &[target])?;
        if unlanded.is_empty() || !self.merger.holds(target, own)? {
            return Ok(());
        }
        let offered = self.signatures(&[own], &[pull_request.base])?;
        for held in unlanded.into_iter().rev() {
            if offered.contains(&repo.signature(held)?) {
                let forks = [self.merger.bases(target, held)?, vec![own]].concat();
                let base = self.merger.join_all(&forks, &teammate.lead)?.unwrap_or(own);
                if repo.tree_of(base)? == repo.tree_of(held)? {
                    return self.observe(
                        teammate,
                        Link {
                            holder: target,
                            held,
                        },
                    );
                }
            }
        }
        Ok(())
    }

    /// Finds the oldest commit of the target that has all changes of `tip`. The target may have
    /// changed the same lines since, or reverted them.
    fn holder_of(&self, teammate: &Teammate, tip: Oid) -> Result<Option<Oid>> {
        let (repo, merger) = (self.repo, &self.merger);
        let target = self.target_of(teammate)?;
        if merger.holds(target, tip)? {
            return Ok(Some(target));
        }
        let Some(base) = merger.join_all(&merger.bases(target, tip)?, &teammate.lead)? else {
            return Ok(None);
        };
        let paths: BTreeSet<_> = repo.changed_paths(base, tip)?.into_iter().collect();
        let mut untouched = paths.clone();
        let later = repo.commits_between(&[target], &[tip])?;
        let mut candidates = Vec::new();
        for commit in repo.commits_touching(&later, |path| paths.contains(path))? {
            for path in repo.touched_by(commit)?.iter() {
                untouched.remove(path);
            }
            if untouched.is_empty()
                && has_some_of(repo, [base, tip], [repo.parents(commit)?[0], commit])?
            {
                candidates.push(commit);
            }
        }
        // Commits that cancel each other out, as after a reviewer's revert, have not been merged.
        if untouched.is_empty() && !paths.is_empty() {
            candidates.push(target);
        }
        for commit in candidates {
            // The forge has merged lock files as text, so `[regenerate]` has no say here.
            let trees = [
                repo.tree_of(base)?,
                repo.tree_of(commit)?,
                repo.tree_of(tip)?,
            ];
            let merged = repo.merge(trees, &teammate.lead)?;
            if merged.conflicts.is_empty() && merged.tree == trees[1] {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// Suspects that a closed pull request was merged with changes, if the target has some of it.
    pub(in crate::integrate) fn suspect_closed(&self, sides: Sides) -> Result<Option<Link>> {
        let Sides {
            teammate,
            tip,
            target,
        } = sides;
        let repo = self.repo;
        let pull_request = match self.pull_requests_of(teammate).last() {
            Some(last) if last.may_have_been_merged() => last,
            _ => return Ok(None),
        };
        let (offered, held) = (pull_request.tip(), pull_request.own_tip());
        if !repo.has_commit(held)? || self.merger.holds(target, held)? {
            return Ok(None);
        }
        // What lies below a stacked pull request says nothing about it.
        let mut below = vec![pull_request.base];
        if pull_request.combined.is_none() {
            below.extend(teammate.imported_commits());
        }
        let mut own = repo.commits_between(&[offered], &below)?;
        let unlanded = repo.commits_between(&own, &[target])?;
        let first = repo.commits_between(&pull_request.tips()[..1], &below)?;
        own.retain(|commit| {
            unlanded.contains(commit) || first.contains(commit) || self.has_made(teammate, *commit)
        });
        let mut paths = BTreeSet::new();
        for &commit in &own {
            paths.extend(repo.touched_by(commit)?.iter().cloned());
        }
        let later = repo.first_parents_only_in(target, tip)?;
        for holder in repo.commits_touching(&later, |path| paths.contains(path))? {
            for &commit in &own {
                if let [parent] = repo.parents(commit)?[..]
                    && has_some_of(repo, [parent, commit], [repo.parents(holder)?[0], holder])?
                {
                    return Ok(Some(Link { holder, held }));
                }
            }
        }
        Ok(None)
    }

    /// Tells whether `head`, which the forge keeps for some pull request, has all commits of this
    /// one or copies of them, and is merged.
    pub fn is_merged_as(
        &self,
        teammate: &Teammate,
        pull_request: &PullRequest,
        head: Oid,
    ) -> Result<bool> {
        Ok(
            self.has_copies_of(teammate, pull_request, head, pull_request.tip())?
                && self.holder_of(teammate, head)?.is_some(),
        )
    }

    /// Tells whether `head`, which the forge keeps for some pull request, has a commit of this one
    /// or a copy of such a commit.
    pub fn is_head_of(&self, pull_request: &PullRequest, head: Oid) -> Result<bool> {
        let offered = self.signatures(&pull_request.tips(), &[pull_request.base])?;
        Ok(!offered.is_disjoint(&self.signatures(&[head], &[pull_request.base])?))
    }

    /// Takes in the last commit of the pull request, which the forge keeps when the
    /// branch is deleted.
    pub fn note_head(
        &mut self,
        teammate: &Teammate,
        pull_request: &mut PullRequest,
        head: Oid,
    ) -> Result<()> {
        let is_on_branch = self.repo.tip(&pull_request.place.tracking())? == Some(head);
        if head == pull_request.tip() {
            if pull_request.is_open() {
                pull_request.confirmed = Some(pull_request.last_synced_tip);
            }
        } else if self.repo.contains(self.target_of(teammate)?, head)?
            && self
                .signatures(&[head], &[pull_request.base])?
                .is_disjoint(&self.signatures(&pull_request.tips()[..1], &[pull_request.base])?)
        {
            // The branch was reset onto the target, which merges nothing.
        } else if pull_request.is_open() {
            self.end_before_late_pushes(teammate, pull_request, head)?;
        } else if is_on_branch
            || pull_request.confirmed == Some(pull_request.last_synced_tip)
            || self.has_copies_of(teammate, pull_request, head, pull_request.last_synced_tip)?
        {
            pull_request.unseen_tips.push(head);
            if is_on_branch {
                pull_request.state = PullRequestState::Open;
            }
            self.end_if_merged(teammate, pull_request)?;
        }
        Ok(())
    }

    /// Ends a pull request that was merged at `head`, although its branch has moved on.
    fn end_before_late_pushes(
        &mut self,
        teammate: &Teammate,
        pull_request: &mut PullRequest,
        head: Oid,
    ) -> Result<()> {
        if pull_request.combined.is_some() || self.holder_of(teammate, head)?.is_none() {
            return Ok(());
        }
        if self.cut_at_head(teammate, pull_request, head)? {
            self.end_if_merged(teammate, pull_request)?;
        }
        Ok(())
    }

    /// Makes `head` the pull request's last tip, and forgets the pushes that came too late for it.
    /// It returns false if nothing shows which those are.
    fn cut_at_head(
        &self,
        teammate: &Teammate,
        pull_request: &mut PullRequest,
        head: Oid,
    ) -> Result<bool> {
        let tips = pull_request.tips();
        if let Some(index) = tips.iter().rposition(|tip| *tip == head) {
            pull_request.cut_behind(index);
            return Ok(true);
        }
        for (index, tip) in tips.into_iter().enumerate().rev() {
            if pull_request.confirmed == Some(tip)
                || self.has_copies_of(teammate, pull_request, head, tip)?
            {
                pull_request.cut_behind(index);
                pull_request.unseen_tips.push(head);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Tells whether `head` has each commit that `tip` offers, or a copy of it.
    fn has_copies_of(
        &self,
        teammate: &Teammate,
        pull_request: &PullRequest,
        head: Oid,
        tip: Oid,
    ) -> Result<bool> {
        let offered = self.signatures(&[tip], &[self.target_of(teammate)?])?;
        Ok(!offered.is_empty()
            && offered.is_subset(&self.signatures(&[head], &[pull_request.base])?))
    }
}
