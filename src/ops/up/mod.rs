//! `up` gives teammates a worktree and a branch each, and applies changes to those that exist.
//!
//! It first makes a [`Plan`], which holds every decision and has passed every check. A dry run
//! reports that plan. A real run applies it, and takes all of it back if any part fails.

mod adopt;
mod apply;
mod branches;
mod changes;
mod checks;
mod dependencies;
mod origin;
mod plan;
mod report;
mod request;
mod roles;
mod several;

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

pub(super) use self::adopt::command_for as command_to_adopt;
pub use self::changes::Taken;
pub use self::origin::check_target;
use self::plan::Plan;
pub use self::report::{Allocation, LeftBehind, Report};
pub use self::request::{Change, Request, Setup};
use crate::checkout::Root;
use crate::error::Error;
use crate::error::{Code, Result};
use crate::names::Id;
use crate::remote::{self, owners};
use crate::safety::operation::Recording;
use crate::safety::recover::recover;
use crate::store::{Settings, log};
use crate::system::interrupt;
use crate::workspace::{Effect, Progress, Workspace, meeting};

pub fn up(ws: &Workspace, request: &Request, effect: Effect) -> Result<Report> {
    match &ws.set {
        Some(set) => several::up(ws, set, request, effect),
        None => up_here(ws, request, effect),
    }
}

fn up_here(ws: &Workspace, request: &Request, effect: Effect) -> Result<Report> {
    if !request.take_changes || effect == Effect::DryRun {
        return bring_up(ws, request, effect, None);
    }
    let team = plan_without_lock(ws, request, effect)?.crew.team;
    let mut recording = Recording::of_taking(ws, team)?;
    let report = bring_up(ws, request, effect, Some(recording.id()?));
    recording.finish()?;
    report
}

/// With an `operation`, the lead's changes move too.
fn bring_up(
    ws: &Workspace,
    request: &Request,
    effect: Effect,
    operation: Option<Id>,
) -> Result<Report> {
    let unreached = fetch_target(ws, request)?;
    loop {
        let mut plan = plan_without_lock(ws, request, effect).map_err(|error| {
            Error::combine(unreached.iter().cloned().chain([error.clone()])).unwrap_or(error)
        })?;
        meeting::meet(meeting::Stage::Planned)?;
        let reserved = owners::reserve(ws, &plan.before, &plan.after, effect)?;
        let stale = unreached
            .as_ref()
            .map(|_| "The remote cannot be reached, so the base is the tip that was last fetched.");
        plan.hints.extend(stale.map(Into::into));
        if effect == Effect::DryRun {
            plan.hints.splice(..0, plan.doubts(ws.repo()?));
            return with_changes(ws, request, &plan, operation, Report::of_dry_run(&plan));
        }
        ws.run()?;
        let state = ws.store.lock()?;
        if *state != plan.before {
            plan = Plan::make(ws, &state, request, Some(plan.lead))?;
            plan.hints.extend(stale.map(Into::into));
        }
        let Some(name) = plan.held_elsewhere(ws) else {
            let repo = ws.repo()?;
            // The first steps keep only one core busy.
            let (delivery, doubts) = thread::scope(|scope| {
                let doubts = scope.spawn(|| plan.doubts(repo));
                let delivery = apply::apply(ws, &plan, &request.setup, state);
                (delivery, doubts.join().unwrap_or_default())
            });
            plan.hints.splice(..0, doubts);
            let is_published = reserved.is_some() && delivery.is_ok();
            drop(reserved);
            if !is_published && unreached.is_none() {
                owners::refresh(ws, &plan.after);
            }
            return with_changes(ws, request, &plan, operation, Report::new(&plan, delivery?));
        };
        drop(state);
        let waiting = format!("Waiting for another command to finish with {name}");
        ws.report(Progress::Working(&waiting));
        thread::sleep(Duration::from_millis(100));
        interrupt::check()?;
    }
}

/// Applies `--take-changes`, if it was given, once the worktrees are there.
fn with_changes(
    ws: &Workspace,
    request: &Request,
    plan: &Plan,
    operation: Option<Id>,
    mut report: Report,
) -> Result<Report> {
    if request.take_changes {
        report.taken = changes::deal(ws, plan)?;
        if let Some(operation) = operation {
            changes::take(ws, plan, &mut report.taken, operation)?;
        }
        report.list_left_behind(plan);
    }
    Ok(report)
}

/// Fetches a remote target, and the branch of `--branch`. Work goes on without the remote, so a failure is only returned.
fn fetch_target(ws: &Workspace, request: &Request) -> Result<Option<Error>> {
    let state = ws.store.read()?;
    let (team, lead) = origin::team_and_lead(ws, &state, request)?;
    // The plan reports whatever is wrong with the team file.
    let Ok((crew, _)) = origin::crew(ws, &state, request, team, &lead.top) else {
        return Ok(None);
    };
    match origin::into(ws.repo()?, request, &crew)? {
        Some(target) if target.is_remote() => {
            let mut places = Vec::from_iter(ws.repo()?.remote_of(&target)?);
            if let Some(branch) = &request.branch {
                ws.repo()?.check_branch_name(branch)?;
                places.extend(branches::places(ws.repo()?, branch, Some(&target))?);
            }
            Ok(remote::fetch_places(ws, &lead.top, &places).err())
        }
        _ => Ok(None),
    }
}

/// Returns the folder in which `up` would put new worktrees.
pub fn root(ws: &Workspace, state: &crate::store::State) -> Result<PathBuf> {
    let settings = Settings::from(&ws.team_file(state)?);
    Ok(Root::beside_folder(&ws.lead_folder(state)?, &settings)?.path)
}

/// Plans before the lock is taken, so that bad input does not leave even a lock file behind.
fn plan_without_lock(ws: &Workspace, request: &Request, effect: Effect) -> Result<Plan> {
    loop {
        let state = recover(ws, effect)?;
        let error = match Plan::make(ws, &state, request, None) {
            Ok(plan) => return Ok(plan),
            Err(error) => error,
        };
        // What was in the way may be the half-done work of another command.
        if ws.store.read()? != state {
            continue;
        }
        let is_refusal = error.code() == Code::Ownership && ws.caller(&state).is_some();
        if is_refusal && effect == Effect::Apply {
            ws.log(
                &state,
                log::Kind::Refusal,
                format!("up: {}", error.message()),
            );
        }
        return Err(error);
    }
}
