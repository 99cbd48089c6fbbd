//! `claude --worktree` and isolated subagents: the host asks, and teamtree makes or removes.

use crate::error::{Error, Result};
use crate::hosts::{Answer, Call};
use crate::integrate::decision::Action;
use crate::names::Name;
use crate::ops::{cleanup, up};
use crate::store::Purpose;
use crate::system::disk;
use crate::system::processes::Callers;
use crate::text;
use crate::workspace::{Effect, Workspace};

/// It answers without a team too: once the hook is there, the host makes no worktree itself.
pub fn create(call: &Call) -> Result<Answer> {
    let name = Name::nearest(
        call.payload
            .name
            .as_deref()
            .ok_or_else(|| Error::usage("the call names no worktree"))?,
    );
    let ws = Workspace::open(&call.cwd(), call.label.clone(), |_| {})?;
    let report = up::up(
        &ws,
        &up::Request {
            for_host: true,
            ..up::Request::just(&name)
        },
        Effect::Apply,
    )?;
    let path = report.teammates[0]
        .identity
        .path
        .as_os_str()
        .as_encoded_bytes();
    Ok(Answer {
        stdout: [path, b"\n"].concat(),
        ..Answer::default()
    })
}

/// The worktree goes only if nothing in it is still to land.
pub fn remove(call: &Call) -> Result<Answer> {
    let path = disk::resolve(
        call.payload
            .worktree_path
            .as_deref()
            .ok_or_else(|| Error::usage("the call names no worktree"))?,
    );
    let Ok(ws) = Workspace::open(&path, None, |_| {}) else {
        return Ok(Answer::default());
    };
    let state = ws.store.read()?;
    let Some(mate) = state.teammates().find(|mate| *mate.path == path) else {
        return Err(Error::failed(format!(
            "{} is not teamtree's, and stays",
            text::path(&path)
        )));
    };
    if mate.purpose != Purpose::Hosted {
        // `claude --worktree NAME` only borrowed it from the roster.
        return Ok(Answer::default());
    }
    let outcome = cleanup::cleanup(
        &ws,
        &cleanup::Request::without_merging(vec![mate.name.clone()], Callers::Overlook),
        Effect::Apply,
    )?;
    match outcome
        .report
        .teammates
        .into_iter()
        .find(|entry| entry.action == Action::Keep)
    {
        None => Ok(Answer::default()),
        Some(kept) => Err(Error::unfinished(format!(
            "{} stays: {}",
            mate.path,
            kept.reason.unwrap_or_default()
        ))
        .hint(format!(
            "To land its work and remove it: teamtree cleanup --commit {}",
            mate.name
        ))),
    }
}
