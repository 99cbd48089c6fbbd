//! Runs the team's `verify` on a merged result, before the target moves.

use std::slice;

use crate::checkout::{self, AfterCrash, Lead, Order, tasks};
use crate::error::Result;
use crate::git::Oid;
use crate::names::{Branch, Id, Name};
use crate::problem::Start;
use crate::safety;
use crate::store::journal::step;
use crate::store::{State, Teammate, Worktree};
use crate::system::interrupt;
use crate::workspace::Workspace;

/// A commit that is to become the tip of a target.
pub struct Candidate<'a> {
    pub target: &'a Branch,
    pub tip: Oid,
}

/// Runs `verify` once for each team file that has a say in the merge.
pub fn run_verify(
    ws: &Workspace,
    state: &State,
    mates: &[&Teammate],
    built: &Candidate,
) -> Result<()> {
    let mut done = Vec::new();
    for mate in mates {
        if let Some(script) = &state.settings(mate).verify
            && !done.contains(&script)
        {
            done.push(script);
            verify_as(ws, mate, script, built)?;
        }
    }
    Ok(())
}

/// Runs the script in a worktree of its own, which is made as `model`'s was and then deleted.
fn verify_as(ws: &Workspace, model: &Teammate, script: &str, built: &Candidate) -> Result<()> {
    let Candidate { target, tip } = *built;
    let lead = Lead::inspect(&ws.lead_of(model)?, tip)?;
    let run = ws.run()?;
    let mut state = ws.store.lock()?;
    let crew = state.crew(model).clone();
    let name = Name::nearest(&format!("verify-{}", Id::random()));
    let trial = Worktree::new(&name, &crew, model.root(), tip, run, &state);
    state.trials.push(trial.clone());
    let order = Order {
        lead: &lead,
        worktrees: slice::from_ref(&trial),
        branch_tip: tip,
        commit: tip,
        carry_plan: &lead.plan_carry_for(model, &crew.settings.carry)?,
        settings: &crew.settings,
        after_crash: AfterCrash::Remove,
    };
    let outcome = checkout::provision(ws, state, &order).and_then(|provisioned| {
        let verify = |()| tasks::run_verify(ws, &trial, script);
        let passed = provisioned.setup.and_then(verify);
        // A failure of `teardown` has been shown, and says nothing about the merge.
        let _ = tasks::run_teardown(ws, &trial, &crew.settings);
        interrupt::check()?;
        passed.map_err(|cause| Start::VerifyFailed { target, tip, cause }.into())
    });
    step();
    let scrapped = safety::scrap(ws, &trial);
    outcome.and(scrapped)
}
