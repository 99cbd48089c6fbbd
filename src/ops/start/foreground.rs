//! Runs an agent in the user's own terminal, as `teamtree new` does.

use crate::agents;
use crate::agents::launch;
use crate::command;
use crate::error::Result;
use crate::hint::Hint;
use crate::integrate::RepoStatus;
use crate::names::Name;
use crate::store::{State, Teammate};
use crate::system::processes::Callers;
use crate::system::{child, interrupt};
use crate::team::Repository;

/// Runs the agent that `start` has asked for, and returns its supervisor's exit status.
pub fn attend(repository: &Repository, name: &Name) -> Result<u8> {
    let mut command = launch::supervisor_for(repository, name)?;
    interrupt::leave_to_child(|| match command.spawn() {
        Ok(mut supervisor) => child::wait(&mut supervisor),
        Err(cause) => Err(child::cannot_start(&command, cause)),
    })
}

/// Tells the user what to do with the teammate, once its agent has ended.
pub fn next_steps(repository: &Repository, name: &Name) -> Result<Vec<Hint>> {
    let state = repository.store.read()?;
    let Some(teammate) = state.find(name) else {
        return Ok(Vec::new());
    };
    let (mut has_work, mut has_uncommitted) = (false, false);
    let status_of = |repository: &Repository, state: &State, teammate: &Teammate| {
        let mut repo_status = RepoStatus::of(repository, state, &[teammate], Callers::OnlyTheWork)?;
        Ok(repo_status.teammate_statuses.swap_remove(0))
    };
    for teammate_status in repository.ask_each(&state, teammate, status_of)? {
        has_work |= !teammate_status.unlanded.is_empty();
        has_uncommitted |= !teammate_status.worktree.known_changes().is_empty();
    }
    if !has_work {
        let text = format!("{name} has changed nothing. To remove it");
        return Ok(vec![Hint::run(text, command!["teamtree", "remove", name])]);
    }
    let verb = if teammate.ships_by_push() {
        "push"
    } else {
        "land"
    };
    let activity = agents::activity(repository, teammate);
    let is_unfinished = activity.is_some_and(|activity| activity.unfinished_work(name).is_some());
    let ship = command!["teamtree", verb, name]
        .args(is_unfinished.then_some("--unfinished"))
        .args(has_uncommitted.then_some("--commit"));
    Ok(vec![
        Hint::run("To see the work", command!["teamtree", "diff", name]),
        Hint::run(format!("To {verb} it"), ship),
    ])
}
