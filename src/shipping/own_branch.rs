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
use super::{Grouping, Pushed, ShipRequest, TargetPlan, Unit, combined_branch};
use crate::error::{Error, Result};
use crate::git::{Oid, RemoteBranch};
use crate::integrate::{
    LandingPlan, RepoStatus, TeamStatus, TeammateStatus, Uncommitted, sync_plan,
};
use crate::names::{Branch, Name};
use crate::problem::{MergeProblem, RemoteProblem};

/// Plans a unit for each member, after those that it builds on.
pub(super) fn plan<'s>(
    team_status: &'s TeamStatus<'s>,
    request: &ShipRequest,
) -> Result<Vec<Unit<'s>>> {
    let Grouping::PushEach {
        includes_closed,
        settled,
        pushed,
    } = request.grouping
    else {
        return Ok(Vec::new());
    };
    let mut queue = team_status.sources_first(request.members)?;
    queue.retain(|name| !settled.contains(name));
    let mut planned = pushed.to_vec();
    let mut units = Vec::new();
    for (number, name) in queue.iter().enumerate() {
        if let Some(branch) = combined_branch::open_branch_of(team_status, name)? {
            if units.iter().all(|unit: &Unit| !unit.members.contains(name)) {
                units.push(plan_combined_push(team_status, request, &queue, branch)?);
            }
            continue;
        }
        let mut unit = Unit {
            members: vec![name.clone()],
            ..Unit::default()
        };
        for (repo_status, teammate_status) in team_status.worktrees_of(name) {
            let planner = Planner {
                repo_status,
                request,
                includes_closed,
                earlier: &planned,
                later: &queue[number + 1..],
            };
            if teammate_status.teammate().ships_by_push()
                && let Err(stop) = planner.add_target(teammate_status, &mut unit)
            {
                unit.block(repo_status, [stop.of_teammate(name)]);
            }
        }
        check_sources_elsewhere(team_status, request, &planned, &mut unit)?;
        if unit.blockers.is_empty() {
            planned.extend(unit.targets.iter().filter_map(TargetPlan::push).cloned());
        }
        units.push(unit);
    }
    Ok(units)
}

/// Plans the push of those in `queue` whose open pull request is on this branch of `--together`.
fn plan_combined_push<'s>(
    team_status: &'s TeamStatus<'s>,
    request: &ShipRequest,
    queue: &[Name],
    branch: &Branch,
) -> Result<Unit<'s>> {
    let mut members = Vec::new();
    for name in queue {
        if combined_branch::open_branch_of(team_status, name)? == Some(branch) {
            members.push(name.clone());
        }
    }
    let together = ShipRequest {
        members: &members,
        grouping: Grouping::PushTogether(branch),
        ..*request
    };
    Ok(super::plan(team_status, &together)?.swap_remove(0))
}

/// Plans one teammate's pull request in one repository.
struct Planner<'s, 'a> {
    repo_status: &'s RepoStatus<'s>,
    request: &'a ShipRequest<'a>,
    includes_closed: bool,
    /// The pushes that go before this one.
    earlier: &'a [Pushed],
    /// The members whose turn comes after this one's.
    later: &'a [Name],
}

/// A pull request that another is stacked on.
struct LowerPullRequest {
    place: RemoteBranch,
    /// The last of its teammate's tips that was pushed.
    pushed: Oid,
    /// What the remote branch has.
    tip: Oid,
}

