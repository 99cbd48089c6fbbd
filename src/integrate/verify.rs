//! Running the team's `verify` on a merged result, before the target moves.

use crate::checkout::{self, Lead, tasks};
use crate::error::{Code, Error, Result};
use crate::git::Oid;
use crate::names::{Branch, Id, Name};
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

/// Once for each team file that has a say in the merge.
pub fn run_verify(
    ws: &Workspace,
    state: &State,
    mates: &[&Teammate],
    built: &Candidate,
) -> Result<()> {
    let mut done = Vec::new();
    for mate in mates {
        if let Some(script) = state
            .settings(mate)
            .verify
            .as_deref()
            .filter(|script| !done.contains(script))
        {
            done.push(script);
            verify_as(ws, mate, script, built)?;
        }
    }
    Ok(())
}

/// In a worktree of its own, made as `model`'s was.
fn verify_as(ws: &Workspace, model: &Teammate, script: &str, built: &Candidate) -> Result<()> {
    let lead = Lead::inspect(&ws.lead_of(model)?, built.tip)?;
    let (run, mut state) = (ws.run()?, ws.store.lock()?);
    let (crew, name) = (
        state.crew(model).clone(),
        Name::nearest(&format!("verify-{}", Id::random())),
    );
    let carry_plan = if model.carries {
        lead.plan_carry(&crew.settings.carry)?
    } else {
        Default::default()
    };
    let trial = [Worktree::new(
        &name,
        &crew,
        model.root(),
        built.tip,
        run,
        &state,
    )];
    state.trials.extend(trial.clone());
    let registered = checkout::register(ws, &mut state, &trial, built.tip);
    drop(state);
    let outcome = registered
        .and_then(|()| checkout::fill(ws, &lead, &trial, built.tip, &carry_plan))
        .and_then(|_| {
            let passed = tasks::run_setups(ws, &trial, &crew.settings).and_then(|()| {
                tasks::run(
                    ws,
                    &trial[0],
                    &crew.settings,
                    "verify",
                    script,
                    &interrupt::requested,
                )
            });
            // Its failure has been shown, and says nothing about the merge.
            let _ = tasks::run_teardown(ws, &trial[0], &crew.settings);
            interrupt::check()?;
            passed.map_err(|error| {
                Error::new(
                    Code::VerifyFailed,
                    format!(
                        "the merged result did not pass, so {} has not moved: {}",
                        built.target, error.message
                    ),
                )
                .hint(format!(
                    "To look at what failed: git switch --detach {}",
                    built.tip.short()
                ))
                .hint("To land it all the same, add --no-verify.")
            })
        });
    step();
    let scrapped = safety::scrap(ws, &trial[0]);
    outcome.and(scrapped)
}
