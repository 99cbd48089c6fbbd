//! Gives a worktree to a teammate that its host has spawned and that the roster lacks.

use super::call::{Call, may_enlist_in, on_roster};
use crate::error::Result;
use crate::hosts::{Event, Identity};
use crate::names::Name;
use crate::ops::launch;
use crate::ops::up::{self, Request, Setup};
use crate::ownership::Mode;
use crate::store::{Purpose, State, Teammate};
use crate::system::disk;
use crate::team::{Effect, Repository, Team};

/// Tells whether a spawned teammate gets a worktree. That takes a team, and worktrees that a host
/// has asked for do not count as one.
pub fn is_on(repository: &Repository, state: &State) -> bool {
    may_enlist_in(repository)
        || state
            .teammates()
            .any(|teammate| teammate.purpose == Purpose::Member)
}

/// Tells whether the caller is a teammate that needs a worktree now.
pub fn is_due(call: &Call, repository: &Repository, state: &State, event: &Event) -> Result<bool> {
    let Identity::Teammate(name) = &call.caller.identity else {
        return Ok(false);
    };
    // Every message starts a turn, so a teammate that was cleaned up comes back only if it sets to
    // work.
    let sets_to_work = match event {
        Event::Edit(_) | Event::Shell(_) | Event::MoveProcess => true,
        Event::SessionStarted | Event::InnerTurnStarted => {
            note_first_meeting(call, repository, name)?
        }
        _ => false,
    };
    let has_worktree = on_roster(state, name).is_some_and(|teammate| teammate.is_ready());
    Ok(sets_to_work && !has_worktree && is_on(repository, state))
}

/// Tells whether the session has never seen this teammate before, and notes that it now has.
fn note_first_meeting(call: &Call, repository: &Repository, name: &Name) -> Result<bool> {
    let notes = call.notes(repository);
    let mark = notes.join(format!("met-{name}"));
    if mark.exists() {
        return Ok(false);
    }
    disk::create_private_folder(&notes)?;
    disk::replace(&mark, b"")?;
    Ok(true)
}

/// Brings the caller up. If it is the first of its team, the whole roster comes up with it.
pub fn enlist(call: &Call, team: &Team, state: &State) -> Result<()> {
    let Identity::Teammate(name) = &call.caller.identity else {
        return Ok(());
    };
    let label = team.first().team_label(state);
    let members: Vec<&Teammate> = state
        .team(&label)
        .filter(|teammate| teammate.purpose == Purpose::Member)
        .collect();
    let writer = members
        .iter()
        .find(|teammate| teammate.rights.mode == Mode::Write);
    let request = match writer.or(members.first()) {
        None => {
            launch::bring_up_roster(team, Effect::Apply)?;
            Request::just(name)
        }
        Some(_) if state.find(name).is_some() => Request::just(name),
        Some(model) => request_like(model, name),
    };
    up::up(team, &request, Effect::Apply)?;
    Ok(())
}

/// A newcomer is made like its team. One more reviewer must not get secrets or run `setup`.
fn request_like(model: &Teammate, name: &Name) -> Request {
    let mut request = Request::just(name);
    request.into = model.target.clone();
    request.no_carry = !model.carries;
    if !model.runs_commands {
        request.setup = Setup::Skip;
    }
    if model.rights.mode != Mode::Write && model.declared.is_none() {
        request.mode = Some(model.rights.mode);
        request.base = Some(model.base.to_string());
    }
    request
}
