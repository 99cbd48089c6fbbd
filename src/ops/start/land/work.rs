//! The steps of `start --land` that look at the work or ship it. Each returns what it has found.

use super::Report;
use super::decide::WorkState;
use crate::command;
use crate::error::{Code, Error, Kind, Result};
use crate::hint::Hint;
use crate::integrate::decision::Finish;
use crate::integrate::{TeamStatus, Uncommitted};
use crate::names::Name;
use crate::ops::start::Request;
use crate::ops::{cleanup, merge, push, race, sync, try_out};
use crate::ownership::Mode;
use crate::problem::AgentProblem;
use crate::remote;
use crate::shipping::{self, Grouping, ShipRequest, Verify, commit, failures};
use crate::store::{State, Teammate};
use crate::system::interrupt;
use crate::system::processes::Callers;
use crate::team::{Effect, Member, Snapshot, Team, names_of, teammates_in};

/// What the plan of the landing has found.
#[derive(Default)]
pub struct Check {
    blockers: Vec<Error>,
    by_push: bool,
    /// The last teammate whose work has files made again.
    regenerating: Option<Name>,
}

impl Check {
    /// Commits what the agents have left, and plans the landing.
    pub fn make(team: &Team, names: &[Name]) -> Result<Check> {
        let now = team.read()?;
        // What was pushed earlier may be merged by now. If the remote is out of reach, the push says so.
        let mut offering = writers_among(&now, names)?;
        offering.retain(|member| {
            member
                .teammates()
                .any(|teammate| !teammate.pull_requests.is_empty())
        });
        let _ = remote::fetch_for(team, &offering);
        if let Err(refusal) = commit::commit_leftovers(&now, &writers_among(&now, names)?) {
            return Ok(Check {
                blockers: vec![refusal],
                ..Check::default()
            });
        }
        let now = team.read()?;
        let writers = writers_among(&now, names)?;
        let repo_status = TeamStatus::around(&now, &writers, Callers::Count)?;
        let order = ShipRequest {
            members: &names_of(&writers),
            grouping: Grouping::Combined,
            uncommitted: Uncommitted::Stops,
        };
        let unit = shipping::plan(&repo_status, &order)?.swap_remove(0);
        let mut teammates = writers.iter().flat_map(Member::teammates);
        let is_all_remote =
            !writers.is_empty() && teammates.all(|teammate| teammate.ships_by_push());
        let mut steps = unit
            .targets
            .iter()
            .flat_map(|target_plan| &target_plan.route.steps);
        Ok(Check {
            by_push: is_all_remote
                || unit
                    .targets
                    .iter()
                    .any(|target_plan| target_plan.route.target.is_remote()),
            regenerating: steps
                .rfind(|step| !step.regenerate.is_empty())
                .map(|step| step.teammate.name.clone()),
            blockers: unit.blockers,
        })
    }

    pub fn verdict(&self) -> WorkState {
        Error::combine(self.blockers.clone()).map_or(WorkState::Clear, WorkState::Blocked)
    }
}

fn writers_among<'s>(now: &'s Snapshot, names: &[Name]) -> Result<Vec<Member<'s>>> {
    let mut writers = now.select(names)?;
    writers.retain(|member| member.first().rights.mode == Mode::Write);
    Ok(writers)
}

/// Tells which of the judged rivals has won, or why none has.
pub fn verdict_on_rivals(team: &Team, rivals: &[race::Rival]) -> Result<WorkState> {
    if let Some(best) = rivals.iter().find(|rival| rival.passed == Some(true)) {
        return Ok(WorkState::Winner(best.name.clone()));
    }
    let fault = |rival: &race::Rival| Some(rival.error.clone()?.of_teammate(&rival.name));
    let Some(faults) = Error::combine(rivals.iter().filter_map(fault)) else {
        let has_work = rivals
            .iter()
            .any(|rival| rival.is_done && rival.diffstat.files > 0);
        let problem = if has_work {
            AgentProblem::RaceWithoutVerify
        } else {
            AgentProblem::NoRivalHasWork
        };
        return Ok(WorkState::Blocked(problem.into()));
    };
    // If `verify` cannot even run on the target alone, no rival can mend that.
    if let Some(failed) = rivals.iter().find(|rival| rival.passed == Some(false))
        && faults.is(Kind::VerifyFailed)
    {
        let state = team.first().store.read()?;
        if let Some(WorkState::Blocked(error)) = blame(team, &[state.get(&failed.name)?])?
            && error
                .problems()
                .iter()
                .all(|problem| problem.teammates.is_empty())
        {
            return Ok(WorkState::Blocked(error));
        }
    }
    Ok(WorkState::Blocked(faults))
}

