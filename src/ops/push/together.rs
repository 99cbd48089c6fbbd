//! Pushes the combined work of several teammates as one pull request.
//!
//! ```text
//! the remote branch   A---W---R---N    W is the combined work of the last push, and R a review.
//! the work, built anew  \--W'          N adds the change from W to W', so the review stays.
//! ```
//!
//! A branch that nobody has reviewed is replaced by W' if a teammate has rewritten or lost its work.

use indexmap::IndexSet;

use super::Pushing;
use crate::error::{Error, Result};
use crate::git::Stale;
use crate::git::{Oid, WorkTree};
use crate::integrate::{self, Plan, Route, audit, restack};
use crate::names::Branch;
use crate::problem::{Merge, Shipping};
use crate::store::{Joint, Landing, LandingKind, Offer, Strategy, Teammate};
use crate::team::Effect;
use crate::trial::Trial;

/// A teammate whose work is on the joint branch, with its record of that.
struct Member<'a> {
    mate: &'a Teammate,
    offer: &'a Offer,
    joint: &'a Joint,
}

impl<'a> Pushing<'a> {
    pub(super) fn push_together(&mut self, asked: &Branch) -> Result<()> {
        let Pushing {
            repository, survey, ..
        } = *self;
        let repo = survey.history.repo;
        let members = self.members(asked);
        // Format 2 did not tell the members that a push left out, so one record may be newer.
        let last = members.iter().max_by_key(|it| it.joint.parts.len());
        let open = last.map(|it| it.offer);
        let Some(route) = self.plan(&members, open)? else {
            return Ok(());
        };
        let mates: Vec<&Teammate> = route.steps.iter().map(|step| &step.mate).collect();
        let parts: Vec<Oid> = route.steps.iter().map(|step| step.tip).collect();
        let mut pushed = self.aim(open, asked, &mates, route.from)?;
        let is_pushed = |step: &integrate::Step| {
            let is_its = |it: &Member| {
                it.mate.id == step.mate.id && [it.joint.own, it.offer.own_tip()].contains(&step.tip)
            };
            members.iter().any(is_its)
        };
        if last.is_some_and(|it| it.joint.parts.len() == parts.len())
            && route.steps.iter().all(is_pushed)
        {
            pushed.to = pushed.from;
            self.done.push(pushed);
            return Ok(());
        }
        let last = match last {
            Some(last)
                if last.offer.is_reviewed()
                    || repo.commits_between(&last.joint.parts, &parts)?.is_empty() =>
            {
                Some(last)
            }
            _ => None,
        };
        self.publish_ownership(&mates)?;
        if self.effect == Effect::DryRun {
            last.map(|last| self.merge_with(last, &members, &route, route.merged))
                .transpose()?;
            self.done.push(pushed);
            return Ok(());
        }

        let work = integrate::build_and_audit(
            repository,
            survey,
            &route,
            self.request.merge.message.as_deref(),
        )?
        .tip;
        let tip = match last {
            Some(last) => self.append(last, &members, &route, work)?,
            None => work,
        };
        pushed.to = Some(tip);
        self.verify(&route, || Ok(tip))?;
        for step in route
            .steps
            .iter()
            .filter(|step| self.is_selected(&step.mate))
        {
            step.check_still_offered(repository, "the push")?;
        }

        let mut offer = open
            .cloned()
            .unwrap_or(Offer::new(pushed.place(), route.from, tip));
        let was_reviewed = offer.is_reviewed();
        let was_forced = survey.history.is_forced(&offer)?;
        offer.note_push(tip);
        let mut offers = Vec::new();
        // These entries also keep git from collecting the commits that the next push starts from.
        let mut links = vec![Landing::new(mates[0], work, tip, LandingKind::Observed)];
        for step in &route.steps {
            let joint = Some(Joint {
                asked: asked.clone(),
                own: step.tip,
                with_review: None,
                parts: parts.clone(),
                work: vec![work],
                was_reviewed,
                was_forced,
            });
            offers.push((
                &step.mate,
                Offer {
                    joint,
                    ..offer.clone()
                },
            ));
            links.push(Landing::new(
                &step.mate,
                step.tip,
                tip,
                LandingKind::Observed,
            ));
        }
        integrate::record(repository, &links)?;
        self.send_from_trial(&pushed, offers, tip)?;
        self.done.push(pushed);
        Ok(())
    }

