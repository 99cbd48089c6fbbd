//! Plans and builds the combined work of several teammates as one pull request.
//!
//! ```text
//! the remote branch   A---W---R---N    W is the combined work of the last push, and R a review.
//! the work, built anew  \--W'          N adds the change from W to W', so the review stays.
//! ```
//!
//! A branch that nobody has reviewed is replaced by W' if a teammate has rewritten or lost its work.

use indexmap::IndexSet;

use super::plan::{Destination, mates_named};
use super::remote_branch::{check_reviews, check_sources_elsewhere};
use super::{Lane, Order, Pushed, Unit};
use crate::error::Result;
use crate::git::{Oid, Stale};
use crate::integrate::{self, Plan, Route, Step, Survey, TeamSurvey, audit, restack};
use crate::names::{Branch, Name};
use crate::problem::{Merge, Shipping};
use crate::store::{Joint, Landing, LandingKind, Offer, Strategy, Teammate};
use crate::team::InRepository;
use crate::trial::TrialSetting;

/// A teammate whose work is on the joint branch, with its record of that.
#[derive(Clone, Copy)]
struct OnBranch<'s> {
    mate: &'s Teammate,
    offer: &'s Offer,
    joint: &'s Joint,
}

/// A push to the joint branch of one repository.
pub(super) struct JointPush<'s> {
    survey: &'s Survey<'s>,
    /// The branch as the user has named it.
    asked: Branch,
    /// The teammates that this push is about.
    selected: Vec<&'s Teammate>,
    members: Vec<OnBranch<'s>>,
    /// The branch's pull request, if it has an open one.
    open: Option<&'s Offer>,
    /// The record of the last push, if the new work goes on top of that.
    builds_on: Option<OnBranch<'s>>,
}

pub(super) fn plan<'s>(
    all: &'s TeamSurvey<'s>,
    order: &Order,
    asked: &Branch,
    unit: &mut Unit<'s>,
) -> Result<()> {
    for survey in &all.surveys {
        let mut selected = mates_named(survey, order.members);
        selected.retain(|mate| mate.ships_by_push());
        if !selected.is_empty()
            && let Err(stop) = JointPush::new(survey, asked, selected).add_lane(order, unit)
        {
            unit.block(survey, [stop]);
        }
    }
    check_sources_elsewhere(all, order, &[], unit)
}

/// Finds the name given to `--together`, if the teammate's work is on offer there and nowhere else.
pub(super) fn offering<'s>(all: &'s TeamSurvey, name: &Name) -> Result<Option<&'s Branch>> {
    for (survey, assessment) in all.worktrees_of(name) {
        if let Some(offer) = survey.history.open_offer(assessment.mate())? {
            return Ok(offer.joint.as_ref().map(|joint| &joint.asked));
        }
    }
    Ok(None)
}

