//! The one check of who may run a command.
//!
//! The lead may do anything. A teammate may act for itself, but not for another, and not for the
//! whole repository. A command is a teammate's when it runs in that teammate's worktree, or with
//! its environment. This guards against a confused agent, and not against a hostile one.

use crate::error::Result;
use crate::names::Name;
use crate::problem::OwnershipProblem;
use crate::store::State;
use crate::team::Repository;

/// Whom a command affects.
pub enum Scope<'a> {
    Teammates(Vec<&'a Name>),
    Repository,
}

/// Refuses a teammate that reaches beyond itself. `act` completes the words "only the lead can".
pub fn require(repository: &Repository, state: &State, act: &str, scope: Scope) -> Result<()> {
    let Some(caller) = repository.caller(state) else {
        return Ok(());
    };
    let caller = &caller.name;
    match scope {
        Scope::Repository => Err(OwnershipProblem::OnlyTheLead { caller, act }.into()),
        Scope::Teammates(names) => match names.into_iter().find(|name| *name != caller) {
            Some(other) => Err(OwnershipProblem::NotForAnother { caller, other, act }.into()),
            None => Ok(()),
        },
    }
}
