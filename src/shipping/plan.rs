//! Works out what would ship, and everything that stops it. Planning changes nothing.
//!
//! If `api` has worked in `backend` and in `kit`, its unit has a target in each of them, and a
//! violation in `kit` blocks both.

use std::collections::BTreeSet;

use super::combined_branch::{self, CombinedPushPlan};
use super::{Pushed, own_branch};
use crate::error::{Error, Result};
use crate::integrate::{LandingPlan, PushState, RepoStatus, Route, TeamStatus, Uncommitted};
use crate::names::{Branch, Name};
use crate::problem::{MergeProblem, RepositoriesProblem, TrialProblem};
use crate::remote::owners;
use crate::store::Teammate;
use crate::team::{Effect, InRepository};

/// Whose work is to ship, and how.
#[derive(Clone, Copy)]
pub struct ShipRequest<'a> {
    pub members: &'a [Name],
    pub grouping: Grouping<'a>,
    /// A dry run of `--commit` plans with the uncommitted work. A real run has committed it by now.
    pub uncommitted: Uncommitted,
}

/// Which work goes together, and where to.
#[derive(Clone, Copy)]
pub enum Grouping<'a> {
    /// All of it lands on its local targets, or none does.
    Merge,
    /// All of it is merged as if each target were local, to find what the agents have to mend.
    Combined,
    /// Each teammate's work goes to the pull request that it has, or to a new one of its own.
    PushEach {
        /// Whether a teammate is pushed even if all it has is a pull request that was closed.
        includes_closed: bool,
        /// The members whose turn is over, after which the rest is planned anew.
        settled: &'a [Name],
        /// The branches that those have been pushed to.
        pushed: &'a [Pushed],
    },
    /// All of it goes to this remote branch.
    PushTogether(&'a Branch),
    /// The committed work of these members is only to be tried out, whether it may land or not.
    Try(&'a [Name]),
}

impl Grouping<'_> {
    /// What a plain `teamtree push` starts with.
    pub const PUSH_EACH: Grouping<'static> = Grouping::PushEach {
        includes_closed: false,
        settled: &[],
        pushed: &[],
    };
}

/// What ships together or not at all.
#[derive(Default)]
pub struct Unit<'s> {
    pub members: Vec<Name>,
    /// There is one for each target or remote branch that gains something.
    pub targets: Vec<TargetPlan<'s>>,
    /// If there are any, nothing of the unit ships.
    pub blockers: Vec<Error>,
    /// These are reported, and stop nothing.
    pub remarks: Vec<Error>,
    /// The remote branches that have the work already.
    pub up_to_date: Vec<Pushed>,
    /// What does not stop a push, and will stop the end of the work, such as a conflict with the target.
    pub warnings: Vec<Error>,
    /// Whether a pull request is passed over, since it was closed and there is nothing new.
    pub is_closed: bool,
}

/// The way of a unit's work to one target of one repository.
pub struct TargetPlan<'s> {
    pub repo_status: &'s RepoStatus<'s>,
    pub route: Route,
    pub(super) destination: Destination<'s>,
}

pub(super) enum Destination<'s> {
    Target,
    OwnBranch(Pushed),
    CombinedBranch(Pushed, CombinedPushPlan<'s>),
    Nowhere,
}

impl TargetPlan<'_> {
    /// Describes the push that it ends in, if it does.
    pub fn push(&self) -> Option<&Pushed> {
        match &self.destination {
            Destination::OwnBranch(pushed) | Destination::CombinedBranch(pushed, _) => Some(pushed),
            Destination::Target | Destination::Nowhere => None,
        }
    }

    pub fn has_work_of(&self, name: &Name) -> bool {
        self.route
            .steps
            .iter()
            .any(|step| step.teammate.name == *name)
    }
}

