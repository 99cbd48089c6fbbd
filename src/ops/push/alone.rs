//! Pushes each teammate's branch as a pull request of its own.
//!
//! ```text
//! origin/main   A---M
//!                \
//! api             P        api is checked and verified on top of M.
//!                  \
//! tests             T      tests is after api, so its base is what api's remote branch has.
//! ```

use super::{Pushed, Pushing};
use crate::error::{Error, Result};
use crate::git::{Oid, RemoteBranch};
use crate::integrate::{self, Assessment, Plan, Uncommitted, catch_up};
use crate::problem::{Merge, Shipping};
use crate::store::{Offer, Teammate};
use crate::system::interrupt;
use crate::team::Effect;

/// A pull request that another is stacked on.
struct Lower {
    place: RemoteBranch,
    /// The last of its teammate's tips that was pushed.
    pushed: Oid,
    /// What the remote branch has.
    tip: Oid,
}

impl Pushing<'_> {
    /// Gives each teammate its turn, after those that it builds on.
    pub(super) fn push_each(&mut self) -> Result<()> {
        let survey = self.survey;
        let selected = survey.select(&survey.state.in_order(self.mates)?);
        let mut waiting = survey.sources_first(selected)?;
        while !waiting.is_empty() {
            interrupt::check()?;
            let assessment = waiting.remove(0);
            if self.request.names.is_empty() && survey.history.is_rejected(assessment)? {
                self.rejected.push(assessment.name().clone());
                continue;
            }
            match self.push_alone(assessment, &waiting) {
                Ok(pushed) => self.done.extend(pushed),
                Err(stop) => {
                    self.refused.push(assessment.name().clone());
                    self.errors.push(stop);
                }
            }
        }
        Ok(())
    }

    fn push_alone(
        &self,
        assessment: &Assessment,
        waiting: &[&Assessment],
    ) -> Result<Option<Pushed>> {
        let Pushing {
            repository, survey, ..
        } = *self;
        let (mate, work) = (assessment.mate(), assessment.work()?);
        let mut stops = Plan::refusals(survey, assessment, self.uncommitted())?;
        stops.extend(assessment.retraction.clone());
        Error::all_clear(stops)?;
        let will_commit =
            self.uncommitted() == Uncommitted::Joins && !survey.committable(assessment)?.is_empty();
        if !work.is_to_land() && !will_commit {
            return Ok(None);
        }
        let open = survey.history.own_offer(mate)?;
        let mut pushed = self.aim(open, &mate.branch(), &[mate], work.tip)?;
        for first in survey.select(&survey.state.before(survey.state.get(&mate.name)?)?) {
            // The base of a pull request is on the target's remote, and so never on a fork.
            if let Some(lower) = self
                .lower(first)?
                .filter(|it| it.place.remote == self.target.remote)
                && first.has_commits_to_land()
                && first.mate().target == mate.target
            {
                pushed.base_branch = lower.place.branch;
            }
        }
        if open.is_some_and(|offer| offer.seen == work.tip) && !will_commit {
            self.check_not_stale(assessment)?;
            pushed.to = pushed.from;
            if self.effect == Effect::Apply {
                self.track(mate, &pushed.place())?;
            }
            return Ok(Some(pushed));
        }

        self.check_reviews(assessment, None)?;
        self.check_not_stale(assessment)?;
        let tip_of = |source: &Assessment| self.tip_below(assessment, source, waiting);
        let mut plan = Plan::alone(repository, survey, mate, self.uncommitted(), tip_of)?;
        Error::all_clear(plan.stops)?;
        let Some(route) = plan.routes.pop() else {
            return Ok(None);
        };
        let own_step = route.steps.iter().find(|step| step.mate.id == mate.id);
        let tip = own_step.map_or(work.tip, |step| step.tip);
        pushed.to = Some(tip);
        self.publish_ownership(&[mate])?;
        if self.effect == Effect::Apply {
            own_step.map_or(Ok(()), |step| {
                route.check_regenerated(repository, survey, step)
            })?;
            self.verify(&route, || route.throwaway_result(repository, survey))?;
            own_step.map_or(Ok(()), |step| {
                step.check_still_offered(repository, "the push")
            })?;
            let mut offer = open
                .cloned()
                .unwrap_or(Offer::new(pushed.place(), work.target, tip));
            offer.note_push(tip);
            self.send(&pushed, &mate.path, vec![(mate, offer)])?;
            self.track(mate, &pushed.place())?;
        }
        Ok(Some(pushed))
    }

    /// Finds a teammate's own pull request, as it is after its turn in this push.
    fn lower(&self, source: &Assessment) -> Result<Option<Lower>> {
        let is_its = |it: &&Pushed| it.teammates.contains(source.name()) && it.to != it.from;
        if let Some(done) = self.done.iter().find(is_its)
            && let Some(tip) = done.to
        {
            let place = done.place();
            return Ok(Some(Lower {
                place,
                pushed: tip,
                tip,
            }));
        }
        let offer = self.survey.history.own_offer(source.mate())?;
        Ok(offer.map(|offer| Lower {
            place: offer.place.clone(),
            pushed: offer.seen,
            tip: offer.tip(),
        }))
    }

    /// Returns the commit with which `source` lies below this teammate's pull request. All that the
    /// teammate has of its work must be on its remote branch, or would be published from here.
    fn tip_below(
        &self,
        assessment: &Assessment,
        source: &Assessment,
        waiting: &[&Assessment],
    ) -> Result<Oid> {
        let history = &self.survey.history;
        let (work, theirs) = (assessment.work()?, source.work()?);
        let (name, below) = (assessment.name(), source.name());
        if !theirs.is_to_land() {
            return Ok(theirs.tip);
        }
        // Of two that have merged each other, one must go first.
        if waiting.iter().any(|it| it.name() == below) {
            Error::all_clear(Plan::refusals(self.survey, source, self.uncommitted())?)?;
            return self.check_reviews(source, None).map(|()| theirs.tip);
        }
        let shared = history.repo.merge_bases(work.tip, theirs.tip)?;
        if let Some(lower) = self.lower(source)?
            && history
                .merger
                .not_held(&shared, &[lower.tip, work.target])?
                .is_empty()
        {
            return Ok(lower.pushed);
        }
        if let Some(review) = history.reviews(source.mate(), theirs)?.first() {
            let tracking = &review.offer.place.tracking();
            return Err(Shipping::RemoteHasMore {
                name: below,
                tracking,
                above: Some(name),
            }
            .into());
        }
        if self.is_selected(source.mate()) && !self.rejected.contains(below) {
            return Err(Shipping::HeldUp { name, below }.into());
        }
        let problem = Merge::SourceLeftOut {
            name,
            missed: vec![below],
            selected: self.mates.iter().map(|it| &it.name).collect(),
            by_push: true,
        };
        Err(problem.into())
    }

    /// Refuses a branch with commits that were squashed, replaced or dropped where they came from.
    fn check_not_stale(&self, assessment: &Assessment) -> Result<()> {
        let history = &self.survey.history;
        let mate: &Teammate = assessment.mate();
        let work = assessment.work()?;
        let bases = catch_up::bases_of(self.survey, assessment)?;
        let predecessors = integrate::predecessors(history, mate)?;
        let mut is_stale =
            catch_up::own_commits_if_stale(history, &work.suspicion, work.tip, &bases)?.is_some();
        for (first, _) in predecessors {
            if let Some(first) = self
                .survey
                .find(&first.name)
                .filter(|it| !it.has_commits_to_land())
            {
                is_stale |= work.lacks_end_of(history, first.work()?)?;
            }
        }
        if is_stale {
            return Err(Shipping::HoldsStaleCommits { name: &mate.name }.into());
        }
        Ok(())
    }
}
