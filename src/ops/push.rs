//! `push` sends the teammates' work to the remote for review.
//!
//! A push is no landing. It needs ownership, no secrets, a finished agent and `verify`. A conflict with
//! the target or an uncommitted file is only a warning. A teammate that is refused in one repository is
//! pushed in none, and holds up only those that are stacked on it.

use schemars::JsonSchema;
use serde::Serialize;

use super::merge::{self, select_writers};
use super::{Identity, Outcome};
use crate::command;
use crate::error::{Error, Result};
use crate::hint::Command;
use crate::integrate::TeamStatus;
use crate::names::{Branch, Id, Name};
use crate::place::TeamPath;
use crate::problem::with_commit_hint;
use crate::remote;
use crate::safety::recover;
pub use crate::shipping::Pushed;
use crate::shipping::{self, Grouping, ShipRequest, TargetPlan, Unit, on_push};
use crate::store::{PullRequestState, Teammate};
use crate::system::interrupt;
use crate::system::processes::Callers;
use crate::team::{Effect, InRepository, Member, Snapshot, Team, ids_of, names_of, teammates_in};

/// Whose work to push, and how.
pub struct Request {
    pub names: Vec<Name>,
    /// The one branch that gets all of the work, in the place of one for each teammate.
    pub together: Option<Branch>,
    /// Whether to push all of the work again, whatever became of a closed pull request.
    pub again: bool,
    /// Whether even a teammate that is named is passed over, if its pull request was closed.
    pub skips_closed: bool,
    pub merge: merge::Options,
}

/// What was pushed.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PushReport")]
pub struct Report {
    pub dry_run: bool,
    pub teammates: Vec<Entry>,
    pub branches: Vec<Pushed>,
    /// What has not stopped the push, such as a conflict with the target or an uncommitted file.
    pub warnings: Vec<Error>,
}

/// One of the teammates that the push was about.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PushEntry")]
pub struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    /// What `--commit` committed.
    pub committed: Vec<TeamPath>,
    /// Whether it was passed over, since its pull request was closed and it has nothing new.
    pub closed: bool,
}

/// What has become of the units so far.
#[derive(Default)]
struct Tally {
    branches: Vec<Pushed>,
    /// The members that have been pushed, refused or passed over.
    settled: Vec<Name>,
    closed: Vec<Name>,
    warnings: Vec<Error>,
    errors: Vec<Error>,
}

/// Pushes the teammates' work, and runs `on-push` for each pull request that is new.
pub fn push(team: &Team, request: &Request, effect: Effect) -> Result<Outcome<Report>> {
    let (_lock, mut now) = recover::begin(team, effect)?;
    let mut members = select_writers(&now, &request.names)?;
    // In a team with both kinds of targets, a bare `push` is for those who have a remote one.
    let ships_by_push = |member: &Member| member.teammates().any(Teammate::ships_by_push);
    if request.names.is_empty() && members.iter().any(ships_by_push) {
        members.retain(ships_by_push);
    }
    Error::all_clear(now.lost_worktrees(&members))?;
    // A hint to give them a new target must name them, since a bare `up` is for the team file's teammates.
    check_and_fetch(&now, &members, request)
        .map_err(|error| error.narrowed_to(&names_of(&members)))?;
    let ids = ids_of(&members);
    now = team.read()?;
    if request.again {
        give_up_closed_pull_requests(&mut now, &ids, effect)?;
    }
    let members = now.members_with(&ids);
    let committed = request.merge.commit(&now, &members, effect)?;

    let team_status = TeamStatus::around(&now, &members, Callers::Count)?;
    let names = names_of(&now.in_order(&members)?);
    let mut tally = Tally::default();
    while tally.settled.len() < names.len() {
        for unit in shipping::plan(&team_status, &request.ship_request(&names, &tally, effect))? {
            interrupt::check()?;
            if !ship(&team_status, unit, request, effect, &mut tally) {
                // The units stacked on this one have counted on its push, so they are planned anew.
                break;
            }
        }
    }
    tally.branches.sort_by_key(|pushed| pushed.repository);
    if effect == Effect::Apply {
        follow_up(&now, &members, request, &mut tally);
    }

    let entry = |member: &Member| Entry {
        identity: member.first().into(),
        committed: committed.of(member),
        closed: tally.closed.contains(member.name),
    };
    let report = Report {
        dry_run: effect == Effect::DryRun,
        teammates: members.iter().map(entry).collect(),
        branches: tally.branches,
        warnings: tally.warnings,
    };
    Ok(Outcome::new(report, tally.errors))
}

