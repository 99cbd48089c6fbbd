//! `up` gives teammates a worktree and a branch each, and applies changes to those that exist.
//!
//! It first makes a [`Plan`], which holds every decision and has passed every check. A dry run
//! reports that plan. A real run applies it, and takes all of it back if any part fails.

mod apply;
mod checks;
mod origin;
mod plan;
mod report;
mod request;
mod roles;

use std::path::PathBuf;
use std::time::Duration;

pub use self::origin::check_target;
use self::plan::Plan;
pub use self::report::{Allocation, LeftBehind, Report};
pub use self::request::{Change, Request, Setup};
use crate::checkout::Root;
use crate::error::{Code, Result};
use crate::git::Location;
use crate::integrate::recover::recover;
use crate::store::{Settings, log};
use crate::system::interrupt;
use crate::workspace::{Effect, Progress, Workspace};

pub fn up(ws: &Workspace, request: &Request, effect: Effect) -> Result<Report> {
    loop {
        let mut plan = plan_without_lock(ws, request, effect)?;
        if effect == Effect::DryRun {
            return Ok(Report::of_dry_run(&plan));
        }
        ws.run()?;
        let state = ws.store.lock()?;
        if *state != plan.before {
            plan = Plan::make(ws, &state, request, Some(plan.lead))?;
        }
        let Some(name) = plan.held_elsewhere(ws) else {
            let delivery = apply::apply(ws, &plan, state)?;
            return Ok(Report::new(&plan, delivery));
        };
        drop(state);
        let waiting = format!("Waiting for another command to finish with {name}");
        ws.report(Progress::Working(&waiting));
        std::thread::sleep(Duration::from_millis(100));
        interrupt::check()?;
    }
}

/// Returns the folder in which `up` would put new worktrees.
pub fn root(lead: &Location, settings: &Settings) -> Result<PathBuf> {
    Ok(Root::choose(lead, settings)?.path)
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
        let is_refusal = error.code == Code::Ownership && ws.caller(&state).is_some();
        if is_refusal && effect == Effect::Apply {
            ws.log(&state, log::Kind::Refusal, format!("up: {}", error.message));
        }
        return Err(error);
    }
}
