//! Works out what others have done to a pull request, and how the teammate takes that in.
//!
//! ```text
//! the remote branch   A---B'---R        A reviewer has amended B, the last synced tip, and added R.
//! the teammate        A---B----C        A merge from B gives the right files, and C is then made
//! after the sync      A---B'---R---C'   again on top of R. So B does not come back.
//! ```

use crate::error::Result;
use crate::git::{Oid, has_some_of};
use crate::integrate::replay::restack;
use crate::integrate::{History, Work};
use crate::store::{PullRequest, Teammate};

/// What a teammate lacks of one of its pull requests.
pub struct Review<'a> {
    pub pull_request: &'a PullRequest,
    /// The commit to merge. It may be a throwaway, with `parents` as its parents.
    pub incoming: Oid,
    pub parents: Vec<Oid>,
    /// The commit to merge from.
    pub base: Oid,
    /// The commits of the teammate's branch that a forced push has taken out, parents first.
    pub taken_out: Vec<Oid>,
    /// Whether the merge brings in commits that must not stay, so that `replay` has to follow it.
    pub needs_replay: bool,
}

impl History<'_> {
    /// Lists what the teammate has yet to take in, one review for each pull request that has any.
    pub fn reviews(&self, teammate: &Teammate, work: &Work) -> Result<Vec<Review<'_>>> {
        let mut reviews = Vec::new();
        for pull_request in self.pull_requests_of(teammate) {
            if (pull_request.is_open() || pull_request.may_have_been_merged())
                && teammate.ships_by_push()
            {
                reviews.extend(match &pull_request.combined {
                    Some(combined) => {
                        self.review_of_own_files(teammate, work, pull_request, combined)?
                    }
                    None => self.review(teammate, work, pull_request)?,
                });
            }
        }
        Ok(reviews)
    }

    /// Tells whether the teammate has resolved a conflict with a review, and not synced since.
    pub fn is_half_done(&self, pull_request: &PullRequest, work: &Work) -> Result<bool> {
        match pull_request.review {
            Some(review) => Ok(self.repo.contains(work.tip, review)?
                && !self.repo.contains(pull_request.tip(), review)?),
            None => Ok(false),
        }
    }

    fn review<'p>(
        &self,
        teammate: &Teammate,
        work: &Work,
        pull_request: &'p PullRequest,
    ) -> Result<Option<Review<'p>>> {
        let (repo, merger) = (self.repo, &self.merger);
        let (theirs, last_synced_tip) = (pull_request.tip(), pull_request.last_synced_tip);
        let mut lost = Vec::new();
        if pull_request.is_open() {
            lost = self.lost_by(teammate, pull_request, work.tip)?;
        }
        if theirs == last_synced_tip && lost.is_empty() && !self.is_half_done(pull_request, work)? {
            return Ok(None);
        }

        let forks = [merger.bases(theirs, work.tip)?, vec![last_synced_tip]].concat();
        let mut base = merger
            .join_all(&forks, &teammate.lead)?
            .unwrap_or(last_synced_tip);
        let kept = self.signatures(&[theirs], &[pull_request.base])?;
        // A commit of another's goes only by a revert, so one that the teammate lacks comes again.
        for &commit in lost.iter().rev() {
            if kept.contains(&repo.signature(commit)?) {
                let without =
                    merger.merge_from(commit, base, repo.parents(commit)?[0], &teammate.lead)?;
                base = repo.throwaway(without.tree, &[base])?;
            }
        }
        let mut taken_out = Vec::new();
        let own = self.signatures(&[work.tip], &[work.target])?;
        for commit in repo.commits_between(&[last_synced_tip], &[theirs, work.context.commit])? {
            let signature = repo.signature(commit)?;
            if own.contains(&signature) && !kept.contains(&signature) {
                taken_out.push(commit);
            }
        }
        let (mut incoming, mut parents) = (theirs, vec![theirs]);
        if !repo.contains(theirs, last_synced_tip)? || !repo.contains(work.tip, last_synced_tip)? {
            // Without the remote's tip in its history, git refuses to push the merge as it is.
            parents = vec![last_synced_tip];
            incoming = repo.throwaway(repo.tree_of(theirs)?, &parents)?;
        }
        Ok(Some(Review {
            pull_request,
            needs_replay: incoming != theirs,
            incoming,
            parents,
            base,
            taken_out,
        }))
    }
}

impl Review<'_> {
    /// Takes the forced push for a mistake, so that the teammate keeps what that took out.
    pub fn keep_all(&mut self, history: &History, teammate: &Teammate, work: &Work) -> Result<()> {
        let (repo, theirs) = (history.repo, self.pull_request.tip());
        let forks = [
            repo.merge_bases(theirs, work.tip)?,
            repo.merge_bases(theirs, self.pull_request.last_synced_tip)?,
        ];
        self.base = history
            .merger
            .join_all(&forks.concat(), &teammate.lead)?
            .unwrap_or(self.base);
        self.incoming = theirs;
        self.parents = vec![theirs];
        self.taken_out.clear();
        Ok(())
    }

    /// Makes the teammate's pending commits again on the remote branch, and returns the new tip.
    /// `merged` is the result of the merge.
    pub fn replay(
        &self,
        history: &History,
        teammate: &Teammate,
        work: &Work,
        merged: Oid,
    ) -> Result<Oid> {
        let repo = history.repo;
        let tree = repo.tree_of(merged)?;
        let mut published = vec![self.pull_request.tip()];
        published.extend(self.parents.iter().chain(&self.pull_request.review));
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
        let mut commits = self.reverts(history, teammate, work)?;
        for commit in own {
            if !originals.contains(&repo.authorship(commit)?) {
                commits.push(commit);
            }
        }
        let bases = [vec![self.pull_request.tip()], repo.newest_of(&below)?].concat();
        let message = format!("Update the work of {}", teammate.name);
        restack(&history.merger, teammate, &bases, &commits, tree, &message)
    }

    /// Makes a revert of each published commit that the teammate has dropped. A reviewer has built
    /// on it, so it cannot just go.
    fn reverts(&self, history: &History, teammate: &Teammate, work: &Work) -> Result<Vec<Oid>> {
        let repo = history.repo;
        let mut reverts = Vec::new();
        for commit in repo.commits_between(
            &[self.pull_request.last_synced_tip],
            &[work.tip, work.context.commit],
        )? {
            if let [parent] = repo.parents(commit)?[..]
                && history.has_made(teammate, commit)
                && !history.merger.holds(work.tip, commit)?
                && !has_some_of(repo, [parent, commit], [parent, work.tip])?
            {
                let message = format!("Revert \"{}\"\n", repo.subject(commit)?);
                reverts.insert(
                    0,
                    repo.commit(
                        teammate.work_tree(),
                        repo.tree_of(parent)?,
                        &[commit],
                        &message,
                    )?,
                );
            }
        }
        Ok(reverts)
    }
}