impl<'s> Planner<'s, '_> {
    fn add_target(&self, teammate_status: &TeammateStatus, unit: &mut Unit<'s>) -> Result<()> {
        let (repo_status, uncommitted) = (self.repo_status, self.request.uncommitted);
        if self.is_passed_over(teammate_status)? {
            unit.is_closed = true;
            return Ok(());
        }
        let (teammate, work) = (teammate_status.teammate(), teammate_status.work()?);
        let mut stops = LandingPlan::refusals(repo_status, teammate_status, uncommitted)?;
        stops.extend(teammate_status.retraction.clone());
        if !stops.is_empty() {
            unit.block(repo_status, stops);
            return Ok(());
        }
        let will_commit = uncommitted == Uncommitted::Joins
            && !repo_status.committable(teammate_status)?.is_empty();
        if !work.is_to_land() && !will_commit {
            unit.warn(
                repo_status,
                teammate_status.worktree.unfinished().into_iter().collect(),
            );
            return Ok(());
        }
        let open = repo_status.history.own_pull_request(teammate)?;
        let mut pushed = Pushed::aim(repo_status, open, &teammate.branch(), &[teammate], work.tip)?;
        self.stack(teammate_status, &mut pushed)?;
        if open.is_some_and(|pull_request| pull_request.last_synced_tip == work.tip) && !will_commit
        {
            self.check_not_stale(teammate_status)?;
            pushed.to = pushed.from;
            unit.up_to_date.push(pushed);
            let as_it_is = |source: &TeammateStatus| Ok(source.work()?.tip);
            let plan = LandingPlan::alone(repo_status, teammate, uncommitted, as_it_is)?;
            unit.warn(repo_status, [plan.stops, plan.warnings].concat());
            return Ok(());
        }

        check_reviews(repo_status, teammate_status, None)?;
        self.check_not_stale(teammate_status)?;
        let tip_of = |source: &TeammateStatus| self.tip_below(teammate_status, source);
        let mut plan = LandingPlan::alone(repo_status, teammate, uncommitted, tip_of)?;
        unit.block(repo_status, plan.stops);
        unit.warn(repo_status, plan.warnings);
        if let Some(route) = plan.routes.pop() {
            pushed.to = Some(
                route
                    .step_of(&teammate.name)
                    .map_or(work.tip, |step| step.tip),
            );
            unit.targets.push(TargetPlan {
                repo_status,
                route,
                destination: Destination::OwnBranch(pushed),
            });
        }
        Ok(())
    }

    fn is_passed_over(&self, teammate_status: &TeammateStatus) -> Result<bool> {
        Ok(!self.includes_closed && self.repo_status.history.is_rejected(teammate_status)?)
    }

    /// Bases the pull request on that of the last teammate which this one is after, if that has one.
    fn stack(&self, teammate_status: &TeammateStatus, pushed: &mut Pushed) -> Result<()> {
        let state = self.repo_status.state;
        let teammate = state.get(teammate_status.name())?;
        for predecessor in self.repo_status.select(&state.before(teammate)?) {
            // The base of a pull request is on the target's remote, and so never on a fork.
            if let Some(lower) = self.lower_pull_request(predecessor)?
                && lower.place.remote == pushed.target.remote
                && predecessor.has_commits_to_land()
                && predecessor.teammate().target == teammate.target
            {
                pushed.base_branch = lower.place.branch;
            }
        }
        Ok(())
    }

    /// Finds a teammate's pull request, as it will be after its turn in this push.
    fn lower_pull_request(&self, source: &TeammateStatus) -> Result<Option<LowerPullRequest>> {
        let is_push_of_source = |pushed: &&Pushed| {
            pushed.repository == self.repo_status.repository.id
                && pushed.teammates.contains(source.name())
                && !pushed.is_combined
                && pushed.to != pushed.from
        };
        if let Some(pushed) = self.earlier.iter().find(is_push_of_source)
            && let Some(tip) = pushed.to
        {
            return Ok(Some(LowerPullRequest {
                place: pushed.place(),
                pushed: tip,
                tip,
            }));
        }
        let pull_request = self
            .repo_status
            .history
            .open_pull_request(source.teammate())?;
        Ok(pull_request.map(|pull_request| LowerPullRequest {
            place: pull_request.place.clone(),
            pushed: pull_request.own_tip(),
            tip: pull_request.tip(),
        }))
    }

    /// Returns the commit with which `source` lies below this teammate's pull request. All that the
    /// teammate has of its work must be on its remote branch, or would be published from here.
    fn tip_below(&self, teammate_status: &TeammateStatus, source: &TeammateStatus) -> Result<Oid> {
        let history = &self.repo_status.history;
        let (work, theirs) = (teammate_status.work()?, source.work()?);
        let (name, below) = (teammate_status.name(), source.name());
        if !theirs.is_to_land() {
            return Ok(theirs.tip);
        }
        // Of two that have merged each other, one must go first.
        if self.later.contains(below) {
            Error::all_clear(LandingPlan::refusals(
                self.repo_status,
                source,
                self.request.uncommitted,
            )?)?;
            check_reviews(self.repo_status, source, None)?;
            return Ok(theirs.tip);
        }
        let shared = history.repo.merge_bases(work.tip, theirs.tip)?;
        if let Some(lower) = self.lower_pull_request(source)?
            && history
                .merger
                .not_held(&shared, &[lower.tip, work.target])?
                .is_empty()
        {
            return Ok(lower.pushed);
        }
        if let Some(review) = history.reviews(source.teammate(), theirs)?.first() {
            let problem = RemoteProblem::RemoteHasMore {
                name: below,
                tracking: &review.pull_request.place.tracking(),
                above: Some(name),
            };
            return Err(problem.into());
        }
        if self.request.members.contains(below) && !self.is_passed_over(source)? {
            return Err(RemoteProblem::HeldUp { name, below }.into());
        }
        let problem = MergeProblem::SourceLeftOut {
            name,
            missed: vec![below],
            selected: self.request.members.iter().collect(),
            by_push: true,
        };
        Err(problem.into())
    }

    /// Refuses a branch with commits that were squashed, replaced or dropped where they came from.
    fn check_not_stale(&self, teammate_status: &TeammateStatus) -> Result<()> {
        let history = &self.repo_status.history;
        let (teammate, work) = (teammate_status.teammate(), teammate_status.work()?);
        let bases = sync_plan::bases_of(self.repo_status, teammate_status)?;
        if let Some(commit) = sync_plan::dropped_below(history, work, &bases)? {
            return Err(RemoteProblem::BorrowedOnDropped {
                name: &teammate.name,
                lenders: &work.context.lenders,
                commit: commit.short(),
            }
            .into());
        }
        let mut is_stale =
            sync_plan::own_commits_if_stale(history, &work.suspected, work.tip, &bases)?.is_some();
        for (predecessor, _) in history.predecessors(teammate)? {
            if let Some(predecessor) = self.repo_status.find(&predecessor.name)
                && !predecessor.has_commits_to_land()
            {
                is_stale |= work.lacks_end_of(history, predecessor.work()?)?;
            }
        }
        if is_stale {
            return Err(RemoteProblem::HoldsStaleCommits {
                name: &teammate.name,
            }
            .into());
        }
        Ok(())
    }
}
