//! Foretells what `cleanup` would do for one team, and what `push` would meet.

use super::outlook;
use super::report::{Entry, FailedVerify, Forecast};
use super::row::{self, Seen};
use crate::command;
use crate::error::{Error, Result};
use crate::hint::Hint;
use crate::integrate::decision::{CleanupDecision, Finish};
use crate::integrate::shared_files::SharedFile;
use crate::integrate::{Assessment, Shipment, Survey, TeamSurvey, Uncommitted};
use crate::names::{Label, Name};
use crate::ownership::Mode;
use crate::problem::Reviewing;
use crate::shipping::{self, Grouping, Lane, Order, Unit, failures};
use crate::store::Teammate;
use crate::team::{InRepository, Member, Snapshot, names_of};

/// Returns the rows of a team's members, and its forecast. `stops` are known to hold up all of them.
pub(super) fn of_team(
    now: &Snapshot,
    survey: &TeamSurvey,
    label: &Label,
    shared: &[Vec<SharedFile>],
    mut stops: Vec<Error>,
) -> Result<(Vec<Entry>, Forecast)> {
    let members = now.members_where(|mate| mate.team == *label);
    let units = plan(now, survey, &members)?;
    for stop in units
        .iter()
        .flat_map(|unit| unit.blockers.iter().chain(&unit.warnings))
    {
        if !stops.contains(stop) {
            stops.push(stop.clone());
        }
    }
    let lanes: Vec<&Lane> = units.iter().flat_map(|unit| &unit.lanes).collect();
    let failed_verifies = failed_verifies(survey, &members, &lanes, &mut stops);
    let known = outlook::Known {
        survey,
        stops: &stops,
        shared,
        failed_verifies: &failed_verifies,
    };

    let (mut entries, mut problems) = (Vec::new(), stops.clone());
    let (mut is_in_review, mut advice) = (false, None);
    for member in &members {
        let mut worktrees = Vec::new();
        for (own, assessment) in survey.worktrees_of(member.name) {
            let decision = decide(own, assessment, &units, &stops);
            let untold = decision.untold_error(assessment, &stops);
            problems.extend(untold.map(|problem| problem.in_repository(own.repository)));
            is_in_review |= assessment.shipment == Some(Shipment::Pushed);
            advice = advice.or_else(|| advice_on_review(own, assessment));
            worktrees.push(Seen::new(own, assessment, decision).in_repository(own.repository)?);
        }
        entries.push(row::entry(worktrees, &known)?);
    }
    let regenerated_in = |lane: &&Lane| {
        lane.survey
            .repository
            .place
            .paths(&lane.route.regenerate.paths())
    };
    let forecast = Forecast {
        regenerate: lanes.iter().flat_map(regenerated_in).collect(),
        failed_verifies,
        ..advise(
            label,
            problems,
            advice.unwrap_or_else(|| advice_to_finish(label, is_in_review)),
        )
    };
    Ok((entries, forecast))
}

/// Plans the merge of the writers that have a local target, and the push of those that have a remote one.
fn plan<'s>(
    now: &Snapshot,
    survey: &'s TeamSurvey<'s>,
    members: &[Member],
) -> Result<Vec<Unit<'s>>> {
    let writers_with = |fits: fn(&Teammate) -> bool| {
        let mut writers = members.to_vec();
        writers
            .retain(|member| member.first().rights.mode == Mode::Write && member.mates().any(fits));
        writers
    };
    let merge = Order {
        members: &names_of(&writers_with(|mate| !mate.ships_by_push())),
        grouping: Grouping::Merge,
        uncommitted: Uncommitted::Stops,
    };
    let push = Order {
        members: &names_of(&now.in_order(&writers_with(Teammate::ships_by_push))?),
        grouping: Grouping::PUSH_EACH,
        ..merge
    };
    let mut units = shipping::plan(survey, &merge)?;
    units.extend(shipping::plan(survey, &push)?);
    Ok(units)
}

