//! Works out what others have done to a pull request, and how the teammate takes that in.
//!
//! ```text
//! the remote branch   A---B'---R        A reviewer has amended B, which is `seen`, and added R.
//! the teammate        A---B----C        A merge from B gives the right files, and C is then made
//! after the sync      A---B'---R---C'   again on top of R. So B does not come back.
//! ```
//!
//! A branch of `--together` has the work of others too. So there a teammate takes in only what the
//! review has done to its own files, as one new commit.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Result;
use crate::git::Oid;
use crate::integrate::replay::restack;
use crate::integrate::{History, Work};
use crate::store::{Joint, Offer, Teammate};

/// What a teammate lacks of one of its pull requests.
pub struct Review<'a> {
    pub offer: &'a Offer,
    /// The commit to merge. It may be a throwaway, with `parents` as its parents.
    pub incoming: Oid,
    pub parents: Vec<Oid>,
    /// The commit to merge from.
    pub base: Oid,
    /// The commits of the teammate's branch that a forced push has taken out, parents first.
    pub taken_out: Vec<Oid>,
}

impl History<'_> {
    /// Lists what the teammate has yet to take in, one review for each offer that has any.
    pub fn reviews(&self, mate: &Teammate, work: &Work) -> Result<Vec<Review<'_>>> {
        let mut reviews = Vec::new();
        for offer in self.offers_of(mate) {
            if (offer.is_open() || offer.is_in_doubt()) && mate.ships_by_push() {
                reviews.extend(match &offer.joint {
                    Some(joint) => self.review_of_own_files(mate, work, offer, joint)?,
                    None => self.review(mate, work, offer)?,
                });
            }
        }
        Ok(reviews)
    }

    fn review<'o>(
        &self,
        mate: &Teammate,
        work: &Work,
        offer: &'o Offer,
    ) -> Result<Option<Review<'o>>> {
        let (repo, merger) = (self.repo, &self.merger);
        let (theirs, seen) = (offer.tip(), offer.seen);
        let mut lost = Vec::new();
        if offer.is_open() {
            lost = self.lost_by(mate, offer, work.tip)?;
        }
        // A conflict that was resolved in a merge commit has brought the old commits back.
        let is_half_done = match offer.review {
            Some(review) => repo.contains(work.tip, review)? && !repo.contains(theirs, review)?,
            None => false,
        };
        if theirs == seen && lost.is_empty() && !is_half_done {
            return Ok(None);
        }

        let forks = [merger.bases(theirs, work.tip)?, vec![seen]].concat();
        let mut base = merger.join_all(&forks, &mate.lead)?.unwrap_or(seen);
        let kept = self.signatures(&[theirs], &[offer.base])?;
        // A commit of another's goes only by a revert, so one that the teammate lacks comes again.
        for &commit in lost.iter().rev() {
            if kept.contains(&repo.signature(commit)?) {
                let without =
                    merger.merge_from(commit, base, repo.parents(commit)?[0], &mate.lead)?;
                base = repo.throwaway(without.tree, &[base])?;
            }
        }
        let mut taken_out = Vec::new();
        let own = self.signatures(&[work.tip], &[work.target])?;
        for commit in repo.commits_between(&[seen], &[theirs, work.context.commit])? {
            let signature = repo.signature(commit)?;
            if own.contains(&signature) && !kept.contains(&signature) {
                taken_out.push(commit);
            }
        }
        let (mut incoming, mut parents) = (theirs, vec![theirs]);
        if !repo.contains(theirs, seen)? || !repo.contains(work.tip, seen)? {
            parents.extend(Some(seen).filter(|seen| *seen != theirs));
            incoming = repo.throwaway(repo.tree_of(theirs)?, &parents)?;
        }
        Ok(Some(Review {
            offer,
            incoming,
            parents,
            base,
            taken_out,
        }))
    }

    fn review_of_own_files<'o>(
        &self,
        mate: &Teammate,
        work: &Work,
        offer: &'o Offer,
        joint: &Joint,
    ) -> Result<Option<Review<'o>>> {
        let (repo, merger) = (self.repo, &self.merger);
        let (theirs, base) = (offer.tip(), offer.own_tip());
        if !offer.is_reviewed() || !repo.has_commit(base) {
            return Ok(None);
        }
        let unreviewed = [&joint.work[..], &merger.bases(work.target, theirs)?].concat();
        let unreviewed = merger.join_all(&unreviewed, &mate.lead)?.unwrap_or(theirs);
        let reviewed = merger.merge_from(unreviewed, joint.own, theirs, &mate.lead)?;

        let policy = self.state.policy(&mate.target);
        let mut paths = BTreeSet::from_iter(repo.changed_paths(joint.own, base)?);
        for path in repo.changed_paths(joint.own, reviewed.tree)? {
            let is_its =
                work.paths.contains(&path) || policy.holder(&path).owner() == Some(&mate.name);
            if is_its
                && !reviewed.conflicts.contains(&path)
                && !merger.regenerate.covers(&mate.lead, &path)
            {
                paths.insert(path);
            }
        }
        let mut versions = BTreeMap::new();
        for path in paths {
            let version = repo.file_entry(reviewed.tree, &path)?;
            versions.insert(path, version);
        }
        let tree = repo.with_entries(base, &versions)?;
        if tree == repo.tree_of(base)? {
            return Ok(None);
        }
        Ok(Some(Review {
            offer,
            incoming: repo.throwaway(tree, &[base])?,
            parents: vec![base],
            base,
            taken_out: Vec::new(),
        }))
    }
}

impl Review<'_> {
    /// Takes the forced push for a mistake, so that the teammate keeps what that took out.
    pub fn keep_all(&mut self, history: &History, mate: &Teammate, work: &Work) -> Result<()> {
        let (repo, theirs) = (history.repo, self.offer.tip());
        let forks = [
            repo.merge_bases(theirs, work.tip)?,
            repo.merge_bases(theirs, self.offer.seen)?,
        ];
        self.base = history
            .merger
            .join_all(&forks.concat(), &mate.lead)?
            .unwrap_or(self.base);
        self.incoming = theirs;
        self.parents = vec![theirs];
        self.taken_out.clear();
        Ok(())
    }

    /// Makes the teammate's pending commits again on the remote branch, and returns the new tip.
    /// `tree` is the result of the merge.
    pub fn replay(
        &self,
        history: &History,
        mate: &Teammate,
        work: &Work,
        tree: Oid,
    ) -> Result<Oid> {
        let repo = history.repo;
        let published = [&self.parents[..], self.offer.review.as_slice()].concat();
        let pending = repo.commits_only_in(work.tip, &published)?;
        let mut own = history
            .merger
            .not_held(&work.commits_to_land(), &[work.context.commit])?;
        own.retain(|commit| pending.contains(commit));
        let mut below = pending;
        below.retain(|commit| !own.contains(commit));

        // The teammate may have rebased what was published, and those copies are no new work.
        let originals =
            history.authorships(&repo.commits_between(&published, &[work.tip, work.target])?)?;
        let mut commits = Vec::new();
        for commit in own {
            if !originals.contains(&repo.authorship(commit)?) {
                commits.push(commit);
            }
        }
        let bases = [vec![self.offer.tip()], repo.newest_of(&below)?].concat();
        let message = format!("Update the work of {}", mate.name);
        restack(&history.merger, mate, &bases, &commits, tree, &message)
    }
}
