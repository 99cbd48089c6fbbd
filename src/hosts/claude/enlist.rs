//! Giving a worktree to a teammate that Claude Code has started and the roster lacks.

use super::launch;
use crate::error::Result;
use crate::names::Name;
use crate::ops::up::{self, Request, Setup};
use crate::ownership::Mode;
use crate::store::{Purpose, State, Teammate};
use crate::workspace::{Effect, Workspace};

/// Set by `teamtree claude` and `install` to git's common directory: there, a team may start from nothing.
pub const VARIABLE: &str = "TEAMTREE_ENLIST";

pub fn is_asked_for(ws: &Workspace) -> bool {
    std::env::var_os(VARIABLE).is_some_and(|common| common == ws.here.common)
}

/// Worktrees that the host asked for do not make a team.
pub fn is_on(ws: &Workspace, state: &State) -> bool {
    is_asked_for(ws)
        || state
            .teammates()
            .any(|mate| mate.purpose == Purpose::Member)
}

/// The newcomer is made like its team: one more reviewer must not get secrets or run `setup`.
pub fn enlist(ws: &Workspace, state: &State, name: &Name) -> Result<()> {
    let members: Vec<&Teammate> = state
        .team(&ws.team(state))
        .filter(|mate| mate.purpose == Purpose::Member)
        .collect();
    let mut request = Request::just(name);
    match members
        .iter()
        .find(|mate| mate.rights.mode == Mode::Write)
        .or(members.first())
    {
        None => drop(launch::allocate(ws, Effect::Apply)?),
        Some(_) if state.find(name).is_some() => {}
        Some(model) => {
            request.into = model.target.clone();
            request.no_carry = !model.carries;
            request.setup = if model.runs_commands {
                Setup::AsDeclared
            } else {
                Setup::Skip
            };
            if model.rights.mode != Mode::Write && model.declared.is_none() {
                (request.mode, request.base) =
                    (Some(model.rights.mode), Some(model.base.to_string()));
            }
        }
    }
    up::up(ws, &request, Effect::Apply).map(drop)
}