impl Request {
    fn ship_request<'a>(
        &'a self,
        members: &'a [Name],
        tally: &'a Tally,
        effect: Effect,
    ) -> ShipRequest<'a> {
        let grouping = match &self.together {
            Some(branch) => Grouping::PushTogether(branch),
            None => Grouping::PushEach {
                includes_closed: !self.names.is_empty() && !self.skips_closed,
                settled: &tally.settled,
                pushed: &tally.branches,
            },
        };
        ShipRequest {
            members,
            grouping,
            uncommitted: self.merge.uncommitted_when_planning(effect),
        }
    }

    fn command_to_retry(&self, pushed: &Pushed) -> Command {
        match &self.together {
            Some(combined_branch) => {
                command!["teamtree", "push", "--together", combined_branch].args(&self.names)
            }
            None => command!["teamtree", "push", pushed.teammates[0]],
        }
    }
}

/// Fetches in each repository whose target is a remote's branch, and fails if there is none.
fn check_and_fetch(now: &Snapshot, members: &[Member], request: &Request) -> Result<()> {
    let combined_branch = request.together.as_ref();
    let has_any_remote = members
        .iter()
        .flat_map(Member::teammates)
        .any(|teammate| teammate.ships_by_push());
    if !has_any_remote {
        let first = now.team.first();
        shipping::check_remote_target(first, &teammates_in(members, first), combined_branch)
            .in_repository(first)?;
    }
    now.team.in_each(|repository| {
        let teammates = teammates_in(members, repository);
        if !teammates.iter().any(|teammate| teammate.ships_by_push()) {
            return Ok(());
        }
        shipping::check_remote_target(repository, &teammates, combined_branch)?;
        let peers: Vec<_> = now.state(repository).peers(&teammates[0].target).collect();
        remote::fetch(repository, &peers, combined_branch)
    })?;
    Ok(())
}

/// Applies `--again`.
fn give_up_closed_pull_requests(now: &mut Snapshot, ids: &[Id], effect: Effect) -> Result<()> {
    for repository in now.team.present() {
        now.update(repository, effect, |state| {
            let teammates = state
                .teammates
                .iter_mut()
                .filter(|teammate| ids.contains(&teammate.id));
            for pull_request in teammates.flat_map(|teammate| &mut teammate.pull_requests) {
                pull_request.is_given_up |= pull_request.state == PullRequestState::Closed;
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Pushes one unit unless it has blockers, and tells whether that has gone as it was planned.
fn ship<'s>(
    team_status: &'s TeamStatus<'s>,
    mut unit: Unit<'s>,
    request: &Request,
    effect: Effect,
    tally: &mut Tally,
) -> bool {
    tally.settled.extend(unit.members.iter().cloned());
    if unit.is_closed {
        tally.closed.extend(unit.members.iter().cloned());
    }
    tally.errors.append(&mut unit.remarks);
    let with_commit = request.merge.with_commit.as_ref();
    if !unit.blockers.is_empty() {
        for blocker in unit.blockers {
            tally.errors.push(with_commit_hint(blocker, with_commit));
        }
        return true;
    }
    for warning in unit.warnings.drain(..) {
        tally.warnings.push(with_commit_hint(warning, with_commit));
    }
    let deliver = || {
        unit.reserve_files(effect)?;
        if effect == Effect::DryRun {
            tally.branches.append(&mut unit.up_to_date);
            tally
                .branches
                .extend(unit.targets.iter().filter_map(TargetPlan::push).cloned());
            return Ok(());
        }
        let built = shipping::build(team_status, unit, request.merge.message.as_deref())?;
        let (pushed, outcome) = shipping::verify(built, request.merge.verify)?.push();
        tally.branches.extend(pushed);
        outcome
    };
    match deliver() {
        Ok(()) => true,
        Err(failure) => {
            tally.errors.push(failure);
            false
        }
    }
}

/// Has each teammate's branch follow its own remote branch, and runs `on-push`.
fn follow_up(now: &Snapshot, members: &[Member], request: &Request, tally: &mut Tally) {
    for (repository, state) in now.repositories() {
        for pushed in tally
            .branches
            .iter()
            .filter(|pushed| pushed.repository == repository.id)
        {
            if !pushed.is_combined
                && let Some(teammate) = state.find(&pushed.teammates[0])
                && let Err(error) = pushed.track(repository, teammate).in_repository(repository)
            {
                tally.errors.push(error);
            }
        }
        let teammates = teammates_in(members, repository);
        let retry = |pushed: &Pushed| request.command_to_retry(pushed);
        tally.errors.extend(on_push::announce_all(
            repository,
            &teammates,
            &tally.branches,
            &retry,
        ));
    }
}
