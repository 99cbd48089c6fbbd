//! Foretells what `cleanup` would do for one team, and what `push` would meet.

use super::blocker;
use super::report::{Entry, FailedVerify, Forecast};
use super::row::{self, WorktreeRow};
use crate::command;
use crate::error::{Error, Kind, Result};
use crate::hint::Hint;
use crate::integrate::decision::{CleanupDecision, Finish};
use crate::integrate::shared_files::SharedFile;
use crate::integrate::{PushState, RepoStatus, TeamStatus, TeammateStatus, Uncommitted};
use crate::names::{Label, Name};
use crate::ownership::Mode;
use crate::problem::ForgeProblem;
use crate::shipping::{self, Grouping, ShipRequest, TargetPlan, Unit, failures};
use crate::store::Teammate;
use crate::team::{InRepository, Member, Snapshot, names_of};

/// Returns the rows of a team's members, and its forecast. `stops` are known to hold up all of them.
pub(super) fn of_team(
    now: &Snapshot,
    team_status: &TeamStatus,
    label: &Label,
    shared: &[Vec<SharedFile>],
    mut stops: Vec<Error>,
) -> Result<(Vec<Entry>, Forecast)> {
    let members = now.members_where(|teammate| teammate.team == *label);
    let units = plan(now, team_status, &members)?;
    for stop in units
        .iter()
        .flat_map(|unit| unit.blockers.iter().chain(&unit.warnings))
    {
        if !stops.contains(stop) {
            stops.push(stop.clone());
        }
    }
    let targets: Vec<&TargetPlan> = units.iter().flat_map(|unit| &unit.targets).collect();
    let failed_verifies = failed_verifies(team_status, &members, &targets, &mut stops);
    let facts = blocker::TeamFacts {
        team_status,
        stops: &stops,
        shared,
        failed_verifies: &failed_verifies,
    };

    let (mut entries, mut problems) = (Vec::new(), stops.clone());
    let (mut is_in_review, mut advice) = (false, None);
    for member in &members {
        let mut worktrees = Vec::new();
        for (repo_status, teammate_status) in team_status.worktrees_of(member.name) {
            let decision = decide(repo_status, teammate_status, &units, &stops);
            let untold = decision
                .untold_error(teammate_status, &stops)
                .map(|problem| with_command_for_status(problem, teammate_status));
            problems.extend(untold.map(|problem| problem.in_repository(repo_status.repository)));
            is_in_review |= teammate_status.push_state == Some(PushState::Pushed);
            advice = advice.or_else(|| advice_on_review(repo_status, teammate_status));
            worktrees.push(
                WorktreeRow::new(repo_status, teammate_status, decision)
                    .in_repository(repo_status.repository)?,
            );
        }
        entries.push(row::entry(worktrees, &facts)?);
    }
    let regenerated_in = |target_plan: &&TargetPlan| {
        target_plan
            .repo_status
            .repository
            .place
            .paths(&target_plan.route.regenerate.paths())
    };
    problems.sort_by_key(|problem| problem.code().exit_status());
    let (remedy, alternatives) = match advice_to_look_elsewhere(now, label, &members) {
        Some(only_advice) => (only_advice, Vec::new()),
        None => {
            let finish = advice.unwrap_or_else(|| advice_to_finish(label, is_in_review));
            next_steps(&problems, finish)
        }
    };
    let forecast = Forecast {
        team: label.clone(),
        exit: problems
            .first()
            .map_or(0, |problem| problem.code().exit_status()),
        next: remedy.to_string(),
        remedy,
        alternatives,
        problems,
        regenerate: targets.iter().flat_map(regenerated_in).collect(),
        failed_verifies,
    };
    Ok((entries, forecast))
}

/// Returns the only advice for a team on which a command would not do what this report foretells. In
/// a worktree, commands are for that worktree's team. And one repository shows only a part of a team
/// that has several.
fn advice_to_look_elsewhere(now: &Snapshot, label: &Label, members: &[Member]) -> Option<Hint> {
    if now.caller().is_some_and(|caller| caller.team != *label) {
        return Some(
            "For this team's next step, run `teamtree status` in the lead checkout.".into(),
        );
    }
    let has_more_repositories =
        now.team.set().is_none() && members.first()?.first().set().is_some();
    has_more_repositories.then(|| {
        Hint::run(
            "This team has more repositories. To see all of its work",
            command!["teamtree", "status"].for_whole_team(label),
        )
    })
}

/// Plans the merge of the writers that have a local target, and the push of those that have a remote one.
fn plan<'s>(
    now: &Snapshot,
    team_status: &'s TeamStatus<'s>,
    members: &[Member],
) -> Result<Vec<Unit<'s>>> {
    let writers_with = |fits: fn(&Teammate) -> bool| {
        let mut writers = members.to_vec();
        writers.retain(|member| {
            member.first().rights.mode == Mode::Write && member.teammates().any(fits)
        });
        writers
    };
    let merge = ShipRequest {
        members: &names_of(&writers_with(|teammate| !teammate.ships_by_push())),
        grouping: Grouping::Merge,
        uncommitted: Uncommitted::Stops,
    };
    let push = ShipRequest {
        members: &names_of(&now.in_order(&writers_with(Teammate::ships_by_push))?),
        grouping: Grouping::PUSH_EACH,
        ..merge
    };
    let mut units = shipping::plan(team_status, &merge)?;
    units.extend(shipping::plan(team_status, &push)?);
    Ok(units)
}

