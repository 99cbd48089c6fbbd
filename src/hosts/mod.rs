//! One small adapter for each agent host: a payload in, a verdict out.
//!
//! Hosts let a write through when a hook fails. So wherever there is a team, every failure here,
//! a panic included, becomes a denial.

pub mod claude;
pub mod install;
mod payload;
mod settings;

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use self::payload::Payload;
use crate::error::{Error, Result};
use crate::names::Team;
use crate::ops::guard::{self, Actor};
use crate::store::State;
use crate::system::disk;
use crate::workspace::Workspace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    Cursor,
}

/// What a hook hands back to its host.
#[derive(Default)]
pub struct Answer {
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub exit: u8,
}

impl Answer {
    fn json(value: serde_json::Value) -> Answer {
        Answer {
            stdout: format!("{value}\n").into(),
            ..Answer::default()
        }
    }
}

impl Host {
    pub fn name(self) -> &'static str {
        match self {
            Host::Claude => "claude",
            Host::Codex => "codex",
            Host::Gemini => "gemini",
            Host::Cursor => "cursor",
        }
    }

    /// No objection is silence: "allow" would skip the user's own prompt. Only Cursor needs the word.
    fn verdict(self, refusal: Option<Error>) -> Answer {
        match (self, refusal.map(|refusal| format!("teamtree: {refusal}"))) {
            (Host::Cursor, None) => Answer::json(json!({"permission": "allow"})),
            (_, None) => Answer::default(),
            (Host::Claude | Host::Codex, Some(reason)) => {
                Answer::json(json!({"hookSpecificOutput": {
                    "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason,
                }}))
            }
            (Host::Gemini, Some(reason)) => {
                Answer::json(json!({"decision": "deny", "reason": reason}))
            }
            (Host::Cursor, Some(reason)) => Answer::json(
                json!({"permission": "deny", "agent_message": reason, "user_message": reason}),
            ),
        }
    }
}

/// One call of a hook.
struct Call<'a> {
    payload: &'a Payload,
    /// Where the hook's process runs.
    start: &'a Path,
    label: &'a Team,
}

pub fn hook(host: Host, start: &Path, label: &Team, input: impl Read) -> Answer {
    let (payload, unreadable) = match Payload::read(input) {
        Ok(payload) => (payload, None),
        Err(error) => (Payload::default(), Some(error.within("the hook's input"))),
    };
    // Cursor also runs the hooks in Claude Code's settings.
    let host = if payload.cursor_version.is_some() {
        Host::Cursor
    } else {
        host
    };
    let call = Call {
        payload: &payload,
        start,
        label,
    };
    let decide = || match (unreadable, host) {
        (Some(error), _) => call
            .team()
            .and_then(|team| team.map_or(Ok(host.verdict(None)), |_| Err(error))),
        (None, Host::Claude) => claude::answer(&call),
        (None, _) => call.guard_edits(
            host,
            call.team()?.as_ref().map(|(ws, state)| {
                (
                    ws,
                    state,
                    ws.caller(state).map_or(Actor::Unknown, Actor::Teammate),
                )
            }),
        ),
    };
    let decided = catch_unwind(AssertUnwindSafe(decide))
        .unwrap_or_else(|_| Err(Error::failed("the hook has a bug")));
    decided.unwrap_or_else(|error| match host {
        Host::Claude if !claude::must_deny(&payload) => Answer {
            stderr: format!("teamtree: {error}\n"),
            exit: 1,
            ..Answer::default()
        },
        _ => host.verdict(Some(error.within("denied, since it cannot be checked"))),
    })
}

impl Call<'_> {
    fn cwd(&self) -> PathBuf {
        let named = self
            .payload
            .cwd
            .iter()
            .chain(self.payload.workspace_roots.iter().flatten());
        disk::resolve(
            &self.start.join(
                named
                    .into_iter()
                    .find(|folder| !folder.as_os_str().is_empty())
                    .map_or(self.start, PathBuf::as_path),
            ),
        )
    }

    /// The repositories that the session may be in, likeliest first.
    fn workspaces(&self) -> impl Iterator<Item = Workspace> {
        let named = ["TEAMTREE_PATH", "CLAUDE_PROJECT_DIR"]
            .map(std::env::var_os)
            .into_iter()
            .flatten()
            .map(PathBuf::from);
        let mut folders: Vec<PathBuf> = [self.cwd()].into_iter().chain(named).collect();
        folders.dedup();
        folders
            .into_iter()
            .filter_map(|folder| Workspace::open(&folder, self.label.clone(), |_| {}).ok())
    }

    /// The session's repository, if it has a team.
    fn team(&self) -> Result<Option<(Workspace, State)>> {
        for ws in self.workspaces() {
            let state = ws.store.read()?;
            if state.teammates().next().is_some() || claude::enlist::is_asked_for(&ws) {
                return Ok(Some((ws, state)));
            }
        }
        Ok(None)
    }

    /// A file in another repository is judged by that one's team, and by its path alone.
    fn guard_edits(&self, host: Host, team: Option<(&Workspace, &State, Actor)>) -> Result<Answer> {
        let mut refusals = Vec::new();
        let files = match self.payload.edited_files(host) {
            Err(_) if team.is_none() => Vec::new(),
            files => files?,
        };
        for file in files.iter().map(|file| self.cwd().join(file)) {
            if let Some((ws, state, actor)) = team {
                refusals.extend(guard::edit(ws, state, actor, &file)?);
            }
            let holder = Workspace::locate(&disk::resolve(&file))
                .filter(|holder| team.is_none_or(|(ws, ..)| ws.here.common != holder.common));
            if let Some(other) = holder
                .map(|holder| Workspace::open(&holder.top, None, |_| {}))
                .transpose()?
            {
                refusals.extend(guard::edit(
                    &other,
                    &other.store.read()?,
                    Actor::Unknown,
                    &file,
                )?);
            }
        }
        Ok(host.verdict(Error::combine(refusals)))
    }
}