/// Lands or pushes the work. If that is refused, it finds whose work is the cause.
pub fn ship(
    team: &Team,
    names: &[Name],
    check: &Check,
    request: &Request,
    report: &mut Report,
) -> Result<WorkState> {
    let now = team.read()?;
    let writers = teammates_in(&writers_among(&now, names)?, team.first());
    let outcome = if check.by_push {
        push_all(team, now.first(), names, &writers, request, report)
    } else {
        clean_up(team, names, request.verify, report)
    };
    let Err(stop) = outcome else {
        let is_followed = check.by_push && request.follows;
        return Ok(if is_followed {
            WorkState::Pushed
        } else {
            WorkState::Shipped
        });
    };
    interrupt::check()?;
    if stop.code() == Code::VerifyFailed {
        return Ok(blame(team, &writers)?.unwrap_or(WorkState::Blocked(stop)));
    }
    let about_lock_files = [
        Kind::RegenerateFailed,
        Kind::NotRegenerated,
        Kind::VersionLost,
    ];
    Ok(WorkState::Blocked(match &check.regenerating {
        Some(name) if about_lock_files.iter().any(|kind| stop.has(*kind)) => stop.of_teammate(name),
        // Some of the work may have landed by now, so nobody is sent back for what is left.
        _ => stop.edit(|problem| problem.teammates.clear()),
    }))
}

pub fn clean_up(team: &Team, names: &[Name], verify: Verify, report: &mut Report) -> Result<()> {
    let request = cleanup::Request {
        merge: merge::Options {
            verify,
            ..merge::Options::default()
        },
        finish: Finish::Merge,
        is_all_or_none: true,
        ..cleanup::Request::without_merging(names.to_vec(), Callers::Count)
    };
    let outcome = cleanup::cleanup(team, &request, Effect::Apply)?;
    report.untested |= outcome
        .report
        .landed
        .iter()
        .any(merge::Landing::is_untested);
    report.cleanup = Some(outcome.report);
    Error::all_clear(outcome.error)
}

/// Pushes the writers once they pass together, and removes the rivals that have lost.
fn push_all(
    team: &Team,
    state: &State,
    names: &[Name],
    writers: &[&Teammate],
    landing: &Request,
    report: &mut Report,
) -> Result<()> {
    let verify = landing.verify;
    let together = request_to_try(writers);
    let is_tested = verify.will_run(state, writers);
    if writers.len() > 1 && is_tested {
        Error::all_clear(try_out::try_out(team, &together, Effect::Apply)?.error)?;
    }
    let request = push::Request {
        names: together.names,
        together: None,
        again: false,
        skips_closed: landing.follows,
        merge: merge::Options {
            verify,
            ..merge::Options::default()
        },
    };
    let mut outcome = push::push(team, &request, Effect::Apply)?;
    // A reviewer may have pushed while the agent was at work, or merged the pull request below.
    let needs_sync =
        |stop: &Error| stop.has(Kind::RemoteHasMore) || stop.has(Kind::HoldsStaleCommits);
    if landing.follows && outcome.error.as_ref().is_some_and(needs_sync) {
        Error::all_clear(
            sync::sync(team, &sync::Request::of(&request.names), Effect::Apply)?.error,
        )?;
        outcome = push::push(team, &request, Effect::Apply)?;
    }
    report.untested = !is_tested && !outcome.report.branches.is_empty();
    report.push = Some(outcome.report);
    Error::all_clear(outcome.error)?;

    let mut losers = state.select(names, &None)?;
    losers.retain(|teammate| teammate.is_rival && teammate.rights.mode != Mode::Write);
    let losers: Vec<Name> = losers
        .iter()
        .map(|teammate| teammate.name.clone())
        .collect();
    if losers.is_empty() {
        return Ok(());
    }
    clean_up(team, &losers, verify, report)
}

/// Finds whose work fails `verify`. There is no answer if it passes this time.
fn blame(team: &Team, writers: &[&Teammate]) -> Result<Option<WorkState>> {
    let request = try_out::Request {
        blame: true,
        ..request_to_try(writers)
    };
    let outcome = try_out::try_out(team, &request, Effect::Apply)?;
    let (Some(found), Some(verdict)) = (outcome.report.blame, outcome.error) else {
        return Ok(None);
    };
    let verdict = failures::with_output(verdict, &found.output);
    let fault = |name: &Name| {
        let others = found.teammates.iter().filter(|other| *other != name);
        let hints = others.map(|other| {
            let sync = command!["teamtree", "sync", name, "--with", other];
            Hint::run(format!("To get the work of {other}"), sync)
        });
        verdict
            .clone()
            .without_hints()
            .hints(hints)
            .of_teammate(name)
    };
    let state = team.first().store.read()?;
    let settings = state.settings(writers[0]);
    Ok(Some(
        match Error::combine(found.suspects.iter().map(fault)) {
            Some(faults) => WorkState::Blocked(faults),
            // The guess may be wrong, and then no agent could mend anything.
            None if let Some(script) = &settings.verify
                && settings.is_guessed =>
            {
                let verb = if writers[0].ships_by_push() {
                    "push"
                } else {
                    "land"
                };
                let names = writers.iter().map(|teammate| &teammate.name);
                let land = command!["teamtree", verb].args(names).arg("--no-verify");
                WorkState::Blocked(
                    AgentProblem::GuessedTestsFail {
                        script,
                        cause: verdict,
                        land,
                    }
                    .into(),
                )
            }
            None if found.cannot_run => WorkState::Blocked(verdict),
            None => WorkState::TargetFails(verdict),
        },
    ))
}

fn request_to_try(writers: &[&Teammate]) -> try_out::Request {
    let names: Vec<Name> = writers
        .iter()
        .map(|teammate| teammate.name.clone())
        .collect();
    try_out::Request::of(&names)
}