fn decide(
    repo_status: &RepoStatus,
    teammate_status: &TeammateStatus,
    units: &[Unit],
    stops: &[Error],
) -> CleanupDecision {
    let ships_by_push = teammate_status.teammate().ships_by_push();
    let mut targets = units.iter().flat_map(|unit| &unit.targets);
    let has_its_work = |target_plan: &TargetPlan| {
        target_plan.repo_status.repository.id == repo_status.repository.id
            && target_plan.has_work_of(teammate_status.name())
    };
    let is_landing = !ships_by_push && stops.is_empty() && targets.any(has_its_work);
    match CleanupDecision::of(
        teammate_status,
        &repo_status.teammate_statuses,
        Finish::Merge,
        is_landing,
    ) {
        CleanupDecision::HasCommits if ships_by_push => {
            let has_teammate = |unit: &&Unit| unit.members.contains(teammate_status.name());
            let blockers = units
                .iter()
                .rfind(has_teammate)
                .map(|unit| &unit.blockers[..]);
            CleanupDecision::for_review(teammate_status, blockers.unwrap_or_default())
        }
        decision => decision,
    }
}

/// A worktree that is in use has the hint to run the command again. In `status` that would lead
/// nowhere, so this names the command that finishes the teammate.
fn with_command_for_status(problem: Error, teammate_status: &TeammateStatus) -> Error {
    if !problem.is(Kind::InUse) {
        return problem;
    }
    let name = teammate_status.name();
    let can_land =
        teammate_status.worktree.has_only_own_shell() && teammate_status.mode() == Mode::Write;
    let hint = if can_land {
        Hint::run(
            "When the work is done, this lands it even from your shell there",
            command!["teamtree", "land", name],
        )
    } else {
        Hint::run(
            "End it, or leave the folder, and then",
            command!["teamtree", "cleanup", name],
        )
    };
    problem.without_hints().hint(hint)
}

/// Lists the members' failures of `verify`. A failure of the very work that is planned is one more stop.
fn failed_verifies(
    team_status: &TeamStatus,
    members: &[Member],
    targets: &[&TargetPlan],
    stops: &mut Vec<Error>,
) -> Vec<FailedVerify> {
    let mut failed_verifies = Vec::new();
    for failure in team_status.repo_statuses.iter().flat_map(failures::current) {
        let teammates: Vec<Name> = failure.tips.iter().map(|(name, _)| name.clone()).collect();
        let is_the_same_work = |target_plan: &&TargetPlan| {
            target_plan
                .route
                .steps
                .iter()
                .map(|step| &step.teammate.name)
                .eq(&teammates)
        };
        // With several repositories, no one target need have all of the work.
        if targets.iter().any(is_the_same_work) || !failure.elsewhere.is_empty() {
            stops.push(failures::problem(failure));
        }
        if members.iter().any(|member| teammates.contains(member.name)) {
            failed_verifies.push(FailedVerify {
                teammates,
                output: failure.output.clone(),
            });
        }
    }
    failed_verifies
}

/// Advises the next step for a teammate whose pull request will not be merged by waiting.
fn advice_on_review(repo_status: &RepoStatus, teammate_status: &TeammateStatus) -> Option<Hint> {
    let (teammate, name) = (teammate_status.teammate(), teammate_status.name());
    let pull_request = repo_status.history.pull_requests_of(teammate).last()?;
    match teammate_status.push_state? {
        PushState::Closed => Error::from(ForgeProblem::PullRequestClosed { name })
            .remedies()
            .into_iter()
            .next(),
        PushState::Pushed
            if !pull_request.is_announced
                && repo_status.state.settings(teammate).on_push.is_some() =>
        {
            Some(Hint::run(
                "To open the pull request",
                command!["teamtree", "push", name],
            ))
        }
        PushState::Pushed => {
            let info = pull_request.info()?;
            let is_asked = info.failed_checks().next().is_some() || info.has_request_for_changes();
            if !is_asked {
                return None;
            }
            Some(Hint::run(
                "To see what is asked",
                command!["teamtree", "feedback", name],
            ))
        }
        PushState::Unpushed | PushState::Merged => None,
    }
}

/// Advises the `cleanup` that ends a team's work.
fn advice_to_finish(team: &Label, is_in_review: bool) -> Hint {
    let when = if is_in_review {
        "When the pushed work is merged"
    } else {
        "When the work is done"
    };
    Hint::run(when, command!["teamtree", "cleanup"].for_whole_team(team))
}

/// Picks the next step, which is `finish` unless a problem has a hint, and the other ways past the
/// first problem.
fn next_steps(problems: &[Error], finish: Hint) -> (Hint, Vec<Hint>) {
    let remedy = problems
        .iter()
        .find_map(|problem| problem.remedies().into_iter().next())
        .unwrap_or(finish);
    let mut alternatives = problems.first().map(Error::remedies).unwrap_or_default();
    alternatives.retain(|hint| *hint != remedy);
    (remedy, alternatives)
}