impl Unit<'_> {
    /// Fails with the blockers, if there are any.
    pub fn check(&self) -> Result<()> {
        Error::all_clear(self.blockers.iter().cloned())
    }

    /// Makes sure that no other clone owns the files that its pushes change.
    pub fn reserve_files(&self, effect: Effect) -> Result<()> {
        for target_plan in &self.targets {
            let Some(pushed) = target_plan.push() else {
                continue;
            };
            let RepoStatus {
                repository, state, ..
            } = target_plan.repo_status;
            let is_pushed = |teammate: &Teammate, _: &_| pushed.teammates.contains(&teammate.name);
            owners::publish(repository, state, state, &is_pushed, effect)
                .in_repository(repository)?;
        }
        Ok(())
    }

    pub(super) fn block(
        &mut self,
        repo_status: &RepoStatus,
        stops: impl IntoIterator<Item = Error>,
    ) {
        let located = stops
            .into_iter()
            .map(|stop| stop.in_repository(repo_status.repository));
        self.blockers.extend(located);
    }

    pub(super) fn warn(&mut self, repo_status: &RepoStatus, warnings: Vec<Error>) {
        for warning in warnings {
            self.warnings
                .push(warning.in_repository(repo_status.repository));
        }
    }
}

/// Returns the units in the order in which they are to ship.
pub fn plan<'s>(team_status: &'s TeamStatus<'s>, request: &ShipRequest) -> Result<Vec<Unit<'s>>> {
    let mut unit = Unit {
        members: request.members.to_vec(),
        ..Unit::default()
    };
    match request.grouping {
        Grouping::Merge => plan_merge(team_status, request, &mut unit)?,
        Grouping::Combined => {
            for repo_status in &team_status.repo_statuses {
                let teammates = teammates_named(repo_status, request.members);
                add_routes(
                    repo_status,
                    &teammates,
                    request,
                    || Destination::Nowhere,
                    &mut unit,
                )?;
            }
        }
        Grouping::PushEach { .. } => return own_branch::plan(team_status, request),
        Grouping::PushTogether(branch) => {
            combined_branch::plan(team_status, request, branch, &mut unit)?
        }
        Grouping::Try(names) => {
            for repo_status in &team_status.repo_statuses {
                match combine(repo_status, request.members, names) {
                    Ok(target_plan) => unit.targets.extend(target_plan),
                    Err(stop) => unit.block(repo_status, [stop]),
                }
            }
        }
    }
    Ok(vec![unit])
}

/// Lists what would stop `teamtree push` for a teammate, so that nobody is advised to run that in vain.
pub fn blockers_of_push(team_status: &TeamStatus, name: &Name) -> Result<Vec<Error>> {
    let request = ShipRequest {
        members: &team_status.with_prerequisites(std::slice::from_ref(name))?,
        grouping: Grouping::PUSH_EACH,
        uncommitted: Uncommitted::Stops,
    };
    let units = plan(team_status, &request)?;
    Ok(units.into_iter().flat_map(|unit| unit.blockers).collect())
}

/// Lists one repository's records of these teammates.
pub(super) fn teammates_named<'s>(
    repo_status: &RepoStatus<'s>,
    names: &[Name],
) -> Vec<&'s Teammate> {
    let state = repo_status.state;
    names.iter().filter_map(|name| state.find(name)).collect()
}

/// Combines the committed work of `names` on the target of `members`, unless those are not here.
pub(super) fn combine<'s>(
    repo_status: &'s RepoStatus<'s>,
    members: &[Name],
    names: &[Name],
) -> Result<Option<TargetPlan<'s>>> {
    let Some(model) = teammates_named(repo_status, members).first().copied() else {
        return Ok(None);
    };
    Ok(Some(TargetPlan {
        repo_status,
        route: LandingPlan::combine(repo_status, model, &teammates_named(repo_status, names))?,
        destination: Destination::Nowhere,
    }))
}