impl<'s> JointPush<'s> {
    fn new(survey: &'s Survey<'s>, asked: &Branch, selected: Vec<&'s Teammate>) -> JointPush<'s> {
        let mut members = Vec::new();
        for mate in survey.state.peers(&selected[0].target) {
            for offer in survey.history.offers_of(mate) {
                if let Some(joint) = &offer.joint
                    && offer.is_open()
                    && [&joint.asked, &offer.place.branch].contains(&asked)
                {
                    members.push(OnBranch { mate, offer, joint });
                }
            }
        }
        // Format 2 did not tell the members that a push left out, so one record may be newer.
        let last = members
            .iter()
            .max_by_key(|member| member.joint.parts.len())
            .copied();
        JointPush {
            survey,
            asked: asked.clone(),
            selected,
            members,
            open: last.map(|last| last.offer),
            builds_on: last,
        }
    }

    pub(super) fn is_selected(&self, name: &Name) -> bool {
        self.selected.iter().any(|mate| mate.name == *name)
    }

    fn add_lane(mut self, order: &Order, unit: &mut Unit<'s>) -> Result<()> {
        let survey = self.survey;
        let Some(route) = self.plan_route(order, unit)? else {
            return Ok(());
        };
        let mates: Vec<&Teammate> = route.steps.iter().map(|step| &step.mate).collect();
        let mut pushed = Pushed::aim(survey, self.open, &self.asked, &mates, route.from)?;
        pushed.is_joint = true;
        if self.has_all_of(&route) {
            pushed.to = pushed.from;
            unit.up_to_date.push(pushed);
            return Ok(());
        }
        if let Some(last) = self.builds_on {
            let lost = survey
                .history
                .repo
                .commits_between(&last.joint.parts, &tips_of(&route))?;
            if last.offer.is_reviewed() || lost.is_empty() {
                self.merge_with(&last, &route, route.merged)?;
            } else {
                self.builds_on = None;
            }
        }
        unit.lanes.push(Lane {
            survey,
            route,
            destination: Destination::JointBranch(pushed, self),
        });
        Ok(())
    }

    /// Plans the combined work. The members that this push leaves out stay as they were pushed.
    fn plan_route(&self, order: &Order, unit: &mut Unit) -> Result<Option<Route>> {
        let survey = self.survey;
        let left_out = self
            .members
            .iter()
            .filter(|member| !self.is_selected(&member.mate.name));
        let extras: Vec<_> = left_out
            .map(|member| (member.mate, member.offer.own_tip()))
            .collect();
        let mut plan = Plan::with_extras(survey, &self.selected, &extras, order.uncommitted)?;
        let route = plan.routes.pop();
        for assessment in survey.select(&self.selected) {
            // This push takes a member's work off the joint branch, if any other work stays there.
            let is_member = self
                .members
                .iter()
                .any(|member| member.mate.id == assessment.mate().id);
            if let Some(retraction) = &assessment.retraction
                && (route.is_none() || !is_member)
            {
                unit.remarks
                    .push(retraction.clone().in_repository(survey.repository));
            }
            if assessment.has_commits_to_land() {
                plan.stops
                    .extend(check_reviews(survey, assessment, self.open).err());
            }
        }
        unit.warn(survey, plan.warnings);
        if plan.stops.is_empty() {
            return Ok(route);
        }
        unit.block(survey, plan.stops);
        Ok(None)
    }

    /// Tells whether the last push had just this work.
    fn has_all_of(&self, route: &Route) -> bool {
        let is_pushed = |step: &Step| {
            self.members.iter().any(|member| {
                member.mate.id == step.mate.id
                    && [member.joint.own, member.offer.own_tip()].contains(&step.tip)
            })
        };
        self.builds_on
            .is_some_and(|last| last.joint.parts.len() == route.steps.len())
            && route.steps.iter().all(is_pushed)
    }

    /// Merges the change from the last push to `work` into the remote branch. It returns a throwaway
    /// commit, and the files that are still to be made again.
    fn merge_with(&self, last: &OnBranch, route: &Route, work: Oid) -> Result<(Oid, Stale)> {
        let history = &self.survey.history;
        let (repo, merger, lead) = (history.repo, &history.merger, &last.mate.lead);
        let theirs = last.offer.tip();
        let forks = [&last.joint.work[..], &merger.bases(route.from, theirs)?].concat();
        let mut base = merger.join_all(&forks, lead)?.unwrap_or(theirs);
        for OnBranch { joint, .. } in &self.members {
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
        for assessment in self.survey.select(&self.selected) {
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
    pub(super) fn put_on_branch(
        &self,
        setting: &TrialSetting,
        route: &Route,
        work: Oid,
        message: Option<&str>,
    ) -> Result<Oid> {
        let Some(last) = &self.builds_on else {
            return Ok(work);
        };
        let survey = self.survey;
        let history = &survey.history;
        let (merged, to_regenerate) = self.merge_with(last, route, work)?;
        let tree = route.regenerated(survey, setting, merged, &to_regenerate)?;

        let mut published = last.joint.parts.clone();
        published.extend(self.members.iter().map(|member| member.offer.own_tip()));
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
        let message = message.unwrap_or(&usual);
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
        audit::sync(survey.repository, route.from, &parts, tip)?;
        Ok(tip)
    }

    /// Returns each teammate's record of a push of `tip`, and notes in the ledger what that holds.
    pub(super) fn record<'r>(
        &self,
        route: &'r Route,
        pushed: &Pushed,
        work: Oid,
        tip: Oid,
    ) -> Result<Vec<(&'r Teammate, Offer)>> {
        let mut offer = match self.open {
            Some(open) => open.clone(),
            None => Offer::new(pushed.place(), route.from, tip),
        };
        let was_reviewed = offer.is_reviewed();
        let was_forced = self.survey.history.is_forced(&offer)?;
        offer.note_push(tip);
        let mut offers = Vec::new();
        // These entries also keep git from collecting the commits that the next push starts from.
        let mut links = vec![Landing::new(
            &route.steps[0].mate,
            work,
            tip,
            LandingKind::Observed,
        )];
        for step in &route.steps {
            offer.joint = Some(Joint {
                asked: self.asked.clone(),
                own: step.tip,
                with_review: None,
                parts: tips_of(route),
                work: vec![work],
                was_reviewed,
                was_forced,
            });
            offers.push((&step.mate, offer.clone()));
            links.push(Landing::new(
                &step.mate,
                step.tip,
                tip,
                LandingKind::Observed,
            ));
        }
        integrate::record(self.survey.repository, &links)?;
        Ok(offers)
    }
}

fn tips_of(route: &Route) -> Vec<Oid> {
    route.steps.iter().map(|step| step.tip).collect()
}
