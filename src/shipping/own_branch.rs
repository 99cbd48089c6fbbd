//! Plans a pull request of its own for each teammate.
//!
//! ```text
//! origin/main   A---M
//!                \
//! api             P        api is checked and verified on top of M.
//!                  \
//! tests             T      tests is after api, so its base is what api's remote branch will have.
//! ```
//!
//! Each stands alone, as it will on the forge. If `api` is refused, `web` is pushed all the same.

use super::plan::Destination;
use super::remote_branch::{check_reviews, check_sources_elsewhere};
use super::{Grouping, Lane, Order, Pushed, Unit, joint_branch};
use crate::error::{Error, Result};
use crate::git::{Oid, RemoteBranch};
use crate::integrate::{self, Assessment, Plan, Survey, TeamSurvey, Uncommitted, catch_up};
use crate::names::{Branch, Name};
use crate::problem::{Merge, Shipping};

/// Plans a unit for each member, after those that it builds on.
pub(super) fn plan<'s>(all: &'s TeamSurvey<'s>, order: &Order) -> Result<Vec<Unit<'s>>> {
    let Grouping::PushEach {
        includes_closed,
        settled,
        pushed,
    } = order.grouping
    else {
        return Ok(Vec::new());
    };
    let mut turns = all.sources_first(order.members)?;
    turns.retain(|name| !settled.contains(name));
    let mut planned = pushed.to_vec();
    let mut units = Vec::new();
    for (number, name) in turns.iter().enumerate() {
        if let Some(branch) = joint_branch::offering(all, name)? {
            if units.iter().all(|unit: &Unit| !unit.members.contains(name)) {
                units.push(plan_joint(all, order, &turns, branch)?);
            }
            continue;
        }
        let mut unit = Unit {
            members: vec![name.clone()],
            ..Unit::default()
        };
        for (survey, assessment) in all.worktrees_of(name) {
            let planner = Planner {
                survey,
                order,
                includes_closed,
                earlier: &planned,
                later: &turns[number + 1..],
            };
            if assessment.mate().ships_by_push()
                && let Err(stop) = planner.add_lane(assessment, &mut unit)
            {
                unit.block(survey, [stop.of_teammate(name)]);
            }
        }
        check_sources_elsewhere(all, order, &planned, &mut unit)?;
        if unit.blockers.is_empty() {
            planned.extend(unit.lanes.iter().filter_map(Lane::push).cloned());
        }
        units.push(unit);
    }
    Ok(units)
}

/// Plans the push of those among `turns` whose work is on offer on this branch of `--together`.
fn plan_joint<'s>(
    all: &'s TeamSurvey<'s>,
    order: &Order,
    turns: &[Name],
    branch: &Branch,
) -> Result<Unit<'s>> {
    let mut members = Vec::new();
    for name in turns {
        if joint_branch::offering(all, name)? == Some(branch) {
            members.push(name.clone());
        }
    }
    let together = Order {
        members: &members,
        grouping: Grouping::PushTogether(branch),
        ..*order
    };
    Ok(super::plan(all, &together)?.swap_remove(0))
}

/// Plans one teammate's pull request in one repository.
struct Planner<'s, 'a> {
    survey: &'s Survey<'s>,
    order: &'a Order<'a>,
    includes_closed: bool,
    /// The pushes that go before this one.
    earlier: &'a [Pushed],
    /// The members whose turn comes after this one's.
    later: &'a [Name],
}

/// A pull request that another is stacked on.
struct Lower {
    place: RemoteBranch,
    /// The last of its teammate's tips that was pushed.
    pushed: Oid,
    /// What the remote branch has.
    tip: Oid,
}

