//! `up` gives teammates a worktree and a branch each, and applies changes to those that exist.
//!
//! It first makes a [`TeamPlan`], which holds every decision and has passed every check. A dry run
//! reports that plan. A real run applies it, and takes all of it back if any part fails.

mod report;

use std::thread;
use std::time::Duration;

pub use self::report::{Allocation, LeftBehind, Report, Taken};
use crate::error::{Code, Error, Result};
use crate::names::Id;
use crate::remote::owners;
use crate::safety::operation::Recording;
use crate::safety::queue::TargetLock;
use crate::safety::recover;
use crate::store::{Locked, log};
use crate::system::interrupt;
use crate::team::{Effect, Progress, Snapshot, Team};
pub use crate::team_plan::pull_request::WantedPullRequest;
use crate::team_plan::{self, TeamPlan, pull_request};
pub use crate::team_plan::{Change, Request, Setup};

pub fn up(team: &Team, request: &Request, effect: Effect) -> Result<Report> {
    team.repositories()?;
    let request = &match &request.pull_request {
        Some(wanted) => pull_request::resolve(&team.read()?, request, wanted)?,
        None => request.clone(),
    };
    // This comes before any lock, so that bad input does not leave even a lock file behind.
    let fetch_failures = team_plan::fetch_targets(&team.read()?, request)?;
    let (_lock, now) = recover::begin(team, effect)?;
    let plan = make_plan(now, request, effect).map_err(|error| {
        let causes = fetch_failures.iter().flatten().cloned();
        Error::combine(causes.chain([error.clone()])).unwrap_or(error)
    })?;

    if effect == Effect::DryRun {
        plan.reserve_files(effect)?;
        let mut report = Report::of_dry_run(&plan, &fetch_failures);
        move_changes(&plan, request, None, &mut report)?;
        return Ok(report);
    }
    if !request.take_changes {
        return bring_up(team, plan, request, &fetch_failures, None);
    }
    let mut recording = Recording::of_taking(team, plan.label())?;
    let report = bring_up(team, plan, request, &fetch_failures, Some(recording.id()?));
    recording.finish()?;
    report
}

fn make_plan<'t>(mut now: Snapshot<'t>, request: &Request, effect: Effect) -> Result<TeamPlan<'t>> {
    loop {
        let error = match TeamPlan::make(&now, request) {
            Ok(plan) => return Ok(plan),
            Err(error) => error,
        };
        // What was in the way may be the half-done work of another command.
        let newer = recover::begin_alongside(now.team, effect)?;
        if newer != now {
            now = newer;
            continue;
        }
        if error.code() == Code::Ownership && now.caller().is_some() && effect == Effect::Apply {
            let detail = format!("up: {}", error.message());
            now.team
                .first()
                .log(now.first(), log::Kind::Refusal, detail);
        }
        return Err(error);
    }
}

/// Applies the plan. With an `operation`, the lead's changes move too. `fetch_failures` says for
/// each repository why its remote could not be reached.
fn bring_up<'t>(
    team: &'t Team,
    plan: TeamPlan<'t>,
    request: &Request,
    fetch_failures: &[Option<Error>],
    operation: Option<Id>,
) -> Result<Report> {
    let (plan, states, reserved) = lock(team, plan, request)?;
    // The first steps keep only one core busy, so the patterns are checked meanwhile.
    let (deliveries, pattern_hints) = thread::scope(|scope| {
        let pattern_hints = scope.spawn(|| report::unmatched_pattern_hints(&plan));
        let deliveries = plan.apply(states, &request.setup);
        (deliveries, pattern_hints.join().unwrap_or_default())
    });
    let have_reserved: Vec<bool> = reserved.into_iter().map(|lock| lock.is_some()).collect();
    for repo_plan in &plan.repositories {
        let id = repo_plan.repository.id;
        let is_published = have_reserved[id] && deliveries.is_ok();
        if !is_published && fetch_failures[id].is_none() {
            owners::refresh(repo_plan.repository, &repo_plan.after);
        }
    }
    let mut report = Report::new(&plan, deliveries?, pattern_hints, fetch_failures);
    move_changes(&plan, request, operation, &mut report)?;
    Ok(report)
}

/// Locks the states, and returns a plan that fits them, with the locks of its reservations at the
/// remotes. It waits while another command is making or removing one of the plan's teammates.
fn lock<'t>(
    team: &'t Team,
    mut plan: TeamPlan<'t>,
    request: &Request,
) -> Result<(TeamPlan<'t>, Vec<Locked<'t>>, Vec<Option<TargetLock>>)> {
    loop {
        let reserved = plan.reserve_files(Effect::Apply)?;
        team.in_each(|repository| repository.run())?;
        let states = team.lock()?;
        let now = Snapshot::of_locked(team, &states);
        if !plan.is_based_on(&now) {
            plan = plan.again(&now, request)?;
        }
        let Some(name) = plan.held_elsewhere() else {
            return Ok((plan, states, reserved));
        };
        drop((states, reserved));
        team.report(Progress::Working(&format!(
            "Waiting for another command to finish with {name}"
        )));
        thread::sleep(Duration::from_millis(100));
        interrupt::check()?;
        plan = make_plan(
            recover::begin_alongside(team, Effect::Apply)?,
            request,
            Effect::Apply,
        )?;
    }
}

/// Applies `--take-changes`, if it was given. Without an `operation`, it only says what would move.
fn move_changes(
    plan: &TeamPlan,
    request: &Request,
    operation: Option<Id>,
    report: &mut Report,
) -> Result<()> {
    if request.take_changes {
        report.note_taken(plan, &plan.hand_over_changes(operation)?);
    }
    Ok(())
}