fn plan_merge<'s>(
    team_status: &'s TeamStatus<'s>,
    request: &ShipRequest,
    unit: &mut Unit<'s>,
) -> Result<()> {
    for repo_status in &team_status.repo_statuses {
        // Where a member's target is a remote's branch, its work only has to be merged by now.
        let mut teammates = teammates_named(repo_status, request.members);
        teammates.retain(|teammate| !teammate.ships_by_push());
        add_routes(
            repo_status,
            &teammates,
            request,
            || Destination::Target,
            unit,
        )?;
    }
    let steps = unit
        .targets
        .iter()
        .flat_map(|target_plan| &target_plan.route.steps);
    let landing_names: BTreeSet<Name> = steps.map(|step| step.teammate.name.clone()).collect();
    for repo_status in &team_status.repo_statuses {
        for name in &landing_names {
            unit.block(
                repo_status,
                parts_left_behind(repo_status, name, request.members)?,
            );
        }
    }
    Ok(())
}

fn add_routes<'s>(
    repo_status: &'s RepoStatus<'s>,
    teammates: &[&Teammate],
    request: &ShipRequest,
    destination: fn() -> Destination<'s>,
    unit: &mut Unit<'s>,
) -> Result<()> {
    let plan = LandingPlan::make(repo_status, teammates, request.uncommitted)
        .in_repository(repo_status.repository)?;
    unit.block(repo_status, plan.stops);
    // `verify` runs once on all repositories, so each can have only one result.
    if repo_status.repository.place.is_listed() && plan.routes.len() > 1 {
        unit.block(repo_status, first_of_one_target(teammates).err());
    }
    unit.targets
        .extend(plan.routes.into_iter().map(|route| TargetPlan {
            repo_status,
            route,
            destination: destination(),
        }));
    Ok(())
}

/// Lists what would be missing in one repository if a teammate's work landed in another.
///
/// If `web` is after `api`, and they have worked in different repositories, no route misses `api`.
fn parts_left_behind(
    repo_status: &RepoStatus,
    name: &Name,
    selected: &[Name],
) -> Result<Vec<Error>> {
    let Some(teammate_status) = repo_status.find(name) else {
        return Ok(vec![
            RepositoriesProblem::WorktreeLost { name, left: None }.into(),
        ]);
    };
    let goes_by_push = teammate_status.teammate().ships_by_push();
    if teammate_status.has_commits_to_land() && !goes_by_push {
        return Ok(Vec::new());
    }
    let mut stops = Vec::new();
    let needed = repo_status.with_prerequisites(teammate_status)?;
    let mut missed = needed.clone();
    missed.retain(|other| !selected.contains(other));
    if !missed.is_empty() && !teammate_status.has_commits_to_land() {
        let problem = MergeProblem::SourceLeftOut {
            name,
            missed,
            selected: selected.iter().collect(),
            by_push: false,
        };
        stops.push(problem.into());
    }
    if goes_by_push {
        stops.extend(
            teammate_status
                .worktree
                .unfinished()
                .or(teammate_status.unknown()),
        );
        for unmerged in needed
            .into_iter()
            .filter_map(|other| repo_status.find(other))
        {
            if unmerged.has_commits_to_land() {
                let problem = RepositoriesProblem::PartGoesByPush {
                    name: unmerged.name(),
                    is_pushed: unmerged.push_state == Some(PushState::Pushed),
                };
                stops.push(problem.into());
            }
        }
    }
    Ok(stops)
}

/// Returns the first of some teammates whose work is to be combined, if all have its target.
pub fn first_of_one_target<'a>(teammates: &[&'a Teammate]) -> Result<&'a Teammate> {
    let first = *teammates.first().ok_or(TrialProblem::NobodyToTry)?;
    if teammates
        .iter()
        .all(|teammate| teammate.target == first.target)
    {
        return Ok(first);
    }
    let targets: BTreeSet<_> = teammates
        .iter()
        .filter_map(|teammate| teammate.target.as_ref())
        .collect();
    let targets = targets.into_iter().collect();
    Err(TrialProblem::SeveralTargets { targets }.into())
}
