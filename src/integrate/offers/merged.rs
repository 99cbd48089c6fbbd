//! Finds the commit of the target that holds an offer, and ends the offer there.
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
use crate::store::{Offer, OfferState, Teammate};

impl History<'_> {
    pub(super) fn end_if_merged(&mut self, mate: &Teammate, offer: &mut Offer) -> Result<()> {
        let tips = offer.tips();
        // A branch that stays after the merge may get further pushes, which are then a new offer.
        let may_be_earlier = offer.is_open() && offer.joint.is_none();
        let first = if may_be_earlier {
            0
        } else {
            offer.earlier.len()
        };
        for index in (first..tips.len()).rev() {
            let Some(holder) = self.holder_of(mate, tips[index])? else {
                continue;
            };
            offer.cut_behind(index);
            return self.end_at(mate, offer, holder);
        }
        Ok(())
    }

    fn end_at(&mut self, mate: &Teammate, offer: &mut Offer, holder: Oid) -> Result<()> {
        offer.state = OfferState::Merged;
        for held in [offer.tip(), offer.own_tip()] {
            if !self.merger.holds(holder, held)? {
                self.observe(mate, Link { holder, held })?;
            }
        }
        Ok(())
    }

    /// Takes the forge's word that the pull request was merged at `head`, as the commit `holder`. That
    /// holds the work whatever the merge has changed, but for what was pushed too late.
    pub fn note_merge(
        &mut self,
        mate: &Teammate,
        offer: &mut Offer,
        head: Oid,
        holder: Oid,
    ) -> Result<()> {
        if self.cut_at_head(mate, offer, head)? {
            self.end_at(mate, offer, holder)?;
        }
        Ok(())
    }

    /// Links the copy of a merged offer's work that the teammate has, if it rebased after its push.
    pub(super) fn link_rebased_copy(&mut self, mate: &Teammate, offer: &Offer) -> Result<()> {
        let (repo, target, own) = (self.repo, self.target_of(mate)?, offer.own_tip());
        let (Some(tip), true) = (repo.tip(&mate.branch())?, repo.has_commit(own)?) else {
            return Ok(());
        };
        let unlanded = self
            .merger
            .not_held(&repo.commits_only_in(tip, &[target])?, &[target])?;
        if unlanded.is_empty() || !self.merger.holds(target, own)? {
            return Ok(());
        }
        let offered = self.signatures(&[own], &[offer.base])?;
        for held in unlanded.into_iter().rev() {
            if offered.contains(&repo.signature(held)?) {
                let forks = [self.merger.bases(target, held)?, vec![own]].concat();
                let base = self.merger.join_all(&forks, &mate.lead)?.unwrap_or(own);
                if repo.tree_of(base)? == repo.tree_of(held)? {
                    return self.observe(
                        mate,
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
    fn holder_of(&self, mate: &Teammate, tip: Oid) -> Result<Option<Oid>> {
        let (repo, merger) = (self.repo, &self.merger);
        let target = self.target_of(mate)?;
        if merger.holds(target, tip)? {
            return Ok(Some(target));
        }
        let Some(base) = merger.join_all(&merger.bases(target, tip)?, &mate.lead)? else {
            return Ok(None);
        };
        let paths = BTreeSet::from_iter(repo.changed_paths(base, tip)?);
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
            let merged = repo.merge(trees, &mate.lead)?;
            if merged.conflicts.is_empty() && merged.tree == trees[1] {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// Suspects that a closed pull request was merged with changes, if the target has some of it.
    pub(in crate::integrate) fn suspect_closed(&self, sides: Sides) -> Result<Option<Link>> {
        let Sides { mate, tip, target } = sides;
        let repo = self.repo;
        let Some(offer) = self.offers_of(mate).last().filter(|it| it.is_in_doubt()) else {
            return Ok(None);
        };
        let (offered, held) = (offer.tip(), offer.own_tip());
        if !repo.has_commit(held)? || self.merger.holds(target, held)? {
            return Ok(None);
        }
        // What lies below a stacked pull request says nothing about it.
        let mut below = vec![offer.base];
        below.extend(
            mate.imports
                .iter()
                .map(|it| it.commit)
                .filter(|_| offer.joint.is_none()),
        );
        let mut own = repo.commits_between(&[offered], &below)?;
        let unlanded = repo.commits_between(&own, &[target])?;
        let first = repo.commits_between(&offer.tips()[..1], &below)?;
        own.retain(|it| unlanded.contains(it) || first.contains(it) || self.has_made(mate, *it));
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

    /// Tells whether the last commit of some pull request is that of this offer, and is merged.
    pub fn is_merged_as(&self, mate: &Teammate, offer: &Offer, head: Oid) -> Result<bool> {
        Ok(self.has_copies_of(mate, offer, head, offer.tip())?
            && self.holder_of(mate, head)?.is_some())
    }

    /// Tells whether the last commit of some pull request has a commit of this offer, or a copy of one.
    pub fn is_head_of(&self, offer: &Offer, head: Oid) -> Result<bool> {
        let offered = self.signatures(&offer.tips(), &[offer.base])?;
        Ok(!offered.is_disjoint(&self.signatures(&[head], &[offer.base])?))
    }

    /// Takes in the last commit of the offer's own pull request, which the forge keeps when the
    /// branch is deleted.
    pub fn note_head(&mut self, mate: &Teammate, offer: &mut Offer, head: Oid) -> Result<()> {
        let is_on_branch = self.repo.tip(&offer.place.tracking())? == Some(head);
        if head == offer.tip() {
            offer.confirmed = Some(offer.seen)
                .filter(|_| offer.is_open())
                .or(offer.confirmed);
        } else if self.repo.contains(self.target_of(mate)?, head)?
            && self
                .signatures(&[head], &[offer.base])?
                .is_disjoint(&self.signatures(&offer.tips()[..1], &[offer.base])?)
        {
            // The branch was reset onto the target, which merges nothing.
        } else if offer.is_open() {
            self.end_before_late_pushes(mate, offer, head)?;
        } else if is_on_branch
            || offer.confirmed == Some(offer.seen)
            || self.has_copies_of(mate, offer, head, offer.seen)?
        {
            offer.news.push(head);
            if is_on_branch {
                offer.state = OfferState::Open;
            }
            self.end_if_merged(mate, offer)?;
        }
        Ok(())
    }

    /// Ends an offer whose pull request was merged at `head`, although its branch has moved on.
    fn end_before_late_pushes(
        &mut self,
        mate: &Teammate,
        offer: &mut Offer,
        head: Oid,
    ) -> Result<()> {
        if offer.joint.is_some() || self.holder_of(mate, head)?.is_none() {
            return Ok(());
        }
        if self.cut_at_head(mate, offer, head)? {
            self.end_if_merged(mate, offer)?;
        }
        Ok(())
    }

    /// Makes `head` the offer's last tip, and forgets the pushes that its pull request never had. It
    /// returns false if nothing shows which those are.
    fn cut_at_head(&self, mate: &Teammate, offer: &mut Offer, head: Oid) -> Result<bool> {
        let tips = offer.tips();
        if let Some(index) = tips.iter().rposition(|tip| *tip == head) {
            offer.cut_behind(index);
            return Ok(true);
        }
        for (index, tip) in tips.into_iter().enumerate().rev() {
            if offer.confirmed == Some(tip) || self.has_copies_of(mate, offer, head, tip)? {
                offer.cut_behind(index);
                offer.news.push(head);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Tells whether `head` has each commit that `tip` offers, or a copy of it.
    fn has_copies_of(&self, mate: &Teammate, offer: &Offer, head: Oid, tip: Oid) -> Result<bool> {
        let offered = self.signatures(&[tip], &[self.target_of(mate)?])?;
        Ok(!offered.is_empty() && offered.is_subset(&self.signatures(&[head], &[offer.base])?))
    }
}