    fn members(&self, asked: &Branch) -> Vec<Member<'a>> {
        let mut members = Vec::new();
        for mate in self.survey.state.peers(&self.mates[0].target) {
            for offer in self
                .survey
                .history
                .offers_of(mate)
                .iter()
                .filter(|it| it.is_open())
            {
                if let Some(joint) = &offer.joint
                    && [&joint.asked, &offer.place.branch].contains(&asked)
                {
                    members.push(Member { mate, offer, joint });
                }
            }
        }
        members
    }

    /// Plans the combined work. The members that this push leaves out stay as they were pushed.
    fn plan(&mut self, members: &[Member], open: Option<&Offer>) -> Result<Option<Route>> {
        let left_out = members.iter().filter(|it| !self.is_selected(it.mate));
        let extras: Vec<_> = left_out.map(|it| (it.mate, it.offer.own_tip())).collect();
        let mut plan = Plan::with_extras(
            self.repository,
            self.survey,
            self.mates,
            &extras,
            self.uncommitted(),
        )?;
        let route = plan.routes.pop();
        for assessment in self.survey.select(self.mates) {
            // This push takes a member's work off the joint branch, if any other work stays there.
            let is_member = members.iter().any(|it| it.mate.id == assessment.mate().id);
            if route.is_none() || !is_member {
                self.errors.extend(assessment.retraction.clone());
            }
            if assessment.has_commits_to_land() {
                plan.stops
                    .extend(self.check_reviews(assessment, open).err());
            }
        }
        Error::all_clear(plan.stops).map(|()| route)
    }

    /// Merges the change from the last push to `work` into the remote branch. It returns a throwaway
    /// commit, and the files that are still to be made again.
    fn merge_with(
        &self,
        last: &Member,
        members: &[Member],
        route: &Route,
        work: Oid,
    ) -> Result<(Oid, Stale)> {
        let history = &self.survey.history;
        let (repo, merger, lead) = (history.repo, &history.merger, &last.mate.lead);
        let theirs = last.offer.tip();
        let forks = [&last.joint.work[..], &merger.bases(route.from, theirs)?].concat();
        let mut base = merger.join_all(&forks, lead)?.unwrap_or(theirs);
        for Member { joint, .. } in members {
            if let Some(with_review) = joint.with_review {
                base = repo.throwaway(
                    merger.merge_from(joint.own, base, with_review, lead)?.tree,
                    &[base],
                )?;
            }
        }
        let merged = merger.merge_from(base, theirs, work, lead)?;
        let paths = &merged.conflicts;
        if paths.is_empty() {
            return Ok((
                repo.throwaway(merged.tree, &[theirs, work])?,
                merged.to_regenerate,
            ));
        }
        let tracking = last.offer.place.tracking();
        for assessment in self.survey.select(self.mates) {
            for review in history.reviews(assessment.mate(), assessment.work()?)? {
                let reviewed = repo.changed_paths(review.base, review.incoming)?;
                if paths.iter().any(|path| reviewed.contains(path)) {
                    let side = &format!("the review of {}", last.offer.place.branch);
                    return Err(Merge::Conflict {
                        name: assessment.name(),
                        side,
                        other: tracking.as_str(),
                        paths,
                    }
                    .into());
                }
            }
        }
        Err(Shipping::JointConflicts {
            place: &last.offer.place,
            paths,
        }
        .into())
    }

    /// Puts what is new in `work` on top of the remote branch, and returns the new tip.
    fn append(&self, last: &Member, members: &[Member], route: &Route, work: Oid) -> Result<Oid> {
        let Pushing {
            repository, survey, ..
        } = *self;
        let history = &survey.history;
        let (merged, to_regenerate) = self.merge_with(last, members, route, work)?;
        let tree = route.regenerated(repository, survey, merged, &to_regenerate)?;

        let mut published = last.joint.parts.clone();
        published.extend(members.iter().map(|it| it.offer.own_tip()));
        let originals =
            history.authorships(&history.repo.commits_between(&published, &[route.from])?)?;
        let mut commits = IndexSet::new();
        let mut subjects = Vec::new();
        for step in &route.steps {
            let unlanded = survey.get(&step.mate)?.work()?.commits_to_land();
            for commit in history.repo.commits_only_in(step.tip, &published)? {
                if unlanded.contains(&commit)
                    && history.repo.parents(commit)?.len() == 1
                    && !originals.contains(&history.repo.authorship(commit)?)
                    && commits.insert(commit)
                {
                    subjects.push(history.repo.message(commit)?.trim_end().to_owned());
                }
            }
        }
        if survey.state.settings(last.mate).strategy == Strategy::Squash {
            commits.clear();
        }
        if subjects.is_empty() {
            subjects.push("Update the work of the team".into());
        }
        let usual = subjects.join("\n\n* ");
        let message = self.request.merge.message.as_ref().unwrap_or(&usual);
        let bases = [last.offer.tip(), route.from];
        let tip = restack(
            &history.merger,
            last.mate,
            &bases,
            &Vec::from_iter(commits),
            tree,
            message,
        )?;
        let parts: Vec<_> = route
            .steps
            .iter()
            .map(|step| (&step.mate, step.tip))
            .collect();
        audit::sync(repository, route.from, &parts, tip)?;
        Ok(tip)
    }

    /// No teammate has the combined work checked out, so a `pre-push` hook gets a trial worktree.
    fn send_from_trial(
        &self,
        pushed: &super::Pushed,
        offers: Vec<(&Teammate, Offer)>,
        tip: Oid,
    ) -> Result<()> {
        let model = offers[0].0;
        let lead = self.repository.lead_of(model)?.top;
        if !WorkTree(&lead).has_pre_push_hook()? {
            return self.send(pushed, &lead, offers);
        }
        let mut trial = Trial::open(self.repository, model, tip)?;
        trial.switch_to(tip, &[])?;
        trial.set_up()?;
        let outcome = self.send(pushed, &trial.worktree.path, offers);
        trial.note_as_left()?;
        outcome
    }
}
