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
use crate::team::{Effect, Progress, Repository, meeting};

pub fn up(repository: &Repository, request: &Request, effect: Effect) -> Result<Report> {
    match &repository.set {
        Some(set) => several::up(repository, set, request, effect),
        None => up_here(repository, request, effect),
    }
}

fn up_here(repository: &Repository, request: &Request, effect: Effect) -> Result<Report> {
    if !request.take_changes || effect == Effect::DryRun {
        return bring_up(repository, request, effect, None);
    }
    let team = plan_without_lock(repository, request, effect)?.crew.team;
    let mut recording = Recording::of_taking(repository, team)?;
    let report = bring_up(repository, request, effect, Some(recording.id()?));
    recording.finish()?;
    report
}

/// With an `operation`, the lead's changes move too.
fn bring_up(
    repository: &Repository,
    request: &Request,
    effect: Effect,
    operation: Option<Id>,
) -> Result<Report> {
    let unreached = fetch_target(repository, request)?;
    loop {
        let mut plan = plan_without_lock(repository, request, effect).map_err(|error| {
            Error::combine(unreached.iter().cloned().chain([error.clone()])).unwrap_or(error)
        })?;
        meeting::meet(meeting::Stage::Planned)?;
        let reserved = owners::reserve(repository, &plan.before, &plan.after, effect)?;
        let stale = unreached
            .as_ref()
            .map(|_| "The remote cannot be reached, so the base is the tip that was last fetched.");
        plan.hints.extend(stale.map(Into::into));
        if effect == Effect::DryRun {
            plan.hints.splice(..0, plan.doubts(repository.git()?));
            return with_changes(
                repository,
                request,
                &plan,
                operation,
                Report::of_dry_run(&plan),
            );
        }
        repository.run()?;
        let state = repository.store.lock()?;
        if *state != plan.before {
            plan = Plan::make(repository, &state, request, Some(plan.lead))?;
            plan.hints.extend(stale.map(Into::into));
        }
        let Some(name) = plan.held_elsewhere(repository) else {
            let repo = repository.git()?;
            // The first steps keep only one core busy.
            let (delivery, doubts) = thread::scope(|scope| {
                let doubts = scope.spawn(|| plan.doubts(repo));
                let delivery = apply::apply(repository, &plan, &request.setup, state);
                (delivery, doubts.join().unwrap_or_default())
            });
            plan.hints.splice(..0, doubts);
            let is_published = reserved.is_some() && delivery.is_ok();
            drop(reserved);
            if !is_published && unreached.is_none() {
                owners::refresh(repository, &plan.after);
            }
            return with_changes(
                repository,
                request,
                &plan,
                operation,
                Report::new(&plan, delivery?),
            );
        };
        drop(state);
        let waiting = format!("Waiting for another command to finish with {name}");
        repository.report(Progress::Working(&waiting));
        thread::sleep(Duration::from_millis(100));
        interrupt::check()?;
    }
}

/// Applies `--take-changes`, if it was given, once the worktrees are there.
fn with_changes(
    repository: &Repository,
    request: &Request,
    plan: &Plan,
    operation: Option<Id>,
    mut report: Report,
) -> Result<Report> {
    if request.take_changes {
        report.taken = changes::deal(repository, plan)?;
        if let Some(operation) = operation {
            changes::take(repository, plan, &mut report.taken, operation)?;
        }
        report.list_left_behind(plan);
    }
    Ok(report)
}

/// Fetches a remote target, and the branch of `--branch`. Work goes on without the remote, so a failure is only returned.
fn fetch_target(repository: &Repository, request: &Request) -> Result<Option<Error>> {
    let state = repository.store.read()?;
    let (team, lead) = origin::team_and_lead(repository, &state, request)?;
    // The plan reports whatever is wrong with the team file.
    let Ok((crew, _)) = origin::crew(repository, &state, request, team, &lead.top) else {
        return Ok(None);
    };
    match origin::into(repository.git()?, request, &crew)? {
        Some(target) if target.is_remote() => {
            let mut places = Vec::from_iter(repository.git()?.remote_of(&target)?);
            if let Some(branch) = &request.branch {
                repository.git()?.check_branch_name(branch)?;
                places.extend(branches::places(repository.git()?, branch, Some(&target))?);
            }
            Ok(remote::fetch_places(repository, &lead.top, &places).err())
        }
        _ => Ok(None),
    }
}

/// Returns the folder in which `up` would put new worktrees.
pub fn root(repository: &Repository, state: &crate::store::State) -> Result<PathBuf> {
    let settings = Settings::from(&repository.team_file(state)?);
    Ok(Root::beside_folder(&repository.lead_folder(state)?, &settings)?.path)
}

/// Plans before the lock is taken, so that bad input does not leave even a lock file behind.
fn plan_without_lock(repository: &Repository, request: &Request, effect: Effect) -> Result<Plan> {
    loop {
        let state = recover(repository, effect)?;
        let error = match Plan::make(repository, &state, request, None) {
            Ok(plan) => return Ok(plan),
            Err(error) => error,
        };
        // What was in the way may be the half-done work of another command.
        if repository.store.read()? != state {
            continue;
        }
        let is_refusal = error.code() == Code::Ownership && repository.caller(&state).is_some();
        if is_refusal && effect == Effect::Apply {
            repository.log(
                &state,
                log::Kind::Refusal,
                format!("up: {}", error.message()),
            );
        }
        return Err(error);
    }
}