fn decide(
    survey: &Survey,
    assessment: &Assessment,
    units: &[Unit],
    stops: &[Error],
) -> CleanupDecision {
    let ships_by_push = assessment.mate().ships_by_push();
    let mut lanes = units.iter().flat_map(|unit| &unit.lanes);
    let has_its_work = |lane: &Lane| {
        lane.survey.repository.id == survey.repository.id && lane.has_work_of(assessment.name())
    };
    let is_landing = !ships_by_push && stops.is_empty() && lanes.any(has_its_work);
    match CleanupDecision::of(assessment, &survey.assessments, Finish::Merge, is_landing) {
        CleanupDecision::HasCommits if ships_by_push => {
            let is_its = |unit: &&Unit| unit.members.contains(assessment.name());
            let blockers = units.iter().rfind(is_its).map(|unit| &unit.blockers[..]);
            CleanupDecision::for_review(assessment, blockers.unwrap_or_default())
        }
        decision => decision,
    }
}

/// Lists the members' failures of `verify`. A failure of the very work in a lane is one more stop.
fn failed_verifies(
    all: &TeamSurvey,
    members: &[Member],
    lanes: &[&Lane],
    stops: &mut Vec<Error>,
) -> Vec<FailedVerify> {
    let mut failed_verifies = Vec::new();
    for failure in all.surveys.iter().flat_map(failures::current) {
        let teammates: Vec<Name> = failure.tips.iter().map(|(name, _)| name.clone()).collect();
        let is_the_same_work = |lane: &&Lane| {
            lane.route
                .steps
                .iter()
                .map(|step| &step.mate.name)
                .eq(&teammates)
        };
        // With several repositories, no one lane need have all of the work.
        if lanes.iter().any(is_the_same_work) || !failure.elsewhere.is_empty() {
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
fn advice_on_review(survey: &Survey, assessment: &Assessment) -> Option<Hint> {
    let (mate, name) = (assessment.mate(), assessment.name());
    let offer = survey.history.offers_of(mate).last()?;
    match assessment.shipment? {
        Shipment::Closed => Error::from(Reviewing::PullRequestClosed { name })
            .remedies()
            .into_iter()
            .next(),
        Shipment::Pushed
            if !offer.is_announced && survey.state.settings(mate).on_push.is_some() =>
        {
            Some(Hint::run(
                "To open the pull request",
                command!["teamtree", "push", name],
            ))
        }
        Shipment::Pushed => {
            let info = offer.info()?;
            let is_asked = info.failed_checks().next().is_some() || info.has_request_for_changes();
            is_asked.then(|| {
                Hint::run(
                    "To see what is asked",
                    command!["teamtree", "feedback", name],
                )
            })
        }
        Shipment::Unpushed | Shipment::Merged => None,
    }
}

/// Advises the `cleanup` that ends a team's work.
fn advice_to_finish(team: &Label, is_in_review: bool) -> Hint {
    let label = team.iter().flat_map(|team| ["--team", team.as_str()]);
    let when = if is_in_review {
        "When the pushed work is merged"
    } else {
        "When the work is done"
    };
    Hint::run(when, command!["teamtree", "cleanup"].args(label))
}

/// Picks the exit status and the next step, which is `finish` unless a problem has a hint.
fn advise(team: &Label, mut problems: Vec<Error>, finish: Hint) -> Forecast {
    problems.sort_by_key(|problem| problem.code().exit_status());
    let remedy = problems
        .iter()
        .find_map(|problem| problem.remedies().into_iter().next())
        .unwrap_or(finish);
    let exit = problems
        .first()
        .map_or(0, |problem| problem.code().exit_status());
    Forecast {
        team: team.clone(),
        exit,
        next: remedy.to_string(),
        remedy,
        problems,
        regenerate: Vec::new(),
        failed_verifies: Vec::new(),
    }
}
