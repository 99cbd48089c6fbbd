//! `hook` answers an agent host that asks about an edit, or reports what its agent is doing.
//!
//! The host's `HostSpec` turns the call into an [`Event`]. The code here finds the team and the
//! teammate, and decides on a [`Verdict`], which the `HostSpec` puts into the host's words.
//!
//! Most hosts let a write through when a hook fails. So wherever there is a team, a failure to
//! judge an edit becomes a denial, and so does a panic.

mod call;
mod enlist;
mod session;
mod tools;
mod worktrees;

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use self::call::Call;
use self::session::Session;
use crate::error::Result;
use crate::hosts::{Event, Host, Identity, Payload, Reply, Verdict, claude};
use crate::names::Label;
use crate::problem::AgentProblem;
use crate::system::disk;
use crate::team::{Options, Team};

/// Answers one call. `start` is the folder that the hook's process runs in.
pub fn answer(
    called: Host,
    start: &Path,
    label: &Label,
    options: Options,
    input: impl Read,
) -> Reply {
    let read = Payload::read(input).map_err(|error| error.within("the hook's input"));
    let empty = Payload::default();
    let payload = read.as_ref().unwrap_or(&empty);
    let call = Call::new(called.or_sender_of(payload), payload, start, label, options);
    let event = match &read {
        Ok(_) => (call.host.hooks.event)(payload, &call.cwd),
        Err(error) => Err(error.clone()),
    };

    let decide = || match &event {
        // The host's own hooks report this too, and it must not be counted twice.
        Ok(event) if call.host != called && call.has_own_hooks() && !is_guarded(event) => {
            Ok(call.reply(Verdict::Proceed))
        }
        Ok(event) => decide(&call, event),
        Err(_) if call.team()?.is_none() => Ok(call.reply(Verdict::Proceed)),
        Err(error) => Err(error.clone()),
    };
    let error = match catch_unwind(AssertUnwindSafe(decide)) {
        Ok(Ok(reply)) => return reply,
        Ok(Err(error)) => error,
        Err(_) => AgentProblem::HookPanicked.into(),
    };
    let must_deny = match &event {
        Err(_) | Ok(Event::Edit(_)) => true,
        // The command would run in the lead checkout. The lead's shell stays open, to mend things.
        Ok(Event::Shell(_) | Event::MoveProcess) => {
            matches!(call.caller.identity, Identity::Teammate(_))
        }
        Ok(_) => false,
    };
    if must_deny {
        return call.reply(Verdict::Deny(
            error.within("denied, since it cannot be checked"),
        ));
    }
    call.reply(Verdict::Failed(error))
}

fn is_guarded(event: &Event) -> bool {
    matches!(event, Event::Edit(_) | Event::Shell(_))
}

fn decide(call: &Call, event: &Event) -> Result<Reply> {
    match event {
        Event::CreateWorktree(name) => return Ok(call.reply(worktrees::create(call, name)?)),
        Event::RemoveWorktree(path) => return Ok(call.reply(worktrees::remove(call, path)?)),
        Event::SessionStarted | Event::SessionEnded => keep_session_notes(call, event)?,
        _ => {}
    }
    let Some((team, mut state)) = call.team()? else {
        return Ok(call.reply(match event {
            Event::Edit(files) => tools::edit(call, None, files)?,
            _ => Verdict::Proceed,
        }));
    };
    let repository = team.first();
    if enlist::is_due(call, repository, &state, event)? {
        enlist::enlist(call, &team, &state)?;
        state = repository.store.read()?;
    }
    Session::new(call, repository, &state).answer(event)
}

/// Makes or removes the session's notes. This is done wherever teamtree has been used, since a team
/// may come up during the session.
fn keep_session_notes(call: &Call, event: &Event) -> Result<()> {
    let is_in_use = |team: &Team| team.first().store.exists() || call::may_enlist_in(team.first());
    let Some(team) = call.possible_teams().find(is_in_use) else {
        return Ok(());
    };
    match event {
        Event::SessionStarted if call.host.runs_teams => {
            claude::prepare_session(&call.notes(team.first()))
        }
        Event::SessionStarted => Ok(()),
        _ => disk::remove_all(&call.notes(team.first())),
    }
}
