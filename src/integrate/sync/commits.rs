//! Makes the commits of one teammate's sync, and has them audited.

use std::sync::PoisonError;

use super::Syncing;
use crate::error::Result;
use crate::git::Oid;
use crate::integrate::regenerate::Regeneration;
use crate::integrate::sync_plan::{self, SyncPlan};
use crate::integrate::{self, Assumption, audit};
use crate::safety::displaced;
use crate::store::{Landing, LandingKind};
use crate::trial::TrialSetting;

/// The commits of a sync.
pub(super) struct SyncCommits {
    pub tip: Oid,
    /// The one that has a combined branch's review of the teammate's files.
    pub with_review: Option<Oid>,
}

impl Syncing<'_> {
    /// Makes the commits of the clean merges, with their regenerated files, and checks the last.
    pub(super) fn commit(&self, plan: &SyncPlan) -> Result<SyncCommits> {
        let Syncing {
            repo_status,
            teammate_status,
            ..
        } = *self;
        let repo = repo_status.history.repo;
        let teammate = teammate_status.teammate();
        let work = teammate_status.work()?;
        let mut tip = plan.commit()?;
        if plan.conflict.is_none() && !plan.regenerate.is_empty() {
            let regeneration = Regeneration {
                model: teammate,
                start: work.target,
                merged: tip,
                stale: &plan.regenerate,
            };
            let _lock = self
                .regenerating
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            let tree = regeneration.run(repo_status, &TrialSetting::new(self.team))?;
            tip = repo.copy_commit(teammate.work_tree(), tip, tree, &repo.parents(tip)?)?;
        }
        let mut with_review = None;
        tip = match &plan.review {
            _ if plan.conflict.is_some() => tip,
            None if self.has_answered(plan) => tip,
            None => self.rebuild(tip)?,
            Some(review) if review.pull_request.combined.is_none() => {
                let replayed = review.replay(&repo_status.history, teammate, work, tip)?;
                self.note_remade(work.tip, replayed, &[review.pull_request.tip()], true)?;
                replayed
            }
            Some(review) => {
                // The commit of the review is the tip, unless the teammate had pending work.
                let review_commit = repo.parents(tip)?.get(1).copied().unwrap_or(tip);
                with_review = Some(review_commit);
                if review.needs_replay {
                    let scrubbed =
                        review.scrub(&repo_status.history, teammate, work, review_commit, tip)?;
                    self.note_remade(tip, scrubbed, &work.context.parts, true)?;
                    tip = scrubbed;
                }
                tip
            }
        };
        if tip != work.tip {
            self.audit(plan, tip)?;
        }
        Ok(SyncCommits { tip, with_review })
    }

    /// Checks that the new tip holds the teammate's work and all that came in, and nothing else.
    fn audit(&self, plan: &SyncPlan, tip: Oid) -> Result<()> {
        let repo_status = self.repo_status;
        let repo = repo_status.history.repo;
        let (teammate, work) = (
            self.teammate_status.teammate(),
            self.teammate_status.work()?,
        );
        let mut parts = vec![(teammate, work.tip)];
        for source in plan.steps.iter().flat_map(|step| &step.sources) {
            if let Some((name, _)) = &source.teammate {
                parts.push((repo_status.state.get(name)?, source.commit));
            }
        }
        // A conflict with the target leaves the branch where it last took the target in.
        let forks = repo.merge_bases(work.target, tip)?;
        audit::sync(
            self.repository,
            *forks.first().unwrap_or(&work.target),
            &parts,
            tip,
        )
    }

    /// Makes the teammate's commits again if the branch holds others that must not stay in it.
    fn rebuild(&self, tip: Oid) -> Result<Oid> {
        let Syncing {
            repo_status,
            teammate_status,
            ..
        } = *self;
        let teammate = teammate_status.teammate();
        let suspected = &teammate_status.work()?.suspected;
        let is_wanted = if suspected.ambiguity.is_some() && self.assume == Some(Assumption::New) {
            false
        } else {
            !suspected.unanswered.is_empty()
                || suspected.has_replaced_commits && suspected.dropped.is_empty()
        };
        if !is_wanted && !teammate.ships_by_push() {
            return Ok(tip);
        }
        // A forge that rebases would lose an answer which only a merge commit holds.
        let has_answer = teammate.ships_by_push()
            && suspected.ambiguity.is_some()
            && self.assume == Some(Assumption::Landed);
        let Some(rebuilt) = sync_plan::rebuild(repo_status, teammate_status, tip, has_answer)?
        else {
            return Ok(tip);
        };
        let bases = sync_plan::bases_of(repo_status, teammate_status)?;
        self.note_remade(tip, rebuilt, &bases, suspected.dropped.is_empty())?;
        // A reviewer's commits are among those that were made again, so a push may replace them.
        for pull_request in repo_status
            .history
            .pull_requests_of(teammate)
            .iter()
            .filter(|pull_request| pull_request.is_open())
        {
            self.change_pull_request(pull_request, |pull_request| {
                pull_request.remade = Some(pull_request.last_synced_tip)
            })?;
        }
        Ok(rebuilt)
    }

    /// Records that the branch was made again on top of `bases`. `holds_old` says that the new tip
    /// accounts for all of the old one, so that a teammate stacked on this one can follow.
    fn note_remade(&self, old: Oid, new: Oid, bases: &[Oid], holds_old: bool) -> Result<()> {
        let history = &self.repo_status.history;
        let teammate = self.teammate_status.teammate();
        if history.repo.contains(new, old)? {
            return Ok(());
        }
        displaced::keep(history.repo, old)?;
        if holds_old {
            integrate::record(
                self.repository,
                &[Landing::new(teammate, old, new, LandingKind::Observed)],
            )?;
        }
        let own = history.own_among(teammate, &history.repo.commits_only_in(new, bases)?)?;
        self.repository.store.update(|state| {
            state.by_id_mut(teammate.id)?.remade.extend(own);
            Ok(())
        })
    }
}
