//! `teamtree claude`: Claude Code as the team's lead, with its settings on the command line.

use std::ffi::OsString;

use serde_json::{Value, json};

use crate::config::{self, TeamFile};
use crate::error::{Error, Result};
use crate::hosts::Host;
use crate::hosts::install;
use crate::hosts::settings::merge_into;
use crate::names::Name;
use crate::ops::{Outcome, cleanup, up};
use crate::store::Purpose;
use crate::system::processes::Callers;
use crate::system::{child, disk, interrupt};
use crate::workspace::{Effect, Workspace};

/// Brings up the team file's teammates, unless this is a labelled team that was put together otherwise.
pub fn allocate(ws: &Workspace, effect: Effect) -> Result<Option<up::Report>> {
    let state = ws.store.read()?;
    let team = ws.team(&state);
    let is_own_make = team.is_some()
        && state
            .team(&team)
            .any(|mate| mate.purpose == Purpose::Member);
    let has_roster = state.team(&team).any(|mate| mate.declared.is_some())
        || !is_own_make
            && TeamFile::read(&ws.lead(&state)?.top.join(config::FILE_NAME))?
                .is_some_and(|file| !file.teammates.is_empty());
    has_roster
        .then(|| up::up(ws, &up::Request::default(), effect))
        .transpose()
}

/// The user's arguments with our settings in front. A `--settings` of theirs is merged in, since
/// it would replace ours and turn the guards off.
pub fn arguments(ws: &Workspace, theirs: &[OsString]) -> Result<Vec<OsString>> {
    let mut settings = json!({});
    let (mut rest, mut theirs) = (Vec::new(), theirs.iter());
    while let Some(argument) = theirs.next() {
        let value = match argument.to_str() {
            Some("--settings") => theirs.next().and_then(|value| value.to_str()),
            other => other.and_then(|argument| argument.strip_prefix("--settings=")),
        };
        match value {
            Some(value) => merge_into(&mut settings, &read_settings(ws, value)?)?,
            None => rest.push(argument.clone()),
        }
    }
    let ours = install::settings(ws, Host::Claude, &settings)?;
    merge_into(&mut settings, &ours)?;
    let team = ws.team(&ws.store.read()?);
    let variables = json!({"TEAMTREE_TEAM": team.as_ref().map_or("", Name::as_str)});
    merge_into(&mut settings, &json!({"env": variables}))?;
    Ok(["--settings".into(), settings.to_string().into()]
        .into_iter()
        .chain(rest)
        .collect())
}

fn read_settings(ws: &Workspace, value: &str) -> Result<Value> {
    let text = if value.trim_start().starts_with('{') {
        Some(value.to_owned())
    } else {
        disk::read_text(&ws.cwd.join(value))?
    };
    let text = text.ok_or_else(|| Error::usage(format!("there is no settings file {value}")))?;
    serde_json::from_str(&text)
        .map_err(|cause| Error::usage(format!("--settings is not JSON: {cause}")))
}

/// Returns Claude Code's exit status.
pub fn run(ws: &Workspace, arguments: &[OsString]) -> Result<u8> {
    // The host drops an additional directory that does not exist when it starts.
    let roots = install::roots(ws)?;
    roots
        .iter()
        .try_for_each(|root| disk::create_folder(root))?;
    let mut command = child::command("claude", &ws.cwd);
    command.args(arguments).env(install::AGENT_TEAMS, "1");
    let status = interrupt::leave_to_child(|| {
        let missing = |cause| {
            child::cannot_start(&child::command("claude", &ws.cwd), cause)
                .hint("Install Claude Code, and put it on PATH.")
        };
        child::wait(&mut command.spawn().map_err(missing)?)
    });
    for root in &roots {
        ws.store.release_root(root);
    }
    status
}

/// Removes the worktrees that hold nothing, and leaves the rest for the user to land.
pub fn tidy(ws: &Workspace) -> Result<Outcome<cleanup::Report>> {
    cleanup::cleanup(
        ws,
        &cleanup::Request::without_merging(Vec::new(), Callers::Count),
        Effect::Apply,
    )
}
