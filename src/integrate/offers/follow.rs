//! Brings a teammate's offers up to date from the remote-tracking branches and their reflogs.
//!
//! ```text
//! origin/teamtree/api   A, B, R     The teammate's branch has been at B, so B is its own push,
//! teamtree/api          A, B, C     with whatever program. It has never had R, so R is a review.
//! ```

use std::collections::HashSet;

use crate::error::Result;
use crate::git::{Oid, RemoteBranch, Signature};
use crate::integrate::{History, Work};
use crate::store::{Offer, OfferState, Teammate};

impl History<'_> {
    /// Follows the teammate's offers, finds those that plain git has made, and links the merged ones.
    pub fn follow_offers(&mut self, mate: &Teammate) -> Result<()> {
        let repo = self.repo;
        let mut offers = self
            .offers
            .remove(&mate.id)
            .unwrap_or_else(|| mate.offers.clone());
        if let Some(target) = mate.target.as_ref().filter(|it| it.is_remote())
            && let Some(target) = repo.remote_of(target)?
        {
            if let Some(push) = &mate.pushing
                && self.has_got_through(mate, push)?
                && !offers
                    .iter()
                    .any(|it| it.is_same(push) && it.tips().contains(&push.seen))
            {
                push.clone().put_into(&mut offers);
            }
            let existing = repo.existing(offers.iter().map(|offer| offer.seen))?;
            offers.retain(|offer| {
                offer.state == OfferState::Merged || existing.contains(&offer.seen)
            });
            for number in 0..offers.len() {
                let (offer, later) = offers[number..].split_first_mut().expect("it is in range");
                offer.news = repo.existing(offer.news.iter().copied())?;
                if !repo.has_remote(&offer.place.remote)? {
                    offer.place.remote = target.remote.clone();
                }
                if offer.state != OfferState::Merged
                    && later.iter().all(|it| it.place != offer.place)
                {
                    self.follow(mate, offer)?;
                }
            }
            for offer in offers.iter().filter(|it| it.state == OfferState::Merged) {
                self.link_rebased_copy(mate, offer)?;
            }
            for place in self.places_of(mate, &target)? {
                if let Some(mut offer) = self.discover(mate, place, &offers)? {
                    self.follow(mate, &mut offer)?;
                    offers.push(offer);
                }
            }
        }
        self.offers.insert(mate.id, offers);
        self.note_reviewed(mate)
    }

    /// Lists the remote branches to which plain git may have pushed the teammate's work. An agent may
    /// have done that from a branch of its own making, after a `git checkout -b`.
    fn places_of(&self, mate: &Teammate, target: &RemoteBranch) -> Result<Vec<RemoteBranch>> {
        let mut places = self.repo.places_of(&mate.branch(), target)?;
        for branch in self.repo.branches_with_upstream()? {
            if self.state.teammates().all(|any| any.branch() != branch)
                && let Some(tip) = self.repo.tip(&branch)?
                && self.has_made(mate, tip)
                && let Some(place) = self.repo.upstream_place(&branch)?
                && place.branch != target.branch
                && !places.contains(&place)
            {
                places.push(place);
            }
        }
        Ok(places)
    }

    /// Lists the tips that a remote branch has had after the `known` ones, up to its present one.
    fn tips_after(&self, mate: &Teammate, place: &RemoteBranch, known: &[Oid]) -> Result<Vec<Oid>> {
        let tips = self.tips_of(mate, &place.tracking())?;
        // A branch may come back to a tip, so each known one accounts for only one entry.
        let mut rest = &tips[..];
        for tip in known {
            if let Some(index) = rest.iter().position(|it| it == tip) {
                rest = &rest[index + 1..];
            }
        }
        let mut later = rest.to_vec();
        if later.is_empty() && tips.last() != known.last() {
            later.extend(tips.last());
        }
        Ok(later)
    }

    fn has_got_through(&self, mate: &Teammate, push: &Offer) -> Result<bool> {
        let later = self.tips_after(mate, &push.place, &push.earlier)?;
        let lacking = self.repo.commits_between(&[push.seen], &later)?;
        Ok(self.repo.has_commit(push.seen)? && lacking.is_empty())
    }

    /// Finds an offer that plain git has made: a remote branch that has unlanded commits of this one.
    fn discover(
        &self,
        mate: &Teammate,
        place: RemoteBranch,
        offers: &[Offer],
    ) -> Result<Option<Offer>> {
        let on_it = || offers.iter().filter(|offer| offer.place == place);
        let known: Vec<Oid> = on_it().flat_map(Offer::tips).collect();
        let tips = self.tips_after(mate, &place, &known)?;
        if tips.is_empty() || on_it().any(Offer::is_open) {
            return Ok(None);
        }
        let target = self.target_of(mate)?;
        let mut not_its = vec![target];
        not_its.extend(mate.imports.iter().map(|import| import.commit));
        let had = self
            .repo
            .commits_between(&self.tips_of(mate, &mate.branch())?, &not_its)?;
        let mut had = self.merger.not_held(&had, &[target])?;
        had.retain(|commit| self.other_maker(mate, *commit).is_none());

        for (index, &tip) in tips.iter().enumerate() {
            let mut shared = self.repo.commits_between(&[tip], &not_its)?;
            shared.retain(|commit| had.contains(commit));
            // To pull from a branch of another name does not make it the teammate's pull request.
            let is_its =
                place.branch == mate.branch() || shared.iter().any(|it| self.has_made(mate, *it));
            if let Some(&seen) = shared.last().filter(|_| is_its) {
                let mut offer = Offer::new(place, target, seen);
                offer
                    .news
                    .extend(Some(tips[index]).filter(|tip| *tip != seen));
                offer.shares = mate.rights.shares.clone();
                return Ok(Some(offer));
            }
        }
        Ok(None)
    }

    /// Makes up the offer that the teammate may have had, if its upstream is gone. Someone's
    /// `git fetch --prune` may have deleted all trace of it before teamtree had a look.
    pub fn possible_offer(&self, mate: &Teammate, target: &RemoteBranch) -> Result<Option<Offer>> {
        let repo = self.repo;
        let upstream = repo
            .upstream_place(&mate.branch())?
            .filter(|it| it != target);
        let (Some(place), Some(tip)) = (upstream, repo.tip(&mate.branch())?) else {
            return Ok(None);
        };
        if repo.tip(&place.tracking())?.is_some()
            || self.merger.holds(self.target_of(mate)?, tip)?
            || self.offers_of(mate).iter().any(|it| it.place == place)
        {
            return Ok(None);
        }
        let mut offer = Offer::new(place, mate.base, tip);
        offer.state = OfferState::Closed;
        Ok(Some(offer))
    }

    /// Tells whether a closed offer's branch now has other work, while the teammate has the old.
    pub fn is_replaced(&self, offer: &Offer, work: &Work) -> Result<bool> {
        let offered = self.signatures(&[offer.own_tip()], &[work.target])?;
        Ok(offer.is_in_doubt()
            && self.repo.tip(&offer.place.tracking())?.is_some()
            && !offered.is_disjoint(&self.signatures(&[work.tip], &[work.target])?))
    }

    fn follow(&mut self, mate: &Teammate, offer: &mut Offer) -> Result<()> {
        for tip in self.tips_after(mate, &offer.place, &offer.tips())? {
            if tip != offer.tip() && self.continues(mate, offer, tip)? {
                offer.news.push(tip);
            }
        }
        let present = self.repo.tip(&offer.place.tracking())?;
        if present != Some(offer.tip()) || offer.is_closed_on_forge() {
            offer.state = OfferState::Closed;
        } else if !offer.is_open() {
            // The branch is back, and needs a pull request again.
            offer.state = OfferState::Open;
            offer.forget_pull();
        }
        self.note_seen(mate, offer)?;
        self.end_if_merged(mate, offer)
    }

    /// Tells whether a tip of the remote branch is a later state of the offer. Someone else may have
    /// taken the name since the branch was deleted.
    fn continues(&self, mate: &Teammate, offer: &Offer, tip: Oid) -> Result<bool> {
        let repo = self.repo;
        let target = self.target_of(mate)?;
        let unlanded = repo.commits_between(&[tip], &[target, offer.base])?;
        let commits = match unlanded.is_empty() {
            true => repo.commits_between(&[tip], &[offer.base])?,
            false => unlanded.clone(),
        };
        let tips = offer.tips();
        let mut offered = self.signatures(&tips[..1], &[offer.base])?;
        offered.extend(self.signatures(&tips, &[offer.base, target])?);
        for commit in commits {
            if self.has_made(mate, commit) || offered.contains(&repo.signature(commit)?) {
                return Ok(true);
            }
        }
        let own = self.tips_of(mate, &mate.branch())?;
        if !unlanded.is_empty() && repo.commits_between(&[tip], &own)?.is_empty() {
            return Ok(true);
        }
        // Under a new message, an amend keeps the author and the date, and a squash keeps the files.
        let mut touched = HashSet::new();
        for commit in repo.commits_between(&[offer.tip()], &[target])? {
            touched.extend(repo.touched_by(commit)?.iter().cloned());
        }
        for commit in repo.commits_touching(&unlanded, |path| touched.contains(path))? {
            for path in repo
                .touched_by(commit)?
                .iter()
                .filter(|it| touched.contains(*it))
            {
                let signature = repo.signature(commit)?;
                if offered.iter().any(|it| it.written == signature.written)
                    || repo.file_entry(commit, path)? == repo.file_entry(offer.tip(), path)?
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Moves `seen` to the last tip that the teammate has written or taken in.
    fn note_seen(&self, mate: &Teammate, offer: &mut Offer) -> Result<()> {
        let own = self.tips_of(mate, &mate.branch())?;
        let mut merged_review = None;
        if let (Some(review), Some(&tip)) = (offer.review, own.last())
            && self.repo.contains(tip, review)?
        {
            merged_review = Some(review);
        }
        if let Some(joint) = &mut offer.joint {
            joint.with_review = merged_review.or(joint.with_review);
            return Ok(());
        }
        let mut index = 0;
        while let Some(&tip) = offer.news.get(index) {
            index += 1;
            let is_merged = match merged_review {
                Some(review) => self.repo.tree_of(review)? == self.repo.tree_of(tip)?,
                None => false,
            };
            offer.remade = Some(tip).filter(|_| is_merged).or(offer.remade);
            if is_merged || self.has_had(mate, offer, &own, tip)? {
                offer.see(std::mem::take(&mut index));
            }
        }
        Ok(())
    }

    /// Tells whether one of the teammate's `own` tips has `tip`, and nothing that `tip` has dropped.
    fn has_had(&self, mate: &Teammate, offer: &Offer, own: &[Oid], tip: Oid) -> Result<bool> {
        let repo = self.repo;
        let target = self.target_of(mate)?;
        let dropped = self.signatures(&[offer.seen], &[tip, target])?;
        let pushed = [&offer.earlier[..], &[offer.seen]].concat();
        let is_forced = !repo.contains(tip, offer.seen)? || pushed.contains(&tip);
        for &own in own.iter().rev() {
            if repo.contains(own, tip)?
                && self
                    .signatures(&[own], &[tip, target])?
                    .is_disjoint(&dropped)
            {
                return Ok(true);
            }
            // A reviewer may force the branch back to what the teammate had before `seen`.
            if is_forced && repo.contains(own, offer.seen)? {
                break;
            }
        }
        Ok(false)
    }

    /// Lists what identifies the commits that only `tips` have, and their copies. Merges do not count.
    pub(super) fn signatures(&self, tips: &[Oid], others: &[Oid]) -> Result<HashSet<Signature>> {
        let mut signatures = HashSet::new();
        for commit in self.repo.commits_between(tips, others)? {
            if self.repo.parents(commit)?.len() == 1 {
                signatures.insert(self.repo.signature(commit)?);
            }
        }
        Ok(signatures)
    }
}