impl<'s> Planner<'s, '_> {
    fn add_lane(&self, assessment: &Assessment, unit: &mut Unit<'s>) -> Result<()> {
        let (survey, uncommitted) = (self.survey, self.order.uncommitted);
        if self.is_passed_over(assessment)? {
            unit.is_closed = true;
            return Ok(());
        }
        let (mate, work) = (assessment.mate(), assessment.work()?);
        let mut stops = Plan::refusals(survey, assessment, uncommitted)?;
        stops.extend(assessment.retraction.clone());
        if !stops.is_empty() {
            unit.block(survey, stops);
            return Ok(());
        }
        let will_commit =
            uncommitted == Uncommitted::Joins && !survey.committable(assessment)?.is_empty();
        if !work.is_to_land() && !will_commit {
            unit.warn(survey, Vec::from_iter(assessment.status.unfinished()));
            return Ok(());
        }
        let open = survey.history.own_offer(mate)?;
        let mut pushed = Pushed::aim(survey, open, &mate.branch(), &[mate], work.tip)?;
        self.stack(assessment, &mut pushed)?;
        if open.is_some_and(|offer| offer.seen == work.tip) && !will_commit {
            self.check_not_stale(assessment)?;
            pushed.to = pushed.from;
            unit.up_to_date.push(pushed);
            let as_it_is = |source: &Assessment| Ok(source.work()?.tip);
            let plan = Plan::alone(survey, mate, uncommitted, as_it_is)?;
            unit.warn(survey, [plan.stops, plan.warnings].concat());
            return Ok(());
        }

        check_reviews(survey, assessment, None)?;
        self.check_not_stale(assessment)?;
        let tip_of = |source: &Assessment| self.tip_below(assessment, source);
        let mut plan = Plan::alone(survey, mate, uncommitted, tip_of)?;
        unit.block(survey, plan.stops);
        unit.warn(survey, plan.warnings);
        if let Some(route) = plan.routes.pop() {
            pushed.to = Some(route.step_of(&mate.name).map_or(work.tip, |step| step.tip));
            unit.lanes.push(Lane {
                survey,
                route,
                destination: Destination::OwnBranch(pushed),
            });
        }
        Ok(())
    }

    fn is_passed_over(&self, assessment: &Assessment) -> Result<bool> {
        Ok(!self.includes_closed && self.survey.history.is_rejected(assessment)?)
    }

    /// Bases the pull request on that of the last teammate which this one is after, if that has one.
    fn stack(&self, assessment: &Assessment, pushed: &mut Pushed) -> Result<()> {
        let state = self.survey.state;
        let mate = state.get(assessment.name())?;
        for first in self.survey.select(&state.before(mate)?) {
            // The base of a pull request is on the target's remote, and so never on a fork.
            if let Some(lower) = self.lower(first)?
                && lower.place.remote == pushed.target.remote
                && first.has_commits_to_land()
                && first.mate().target == mate.target
            {
                pushed.base_branch = lower.place.branch;
            }
        }
        Ok(())
    }

    /// Finds a teammate's pull request, as it will be after its turn in this push.
    fn lower(&self, source: &Assessment) -> Result<Option<Lower>> {
        let is_its = |pushed: &&Pushed| {
            pushed.repository == self.survey.repository.id
                && pushed.teammates.contains(source.name())
                && !pushed.is_joint
                && pushed.to != pushed.from
        };
        if let Some(pushed) = self.earlier.iter().find(is_its)
            && let Some(tip) = pushed.to
        {
            return Ok(Some(Lower {
                place: pushed.place(),
                pushed: tip,
                tip,
            }));
        }
        let offer = self.survey.history.open_offer(source.mate())?;
        Ok(offer.map(|offer| Lower {
            place: offer.place.clone(),
            pushed: offer.own_tip(),
            tip: offer.tip(),
        }))
    }

    /// Returns the commit with which `source` lies below this teammate's pull request. All that the
    /// teammate has of its work must be on its remote branch, or would be published from here.
    fn tip_below(&self, assessment: &Assessment, source: &Assessment) -> Result<Oid> {
        let history = &self.survey.history;
        let (work, theirs) = (assessment.work()?, source.work()?);
        let (name, below) = (assessment.name(), source.name());
        if !theirs.is_to_land() {
            return Ok(theirs.tip);
        }
        // Of two that have merged each other, one must go first.
        if self.later.contains(below) {
            Error::all_clear(Plan::refusals(self.survey, source, self.order.uncommitted)?)?;
            check_reviews(self.survey, source, None)?;
            return Ok(theirs.tip);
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
            let problem = Shipping::RemoteHasMore {
                name: below,
                tracking: &review.offer.place.tracking(),
                above: Some(name),
            };
            return Err(problem.into());
        }
        if self.order.members.contains(below) && !self.is_passed_over(source)? {
            return Err(Shipping::HeldUp { name, below }.into());
        }
        let problem = Merge::SourceLeftOut {
            name,
            missed: vec![below],
            selected: self.order.members.iter().collect(),
            by_push: true,
        };
        Err(problem.into())
    }

    /// Refuses a branch with commits that were squashed, replaced or dropped where they came from.
    fn check_not_stale(&self, assessment: &Assessment) -> Result<()> {
        let history = &self.survey.history;
        let (mate, work) = (assessment.mate(), assessment.work()?);
        let bases = catch_up::bases_of(self.survey, assessment)?;
        let mut is_stale =
            catch_up::own_commits_if_stale(history, &work.suspicion, work.tip, &bases)?.is_some();
        for (first, _) in integrate::predecessors(history, mate)? {
            if let Some(first) = self.survey.find(&first.name)
                && !first.has_commits_to_land()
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
