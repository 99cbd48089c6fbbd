//! Brings a teammate's pull requests up to date from the remote-tracking branches and their
//! reflogs.
//!
//! ```text
//! origin/teamtree/api   A, B, R     The teammate's branch has been at B, so B is its own push,
//! teamtree/api          A, B, C     with whatever program. It has never had R, so R is a review.
//! ```

use std::collections::HashSet;

use crate::error::Result;
use crate::git::{Oid, RemoteBranch, Signature};
use crate::integrate::{History, Work};
use crate::store::{PullRequest, PullRequestState, Teammate};

impl History<'_> {
    /// Follows the teammate's pull requests, finds those that plain git has made, and links the
    /// merged ones.
    pub fn follow_pull_requests(&mut self, teammate: &Teammate) -> Result<()> {
        let mut pull_requests = self
            .pull_requests
            .remove(&teammate.id)
            .unwrap_or_else(|| teammate.pull_requests.clone());
        if let Some(target) = &teammate.target
            && target.is_remote()
            && let Some(target) = self.repo.remote_of(target)?
        {
            self.add_unrecorded_push(teammate, &mut pull_requests)?;
            self.follow_recorded(teammate, &target, &mut pull_requests)?;
            for pull_request in &pull_requests {
                if pull_request.state == PullRequestState::Merged {
                    self.link_rebased_copy(teammate, pull_request)?;
                }
            }
            for place in self.places_of(teammate, &target)? {
                if let Some(mut pull_request) = self.discover(teammate, place, &pull_requests)? {
                    self.follow(teammate, &mut pull_request)?;
                    pull_requests.push(pull_request);
                }
            }
        }
        self.pull_requests.insert(teammate.id, pull_requests);
        self.note_reviewed(teammate)
    }

    /// Adds the push that has reached the remote without being recorded, as after a crash.
    fn add_unrecorded_push(
        &self,
        teammate: &Teammate,
        pull_requests: &mut Vec<PullRequest>,
    ) -> Result<()> {
        if let Some(push) = &teammate.pushing
            && self.has_got_through(teammate, push)?
            && !pull_requests
                .iter()
                .any(|known| known.is_same(push) && known.tips().contains(&push.last_synced_tip))
        {
            push.clone().put_into(pull_requests);
        }
        Ok(())
    }

    /// Forgets the commits that git no longer has, and follows the last pull request of each remote
    /// branch unless that one is merged.
    fn follow_recorded(
        &mut self,
        teammate: &Teammate,
        target: &RemoteBranch,
        pull_requests: &mut Vec<PullRequest>,
    ) -> Result<()> {
        let repo = self.repo;
        let existing = repo.existing(
            pull_requests
                .iter()
                .map(|pull_request| pull_request.last_synced_tip),
        )?;
        pull_requests.retain(|pull_request| {
            pull_request.state == PullRequestState::Merged
                || existing.contains(&pull_request.last_synced_tip)
        });
        for number in 0..pull_requests.len() {
            let (pull_request, later) = pull_requests[number..]
                .split_first_mut()
                .expect("it is in range");
            pull_request.unseen_tips = repo.existing(pull_request.unseen_tips.iter().copied())?;
            if !repo.has_remote(&pull_request.place.remote)? {
                pull_request.place.remote = target.remote.clone();
            }
            if pull_request.state != PullRequestState::Merged
                && later.iter().all(|other| other.place != pull_request.place)
            {
                self.follow(teammate, pull_request)?;
            }
        }
        Ok(())
    }

    /// Lists the remote branches to which plain git may have pushed the teammate's work. An agent may
    /// have done that from a branch of its own making, after a `git checkout -b`.
    fn places_of(&self, teammate: &Teammate, target: &RemoteBranch) -> Result<Vec<RemoteBranch>> {
        let mut places = self.repo.places_of(&teammate.branch(), target)?;
        for branch in self.repo.branches_with_upstream()? {
            if self
                .state
                .teammates()
                .all(|teammate| teammate.branch() != branch)
                && let Some(tip) = self.repo.tip(&branch)?
                && self.has_made(teammate, tip)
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
    fn tips_after(
        &self,
        teammate: &Teammate,
        place: &RemoteBranch,
        known: &[Oid],
    ) -> Result<Vec<Oid>> {
        let tips = self.tips_of(teammate, &place.tracking())?;
        // A branch may come back to a tip, so each known one accounts for only one entry.
        let mut rest = &tips[..];
        for tip in known {
            if let Some(index) = rest.iter().position(|entry| entry == tip) {
                rest = &rest[index + 1..];
            }
        }
        let mut later = rest.to_vec();
        if later.is_empty() && tips.last() != known.last() {
            later.extend(tips.last());
        }
        Ok(later)
    }

    fn has_got_through(&self, teammate: &Teammate, push: &PullRequest) -> Result<bool> {
        let later = self.tips_after(teammate, &push.place, &push.earlier)?;
        let lacking = self.repo.commits_between(&[push.last_synced_tip], &later)?;
        Ok(self.repo.has_commit(push.last_synced_tip)? && lacking.is_empty())
    }

    /// Finds a pull request that plain git has made: a remote branch that has unlanded commits of
    /// this teammate.
    fn discover(
        &self,
        teammate: &Teammate,
        place: RemoteBranch,
        pull_requests: &[PullRequest],
    ) -> Result<Option<PullRequest>> {
        let at_place = || {
            pull_requests
                .iter()
                .filter(|pull_request| pull_request.place == place)
        };
        let known: Vec<Oid> = at_place().flat_map(PullRequest::tips).collect();
        let tips = self.tips_after(teammate, &place, &known)?;
        if tips.is_empty() || at_place().any(PullRequest::is_open) {
            return Ok(None);
        }
        let target = self.target_of(teammate)?;
        let mut foreign_tips = vec![target];
        foreign_tips.extend(teammate.imported_commits());
        let had = self
            .repo
            .commits_between(&self.tips_of(teammate, &teammate.branch())?, &foreign_tips)?;
        let mut had = self.merger.not_held(&had, &[target])?;
        had.retain(|commit| self.other_maker(teammate, *commit).is_none());

        for &tip in &tips {
            let mut shared = self.repo.commits_between(&[tip], &foreign_tips)?;
            shared.retain(|commit| had.contains(commit));
            // To pull from a branch of another name does not make it the teammate's pull request.
            let is_own_pull_request = place.branch == teammate.branch()
                || shared.iter().any(|commit| self.has_made(teammate, *commit));
            if is_own_pull_request && let Some(&last_synced_tip) = shared.last() {
                let mut pull_request = PullRequest::new(place, target, last_synced_tip);
                if tip != last_synced_tip {
                    pull_request.unseen_tips.push(tip);
                }
                pull_request.shares = teammate.rights.shares.clone();
                return Ok(Some(pull_request));
            }
        }
        Ok(None)
    }

    /// Makes up the pull request that the teammate may have had, if its upstream is gone. Someone's
    /// `git fetch --prune` may have deleted all trace of it before teamtree had a look.
    pub fn possible_pull_request(
        &self,
        teammate: &Teammate,
        target: &RemoteBranch,
    ) -> Result<Option<PullRequest>> {
        let repo = self.repo;
        let upstream = repo
            .upstream_place(&teammate.branch())?
            .filter(|place| place != target);
        let (Some(place), Some(tip)) = (upstream, repo.tip(&teammate.branch())?) else {
            return Ok(None);
        };
        if repo.tip(&place.tracking())?.is_some()
            || self.merger.holds(self.target_of(teammate)?, tip)?
            || self
                .pull_requests_of(teammate)
                .iter()
                .any(|pull_request| pull_request.place == place)
        {
            return Ok(None);
        }
        let mut pull_request = PullRequest::new(place, teammate.base, tip);
        pull_request.state = PullRequestState::Closed;
        Ok(Some(pull_request))
    }

    /// Tells whether a closed pull request's branch now has other work, while the teammate has the
    /// old.
    pub fn is_replaced(&self, pull_request: &PullRequest, work: &Work) -> Result<bool> {
        let offered = self.signatures(&[pull_request.own_tip()], &[work.target])?;
        Ok(pull_request.may_have_been_merged()
            && self.repo.tip(&pull_request.place.tracking())?.is_some()
            && !offered.is_disjoint(&self.signatures(&[work.tip], &[work.target])?))
    }

    fn follow(&mut self, teammate: &Teammate, pull_request: &mut PullRequest) -> Result<()> {
        for tip in self.tips_after(teammate, &pull_request.place, &pull_request.tips())? {
            if tip != pull_request.tip() && self.continues(teammate, pull_request, tip)? {
                pull_request.unseen_tips.push(tip);
            }
        }
        let present = self.repo.tip(&pull_request.place.tracking())?;
        if present != Some(pull_request.tip()) || pull_request.is_closed_on_forge() {
            pull_request.state = PullRequestState::Closed;
        } else if !pull_request.is_open() {
            // The branch is back, and needs a pull request again.
            pull_request.state = PullRequestState::Open;
            pull_request.forget_pull();
        }
        self.advance_last_synced_tip(teammate, pull_request)?;
        self.end_if_merged(teammate, pull_request)
    }

    /// Tells whether a tip of the remote branch is a later state of the pull request. Someone else
    /// may have taken the name since the branch was deleted.
    fn continues(&self, teammate: &Teammate, pull_request: &PullRequest, tip: Oid) -> Result<bool> {
        let repo = self.repo;
        let target = self.target_of(teammate)?;
        let unlanded = repo.commits_between(&[tip], &[target, pull_request.base])?;
        let commits = if unlanded.is_empty() {
            repo.commits_between(&[tip], &[pull_request.base])?
        } else {
            unlanded.clone()
        };
        let tips = pull_request.tips();
        let mut offered = self.signatures(&tips[..1], &[pull_request.base])?;
        offered.extend(self.signatures(&tips, &[pull_request.base, target])?);
        for commit in commits {
            if self.has_made(teammate, commit) || offered.contains(&repo.signature(commit)?) {
                return Ok(true);
            }
        }
        let own_tips = self.tips_of(teammate, &teammate.branch())?;
        if !unlanded.is_empty() && repo.commits_between(&[tip], &own_tips)?.is_empty() {
            return Ok(true);
        }
        // Under a new message, an amend keeps the author and the date, and a squash keeps the files.
        let mut touched = HashSet::new();
        for commit in repo.commits_between(&[pull_request.tip()], &[target])? {
            touched.extend(repo.touched_by(commit)?.iter().cloned());
        }
        for commit in repo.commits_touching(&unlanded, |path| touched.contains(path))? {
            for path in repo
                .touched_by(commit)?
                .iter()
                .filter(|path| touched.contains(*path))
            {
                let signature = repo.signature(commit)?;
                if offered
                    .iter()
                    .any(|known| known.written == signature.written)
                    || repo.file_entry(commit, path)?
                        == repo.file_entry(pull_request.tip(), path)?
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Moves `last_synced_tip` to the last tip that the teammate has written or taken in.
    fn advance_last_synced_tip(
        &self,
        teammate: &Teammate,
        pull_request: &mut PullRequest,
    ) -> Result<()> {
        let own_tips = self.tips_of(teammate, &teammate.branch())?;
        let mut merged_review = None;
        if let (Some(review), Some(&tip)) = (pull_request.review, own_tips.last())
            && self.repo.contains(tip, review)?
        {
            merged_review = Some(review);
        }
        if let Some(combined) = &mut pull_request.combined {
            combined.with_review = merged_review.or(combined.with_review);
            return Ok(());
        }
        let mut index = 0;
        while let Some(&tip) = pull_request.unseen_tips.get(index) {
            index += 1;
            let is_merged = match merged_review {
                Some(review) => self.repo.tree_of(review)? == self.repo.tree_of(tip)?,
                None => false,
            };
            if is_merged {
                pull_request.remade = Some(tip);
            }
            if is_merged || self.has_had(teammate, pull_request, &own_tips, tip)? {
                pull_request.see(index);
                index = 0;
            }
        }
        Ok(())
    }

    /// Tells whether one of the teammate's `own_tips` has `tip`, and nothing that `tip` has
    /// dropped.
    fn has_had(
        &self,
        teammate: &Teammate,
        pull_request: &PullRequest,
        own_tips: &[Oid],
        tip: Oid,
    ) -> Result<bool> {
        let repo = self.repo;
        let target = self.target_of(teammate)?;
        let dropped = self.signatures(&[pull_request.last_synced_tip], &[tip, target])?;
        let pushed = [&pull_request.earlier[..], &[pull_request.last_synced_tip]].concat();
        let is_forced = !repo.contains(tip, pull_request.last_synced_tip)? || pushed.contains(&tip);
        for &own_tip in own_tips.iter().rev() {
            if repo.contains(own_tip, tip)?
                && self
                    .signatures(&[own_tip], &[tip, target])?
                    .is_disjoint(&dropped)
            {
                return Ok(true);
            }
            // A reviewer may force the branch back to what the teammate had before
            // `last_synced_tip`.
            if is_forced && repo.contains(own_tip, pull_request.last_synced_tip)? {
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
